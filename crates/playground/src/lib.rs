//! What the playground's page calls. tsify writes the TypeScript of the types that cross.

mod deployed;
mod export;
mod fixing;
mod profile;
mod scenario;
mod secrets;
mod verdict;
mod view;

use picket::Module;
use picket::quote::printable;
use picket_yaml as yaml;
use wasm_bindgen::prelude::{JsError, wasm_bindgen};

/// The types that come from other crates.
#[wasm_bindgen(typescript_custom_section)]
const FOREIGN_TYPES: &str = r#"
export type Module = string;
export type Operation = string;
export type Control = string;
/** Both start at 1, and columns count code points. */
export type Position = { line: number; column: number };
export type Location = { start: Position; end: Position };
"#;

/// The names of the policies that the page offers.
#[wasm_bindgen(js_name = policyNames)]
pub fn policy_names() -> Vec<String> {
    Module::ALL.iter().map(|module| module.name().into()).collect()
}

/// A user's text at full length, cleared of invisible characters.
fn whole(text: &str) -> String {
    printable(text, usize::MAX)
}

fn uneditable(error: yaml::Error) -> JsError {
    JsError::new(&format!("The settings are left as they are: {}", error.problem))
}

//! Does what `wasm-bindgen --target web` does, without that command's many dependencies.

use anyhow::bail;
use wasm_bindgen_cli_support::Bindgen;

fn main() -> anyhow::Result<()> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [wasm, folder] = &arguments[..] else {
        bail!("usage: playground-bindgen WASM FOLDER");
    };
    let mut module = walrus::Module::from_file(wasm)?;
    // The library brings waPC's entry point along, and with it imports that no browser has.
    module.exports.remove("__guest_call")?;
    Bindgen::new()
        .input_module("engine", module)
        .web(true)?
        .typescript(true)
        .omit_default_module_path(true)
        .generate(folder)
}

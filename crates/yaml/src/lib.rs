//! Reads YAML and JSON as kubectl does, remembers where each field is written, and edits it there.
//!
//! ```
//! use picket::path;
//! use picket_yaml as yaml;
//!
//! let document = yaml::single("# A comment\nspec: {hostPID: yes, mode: 0644}")?;
//! assert_eq!(document.value, serde_json::json!({"spec": {"hostPID": true, "mode": 420}}));
//! assert_eq!(document.locate(&path!["spec", "mode"]).start, yaml::Position { line: 2, column: 22 });
//! # Ok::<(), yaml::Error>(())
//! ```

mod class;
mod compose;
mod document;
mod edit;
mod error;
mod json;
mod libyaml;
mod list;
mod locate;
mod long_list;
mod node;
pub mod objects;
mod part;
mod position;
mod scalar;
mod secrecy;
mod source;
mod split;
mod write;

pub use class::{Class, KUSTOMIZATION_FILES, may_hold_objects};
pub use document::Document;
pub use edit::{Edit, Edited, Splice, edit, spliced};
pub use error::Error;
pub use locate::{Excerpt, Location, Marked};
pub use node::DEEPEST_NESTING;
pub use part::{LARGEST_TEXT, PART_SIZE, Part, documents, parts, single};
pub use position::Position;
pub use source::{InputError, Source};
pub use write::{to_flow, to_string};

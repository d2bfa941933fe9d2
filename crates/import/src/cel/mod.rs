//! Reads CEL into conditions.

mod labels;
mod read;
mod term;
#[cfg(test)]
mod tests;
mod validations;

pub use labels::Label;
pub use read::{Named, Reader};
pub use term::NO_OLD_OBJECT;
pub use validations::{COLLECTION_DELETE, Validation, Validations, note_placeholder};

//! Reads CEL into conditions.

mod labels;
mod read;
mod term;

pub use read::{Expression, Named, Reader};
pub use term::NO_OLD_OBJECT;

//! CEL, to and from conditions.

mod read;
mod term;
mod write;

pub use read::{Expression, Named, Reader};
pub use term::NO_OLD_OBJECT;
pub use write::write;

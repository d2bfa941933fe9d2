//! Chooses the fixes that the findings of a report carry, and makes them in texts or as patches.

mod in_place;
mod patch;
mod plan;

pub use in_place::{Edits, apply, as_edits, edit, splices, with_fixes};
pub use patch::{Patch, patches};
pub use plan::Plan;

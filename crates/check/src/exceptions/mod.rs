//! What judgements show about exceptions: which ones it would take, and what the present ones do.

mod evidence;
mod exemptions;
mod inventory;
mod sets;
mod suggest;
mod usage;

pub use evidence::{Evidence, State};
pub use exemptions::Exemption;
pub use inventory::{Inventory, Listed, Remark};
pub use sets::{SuggestedSet, SuggestedSets};
pub use suggest::Needs;
pub use usage::Usage;

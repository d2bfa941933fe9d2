//! What a report shows about exceptions: which ones it would take, and what the present ones do.

pub mod inventory;
pub mod sets;
pub mod suggest;
pub mod usage;

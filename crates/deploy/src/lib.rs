//! Decides which requests reach each of Picket's policies. It does no I/O.

mod reference;

pub use reference::{module_of, other_release};

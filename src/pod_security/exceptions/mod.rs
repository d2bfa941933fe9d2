//! Exceptions. Each is tested against each finding by itself, so order and repetition cannot
//! matter, and excusing one finding cannot hide another.

mod check;
mod deployers;
mod entry;
mod exception;
mod image;
mod index;
mod leeway;
mod matcher;
mod mirrors;
mod near_miss;
mod packed;
mod reach;
mod set;
mod sieve;
mod suggest;
mod value;

pub use deployers::Deployers;
pub use entry::{Entry, ExceptionId};
pub use exception::Exception;
pub use image::{ImagePattern, ImageReference};
pub(super) use index::Index;
pub(super) use leeway::Leeway;
pub(super) use matcher::Matcher;
pub use mirrors::RegistryMirrors;
pub(super) use near_miss::near_miss;
pub use packed::unpack;
pub use reach::Reach;
pub use set::ExceptionSet;
pub(super) use set::read_sets;
pub use suggest::{Suggestion, Unnameable};
pub use value::{ValuePattern, clean as clean_path};

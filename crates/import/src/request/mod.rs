//! What a rule says about a request, whichever engine it was written for.

mod condition;
mod labels;
mod patterns;
mod resource;

pub use condition::{Attribute, Condition, Test};
pub use labels::{OLD_LABELS_COUNT, requirement, selected};
pub use patterns::{Patterns, glob_matches, is_placeholder, literal};
pub use resource::{ANY, Call, Case, OPERATIONS, Resource};

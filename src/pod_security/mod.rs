//! The Pod Security Standards, with Kubernetes' own verdicts and narrow exceptions.

pub mod allowed;
mod control;
mod controls;
mod defaults;
mod exceptions;
mod field;
mod finding;
mod fix;
mod fixer;
mod notes;
mod pod;
mod profile;
mod rating;
mod review;
mod scan;
mod sent_settings;
mod settings;
mod templates;
mod text;
mod update;
mod violation;
mod volume;

pub use control::Control;
pub use defaults::PodDefaults;
pub use exceptions::{
    Entry, Exception, ExceptionId, ExceptionSet, ImagePattern, ImageReference, Suggestion,
    Unnameable, ValuePattern,
};
pub use field::{Field, Owner, Values};
pub use finding::Finding;
pub use fix::{Change, Fix, FixClass, Scalar, apply_fixes};
pub use pod::Place;
pub use profile::{Level, Profile, Version};
pub use rating::Standing;
pub use settings::{Controllers, CustomWorkload, Exempt, PodSecurity};
pub use templates::{WORKLOAD_KINDS, Workload, WorkloadKind, built_in_route, template_paths};
pub use volume::RESTRICTED_VOLUME_SOURCES;

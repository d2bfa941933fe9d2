//! The Pod Security Standards, with Kubernetes' own verdicts and narrow exceptions.

pub mod allowed;
mod checker;
mod context;
mod control;
mod controls;
mod decision;
mod defaults;
mod exceptions;
mod exec;
mod field;
mod finding;
mod fix;
mod fixer;
mod ignored;
mod notes;
mod payload;
mod platform;
mod pod;
mod profile;
mod rating;
mod sender;
mod settings;
mod templates;
mod text;
mod update;
mod violation;
mod volume;

pub use control::Control;
pub use controls::USER_NAMESPACE_ADVICE;
pub use defaults::{DEFAULTED_ANNOTATION, PodDefaults};
pub use exceptions::{
    Deployers, Entry, Exception, ExceptionId, ExceptionSet, ImagePattern, ImageReference, Reach,
    RegistryMirrors, Suggestion, Unnameable, ValuePattern, clean_path, unpack,
};
pub use field::{Field, Owner, Values};
pub use finding::{Explanation, Finding};
pub use fix::{Change, Fix, FixClass, Scalar, apply_fixes};
pub use ignored::IgnoredField;
pub use platform::Platform;
pub use pod::{CONTAINER_LISTS, Place};
pub use profile::{Level, Profile, Version};
pub use rating::Standing;
pub use settings::{Controllers, CustomWorkload, Exempt, PodSecurity};
pub use templates::{WORKLOAD_KINDS, WorkloadKind, built_in_route, template_paths};
pub use volume::RESTRICTED_VOLUME_SOURCES;

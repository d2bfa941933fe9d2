//! Decides which requests reach each of Picket's policies. It does no I/O.
//!
//! [`values::Release`] turns the Helm chart's values into Kubewarden policies. The chart's templates
//! do the same, and a test holds the two equal.

mod ca_hint;
pub mod cel;
pub mod compliant;
pub mod exec;
pub mod guards;
pub mod kinds;
mod pack;
pub mod pod_security;
mod policy;
mod reference;
pub mod reservation;
mod settings;
mod size;
mod validation;
pub mod values;
mod webhook;

pub use guards::never_called;
pub use pack::unpack_sets;
pub use pod_security::SYSTEM_NAMESPACES;
pub use policy::*;
pub use reference::{Registry, module_of, other_release};
pub use settings::check_settings;
pub use size::{CONFIG_MAP_LIMIT, check_size};
pub use validation::{Validated, validate};
pub use values::{settings_key, values_key};

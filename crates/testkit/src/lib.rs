//! Real servers and generated input for Picket's tests.

pub mod admission;
mod api;
pub mod authority;
pub mod cluster;
pub mod files;
pub mod kubewarden;
pub mod pods;
pub mod probe;
mod process;
pub mod relay;
mod wait;

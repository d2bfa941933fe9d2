//! Real servers and generated input for Picket's tests.

mod api;
pub mod authority;
pub mod cluster;
pub mod files;
pub mod pods;
mod process;
mod wait;

//! The annotated wasm modules in `dist`, each call in a fresh instance.

mod api_server;
mod artifacts;
mod bad_requests;
mod ca_hint;
mod controls;
mod documentation;
mod exceptions;
mod fuzz;
mod guards;
mod messages;
mod properties;
mod recorded;
mod settings;
mod support;
mod workloads;

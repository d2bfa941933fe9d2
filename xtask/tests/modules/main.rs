//! The annotated wasm modules in `dist`, each call in a fresh instance.

mod api_server;
mod artifacts;
mod documentation;
mod fuzz;
mod recorded;
mod support;

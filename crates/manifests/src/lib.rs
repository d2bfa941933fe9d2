//! Files, and what deploys them: reading, rendering, source positions, and edits that are proven.
//!
//! Whatever deploys manifests, be it a Kustomization, a chart or a GitOps tool, becomes a recipe: a
//! source, some transformations, a namespace and a deployer. Kustomize and Helm do the rendering.

mod deployers;
mod discovery;
mod dormant;
mod edited;
mod fields;
pub mod fix;
mod foreign;
mod found;
pub mod images;
pub mod input;
mod judge;
mod kustomization;
mod manifests;
mod memo;
mod names;
mod objects;
mod recipe;
mod release;
mod relevance;
mod render;
mod repository;
pub mod rewrite;
mod roots;
mod trace;
mod tree;
mod unit;
mod workspace;

pub use manifests::{Manifests, Selection};
pub use render::{Cache, Renderer};
pub use repository::repository_of;

//! What the API server and its controllers do to a manifest before a policy sees it.

mod catalog;
mod defaults;
mod object;
mod pods;

pub(crate) use catalog::{Catalog, Resource};
pub(crate) use defaults::{DefaultedFields, NAME_LABEL};
pub(crate) use object::{Object, Reading, Type};
pub(crate) use pods::{Offspring, offspring};

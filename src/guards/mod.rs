//! The three policies that go by an object's kind and name.

mod delete_guard;
mod helmchart_block;
mod rule;
mod singleton_name;

pub use delete_guard::{DeleteGuard, DeleteRule, UNLOCK_ANNOTATION};
pub use helmchart_block::{
    HELMCHART_CRD, HelmChartBlock, UNINSTALL_JOB_PREFIX, UNMANAGED_ANNOTATION,
};
pub use singleton_name::{SingletonName, SingletonRule};

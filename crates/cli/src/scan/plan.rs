//! What a run has been asked to do, in every cluster.

use std::sync::Mutex;
use std::time::Duration;

use picket_check::{Options, Policies};
use picket_deploy::SYSTEM_NAMESPACES;

use super::basis::Basis;
use crate::flags::PolicyFlags;
use crate::progress::Progress;

pub struct Plan<'s> {
    /// The policies for a cluster that is not judged by its own.
    pub what_if: &'s Policies,
    pub flags: &'s PolicyFlags,
    pub options: &'s Options,
    pub namespaces: &'s [String],
    pub timeout: Duration,
    /// Whether the output shows findings. The table alone needs far less memory.
    pub keeps_findings: bool,
    /// The progress line, and the number of objects read so far.
    pub progress: Mutex<(Progress, usize)>,
}

impl Plan<'_> {
    /// Whether the namespace is one that the chart's policies would spare.
    pub fn is_system(&self, namespace: &str, basis: Basis) -> bool {
        basis == Basis::Module
            && (SYSTEM_NAMESPACES.contains(&namespace)
                || namespace == self.options.kubewarden_namespace)
    }
}

//! Keeps RKE2 from taking back charts that Flux manages now.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Kinds, Message, Rule, enforce, shown};
use crate::error::alternatives;
use crate::metadata::Metadata;
use crate::pattern::any_matches;
use crate::{FieldError, Operation, Pattern, Policy, Request, Verdict, syntax};

/// How RKE2's helm-controller names the Job that uninstalls a chart, before the chart's name.
pub const UNINSTALL_JOB_PREFIX: &str = "helm-delete-";
/// With this annotation, whatever its value, helm-controller leaves a HelmChart alone.
pub const UNMANAGED_ANNOTATION: &str = "helmcharts.helm.cattle.io/unmanaged";

/// Blocks the creation of named RKE2 HelmCharts, and of the Jobs that would uninstall them.
#[derive(Clone, Debug, Deserialize)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "camelCase")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(!remote))]
pub struct HelmChartBlock {
    /// Patterns for the names of the HelmCharts, in any namespace.
    #[cfg_attr(feature = "schema", schemars(length(min = 1)))]
    pub names: Vec<Pattern>,
    /// Whether to block the Job `helm-delete-<name>` too.
    pub block_uninstall_jobs: bool,
    /// Replaces the default message; `{name}` stands for the HelmChart's name.
    pub message: Option<Message>,
}

from_objects_only!(HelmChartBlock);

impl Default for HelmChartBlock {
    fn default() -> Self {
        let names = ["rke2-calico", "rke2-calico-crd", "metallb"].map(Pattern::from).into();
        Self { names, block_uninstall_jobs: true, message: None }
    }
}

impl Policy for HelmChartBlock {
    type Object<'a> = &'a RawValue;

    fn check(&self) -> Result<(), FieldError> {
        alternatives("names", Some(&self.names), |name| syntax::DNS_SUBDOMAIN.pattern(name))?;
        self.message.iter().try_for_each(Message::check)
    }

    fn decide(&self, request: &Request<'_>) -> Result<Verdict, FieldError> {
        let blocked = |group: &str, kind: &str, is_job: bool| Blocked {
            group: group.into(),
            kind: kind.into(),
            is_job,
            settings: self,
        };
        let rules = [blocked("helm.cattle.io", "HelmChart", false), blocked("batch", "Job", true)];
        enforce(if self.block_uninstall_jobs { &rules } else { &rules[..1] }, request)
    }
}

struct Blocked<'s> {
    group: Pattern,
    kind: Pattern,
    is_job: bool,
    settings: &'s HelmChartBlock,
}

impl Rule for Blocked<'_> {
    const OPERATIONS: &'static [Operation] = &[Operation::Create];

    fn kinds(&self) -> Kinds<'_> {
        Kinds { group: &self.group, kind: &self.kind }
    }

    fn denial(&self, _: &Request<'_>, object: &Metadata<'_>) -> Result<Option<String>, FieldError> {
        let prefix = if self.is_job { UNINSTALL_JOB_PREFIX } else { "" };
        let chart = object.name.strip_prefix(prefix);
        let Some(chart) = chart.filter(|chart| any_matches(&self.settings.names, chart)) else {
            return Ok(None);
        };
        let name = shown(chart);
        let mut message = match &self.settings.message {
            Some(message) => message.about(chart),
            None if self.is_job => {
                format!("Flux manages {name} now, so RKE2 may not uninstall it.")
            }
            None => format!("Flux manages {name} now, so RKE2's HelmChart may not be created."),
        };
        if self.is_job {
            message += &format!(
                " To finish the handover, annotate HelmChart {name} {UNMANAGED_ANNOTATION} \
                 and remove its finalizer before deleting it; otherwise it stays Terminating."
            );
        }
        Ok(Some(message))
    }
}

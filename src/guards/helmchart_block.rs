//! Keeps RKE2 from taking back charts that Flux manages now.

use serde::Deserialize;

use super::rule::{check_message, message_or, shown};
use super::{DeleteGuard, DeleteRule};
use crate::metadata::Metadata;
use crate::pattern::any_matches;
use crate::request::Side;
use crate::{Cluster, FieldError, Operation, Pattern, Policy, Request, Verdict, syntax};

/// How RKE2's helm-controller names the Job that uninstalls a chart, before the chart's name.
pub const UNINSTALL_JOB_PREFIX: &str = "helm-delete-";
/// With this annotation, whatever its value, helm-controller leaves a HelmChart alone.
pub const UNMANAGED_ANNOTATION: &str = "helmcharts.helm.cattle.io/unmanaged";
/// The CRD of RKE2's HelmCharts.
pub const HELMCHART_CRD: &str = "helmcharts.helm.cattle.io";

/// Keeps RKE2 from creating the named HelmCharts, and from uninstalling their charts.
#[derive(Clone, Debug, Deserialize)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "camelCase")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(!remote))]
pub struct HelmChartBlock {
    /// Patterns for the names of the HelmCharts, in any namespace.
    #[cfg_attr(feature = "schema", schemars(length(min = 1)))]
    pub names: Vec<Pattern>,
    /// Whether to block uninstalling too: deleting the HelmChart or its CRD, and the Job `helm-delete-<name>`.
    pub block_uninstall_jobs: bool,
    /// Replaces the default message; `{name}` stands for the HelmChart's name.
    pub message: Option<String>,
}

from_objects_only!(HelmChartBlock);

impl Default for HelmChartBlock {
    fn default() -> Self {
        let names = ["rke2-calico", "rke2-calico-crd", "metallb"].map(Pattern::from).into();
        Self { names, block_uninstall_jobs: true, message: None }
    }
}

impl Policy for HelmChartBlock {
    fn check(&self) -> Result<(), FieldError> {
        syntax::DNS_SUBDOMAIN.alternatives("names", Some(&self.names))?;
        check_message(self.message.as_deref())
    }

    fn decide(&self, request: &Request<'_>, cluster: &dyn Cluster) -> Result<Verdict, FieldError> {
        let action = match (request.operation, &*request.kind.group, &*request.kind.kind) {
            _ if !request.sub_resource.is_empty() => return Ok(Verdict::allow()),
            (Operation::Create, "helm.cattle.io", "HelmChart") => Action::CreateChart,
            _ if !self.block_uninstall_jobs => return Ok(Verdict::allow()),
            (Operation::Delete, "helm.cattle.io", "HelmChart") => Action::DeleteChart,
            (Operation::Create, "batch", "Job") => Action::CreateUninstallJob,
            (Operation::Delete, ..) => {
                let rules = vec![DeleteRule::for_crds(&[HELMCHART_CRD])];
                return DeleteGuard { rules }.decide(request, cluster);
            }
            _ => return Ok(Verdict::allow()),
        };
        let side = if action == Action::DeleteChart { Side::Old } else { Side::New };
        let object = Metadata::of(request, side)?;
        let chart = match action {
            Action::DeleteChart if object.annotation(UNMANAGED_ANNOTATION).is_some() => None,
            Action::CreateChart | Action::DeleteChart => Some(&*object.name),
            Action::CreateUninstallJob => object.name.strip_prefix(UNINSTALL_JOB_PREFIX),
        };
        let chart = chart.filter(|chart| any_matches(&self.names, chart));
        Ok(chart.map_or_else(Verdict::allow, |chart| Verdict::deny(self.denial(action, chart))))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Action {
    CreateChart,
    /// helm-controller would retry its denied Job for ever, and uninstall the chart as soon as this
    /// policy is off.
    DeleteChart,
    /// For a HelmChart that was deleted before the policy came.
    CreateUninstallJob,
}

impl HelmChartBlock {
    fn denial(&self, action: Action, chart: &str) -> String {
        let name = shown(chart);
        let message = |consequence: &str| {
            let default = format!("Flux manages {name} now, so {consequence}.");
            message_or(self.message.as_deref(), chart, default)
        };
        let otherwise = match action {
            Action::CreateChart => return message("RKE2's HelmChart may not be created"),
            Action::DeleteChart => "RKE2 uninstalls the chart",
            Action::CreateUninstallJob => "it stays Terminating",
        };
        format!(
            "{} To finish the handover, annotate HelmChart {name} {UNMANAGED_ANNOTATION} \
             and remove its finalizer before deleting it; otherwise {otherwise}.",
            message("RKE2 may not uninstall it"),
        )
    }
}

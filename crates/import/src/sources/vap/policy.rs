//! The spec of a ValidatingAdmissionPolicy, which Kyverno's ValidatingPolicy has too.

use picket::Operation;
use picket::pod_security::WORKLOAD_KINDS;
use picket_deploy::kinds::Catalog;
use picket_deploy::{FailurePolicy, MatchPolicy, Mode, Scope};
use picket_yaml::objects::Object;
use serde::Deserialize;
use serde_json::Value;

use super::resources::MatchResources;
use crate::advice::with_nearest_control;
use crate::cel::{Named, Reader, Validation, Validations};
use crate::draft::Draft;
use crate::draft::pod_security::{self, is_judged, update_changes, writes};
use crate::fields::{parse, without};
use crate::output::Conversion;
use crate::request::{ANY, Call, Case, Condition};
use crate::stock::{Check, Excuse, StockRule};
use crate::{Changes, Result, RuleError, require};

const DEBUG_CONTAINERS: &str = "pods/ephemeralcontainers";

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct CelPolicy {
    pub match_constraints: MatchResources,
    #[serde(default)]
    match_conditions: Vec<Named>,
    #[serde(default)]
    variables: Vec<Named>,
    #[serde(default)]
    validations: Vec<Validation>,
    #[serde(default)]
    audit_annotations: Vec<Value>,
    #[serde(default)]
    failure_policy: FailurePolicy,
    param_kind: Option<Value>,
    /// The published rule whose validations it has.
    #[serde(skip)]
    pub stock: Option<&'static StockRule>,
    /// The requests that it matches, before its match conditions.
    #[serde(skip)]
    pub cases: Vec<Case>,
}

impl CelPolicy {
    /// Reads a policy's `spec`, as far as a binding's resources narrow it.
    pub fn read(
        spec: &Value,
        binding: &MatchResources,
        kinds: &Catalog,
        Conversion { options, changes, .. }: &mut Conversion<'_>,
    ) -> Result<Self> {
        let stock = Check::of_spec(spec).stock_rule();
        let recognized: &[&str] = if stock.is_some() { &["validations", "variables"] } else { &[] };
        let policy: Self = parse(&without(spec, recognized))?;
        let reason = "it takes parameters from objects in the cluster (paramKind)";
        require(policy.param_kind.is_none(), reason)?;
        if !policy.audit_annotations.is_empty() {
            changes.note("its auditAnnotations are dropped");
        }
        let subresources = policy.match_constraints.subresources();
        for resource in subresources.filter(|it| stock.is_none() || *it != DEBUG_CONTAINERS) {
            changes.looser(format!("subresources ({resource}) are not judged"));
        }
        let mut cases = policy.match_constraints.cases(binding, changes)?;
        for resource in cases.iter_mut().map(|(call, _)| &mut call.resource) {
            let mut global = kinds.iter().filter(|kind| !kind.is_namespaced);
            let is_global = global.any(|kind| resource.includes(&kind.group, &kind.plural));
            resource.is_namespaced =
                (is_global && resource.scope != Scope::Namespaced).then_some(false);
        }
        options.failure_policy = policy.failure_policy;
        if policy.match_constraints.is_exact() || binding.is_exact() {
            options.match_policy = MatchPolicy::Exact;
        }
        Ok(Self { stock, cases, ..policy })
    }

    /// The guards that make the policy's validations.
    pub fn guards(&self, mode: Mode, changes: &mut Changes) -> Result<Vec<Draft>> {
        let Self { validations, variables, match_conditions, .. } = self;
        let all = Validations { validations, variables, match_conditions, message: None };
        let drafts = all.drafts(&self.cases, mode, changes)?;
        let is_kept = !drafts.is_empty() || self.match_constraints.subresources().next().is_none();
        require(is_kept, "whatever it denies is a request for a subresource").map(|()| drafts)
    }

    /// Converts the policy as a stock `rule`. It judges Pods, and the templates of `controllers`.
    pub fn add_reaches<'o>(
        &self,
        rule: &StockRule,
        mode: Mode,
        controllers: &[&str],
        excuses: &[Excuse<'o>],
        Conversion { options, changes, reaches, .. }: &mut Conversion<'o>,
    ) -> Result<()> {
        for (Call { resource, operation }, _) in &self.cases {
            let is_pod_write = (resource.is("", "pods") || resource.is(ANY, "pods"))
                && [ANY, "v1"].contains(&resource.version.as_str())
                && resource.scope != Scope::Cluster
                && *operation != Operation::Delete;
            let reason = format!(
                "it applies a stock check of Pods to the {operation} of {}",
                resource.noun()
            );
            let advice = "let it match only the CREATE and UPDATE of pods at v1, and import again";
            require(is_pod_write, RuleError::new(reason, advice))?;
        }
        let kinds = WORKLOAD_KINDS.into_iter();
        let kinds = kinds.filter(|it| it.kind == "Pod" || controllers.contains(&it.resource));
        let mut cases = Vec::new();
        for call in kinds.flat_map(writes) {
            let own = self.cases.iter().filter(|(own, _)| own.operation == call.operation);
            let called = Reader::new(call.operation, &[]).all(&self.match_conditions)?;
            let condition = Condition::any(own.map(|it| it.1.clone())).and(called).infallible()?;
            if is_judged(&condition, call.resource.kind != "Pod", changes) {
                cases.push((call, condition));
            }
        }
        let mut updates = update_changes(false);
        if !self.match_constraints.subresources().any(|it| it == DEBUG_CONTAINERS) {
            updates.stricter("a debug container is judged when it is added to a pod");
        }
        let drafts = pod_security::drafts(cases, &[(mode, Condition::TRUE)]);
        *reaches = rule.reaches(options, drafts, excuses, &updates, changes);
        Ok(())
    }
}

/// Adds the nearest control to the error of a policy about pods.
pub fn advised(error: RuleError, policy: &Object) -> RuleError {
    let spec = &policy.value["spec"];
    with_nearest_control(error, policy.name(), &spec["matchConstraints"], &Check::of_spec(spec))
}

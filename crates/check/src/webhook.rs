//! Whether the API server would send a request to a policy.

use picket::{FieldError, LabelSelector, Operation, Requirement, path};
use picket_deploy::exec::is_only_for_execs;
use picket_deploy::{
    FailurePolicy, MatchCondition, MatchPolicy, NAMESPACE_NAME_LABEL, PolicySpec, Rule,
    RuleOperation, Scope,
};

use crate::conditions::{Bindings, Condition, Evaluation, compile};
use crate::server::stored::Phase;
use crate::server::{AdmissionRequest, Labels, Object};
use crate::variables::may_occur_in;

/// Whether a request reaches a policy.
pub(crate) enum Match {
    /// No, since the rules are for other kinds or operations.
    No,
    /// No, since a selector or a condition keeps it away, as the text says.
    Filtered(String),
    /// Yes, if each of these assumptions holds.
    Yes(Vec<String>),
    /// No, for a reason that the user should hear of if the policy would deny it.
    Missed(String),
    /// The API server refuses the request without asking the policy.
    Refused(String),
}

/// The parts of a policy's spec that are prepared for matching.
pub(crate) struct Webhook {
    /// The namespace of an AdmissionPolicy, which sees no other.
    pub own_namespace: Option<String>,
    objects: Vec<Requirement>,
    namespaces: Vec<Requirement>,
    conditions: Vec<Condition>,
}

impl Webhook {
    /// The conditions in `shortcuts` are left out: they keep away only what the module would pass,
    /// and asking the module is faster. An error's path starts at the spec.
    pub fn new(spec: &PolicySpec, shortcuts: &[MatchCondition]) -> Result<Self, FieldError> {
        let mut conditions = Vec::new();
        for (index, it) in spec.match_conditions.iter().enumerate() {
            if !shortcuts.contains(it) && !is_only_for_execs(it) {
                let path = path!["matchConditions", index, "expression"];
                conditions.push(compile(it).map_err(|problem| FieldError { path, problem })?);
            }
        }
        let objects = requirements("objectSelector", &spec.object_selector)?;
        let namespaces = requirements("namespaceSelector", &spec.namespace_selector)?;
        Ok(Self { own_namespace: None, objects, namespaces, conditions })
    }

    pub fn matches(&self, spec: &PolicySpec, request: &AdmissionRequest<'_>) -> Match {
        let (object, namespace) = (request.object, request.object.request_namespace());
        let rules = || spec.rules.iter().filter(|rule| covers_type(rule, spec, object));
        let is_named = rules().any(|rule| names_resource(rule, object));
        if !is_named && (!object.is_plural_guessed || rules().next().is_none()) {
            return Match::No;
        }
        let mut assumptions = Vec::new();
        let is_elsewhere = self.own_namespace.as_ref().is_some_and(|own| own != object.namespace());
        let matched = if !selects(&self.objects, object.labels(), &mut assumptions) {
            Match::Filtered("its objectSelector does not select the object".into())
        } else if is_elsewhere || !self.selects_namespace(request, &mut assumptions) {
            Match::Filtered(format!("namespace {namespace} is not selected"))
        } else {
            self.meet_conditions(spec, request, assumptions)
        };
        let spares_kubewarden = !spec.allow_inside_admission_controller_namespace;
        match matched {
            Match::Filtered(_) if !is_named => Match::No,
            Match::Filtered(_) => matched,
            _ if !is_named => Match::Missed(format!(
                "its rules do not name {}, the presumed plural of {}; if that is wrong, add the \
                 CustomResourceDefinition to the input",
                object.plural, object.gvk.kind,
            )),
            _ if spares_kubewarden && request.is_in_kubewarden_namespace => {
                Match::Missed(format!("Kubewarden spares its own namespace, {namespace}"))
            }
            _ => matched,
        }
    }

    /// What cannot be known is taken to match, so that ignorance never passes an object.
    fn selects_namespace(&self, request: &AdmissionRequest<'_>, assumed: &mut Vec<String>) -> bool {
        let (object, name) = (request.object, request.object.request_namespace());
        if !object.is_namespaced {
            return !object.is_namespace() || selects(&self.namespaces, object.labels(), assumed);
        }
        let labels = request.namespace_labels;
        let is_known = |it: &&Requirement| labels.is_some() || it.key == NAMESPACE_NAME_LABEL;
        let by_name = Labels::from_iter([(NAMESPACE_NAME_LABEL.into(), name.into())]);
        let known = self.namespaces.iter().filter(is_known);
        let is_selected = selects(known, labels.or(Some(&by_name)), assumed);
        if !is_selected && object.is_scope_guessed {
            assumed.push(format!(
                "{} may be outside namespaces, so it is taken to be selected; give it a namespace, \
                 or add its CustomResourceDefinition to the input",
                object.gvk.kind,
            ));
        } else if !self.namespaces.iter().all(|it| is_known(&it)) {
            assumed.push(format!(
                "the labels of namespace {name} are unknown, so it is taken to be selected; add the \
                 Namespace to the input"
            ));
        }
        is_selected || object.is_scope_guessed
    }

    /// One false condition outweighs any error; after that, the failure policy decides.
    fn meet_conditions(
        &self,
        spec: &PolicySpec,
        request: &AdmissionRequest<'_>,
        mut assumptions: Vec<String>,
    ) -> Match {
        let phase = match request.object.operation {
            Operation::Create if spec.mutating => Phase::Mutating,
            Operation::Create => Phase::Validating,
            _ => Phase::Stored,
        };
        let (bindings, mut failure, mut doubtful) = (Bindings::new(request, phase), None, None);
        for condition @ Condition { name, .. } in &self.conditions {
            let doubt = || {
                let field = condition.uncertain_field(&bindings)?;
                Some(format!(", unless the API server fills in {field},"))
            };
            match condition.evaluate(&bindings) {
                Evaluation::Holds(true) => {}
                Evaluation::Holds(false) => {
                    let reason = format!("match condition {name} is false");
                    let Some(doubt) = doubt() else { return Match::Filtered(reason) };
                    doubtful = Some(format!("{reason}{doubt} so it is not asked"));
                }
                Evaluation::Fails(cause) => {
                    let doubt = doubt().unwrap_or_default();
                    failure.get_or_insert(format!("match condition {name} fails ({cause}){doubt}"));
                }
                Evaluation::Unknown(cause) => assumptions.push(format!(
                    "match condition {name} cannot be evaluated ({cause}), so it is taken to hold"
                )),
            }
        }
        match (doubtful, failure) {
            (Some(reason), _) => Match::Missed(reason),
            (None, None) => Match::Yes(assumptions),
            (None, Some(cause)) => match spec.failure_policy {
                FailurePolicy::Fail => Match::Refused(cause + " and failurePolicy is Fail"),
                FailurePolicy::Ignore => Match::Missed(cause + " and failurePolicy is Ignore"),
            },
        }
    }
}

fn covers_type(rule: &Rule, spec: &PolicySpec, object: &Object) -> bool {
    let lists = |list: &[String], word: &str| list.iter().any(|it| it == "*" || it == word);
    let operation = RuleOperation::from(object.operation);
    let scope = if object.is_namespaced { Scope::Namespaced } else { Scope::Cluster };
    let takes_any_version = spec.match_policy == MatchPolicy::Equivalent;
    lists(&rule.api_groups, &object.gvk.group)
        && (takes_any_version || lists(&rule.api_versions, &object.gvk.version))
        && rule.operations.iter().any(|it| [operation, RuleOperation::Any].contains(it))
        && (object.is_scope_guessed || [scope, Scope::Any].contains(&rule.scope))
}

fn names_resource(rule: &Rule, object: &Object) -> bool {
    let is_other_plural = |name: &str| {
        matches!(name.strip_prefix(&object.gvk.kind.to_lowercase()), Some("" | "s" | "es"))
    };
    let mut names = rule.resources.iter().map(|entry| entry.strip_suffix("/*").unwrap_or(entry));
    names.any(|it| {
        it == "*" || it == object.plural || object.is_plural_guessed && is_other_plural(it)
    })
}

/// A label that is still a variable may become anything, so it is taken to meet a requirement.
fn selects<'r>(
    requirements: impl IntoIterator<Item = &'r Requirement>,
    labels: Option<&Labels>,
    assumed: &mut Vec<String>,
) -> bool {
    requirements.into_iter().all(|requirement @ Requirement { key, .. }| {
        let value = labels.and_then(|labels| labels.get(key)?.as_str());
        let (holds, is_variable) = (requirement.holds_for(value), value.is_some_and(may_occur_in));
        if !holds && is_variable {
            assumed.push(format!("the label {key} is a variable, so it is taken to be selected"));
        }
        holds || is_variable
    })
}

/// The requirements are kept apart, since some may be answerable and others not.
fn requirements(field: &str, selector: &LabelSelector) -> Result<Vec<Requirement>, FieldError> {
    let requirements = selector.requirements();
    for (position, requirement) in requirements.iter().enumerate() {
        let place = match position.checked_sub(selector.match_labels.len()) {
            Some(index) => path![field, "matchExpressions", index],
            None => path![field, "matchLabels"],
        };
        requirement.check().map_err(|it| FieldError { path: place.join(&it.path), ..it })?;
    }
    Ok(requirements)
}

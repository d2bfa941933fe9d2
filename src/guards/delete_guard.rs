//! Keeps objects that a cluster depends on from being deleted.

use serde::Deserialize;

use super::rule::{check_kind, check_message, is_for, message_or, shown};
use crate::error::{alternatives, require};
use crate::json::never_null;
use crate::metadata::Metadata;
use crate::pattern::admits;
use crate::request::Side;
use crate::{
    Cluster, FieldError, LabelSelector, List, Operation, Pattern, Policy, Request, Verdict, syntax,
};

/// The annotation that unlocks a CRD which is guarded for the sake of its objects.
pub const UNLOCK_ANNOTATION: &str = "picket/allow-delete";

/// Denies the deletion of chosen objects.
#[derive(Clone, Debug, Deserialize)]
#[serde(remote = "Self", default, deny_unknown_fields)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(!remote))]
pub struct DeleteGuard {
    /// What is guarded. Replaces the default, Calico's built-in tiers and their CRDs.
    #[cfg_attr(feature = "schema", schemars(length(min = 1)))]
    pub rules: Vec<DeleteRule>,
}

/// Objects that may not be deleted.
#[derive(Clone, Debug, Deserialize)]
#[serde(remote = "Self", deny_unknown_fields, rename_all = "camelCase")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(!remote))]
pub struct DeleteRule {
    /// A pattern for the API group; "" is the core group.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub group: Pattern,
    /// A pattern for the kind.
    pub kind: Pattern,
    /// The kind's plural, which the chart needs for its webhook rules.
    pub resource: Option<String>,
    /// Patterns for the names. May be left out when there are `namespaces` or a `selector`.
    #[serde(default, deserialize_with = "never_null")]
    #[cfg_attr(feature = "schema", schemars(with = "Vec<Pattern>", length(min = 1)))]
    pub names: Option<Vec<Pattern>>,
    /// Guards only objects in namespaces that match.
    #[serde(default, deserialize_with = "never_null")]
    #[cfg_attr(feature = "schema", schemars(with = "Vec<Pattern>", length(min = 1)))]
    pub namespaces: Option<Vec<Pattern>>,
    /// Guards only objects with these labels.
    #[serde(default, deserialize_with = "never_null")]
    #[cfg_attr(feature = "schema", schemars(with = "LabelSelector"))]
    pub selector: Option<LabelSelector>,
    /// An annotation that allows the deletion when its value is "true".
    pub unlock_annotation: Option<String>,
    /// Patterns for users who may delete anyway.
    #[serde(default)]
    pub allow_users: List<Pattern>,
    /// Patterns for groups whose members may delete anyway.
    #[serde(default)]
    pub allow_groups: List<Pattern>,
    /// Replaces the default message; `{name}` stands for the object's name.
    pub message: Option<String>,
}

from_objects_only!(DeleteGuard, DeleteRule);

impl Default for DeleteGuard {
    fn default() -> Self {
        const TIERS: &[&str] = &["default", "kube-admin", "kube-baseline"];
        const CRDS: &[&str] = &["tiers.projectcalico.org", "tiers.crd.projectcalico.org"];
        let crds = DeleteRule::for_crds(CRDS);
        let tiers = |group: &str| DeleteRule::named(group, "Tier", TIERS);
        Self { rules: vec![tiers("projectcalico.org"), tiers("crd.projectcalico.org"), crds] }
    }
}

impl Policy for DeleteGuard {
    fn check(&self) -> Result<(), FieldError> {
        alternatives("rules", Some(&self.rules), DeleteRule::check)
    }

    fn decide(&self, request: &Request<'_>, _: &dyn Cluster) -> Result<Verdict, FieldError> {
        let rules = self.rules.iter().filter(|rule| is_for(request, &rule.group, &rule.kind));
        if request.operation != Operation::Delete || rules.clone().next().is_none() {
            return Ok(Verdict::allow());
        }
        let object = Metadata::of(request, Side::Old)?;
        let denial = rules.clone().find_map(|rule| rule.denial(request, &object));
        Ok(denial.map_or_else(Verdict::allow, Verdict::deny))
    }
}

impl DeleteRule {
    /// Deleting a CRD removes its objects without admission, so a guard of those must guard it too.
    pub(super) fn for_crds(names: &[&str]) -> Self {
        Self {
            unlock_annotation: Some(UNLOCK_ANNOTATION.into()),
            ..Self::named("apiextensions.k8s.io", "CustomResourceDefinition", names)
        }
    }

    fn named(group: &str, kind: &str, names: &[&str]) -> Self {
        Self {
            group: group.into(),
            kind: kind.into(),
            resource: None,
            names: Some(names.iter().map(|&name| name.into()).collect()),
            namespaces: None,
            selector: None,
            unlock_annotation: None,
            allow_users: List::default(),
            allow_groups: List::default(),
            message: None,
        }
    }

    fn check(&self) -> Result<(), FieldError> {
        check_kind(&self.group, &self.kind, self.resource.as_deref())?;
        let is_narrowed =
            self.names.is_some() || self.namespaces.is_some() || self.selector.is_some();
        require(is_narrowed, "names", "is missing; write [\"*\"] to guard the whole kind")?;
        syntax::OBJECT_NAME.alternatives("names", self.names.as_deref())?;
        syntax::DNS_LABEL.alternatives("namespaces", self.namespaces.as_deref())?;
        if let Some(selector) = &self.selector {
            selector.check().map_err(|error| error.under("selector"))?;
        }
        let mut unlock = self.unlock_annotation.iter();
        unlock.try_for_each(|key| syntax::ANNOTATION_KEY.exact("unlockAnnotation", key))?;
        syntax::IDENTITY.patterns("allowUsers", &self.allow_users)?;
        syntax::IDENTITY.patterns("allowGroups", &self.allow_groups)?;
        check_message(self.message.as_deref())
    }

    fn denial(&self, request: &Request<'_>, object: &Metadata<'_>) -> Option<String> {
        let is_guarded = admits(self.names.as_deref(), &object.name)
            && admits(self.namespaces.as_deref(), &object.namespace)
            && self.selector.as_ref().is_none_or(|it| it.matches(|key| object.label(key)));
        let unlock = self.unlock_annotation.as_deref();
        if !is_guarded
            || unlock.is_some_and(|key| object.annotation(key).as_deref() == Some("true"))
            || request.user.is_one_of(&self.allow_users)
            || request.user.is_in(&self.allow_groups)
        {
            return None;
        }
        let (kind, name) = (shown(&request.kind.kind), shown(&object.name));
        let mut default = format!("{kind} \"{name}\" is protected and cannot be deleted");
        default.extend(unlock.map(|key| format!(" until it is annotated {key}=true")));
        Some(message_or(self.message.as_deref(), &object.name, default))
    }
}

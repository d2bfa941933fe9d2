//! Lets a kind exist under one name only.

use serde::Deserialize;

use super::rule::{check_kind, check_message, is_for, message_or, shown};
use crate::error::{alternatives, each, require};
use crate::json::never_null;
use crate::metadata::Metadata;
use crate::request::Side;
use crate::{Cluster, FieldError, Operation, Pattern, Policy, Request, Verdict, syntax};

/// Denies objects that their operator would silently ignore, because it reads only one name.
#[derive(Clone, Debug, Deserialize)]
#[serde(remote = "Self", default, deny_unknown_fields)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(!remote))]
pub struct SingletonName {
    /// The kinds that have one name. Replaces the default, OpenShift's MachineConfiguration.
    #[cfg_attr(feature = "schema", schemars(length(min = 1)))]
    pub rules: Vec<SingletonRule>,
}

/// A kind that has one name.
#[derive(Clone, Debug, Deserialize)]
#[serde(remote = "Self", deny_unknown_fields)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(!remote))]
pub struct SingletonRule {
    /// A pattern for the API group; "" is the core group.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub group: Pattern,
    /// A pattern for the kind.
    pub kind: Pattern,
    /// The kind's plural, which the chart needs for its webhook rules.
    pub resource: Option<String>,
    /// The only name allowed.
    pub name: String,
    /// The only namespace allowed.
    #[serde(default, deserialize_with = "never_null")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub namespace: Option<String>,
    /// Replaces the default message; `{name}` stands for the object's name.
    pub message: Option<String>,
}

from_objects_only!(SingletonName, SingletonRule);

impl Default for SingletonName {
    fn default() -> Self {
        let rule = SingletonRule {
            group: "operator.openshift.io".into(),
            kind: "MachineConfiguration".into(),
            resource: None,
            name: "cluster".into(),
            namespace: None,
            message: None,
        };
        Self { rules: vec![rule] }
    }
}

impl Policy for SingletonName {
    fn check(&self) -> Result<(), FieldError> {
        alternatives("rules", Some(&self.rules), SingletonRule::check)?;
        each("rules", &self.rules, |rule| {
            let is_consistent = !self.rules.iter().any(|other| other.contradicts(rule));
            let problem = "another rule wants a different name or namespace for this kind, \
                           so no object could pass both";
            require(is_consistent, "", problem)
        })
    }

    fn decide(&self, request: &Request<'_>, _: &dyn Cluster) -> Result<Verdict, FieldError> {
        let rules = self.rules.iter().filter(|rule| is_for(request, &rule.group, &rule.kind));
        if !request.is_write() || rules.clone().next().is_none() {
            return Ok(Verdict::allow());
        }
        let object = Metadata::of(request, Side::New)?;
        let Some(denial) = rules.clone().find_map(|rule| rule.denial(request, &object)) else {
            return Ok(Verdict::allow());
        };
        // A misnamed object that is on its way out must be able to lose its finalizers.
        let is_leaving = request.operation == Operation::Update
            && Metadata::of(request, Side::Old)?.is_being_deleted();
        Ok(if is_leaving { Verdict::allow() } else { Verdict::deny(denial) })
    }
}

impl SingletonRule {
    fn check(&self) -> Result<(), FieldError> {
        check_kind(&self.group, &self.kind, self.resource.as_deref())?;
        syntax::OBJECT_NAME.exact("name", &self.name)?;
        self.namespace.iter().try_for_each(|name| syntax::DNS_LABEL.exact("namespace", name))?;
        check_message(self.message.as_deref())
    }

    fn contradicts(&self, other: &Self) -> bool {
        let covers =
            self.group.matches(other.group.as_str()) && self.kind.matches(other.kind.as_str());
        let namespaces = self.namespace.as_ref().zip(other.namespace.as_ref());
        covers && (self.name != other.name || namespaces.is_some_and(|(own, other)| own != other))
    }

    fn denial(&self, request: &Request<'_>, object: &Metadata<'_>) -> Option<String> {
        let is_in_place = self.namespace.as_deref().is_none_or(|only| *only == *object.namespace);
        if *object.name == *self.name && is_in_place {
            return None;
        }
        let (kind, name, only) =
            (shown(&request.kind.kind), shown(object.shown_name()), &self.name);
        let mut default = format!(
            "{kind} \"{name}\" would be ignored: the only one that is read is named \"{only}\""
        );
        default.extend(self.namespace.as_ref().map(|only| format!(" in namespace \"{only}\"")));
        Some(message_or(self.message.as_deref(), object.shown_name(), default))
    }
}

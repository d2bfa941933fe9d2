//! The `match` and `exclude` blocks of Kyverno's rules and exceptions.

use picket::Operation;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::kinds::KindSelector;
use crate::request::{Attribute, Call, Condition, Resource, Test, selected};
use crate::{Result, RuleError, require};

/// A block, or one of its filters: the old form of a block is a single filter.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Match {
    any: Vec<Match>,
    all: Vec<Match>,
    resources: Resources,
    subjects: Vec<Subject>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Resources {
    kinds: Vec<KindSelector>,
    name: String,
    names: Vec<String>,
    namespaces: Vec<String>,
    selector: Option<Value>,
    namespace_selector: Option<Value>,
    operations: Vec<Operation>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Subject {
    kind: SubjectKind,
    name: String,
    #[serde(default)]
    namespace: String,
    #[serde(default, rename = "apiGroup")]
    _api_group: IgnoredAny,
}

#[derive(Deserialize)]
enum SubjectKind {
    User,
    Group,
    ServiceAccount,
}

/// What a block or a list of conditions belongs to.
#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    Rule,
    /// Kyverno's copy of a rule for controllers, in which they take the place of Pod.
    GeneratedRule,
    /// An exception, whose `operations` are never read.
    Exception,
}

impl Match {
    pub fn kinds(&self) -> impl Iterator<Item = &KindSelector> {
        self.filters().iter().flat_map(|filter| &filter.resources.kinds)
    }

    pub fn has_operations(&self) -> bool {
        self.filters().iter().any(|filter| !filter.resources.operations.is_empty())
    }

    /// When this block matches a request. An empty block matches none.
    pub fn matches(&self, call: &Call, owner: Owner) -> Result<Condition> {
        let reason = "`match` has neither `any` nor `all`, so Kyverno never applied it";
        require(owner != Owner::Exception || !self.is_filter(), reason)?;
        let filters = self.filters().iter().map(|filter| filter.filter_matches(call, owner));
        if self.any.is_empty() { Condition::try_all(filters) } else { Condition::try_any(filters) }
    }

    fn is_filter(&self) -> bool {
        self.any.is_empty() && self.all.is_empty()
    }

    /// The filters that count: Kyverno reads only the first of `any`, `all` and the old form.
    fn filters(&self) -> &[Self] {
        let lists = [self.any.as_slice(), self.all.as_slice()];
        lists.into_iter().find(|list| !list.is_empty()).unwrap_or(std::slice::from_ref(self))
    }

    /// One clause for each key that is given.
    fn filter_matches(&self, call: &Call, owner: Owner) -> Result<Condition> {
        require(self.is_filter(), RuleError::invalid("`any` and `all` cannot be nested"))?;
        let Resources { kinds, name, names, namespaces, operations, .. } = &self.resources;
        let mut clauses = Vec::new();
        if owner == Owner::GeneratedRule && kinds.iter().any(|it| it.kind == "Pod") {
            clauses.push(Condition::TRUE);
        } else if !kinds.is_empty() {
            // Pod covers its ephemeral containers anyway.
            let has_pod = kinds.iter().any(|it| it.text == "Pod");
            let kinds =
                kinds.iter().filter(|it| !has_pod || it.subresource != "ephemeralcontainers");
            clauses.push(Condition::try_any(kinds.map(|it| it.selects(&call.resource)))?);
        }
        if !operations.is_empty() {
            let is_listed = owner == Owner::Exception || operations.contains(&call.operation);
            clauses.push(Condition::constant(is_listed));
        }
        let name = if name.is_empty() { &[] } else { std::slice::from_ref(name) };
        let lists =
            [(Attribute::Name, name), (Attribute::Name, names), (Attribute::Namespace, namespaces)];
        let given = lists.into_iter().filter(|(_, globs)| !globs.is_empty());
        clauses.extend(given.map(|(attribute, globs)| Condition::matches(attribute, globs)));
        if let Some(selector) = &self.resources.selector {
            clauses.push(selected(selector, Test::ObjectLabel)?);
        }
        if let Some(selector) = &self.resources.namespace_selector {
            clauses.push(namespace_selected(selector, &call.resource, owner)?);
        }
        if !self.subjects.is_empty() {
            clauses.push(Condition::any(self.subjects.iter().map(Subject::condition)));
        }
        Ok(if clauses.is_empty() { Condition::FALSE } else { Condition::all(clauses) })
    }
}

/// To Kyverno, an object outside namespaces is in one that has no labels, and a Namespace is
/// never selected by a rule, and always by an exception. A webhook's selector would let the first
/// through, and test the second.
pub fn namespace_selected(selector: &Value, of: &Resource, owner: Owner) -> Result<Condition> {
    let condition = selected(selector, Test::NamespaceLabel)?;
    let needs_a_label = condition.tests().any(|(_, wanted)| wanted);
    let is_exception = owner == Owner::Exception;
    let selects = match of.is_namespaced {
        Some(true) => return Ok(condition),
        Some(false) if of.kind == "Namespace" => return Ok(Condition::constant(is_exception)),
        Some(false) => return Ok(Condition::constant(!needs_a_label)),
        None if needs_a_label => condition.and_not(Condition::within([""])),
        None => condition.or(Condition::within([""])),
    };
    let namespace = of.includes("", "namespaces").then_some("Namespace");
    let is_namespace = Condition::matches(Attribute::Kind, namespace);
    Ok(if is_exception { selects.or(is_namespace) } else { selects.and_not(is_namespace) })
}

impl Subject {
    fn condition(&self) -> Condition {
        let Self { kind, name, namespace, .. } = self;
        let account = format!("system:serviceaccount:{namespace}:{name}");
        match kind {
            SubjectKind::User => Condition::matches(Attribute::User, [name]),
            SubjectKind::Group => Condition::matches(Attribute::UserGroup, [name]),
            SubjectKind::ServiceAccount => Condition::matches(Attribute::User, [account]),
        }
    }
}

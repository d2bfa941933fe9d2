//! What a policy's `matchConstraints` and a binding's `matchResources` both select.

use itertools::{Itertools, iproduct};
use picket::Operation;
use picket_deploy::{MatchPolicy, RuleOperation, Scope};
use serde::Deserialize;
use serde_json::Value;

use crate::request::{ANY, Attribute, Call, Case, Condition, OPERATIONS, Resource, Test, selected};
use crate::{Changes, Result, grouped, require};

/// The most combinations of group, version, resource and operation in one list of rules.
const MOST_CALLS: usize = 2000;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct MatchResources {
    resource_rules: Vec<Rule>,
    exclude_resource_rules: Vec<Rule>,
    namespace_selector: Value,
    object_selector: Value,
    match_policy: MatchPolicy,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Rule {
    api_groups: Vec<String>,
    api_versions: Vec<String>,
    resources: Vec<String>,
    operations: Vec<RuleOperation>,
    #[serde(default)]
    resource_names: Vec<String>,
    #[serde(default)]
    scope: Scope,
}

impl MatchResources {
    /// Whether these rules take some versions of a resource and leave the others.
    pub fn is_exact(&self) -> bool {
        let mut versions = self.resource_rules.iter().flat_map(|rule| &rule.api_versions);
        self.match_policy == MatchPolicy::Exact && versions.any(|version| version != ANY)
    }

    /// Whether there is one rule, for Pods, and nothing but their namespace leaves any out.
    pub fn is_for_all_pods(&self) -> bool {
        let [rule] = &self.resource_rules[..] else { return false };
        (rule.api_groups == [""] && rule.api_versions == ["v1"] && rule.resources == ["pods"])
            && (rule.resource_names.is_empty() && self.exclude_resource_rules.is_empty())
            && selected(&self.object_selector, Test::ObjectLabel) == Ok(Condition::TRUE)
    }

    pub fn subresources(&self) -> impl Iterator<Item = &String> {
        self.resource_rules.iter().flat_map(|rule| &rule.resources).filter(|it| it.contains('/'))
    }

    /// The requests that both this and `binding` select.
    pub fn cases(&self, binding: &Self, changes: &mut Changes) -> Result<Vec<Case>> {
        let mut cases = expand(&self.resource_rules)?;
        require(!cases.is_empty(), "it matches no CREATE, UPDATE or DELETE of a whole object")?;
        if !binding.resource_rules.is_empty() {
            let narrowing = expand(&binding.resource_rules)?;
            narrowing.iter().try_for_each(|(call, _)| meets_at_its_version(call, &cases))?;
            let pairs = iproduct!(&cases, &narrowing);
            cases = merge(pairs.filter_map(|(a, b)| Some((common(&a.0, &b.0)?, a.1.and(&b.1)))))?;
        }
        let mut exclusions = expand(&self.exclude_resource_rules)?;
        exclusions.extend(expand(&binding.exclude_resource_rules)?);
        let selectors = self.selectors()?.and(binding.selectors()?);
        for (call, condition) in &mut cases {
            meets_at_its_version(call, &exclusions)?;
            let excluded = Condition::try_any(exclusions.iter().map(|it| excludes(it, call)))?;
            // Rules compare the name of the request, which a collection delete lacks.
            if call.operation == Operation::Delete && condition.reads(Attribute::Name) {
                changes.stricter("resourceNames now apply to a collection delete too");
            }
            if call.operation == Operation::Delete && excluded.reads(Attribute::Name) {
                changes.looser("excluded resourceNames now pass in a collection delete too");
            }
            *condition = condition.and(&selectors).and_not(excluded);
        }
        Ok(cases)
    }

    fn selectors(&self) -> Result<Condition> {
        let of_namespace = selected(&self.namespace_selector, Test::NamespaceLabel)?;
        Ok(of_namespace.and(selected(&self.object_selector, Test::ObjectLabel)?))
    }
}

impl Rule {
    fn calls(&self) -> impl Iterator<Item = Call> {
        // To Kubernetes, `pods/*` is pods too.
        let plurals = self.resources.iter().map(|name| name.strip_suffix("/*").unwrap_or(name));
        let operations = OPERATIONS.into_iter().filter(|&operation| {
            [RuleOperation::Any, operation.into()].iter().any(|it| self.operations.contains(it))
        });
        let whole = plurals.filter(|plural| !plural.contains('/'));
        let all = iproduct!(whole, &self.api_groups, &self.api_versions, operations);
        all.map(|(plural, group, version, operation)| {
            Resource { scope: self.scope, ..Resource::new(group, version, plural, ANY) }
                .call(operation)
        })
    }
}

fn expand(rules: &[Rule]) -> Result<Vec<Case>> {
    let named = rules.iter().map(|rule| match &rule.resource_names[..] {
        [] => Ok(Condition::TRUE),
        names => Condition::is_literally(Attribute::Name, names),
    });
    let named: Vec<_> = named.try_collect()?;
    merge(rules.iter().zip(named).flat_map(|(rule, it)| rule.calls().zip(std::iter::repeat(it))))
}

/// One case for each call.
fn merge(cases: impl Iterator<Item = Case>) -> Result<Vec<Case>> {
    let cases = cases.take(MOST_CALLS + 1).collect_vec();
    let reason = format!("its rules list over {MOST_CALLS} operations on resources");
    require(cases.len() <= MOST_CALLS, reason)?;
    Ok(grouped(cases).into_iter().map(|(call, each)| (call, Condition::any(each))).collect())
}

/// The call that stands for the requests of both.
fn common(a: &Call, b: &Call) -> Option<Call> {
    fn narrower<T: PartialEq>(one: T, other: T, any: T) -> Option<T> {
        if one == other || other == any { Some(one) } else { (one == any).then_some(other) }
    }
    let operation = Some(a.operation).filter(|&own| own == b.operation)?;
    let (a, b) = (&a.resource, &b.resource);
    let group = narrower(&*a.group, &b.group, ANY)?;
    let version = narrower(&*a.version, &b.version, ANY)?;
    let plural = narrower(&*a.plural, &b.plural, ANY)?;
    let scope = narrower(a.scope, b.scope, Scope::Any)?;
    Some(Resource { scope, ..Resource::new(group, version, plural, ANY) }.call(operation))
}

/// Refuses a call that only other versions of its resource meet. Whether those stand for it
/// depends on what the cluster serves.
fn meets_at_its_version(call: &Call, others: &[Case]) -> Result<()> {
    let meets = |call: &Call| others.iter().any(|(other, _)| common(call, other).is_some());
    let mut at_any_version = call.clone();
    at_any_version.resource.version = ANY.into();
    let reason = format!("its rules name different versions of {}", call.resource.noun());
    require(meets(call) || !meets(&at_any_version), reason)
}

/// The part of a call that an exclusion takes away.
fn excludes((excluded, names): &Case, call: &Call) -> Result<Condition> {
    let Some(Call { resource: part, .. }) = common(excluded, call) else {
        return Ok(Condition::FALSE);
    };
    let whole = &call.resource;
    let is_whole = part.version == whole.version && part.scope == whole.scope;
    require(is_whole, "an excludeResourceRules entry picks out one version or scope")?;
    let narrower = |attribute, part: &str, whole: &str| {
        Condition::matches(attribute, [if part == whole { ANY } else { part }])
    };
    let group = narrower(Attribute::ApiGroup, &part.group, &whole.group);
    Ok(group.and(narrower(Attribute::Resource, &part.plural, &whole.plural)).and(names))
}

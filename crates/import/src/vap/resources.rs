//! What a policy's `matchConstraints` and a binding's `matchResources` both select.

use indexmap::IndexMap;
use picket::Operation;
use serde::Deserialize;
use serde_json::Value;

use crate::account::{Carried, Changes, Refusal};
use crate::condition::{Condition, Field, Test};
use crate::labels::selected;
use crate::patterns::literal;
use crate::target::{ANY, Call, Case, OPERATIONS, Target};

/// The most combinations of group, version, resource and operation in one list of rules.
const MOST_CALLS: usize = 2000;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct MatchResources {
    resource_rules: Vec<Rule>,
    exclude_resource_rules: Vec<Rule>,
    namespace_selector: Option<Value>,
    object_selector: Option<Value>,
    match_policy: Option<MatchPolicy>,
}

#[derive(PartialEq, Deserialize)]
enum MatchPolicy {
    Exact,
    Equivalent,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Rule {
    api_groups: Vec<String>,
    api_versions: Vec<String>,
    resources: Vec<String>,
    operations: Vec<String>,
    #[serde(default)]
    resource_names: Vec<String>,
    scope: Option<String>,
}

impl MatchResources {
    /// Whether it takes some versions of a resource and leaves the others.
    pub fn is_exact(&self) -> bool {
        let mut versions = self.resource_rules.iter().flat_map(|rule| &rule.api_versions);
        self.match_policy == Some(MatchPolicy::Exact) && versions.any(|version| version != ANY)
    }

    pub fn subresources(&self) -> impl Iterator<Item = &String> {
        self.resource_rules.iter().flat_map(|rule| &rule.resources).filter(|it| it.contains('/'))
    }

    /// The requests that both this and `binding` select.
    pub fn cases(&self, binding: &Self, changes: &mut Changes) -> Carried<Vec<Case>> {
        for resource in self.subresources() {
            changes.looser(format!("subresources ({resource}) are not judged"));
        }
        let mut cases = spell_out(&self.resource_rules)?;
        if cases.is_empty() {
            return Err(Refusal::beyond(
                "it matches no CREATE, UPDATE or DELETE of a whole object",
            ));
        }
        if !binding.resource_rules.is_empty() {
            let narrowing = spell_out(&binding.resource_rules)?;
            narrowing.iter().try_for_each(|case| meets_at_its_version(case, &cases))?;
            let pairs = cases.iter().flat_map(|a| narrowing.iter().filter_map(|b| both(a, b)));
            cases = merge(pairs)?;
        }
        let mut excluded = spell_out(&self.exclude_resource_rules)?;
        excluded.extend(spell_out(&binding.exclude_resource_rules)?);
        let selectors = self.selectors()?.and(binding.selectors()?);
        for case in &mut cases {
            meets_at_its_version(case, &excluded)?;
            let exclusions = excluded.iter().map(|exclusion| excludes(exclusion, case));
            let excluded = Condition::any(exclusions.collect::<Carried<Vec<_>>>()?);
            if case.call.operation == Operation::Delete {
                // Rules compare the name of the request, which a collection delete lacks.
                if case.condition.reads(Field::Name) {
                    changes.stricter("resourceNames now apply to a collection delete too");
                }
                if excluded.reads(Field::Name) {
                    changes.looser("excluded resourceNames now pass in a collection delete too");
                }
            }
            case.condition = Condition::all([case.condition.clone(), selectors.clone(), !excluded]);
        }
        Ok(cases)
    }

    fn selectors(&self) -> Carried<Condition> {
        Ok(selected(self.namespace_selector.as_ref(), Test::NamespaceLabel)?
            .and(selected(self.object_selector.as_ref(), Test::ObjectLabel)?))
    }
}

impl Rule {
    fn calls(&self) -> impl Iterator<Item = Call> {
        let is_listed = |operation: &Operation| {
            self.operations.iter().any(|listed| listed == ANY || listed == operation.name())
        };
        // To Kubernetes, `pods/*` is pods too.
        let whole = self.resources.iter().map(|name| name.strip_suffix("/*").unwrap_or(name));
        let targets = whole.filter(|resource| !resource.contains('/')).flat_map(move |resource| {
            self.api_groups.iter().flat_map(move |group| {
                self.api_versions.iter().map(move |version| Target {
                    scope: self.scope.as_deref().unwrap_or(ANY).to_owned(),
                    ..Target::new(group, version, resource, ANY)
                })
            })
        });
        targets.flat_map(move |target| {
            let operations = OPERATIONS.into_iter().filter(is_listed);
            operations.map(move |operation| Call { target: target.clone(), operation })
        })
    }
}

fn spell_out(rules: &[Rule]) -> Carried<Vec<Case>> {
    let mut cases = Vec::new();
    for rule in rules {
        let is_known = |name: &&String| {
            *name == ANY || Operation::ALL.iter().any(|operation| operation.name() == *name)
        };
        if let Some(unknown) = rule.operations.iter().find(|name| !is_known(name)) {
            return Err(Refusal::faulty(format!("{unknown:?} is not an operation")));
        }
        let names = rule.resource_names.iter().map(|name| literal(name));
        let condition = match rule.resource_names.is_empty() {
            true => Condition::TRUE,
            false => Condition::matches(Field::Name, names.collect::<Carried<_>>()?),
        };
        cases.push(rule.calls().map(move |call| Case { call, condition: condition.clone() }));
    }
    merge(cases.into_iter().flatten())
}

/// One case for each call.
fn merge(cases: impl Iterator<Item = Case>) -> Carried<Vec<Case>> {
    let mut merged: IndexMap<Call, Vec<Condition>> = IndexMap::new();
    for (count, Case { call, condition }) in cases.enumerate() {
        if count == MOST_CALLS {
            let because = format!("its rules list over {MOST_CALLS} operations on resources");
            return Err(Refusal::beyond(because));
        }
        merged.entry(call).or_default().push(condition);
    }
    let cases = merged.into_iter();
    Ok(cases
        .map(|(call, conditions)| Case { call, condition: Condition::any(conditions) })
        .collect())
}

fn both(a: &Case, b: &Case) -> Option<Case> {
    let common = |part: fn(&Target) -> &String| match (part(&a.call.target), part(&b.call.target)) {
        (one, other) if one == other || other == ANY => Some(one.clone()),
        (one, other) => (one == ANY).then(|| other.clone()),
    };
    let operation = Some(a.call.operation).filter(|&own| own == b.call.operation)?;
    let target = Target {
        resource: common(|target| &target.resource)?,
        group: common(|target| &target.group)?,
        version: common(|target| &target.version)?,
        scope: common(|target| &target.scope)?,
        ..a.call.target.clone()
    };
    Some(Case {
        call: Call { target, operation },
        condition: a.condition.clone().and(b.condition.clone()),
    })
}

/// Refuses a case that only other versions of its resource meet. Whether those stand for it
/// depends on what the cluster serves.
fn meets_at_its_version(case: &Case, others: &[Case]) -> Carried<()> {
    let meets = |case: &Case| others.iter().any(|other| both(case, other).is_some());
    let mut at_any_version = case.clone();
    at_any_version.call.target.version = ANY.into();
    if !meets(case) && meets(&at_any_version) {
        let noun = case.call.target.noun();
        return Err(Refusal::beyond(format!("its rules name different versions of {noun}")));
    }
    Ok(())
}

/// The part of `case` that an exclusion takes away.
fn excludes(exclusion: &Case, case: &Case) -> Carried<Condition> {
    let Some(Case { call: Call { target: common, .. }, .. }) = both(exclusion, case) else {
        return Ok(Condition::FALSE);
    };
    let whole = &case.call.target;
    if common.version != whole.version || common.scope != whole.scope {
        return Err(Refusal::beyond(
            "an excludeResourceRules entry picks out one version or scope",
        ));
    }
    let narrower = |field: Field, part: &String, whole: &String| match part == whole {
        true => Condition::TRUE,
        false => Condition::matches(field, [part].into_iter().collect()),
    };
    Ok(Condition::all([
        narrower(Field::ApiGroup, &common.group, &whole.group),
        narrower(Field::Resource, &common.resource, &whole.resource),
        exclusion.condition.clone(),
    ]))
}

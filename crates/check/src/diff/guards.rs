//! What one guard lets through that another stops.

use itertools::{Itertools, iproduct};
use picket::{DeleteGuard, DeleteRule, HelmChartBlock, Pattern, SingletonName};

use super::patterns::contains;
use super::pod_security::is_same_resource;
use super::{Comparison, covers, unimplied};

/// The group, the kind and the resource that a rule is for.
type Kinds<'k> = (&'k Pattern, &'k Pattern, &'k Option<String>);

fn objects((group, kind, _): Kinds<'_>) -> String {
    let dot = if group.as_str().is_empty() { "" } else { "." };
    format!("Objects of the kind {}{dot}{}", kind.as_str(), group.as_str())
}

fn includes((group, kind, resource): Kinds<'_>, inner: Kinds<'_>) -> bool {
    contains(group.as_str(), inner.0.as_str())
        && contains(kind.as_str(), inner.1.as_str())
        && is_same_resource(inner.2, resource)
}

/// A list that is not given narrows nothing.
fn or_any(list: &Option<Vec<Pattern>>) -> Vec<&str> {
    list.as_ref().map_or(vec!["*"], |it| it.iter().map(Pattern::as_str).collect())
}

impl Comparison {
    pub(super) fn of_helmchart_block(&mut self, base: &HelmChartBlock, other: &HelmChartBlock) {
        for name in base.names.iter().filter(|it| !covers(&other.names, it)) {
            let deed = format!("create or uninstall the HelmChart {}", name.as_str());
            self.may(self.key("names"), "RKE2", &deed);
        }
        if base.block_uninstall_jobs && !other.block_uninstall_jobs {
            self.may(self.key("blockUninstallJobs"), "RKE2", "uninstall the blocked charts");
        }
    }

    pub(super) fn of_singleton_name(&mut self, base: &SingletonName, other: &SingletonName) {
        for rule in &base.rules {
            let (key, kinds) = (self.key("rules"), (&rule.group, &rule.kind, &rule.resource));
            let mut kept = other.rules.iter().collect_vec();
            kept.retain(|it| includes((&it.group, &it.kind, &it.resource), kinds));
            if kept.iter().all(|it| it.name != rule.name) {
                let deed = format!("have another name than {}", rule.name);
                self.may(key.clone(), &objects(kinds), &deed);
            }
            if let Some(only) = &rule.namespace
                && kept.iter().all(|it| it.namespace != rule.namespace)
            {
                self.may(key, &objects(kinds), &format!("be outside the namespace {only}"));
            }
        }
    }

    pub(super) fn of_delete_guard(&mut self, base: &DeleteGuard, other: &DeleteGuard) {
        for rule in &base.rules {
            let kinds = (&rule.group, &rule.kind, &rule.resource);
            let mut kept = other.rules.iter().collect_vec();
            kept.retain(|it| includes((&it.group, &it.kind, &it.resource), kinds));
            for (name, namespace) in iproduct!(or_any(&rule.names), or_any(&rule.namespaces)) {
                let guards = kept.iter().filter(|it| covers(&or_any(&it.names), name));
                let guards = guards.filter(|it| covers(&or_any(&it.namespaces), namespace));
                let deed = match guards.map(|it| ways_out(rule, it)).min_by_key(Vec::len) {
                    Some(ways) if ways.is_empty() => continue,
                    Some(ways) => format!("be deleted {}", ways.join(", or ")),
                    None => "be deleted".into(),
                };
                let place = if namespace == "*" { "".into() } else { format!(" in {namespace}") };
                let who = format!("{} named {name}{place}", objects(kinds));
                self.may(self.key("rules"), &who, &deed);
            }
        }
    }
}

/// The ways past `other` that do not lead past `base`, for an object that both name.
fn ways_out(base: &DeleteRule, other: &DeleteRule) -> Vec<String> {
    let DeleteRule {
        selector,
        unlock_annotation,
        allow_users,
        allow_groups,
        group: _,
        kind: _,
        resource: _,
        names: _,
        namespaces: _,
        message: _,
    } = other;
    let [old, new] = [&base.selector, selector].map(|it| it.clone().unwrap_or_default());
    let unmet = unimplied(&old, &new).into_iter();
    let mut ways = Vec::from_iter(unmet.map(|it| format!("unless their labels meet {it}")));
    let unlock = unlock_annotation.iter().filter(|_| *unlock_annotation != base.unlock_annotation);
    ways.extend(unlock.map(|key| format!("once they are annotated {key}=true")));
    let users = allow_users.iter().filter(|it| !covers(&base.allow_users, it));
    ways.extend(users.map(|it| format!("by the user {}", it.as_str())));
    let groups = allow_groups.iter().filter(|it| !covers(&base.allow_groups, it));
    ways.extend(groups.map(|it| format!("by the group {}", it.as_str())));
    ways
}

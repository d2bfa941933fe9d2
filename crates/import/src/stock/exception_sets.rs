//! The exception sets of a policy that stands for several stock rules.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use itertools::Itertools;
use picket::pod_security::Level;
use serde_json::{Value, json};

use super::reach::Waiver;
use super::violation::{self, Violation};
use crate::draft::Names;
use crate::fields::without_empty;
use crate::request::{Condition, Patterns, Test};

/// One rule's part in a policy.
pub struct Part<'o> {
    pub denies: &'static [Violation],
    pub waivers: Vec<Waiver<'o>>,
}

/// The violations of a set, by the namespaces to which their entries are narrowed further.
type Entries = IndexMap<Option<Patterns>, BTreeSet<Violation>>;

/// One set for what no rule denies, one for each PolicyException, and one for each list of
/// excluded namespaces. At most two of the parts that deny one violation may have wildcards.
pub fn exception_sets(parts: &[Part<'_>], level: Level) -> Value {
    let (mut sets, mut names) = (json!({}), Names::default());
    let mut unchecked = violation::found_at(level);
    unchecked.retain(|violation| !parts.iter().any(|part| part.denies.contains(violation)));
    if !unchecked.is_empty() {
        let reason = "The rules that this policy replaces did not check these.";
        let exceptions = violation::exceptions(&unchecked, level, None);
        sets[names.unused("not-checked")] = json!({"reason": reason, "exceptions": exceptions});
    }
    for ((namespaces, excuse), entries) in waived(parts) {
        let (name, reason) = match excuse.as_ref().map(|excuse| excuse.object) {
            Some(it) => (format!("{}-{}", it.namespace(), it.name()), format!("Kyverno's {it}")),
            None => (
                format!("excluded-{}", namespaces.iter().join("-")),
                "The rules that this policy replaces were not enforced here.".into(),
            ),
        };
        let exceptions =
            entries.iter().map(|(only, it)| violation::exceptions(it, level, only.as_ref()));
        sets[names.unused(&name)] = without_empty(json!({
            "namespaces": namespaces, "reason": reason,
            "reviewBy": excuse.as_ref().map(|it| &it.review_by), "exceptions": exceptions.concat(),
        }));
    }
    sets
}

/// What each waiver excuses. A violation that two rules deny is excused only where both are waived.
fn waived<'p, 'o>(parts: &'p [Part<'o>]) -> impl Iterator<Item = (&'p Waiver<'o>, Entries)> {
    let waived_in =
        |part: &Part<'_>| Condition::within(part.waivers.iter().flat_map(|it| it.0.iter()));
    let waived_in = parts.iter().map(waived_in).collect_vec();
    let mut sets = IndexMap::new();
    for (index, part) in parts.iter().enumerate() {
        for violation in part.denies {
            let denying = parts.iter().positions(|other| other.denies.contains(violation));
            let others = denying.filter(|&other| other != index);
            let by_others = Condition::all(others.map(|other| waived_in[other].clone()));
            for waiver @ (namespaces, excuse) in &part.waivers {
                let by_all = Condition::within(namespaces.iter()).and(&by_others);
                if let Some(Condition::Is(Test::Matches(_, common), _)) = by_all.clauses().last() {
                    let key = (excuse.as_ref().map(|it| it.object.to_string()), namespaces);
                    let (_, entries) = sets.entry(key).or_insert_with(|| (waiver, Entries::new()));
                    let narrower = (common != namespaces).then(|| common.clone());
                    entries.entry(narrower).or_default().insert(*violation);
                }
            }
        }
    }
    sets.into_values()
}

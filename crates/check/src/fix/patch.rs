//! Makes fixes as Kustomize patches, for objects whose source is somebody else's.
//!
//! They are JSON patches. A strategic merge patch would reorder init containers, and would replace
//! whole lists in a custom kind. Each change first tests what it replaces, so a patch that no longer
//! fits its object fails the build and overwrites nothing.

use std::collections::{BTreeMap, BTreeSet};

use json_patch::jsonptr::{PointerBuf, Token};
use picket::pod_security::Fix;
use picket::syntax::split_api_version;
use picket::{FieldPath, Step};
use picket_yaml::{self as yaml, Source};
use serde::Serialize;
use serde_json::Value;

use super::in_place::with_fixes;
use super::plan::Plan;
use crate::origin::Fact;

/// Kustomize takes an object that names no namespace to be in this one.
const DEFAULT: &str = "default";

/// An entry of `patches`, in a Kustomization or in the `postRenderers` of a Flux HelmRelease.
#[derive(Debug, PartialEq, Serialize)]
pub struct Patch {
    target: PatchTarget,
    patch: String,
}

/// Kustomize reads each field as a regular expression.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct PatchTarget {
    group: String,
    kind: String,
    name: String,
    /// Empty for any.
    #[serde(skip_serializing_if = "String::is_empty")]
    namespace: String,
}

/// A patch for each plan that has fixes, unless it would also reach an object in `streams` that does not
/// need the same. `given` is the namespace for objects that name none.
pub fn patches(streams: &[&Source], plans: &mut [Plan<'_>], given: &str) -> Vec<Patch> {
    let places = plans.iter().zip(0..).filter_map(|(it, at)| Some((it.judged.origin.read_at?, at)));
    let places: BTreeMap<_, usize> = places.collect();
    // Every object counts, even one without a plan. Its patch is empty if it needs none.
    let mut objects: BTreeMap<PatchTarget, Vec<(Option<usize>, String)>> = BTreeMap::new();
    let mut in_unknown_namespace = BTreeSet::new();
    for (stream, source) in streams.iter().enumerate() {
        for document in source.documents().flatten() {
            let (object, target) = (&document.value, PatchTarget::of(&document.value));
            let index = places.get(&(stream, document.position())).copied();
            let mut patch = String::new();
            if let Some(plan) = index.map(|it| &mut plans[it]).filter(|it| !it.fixes.is_empty()) {
                operations(plan, object).map_or_else(|why| plan.refuse(&why), |it| patch = it);
                // A chart wrote the namespace that it was rendered for, and that was a guess.
                if plan.judged.origin.namespace == Fact::Assumed
                    && object["metadata"]["namespace"] == DEFAULT
                {
                    in_unknown_namespace.insert(target.clone());
                }
            }
            objects.entry(target).or_default().push((index, patch));
        }
    }
    let (objects, mut patches) = (Vec::from_iter(objects), Vec::new());
    for namesakes in objects.chunk_by(|(one, _), (other, _)| one.is_namesake(other)) {
        for (target, reached) in namesakes {
            let (mut target, patch) = (target.clone(), reached[0].1.clone());
            if reached.iter().any(|(_, other)| *other != patch) {
                let problem = "its patch would also apply to another object of that name";
                reached.iter().filter_map(|it| it.0).for_each(|index| plans[index].refuse(problem));
                continue;
            }
            // Helm or Kustomize may have filled in the namespace by the time that the patch is used.
            if namesakes.len() == 1 && in_unknown_namespace.contains(&target) {
                target.namespace = ".*".into();
            } else if namesakes.len() == 1 && target.namespace == DEFAULT && given != DEFAULT {
                target.namespace = format!("({DEFAULT}|{})", literal(given));
            }
            patches.extend((!patch.is_empty()).then_some(Patch { target, patch }));
        }
    }
    patches
}

impl Patch {
    /// The patch that gives `before`, in any namespace, what it lacks of the `fixes` that `after` has.
    pub fn between(before: &Value, after: &Value, fixes: &[Fix]) -> Option<Self> {
        let target = PatchTarget { namespace: String::new(), ..PatchTarget::of(before) };
        let patch = changes(before, after, fixes.iter());
        (!patch.is_empty()).then_some(Self { target, patch })
    }
}

impl PatchTarget {
    fn of(object: &Value) -> Self {
        let (group, _) = split_api_version(object["apiVersion"].as_str().unwrap_or_default());
        // An empty pattern would match everything.
        let pattern = |text: Option<&str>, if_empty: &str| {
            text.filter(|it| !it.is_empty()).map_or(if_empty.into(), literal)
        };
        Self {
            group: pattern(Some(group), "^$"),
            kind: pattern(object["kind"].as_str(), "^$"),
            name: pattern(object["metadata"]["name"].as_str(), "^$"),
            namespace: pattern(object["metadata"]["namespace"].as_str(), DEFAULT),
        }
    }

    fn is_namesake(&self, other: &Self) -> bool {
        (&self.group, &self.kind, &self.name) == (&other.group, &other.kind, &other.name)
    }
}

/// The regular expression that matches only `text`. A dash needs no escape, and nearly every name has one.
fn literal(text: &str) -> String {
    regex::escape(text).replace("\\-", "-")
}

fn operations(plan: &Plan<'_>, before: &Value) -> Result<String, String> {
    let name = before["metadata"]["name"].as_str().filter(|name| !name.is_empty());
    name.ok_or("a patch finds its object by name, and it has none")?;
    let fixes = || plan.fixes.iter().copied();
    Ok(changes(before, &with_fixes(before, fixes())?, fixes()))
}

fn changes<'f>(before: &Value, after: &Value, fixes: impl Iterator<Item = &'f Fix>) -> String {
    let (mut names, mut changed) = (BTreeSet::new(), BTreeSet::new());
    let fields = fixes.flat_map(Fix::edits).map(|(field, _)| field);
    for field in fields.filter(|field| field.get_in(before) != field.get_in(after)) {
        let mut path = FieldPath::default();
        for step in field.iter() {
            path.0.push(step.clone());
            match path.get_in(before).unwrap_or(&Value::Null) {
                Value::Null => break,
                item if matches!(step, Step::Index(_)) && item["name"].is_string() => {
                    names.insert(path.clone().key("name"));
                }
                _ => {}
            }
        }
        changed.insert(path);
    }
    let tests = names.iter().chain(&changed).map(|path| operation("test", path, before));
    let changes = changed.iter().map(|path| {
        // In a list, `add` would insert an item.
        let op = if matches!(path.last(), Some(Step::Index(_))) { "replace" } else { "add" };
        operation(op, path, after)
    });
    tests.chain(changes).collect()
}

/// A line of a patch, with the value that `object` has at `path`. Null also stands for none.
fn operation(op: &str, path: &FieldPath, object: &Value) -> String {
    let pointer = PointerBuf::from_tokens(path.iter().map(|step| match step {
        Step::Key(key) => Token::from(key),
        Step::Index(index) => Token::from(*index),
    }));
    let operation = serde_json::json!({"op": op, "path": pointer, "value": path.get_in(object)});
    format!("- {}\n", yaml::to_flow(&operation))
}

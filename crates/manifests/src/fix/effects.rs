//! Tells what an edit has done to the objects of a rendering.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use itertools::Itertools;
use picket::pod_security::Fix;
use picket_check::fix::{as_edits, with_fixes};
use picket_yaml::{Edit, Position};
use serde_json::{Value, json};

use crate::trace::{Documents, documents};
use crate::unit::Rendering;
use crate::workspace::Workspace;

/// The fixes that the objects of a rendering need, by the objects' positions.
pub(super) type Needs = BTreeMap<Position, Vec<Fix>>;
/// What has become of the objects of a rendering, by their positions.
pub(super) type Effects = BTreeMap<Position, Effect>;

/// What has become of one object.
pub(super) struct Effect {
    pub before: Value,
    pub after: Value,
    /// The fixes that it needed, and now has.
    pub made: Vec<Fix>,
    /// Whether nothing else differs.
    pub is_exact: bool,
}

/// The effect on each object, if `text` is the new output. There is none if objects have come or gone.
pub(super) fn of(
    workspace: &Workspace,
    rendering: &Rendering,
    text: &str,
    needs: &Needs,
) -> Option<Effects> {
    let before = documents(&rendering.source.text);
    // A chart may make up passwords and certificates. Those differ without an edit too.
    let again = LazyCell::new(|| {
        let resolved = Some(&rendering.resolved);
        let of_helm = resolved.filter(|it| it.recipe.is_chart() || it.tree.inflaters().count() > 0);
        let text = of_helm.and_then(|it| workspace.render(it, &workspace.repository).ok());
        text.and_then(|text| paired(&before, &text)).unwrap_or_default()
    });
    let effects = paired(&before, text)?.into_iter().map(|(position, after)| {
        let needed = needs.get(&position).into_iter().flatten();
        let is_made = |fix: &&Fix| as_edits([*fix]).iter().all(|edit| holds(edit, &after));
        let made = Vec::from_iter(needed.filter(is_made).cloned());
        let before = before[&position].clone();
        let is_exact = with_fixes(&before, &made).is_ok_and(|expected| {
            agrees(&expected, &after, &Value::Null)
                || again.get(&position).is_some_and(|again| agrees(&expected, &after, again))
        });
        (position, Effect { before, after, made, is_exact })
    });
    Some(effects.collect())
}

/// The objects in `text`, by the positions that they have in `before`. A post-renderer reorders them.
pub(super) fn paired(before: &Documents, text: &str) -> Option<Documents> {
    let identity = |it: &Value| {
        json!([it["kind"], it["metadata"]["namespace"], it["metadata"]["name"]]).to_string()
    };
    let positions = before.iter().sorted_by_cached_key(|(_, it)| identity(it)).map(|(at, _)| *at);
    let after = documents(text).into_values().sorted_by_cached_key(identity);
    (after.len() == before.len()).then(|| positions.zip(after).collect())
}

/// Whether `actual` means the same as `expected`, apart from texts that differ in `again` too.
fn agrees(expected: &Value, actual: &Value, again: &Value) -> bool {
    match (expected, actual) {
        (Value::Object(one), Value::Object(other)) => one.keys().chain(other.keys()).all(|key| {
            let is_empty = |it: &Value| it[key].is_null() || it[key] == json!({});
            // Kustomize drops empty annotations.
            key == "annotations" && is_empty(expected) && is_empty(actual)
                || one.get(key) == other.get(key)
                || agrees(&expected[key], &actual[key], &again[key])
        }),
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len()
                && (0..one.len()).all(|index| agrees(&one[index], &other[index], &again[index]))
        }
        _ => expected == actual || actual.is_string() && again.is_string() && again != expected,
    }
}

/// Whether `object` has what the edit would give it.
pub(super) fn holds(edit: &Edit, object: &Value) -> bool {
    match (edit, edit.path().get_in(object), edit.value()) {
        (Edit::Push(..), Some(Value::Array(items)), Ok(value)) => items.contains(&value),
        (_, field, value) => value.is_ok_and(|value| field == Some(&value)),
    }
}

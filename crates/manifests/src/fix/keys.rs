//! Lists the keys of a chart's values that may hold a security context. Rendering tells which do.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use picket::{FieldPath, Step, path};
use regex::regex;
use serde_json::Value;

use crate::fields::{entries, items, names_context, text};
use crate::release::{self, CHART_FILE, Chart, description};
use crate::render::Renderer;

/// What charts call these keys, for those that list them nowhere.
const USUAL_NAMES: [&str; 3] =
    ["containerSecurityContext", "podSecurityContext", "securityContext"];

/// The keys for a `chart`. `given` is all that is passed to it, and `own` is the part of that which is to
/// be edited.
pub(super) fn of(chart: &Chart, given: &Value, own: &Value, renderer: &Renderer) -> Vec<FieldPath> {
    let mut keys = BTreeSet::from_iter(usual(&path![]));
    renderer
        .directory_of(chart)
        .iter()
        .for_each(|chart| in_chart(chart, &path![], renderer, &mut keys));
    in_values(given, &path![], &mut keys);
    // Helm does not merge lists, so an item can be changed only where it is written.
    keys.retain(|key| {
        let item = key.iter().rposition(|step| matches!(step, Step::Index(_)));
        item.is_none_or(|end| FieldPath(key[..=end].to_vec()).get_in(own).is_some())
    });
    keys.into_iter().collect()
}

/// Adds the keys of a chart whose values are at `at`, and those of its subcharts.
fn in_chart(chart: &Path, at: &FieldPath, renderer: &Renderer, keys: &mut BTreeSet<FieldPath>) {
    let defaults = description(&chart.join("values.yaml"));
    in_values(&defaults, at, keys);
    // A value that is called a security context, or that stands just after or before that field.
    let in_template = regex!(
        r"(?x) \.Values\.((?:\w+\.)*\w*[sS]ecurityContext)\b
        | securityContext:\s*\{\{[^}]*?\.Values\.([\w.]+)
        | \.Values\.([\w.]+)[\s-]*\}\}\s*securityContext:"
    );
    for template in
        release::files_of(&chart.join("templates")).flatten().flat_map(fs::read_to_string)
    {
        let named = in_template.captures_iter(&template).map(|it| it.extract().1);
        let named = named.map(|[key]| FieldPath(key.split('.').map(Step::from).collect()));
        keys.extend(
            named.filter(|key| key.get_in(&defaults).is_none_or(is_map)).map(|key| at.join(&key)),
        );
    }
    let present = chart.join("charts").read_dir().into_iter().flatten().flatten();
    let missing =
        release::dependencies(chart).into_iter().flat_map(|it| renderer.directory_of(&it));
    let subcharts = present.map(|entry| entry.path()).chain(missing);
    let subcharts = Vec::from_iter(subcharts.map(|it| (description(&it.join(CHART_FILE)), it)));
    let listed = description(&chart.join(CHART_FILE))["dependencies"].take();
    for dependency in items(&listed) {
        let Some(key) = text(&dependency["alias"]).or(text(&dependency["name"])) else { continue };
        let own = at.clone().key(key);
        match subcharts.iter().find(|(about, _)| about["name"] == dependency["name"]) {
            // A library's templates get the values of the chart that includes them.
            Some((about, library)) if about["type"] == "library" => {
                in_chart(library, at, renderer, keys);
            }
            Some((_, subchart)) => in_chart(subchart, &own, renderer, keys),
            None => keys.extend(usual(&own)),
        }
    }
}

fn in_values(values: &Value, at: &FieldPath, keys: &mut BTreeSet<FieldPath>) {
    for (index, item) in items(values).enumerate() {
        in_values(item, &at.clone().index(index), keys);
    }
    for (name, value) in entries(values).filter(|(_, it)| is_map(it) || it.is_array()) {
        let key = at.clone().key(name);
        if names_context(name) && is_map(value) {
            // Some charts part it, as in `securityContext.pod`.
            let parts = entries(value).filter(|(name, part)| {
                is_map(part) && (name.starts_with("pod") || name.starts_with("container"))
            });
            keys.extend(parts.map(|(name, _)| key.clone().key(name)));
            keys.insert(key);
        } else {
            in_values(value, &key, keys);
        }
    }
    // A generic chart takes whole containers as values.
    keys.extend(values.get("image").into_iter().flat_map(|_| usual(at)));
}

fn usual(at: &FieldPath) -> [FieldPath; 3] {
    USUAL_NAMES.map(|name| at.clone().key(name))
}

/// Whether it is a map, or could become one.
fn is_map(value: &Value) -> bool {
    value.is_object() || value.is_null()
}

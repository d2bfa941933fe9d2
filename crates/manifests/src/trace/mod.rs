//! Moves the places of objects and fields from rendered output to the files that a person would edit.

mod bases;
mod fields;
mod templates;
mod values;

use std::collections::BTreeMap;

use picket_check::Judged;
use picket_yaml::{self as yaml, Position};
use serde_json::Value;

pub(crate) use bases::{Base, bases, common_files, files_behind, unaffected};
pub(crate) use fields::counterpart;

use crate::names::Names;
use crate::recipe::Resolved;
use crate::unit::Unit;

/// The documents of a text, by their positions.
pub(crate) type Documents = BTreeMap<Position, Value>;

/// Those that can be read.
pub(crate) fn documents(text: &str) -> Documents {
    yaml::documents(text).flatten().map(|it| (it.position(), it.value)).collect()
}

/// Completes the origins of `objects`, which were all read from `unit`.
pub(crate) fn to_sources(unit: &Unit, objects: &mut [Judged], names: &Names) {
    for origin in objects.iter_mut().map(|judged| &mut judged.origin) {
        origin.rendered_from = unit.rendering().map(|rendering| rendering.name.clone());
        origin.deployer = unit.rendering().and_then(|it| it.resolved.recipe.deployer.clone());
    }
    let rendering = match unit {
        Unit::Plain(_, Some(_)) => return,
        // Standard input may be Helm's output too.
        Unit::Plain(source, None) => return templates::move_all(source, None, objects, names),
        Unit::Rendered(rendering, _) => rendering,
    };
    let resolved @ Resolved { recipe, .. } = &rendering.resolved;
    if recipe.is_chart() && resolved.installer().is_none() {
        return templates::move_all(&rendering.source, Some(&recipe.directory), objects, names);
    }
    let mut of_charts = Vec::new();
    for judged in objects.iter_mut() {
        match judged.origin.read_at.and_then(|(_, at)| unit.document(at)) {
            Some(document) => judged.origin.written_at = Some(names.at(document)),
            None => of_charts.push(judged),
        }
    }
    let inflater = resolved.tree.inflaters().next().map(|it| (it.file.clone(), Position::START));
    if let Some((file, position)) = recipe.is_chart().then(|| resolved.place()).or(inflater) {
        values::move_all(rendering, (&file, position), of_charts, names);
    }
    fields::move_marks(rendering, objects, names);
}

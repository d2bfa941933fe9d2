//! Finds the document in which an object gets its fixes, and edits such documents.

use std::collections::BTreeMap;
use std::path::PathBuf;

use itertools::Itertools;
use picket::{FieldPath, path};
use picket_check::{Source, fix};
use picket_yaml::{self as yaml, Edit, Position, Splice};
use serde_json::Value;

use crate::fields::{entries, items, names_context, parsed};
use crate::trace::{Documents, documents};
use crate::unit::Unit;

/// The object's own document, or the one with the values of its chart.
pub(super) struct Holder {
    pub file: PathBuf,
    /// Of the document, unless that is the whole file.
    pub position: Option<Position>,
    /// Where it has the values. A Kustomization has them in each of its `helmCharts`, so it is the root.
    pub values: Option<FieldPath>,
}

impl Holder {
    /// For the object at `position`. The error says why there is none.
    pub fn of(unit: &Unit, position: Position) -> Result<Self, &'static str> {
        const UNDEFINED: &str = "no file in the input defines it";
        if let Some((file, position)) = unit.document(position) {
            return Ok(Self { file, position: Some(position), values: None });
        }
        let resolved = &unit.rendering().ok_or(UNDEFINED)?.resolved;
        let (file, position, path, values) = match resolved.installer() {
            _ if !resolved.recipe.is_chart() => {
                let inflater = resolved.tree.inflaters().unique_by(|it| &it.file).at_most_one();
                let inflater =
                    inflater.map_err(|_| "more than one Kustomization there has helmCharts")?;
                let inflater = inflater.ok_or(UNDEFINED)?;
                (inflater.file.clone(), None, path![], inflater.fields["helmCharts"].clone())
            }
            None => {
                let file = resolved.recipe.directory.join("values.yaml").canonicalize();
                (file.map_err(|_| "its chart has no values.yaml")?, None, path![], Value::Null)
            }
            Some(declaration) if declaration.reading.may_hide_context => {
                return Err("its encrypted values may set security contexts too");
            }
            Some(declaration) => {
                let (object, path) = (&declaration.object, declaration.declared().values.clone());
                let path = path.filter(|_| object.is_written());
                let path = path.ok_or("a template makes its release's values")?;
                let ((file, position), values) = (&object.place, values_at(&object.value, &path));
                (file.clone(), (!object.is_bundle()).then_some(*position), path, values)
            }
        };
        if has_variable(&values, false) {
            return Err("a fix would rest on a variable in its values");
        }
        Ok(Self { file, position, values: Some(path) })
    }
}

/// The values at `path` in a document, which may be YAML in a string.
pub(super) fn values_at(document: &Value, path: &FieldPath) -> Value {
    match path.get_in(document) {
        Some(Value::String(text)) => parsed(text),
        values => values.cloned().unwrap_or_default(),
    }
}

/// Whether a security context in `values` has a `${VARIABLE}`, of which the chart saw only the default.
fn has_variable(values: &Value, is_in_context: bool) -> bool {
    is_in_context && values.as_str().is_some_and(|it| it.contains("${"))
        || items(values).any(|item| has_variable(item, is_in_context))
        || entries(values).any(|(key, it)| has_variable(it, is_in_context || names_context(key)))
}

/// A file with holders.
pub(super) struct File {
    pub source: Source,
    /// A values file with nothing but comments has one that is null.
    pub documents: Documents,
}

impl File {
    pub fn new(source: Source) -> Self {
        let mut documents = documents(&source.text);
        if documents.is_empty() {
            documents.insert(Position::START, Value::Null);
        }
        Self { source, documents }
    }

    /// What the edits change, and why some documents are left as they are. An edit may come twice.
    pub fn edit<'e>(
        &self,
        edits: impl Iterator<Item = (Position, &'e Edit)>,
    ) -> (Vec<Splice>, BTreeMap<Position, String>) {
        let (text, mut ready, mut refused) =
            (&self.source.text, fix::Edits::new(), BTreeMap::new());
        for (at, own) in edits.unique().sorted_by_key(|(_, edit)| edit.path()).into_group_map() {
            match through_strings(&self.documents[&at], &own) {
                Ok(edits) if self.documents[&at].is_null() => match yaml::edit(text, &edits) {
                    Ok(new) => return (vec![Splice { range: 0..text.len(), text: new }], refused),
                    Err(error) => _ = refused.insert(at, error.problem),
                },
                Ok(edits) => _ = ready.insert(at, edits),
                Err(error) => _ = refused.insert(at, error.problem),
            }
        }
        let (splices, more) = fix::edit(text, &ready);
        (splices, refused.into_iter().chain(more).collect())
    }
}

/// A HelmChart always has its values in a string, and an Application may. The edits of such values,
/// which must follow each other, become one edit of the string.
fn through_strings(document: &Value, edits: &[&Edit]) -> Result<Vec<Edit>, yaml::Error> {
    let text_at = |path: &FieldPath| path.get_in(document).and_then(Value::as_str);
    let string_above = |edit: &&&Edit| {
        (1..edit.path().len()).map(|end| FieldPath(edit.path()[..end].to_vec())).find(|path| {
            path.ends_with(&path!["valuesContent"])
                || path.ends_with(&path!["values"]) && text_at(path).is_some()
        })
    };
    let mut all = Vec::new();
    for (string, own) in &edits.iter().chunk_by(string_above) {
        let depth = string.as_ref().map_or(0, |path| path.len());
        let own = own.map(|edit| edit.at(FieldPath(edit.path()[depth..].to_vec()))).collect_vec();
        match string {
            Some(path) => {
                let text = yaml::edit(text_at(&path).unwrap_or_default(), &own)?;
                all.push(Edit::Set(path, yaml::to_string(&text)));
            }
            None => all.extend(own),
        }
    }
    Ok(all)
}

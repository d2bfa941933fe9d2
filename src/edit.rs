//! Changes values in raw JSON. Every other value keeps its very text, so nothing that a module does
//! not know can be dropped or rounded.

use serde_json::value::RawValue;

use crate::json::Map;
use crate::{FieldError, FieldPath, List, Step, decode};

const ROOM_FOR_EDITS: usize = 1024;

/// What happens to the value at a path. The texts are JSON.
#[derive(Clone, Debug)]
pub(crate) enum Edit {
    Set(String),
    /// Adds an item to the end of a list. The host compares lists by index, so that keeps its patch small.
    Append(String),
    Remove,
}

/// `object` with the edits made. Maps and lists that are absent or null on the way count as empty.
/// Edits that share the start of their paths must stand together.
pub(crate) fn edit(object: &str, edits: &[(FieldPath, Edit)]) -> Result<Box<RawValue>, FieldError> {
    let mut json = String::with_capacity(object.len() + ROOM_FOR_EDITS);
    write(&mut json, object, edits, 0)?;
    RawValue::from_string(json).map_err(|_| FieldError::new("", "cannot be written as JSON"))
}

/// Writes the value that the first `depth` steps of all the edits lead to.
fn write(
    out: &mut String,
    value: &str,
    edits: &[(FieldPath, Edit)],
    depth: usize,
) -> Result<(), FieldError> {
    let Some((path, edit)) = edits.first() else {
        out.push_str(value);
        return Ok(());
    };
    let groups = || edits.chunk_by(|(one, _), (other, _)| one.get(depth) == other.get(depth));
    match (path.get(depth), edit) {
        (None, Edit::Set(json)) => out.push_str(json),
        (None, Edit::Remove) => {}
        (None, Edit::Append(json)) => {
            let items: List<&RawValue> = decode::parse(value)?;
            out.push('[');
            items.iter().for_each(|item| out.extend([item.get(), ","]));
            out.extend([json, "]"]);
        }
        (Some(Step::Index(_)), _) => {
            let mut groups = groups().peekable();
            out.push('[');
            for (index, item) in decode::parse::<List<&RawValue>>(value)?.iter().enumerate() {
                let own = groups.next_if(|group| group[0].0[depth] == Step::Index(index));
                out.push_str(if index == 0 { "" } else { "," });
                write(out, item.get(), own.unwrap_or_default(), depth + 1)
                    .map_err(|it| it.under(index))?;
            }
            out.push(']');
        }
        (Some(Step::Key(_)), _) => {
            let map: Option<Map<'_, &RawValue>> = decode::parse(value)?;
            let map = map.unwrap_or_default();
            let key_of = |group: &'_ [(FieldPath, Edit)]| match &group[0].0[depth] {
                Step::Key(key) => key.clone(),
                Step::Index(index) => index.to_string(),
            };
            let edited: Vec<_> = groups().map(|group| (key_of(group), group)).collect();
            let kept = map.0.iter().filter(|(key, _)| edited.iter().all(|(own, _)| **key != **own));
            let kept = kept.map(|(key, value)| (&**key, Some(*value), &[][..]));
            let changed = edited.iter().map(|(key, group)| (&**key, map.get(key).copied(), *group));
            out.push('{');
            for (key, value, group) in kept.chain(changed) {
                if matches!(group, [(path, Edit::Remove)] if path.len() == depth + 1) {
                    continue;
                }
                out.extend([if out.ends_with('{') { "" } else { "," }, &quoted(key), ":"]);
                write(out, value.map_or("null", RawValue::get), group, depth + 1)
                    .map_err(|it| it.under(key))?;
            }
            out.push('}');
        }
    }
    Ok(())
}

/// A text as a JSON string.
pub(crate) fn quoted(text: &str) -> String {
    serde_json::to_string(text).unwrap_or_default()
}

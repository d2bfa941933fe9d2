//! Changes one value in raw JSON. Every other value keeps its very text.

use serde::{Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};

use crate::FieldError;
use crate::decode;
use crate::json::Map;

/// A value, or `None` for one that is absent.
type Slot = Option<Box<RawValue>>;
type Change<'c> = dyn Fn(Option<&RawValue>) -> Result<Slot, FieldError> + 'c;

/// The object with the value at `path` replaced as `change` says, or `None` if that changes
/// nothing. Absent and null maps on the way count as empty.
pub(crate) fn edit(
    object: Option<&RawValue>,
    path: &[&str],
    change: &Change<'_>,
) -> Result<Slot, FieldError> {
    let Some((&key, rest)) = path.split_first() else { return Ok(None) };
    let entries: Option<Map<'_, &RawValue>> = decode::parse(object.map_or("null", RawValue::get))?;
    let mut entries = entries.unwrap_or_default();
    let current = entries.get(key).copied();
    let replacement = if rest.is_empty() {
        change(current)
    } else {
        edit(current, rest, change).map(|edited| edited.or_else(|| current.map(RawValue::to_owned)))
    };
    let replacement = replacement.map_err(|error| error.under(key))?;
    if replacement.as_deref().map(RawValue::get) == current.map(RawValue::get) {
        return Ok(None);
    }
    entries.0.retain(|(name, _)| **name != *key);
    entries.0.extend(replacement.as_deref().map(|value| (key.into(), value)));
    to_raw(&entries).map(Some)
}

pub(crate) fn to_raw<T: Serialize>(value: &T) -> Result<Box<RawValue>, FieldError> {
    to_raw_value(value).map_err(|_| FieldError::new("", "cannot be written as JSON"))
}

impl Serialize for Map<'_, &RawValue> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

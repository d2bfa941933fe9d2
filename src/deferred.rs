//! A part of the settings that is parsed only by a request that needs it.

use std::sync::OnceLock;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::FieldError;

/// JSON that becomes a list on first use. The host sends the settings anew with every request, and a
/// long list costs far less to skip than to build.
#[derive(Clone, Debug, Deserialize)]
#[serde(transparent, bound = "")]
pub(crate) struct Deferred<T> {
    json: Option<Box<RawValue>>,
    #[serde(skip)]
    parsed: OnceLock<Result<Vec<T>, FieldError>>,
}

impl<T> Deferred<T> {
    /// The items, which `parse` makes of the JSON. There are none if that is absent or null. The first
    /// call may give JSON that was left `outside`, to spare a copy.
    pub fn get(
        &self,
        outside: Option<&RawValue>,
        parse: impl FnOnce(&str) -> Result<Vec<T>, FieldError>,
    ) -> Result<&[T], FieldError> {
        let json = outside.or(self.json.as_deref());
        let parse = || json.map_or(Ok(Vec::new()), |json| parse(json.get()));
        self.parsed.get_or_init(parse).as_deref().map_err(FieldError::clone)
    }
}

impl<T> Default for Deferred<T> {
    fn default() -> Self {
        Self { json: None, parsed: OnceLock::new() }
    }
}

//! A part of the settings that is parsed only by a request that needs it.

use std::sync::OnceLock;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::FieldError;
use crate::decode;

/// JSON that becomes a `T` on first use. The host sends the settings anew with every request, and a
/// long list costs far less to skip than to build.
#[derive(Clone, Debug, Default)]
pub(crate) struct Deferred<T> {
    json: Option<Box<RawValue>>,
    parsed: OnceLock<Result<T, FieldError>>,
}

impl<T: DeserializeOwned + Default> Deferred<T> {
    pub fn get(&self) -> Result<&T, FieldError> {
        let parse =
            || self.json.as_ref().map_or_else(|| Ok(T::default()), |it| decode::parse(it.get()));
        self.parsed.get_or_init(parse).as_ref().map_err(FieldError::clone)
    }
}

impl<'de, T> Deserialize<'de> for Deferred<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Option::deserialize(deserializer).map(|json| Self { json, parsed: OnceLock::new() })
    }
}

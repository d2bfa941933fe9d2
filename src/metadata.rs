//! The metadata of the object that a request is about.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::decode;
use crate::json::Map;
use crate::request::Side;
use crate::{FieldError, Request, Text};

#[derive(Deserialize)]
#[serde(remote = "Self", bound(deserialize = "'de: 'a"))]
struct Object<'a> {
    metadata: Metadata<'a>,
}

views! {
    pub(crate) struct Metadata<'a> {
        /// Empty only while a name is still to be generated.
        pub name: Text<'a>,
        generate_name: Text<'a>,
        pub namespace: Text<'a>,
        deletion_timestamp: Text<'a>,
        labels: Option<Map<'a, Text<'a>>>,
        /// Left raw, since some hold a whole escaped copy of the object.
        annotations: Option<Map<'a, &'a RawValue>>,
    }
}

from_objects_only!(Object<'a>);

impl<'a> Metadata<'a> {
    pub fn of(request: &Request<'a>, side: Side) -> Result<Self, FieldError> {
        request.read(side, |object| {
            let Object { mut metadata } = decode::parse(object)?;
            let will_be_named = side == Side::New && !metadata.generate_name.is_empty();
            if metadata.name.is_empty() && !will_be_named {
                return Err(FieldError::missing("name").under("metadata"));
            }
            if metadata.namespace.is_empty() {
                metadata.namespace = request.namespace.clone();
            }
            Ok(metadata)
        })
    }

    /// The name, or the start of it if the rest is still to be generated.
    pub fn shown_name(&self) -> &str {
        if self.name.is_empty() { &self.generate_name } else { &self.name }
    }

    pub fn is_being_deleted(&self) -> bool {
        !self.deletion_timestamp.is_empty()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.as_ref()?.get(key).map(|value| &**value)
    }

    pub fn annotation(&self, key: &str) -> Option<Text<'a>> {
        serde_json::from_str(self.annotations.as_ref()?.get(key)?.get()).ok()
    }
}

//! A manifest as the API server holds it during admission.

use std::cell::OnceCell;

use picket::{FieldError, FieldPath, path};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

use super::{Catalog, DefaultedFields, Resource, defaults};

/// Stands for the random end of a generated name, and is made of the same letters.
pub(super) const RANDOM_SUFFIX: &str = "xxxxx";
const LONGEST_GENERATED_NAME: usize = 63;
/// Its kinds have metadata, but never reach a cluster.
const KUSTOMIZE_GROUP: &str = "kustomize.config.k8s.io";

/// An `apiVersion` and a `kind`.
#[derive(Clone, Debug)]
pub(crate) struct Type {
    pub group: String,
    pub version: String,
    pub kind: String,
}

impl Type {
    pub fn new(api_version: &str, kind: &str) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        Self { group: group.into(), version: version.into(), kind: kind.into() }
    }

    pub fn of(document: &Value) -> Self {
        let text = |key: &str| document[key].as_str().unwrap_or_default();
        Self::new(text("apiVersion"), text("kind"))
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group == group
    }
}

pub(crate) struct Object {
    pub of: Type,
    pub resource: Resource,
    pub defaulted: DefaultedFields,
    value: Value,
    json: OnceCell<Box<RawValue>>,
}

/// What a document turns out to be.
pub(crate) enum Reading {
    Object(Object),
    /// Such as Helm values or a kubeconfig.
    Other,
    /// Meant as an object, but no server would take it.
    Invalid(FieldError),
}

impl Object {
    pub fn read(mut value: Value, catalog: &Catalog, default_namespace: &str) -> Reading {
        let of = Type::of(&value);
        let has_body = ["metadata", "spec"].iter().any(|key| value.get(key).is_some());
        let has_type = !of.kind.is_empty() && !of.version.is_empty();
        let has_part_of_type = value.get("apiVersion").or(value.get("kind")).is_some();
        let is_meant = has_type && has_body || has_part_of_type && value["metadata"].is_object();
        if !is_meant || of.group == KUSTOMIZE_GROUP {
            return Reading::Other;
        }
        defaults::drop_nulls(&mut value);
        match check_identity(&value, &of) {
            Ok(()) => Reading::Object(Self::new(value, of, catalog, default_namespace)),
            Err(error) => Reading::Invalid(error),
        }
    }

    /// `value` must have a map for its metadata.
    pub(super) fn new(mut value: Value, of: Type, catalog: &Catalog, namespace: &str) -> Self {
        let names_namespace = !metadata_text(&value, "namespace").is_empty();
        let resource = catalog.resource(&of, names_namespace);
        if let Some(metadata) = value["metadata"].as_object_mut() {
            if !resource.is_namespaced {
                metadata.remove("namespace");
            } else if !names_namespace {
                metadata.insert("namespace".into(), namespace.into());
            }
        }
        let defaulted = defaults::apply(&mut value, &of);
        Self { of, resource, defaulted, value, json: OnceCell::new() }
    }

    pub fn value(&self) -> &Value {
        &self.value
    }

    pub fn json(&self) -> &RawValue {
        self.json.get_or_init(|| to_raw_value(&self.value).expect("a value is valid JSON"))
    }

    pub fn replace(&mut self, json: Box<RawValue>) {
        self.value = serde_json::from_str(json.get()).expect("no deeper than the reader allows");
        self.json = json.into();
    }

    pub fn name(&self) -> &str {
        metadata_text(&self.value, "name")
    }

    /// The name, or the start of it if the rest is still to be generated.
    pub fn shown_name(&self) -> &str {
        if self.name().is_empty() {
            metadata_text(&self.value, "generateName")
        } else {
            self.name()
        }
    }

    /// Empty outside namespaces.
    pub fn namespace(&self) -> &str {
        metadata_text(&self.value, "namespace")
    }

    pub fn is_namespace(&self) -> bool {
        self.of.is("", "Namespace")
    }

    pub fn labels(&self) -> Option<&Map<String, Value>> {
        self.value["metadata"]["labels"].as_object()
    }

    /// The server does this between the mutating webhooks and the validating ones.
    pub fn generate_name(&mut self) {
        if self.name().is_empty() {
            let prefix = self.shown_name();
            let end = prefix.floor_char_boundary(LONGEST_GENERATED_NAME - RANDOM_SUFFIX.len());
            self.value["metadata"]["name"] = [&prefix[..end], RANDOM_SUFFIX].concat().into();
            defaults::label_namespace(&mut self.value, &self.of);
            self.json.take();
        }
    }
}

fn metadata_text<'v>(object: &'v Value, key: &str) -> &'v str {
    object["metadata"][key].as_str().unwrap_or_default()
}

/// Checks the fields that decide which policies an object meets.
fn check_identity(object: &Value, of: &Type) -> Result<(), FieldError> {
    const NOT_TEXT: &str = "must be a string: put it in quotes";
    let fail =
        |path: FieldPath, problem: &str| Err(FieldError { path, problem: problem.to_owned() });
    let metadata = &object["metadata"];
    for (key, text) in [("apiVersion", &of.version), ("kind", &of.kind)] {
        if text.is_empty() {
            return fail(path![key], "is missing");
        }
    }
    for key in ["name", "generateName", "namespace"] {
        if metadata.get(key).is_some_and(|value| !value.is_string()) {
            return fail(path!["metadata", key], NOT_TEXT);
        }
    }
    if ["name", "generateName"].iter().all(|key| metadata_text(object, key).is_empty()) {
        return fail(path!["metadata", "name"], "is missing");
    }
    match &metadata["labels"] {
        Value::Null => Ok(()),
        Value::Object(labels) => match labels.iter().find(|(_, value)| !value.is_string()) {
            Some((key, _)) => fail(path!["metadata", "labels", key.as_str()], NOT_TEXT),
            None => Ok(()),
        },
        _ => fail(path!["metadata", "labels"], "must be a map"),
    }
}

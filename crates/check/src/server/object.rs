//! A manifest as the API server holds it during admission.

use std::cell::OnceCell;

use picket::{FieldError, FieldPath, Operation};
use picket_deploy::NAMESPACE_NAME_LABEL;
use picket_deploy::kinds::{Catalog, usual_plural};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

use super::GroupVersionKind;
use super::defaults::{self, DefaultedFields};
use crate::ObjectName;

/// Stands for the random end of a generated name, and is made of the same letters.
pub(super) const RANDOM_SUFFIX: &str = "xxxxx";
const LONGEST_GENERATED_NAME: usize = 63;

pub(crate) type Labels = Map<String, Value>;

pub(crate) struct Object {
    pub gvk: GroupVersionKind,
    pub plural: String,
    pub is_namespaced: bool,
    /// A cluster knows how each kind is served. Here that takes the kind's definition.
    pub is_plural_guessed: bool,
    pub is_scope_guessed: bool,
    pub defaulted: DefaultedFields,
    pub written_name: ObjectName,
    /// What is done with it.
    pub operation: Operation,
    /// Where it has pods, if it is written and not deleted.
    pub templates: Vec<FieldPath>,
    /// Where its controller has its template. Empty for the manifest itself.
    pub template: FieldPath,
    value: Value,
    json: OnceCell<Box<RawValue>>,
}

impl Object {
    /// `namespace` is for an object that names none.
    pub fn read(mut value: Value, catalog: &Catalog, namespace: &str) -> Result<Self, FieldError> {
        defaults::drop_nulls(&mut value);
        check_identity(&value).map_err(|error| error.under("metadata"))?;
        Ok(Self::new(value, catalog, namespace))
    }

    /// `value` must have a map for its metadata.
    pub(super) fn new(mut value: Value, catalog: &Catalog, namespace: &str) -> Self {
        let gvk = GroupVersionKind::of(&value);
        let known = catalog.get(&gvk.group, &gvk.kind);
        let is_namespaced = known.is_none_or(|kind| kind.is_namespaced);
        let names_namespace = !metadata_text(&value, "namespace").is_empty();
        if !is_namespaced {
            value["metadata"].as_object_mut().map(|metadata| metadata.remove("namespace"));
        } else if !names_namespace {
            value["metadata"]["namespace"] = namespace.into();
        }
        let namespace = metadata_text(&value, "namespace").to_owned();
        let name = written_name(&value).to_owned();
        let mut object = Self {
            plural: known.map_or_else(|| usual_plural(&gvk.kind), |kind| kind.plural.clone()),
            is_namespaced,
            is_plural_guessed: known.is_none(),
            is_scope_guessed: known.is_none() && !names_namespace,
            defaulted: defaults::apply(&mut value, &gvk),
            written_name: ObjectName { namespace, kind: gvk.kind.clone(), name },
            operation: Operation::Create,
            templates: Vec::new(),
            template: FieldPath::default(),
            json: OnceCell::new(),
            gvk,
            value,
        };
        object.label_namespace();
        object
    }

    pub fn value(&self) -> &Value {
        &self.value
    }

    pub fn value_mut(&mut self) -> &mut Value {
        self.json.take();
        &mut self.value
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

    /// Empty outside namespaces.
    pub fn namespace(&self) -> &str {
        &self.written_name.namespace
    }

    /// The namespace of a request about this object. A Namespace counts as being in itself.
    pub fn request_namespace(&self) -> &str {
        if self.is_namespace() { self.name() } else { self.namespace() }
    }

    pub fn is_namespace(&self) -> bool {
        self.gvk.is("", "Namespace")
    }

    pub fn labels(&self) -> Option<&Labels> {
        self.value["metadata"]["labels"].as_object()
    }

    /// The server does this between the mutating webhooks and the validating ones.
    pub fn generate_name(&mut self) {
        if self.name().is_empty() {
            let prefix = &self.written_name.name;
            let end = prefix.floor_char_boundary(LONGEST_GENERATED_NAME - RANDOM_SUFFIX.len());
            self.value_mut()["metadata"]["name"] = [&prefix[..end], RANDOM_SUFFIX].concat().into();
            self.label_namespace();
        }
    }

    fn label_namespace(&mut self) {
        if self.is_namespace() && !self.name().is_empty() {
            self.value["metadata"]["labels"][NAMESPACE_NAME_LABEL] = self.name().into();
        }
    }
}

fn metadata_text<'v>(object: &'v Value, key: &str) -> &'v str {
    object["metadata"][key].as_str().unwrap_or_default()
}

fn written_name(object: &Value) -> &str {
    let names = ["name", "generateName"].map(|key| metadata_text(object, key));
    names.into_iter().find(|name| !name.is_empty()).unwrap_or_default()
}

/// Checks the metadata that decides which policies an object meets.
fn check_identity(object: &Value) -> Result<(), FieldError> {
    let not_text = |key: &str| FieldError::new("", "must be a string: put it in quotes").under(key);
    let (metadata, labels) = (&object["metadata"], &object["metadata"]["labels"]);
    let mut names = ["name", "generateName", "namespace"].into_iter();
    if let Some(key) = names.find(|key| metadata.get(key).is_some_and(|it| !it.is_string())) {
        Err(not_text(key))
    } else if written_name(object).is_empty() {
        Err(FieldError::new("name", "is missing"))
    } else if !labels.is_null() && !labels.is_object() {
        Err(FieldError::new("labels", "must be a map"))
    } else {
        let label = labels.as_object().into_iter().flatten().find(|(_, it)| !it.is_string());
        label.map_or(Ok(()), |(key, _)| Err(not_text(key).under("labels")))
    }
}

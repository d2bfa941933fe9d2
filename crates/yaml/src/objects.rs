//! The Kubernetes objects in a command's input, each once.

use std::collections::HashMap;
use std::fmt;

use picket::quote::printable;
use picket::{FieldPath, path};
use serde_json::Value;

use crate::{Class, InputError, Source};

/// A Kubernetes object, and where it is written.
pub struct Object {
    /// The whole object.
    pub value: Value,
    /// Where the object starts, as `file:line`.
    pub place: String,
}

impl Object {
    /// The API group, which is empty for the core group.
    pub fn group(&self) -> &str {
        picket::syntax::split_api_version(self.text("/apiVersion")).0
    }

    /// The kind, such as `Pod`.
    pub fn kind(&self) -> &str {
        self.text("/kind")
    }

    /// The name, or an empty string.
    pub fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    /// The namespace that the object names, or an empty string.
    pub fn namespace(&self) -> &str {
        self.text("/metadata/namespace")
    }

    /// The string at a JSON pointer, or nothing.
    pub fn text(&self, pointer: &str) -> &str {
        self.value.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }
}

impl fmt::Display for Object {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&title(self.kind(), self.namespace(), self.name()))
    }
}

/// How reports name an object.
pub fn title(kind: &str, namespace: &str, name: &str) -> String {
    let separator = if namespace.is_empty() { "" } else { "/" };
    format!("{kind} {namespace}{separator}{name}").trim_end().to_owned()
}

/// A line of a report, which may quote anything from the input or the cluster.
pub fn terminal_safe(line: &str) -> String {
    const LONGEST_LINE: usize = 2000;
    printable(line, LONGEST_LINE)
}

/// What a command makes of an object.
pub enum Use {
    /// The command works on the object.
    Wanted,
    /// The command at most lists the object.
    Other,
}

/// A field's path, and what is wrong with the field.
pub type Fault = (FieldPath, String);

/// Everything that was read.
#[derive(Default)]
pub struct Input {
    /// The objects that the command works on.
    pub wanted: Vec<Object>,
    /// The objects that it has no use for.
    pub others: Vec<Object>,
    /// Files and documents that could not be read.
    pub unreadable: Vec<InputError>,
    /// Objects that the command refused, or that contradict an earlier one.
    pub invalid: Vec<InputError>,
    positions: HashMap<(String, String), usize>,
}

impl Input {
    /// Reads the files, and sorts their objects as `inspect` says.
    pub fn read(
        files: Vec<Result<Source, InputError>>,
        inspect: impl Fn(&Object) -> Result<Use, Fault>,
    ) -> Self {
        let mut input = Self::default();
        for source in files {
            let Ok(source) = source.map_err(|error| input.unreadable.push(error)) else { continue };
            for document in source.documents() {
                match document {
                    Ok(document) if document.class() == Class::Foreign => {}
                    Ok(mut document) => {
                        let place = format!("{}:{}", source.name, document.position().line);
                        let object = Object { value: document.value.take(), place };
                        let added = inspect(&object).and_then(|purpose| input.add(object, purpose));
                        let placed = |(path, why): Fault| source.error_at(&document, &path, why);
                        input.invalid.extend(added.err().map(placed));
                    }
                    Err(error) => input.unreadable.push(error),
                }
            }
        }
        input
    }

    /// Everything that is wrong with the input.
    pub fn errors(&self) -> impl Iterator<Item = &InputError> {
        self.unreadable.iter().chain(&self.invalid)
    }

    fn add(&mut self, object: Object, purpose: Use) -> Result<(), Fault> {
        let identity = (object.group().to_owned(), object.to_string());
        let first = self.positions.get(&identity).filter(|_| !object.name().is_empty());
        match (purpose, first.map(|&index| &self.wanted[index])) {
            (Use::Other, _) => self.others.push(object),
            (Use::Wanted, None) => {
                self.positions.insert(identity, self.wanted.len());
                self.wanted.push(object);
            }
            (Use::Wanted, Some(first)) if first.value == object.value => {}
            (Use::Wanted, Some(first)) => {
                let problem = format!("{object} is defined differently at {}", first.place);
                return Err((path!["metadata", "name"], problem));
            }
        }
        Ok(())
    }
}

//! What a piece of CEL comes to once the operation is known.

use picket::Operation;

use super::labels::{HAS_LABELS, Label};
use crate::Result;
use crate::request::{Attribute, Condition, literal};
use Term::*;

#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    Truth(Condition),
    Text(String),
    /// Text around the object's name, which stands as `{name}`.
    Template(String),
    List(Vec<String>),
    Null,
    /// A string of the request that a condition can test.
    Field(Attribute),
    /// Any other part of the request, by its last key. Names and namespaces never change, so both
    /// objects stand as `object`. A part that leads to nothing understood has no key.
    Part(&'static str),
    LabelValue(Label),
    /// What `.?` or `[?]` gives.
    Optional(Box<Term>),
}

const NO_OBJECT: &str = "it reads the new object on DELETE, where there is none";
pub const NO_OLD_OBJECT: &str = "it reads the old object on CREATE, where there is none";

impl Term {
    /// `self.field`, or `self.?field` if it `is_optional`.
    pub fn select(&self, field: &str, is_optional: bool, operation: Operation) -> Option<Self> {
        let term = match (self, field) {
            (Part("object"), "metadata") => Part("metadata"),
            (Part("object" | "kind"), "kind") => Field(Attribute::Kind),
            (Part("metadata" | "request"), "name") => Field(Attribute::Name),
            (Part("metadata" | "request"), "namespace") => Field(Attribute::Namespace),
            (Part("metadata"), "labels") => Part("labels"),
            (Part("labels"), key) => LabelValue(Label { key: key.into(), ..Label::default() }),
            (Part("request"), "operation") => Text(operation.name().into()),
            (Part("request"), "kind") => Part("kind"),
            (Part("request"), "userInfo") => Part("userInfo"),
            (Part("userInfo"), "username") => Field(Attribute::User),
            (Part("userInfo"), "groups") => Part("groups"),
            (Part("serviceAccount"), "Name") => Part("Name"),
            (Part("serviceAccount"), "Namespace") => Part("Namespace"),
            (Part(_) | Field(_), _) if !field.contains(['.', '[']) => Part(""),
            (Null, _) if operation == Operation::Delete => Truth(Condition::Error(NO_OBJECT)),
            (Null, _) => Truth(Condition::Error(NO_OLD_OBJECT)),
            (Truth(Condition::Error(_)), _) => self.clone(),
            (Optional(inner), _) => match inner.select(field, false, operation)? {
                LabelValue(label) => LabelValue(Label { map_is_optional: true, ..label }),
                other => other,
            },
            _ => return None,
        };
        Some(if is_optional || matches!(self, Optional(_)) { Optional(term.into()) } else { term })
    }

    /// `self.orValue(default)`. A field that a request lacks counts as empty anyway.
    pub fn or_value(&self, default: &str) -> Option<Self> {
        match self.clone() {
            LabelValue(label) => Some(LabelValue(Label { default: Some(default.into()), ..label })),
            field @ Field(_) if default.is_empty() => Some(field),
            _ => None,
        }
    }

    /// `has(self)`. Validation comes after a name has been generated.
    pub fn presence(&self) -> Option<Condition> {
        match self {
            Truth(error @ Condition::Error(_)) => Some(error.clone()),
            Optional(inner) => inner.presence(),
            LabelValue(label) => label.is_present(),
            Part("labels") => Some(HAS_LABELS),
            Field(Attribute::Namespace) => Some(!Condition::within([""])),
            Field(_) | Part("metadata" | "userInfo" | "groups") => Some(Condition::TRUE),
            _ => None,
        }
    }

    /// When this term is one of `texts`.
    pub fn is_among(&self, texts: &[String]) -> Result<Option<Condition>> {
        Ok(match self {
            Text(text) => Some(Condition::constant(texts.contains(text))),
            LabelValue(label) => label.is_among(texts),
            Field(attribute) => Some(Condition::is_literally(*attribute, texts)?),
            // Both parts of a service account are empty for any other user.
            Part(part @ ("Name" | "Namespace")) if !texts.contains(&String::new()) => {
                let (before, after) = if *part == "Name" { ("*:", "") } else { ("", ":*") };
                let user =
                    |it| Ok(format!("system:serviceaccount:{before}{}{after}", literal(it)?));
                let users = texts.iter().map(|text| user(text)).collect::<Result<Vec<_>>>()?;
                Some(Condition::matches(Attribute::User, users))
            }
            _ => None,
        })
    }

    pub fn equals(&self, other: &Self) -> Result<Option<Condition>> {
        Ok(match (self, other) {
            (Text(text), term) | (term, Text(text)) => term.is_among(std::slice::from_ref(text))?,
            (Null, Null) => Some(Condition::TRUE),
            (Null, Part("object")) | (Part("object"), Null) => Some(Condition::FALSE),
            (Truth(left), Truth(right)) => Some(left.choose(right, &!right.clone())),
            _ => None,
        })
    }

    pub fn truth(self) -> Option<Condition> {
        if let Truth(condition) = self { Some(condition) } else { None }
    }

    /// The term's text in a message.
    pub fn message_text(&self) -> Option<&str> {
        match self {
            Text(text) | Template(text) => Some(text),
            Field(Attribute::Name) => Some("{name}"),
            _ => None,
        }
    }

    /// A measure of the memory that the term takes.
    pub fn size(&self) -> usize {
        match self {
            Truth(condition) => condition.leaves().count(),
            Text(text) | Template(text) => text.len() / 64,
            _ => 1,
        }
    }
}

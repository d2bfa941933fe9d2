//! Kyverno's `preconditions` and `deny.conditions`, and the variables in its messages.

use itertools::Itertools;
use picket::Operation;
use serde::Deserialize;
use serde_json::Value;

use super::matching::Owner;
use crate::cel::{COLLECTION_DELETE, Label, NO_OLD_OBJECT, note_placeholder};
use crate::fields::parse;
use crate::request::Attribute::{self, Name, Namespace, User, UserGroup};
use crate::request::{Condition, glob_matches, literal};
use crate::{Changes, Result, RuleError};
use Variable::*;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct AnyAll {
    any: Option<Vec<Comparison>>,
    all: Vec<Comparison>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Comparison {
    key: Value,
    operator: String,
    value: Value,
    message: Option<String>,
}

#[derive(PartialEq)]
enum Variable {
    RequestOperation,
    RequestName,
    Field(Attribute),
    /// A field of `request.oldObject`.
    OldField(Attribute),
    /// The value of one of the object's labels, or `""`.
    LabelValue(String),
}

/// When a list of comparisons holds, or a map of `any` and `all`. With none, it does.
pub fn read(
    written: &Value,
    operation: Operation,
    owner: Owner,
    changes: &mut Changes,
) -> Result<Condition> {
    let AnyAll { any, all } = match written {
        Value::Null => return Ok(Condition::TRUE),
        Value::Array(_) => AnyAll { any: None, all: parse(written)? },
        _ => parse(written)?,
    };
    let mut each = |list: &[Comparison]| -> Result<Vec<Condition>> {
        list.iter().map(|comparison| comparison.condition(operation, owner, changes)).collect()
    };
    // Unlike a rule's conditions, those of an exception hold with an empty `any`.
    let any = match any.filter(|any| !any.is_empty() || owner != Owner::Exception) {
        Some(any) => !in_order(each(&any)?.into_iter().map(|condition| !condition)),
        None => Condition::TRUE,
    };
    let all = in_order(each(&all)?);
    // Both lists are always evaluated.
    Ok(if matches!(all, Condition::Error(_)) { all } else { in_order([any, all]) })
}

/// All of `parts`. Unlike CEL, Kyverno stops at the first error, whatever would come later.
pub fn in_order(parts: impl IntoIterator<Item = Condition>) -> Condition {
    Condition::all(parts.into_iter().take_while_inclusive(|part| part.clone().infallible().is_ok()))
}

/// The variable that is the whole of a key or value.
fn variable(value: &Value) -> Option<Variable> {
    named(value.as_str()?.trim().strip_prefix("{{")?.strip_suffix("}}")?)
}

fn named(expression: &str) -> Option<Variable> {
    let expression: String = expression.split_whitespace().collect();
    // On DELETE, Kyverno reads request.oldObject in place of request.object.
    Some(match expression.strip_suffix("||''").unwrap_or(&expression) {
        "request.operation" | "request.operation||'BACKGROUND'" => RequestOperation,
        "request.name" => RequestName,
        "request.object.metadata.name" => Field(Name),
        "request.namespace" | "request.object.metadata.namespace" => Field(Namespace),
        "request.oldObject.metadata.name" => OldField(Name),
        "request.oldObject.metadata.namespace" => OldField(Namespace),
        "request.userInfo.username" => Field(User),
        "request.userInfo.groups" => Field(UserGroup),
        _ => LabelValue(label_key(&expression)?.into()),
    })
}

/// The key in `request.object.metadata.labels.KEY||''`. JMESPath wants quotes around most keys.
fn label_key(expression: &str) -> Option<&str> {
    let key = expression.strip_prefix("request.object.metadata.labels.")?.strip_suffix("||''")?;
    let is_bare = key.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    if is_bare { Some(key) } else { key.strip_prefix('"')?.strip_suffix('"') }
}

/// Strings that hold no variable or reference, and no list in JSON.
fn constants(value: &Value) -> Option<Vec<String>> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let is_plain = |it: &&str| !it.contains("{{") && !it.contains("$(") && !it.starts_with('[');
    items.iter().map(|item| item.as_str().filter(is_plain).map(String::from)).collect()
}

impl Comparison {
    fn condition(
        &self,
        operation: Operation,
        owner: Owner,
        changes: &mut Changes,
    ) -> Result<Condition> {
        let Self { key, operator, value, message } = self;
        let unsupported = RuleError::from(format!(
            "the condition {key} {operator} {value} is more than a test of the name, namespace, \
             user or operation against fixed text"
        ));
        let (variable, other, is_mirrored) = match (variable(key), variable(value)) {
            (Some(variable), None) => (variable, value, false),
            (None, Some(variable)) => (variable, key, true),
            _ => return Err(unsupported),
        };
        let Some(texts) = constants(other) else { return Err(unsupported) };
        let is_list = variable == Field(UserGroup);
        let is_one_to_one = !is_list && other.is_string();
        // Whether the side that the operator quantifies over has a single item.
        let has_one_key = if is_mirrored { texts.len() == 1 } else { !is_list };
        let wanted = match operator.to_lowercase().as_str() {
            "equals" | "equal" if is_one_to_one => true,
            "notequals" | "notequal" if is_one_to_one => false,
            "anyin" => true,
            "allnotin" => false,
            "in" | "allin" if has_one_key => true,
            "anynotin" if has_one_key => false,
            // With a string in place of its list, Kyverno's NotIn misses what differs from it.
            "notin" if has_one_key && (is_list || value.is_array()) => false,
            _ => return Err(unsupported),
        };
        if is_mirrored {
            texts.iter().try_for_each(|text| literal(text).map(drop))?;
        }
        if message.is_some() {
            changes.note("the message of a single condition is dropped");
        }
        if variable == RequestName && operation == Operation::Delete {
            changes.either_way(COLLECTION_DELETE);
        }
        let holds = match variable {
            RequestOperation => {
                Condition::constant(texts.iter().any(|it| glob_matches(it, operation.name())))
            }
            RequestName => Condition::matches(Name, texts),
            OldField(_) if operation == Operation::Create => Condition::Error(NO_OLD_OBJECT),
            Field(attribute) | OldField(attribute) => Condition::matches(attribute, texts),
            LabelValue(key) if owner == Owner::Exception => {
                let label = Label { key, default: Some(String::new()), map_is_optional: true };
                label.is_among(&texts).ok_or(format!("no label selector can test for {other}"))?
            }
            // Kyverno's copies of a rule for controllers would read the pod template's labels.
            LabelValue(_) => return Err(unsupported),
        };
        Ok(if wanted { holds } else { !holds })
    }
}

/// A message as a module's `message` setting.
pub fn message(written: &str, changes: &mut Changes) -> String {
    note_placeholder(written, changes);
    let (mut message, mut rest) = (String::new(), written);
    while let Some((before, open)) = rest.split_once("{{")
        && let Some((inside, after)) = open.split_once("}}")
    {
        let mut shown = "{name}".to_owned();
        if !matches!(named(inside), Some(RequestName | Field(Name) | OldField(Name))) {
            shown = format!("<{}>", inside.trim());
            changes.note(format!("a message can show only the name, so {shown} stands as text"));
        }
        message.extend([before, &shown]);
        rest = after;
    }
    message + rest
}

//! Writes a condition as CEL that no request can make fail: a failing match condition denies.

use serde_json::json;

use crate::condition::{Condition, Field, Test};
use crate::labels::Requirement;
use crate::patterns::Patterns;

/// `object` is the variable that holds the object. Gives nothing for what a webhook's match
/// condition cannot see: the labels of the namespace.
pub fn write(condition: &Condition, object: &str) -> Option<String> {
    let joined = |parts: &[Condition], operator: &str| {
        let parts = parts.iter().map(|part| Some(format!("({})", write(part, object)?)));
        Some(parts.collect::<Option<Vec<_>>>()?.join(operator))
    };
    match condition {
        Condition::All(parts) => joined(parts, " && "),
        Condition::Any(parts) => joined(parts, " || "),
        Condition::Is(test, wanted) => {
            let text = match test {
                Test::Matches(field, patterns) => field_matches(*field, patterns, object),
                Test::ObjectLabel(requirement) => label(requirement, object),
                Test::NamespaceLabel(_) => return None,
            };
            Some(if *wanted { text } else { format!("!({text})") })
        }
        Condition::Error(_) => None,
    }
}

fn field_matches(field: Field, patterns: &Patterns, object: &str) -> String {
    let optional = |path: &str| {
        let test = is_among(path, patterns);
        if patterns.matches("") {
            format!("!has({path}) || {test}")
        } else {
            format!("has({path}) && {test}")
        }
    };
    match field {
        Field::ApiGroup => is_among("request.kind.group", patterns),
        Field::ApiVersion => is_among("request.kind.version", patterns),
        Field::Resource => is_among("request.resource.resource", patterns),
        Field::Kind => is_among("request.kind.kind", patterns),
        // `request.name` is absent in a collection delete.
        Field::Name => optional(&format!("{object}.metadata.name")),
        Field::Namespace => optional("request.namespace"),
        Field::User => optional("request.userInfo.username"),
        Field::UserGroup => format!(
            "has(request.userInfo.groups) && request.userInfo.groups.exists(group, {})",
            is_among("group", patterns)
        ),
        Field::RuntimeClass => {
            format!("request.kind.kind == \"Pod\" && {}", optional("object.spec.runtimeClassName"))
        }
    }
}

/// JSON's strings and lists are CEL's too.
fn is_among(value: &str, patterns: &Patterns) -> String {
    if patterns.are_literal() {
        return format!("{value} in {}", json!(patterns));
    }
    let alternatives: Vec<String> = patterns.iter().map(regular_expression).collect();
    format!("{value}.matches({})", json!(format!("(?s)^({})$", alternatives.join("|"))))
}

fn regular_expression(glob: &str) -> String {
    let mut out = String::new();
    for character in glob.chars() {
        match character {
            '*' => out.push_str(".*"),
            '?' => out.push('.'),
            _ if r"\.+()|[]{}^$".contains(character) => out.extend(['\\', character]),
            _ => out.push(character),
        }
    }
    out
}

fn label(Requirement { key, values }: &Requirement, object: &str) -> String {
    let (labels, key) = (format!("{object}.metadata.labels"), json!(key));
    let exists = format!("has({labels}) && {key} in {labels}");
    if values.is_empty() {
        exists
    } else {
        format!("{exists} && {labels}[{key}] in {}", json!(values))
    }
}

//! Tells which values of a file may be shown. A value is secret unless its place says otherwise, so
//! a field that nobody thought of stays hidden.

use std::ops::Range;

use crate::compose;
use crate::node::{Content, Entry, Node};
use crate::part::Part;
use crate::position::ListType;

/// The endings of keys that are harmless, as `restartPolicy` is.
const HARMLESS_ENDINGS: [&str; 8] =
    ["Constraints", "Limit", "Name", "Path", "Policy", "Seconds", "Selector", "Strategy"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Secrecy {
    /// It says how a pod is built, and nothing more.
    Harmless,
    /// Texts and numbers are secret, as in `args`, unless a key further in is harmless.
    Unknown,
    /// Only a security context is harmless here, as among a chart's values.
    Secret,
}

impl Part<'_> {
    /// The bytes of the file that may hold a secret, in no order. Keys and comments are not rated.
    pub fn secrets(&self) -> Vec<Range<usize>> {
        let (mut secrets, mut budget) = (Vec::new(), compose::alias_budget(self.size));
        for chunk in &self.chunks {
            for root in compose::roots(chunk, &mut budget) {
                let Ok(root) = root else {
                    secrets.push(chunk.bytes());
                    break;
                };
                let is_object = chunk.item_of.is_some() || ListType::of(&root).is_some();
                let secrecy = if is_object { Secrecy::Unknown } else { Secrecy::Secret };
                self.add_secrets(&root, secrecy, &mut secrets);
            }
        }
        secrets
    }

    fn add_secrets(&self, node: &Node<'_>, secrecy: Secrecy, secrets: &mut Vec<Range<usize>>) {
        let bytes = node.span.bytes();
        match node.content {
            Content::Null => {}
            Content::Bool(_) if secrecy != Secrecy::Secret => {}
            Content::List(_) | Content::Map(_) => {
                node.items().iter().for_each(|item| self.add_secrets(item, secrecy, secrets));
                let is_secret = node.text_at("kind").is_some_and(|kind| kind.ends_with("Secret"));
                for entry in node.written() {
                    let inner = of_entry(node, is_secret, entry, secrecy);
                    self.add_secrets(&entry.value, inner, secrets);
                }
            }
            _ => match &self.file[bytes.clone()] {
                // A secret may be an alias of a value that looks harmless.
                written if secrecy == Secrecy::Harmless && !written.contains('&') => {}
                written if written.starts_with(['|', '>']) => {
                    secrets.extend(written.find('\n').map(|end| bytes.start + end + 1..bytes.end));
                }
                _ => secrets.push(bytes),
            },
        }
    }
}

/// Rates an entry of `map`, which is itself rated `outer`, and may be some kind of Secret.
fn of_entry(map: &Node<'_>, is_secret: bool, entry: &Entry<'_>, outer: Secrecy) -> Secrecy {
    let Entry { key, value, .. } = entry;
    let names_map = |word: &str| value.is_map() && key.to_ascii_lowercase().contains(word);
    let if_unknown = if outer == Secrecy::Unknown { Secrecy::Harmless } else { outer };
    match (&**key, &value.content) {
        ("apiVersion" | "kind" | "name", _) => if_unknown,
        ("metadata", _) => outer,
        _ if is_secret => Secrecy::Secret,
        ("data" | "stringData" | "binaryData" | "encryptedData" | "substitute", _) => {
            Secrecy::Secret
        }
        ("values" | "valuesInline" | "valuesObject", Content::Map(_)) => Secrecy::Secret,
        // Only in a toleration does a value stand beside a key.
        ("value", _) if map.entry("key").is_none() => Secrecy::Secret,
        _ if names_map("securitycontext") => Secrecy::Harmless,
        // Custom kinds also write variables as a map.
        _ if names_map("env") => Secrecy::Secret,
        ("patch", Content::Text(text)) if text.lines().all(is_operation_of_fix) => {
            Secrecy::Harmless
        }
        // Whole objects may stand under a key such as `resources`.
        (
            "spec" | "annotations" | "args" | "command" | "env",
            Content::Map(_) | Content::List(_),
        ) => outer.max(Secrecy::Unknown),
        (key, _) if is_harmless(key) => if_unknown,
        _ => outer,
    }
}

fn is_harmless(key: &str) -> bool {
    match key {
        "affinity" | "completions" | "emptyDir" | "envFrom" | "group" | "hostname" | "image"
        | "labels" | "namespace" | "parallelism" | "port" | "ports" | "priority" | "replicas"
        | "resources" | "schedule" | "selector" | "serviceAccount" | "strategy" | "subdomain"
        | "timeZone" | "tolerations" | "type" | "valueFrom" | "volumeMounts" | "workingDir" => true,
        _ => HARMLESS_ENDINGS.iter().any(|ending| key.ends_with(ending)),
    }
}

/// Whether a line of a JSON patch is about a security context, or tests the name of a container.
fn is_operation_of_fix(line: &str) -> bool {
    let path = line.strip_prefix("- {op: ").and_then(|rest| rest.split(", ").nth(1));
    path.is_some_and(|it| it.contains("/securityContext") || it.ends_with("/name"))
}

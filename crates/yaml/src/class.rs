//! Tells Kubernetes objects from other documents, and both from damaged objects. Taking a damaged
//! object for some other file would let it pass unread.

use picket::pod_security::WORKLOAD_KINDS;
use picket::syntax::split_api_version;

use crate::error::Error;
use crate::node::{Content, Node};

/// The names by which Kustomize finds its file, which may therefore lack `apiVersion` and `kind`.
pub const KUSTOMIZATION_FILES: [&str; 3] =
    ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// The kinds of this group have metadata, but never reach a cluster.
const KUSTOMIZE_GROUP: &str = "kustomize.config.k8s.io/";
/// Kubernetes' own groups whose names do not end in `.k8s.io`.
const OLDEST_GROUPS: [&str; 6] = ["", "apps", "autoscaling", "batch", "extensions", "policy"];
/// A document that has only these keys is no file of some other program.
const OBJECT_KEYS: [&str; 7] =
    ["apiVersion", "kind", "metadata", "spec", "status", "data", "items"];

/// What a readable document is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// An object for a cluster. It has an `apiVersion` and a `kind`.
    Object,
    /// A program's configuration that has an `apiVersion` and a `kind`, such as a kubeconfig.
    Configuration,
    /// Anything else, such as Helm values.
    Foreign,
}

/// The class of a document that is not a List. The error says why its objects cannot be read.
pub(super) fn of(node: &Node<'_>) -> Result<Class, Error> {
    let untyped = ["kind", "apiVersion"].into_iter().find(|key| node.text_at(key).is_none());
    let Some(key) = untyped else {
        let has_body = node.entry("metadata").is_some() || has_lost_metadata(node);
        let is_kustomize =
            node.text_at("apiVersion").is_some_and(|it| it.starts_with(KUSTOMIZE_GROUP));
        return Ok(if has_body && !is_kustomize { Class::Object } else { Class::Configuration });
    };
    let items = node.entries().find(|entry| entry.key.eq_ignore_ascii_case("items"));
    if resembles_object(node) || items.is_some_and(|items| holds_objects(&items.value)) {
        return node.span.fail(match node.entry(key).map(|entry| &entry.value.content) {
            None | Some(Content::Null | Content::Text(_)) if items.is_some() => {
                format!("{key}: is missing; this List may have been cut off")
            }
            None | Some(Content::Null | Content::Text(_)) => format!("{key}: is missing"),
            Some(_) => format!("{key}: must be a string"),
        });
    }
    if holds_objects(node) || wraps_objects(node) {
        return node.span.fail(
            "kubectl cannot read objects from an array or a map; \
             part them with ---, or make them the items of a List",
        );
    }
    Ok(Class::Foreign)
}

/// Whether a typed document without `metadata` is an object all the same. Programs such as istioctl
/// read files that have only a `spec`, but theirs is no kind of Kubernetes and holds no pod.
fn has_lost_metadata(node: &Node<'_>) -> bool {
    let (group, _) = split_api_version(node.text_at("apiVersion").unwrap_or_default());
    let is_built_in = OLDEST_GROUPS.contains(&group)
        || group.ends_with(".k8s.io") && !group.ends_with(".config.k8s.io");
    node.entry("spec").is_some_and(|spec| {
        is_built_in
            || node.text_at("kind").is_some_and(is_workload)
            || node.entries().any(|entry| entry.key.eq_ignore_ascii_case("metadata"))
            || ["containers", "template"].iter().any(|key| spec.value.entry(key).is_some())
    })
}

fn is_workload(kind: &str) -> bool {
    WORKLOAD_KINDS.iter().any(|it| it.kind.eq_ignore_ascii_case(kind))
}

/// Whether a text that cannot be parsed may hold a Kubernetes object. It is false only for what is
/// plainly another program's file, so a damaged or cut-off manifest is never taken for one.
///
/// ```
/// assert!(picket_yaml::may_hold_objects("kind: Pod\nmetadata: {name: "));
/// assert!(!picket_yaml::may_hold_objects("{\n  // Why\n  \"strict\": true,\n"));
/// ```
pub fn may_hold_objects(text: &str) -> bool {
    const SIGNS: [&str; 6] = ["kind", "metadata", "spec", "items", "containers", "securityContext"];
    let is_padding = |it: char| matches!(it, ' ' | '\t' | '"' | '\'');
    let is_gap = |it: char| !it.is_ascii_alphanumeric() && !matches!(it, '_' | '-');
    // Any word before a colon may be a key, since the structure is not known.
    let pieces = || text.split(':');
    let entries = pieces().zip(pieces().skip(1)).filter_map(|(before, after)| {
        let key = before.trim_end_matches(is_padding).rsplit(is_gap).next()?;
        let value = after.trim_start_matches(is_padding).split(is_gap).next()?;
        // Grafana and Azure number their versions, and editors have tasks of the kind "build".
        let is_foreign = match key {
            "apiVersion" => value.starts_with(|it: char| it.is_ascii_digit()),
            "kind" => value.starts_with(char::is_lowercase) && !is_workload(value),
            _ => false,
        };
        (!key.is_empty()).then_some(if is_foreign { ("", "") } else { (key, value) })
    });
    let starts_as_object = entries.clone().next().is_none_or(|(key, _)| OBJECT_KEYS.contains(&key));
    let signs = SIGNS.iter().filter(|sign| entries.clone().any(|(key, _)| key == **sign));
    starts_as_object
        || signs.count() > 1
        || entries.clone().any(|(key, value)| {
            key.eq_ignore_ascii_case("apiVersion")
                || key.eq_ignore_ascii_case("kind") && is_workload(value)
        })
}

/// Whether `node` is an object, or an array that has one among its items.
pub(super) fn holds_objects(node: &Node<'_>) -> bool {
    match &node.content {
        Content::List(items) => items.iter().any(holds_objects),
        _ => resembles_object(node),
    }
}

/// Helm values may have a `kind` or a `spec` too, but among keys of their own.
fn resembles_object(node: &Node<'_>) -> bool {
    let has = |key: &str| node.entry(key).is_some();
    let has_no_other_keys = || node.entries().all(|entry| OBJECT_KEYS.contains(&&*entry.key));
    let has_spec = node.map_at("spec").is_some();
    match node.map_at("metadata") {
        Some(_) if has("apiVersion") || has("kind") => true,
        Some(metadata) => has_spec && (metadata.entry("name").is_some() || has_no_other_keys()),
        None => {
            (has("apiVersion") && !has("kind") || has("kind") && (has_spec || has("items")))
                && has_no_other_keys()
        }
    }
}

/// Whether `node` is a watch event, or a map of nothing but objects, as Jsonnet programs print.
/// Objects deeper in a document are a chart's `extraObjects` or the like, and are not applied.
fn wraps_objects(node: &Node<'_>) -> bool {
    let is_whole = |node: &Node<'_>| {
        node.text_at("apiVersion").and(node.text_at("kind")).and(node.map_at("metadata")).is_some()
    };
    let is_event = node.text_at("type").and(node.map_at("object")).is_some_and(is_whole);
    is_event || node.entries().next().is_some() && node.entries().all(|it| is_whole(&it.value))
}

//! Replaces a `List` by its items.

use crate::class::{self, Class};
use crate::document::Document;
use crate::error::Error;
use crate::node::{Content, Node};
use crate::position::ListType;

impl ListType {
    /// kubectl takes any kind with `items` for a list, and other tools only one that is named so.
    pub fn of(node: &Node<'_>) -> Option<Self> {
        let (version, kind) = (node.text_at("apiVersion"), node.text_at("kind")?);
        (version.is_some() || kind == "List")
            .then(|| Self { version: version.map(String::from), kind: kind.into() })
    }

    /// Whether it is a List by name, so that each item must be an object.
    fn is_named_list(&self) -> bool {
        self.kind.ends_with("List")
    }

    /// The items of a typed list, such as a `PodList`, may leave their type to it.
    fn item_type(&self) -> Option<(&str, &str)> {
        let kind = self.kind.strip_suffix("List").unwrap_or(&self.kind);
        self.version.as_deref().zip(Some(kind).filter(|kind| !kind.is_empty()))
    }
}

/// Adds the documents that `node` stands for: all that kubectl or another tool would send.
/// `parent` is the list that holds it.
pub(super) fn flatten<'t>(
    node: &Node<'t>,
    parent: Option<&ListType>,
    file: &'t str,
    documents: &mut Vec<Result<Document<'t>, Error>>,
) {
    let list = ListType::of(node);
    let items = match items(node, list.as_ref()) {
        Ok(items) => items,
        Err(error) => return documents.push(Err(error)),
    };
    let is_named_list = list.as_ref().is_some_and(ListType::is_named_list);
    if !is_named_list || items.is_none() {
        documents.push(document(node, parent, file));
    }
    for item in items.unwrap_or_default() {
        if is_named_list || item.is_map() || class::holds_objects(item) {
            flatten(item, list.as_ref(), file, documents);
        }
    }
}

fn items<'n, 't>(
    node: &'n Node<'t>,
    list: Option<&ListType>,
) -> Result<Option<&'n [Node<'t>]>, Error> {
    let Some(list) = list else { return Ok(None) };
    refuse_joined_documents(node)?;
    let Some(entry) = node.entry("items") else {
        // A custom kind's name may end in "List" too.
        let has_lost_items = node.text_at("kind") == Some("List")
            || list.is_named_list()
                && node.entries().any(|it| it.key != "spec" && class::holds_objects(&it.value));
        return if has_lost_items { node.span.fail("items: is missing") } else { Ok(None) };
    };
    match &entry.value.content {
        Content::List(items) => Ok(Some(items)),
        Content::Null => Ok(Some(&[])),
        _ if list.is_named_list() || class::holds_objects(&entry.value) => {
            entry.value.span.fail("items: must be a list")
        }
        _ => Ok(None),
    }
}

/// Without the `---` between two objects, the keys of the second replace those of the first.
fn refuse_joined_documents(node: &Node<'_>) -> Result<(), Error> {
    let joined = node.repeats().find(|(first, _)| matches!(&*first.key, "kind" | "items"));
    let Some((first, second)) = joined else { return Ok(()) };
    second.key_span.fail(format!(
        "{} is also on line {}, so the object there is lost; \
         is a --- or a list item's dash missing between the two?",
        first.key, first.key_span.start.position.line,
    ))
}

fn document<'t>(
    node: &Node<'t>,
    parent: Option<&ListType>,
    file: &'t str,
) -> Result<Document<'t>, Error> {
    let is_untyped = node.is_map() && node.text_at("apiVersion").or(node.text_at("kind")).is_none();
    let must_be_object = parent.is_some_and(ListType::is_named_list);
    if let Some((version, kind)) = parent.and_then(ListType::item_type).filter(|_| is_untyped) {
        let is_object = must_be_object || node.entry("metadata").is_some();
        let class = if is_object { Class::Object } else { Class::Foreign };
        let mut document = Document::new(node.clone(), class, file);
        document.value["apiVersion"] = version.into();
        document.value["kind"] = kind.into();
        return Ok(document);
    }
    match class::of(node)? {
        Class::Foreign if must_be_object => {
            node.span.fail("an item of a List must be an object, with an apiVersion and a kind")
        }
        class => Ok(Document::new(node.clone(), class, file)),
    }
}

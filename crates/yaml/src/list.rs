//! Replaces a `List` by its items.

use crate::Document;
use crate::node::{Content, Node};

pub(super) struct Item<'t> {
    node: Node<'t>,
    /// The list that held it.
    list: Option<Node<'t>>,
}

pub(super) fn flatten(root: Node<'_>) -> Vec<Item<'_>> {
    let mut items = Vec::new();
    collect(Item { node: root, list: None }, &mut items);
    items
}

/// kubectl takes any kind with `items` for a list, and other tools only one named so. What either
/// would send is kept.
fn collect<'t>(item: Item<'t>, items: &mut Vec<Item<'t>>) {
    let node = item.node.clone();
    let (Some(kind), Some(entry)) = (node.text_at("kind"), node.entry("items")) else {
        return items.push(item);
    };
    let is_list = kind.ends_with("List");
    let children = match &entry.value.content {
        Content::List(children) => &**children,
        Content::Null => &[],
        _ => return items.push(item),
    };
    if !is_list {
        items.push(item);
    }
    for child in children.iter().filter(|child| matches!(child.content, Content::Map(_))) {
        collect(Item { node: child.clone(), list: Some(node.clone()) }, items);
    }
}

impl<'t> Item<'t> {
    /// The items of a typed list, such as a `PodList`, may leave their type to it.
    pub fn into_document(self, text: &'t str) -> Document<'t> {
        let is_typed = ["apiVersion", "kind"].iter().any(|key| self.node.text_at(key).is_some());
        let mut document = Document::new(self.node, text);
        if let Some(list) = self.list.filter(|_| !is_typed)
            && let (Some(version), Some(kind)) = (list.text_at("apiVersion"), list.text_at("kind"))
        {
            document.value["apiVersion"] = (**version).into();
            document.value["kind"] = kind.strip_suffix("List").unwrap_or(kind).into();
        }
        document
    }
}

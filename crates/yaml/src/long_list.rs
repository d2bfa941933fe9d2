//! Cuts a long `List` into its items without parsing them. Read whole, it would take ten times its
//! size in memory, and one thread.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use serde_json::value::RawValue;

use crate::compose;
use crate::list;
use crate::position::{Chunk, ListType, Mark};
use crate::split::is_blank;

/// A chunk for each item, if `chunk` is a sound List whose items can be read on their own.
pub(super) fn items<'t>(chunk: &Chunk<'t>) -> Option<Vec<Chunk<'t>>> {
    let text = chunk.text;
    let (value, items) = if chunk.is_json { json_items(text)? } else { yaml_items(text)? };
    let item_of = Some(Arc::new(list_type(chunk, value)?));
    let (mut start, mut passed) = (chunk.start, 0);
    let chunks = items.into_iter().map(|item| {
        start = start.after(&text[std::mem::replace(&mut passed, item.start)..item.start]);
        Chunk { text: &text[item], start, is_json: chunk.is_json, item_of: item_of.clone() }
    });
    Some(chunks.collect())
}

/// Parses all but the `value` of `items`. Any doubt leaves the List to be read whole, which
/// reports what is wrong with it.
fn list_type(chunk: &Chunk<'_>, value: Range<usize>) -> Option<ListType> {
    let text = [&chunk.text[..value.start], " []\n", &chunk.text[value.end..]].concat();
    let shell = Chunk { text: &text, start: Mark::START, ..chunk.clone() };
    let [Ok(root)] = &compose::roots(&shell, &mut compose::alias_budget(0))[..] else {
        return None;
    };
    let mut documents = Vec::new();
    list::flatten(root, None, &text, &mut documents);
    let is_in_place = root.entry("items")?.value.span.bytes().start == value.start + 1;
    ListType::of(root).filter(|_| documents.is_empty() && is_in_place)
}

/// Where the value of `items` is, and where each item is.
type Items = (Range<usize>, Vec<Range<usize>>);

fn json_items(text: &str) -> Option<Items> {
    let range = |part: &RawValue| {
        let start = part.get().as_ptr().addr() - text.as_ptr().addr();
        start..start + part.get().len()
    };
    let value = *serde_json::from_str::<HashMap<&str, &RawValue>>(text).ok()?.get("items")?;
    let items: Vec<&RawValue> = serde_json::from_str(value.get()).ok()?;
    Some((range(value), items.into_iter().map(range).collect()))
}

/// Goes by the indentation of the lines. Only a quoted string that is indented too little can
/// mislead that, and then the item before the cut is an error, since its quote is not closed.
fn yaml_items(text: &str) -> Option<Items> {
    const KEY: &str = "items:";
    let mut lines =
        text.split_inclusive('\n').map(|line| (line.as_ptr().addr() - text.as_ptr().addr(), line));
    let (key, _) = lines.find(|(_, line)| line.strip_prefix(KEY).is_some_and(is_blank))?;
    let (mut starts, mut end, mut column) = (Vec::new(), text.len(), None);
    for (offset, line) in lines.filter(|(_, line)| !is_blank(line)) {
        let indent = line.bytes().take_while(|&byte| byte == b' ').count();
        let has_dash = matches!(line.as_bytes()[indent..], [b'-', b' ' | b'\r' | b'\n', ..]);
        let column = *column.get_or_insert(indent);
        if indent == column && has_dash {
            starts.push(offset);
        } else if indent <= column {
            end = offset;
            break;
        }
    }
    let ends = starts.get(1..)?.iter().copied().chain([end]);
    let items = starts.iter().zip(ends).map(|(&start, end)| start..end);
    (!may_have_alias(text)).then(|| (key + KEY.len()..end, items.collect()))
}

/// An alias may name an anchor in another item.
fn may_have_alias(text: &str) -> bool {
    let words_after = |mark: char| {
        let words = text.split(mark).skip(1).map(|rest| {
            rest.split(|it: char| !it.is_ascii_alphanumeric() && it != '-' && it != '_').next()
        });
        words.flatten().filter(|word| !word.is_empty())
    };
    let anchors: BTreeSet<_> = words_after('&').collect();
    words_after('*').any(|alias| anchors.contains(alias))
}

//! Reads exception sets as the chart sends them: as one string, because policy-server copies every
//! JSON node of the settings for each request. Equal entries are written once.
//!
//! ```yaml
//! exceptions:
//! - &hostPorts-1 {'control':'hostPorts','values':[9100]}
//! sets:
//!   'exporter': {'namespaces':['monitoring'],'owner':'sre','exceptions':[*hostPorts-1]}
//! ```
//!
//! That is YAML, for people and their tools, and only this layout of it is read here. An anchor ends
//! in its entry's number. The maps are JSON, with single quotes if that changes no text in them,
//! since double ones would be escaped in the settings.

use std::sync::Arc;

use serde::de::DeserializeOwned;

use crate::error::require;
use crate::{FieldError, Pattern, decode, is_glob};

const NOT_PACKED: &str = "must be a map, or the text that the chart packs it into";

/// A set's name, its keys with an empty list of entries, and those entries.
pub type PackedSet<S, E> = (String, S, Vec<Arc<E>>);

/// The sets in `json`, which is the string with its quotes and escapes. With a namespace, those that
/// are plainly for others are left out unread.
pub fn unpack<S: DeserializeOwned, E: DeserializeOwned>(
    json: &str,
    namespace: Option<&str>,
) -> Result<Vec<PackedSet<S, E>>, FieldError> {
    let lines = lines(json.get(1..json.len().saturating_sub(1)).unwrap_or_default());
    let middle = lines.iter().position(|line| *line == "sets:").unwrap_or_default();
    require(lines[0] == "exceptions:" && middle > 0, "", NOT_PACKED)?;
    let damaged = || FieldError::new("", NOT_PACKED);

    let mut entries = vec![None; middle];
    let mut entry = |alias: &str| {
        let (number, text) = anchored(&lines[..middle], alias).ok_or_else(damaged)?;
        let entry = entries[number].take().map_or_else(|| read(text).map(Arc::new), Ok)?;
        Ok::<_, FieldError>(Arc::clone(entries[number].insert(entry)))
    };
    let mut sets = Vec::new();
    for line in &lines[middle + 1..] {
        if namespace.is_some_and(|own| namespaces(line).is_some_and(|list| !may_name(list, own))) {
            continue;
        }
        let (name, start, aliases) = split_set(line).ok_or_else(damaged)?;
        let set = read(&[start, "[]}"].concat()).map_err(|error| error.under(name))?;
        let own = aliases.split_terminator(',').enumerate().map(|(index, alias)| {
            entry(alias).map_err(|error| error.under(index).under("exceptions").under(name))
        });
        sets.push((name.to_owned(), set, own.collect::<Result<_, _>>()?));
    }
    Ok(sets)
}

/// Whether a list of patterns, in quotes of any kind, may match `namespace`. In doubt it may.
pub(super) fn may_name(list: &str, namespace: &str) -> bool {
    let matches = |it: &str| it == namespace || is_glob(it) && Pattern::from(it).matches(namespace);
    list.split(['\'', '"', '\\']).any(matches) || list.as_bytes().windows(2).any(|it| it == br"\u")
}

/// The lines of a string that is still escaped. Unescaping all of it would cost more than the verdict.
fn lines(escaped: &str) -> Vec<&str> {
    let (mut lines, mut start, mut escape_end) = (Vec::new(), 0, 0);
    for (backslash, _) in escaped.match_indices('\\') {
        if backslash >= escape_end {
            escape_end = backslash + 2;
            if escaped[backslash + 1..].starts_with('n') {
                lines.push(&escaped[start..backslash]);
                start = escape_end;
            }
        }
    }
    lines.push(&escaped[start..]);
    lines
}

/// What is between the brackets of a set's `namespaces`, which come first if it has any.
fn namespaces(line: &str) -> Option<&str> {
    let set = line.split_once('{')?.1;
    let list = set.strip_prefix("'namespaces':[").or(set.strip_prefix(r#"\"namespaces\":["#))?;
    Some(list.split_once(']')?.0)
}

/// A set's name, its map up to the list of entries, and the aliases in that list.
fn split_set(line: &str) -> Option<(&str, &str, &str)> {
    let (name, set) = line.strip_prefix("  '")?.split_once('\'')?;
    let (start, aliases) = set.strip_prefix(": ")?.strip_suffix("]}")?.rsplit_once('[')?;
    Some((name, start, aliases))
}

/// The number and the map of the entry that an alias stands for.
fn anchored<'l>(lines: &[&'l str], alias: &str) -> Option<(usize, &'l str)> {
    let anchor = alias.strip_prefix('*')?;
    let number = anchor.rsplit_once('-')?.1.parse().ok()?;
    let line: &str = lines.get::<usize>(number)?;
    Some((number, line.strip_prefix("- &")?.strip_prefix(anchor)?.strip_prefix(' ')?))
}

fn read<T: DeserializeOwned>(escaped: &str) -> Result<T, FieldError> {
    if escaped.starts_with("{'") && !escaped.contains('\\') {
        return decode::parse(&escaped.replace('\'', "\""));
    }
    decode::parse(&decode::parse::<String>(&["\"", escaped, "\""].concat())?)
}

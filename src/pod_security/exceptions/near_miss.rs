//! Says why an exception that was probably meant for a finding does not excuse it. Without this, a
//! pod that has gained a sidecar is only told to give up its host path.

use super::entry::{Entry, Identity};
use super::leeway::Leeway;
use super::matcher::Matcher;
use super::value;
use crate::pod_security::pod::Container;
use crate::pod_security::violation::Violation;
use crate::quote::printable;
use crate::verdict::LONGEST_WARNING;

/// Past these, the search would take time from the verdict, and is left out.
const MOST_CONTAINERS: usize = 32;
const LONGEST_TEXT: usize = 512;
const LONGEST_SHOWN: usize = 80;

/// How much of the workload an entry recognises, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Closeness {
    /// It lists this very value, or it names no image or container at all.
    Value,
    ContainerName,
    Repository,
    WholeContainer,
    AllButMount,
}

/// A warning about the entry that comes closest to excusing `violation`, if one misses it by one key.
pub(in crate::pod_security) fn near_miss(
    Matcher { entries, leeway, .. }: &Matcher<'_>,
    violation: &Violation<'_>,
) -> Option<String> {
    let field = violation.field;
    let is_about_field = |entry: &&Entry<'_>| {
        let exception = entry.exception;
        exception.control == field.control
            && exception.names_field(field)
            && exception.could_list_value(field)
    };
    let mut entries = entries.iter().filter(is_about_field).peekable();
    let mirrors = entries.peek()?.mirrors;
    let value = value::of(violation);
    let is_long = |it: &Container<'_>| it.name().len() + it.spec.image.len() > LONGEST_TEXT;
    let containers: Vec<_> = violation.containers().take(MOST_CONTAINERS + 1).collect();
    if containers.len() > MOST_CONTAINERS
        || containers.iter().any(is_long)
        || value.as_ref().is_some_and(|text| text.len() > LONGEST_TEXT)
    {
        return None;
    }
    let containers: Vec<_> =
        containers.into_iter().map(|it| (it, Identity::of(it, mirrors))).collect();
    let misses = entries.filter_map(|entry| {
        let (closeness, miss) = compare(entry, violation, value.as_deref(), &containers, leeway)?;
        let text = format!("{} does not cover {miss}", describe(entry));
        Some((closeness, printable(&text, LONGEST_WARNING)))
    });
    // The text settles a tie, so that the order of the entries does not show.
    misses.max().map(|(_, text)| text)
}

/// How close an entry comes, and the one thing that it does not cover.
fn compare(
    entry: &Entry<'_>,
    violation: &Violation<'_>,
    value: Option<&str>,
    containers: &[(Container<'_>, Identity<'_>)],
    leeway: &Leeway,
) -> Option<(Closeness, String)> {
    let exception = entry.exception;
    let (has_place, has_value) =
        (exception.applies_to(violation.place()), exception.lists_value(value));
    let is_overlooked = |it| violation.container.is_none() && leeway.overlooks(entry, it);
    let mut uncovered =
        containers.iter().filter(|(it, identity)| !entry.covers(identity) && !is_overlooked(it));
    let named = |it: Container<'_>| format!("{} container {}", it.place, shown(it.name()));
    let Some((container, identity)) = uncovered.next() else {
        let closeness =
            if entry.names_containers() { Closeness::WholeContainer } else { Closeness::Value };
        return match (has_place, has_value, violation.value.text().map(|text| shown(&text))) {
            (true, false, Some(value)) => Some((closeness, format!("the value {value}"))),
            (true, false, None) => Some((closeness, format!("an unset {}", violation.field.name))),
            (true, true, Some(path)) if exception.read_only => {
                Some((Closeness::AllButMount, format!("a writable mount of {path}")))
            }
            (false, true, _) => Some((closeness, named(violation.container?))),
            _ => None,
        };
    };
    if !has_place || !has_value {
        return None;
    }
    let has_name = entry.covers_name(identity);
    let is_named = has_name && entry.containers().next().is_some();
    let is_other_version = !entry.covers_image(identity)
        && entry.images().all(|list| list.iter().any(|it| it.has_repository_of(&identity.images)));
    let closeness = if uncovered.count() + 1 < containers.len() {
        Closeness::WholeContainer
    } else if is_other_version || (entry.images().next().is_some() && entry.covers_image(identity))
    {
        Closeness::Repository
    } else if is_named {
        Closeness::ContainerName
    } else if has_name && value.is_some() && exception.values.is_some() {
        Closeness::Value
    } else {
        return None;
    };
    let (name, image) = (shown(container.name()), shown(&container.spec.image));
    let mut miss =
        if has_name { format!("container {name} with image {image}") } else { named(*container) };
    if violation.container.is_none() {
        miss += "; for a setting of the pod, it must cover every container";
    }
    Some((closeness, miss))
}

fn describe(entry: &Entry<'_>) -> String {
    let image = entry.images().flatten().next().map(|it| it.as_str());
    let scope = image.or(entry.containers().flatten().next().map(|it| it.as_str()));
    let mut text = format!("the {} exception", entry.exception.control);
    if let Some(set) = entry.set {
        text += &format!(" of set {}", shown(&set.name));
        text.extend(set.owner.as_ref().map(|owner| format!(" (owner {})", shown(owner))));
    } else if let Some(scope) = scope {
        text += &format!(" for {}", shown(scope));
    }
    text
}

fn shown(text: &str) -> String {
    format!("\"{}\"", printable(text, LONGEST_SHOWN))
}

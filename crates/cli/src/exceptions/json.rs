//! The list of exceptions as JSON.

use std::collections::BTreeSet;
use std::io::{self, Write};

use picket::pod_security::{Deployers, Entry};
use picket_check::InputError;
use picket_check::diff::describe;
use picket_check::exceptions::{Listed, State};
use serde::Serialize;
use serde_json::{Value, json};

use super::listing::{Listing, Missing, Section};
use crate::report::json::{Lazy, NoteJson, write_line};

#[derive(Serialize)]
struct Document<'d, E> {
    exceptions: E,
    exemptions: Vec<Value>,
    missing: &'d [Missing],
    added: &'d [String],
    removed: &'d [String],
    errors: &'d [InputError],
    notes: Vec<NoteJson<'d>>,
}

pub(super) fn write(out: &mut impl Write, listing: &Listing<'_>) -> io::Result<()> {
    let Listing { sections, missing, added, removed, errors, notes, .. } = listing;
    let exceptions =
        Lazy(|| listing.exceptions().map(|(section, it)| exception(listing, section, it)));
    let exemptions = sections.iter().flat_map(|section| {
        section.policies.exemptions().into_iter().map(|it| with(json!(it), context(section)))
    });
    let (exemptions, notes) = (exemptions.collect(), notes.iter().map(NoteJson::from).collect());
    write_line(out, &Document { exceptions, exemptions, missing, added, removed, errors, notes })
}

fn exception(listing: &Listing<'_>, section: &Section<'_>, listed: &Listed<'_>) -> Value {
    let idle = |name: &str| -> Value {
        let remarks = listed.idle.iter().filter(|(_, state)| state.name() == name);
        let kept = |state: &State| json!({"keptBecause": state.why_kept()});
        remarks.map(|(remark, state)| with(json!(remark), kept(state))).collect()
    };
    let fields = json!({
        "policy": listed.policy,
        "name": listed.name,
        "controls": BTreeSet::from_iter(listed.entries.iter().map(|entry| entry.exception.control)),
        "owner": listed.owner(),
        "reason": listed.reason(),
        "reviewBy": listed.review_by(),
        "overdue": listing.is_overdue(listed),
        "reach": listed.reach(),
        "open": listed.is_open(),
        "deployers": listed.set.and_then(|set| set.deployers.as_ref()).map(deployers),
        "grants": Value::from_iter(listed.entries.iter().map(grant)),
        "workloads": section.inventory.workloads(listed),
        "unused": idle("unused"),
        "unmatched": idle("unmatched"),
        "unconfirmed": idle("unconfirmed"),
        "wide": listed.wide,
    });
    with(with(fields, json!(listed.place)), context(section))
}

/// Null stands for a key that is not given, and so admits anything.
fn grant(entry @ Entry { exception, .. }: &Entry<'_>) -> Value {
    json!({
        "path": entry.path(),
        "control": exception.control,
        "fields": exception.fields,
        "values": exception.values.as_ref().map(|all| Vec::from_iter(all.iter().map(|it| it.as_str()))),
        "readOnly": exception.read_only,
        "namespaces": entry.namespaces().next().map(texts),
        "images": entry.images().next().map(texts),
        "containers": entry.containers().next().map(texts),
        "reach": exception.reach(),
        "text": describe(*entry),
    })
}

fn deployers(Deployers { administrators, users, groups }: &Deployers) -> Value {
    json!({"administrators": administrators, "users": texts(users), "groups": texts(groups)})
}

fn texts(patterns: &[impl AsRef<str>]) -> Vec<&str> {
    patterns.iter().map(AsRef::as_ref).collect()
}

fn context(section: &Section<'_>) -> Value {
    section.context.map(|context| json!({"context": context})).into()
}

/// A map with `further` keys, unless that is null.
fn with(mut map: Value, further: Value) -> Value {
    if let (Value::Object(map), Value::Object(further)) = (&mut map, further) {
        map.extend(further);
    }
    map
}

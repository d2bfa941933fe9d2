//! The list of exceptions as CSV: a row for each entry, and one for each exemption.

use std::io::{self, Write};

use itertools::Itertools;
use picket::pod_security::{Deployers, Reach};
use picket_check::diff::describe;
use picket_check::exceptions::Exemption;

use super::listing::Listing;
use crate::report::wording::safe;

const HEADER: &str = "context,policy,type,name,owner,reviewBy,status,reach,namespaces,images,\
    deployers,grants,reason,workloads,place";

pub(super) fn write(out: &mut impl Write, listing: &Listing<'_>) -> io::Result<()> {
    let mut csv = ::csv::Writer::from_writer(out);
    csv.write_record(HEADER.split(','))?;
    let mut row = |cells: [&str; 15]| csv.write_record(cells.map(as_text)).map_err(cause);
    for (section, listed) in listing.exceptions() {
        let workloads = section.inventory.workloads(listed).iter().join(", ");
        let place = listed.place.as_ref().map(|it| format!("{}:{}", it.file, it.position.line));
        for entry in &listed.entries {
            row([
                section.context.unwrap_or_default(),
                listed.policy,
                "exception",
                &listed.name,
                listed.owner().unwrap_or_default(),
                listed.review_by().unwrap_or_default(),
                &listing.status(listed, !workloads.is_empty()),
                entry.exception.reach().name(),
                &entry.namespaces().next().map_or("*".into(), list),
                &entry.images().next().map_or("*".into(), list),
                &entry.deployers().map_or("anybody".into(), senders),
                &describe(*entry),
                entry.exception.reason.as_deref().or(listed.reason()).unwrap_or_default(),
                &workloads,
                place.as_deref().unwrap_or_default(),
            ])?;
        }
    }
    for section in &listing.sections {
        let (context, reach) = (section.context.unwrap_or_default(), Reach::WholeNode.name());
        for Exemption { policy, kind, name } in section.policies.exemptions() {
            row([
                context, policy, kind, name, "", "", "", reach, "", "", "", "anything", "", "", "",
            ])?;
        }
    }
    csv.flush()
}

/// The crate's own conversion would hide that a pipe was closed.
fn cause(error: ::csv::Error) -> io::Error {
    match error.into_kind() {
        ::csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

fn list(patterns: &[impl AsRef<str>]) -> String {
    patterns.iter().map(AsRef::as_ref).join(", ")
}

fn senders(Deployers { administrators, users, groups }: &Deployers) -> String {
    let named = users.iter().map(|it| format!("user {}", it.as_str()));
    let named = named.chain(groups.iter().map(|it| format!("group {}", it.as_str())));
    administrators.then(|| "administrators".to_owned()).into_iter().chain(named).join(", ")
}

/// A spreadsheet runs a cell that starts as a formula does, unless an apostrophe comes first. Some part
/// their cells at semicolons, so what follows one is guarded too.
fn as_text(cell: &str) -> String {
    let is_formula = |it: &str| it.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']);
    let guard = |part: &str| if is_formula(part) { format!("'{part}") } else { part.into() };
    safe(cell).split(';').map(guard).join(";")
}

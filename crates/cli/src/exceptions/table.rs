//! The list of exceptions as text: a table, and then a line for each thing to act on.

use std::io::{self, Write};

use picket::quote::printable;
use picket_check::{Inventory, Listed, Missing};

use super::Listing;
use crate::report::text::Text;
use crate::report::wording::{count, placed, safe};
use crate::report::write_table;

const LONGEST_CELL: usize = 80;
/// The JSON has all of them.
const MOST_WORKLOADS: usize = 3;

pub(super) fn write(out: &mut impl Write, listing: &Listing) -> io::Result<()> {
    let Inventory { exceptions, missing } = &listing.inventory;
    if !exceptions.is_empty() {
        let has_one_policy = exceptions.iter().all(|it| it.policy == exceptions[0].policy);
        let head =
            ["POLICY", "EXCEPTION", "OWNER", "REVIEW BY", "STATUS", "EXCUSES"].map(String::from);
        let rows = [head].into_iter().chain(exceptions.iter().map(row));
        write_table(
            out,
            &Vec::from_iter(rows.map(|row| row[usize::from(has_one_policy)..].to_vec())),
        )?;
        writeln!(out)?;
    }
    let mut line = |label: &str, text: String| writeln!(out, "{label}: {}", safe(&text));
    listing.removed.iter().try_for_each(|path| line("removed", path.clone()))?;
    listing
        .added
        .iter()
        .try_for_each(|workload| line("added", format!("exceptions for {workload}")))?;
    for Missing { workload, origin, controls, .. } in missing {
        let controls = Vec::from_iter(controls.iter().map(|control| control.name())).join(", ");
        line("missing", placed(&format!("{workload} has no exception for {controls}"), origin, 1))?;
    }
    for Listed { name, origin, review_by, overdue, unused, wide, .. } in exceptions {
        if let Some(date) = review_by.as_ref().filter(|_| *overdue) {
            line("overdue", placed(&format!("{name} was to be reviewed by {date}"), origin, 1))?;
        }
        unused.iter().try_for_each(|it| line("unused", placed(&it.message, &it.origin, 1)))?;
        wide.iter().try_for_each(|it| line("wide", placed(&it.message, &it.origin, 1)))?;
    }
    Text::for_stream(&io::stdout()).notes(out, &listing.notes)?;
    if exceptions.is_empty() && !listing.errors.is_empty() {
        return Ok(());
    }
    writeln!(
        out,
        "{}: {} unused, {} overdue, {} wide; missing for {}",
        count(exceptions.len(), "exception"),
        listing.inventory.unused().count(),
        exceptions.iter().filter(|it| it.overdue).count(),
        exceptions.iter().map(|it| it.wide.len()).sum::<usize>(),
        count(missing.len(), "workload"),
    )
}

fn row(listed: &Listed) -> [String; 6] {
    let cell =
        |text: &Option<String>| text.as_ref().map_or("-".into(), |it| printable(it, LONGEST_CELL));
    let faults = [
        (listed.overdue, "overdue"),
        (
            !listed.unused.is_empty(),
            if listed.workloads.is_empty() { "unused" } else { "partly unused" },
        ),
        (listed.unused.is_empty() && listed.workloads.is_empty(), "unconfirmed"),
        (!listed.wide.is_empty(), "wide"),
    ];
    let faults = Vec::from_iter(faults.iter().filter(|(holds, _)| *holds).map(|(_, word)| *word));
    let mut workloads = Vec::from_iter(
        listed.workloads.iter().take(MOST_WORKLOADS).map(|it| safe(&it.to_string())),
    );
    if listed.workloads.len() > MOST_WORKLOADS {
        workloads.push(format!("{} more", listed.workloads.len() - MOST_WORKLOADS));
    }
    [
        safe(&listed.policy),
        safe(&listed.name),
        cell(&listed.owner),
        cell(&listed.review_by),
        if faults.is_empty() { "ok".into() } else { faults.join(", ") },
        if workloads.is_empty() { "-".into() } else { workloads.join(", ") },
    ]
}

//! The list of exceptions as text: a table, what each one grants, and a line for each thing to act on.

use std::io::{self, Write};

use itertools::Itertools;
use picket::quote::printable;
use picket_check::diff::describe;
use picket_check::exceptions::Listed;
use rayon::prelude::*;

use super::listing::{Listing, Missing, Section};
use crate::report::text::{BATCH, Text};
use crate::report::wording::{count, placed, safe};
use crate::report::write_table;

const HEADER: [&str; 8] =
    ["CONTEXT", "POLICY", "EXCEPTION", "OWNER", "REVIEW BY", "STATUS", "REACH", "EXCUSES"];
const LONGEST_CELL: usize = 80;
/// The JSON has all of them.
const MOST_WORKLOADS: usize = 3;
const OPEN: &str = "has no deployers, so anybody who may create its pods can use it";

pub(super) fn write(out: &mut impl Write, listing: &Listing<'_>) -> io::Result<()> {
    let all = listing.exceptions().map(|(_, listed)| listed).collect_vec();
    if !all.is_empty() {
        let has_one_policy = all.iter().map(|it| it.policy).all_equal();
        let hidden = if listing.sections.len() > 1 { 0 } else { 1 + usize::from(has_one_policy) };
        let rows = listing.exceptions().map(|(section, listed)| row(listing, section, listed));
        write_table(out, HEADER, rows, hidden)?;
        writeln!(out)?;
    }
    listing.sections.iter().try_for_each(|section| grants(out, section))?;
    remarks(out, &Text::for_stream(&io::stdout()), listing)?;
    if all.is_empty() && !listing.errors.is_empty() {
        return Ok(());
    }
    let idle = all.iter().flat_map(|it| &it.idle).counts_by(|(_, state)| state.name());
    writeln!(
        out,
        "{}: {} unused,{} {} overdue, {} wide; missing for {}",
        count(all.len(), "exception"),
        idle.get("unused").unwrap_or(&0),
        idle.get("unmatched").map(|it| format!(" {it} unmatched,")).unwrap_or_default(),
        all.iter().filter(|it| listing.is_overdue(it)).count(),
        all.iter().map(|it| it.wide.len()).sum::<usize>(),
        count(listing.missing.len(), "workload"),
    )
}

fn row(listing: &Listing<'_>, section: &Section<'_>, listed: &Listed<'_>) -> [String; 8] {
    let workloads = section.inventory.workloads(listed);
    let names = workloads.iter().take(MOST_WORKLOADS).map(|it| safe(&it.to_string()));
    let more = (workloads.len() > MOST_WORKLOADS)
        .then(|| format!("{} more", workloads.len() - MOST_WORKLOADS));
    [
        safe(section.context.unwrap_or_default()),
        safe(listed.policy),
        safe(&listed.name),
        printable(listed.owner().unwrap_or("-"), LONGEST_CELL),
        printable(listed.review_by().unwrap_or("-"), LONGEST_CELL),
        listing.status(listed, !workloads.is_empty()),
        listed.reach().name().into(),
        if workloads.is_empty() { "-".into() } else { names.chain(more).join(", ") },
    ]
}

fn grants(out: &mut impl Write, section: &Section<'_>) -> io::Result<()> {
    let mut line = |label, text: String| line(out, label, section.context, &text);
    for batch in section.inventory.exceptions.chunks(BATCH) {
        let texts = batch.par_iter().flat_map_iter(|Listed { name, entries, .. }| {
            entries.iter().map(move |entry| format!("{name}: {}", describe(*entry)))
        });
        texts.collect::<Vec<_>>().into_iter().try_for_each(|text| line("grants", text))?;
    }
    let exemptions = section.policies.exemptions();
    for ((policy, kind), alike) in &exemptions.iter().chunk_by(|it| (it.policy, it.kind)) {
        let names = alike.map(|it| it.name).join(", ");
        line("exempt", format!("{policy} denies nothing for {kind} {names}"))?;
    }
    Ok(())
}

/// What was edited, what needs attention, and the notes.
pub(super) fn remarks(out: &mut impl Write, text: &Text, listing: &Listing<'_>) -> io::Result<()> {
    listing.removed.iter().try_for_each(|path| line(out, "removed", None, path))?;
    for workload in &listing.added {
        line(out, "added", None, &format!("exceptions for {workload}"))?;
    }
    for Missing { workload, context, place, controls, .. } in &listing.missing {
        let text = format!("{workload} has no exception for {}", controls.iter().format(", "));
        line(out, "missing", context.as_deref(), &placed(&text, place, 1))?;
    }
    for (section, listed @ Listed { name, place, idle, wide, .. }) in listing.exceptions() {
        let mut line = |label, text: String| line(out, label, section.context, &text);
        if let Some(date) = listed.review_by().filter(|_| listing.is_overdue(listed)) {
            line("overdue", placed(&format!("{name} was to be reviewed by {date}"), place, 1))?;
        }
        for (remark, state) in idle {
            let kept = state.why_kept().map(|why| format!("; --prune keeps it, since {why}"));
            let text = placed(&remark.message, &remark.place, 1) + &kept.unwrap_or_default();
            line(state.name(), text)?;
        }
        wide.iter().try_for_each(|it| line("wide", placed(&it.message, &it.place, 1)))?;
        if listed.is_open() {
            line("open", placed(&format!("{name} {OPEN}"), place, 1))?;
        }
    }
    text.notes(out, &listing.notes)
}

fn line(out: &mut impl Write, label: &str, context: Option<&str>, text: &str) -> io::Result<()> {
    let context = context.map(|context| format!("in {context}, ")).unwrap_or_default();
    writeln!(out, "{label}: {}", safe(&(context + text)))
}

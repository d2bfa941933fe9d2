//! The scan as a table of namespaces, followed by the totals.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use super::basis::Basis;
use super::namespaces::Row;
use super::survey::Survey;
use super::workload::Cure;
use crate::report::text::Text;
use crate::report::wording::{count, safe};
use crate::report::write_table;

/// A row names this many controls, those that deny the most workloads first.
const CONTROLS_SHOWN: usize = 3;
/// A line of the totals names this many namespaces.
const NAMES_SHOWN: usize = 10;

/// With `shows_findings`, each workload's findings come before the table.
pub fn write(out: &mut impl Write, surveys: &mut [Survey], shows_findings: bool) -> io::Result<()> {
    let (text, cures) = (Text::for_stream(&io::stdout()), count_cures(surveys));
    if shows_findings {
        surveys.iter_mut().try_for_each(|survey| findings(out, &text, survey))?;
    } else {
        headings(out, surveys)?;
    }
    if surveys.iter().any(|survey| !survey.rows.is_empty()) {
        writeln!(out)?;
        table(out, surveys)?;
        writeln!(out)?;
        totals(out, surveys, cures, shows_findings)?;
    }
    surveys.iter().try_for_each(|survey| text.notes(out, &survey.notes))?;
    if surveys.iter().any(|survey| !survey.is_complete()) {
        writeln!(out, "The scan is incomplete, so more may be denied than is shown here.")?;
    }
    out.flush()?;
    let (aside, text) = (&mut io::stderr(), Text::for_stream(&io::stderr()));
    surveys.iter().try_for_each(|survey| text.errors(aside, &survey.errors))
}

/// One line for each cluster, which says where it is and what it is judged by.
pub fn headings(out: &mut impl Write, surveys: &[Survey]) -> io::Result<()> {
    for Survey { context, server, basis, profiles, .. } in surveys {
        let Some(server) = server else { continue };
        let profiles = list(profiles.iter().map(|(name, profile)| format!("{name} at {profile}")));
        let basis = match basis {
            _ if profiles.is_empty() => String::new(),
            Basis::Installed => format!(", judged by the installed {profiles}"),
            Basis::Files | Basis::Module => format!(", as if it had {profiles}"),
        };
        writeln!(out, "{}", safe(&format!("Context {context} at {server}{basis}")))?;
    }
    Ok(())
}

fn findings(out: &mut impl Write, text: &Text, survey: &mut Survey) -> io::Result<()> {
    headings(out, std::slice::from_ref(survey))?;
    for workload in &mut survey.workloads {
        text.objections(out, workload.take_outcomes(&survey.context).iter())?;
    }
    for rollback in &survey.rollbacks {
        let controls = list(rollback.controls.iter().map(|control| control.name().to_owned()));
        let (namespace, name) = (&rollback.namespace, &rollback.name);
        let line =
            format!("A rollback to ReplicaSet {namespace}/{name} would be refused: {controls}");
        writeln!(out, "{}", safe(&line))?;
    }
    Ok(())
}

fn table(out: &mut impl Write, surveys: &[Survey]) -> io::Result<()> {
    let header = ["CONTEXT", "NAMESPACE", "WORKLOADS", "DENIED", "PASSES", "LABEL", "BLOCKED BY"];
    let rows = surveys.iter().flat_map(|survey| &survey.rows).map(cells);
    let lines = [header.map(String::from)].into_iter().chain(rows);
    // With one cluster, the heading has named the context.
    let first_column = usize::from(surveys.len() == 1);
    write_table(out, &Vec::from_iter(lines.map(|line| line[first_column..].to_vec())))
}

fn cells(row: &Row) -> [String; 7] {
    let denied = match row {
        Row { system: true, uncounted, .. } => format!("({uncounted})"),
        Row { exempt: true, denied: 0, .. } => "exempt".into(),
        Row { denied, level: None, .. } => format!("{denied}+"),
        Row { denied, .. } => denied.to_string(),
    };
    let mut controls: Vec<_> = row.controls.iter().collect();
    controls.sort_by_key(|&(_, workloads)| Reverse(workloads));
    [
        safe(&row.context),
        safe(&row.name),
        row.workloads.to_string(),
        denied,
        row.level.map_or("unknown", |level| level.name()).into(),
        safe(row.pod_security_label.as_deref().unwrap_or("-")),
        first_of(CONTROLS_SHOWN, controls.iter().map(|(control, _)| control.name().to_owned())),
    ]
}

fn totals(
    out: &mut impl Write,
    surveys: &[Survey],
    mut cures: BTreeMap<Cure, usize>,
    shows_findings: bool,
) -> io::Result<()> {
    let rows = || surveys.iter().flat_map(|survey| &survey.rows);
    let counted = || rows().filter(|row| !row.system);
    let denied: usize = counted().map(|row| row.denied).sum();
    let is_spared = |row: &&Row| row.exempt && row.denied == 0;
    let spared: usize = counted().filter(is_spared).map(|row| row.workloads).sum();
    let judged = counted().map(|row| row.workloads).sum::<usize>() - spared;
    write!(out, "{denied} of {} would be denied.", count(judged, "workload"))?;
    match spared {
        0 => writeln!(out)?,
        _ => writeln!(out, " No pod-security policy applies to {spared} more.")?,
    }
    if denied > 0 {
        cures.entry(Cure::Fix).or_default();
        cures.entry(Cure::Exception).or_default();
    }
    for (cure, workloads) in cures {
        writeln!(out, "{workloads:>5} {}", advice(cure))?;
    }
    let names = |is_picked: fn(&Row) -> bool| {
        list(rows().filter(|row| is_picked(row)).map(|row| match surveys.len() {
            1 => safe(&row.name),
            _ => safe(&format!("{}/{}", row.context, row.name)),
        }))
    };
    let ready = names(Row::is_ready);
    writeln!(out, "Ready: {}.", if ready.is_empty() { "no namespace" } else { &ready })?;
    let stricter = names(|row| row.label_is_stricter);
    if !stricter.is_empty() {
        writeln!(
            out,
            "The Pod Security label is stricter than the policy, so no exception could work, in: \
             {stricter}."
        )?;
    }
    if rows().any(|row| row.system) {
        writeln!(out, "Numbers in brackets are of system namespaces, and do not count.")?;
    }
    let rollbacks: usize = surveys.iter().map(|survey| survey.rollbacks.len()).sum();
    if rollbacks > 0 {
        let sets = count(rollbacks, "ReplicaSet");
        writeln!(out, "A rollback would be refused for {sets} at zero replicas.")?;
    }
    if denied + rollbacks > 0 && !shows_findings {
        writeln!(out, "To see the findings, add --namespace NAME.")?;
    }
    Ok(())
}

fn count_cures(surveys: &[Survey]) -> BTreeMap<Cure, usize> {
    let mut cures = BTreeMap::<Cure, usize>::new();
    for cure in surveys
        .iter()
        .flat_map(|it| &it.workloads)
        .filter(|it| !it.is_uncounted)
        .filter_map(|it| it.cure())
    {
        *cures.entry(cure).or_default() += 1;
    }
    cures
}

fn advice(cure: Cure) -> &'static str {
    match cure {
        Cure::Fix => "would pass after `picket fix`",
        Cure::FixIfNonRoot => "would pass after `picket fix`, if their images run as non-root",
        Cure::ChangeOfOperator => "would need a change to an operator or to an injecting webhook",
        Cure::Exception => "would need exceptions; see --suggest-exceptions",
        Cure::Other => "would be denied for a reason outside the pod",
    }
}

fn list(names: impl Iterator<Item = String>) -> String {
    first_of(NAMES_SHOWN, names)
}

fn first_of(limit: usize, mut names: impl Iterator<Item = String>) -> String {
    let shown = Vec::from_iter(names.by_ref().take(limit)).join(", ");
    match names.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

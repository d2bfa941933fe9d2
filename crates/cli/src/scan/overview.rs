//! The scan as a table of namespaces, followed by the totals.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Write};

use picket_check::Judged;
use picket_scan::{Cluster, Cure, Namespace};

use crate::report::text::{self, Text};
use crate::report::wording::{count, safe};
use crate::report::write_table;

const HEADER: [&str; 8] =
    ["CONTEXT", "NAMESPACE", "WORKLOADS", "DENIED", "PASSES", "LABEL", "EXCUSED", "BLOCKED BY"];
/// A row names this many controls, those that deny the most workloads first.
const CONTROLS_SHOWN: usize = 3;
/// A line of the totals names this many namespaces.
const NAMES_SHOWN: usize = 10;

/// A namespace, with its context and its name.
type TableRow<'r> = (&'r str, &'r str, &'r Namespace);

/// With `shows_findings`, each workload's findings come before the table.
pub fn write(
    out: &mut impl Write,
    clusters: &[Cluster<'_>],
    shows_findings: bool,
) -> io::Result<()> {
    let text = Text::for_stream(&io::stdout());
    if shows_findings {
        clusters.iter().try_for_each(|cluster| findings(out, &text, cluster))?;
    } else {
        headings(out, clusters)?;
    }
    let rows = clusters.iter().flat_map(|Cluster { context, namespaces, .. }| {
        namespaces.iter().map(|(name, it)| (&**context, &**name, it))
    });
    let rows = Vec::from_iter(rows);
    if !rows.is_empty() {
        writeln!(out)?;
        // With one cluster, the heading has named the context.
        write_table(out, HEADER, rows.iter().map(cells), usize::from(clusters.len() == 1))?;
        writeln!(out)?;
        totals(out, clusters, &rows, shows_findings)?;
    }
    caveats(out, clusters)?;
    text.notes(out, &picket_scan::notes(clusters))?;
    if clusters.iter().any(|cluster| !cluster.is_complete()) {
        writeln!(out, "The scan is incomplete, so more may be denied than is shown here.")?;
    }
    out.flush()?;
    clusters.iter().try_for_each(|cluster| text::errors(&cluster.coverage.errors))
}

/// One line for each cluster, which says where it is and what it is judged by.
pub fn headings(out: &mut impl Write, clusters: &[Cluster<'_>]) -> io::Result<()> {
    for cluster @ Cluster { context, server, installed, .. } in clusters {
        let Some(server) = server else { continue };
        let modules = cluster.policies().pod_security();
        let profiles = list(modules.map(|(name, it)| format!("{name} at {}", it.profile())));
        let policies = match installed {
            _ if profiles.is_empty() || !cluster.has_answered => String::new(),
            Some(_) => format!(", judged by the installed {profiles}"),
            None => format!(", as if it had {profiles}"),
        };
        writeln!(out, "{}", safe(&format!("Context {context} at {server}{policies}")))?;
    }
    Ok(())
}

pub fn caveats(out: &mut impl Write, clusters: &[Cluster<'_>]) -> io::Result<()> {
    for cluster in clusters {
        let place =
            if clusters.len() > 1 { format!(" in {}", cluster.context) } else { String::new() };
        for (caveat, subjects) in &cluster.caveats {
            let line = format!("Caveat{place}: {}: {}.", caveat.message(), list(subjects));
            writeln!(out, "{}", safe(&line))?;
        }
    }
    Ok(())
}

fn findings(out: &mut impl Write, text: &Text, cluster: &Cluster<'_>) -> io::Result<()> {
    headings(out, std::slice::from_ref(cluster))?;
    for batch in cluster.judged(|_| true) {
        text.objections(out, batch?.iter().flat_map(Judged::rows))?;
    }
    for (set, controls) in &cluster.rollbacks {
        let line = format!("A rollback to {set} would be refused: {}", list(controls));
        writeln!(out, "{}", safe(&line))?;
    }
    Ok(())
}

fn cells(&(context, name, namespace): &TableRow<'_>) -> [String; 8] {
    let denied = match namespace {
        Namespace { is_system: true, denied, .. } => format!("({denied})"),
        Namespace { is_exempt: true, denied: 0, .. } => "exempt".into(),
        Namespace { level: None, denied, .. } => format!("{denied}+"),
        Namespace { denied, .. } => denied.to_string(),
    };
    let mut controls: Vec<_> = namespace.controls.iter().collect();
    controls.sort_by_key(|&(_, workloads)| Reverse(workloads));
    [
        safe(context),
        safe(name),
        namespace.workloads.to_string(),
        denied,
        namespace.level.map_or("unknown", |level| level.name()).into(),
        safe(namespace.label.as_deref().unwrap_or("-")),
        namespace.excused.to_string(),
        first_of(CONTROLS_SHOWN, controls.iter().map(|(control, _)| control.name())),
    ]
}

fn totals(
    out: &mut impl Write,
    clusters: &[Cluster<'_>],
    rows: &[TableRow<'_>],
    shows_findings: bool,
) -> io::Result<()> {
    let counted = || rows.iter().map(|row| row.2).filter(|it| !it.is_system);
    let denied: usize = counted().map(|it| it.denied).sum();
    let spared: usize =
        counted().filter(|it| it.is_exempt && it.denied == 0).map(|it| it.workloads).sum();
    let judged = counted().map(|it| it.workloads).sum::<usize>() - spared;
    write!(out, "{denied} of {} would be denied.", count(judged, "workload"))?;
    match spared {
        0 => writeln!(out)?,
        _ => writeln!(out, " No pod-security policy applies to {spared} more.")?,
    }
    let mut cures = BTreeMap::from([(Cure::Fix, 0), (Cure::Exception, 0)]);
    let workloads = clusters.iter().flat_map(|it| &it.workloads).filter(|it| !it.is_system);
    workloads.filter_map(|it| it.cure()).for_each(|cure| *cures.entry(cure).or_default() += 1);
    for (cure, workloads) in cures.into_iter().filter(|_| denied > 0) {
        writeln!(out, "{workloads:>5} {}", advice(cure))?;
    }
    let names = |is_picked: fn(&Namespace) -> bool| {
        let picked = rows.iter().filter(|row| is_picked(row.2));
        list(picked.map(|(context, name, _)| match clusters.len() {
            1 => safe(name),
            _ => safe(&format!("{context}/{name}")),
        }))
    };
    let ready = names(Namespace::is_ready);
    writeln!(out, "Ready: {}.", if ready.is_empty() { "no namespace" } else { &ready })?;
    let doubtful = names(|it| it.passes() && !it.is_ready());
    if !doubtful.is_empty() {
        writeln!(out, "Nothing in use is denied, but see the caveats, in: {doubtful}.")?;
    }
    let stricter = names(|it| it.label_is_stricter);
    if !stricter.is_empty() {
        let label = "The Pod Security label is stricter than the policy";
        writeln!(out, "{label}, so no exception could work, in: {stricter}.")?;
    }
    if rows.iter().any(|row| row.2.is_system) {
        writeln!(out, "Numbers in brackets are of system namespaces, and do not count.")?;
    }
    let rollbacks: usize = clusters.iter().map(|cluster| cluster.rollbacks.len()).sum();
    if rollbacks > 0 {
        let sets = count(rollbacks, "ReplicaSet");
        writeln!(out, "A rollback would be refused for {sets} at zero replicas.")?;
    }
    if denied + rollbacks > 0 && !shows_findings {
        writeln!(out, "To see the findings, add --namespace NAME.")?;
    }
    Ok(())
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

fn list(names: impl IntoIterator<Item: Display>) -> String {
    first_of(NAMES_SHOWN, names.into_iter())
}

fn first_of(limit: usize, mut names: impl Iterator<Item: Display>) -> String {
    let shown = Vec::from_iter(names.by_ref().take(limit).map(|name| name.to_string())).join(", ");
    match names.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

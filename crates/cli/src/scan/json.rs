//! The scan as JSON: the document of `picket check`, with one result for each top-level owner.

use std::io::{self, Write};

use picket_check::{Outcome, Report};
use serde::Serialize;

use super::basis::Basis;
use super::namespaces::Row;
use super::survey::{Rollback, Survey};
use crate::report::{self, OutputFlags};

#[derive(Serialize)]
struct Extra<'s> {
    namespaces: Vec<&'s Row>,
    rollbacks: Vec<&'s Rollback>,
    clusters: Vec<Cluster<'s>>,
}

#[derive(Serialize)]
struct Cluster<'s> {
    context: &'s str,
    server: Option<&'s str>,
    policies: Basis,
    complete: bool,
}

/// `owners` says how many of the outcomes in `report` belong to each owner in turn.
pub fn write(
    out: &mut impl Write,
    report: &mut Report,
    owners: &[usize],
    surveys: &[Survey],
    flags: &OutputFlags,
) -> io::Result<()> {
    // Suggestions are for each policy, so they come before the policies' outcomes are joined.
    let suggestions = report::suggestions(report, flags);
    let mut outcomes = std::mem::take(&mut report.results).into_iter();
    let joined = owners.iter().filter_map(|&own| outcomes.by_ref().take(own).reduce(join));
    report.results = joined.collect();
    let clusters = surveys.iter().map(|survey| Cluster {
        context: &survey.context,
        server: survey.server.as_deref(),
        policies: survey.basis,
        complete: survey.is_complete(),
    });
    let extra = Extra {
        namespaces: surveys.iter().flat_map(|survey| &survey.rows).collect(),
        rollbacks: surveys.iter().flat_map(|survey| &survey.rollbacks).collect(),
        clusters: clusters.collect(),
    };
    report::json::write(out, report, suggestions.as_deref(), extra)
}

/// The first of the gravest verdicts, with the findings of both.
fn join(first: Outcome, second: Outcome) -> Outcome {
    let gravity = |it: &Outcome| (!it.allowed, it.has_objection(), !it.excused.is_empty());
    let (mut lead, mut other) =
        if gravity(&second) > gravity(&first) { (second, first) } else { (first, second) };
    other.findings.retain(|new| {
        !lead.findings.iter().any(|it| (it.control, &it.field) == (new.control, &new.field))
    });
    lead.findings.extend(other.findings);
    lead.excused.extend(other.excused);
    lead.assumptions.extend(other.assumptions);
    lead
}

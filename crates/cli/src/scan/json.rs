//! The scan as JSON: the document of `picket check`, with one result for each top-level owner.

use std::io::{self, BufWriter, Write};

use picket_check::exceptions::SuggestedSets;
use picket_check::{InputError, Judged, Summary};
use picket_scan::{Cluster, Namespace};
use serde::Serialize;
use serde_json::{Value, json};

use crate::report::Printout;
use crate::report::json::{NoteJson, ResultJson};

/// Everything after the results.
#[derive(Default, Serialize)]
struct Rest<'r> {
    errors: &'r [InputError],
    notes: Vec<NoteJson<'r>>,
    summary: Summary,
    #[serde(skip_serializing_if = "Option::is_none")]
    suggestions: Option<&'r [SuggestedSets]>,
    namespaces: Vec<Value>,
    rollbacks: Vec<Value>,
    caveats: Vec<Value>,
    clusters: Vec<Value>,
}

/// The results are written as they are made, since there can be very many.
pub fn write(
    clusters: &[Cluster<'_>],
    printout: &Printout<'_>,
    has_policy_files: bool,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let (mut total, mut separator) = (Summary::default(), "");
    write!(out, r#"{{"results":["#)?;
    let mut write_results = |objects: Vec<Judged>| {
        objects.iter().for_each(|judged| total.add(judged));
        for Judged { judgement, origin } in objects {
            for row in (Judged { judgement: judgement.with_one_answer(), origin }).rows() {
                write!(out, "{}", std::mem::replace(&mut separator, ","))?;
                serde_json::to_writer(&mut out, &ResultJson::from(row))?;
            }
        }
        Ok(())
    };
    clusters.iter().try_for_each(|cluster| cluster.judged(|_| true, &mut write_results))?;
    let mut rest = Rest {
        errors: &printout.report.coverage.errors,
        notes: printout.notes.iter().map(NoteJson::from).collect(),
        summary: total,
        suggestions: printout.suggestions.as_deref(),
        ..Rest::default()
    };
    for cluster @ Cluster { context, server, .. } in clusters {
        rest.namespaces.extend(cluster.namespaces.iter().map(|it| namespace(context, it)));
        rest.rollbacks.extend(cluster.rollbacks.iter().map(|(set, controls)| {
            json!({"context": context, "namespace": set.namespace, "name": set.name, "controls": controls})
        }));
        rest.caveats.extend(cluster.caveats.iter().map(|(kind, subjects)| {
            json!({"context": context, "kind": kind, "message": kind.message(), "subjects": subjects})
        }));
        let given = if has_policy_files { "files" } else { "module" };
        let (policies, complete) =
            (cluster.installed.as_ref().map_or(given, |_| "installed"), cluster.is_complete());
        rest.clusters.push(json!({"context": context, "server": server, "policies": policies, "complete": complete}));
    }
    // The document's brace is open already.
    writeln!(out, "],{}", &serde_json::to_string(&rest)?[1..])?;
    out.flush()
}

fn namespace(context: &str, (name, it): (&String, &Namespace)) -> Value {
    let (denied, uncounted) = if it.is_system { (0, it.denied) } else { (it.denied, 0) };
    json!({
        "context": context,
        "name": name,
        "workloads": it.workloads,
        "denied": denied,
        "excused": it.excused,
        "level": it.level,
        "podSecurityLabel": it.label,
        "controls": it.controls,
        "system": it.is_system,
        "uncounted": uncounted,
        "exempt": it.is_exempt,
        "labelIsStricter": it.label_is_stricter,
        "ready": it.is_ready(),
        "caveats": it.caveats,
    })
}

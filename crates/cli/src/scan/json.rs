//! The scan as JSON: the document of `picket check`, with one result for each top-level owner.

use std::cell::Cell;
use std::io::{self, Write};

use itertools::Itertools;
use picket_check::{Judged, Summary};
use picket_scan::{Cluster, Namespace};
use serde::{Serialize, Serializer, ser};
use serde_json::{Value, json};

use crate::report::Printout;
use crate::report::json::{self, Lazy, ResultJson};

/// A workload with exactly one answer, or why it could not be judged again.
struct Entry(io::Result<Judged>);

impl Serialize for Entry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let judged = self.0.as_ref().map_err(ser::Error::custom)?;
        judged.rows().next().map(ResultJson::from).serialize(serializer)
    }
}

/// The results are written as they are made, since there can be very many. `given` says what a
/// cluster is judged by if not by its own policies.
pub fn write(
    out: &mut impl Write,
    clusters: &[Cluster<'_>],
    printout: &Printout<'_>,
    given: &str,
) -> io::Result<()> {
    let summary = Cell::new(Summary::default());
    let joined = |judged: Judged| {
        summary.update(|sum| sum.with(&judged));
        Judged { judgement: judged.judgement.with_one_answer(), ..judged }
    };
    let batches = || clusters.iter().flat_map(|cluster| cluster.judged(|_| true));
    let results = Lazy(|| batches().flatten_ok().map_ok(joined).map(Entry));
    let [mut namespaces, mut rollbacks, mut caveats, mut scans]: [Vec<Value>; 4] =
        Default::default();
    for cluster @ Cluster { context, server, .. } in clusters {
        namespaces.extend(cluster.namespaces.iter().map(|it| namespace(context, it)));
        rollbacks.extend(cluster.rollbacks.iter().map(|(set, controls)| {
            json!({"context": context, "namespace": set.namespace, "name": set.name, "controls": controls})
        }));
        caveats.extend(cluster.caveats.iter().map(|(kind, subjects)| {
            json!({"context": context, "kind": kind, "message": kind.message(), "subjects": subjects})
        }));
        let policies = if cluster.installed.is_some() { "installed" } else { given };
        let complete = cluster.is_complete();
        scans.push(json!({"context": context, "server": server, "policies": policies, "complete": complete}));
    }
    let lists = json!({
        "namespaces": namespaces, "rollbacks": rollbacks, "caveats": caveats, "clusters": scans,
    });
    json::write_with(out, printout, results, &summary, lists)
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

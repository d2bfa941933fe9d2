//! Refuses settings that a policy server's ConfigMap has no room for.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, anyhow};
use picket_deploy::{PolicySpec, check_size};
use picket_yaml::objects::Object;
use serde_json::{Value, json};

use crate::activation::has_protected;
use crate::cluster::{Cluster, Handle};
use crate::kinds::KINDS;

/// Specs by the name that [`check_size`] takes.
type Specs = BTreeMap<String, PolicySpec>;

/// Checks the servers on which something grows, so that an overfull one can still be repaired.
/// Returns a warning for whatever could not be counted.
pub async fn check(cluster: &Cluster, input: &[(Handle, &Object)]) -> anyhow::Result<Vec<String>> {
    let wanted = input.iter().filter(|(handle, _)| handle.kind.is_kubewardens());
    let wanted: Specs =
        wanted.filter_map(|(at, object)| entry(at, &object.value["spec"])).collect();
    let (mut installed, mut protecting, mut uncounted) = (Specs::new(), Specs::new(), Vec::new());
    for kind in KINDS.iter().filter(|kind| kind.is_kubewardens() && !wanted.is_empty()) {
        let listed = cluster.list(kind, "").await;
        if listed.as_ref().is_err_and(|error| error.is_forbidden()) {
            uncounted.push(format!("{} objects, which you may not list", kind.name));
            continue;
        }
        for (handle @ Handle { title, .. }, live) in
            &listed.context("cannot list the installed policies")?
        {
            let entry = entry(handle, &live.data["spec"]);
            uncounted.extend(entry.is_none().then(|| format!("{title}, which is malformed")));
            protecting.extend(entry.clone().filter(|_| has_protected(live)));
            installed.extend(entry);
        }
    }
    let length =
        |it: &PolicySpec| json!([it.settings, it.others.get("policies")]).to_string().len();
    let grows = |old: &PolicySpec, new: &PolicySpec| {
        old.server() != new.server() || length(old) < length(new)
    };
    let growing = wanted.iter().filter(|it| installed.get(it.0).is_none_or(|old| grows(old, it.1)));
    let growing: HashSet<&str> = growing.map(|(_, spec)| spec.server()).collect();
    let fits = |all: &BTreeMap<&String, &PolicySpec>| {
        let all = all.iter().filter(|(_, spec)| growing.contains(spec.server()));
        check_size(all.map(|(name, &spec)| (name.as_str(), spec)))
    };
    // Pruning comes last, so what it would remove needs room too.
    let mut all: BTreeMap<_, _> = installed.iter().chain(&wanted).collect();
    fits(&all).map_err(|why| anyhow!("nothing was sent: with those installed, {why}"))?;
    all.extend(&protecting);
    let order = "new policies go in before protecting ones shrink";
    fits(&all).map_err(|why| anyhow!("nothing was sent: {order}, and then {why}"))?;
    Ok(uncounted.iter().map(|what| format!("the size check leaves out {what}")).collect())
}

fn entry(handle: &Handle, spec: &Value) -> Option<(String, PolicySpec)> {
    let mut spec = spec.as_object()?.clone();
    // A group has no module, and may have the name of a single policy.
    spec.entry("module").or_insert("".into());
    let prefix = if handle.kind.name.ends_with("Group") { "group-" } else { "" };
    let name = format!("{}/{prefix}{}", handle.namespace, handle.name);
    Some((name, PolicySpec::read(&spec.into()).ok()?))
}

//! What Kubewarden has in a cluster: its namespace, Picket's policies, and their webhooks.

use std::collections::BTreeSet;
use std::convert::identity;

use itertools::Itertools;
use picket::{LabelSelector, Module};
use picket_check::GapKind;
use picket_cluster::Error;
use picket_deploy::kinds::{ADMISSION_GROUP, WEBHOOK_KINDS};
use picket_deploy::{
    KUBEWARDEN_GROUP, POLICY_NAME_ANNOTATION, POLICY_NAMESPACE_ANNOTATION, module_of,
};
use serde_json::{Value, json};

use crate::ScanOptions;
use crate::caveat::Caveat;
use crate::cluster::Cluster;
use crate::object::{items, namespace_selector, text};
use crate::reader::{Reader, ServedKind};

/// Kubewarden puts this on the Deployment of each policy server.
const SERVER_LABEL: &str = "kubewarden/policy-server";

/// Sets the cluster's Kubewarden namespace. If the scan prefers installed policies, it returns
/// Picket's, with their selectors as the webhooks have them. All but pod-defaults protect.
pub fn read(
    reader: &Reader<'_>,
    namespaces: &[Value],
    cluster: &mut Cluster<'_>,
) -> Result<Vec<Value>, Error> {
    let ScanOptions { kubewarden_namespace, prefers_installed, .. } = reader.options;
    let kinds = reader.served(KUBEWARDEN_GROUP, &["ClusterAdmissionPolicy", "AdmissionPolicy"])?;
    if kinds.is_empty() {
        return Ok(Vec::new());
    }
    let list =
        |kinds: &[ServedKind]| kinds.iter().flat_map(|it| reader.objects(it, identity)).collect();
    let webhooks = WEBHOOK_KINDS.map(|kind| ServedKind::built_in(ADMISSION_GROUP, kind));
    let live: Result<Vec<Value>, Error> = list(&webhooks);
    if kubewarden_namespace.is_none() {
        find_namespace(live.as_deref().unwrap_or_default(), reader, cluster);
    }
    let mut all = if *prefers_installed { list(&kinds)? } else { Vec::new() };
    all.retain(|it| module(it).is_some() && it["metadata"]["deletionTimestamp"].is_null());
    for leftover in all.iter().filter(|one| all.iter().any(|other| is_twin(one, other))) {
        cluster.warn(Caveat::LeftoverPolicy, None, title(leftover));
    }
    match live {
        Ok(live) => all.iter_mut().for_each(|it| compare(it, &live, namespaces, cluster)),
        Err(_) if all.is_empty() => {}
        Err(error) => {
            let what = "whether each policy has a webhook, and which namespaces that skips";
            let why = "the webhook configurations cannot be listed";
            cluster.note(GapKind::NotJudged, format!("{what}, since {why}: {error}"));
        }
    }
    // Whether pod-defaults only warns decides which pods pod-security gets to see.
    for policy in all.iter_mut().filter(|it| module(it) != Some(Module::PodDefaults)) {
        policy["spec"]["mode"] = "protect".into();
    }
    // The guards alone would deny no pod, so without pod-security there is nothing to judge by.
    let has_pod_security = all.iter().any(|it| module(it) == Some(Module::PodSecurity));
    Ok(if has_pod_security { all } else { Vec::new() })
}

/// The webhooks show it. A policy server's label only suggests it, since anybody can write a label.
fn find_namespace(live: &[Value], reader: &Reader<'_>, cluster: &mut Cluster<'_>) {
    let own =
        live.iter().filter(|it| it["metadata"]["annotations"][POLICY_NAME_ANNOTATION].is_string());
    let mut services = own.map(|it| &it["webhooks"][0]["clientConfig"]["service"]["namespace"]);
    let known = &mut cluster.options.kubewarden_namespace;
    if let Some(name) = services.find_map(Value::as_str) {
        return name.clone_into(known);
    }
    let kind = ServedKind::built_in("apps", "Deployment");
    let servers = reader.objects(&kind, |it| it.labels(SERVER_LABEL));
    let names = servers.map_ok(|it| text(&it["metadata"]["namespace"]).to_owned());
    let names: BTreeSet<_> = names.try_collect().unwrap_or_default();
    if names.is_empty() || names.contains(known) {
        return;
    }
    let reason = match names.into_iter().exactly_one() {
        Ok(only) => {
            *known = only;
            "which has the only policy servers that were seen"
        }
        Err(_) => "since several other namespaces have policy servers",
    };
    let message =
        format!("Kubewarden runs in {known}, {reason}; if not, give --kubewarden-namespace");
    cluster.note(GapKind::Assumed, message);
}

/// Says where a policy and its webhook differ.
fn compare(policy: &mut Value, live: &[Value], namespaces: &[Value], cluster: &mut Cluster<'_>) {
    let (name, own_namespace) = (title(policy), text(&policy["metadata"]["namespace"]).to_owned());
    let is_its = |it: &&Value| {
        let annotations = &it["metadata"]["annotations"];
        annotations[POLICY_NAME_ANNOTATION] == policy["metadata"]["name"]
            && text(&annotations[POLICY_NAMESPACE_ANNOTATION]) == own_namespace
    };
    // While Kubewarden renames its webhooks, a policy has two.
    let webhooks = live.iter().filter(is_its).flat_map(|it| items(&it["webhooks"]));
    let live = Vec::from_iter(webhooks.map(namespace_selector));
    if live.is_empty() {
        return cluster.warn(Caveat::NoWebhook, None, name);
    }
    let mut asked = namespace_selector(&policy["spec"]);
    if !asked.match_labels.is_empty() {
        if live.iter().any(|it| asked.match_labels.keys().any(|key| it.keys().all(|it| it != key)))
        {
            asked.match_labels.clear();
            let message = format!(
                "{name}: its webhook lacks namespaceSelector.matchLabels, so it is judged without \
                 them; matchExpressions works in every release of Kubewarden"
            );
            cluster.note(GapKind::Assumed, message);
        }
        policy["spec"]["namespaceSelector"] = json!({"matchExpressions": asked.requirements()});
    }
    for metadata in namespaces.iter().map(|namespace| &namespace["metadata"]) {
        let namespace = text(&metadata["name"]);
        let selects = |it: &LabelSelector| it.matches(|key| metadata["labels"][key].as_str());
        let is_meant = (own_namespace.is_empty() || own_namespace == namespace)
            && namespace != cluster.options.kubewarden_namespace;
        if is_meant && selects(&asked) && !live.iter().any(selects) {
            let subject = format!("{namespace} ({name})");
            cluster.warn(Caveat::SkippedByWebhook, Some(namespace), subject);
        }
    }
}

/// The chart puts the mode into a policy's name, followed at most by the policy server.
fn is_twin(protecting: &Value, monitoring: &Value) -> bool {
    let stem = |policy: &Value, mode: &str| {
        let has_mode = policy["spec"]["mode"].as_str().unwrap_or("protect") == mode;
        let stem = title(policy).rsplit_once(&format!("-{mode}"))?.0.to_owned();
        has_mode.then(|| (stem, module(policy)))
    };
    stem(protecting, "protect").is_some_and(|it| stem(monitoring, "monitor") == Some(it))
}

fn module(policy: &Value) -> Option<Module> {
    module_of(text(&policy["spec"]["module"]))
}

fn title(policy: &Value) -> String {
    let [namespace, name] = ["namespace", "name"].map(|key| text(&policy["metadata"][key]));
    if namespace.is_empty() { name.to_owned() } else { format!("{namespace}/{name}") }
}

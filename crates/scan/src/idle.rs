//! Controllers that have no Pod now, so that nothing shows what their next one will be like.

use std::collections::{HashMap, HashSet};
use std::convert::identity;

use itertools::Itertools;
use picket::LabelSelector;
use picket_check::{Gap, GapKind, ObjectName};
use picket_deploy::POLICY_NAME_ANNOTATION;
use picket_deploy::kinds::ADMISSION_GROUP;
use serde_json::Value;

use crate::caveat::Caveat;
use crate::cluster::Cluster;
use crate::object::{items, namespace_selector, text};
use crate::owners::Owners;
use crate::reader::{Reader, ServedKind};

#[derive(Default)]
pub struct Idle {
    /// By UID, each controller's workload, and whether a scale-up may use a denied ReplicaSet.
    controllers: HashMap<String, (ObjectName, bool)>,
    /// The UIDs of the Pods' owners.
    pub with_pods: HashSet<String>,
}

impl Idle {
    pub fn add_controller(&mut self, uid: &str, workload: ObjectName, is_refused: bool) {
        self.controllers.entry(uid.to_owned()).or_insert((workload, false)).1 |= is_refused;
    }

    /// Gives a caveat where the next Pod may be denied. Where a webhook may add a sidecar to it, no
    /// exception is known to be unused.
    pub fn report(
        mut self,
        owners: &Owners,
        reader: &Reader<'_>,
        cluster: &mut Cluster<'_>,
        namespaces: &[Value],
    ) {
        for uid in self.with_pods.iter().flat_map(|uid| owners.lineage(uid)) {
            self.controllers.remove(uid);
        }
        let mut idle =
            self.controllers.into_values().into_group_map_by(|it| it.0.namespace.clone());
        idle.retain(|name, _| {
            cluster.namespaces.get(name).is_some_and(|it| !it.is_system && !it.is_exempt)
        });
        if idle.is_empty() {
            return;
        }
        let kind = ServedKind::built_in(ADMISSION_GROUP, "MutatingWebhookConfiguration");
        let live: Result<Vec<_>, _> = reader.objects(&kind, identity).collect();
        let injectors = Vec::from_iter(live.iter().flatten().flat_map(injectors));
        let unlisted = if live.is_err() {
            ", since mutatingwebhookconfigurations cannot be listed"
        } else {
            ""
        };
        let message = format!(
            "what a webhook may add to the Pods of workloads that have none now{unlisted}; no \
             exception in their namespaces is called unused"
        );
        for metadata in namespaces.iter().map(|namespace| &namespace["metadata"]) {
            let name = text(&metadata["name"]);
            let Some(controllers) = idle.get(name) else { continue };
            let injector =
                injectors.iter().find(|it| it.1.matches(|key| metadata["labels"][key].as_str()));
            if injector.is_some() || live.is_err() {
                cluster.coverage.add(Gap::new(GapKind::NotJudged, &message).hiding(name), None);
            }
            for (workload, is_refused) in controllers {
                let subject = match injector {
                    _ if *is_refused => format!("{workload} (its ReplicaSet would be refused)"),
                    Some((webhook, _)) => format!("{workload} ({webhook} may change it)"),
                    None => continue,
                };
                cluster.warn(Caveat::NoPods, Some(name), subject);
            }
        }
    }
}

/// The name and the namespaces of each webhook that may change Pods, other than Kubewarden's.
fn injectors(configuration: &Value) -> impl Iterator<Item = (&str, LabelSelector)> {
    let is_foreign = configuration["metadata"]["annotations"][POLICY_NAME_ANNOTATION].is_null();
    let takes_pods = |rule: &Value| {
        items(&rule["apiGroups"]).iter().any(|it| matches!(text(it), "" | "*"))
            && items(&rule["resources"]).iter().any(|it| matches!(text(it), "pods" | "*" | "*/*"))
    };
    let all = items(&configuration["webhooks"]).iter();
    all.filter(move |it| is_foreign && items(&it["rules"]).iter().any(takes_pods))
        .map(|it| (text(&it["name"]), namespace_selector(it)))
}

//! Reads the objects of a page.

use std::collections::BTreeMap;

use kube::api::ApiResource;
use picket::LabelSelector;
use picket::pod_security::WORKLOAD_KINDS;
use picket::syntax::split_api_version;
use picket_check::{ObjectName, Requester, pod_creator};
use serde_json::value::RawValue;
use serde_json::{Value, from_str};

/// The kubelet puts this on the Pod by which it shows a static pod in the API.
const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";

/// The object as a client would send it, and apart from that its `status`. The `managedFields` are
/// skipped unparsed, since they are a third of a Pod.
pub fn read(json: &RawValue, resource: &ApiResource) -> serde_json::Result<(Value, Value)> {
    type Fields<'j> = BTreeMap<String, &'j RawValue>;
    let parse = |fields: Fields<'_>| -> serde_json::Result<Value> {
        fields.into_iter().map(|(key, json)| Ok((key, from_str::<Value>(json.get())?))).collect()
    };
    let mut fields: Fields<'_> = from_str(json.get())?;
    let status = from_str(fields.remove("status").map_or("null", RawValue::get))?;
    let mut metadata: Fields<'_> = from_str(fields.remove("metadata").map_or("", RawValue::get))?;
    metadata.remove("managedFields");
    let mut object = parse(fields)?;
    object["apiVersion"] = resource.api_version.as_str().into();
    object["kind"] = resource.kind.as_str().into();
    object["metadata"] = parse(metadata)?;
    Ok((object, status))
}

/// The `namespaceSelector` of a webhook, or of a policy's spec. Without one, all are selected.
pub fn namespace_selector(of: &Value) -> LabelSelector {
    LabelSelector::deserialize(&of["namespaceSelector"]).unwrap_or_default()
}

/// A Pod without the containers of `kubectl debug`, as its successor will be. `None` if it has none.
pub fn undebugged(pod: &Value) -> Option<Value> {
    let mut pod = pod["spec"].get("ephemeralContainers").map(|_| pod.clone())?;
    pod["spec"].as_object_mut()?.remove("ephemeralContainers");
    Some(pod)
}

/// The controller that a rollback to a ControllerRevision would give. Operators keep other things
/// than pod templates in theirs.
pub fn restored(mut revision: Value) -> Option<Value> {
    revision.pointer("/data/spec/template/spec/containers")?;
    let is_daemon = Reference::to_owner_of(&revision).is_some_and(|it| it.kind == "DaemonSet");
    revision["kind"] = if is_daemon { "DaemonSet" } else { "StatefulSet" }.into();
    revision["spec"] = revision["data"]["spec"].take();
    Some(revision)
}

/// Who would create the object again, if that is not an ordinary user.
pub fn creator(object: &Value) -> Option<Requester> {
    let owner = Reference::to_owner_of(object).filter(|_| object["kind"] == "Pod")?;
    if is_static_pod(object) {
        let node = format!("system:node:{}", owner.name);
        return Some(Requester::new(&node, &["system:nodes".into()]));
    }
    // Other groups have a Job or a DaemonSet too, whose controllers have accounts of their own.
    let built_in =
        WORKLOAD_KINDS.iter().find(|it| it.group == owner.group && it.kind == owner.kind);
    pod_creator(built_in?.kind)
}

/// Whether it is the mirror of a pod that a kubelet runs from a file.
pub fn is_static_pod(object: &Value) -> bool {
    object["kind"] == "Pod" && object["metadata"]["annotations"].get(MIRROR_ANNOTATION).is_some()
}

/// Names an object, as an owner reference does.
#[derive(Clone, Debug, Default)]
pub struct Reference {
    pub group: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
}

impl Reference {
    /// The reference to `object` itself.
    pub fn to(object: &Value) -> Self {
        Self::new(object, &object["metadata"])
    }

    /// The controller of `object`, or else its first owner.
    pub fn to_owner_of(object: &Value) -> Option<Self> {
        let owners = items(&object["metadata"]["ownerReferences"]);
        let owner = owners.iter().find(|owner| owner["controller"] == true).or(owners.first())?;
        Some(Self::new(owner, owner))
    }

    pub fn name_in(&self, namespace: &str) -> ObjectName {
        ObjectName { namespace: namespace.into(), kind: self.kind.clone(), name: self.name.clone() }
    }

    fn new(type_: &Value, metadata: &Value) -> Self {
        let group = split_api_version(text(&type_["apiVersion"])).0.to_owned();
        let [kind, name, uid] =
            [&type_["kind"], &metadata["name"], &metadata["uid"]].map(|it| text(it).to_owned());
        Self { group, kind, name, uid }
    }
}

/// Empty for anything but a string.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Empty for anything but a list.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

//! Reads the objects of a page, and says what each is to a scan.

use std::fmt;

use kube::api::ApiResource;
use serde::Deserialize;
use serde::de::{self, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

/// The kubelet puts this on the Pod by which it shows a static pod in the API.
const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";

/// The object as a client would send it: with its type, and without `status` and `managedFields`.
/// Those two are half of a Pod's size.
pub fn read(json: &RawValue, resource: &ApiResource) -> serde_json::Result<Value> {
    let Trimmed(mut object) = serde_json::from_str(json.get())?;
    if !object.contains_key("metadata") {
        return Err(de::Error::missing_field("metadata"));
    }
    object.insert("apiVersion".into(), resource.api_version.as_str().into());
    object.insert("kind".into(), resource.kind.as_str().into());
    Ok(object.into())
}

struct Trimmed(Map<String, Value>);

impl<'de> Deserialize<'de> for Trimmed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Map::new()))
    }
}

impl<'de> Visitor<'de> for Trimmed {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            let value = match key.as_str() {
                "status" | "managedFields" => map.next_value::<IgnoredAny>().map(|_| None)?,
                "metadata" => Some(map.next_value::<Self>()?.0.into()),
                _ => Some(map.next_value()?),
            };
            self.0.extend(value.map(|value| (key, value)));
        }
        Ok(self)
    }
}

/// What an object is to a scan.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Pod,
    /// The mirror of a pod that a kubelet runs from a file.
    StaticPod,
    /// Any object with a pod template that is in use.
    Controller,
    /// A ReplicaSet that is scaled to zero.
    OldRevision,
    FinishedJob,
}

impl Role {
    /// `object` is what [`read`] made of `json`.
    pub fn of(object: &Value, json: &RawValue, resource: &ApiResource) -> Self {
        let is_mirror = || object["metadata"]["annotations"].get(MIRROR_ANNOTATION).is_some();
        match (resource.group.as_str(), resource.kind.as_str()) {
            ("", "Pod") if is_mirror() => Self::StaticPod,
            ("", "Pod") => Self::Pod,
            ("apps", "ReplicaSet") if object["spec"]["replicas"] == 0 => Self::OldRevision,
            ("batch", "Job") if has_finished(json) => Self::FinishedJob,
            _ => Self::Controller,
        }
    }
}

fn has_finished(job: &RawValue) -> bool {
    #[derive(Deserialize)]
    struct Job {
        status: Value,
    }
    serde_json::from_str(job.get()).is_ok_and(|Job { status }| {
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        conditions.any(|it| {
            (it["type"] == "Complete" || it["type"] == "Failed") && it["status"] == "True"
        })
    })
}

/// Names an object, as an owner reference does.
#[derive(Clone, Debug, Default)]
pub struct Reference {
    pub api_version: String,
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
        let owners = object["metadata"]["ownerReferences"].as_array()?;
        let owner = owners.iter().find(|owner| owner["controller"] == true).or(owners.first())?;
        Some(Self::new(owner, owner))
    }

    fn new(type_: &Value, metadata: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        Self {
            api_version: text(&type_["apiVersion"]),
            kind: text(&type_["kind"]),
            name: text(&metadata["name"]),
            uid: text(&metadata["uid"]),
        }
    }

    /// Empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version.rsplit_once('/').map_or("", |(group, _)| group)
    }
}

/// Empty for an object outside namespaces.
pub fn namespace_of(object: &Value) -> &str {
    object["metadata"]["namespace"].as_str().unwrap_or_default()
}

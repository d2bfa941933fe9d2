//! Reads Kubewarden's payload in one pass, since stepping over the object costs as much as reading
//! its pods, and copying the exception sets more than the verdict.
//!
//! A payload with any fault is left to [`evaluate`](crate::evaluate), which names it if it matters.

use serde::Deserialize;
use serde::de::{Error, MapAccess};
use serde_json::value::RawValue;

use super::settings::PodSecurity;
use super::templates::{Template, Walk, built_in_route};
use crate::split::{Split, Taker};
use crate::{GroupKind, Operation, Request, decode};

/// The parts of a payload that its request and its settings then lack. By default there are none.
#[derive(Default)]
pub(super) struct ReadAhead<'a> {
    /// The pods of the new object. Empty if they are yet to be read from the request.
    pub pods: Vec<Template<'a>>,
    pub text: ObjectText<'a>,
    /// The settings' `exceptionSets`.
    pub sets: Option<&'a RawValue>,
}

/// The rest of the payload, from the start of an object that was read ahead.
#[derive(Clone, Copy, Default)]
pub(super) struct ObjectText<'a>(Option<&'a str>);

impl<'a> ObjectText<'a> {
    /// Gives the request its object as text, which takes another pass over that.
    pub fn restore(self, request: &mut Request<'a>) {
        if let (Some(text), None) = (self.0, request.object) {
            let mut reader = serde_json::Deserializer::from_str(text);
            request.object = Option::deserialize(&mut reader).unwrap_or_default();
        }
    }
}

#[derive(Deserialize)]
#[serde(remote = "Self", bound(deserialize = "'de: 'a"))]
struct Payload<'a> {
    request: Split<Workload<'a>, Request<'a>>,
    settings: Option<Split<Sets<'a>, PodSecurity>>,
}

from_objects_only!(Payload<'a>);

pub(super) fn read(payload: &str) -> Option<(Box<PodSecurity>, Box<Request<'_>>, ReadAhead<'_>)> {
    let Payload { request: Split(workload, mut request), settings } =
        decode::parse(payload).ok()?;
    let (Workload { kind, object_key, mut pods }, Split(Sets(sets), policy)) =
        (workload, settings.unwrap_or_default());
    request.kind = kind?;
    request.check().ok()?;
    let after_key = object_key.map(|key| &payload[key.as_ptr().addr() - payload.as_ptr().addr()..]);
    let text = ObjectText(after_key.and_then(|it| it.split_once(':')).map(|(_, text)| text));
    // Whether a missing spec is a fault depends on the kind and the policy.
    if pods.iter().any(|it| it.pod.spec.is_none()) {
        pods.clear();
    }
    if pods.is_empty() || request.operation != Operation::Create {
        text.restore(&mut request);
    }
    Some((policy, request, ReadAhead { pods, text, sets }))
}

/// Kubewarden sorts keys, so a request's `kind` comes before its `object`.
#[derive(Default)]
struct Workload<'a> {
    kind: Option<GroupKind<'a>>,
    /// The key `object` in the payload, if its value was taken.
    object_key: Option<&'a str>,
    pods: Vec<Template<'a>>,
}

impl<'de: 'a, 'a> Taker<'de> for Workload<'a> {
    fn take<A: MapAccess<'de>>(&mut self, key: &'de str, map: &mut A) -> Result<bool, A::Error> {
        match (key, &self.kind, self.object_key) {
            ("kind", None, _) => self.kind = Some(map.next_value()?),
            ("object", Some(kind), None) => {
                let Some(route) = built_in_route(kind) else { return Ok(false) };
                self.object_key = Some(key);
                map.next_value_seed(Walk::new(route, &mut self.pods))?;
            }
            ("kind" | "object", ..) => return Err(A::Error::custom("is out of place")),
            _ => return Ok(false),
        }
        Ok(true)
    }
}

#[derive(Default)]
struct Sets<'a>(Option<&'a RawValue>);

impl<'de: 'a, 'a> Taker<'de> for Sets<'a> {
    fn take<A: MapAccess<'de>>(&mut self, key: &'de str, map: &mut A) -> Result<bool, A::Error> {
        let is_taken = key == "exceptionSets";
        if is_taken {
            self.0 = map.next_value()?;
        }
        Ok(is_taken)
    }
}

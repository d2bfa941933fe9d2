//! pod-defaults: makes a pod's fixes at admission, for pods whose manifests are not yours to edit.

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::fix::{Change, Fix, apply_fixes};
use super::fixer::fixes;
use super::pod::{Container, Pod};
use super::rating::{Rating, Standing};
use super::settings::PodSecurity;
use super::templates::Template;
use super::update::new_ephemeral_containers;
use crate::metadata::Metadata;
use crate::request::Side;
use crate::verdict::bounded_warnings;
use crate::{FieldError, Operation, Policy, Request, Verdict, decode};

/// Marks the API server's copy of a static pod. Changing the copy would not change what runs.
const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";

/// Fills in the unset fields that `restricted` asks for, where that is unlikely to break the pod. It
/// takes pod-security's settings, so that it knows what is excused or exempt.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(transparent)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct PodDefaults(pub PodSecurity);

impl Policy for PodDefaults {
    type Object<'a> = &'a RawValue;

    fn check(&self) -> Result<(), FieldError> {
        self.0.check_settings()
    }

    fn read_for<'de, D: Deserializer<'de>>(namespace: &str, settings: D) -> Result<Self, D::Error> {
        PodSecurity::read_for(namespace, settings).map(Self)
    }

    fn decide(&self, request: &Request<'_>) -> Result<Verdict, FieldError> {
        let is_debugging = match (request.operation, &*request.sub_resource) {
            (Operation::Create, "") => false,
            (Operation::Update, "ephemeralcontainers") => true,
            _ => return Ok(Verdict::allow()),
        };
        if !request.kind.is("", "Pod") || self.0.exempt.request(request).is_some() {
            return Ok(Verdict::allow());
        }
        let fixes = self.fixes(request, is_debugging)?;
        if fixes.is_empty() || is_mirror(request)? {
            return Ok(Verdict::allow());
        }
        let mutated_object = Some(request.read(Side::New, |object| apply_fixes(object, &fixes))?);
        let warnings = bounded_warnings(fixes.iter().map(warning), Vec::new(), |count| {
            format!("pod-defaults filled in {count} more")
        });
        Ok(Verdict { mutated_object, warnings, ..Verdict::allow() })
    }
}

impl PodDefaults {
    fn fixes(&self, request: &Request<'_>, is_debugging: bool) -> Result<Vec<Fix>, FieldError> {
        let read = |side: Side| request.read(side, |object| decode::parse::<Pod<'_>>(object.get()));
        let templates = [Template { path: Vec::new(), pod: read(Side::New)? }];
        let entries = || self.0.entries_in(&request.namespace);
        let mut findings = Rating::new(&self.0, &templates, Standing::Denies, &entries).findings;
        if is_debugging {
            let new = new_ephemeral_containers(templates[0].pod.spec(), read(Side::Old)?.spec());
            let is_new = |it: Container<'_>| {
                new.binary_search_by_key(&it.position(), Container::position).is_ok()
            };
            findings.retain(|it| it.violation.container.is_some_and(is_new));
        }
        let mut fixes: Vec<Fix> = fixes(&findings, !is_debugging).into_iter().flatten().collect();
        fixes.retain(|fix| fix.class.is_default());
        // The findings that share the pod's seccomp profile stand together.
        fixes.dedup();
        Ok(fixes)
    }
}

fn is_mirror(request: &Request<'_>) -> Result<bool, FieldError> {
    // Searching the text first spares nearly every pod a second reading.
    let is_possible = request.object.is_some_and(|object| object.get().contains("config.mirror"));
    Ok(is_possible && Metadata::of(request, Side::New)?.annotation(MIRROR_ANNOTATION).is_some())
}

fn warning(fix: &Fix) -> String {
    let (path, value) = (&fix.path, fix.change.to_json());
    match fix.change {
        Change::Set(_) => format!("pod-defaults set {path} to {value}"),
        Change::Append(_) => format!("pod-defaults added {value} to {path}"),
    }
}

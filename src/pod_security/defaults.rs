//! pod-defaults: makes a pod's fixes at admission, for pods whose manifests are not yours to edit.

use serde::Deserialize;

use super::fix::{Fix, json_edits};
use super::fixer::fixes;
use super::payload::{self, ReadAhead};
use super::pod::{Place, Pod, PodSpec};
use super::rating::{Rating, Standing};
use super::settings::PodSecurity;
use super::templates::Template;
use super::update::is_new_debugger;
use crate::edit::{Edit, edit, quoted};
use crate::quote::printable;
use crate::request::Side;
use crate::verdict::{bounded_warnings, while_they_fit};
use crate::{
    Cluster, FieldError, FieldPath, Operation, Policy, Request, Step, Verdict, decode, path,
};

/// On a Pod that pod-defaults has changed. Its value names the fields, for people to read.
pub const DEFAULTED_ANNOTATION: &str = "picket/defaulted";
const LONGEST_RECORD: usize = 2048;
const LONGEST_NAME: usize = 63;
/// The API server refuses a pod with more than 256 KiB of annotations. A smaller pod has room for ours.
const LARGEST_ANNOTATED_POD: usize = 253 * 1024;

/// Fills in the unset fields that `restricted` asks for, where that is unlikely to break the pod. It
/// takes pod-security's settings, so that it knows what is excused or exempt.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(transparent)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct PodDefaults(pub PodSecurity);

impl Policy for PodDefaults {
    fn check(&self) -> Result<(), FieldError> {
        self.0.check_settings()
    }

    fn decide(&self, request: &Request<'_>, _: &dyn Cluster) -> Result<Verdict, FieldError> {
        decide(&self.0, &mut request.clone(), ReadAhead::default())
    }

    fn decide_payload(payload: &str, _: &dyn Cluster) -> Option<Result<Verdict, FieldError>> {
        let (policy, mut request, ahead) = payload::read(payload)?;
        Some(decide(&policy, &mut request, ahead))
    }
}

fn decide<'a>(
    policy: &PodSecurity,
    request: &mut Request<'a>,
    ReadAhead { mut pods, text, sets }: ReadAhead<'a>,
) -> Result<Verdict, FieldError> {
    let is_debugging = match (request.operation, &*request.sub_resource) {
        (Operation::Create, "") => false,
        (Operation::Update, "ephemeralcontainers") => true,
        _ => return Ok(Verdict::allow()),
    };
    if !request.kind.is("", "Pod")
        || policy.exempt.request(request).is_some()
        || policy.only_warns_in(&request.namespace)
    {
        return Ok(Verdict::allow());
    }
    if pods.is_empty() {
        pods.push(Template::at_root(request.read(Side::New, decode::parse)?));
    }
    let entries = || policy.entries_in(&request.namespace, sets);
    let mut rating = Rating::new(policy, &pods, Standing::Denies, false, &entries);
    if is_debugging {
        let old: Pod<'_> = request.read(Side::Old, decode::parse)?;
        let is_new = is_new_debugger(old.spec());
        rating.findings.retain(|it| it.violation.container.is_some_and(&is_new));
    }
    let fixes = fixes(&rating.findings, !is_debugging).into_iter().flatten();
    let fixes = Vec::from_iter(fixes.filter(|fix| fix.class.is_default()));
    // Changing the API server's copy of a static pod would not change what runs.
    if fixes.is_empty() || pods[0].pod.is_mirror() {
        return Ok(Verdict::allow());
    }
    let mut edits = json_edits(&fixes);
    let warnings = warnings(&edits, &fixes);
    text.restore(request);
    let mutated_object = request.read(Side::New, |object| {
        // The API server keeps a running pod's metadata when it gains a debug container.
        if !is_debugging && object.len() < LARGEST_ANNOTATED_POD {
            let record = quoted(&record(&edits, pods[0].pod.spec()));
            let path = path!["metadata", "annotations", DEFAULTED_ANNOTATION];
            edits.push((path, Edit::Set(record)));
        }
        edit(object, &edits)
    })?;
    Ok(Verdict { warnings, ..Verdict::mutate(mutated_object) })
}

/// In monitor mode the host drops the changes and passes these on, and a module cannot tell its mode.
fn warnings(edits: &[(FieldPath, Edit)], fixes: &[Fix]) -> Vec<String> {
    const START: &str = "in protect mode, pod-defaults";
    let changes = edits.iter().map(|(path, edit)| match edit {
        Edit::Set(value) => format!("{START} sets {path} to {value}"),
        Edit::Append(value) => format!("{START} adds {value} to {path}"),
        Edit::Remove => format!("{START} removes {path}"),
    });
    let mut risks = Vec::from_iter(fixes.iter().filter_map(Fix::risk));
    risks.dedup();
    let risks = risks.iter().map(|risk| ["with these defaults, ", risk].concat());
    bounded_warnings(changes, risks.collect(), |count| format!("{START} fills in {count} more"))
}

/// Such as `container app: capabilities.add, capabilities.drop; pod: seccompProfile.type`. It has
/// the containers' names, since a sidecar that is injected later can shift their positions.
fn record(edits: &[(FieldPath, Edit)], spec: &PodSpec<'_>) -> String {
    let mut last_holder = None;
    let parts = edits.iter().map(|(path, _)| {
        let (holder, field) = match &path[1..] {
            [Step::Key(list), Step::Index(index), _, field @ ..] => (Some((list, *index)), field),
            of_pod => (None, &of_pod[1..]),
        };
        let start = match (last_holder.replace(holder) == Some(holder), holder) {
            (true, _) => ", ".to_owned(),
            (false, None) => "; pod: ".to_owned(),
            (false, Some((list, index))) => {
                let place = Place::OF_CONTAINERS.into_iter().find(|it| it.list_key() == list);
                let name = place.map_or("", |place| &spec.list(place)[index].name);
                format!("; container {}: ", printable(name, LONGEST_NAME))
            }
        };
        format!("{start}{}", FieldPath(field.to_vec()))
    });
    let parts = while_they_fit(parts, LONGEST_RECORD);
    let rest = if parts.len() < edits.len() { "; and more" } else { "" };
    [parts.concat().trim_start_matches("; "), rest].concat()
}

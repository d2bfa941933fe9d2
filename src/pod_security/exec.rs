//! The guard on `exec` and `attach`: a shell in an excused container has all of its privileges.

use super::exceptions::Entry;
use super::pod::{Container, Place, PodSpec};
use super::rating::{Rating, Standing};
use super::settings::PodSecurity;
use super::templates::Template;
use super::{notes, sender};
use crate::quote::printable;
use crate::request::Side;
use crate::verdict::LONGEST_WARNING;
use crate::{Cluster, FieldError, Operation, Request, Text, Verdict, decode, syntax};

views! {
    /// A `PodExecOptions` or a `PodAttachOptions`.
    struct Options<'a> {
        container: Text<'a>,
    }
}

/// Whether the request connects to a process in a Pod.
pub(super) fn is_exec(request: &Request<'_>) -> bool {
    request.operation == Operation::Connect
        && request.kind.group.is_empty()
        && matches!(&*request.sub_resource, "exec" | "attach")
}

pub(super) fn decide(
    policy: &PodSecurity,
    request: &Request<'_>,
    cluster: &dyn Cluster,
    entries: Vec<Entry<'_>>,
) -> Result<Verdict, FieldError> {
    let mut deployers = entries.iter().filter_map(|entry| entry.deployers());
    if policy.exempt.request(request).is_some() || deployers.all(|it| it.names(&request.user)) {
        return Ok(Verdict::allow());
    }
    let options: Options<'_> = request.read(Side::New, decode::parse)?;
    // The host puts the name into a URL as it is.
    syntax::DNS_SUBDOMAIN.exact("name", &request.name)?;
    let json = cluster.pod(&request.namespace, &request.name);
    let pod = json.as_deref().map_err(String::clone);
    let templates = match pod.and_then(|it| decode::parse(it).map_err(|error| error.to_string())) {
        Ok(pod) => [Template::at_root(pod)],
        Err(why) => {
            let text = format!("cannot tell whether the pod uses a set that has deployers: {why}");
            return Ok(Verdict::deny(printable(&text, LONGEST_WARNING)));
        }
    };
    let mut rating = Rating::new(policy, &templates, Standing::Denies, true, &|| entries.clone());
    let alone = confined(templates[0].pod.spec(), &options.container);
    rating.findings.retain(|it| {
        let apart = it.violation.container.zip(alone);
        it.is_excusable() && apart.is_none_or(|(own, target)| own.position() == target.position())
    });
    let refusals = sender::withhold(&mut rating, &request.user, cluster, Standing::Denies);
    if refusals.is_empty() {
        return Ok(Verdict::noting("excused", notes::excused(&rating)));
    }
    let start = [&request.sub_resource, " would give access to what an exception excuses"].concat();
    let warnings = [vec![start], refusals].concat();
    Ok(Verdict::deny_with(warnings.join("; "), "", warnings))
}

/// The container of this name, if a shell there sees no other's processes. A debug container may
/// share those of its target, and one that is not there yet may be anything.
fn confined<'p>(spec: &'p PodSpec<'p>, name: &str) -> Option<Container<'p>> {
    let container = match (name, spec.list(Place::Regular)) {
        ("", [_]) => spec.containers_in(Place::Regular).next(),
        _ => spec.all_containers().find(|it| it.name() == name),
    };
    container.filter(|it| it.place != Place::Ephemeral && !spec.shares_processes())
}

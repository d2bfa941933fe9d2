//! Joins what a policy says of an object and of its Pods.

use std::collections::BTreeSet;

use picket::pod_security::{self, Standing};
use picket::{FieldError, FieldPath, path};

use crate::policy::{Policy, Response};
use crate::report::{Enforcer, Excused, Finding, NoException, Outcome};
use crate::server::object::Object;
use crate::server::pods::TemplatePod;

pub(crate) fn join(
    object: &Object,
    policy: &Policy,
    own: Response,
    pods: Vec<(&TemplatePod, Response)>,
) -> Outcome {
    let own_message = objection(&own);
    let mut pod_messages = pods.iter().map(|(_, response)| objection(response));
    let pod_message = pod_messages.find(|message| !message.is_empty()).unwrap_or_default();
    let is_own = own.is_refused || !own.verdict.is_allowed() || pod_message.is_empty();
    let root = path![];
    let of_pods = pods.iter().map(|(pod, response)| (&pod.template, response));
    let unreadable = [(&root, &own)].into_iter().chain(of_pods).find_map(|(prefix, response)| {
        // The error's first step leads from the request to the object.
        let path = response.verdict.unreadable.as_ref()?.path.get(1..)?;
        Some(prefix.join(&FieldPath(path.to_vec())))
    });
    let mut outcome = Outcome {
        policy: policy.name.clone(),
        module: policy.kind,
        enforcer: policy.enforcer,
        mode: policy.mode,
        allowed: !own.is_refused && pods.iter().all(|(_, response)| !response.is_refused),
        field: unreadable.unwrap_or_else(|| path!["metadata", "name"]),
        message: if is_own { own_message.clone() } else { pod_message.clone() },
        pod_message: if pod_message == own_message { String::new() } else { pod_message },
        change: own.change.clone(),
        pod_change: pods.iter().find_map(|(_, response)| response.change.clone()),
        ..about(object)
    };
    let (has_pods, mut seen) = (!pods.is_empty(), BTreeSet::new());
    let pods = pods.into_iter().map(|(it, response)| (&it.pod, &it.template, response));
    for (judged, prefix, response) in [(object, &root, own)].into_iter().chain(pods) {
        outcome.assumptions.extend(response.assumptions);
        // A Pod repeats most warnings of its controller, with other paths.
        if outcome.warnings.is_empty() {
            outcome.warnings = response.verdict.warnings;
        }
        for finding in response.findings {
            let (field, is_excused) =
                (prefix.join(&finding.path), finding.standing == Standing::Excused);
            if matches!(finding.standing, Standing::Exempt | Standing::Defaulted)
                || has_pods && !seen.insert((finding.control, field.clone(), is_excused))
            {
                continue;
            }
            if is_excused {
                let pod_security::Finding { control, container, value, excusing: by, .. } = finding;
                outcome.excused.push(Excused { control, container, field, value, by });
            } else {
                outcome.findings.push(in_manifest(finding, field, judged, prefix, policy));
            }
        }
    }
    outcome.findings.shrink_to_fit();
    outcome.assumptions.sort_unstable();
    outcome.assumptions.dedup();
    outcome
}

/// The API server's refusal of an object that is not valid.
pub(crate) fn invalid(object: &Object, error: FieldError) -> Outcome {
    Outcome {
        policy: "the API server".into(),
        enforcer: Enforcer::Validation,
        message: format!("the object is invalid: {error}"),
        field: error.path,
        ..about(object)
    }
}

fn about(object: &Object) -> Outcome {
    Outcome {
        api_version: object.value()["apiVersion"].as_str().unwrap_or_default().to_owned(),
        kind: object.gvk.kind.clone(),
        namespace: object.namespace().to_owned(),
        is_namespace_assumed: !object.names_namespace,
        name: object.written_name.clone(),
        ..Outcome::default()
    }
}

fn objection(Response { verdict, .. }: &Response) -> String {
    verdict.denial.clone().unwrap_or_else(|| verdict.warnings.join("; "))
}

/// `finding` is about `judged`, which the manifest has at `prefix`.
fn in_manifest(
    finding: pod_security::Finding,
    field: FieldPath,
    judged: &Object,
    prefix: &FieldPath,
    policy: &Policy,
) -> Finding {
    let defaulted = judged.defaulted.get(&finding.path);
    Finding {
        control: finding.control,
        container: finding.container,
        field,
        field_name: finding.field,
        derived_from: defaulted.map(|field| prefix.join(&field.origin)),
        file: None,
        source: None,
        value: finding.value,
        remedy: defaulted.map_or(finding.remedy, |field| field.remedy),
        pod_only: !prefix.is_empty(),
        lacks: finding.lacks,
        image: finding.image,
        fix: finding.fix.map(|fix| fix.under(prefix)),
        near_misses: finding.near_misses,
        exception: match policy.enforcer {
            Enforcer::Policy => finding.suggestion.map_err(NoException::Unnameable),
            _ => Err(NoException::PodSecurityLabel),
        },
    }
}

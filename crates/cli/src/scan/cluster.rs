//! Scans one cluster: its namespaces, its policies, and then its workloads.

use std::collections::BTreeSet;

use picket::pod_security::WORKLOAD_KINDS;
use picket_check::{Judge, Policies};
use picket_cluster::{Error, Target};

use super::basis::{self, Basis};
use super::namespaces::Row;
use super::plan::Plan;
use super::reader::{Reader, Served};
use super::survey::Survey;
use super::tally::Tally;

/// Scans the cluster of a context, or else the current one.
pub fn survey(plan: &Plan<'_>, context: Option<&str>) -> Survey {
    let mut survey = Survey {
        context: context.unwrap_or_default().to_owned(),
        basis: Basis::of_flags(plan.flags).unwrap_or_default(),
        ..Survey::default()
    };
    let outcome = Target::find(context).and_then(|target| {
        (survey.context, survey.server) = (target.context().into(), Some(target.server()));
        read(plan, &target, &mut survey)
            .map_err(|error| Error::new(format!("cannot read {}: {error}", target.server())))
    });
    if let Err(error) = outcome {
        survey.fail(error.to_string());
    }
    survey
}

/// The error is for a cluster that gives no answer at all.
fn read(plan: &Plan<'_>, target: &Target, survey: &mut Survey) -> Result<(), Error> {
    let reader = Reader::new(target, plan.timeout, plan.namespaces)?;
    let namespaces = match reader.namespaces() {
        Err(error) if error.is_forbidden() => {
            survey.fail(format!("cannot list namespaces: {error}"));
            Vec::new()
        }
        namespaces => namespaces?,
    };
    let installed = match Basis::of_flags(plan.flags) {
        Some(_) => None,
        None => basis::installed(&reader, plan.flags).unwrap_or_else(|messages| {
            messages.into_iter().for_each(|message| survey.fail(message));
            None
        }),
    };
    if installed.is_some() {
        survey.basis = Basis::Installed;
    }
    let policies = installed.as_ref().unwrap_or(plan.what_if);
    let profiles =
        policies.pod_security().map(|(name, it)| (name.into(), it.profile().to_string()));
    survey.profiles = profiles.collect();
    let mut judge = Judge::new(policies, plan.options);
    namespaces.iter().for_each(|namespace| judge.learn(namespace));
    let rows = namespaces.into_iter().map(|namespace| Row::new(&namespace, &judge, policies));
    let rows = rows.map(|row| (row.name.clone(), row)).collect();

    let kinds = kinds_to_list(&reader, policies, survey);
    let mut tally = Tally::new(plan, judge, policies, rows, survey);
    reader.stream(&kinds, |kind, page| tally.add_page(kind, page));
    tally.follow_owners(&reader);
    tally.finish();
    Ok(())
}

/// Owners come before what they own, so that each finding is kept once, and in its template.
fn kinds_to_list(reader: &Reader<'_>, policies: &Policies, survey: &mut Survey) -> Vec<Served> {
    let custom = policies.pod_security().flat_map(|(_, module)| module.workloads.iter());
    let mut kinds = Vec::new();
    for (group, kind) in custom.map(|it| (&it.group, &it.kind)).collect::<BTreeSet<_>>() {
        match reader.served(group, |name| name == kind) {
            Ok(served) => kinds.extend(served),
            Err(error) => survey.fail(format!("cannot look up {kind} in {group}: {error}")),
        }
    }
    // A PodTemplate runs nothing, and the view role may not list it.
    let built_in = WORKLOAD_KINDS.iter().filter(|it| it.kind != "PodTemplate");
    kinds.extend(built_in.map(|it| Served::built_in(it.group, it.kind, it.resource)));
    kinds
        .sort_by_key(|it| (it.is("", "Pod"), it.is("apps", "ReplicaSet") || it.is("batch", "Job")));
    kinds
}

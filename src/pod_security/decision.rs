//! Takes one request to its verdict.

use std::ops::ControlFlow::{self, Break, Continue};

use serde_json::value::RawValue;

use super::exceptions::Entry;
use super::fixer::fixes;
use super::ignored::{self, IgnoredField};
use super::payload::{self, ReadAhead};
use super::pod::Pod;
use super::profile::Level;
use super::rating::{Rating, Standing};
use super::settings::{Controllers, PodSecurity};
use super::templates::{self, Template};
use super::{exec, notes, sender, text, update};
use crate::request::Side;
use crate::{Cluster, FieldError, Operation, Policy, Request, Verdict};

/// The subresources of a Pod that cannot change what it runs. Any other is judged as a whole Pod.
const HARMLESS_SUBRESOURCES: [&str; 8] =
    ["exec", "attach", "binding", "eviction", "log", "portforward", "proxy", "status"];

impl Policy for PodSecurity {
    fn check(&self) -> Result<(), FieldError> {
        self.check_settings()
    }

    fn decide(&self, request: &Request<'_>, cluster: &dyn Cluster) -> Result<Verdict, FieldError> {
        Ok(decide(self, request, cluster, ReadAhead::default()))
    }

    fn decide_payload(payload: &str, cluster: &dyn Cluster) -> Option<Result<Verdict, FieldError>> {
        let (policy, request, ahead) = payload::read(payload)?;
        Some(Ok(decide(&policy, &request, cluster, ahead)))
    }
}

fn decide(
    policy: &PodSecurity,
    request: &Request<'_>,
    cluster: &dyn Cluster,
    ahead: ReadAhead<'_>,
) -> Verdict {
    let sets = ahead.sets;
    match Case::open(policy, request, Some(cluster), ahead) {
        Break(verdict) => verdict,
        Continue(case) => case.judge(&|| policy.entries_in(&request.namespace, sets)).0,
    }
}

/// A request that writes pods or pod templates.
pub(super) struct Case<'r> {
    policy: &'r PodSecurity,
    request: &'r Request<'r>,
    /// Without one, every sender is a deployer.
    cluster: Option<&'r dyn Cluster>,
    routes: Vec<&'r str>,
    is_pod: bool,
    /// The ground on which the whole request is exempt.
    exempt: Option<&'static str>,
    /// The pods to judge.
    pub pods: Vec<Template<'r>>,
}

impl<'r> Case<'r> {
    /// Reads the request's pods, or gives the verdict at once if it has none that can be judged.
    pub fn open(
        policy: &'r PodSecurity,
        request: &'r Request<'r>,
        cluster: Option<&'r dyn Cluster>,
        ahead: ReadAhead<'r>,
    ) -> ControlFlow<Verdict, Self> {
        if policy.level == Level::Privileged {
            return Break(Verdict::allow());
        }
        if let Some(cluster) = cluster.filter(|_| exec::is_exec(request)) {
            let entries = policy.entries_in(&request.namespace, ahead.sets);
            let mut verdict =
                exec::decide(policy, request, cluster, entries).unwrap_or_else(Verdict::unreadable);
            verdict.denial.take_if(|_| policy.only_warns_in(&request.namespace));
            return Break(verdict);
        }
        let (is_pod, routes) = (request.kind.is("", "Pod"), policy.routes(&request.kind));
        let is_in_scope = if is_pod {
            !HARMLESS_SUBRESOURCES.contains(&&*request.sub_resource)
        } else {
            request.sub_resource.is_empty() && policy.controllers != Controllers::Ignore
        };
        if !is_in_scope || !request.is_write() || routes.is_empty() {
            return Break(Verdict::allow());
        }
        let exempt = policy.exempt.request(request);
        let case = Self { policy, request, cluster, routes, is_pod, exempt, pods: Vec::new() };
        match (case.changed_pods(ahead.pods), exempt) {
            (Ok(pods), _) => Continue(Self { pods, ..case }),
            (Err(_), Some(ground)) => Break(Verdict::noting("exempt", Some(ground.to_owned()))),
            (Err(error), None) if case.objection() == Standing::Warns => {
                Break(Verdict { denial: None, ..Verdict::unreadable(error) })
            }
            (Err(error), None) => Break(Verdict::unreadable(error)),
        }
    }

    /// The verdict, and the rating behind it. `entries` gives the exceptions to try.
    pub fn judge<'c>(&'c self, entries: &dyn Fn() -> Vec<Entry<'c>>) -> (Verdict, Rating<'c>) {
        let Self { policy, request, .. } = *self;
        let unexcused = if self.exempt.is_some() { Standing::Exempt } else { self.objection() };
        let mut rating = Rating::new(policy, &self.pods, unexcused, false, entries);
        if policy.pod_defaults && !self.is_pod && !policy.only_warns_in(&request.namespace) {
            let fixes = fixes(&rating.findings, true);
            for (finding, fix) in rating.findings.iter_mut().zip(fixes) {
                if fix.is_ok_and(|fix| fix.class.is_default()) {
                    finding.standing = Standing::Defaulted;
                }
            }
        }
        let mut used = rating.findings.iter().flat_map(|finding| &finding.entries);
        let refusals = match self.cluster {
            Some(cluster)
                if used.any(|it| it.deployers().is_some()) && !self.is_judged_already() =>
            {
                sender::withhold(&mut rating, &request.user, cluster, self.objection())
            }
            _ => Vec::new(),
        };
        (self.verdict(&rating, refusals), rating)
    }

    /// The fields that have no effect, in the pods that are not exempt.
    pub fn ignored_fields(&self) -> Vec<IgnoredField> {
        let is_exempt = |pod| self.exempt.is_some() || self.policy.exempt.runtime_class(pod);
        self.pods.iter().filter(|it| !is_exempt(&it.pod)).flat_map(ignored::fields).collect()
    }

    /// The standing of a finding that is not excused.
    fn objection(&self) -> Standing {
        let only_warns = (!self.is_pod && self.policy.controllers == Controllers::Warn)
            || self.policy.only_warns_in(&self.request.namespace);
        if only_warns { Standing::Warns } else { Standing::Denies }
    }

    /// The pods to judge: none if the request is an update that changes nothing that counts. Such an
    /// update starts no new kind of pod, so an old workload can still be scaled or deleted. Any other
    /// is judged as a whole: its rollout would replace running pods by ones that are refused.
    fn changed_pods(&self, read_ahead: Vec<Template<'r>>) -> Result<Vec<Template<'r>>, FieldError> {
        let is_update = self.request.operation == Operation::Update;
        let is_enforced = !self.is_pod && self.policy.controllers == Controllers::Deny;
        // Kubewarden writes equal JSON as equal text.
        if is_update && is_enforced && self.has_templates(|new, old| new == old)? {
            return Ok(Vec::new());
        }
        let read = |side| self.request.read(side, Pod::with_spec);
        let pods = match (read_ahead.is_empty(), self.is_pod) {
            (false, _) => read_ahead,
            (true, true) => vec![Template::at_root(read(Side::New)?)],
            (true, false) => {
                self.request.read(Side::New, |it| templates::pods(it, &self.routes))?
            }
        };
        let is_same = is_update
            && self.is_pod
            && !update::is_significant(pods[0].pod.spec(), read(Side::Old)?.spec());
        Ok(if is_same { Vec::new() } else { pods })
    }

    /// Whether the pods were judged when a deployer wrote them. Only a controller's creations count,
    /// since its update can roll a template back for whoever asks with an annotation.
    fn is_judged_already(&self) -> bool {
        match self.request.operation {
            Operation::Create => sender::repeats_judged(&self.request.user),
            _ => !self.is_pod && self.has_templates(update::is_restart) == Ok(true),
        }
    }

    /// Whether the new and the old object have their templates in the same places, and each `is_alike`.
    fn has_templates(&self, is_alike: fn(&str, &str) -> bool) -> Result<bool, FieldError> {
        let of =
            |side| self.request.read(side, |it| templates::find::<&RawValue>(it, &self.routes));
        let (new, old) = (of(Side::New)?, of(Side::Old)?);
        let mut pairs = new.iter().zip(&old);
        Ok(new.len() == old.len()
            && pairs
                .all(|(new, old)| new.path == old.path && is_alike(new.pod.get(), old.pod.get())))
    }

    fn verdict(&self, rating: &Rating<'_>, refusals: Vec<String>) -> Verdict {
        let ignored = ignored::warnings(&self.ignored_fields());
        if rating.findings.is_empty() {
            return Verdict { warnings: ignored, ..Verdict::allow() };
        }
        let objections = rating.with(self.objection());
        let reasons = [notes::near_misses(rating, self.objection()), refusals].concat();
        let warnings = notes::warnings(&objections, [&reasons[..], &ignored].concat());
        if !objections.is_empty() && self.objection() == Standing::Denies {
            let denial = text::denial(self.policy.profile(), &objections);
            // An event shows the message and no warning, so the message must give the reasons too.
            let ending = String::from_iter(reasons.iter().flat_map(|reason| ["; ", reason]));
            return Verdict::deny_with(denial, &ending, warnings);
        }
        let verdict = match notes::excused(rating) {
            None if !rating.with(Standing::Exempt).is_empty() => {
                Verdict::noting("exempt", Some(self.exempt.unwrap_or("runtimeClass").to_owned()))
            }
            note => Verdict::noting("excused", note),
        };
        Verdict { warnings, ..verdict }
    }
}

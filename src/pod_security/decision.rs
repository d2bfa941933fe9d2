//! Takes one request to its verdict.

use std::cell::Cell;

use serde::Deserializer;
use serde_json::value::RawValue;

use super::exceptions::{Entry, Index};
use super::finding::{self, Explanation, Finding};
use super::fixer::fixes;
use super::profile::Level;
use super::rating::{Rating, Standing};
use super::sender::{Sender, repeats_judged};
use super::settings::{Controllers, PodSecurity};
use super::templates::{Template, WorkloadView};
use super::{exec, ignored, notes, sent_settings, text, update};
use crate::cluster::Offline;
use crate::request::Side;
use crate::{Cluster, FieldError, Operation, Policy, Request, Verdict};

/// The subresources of a Pod that cannot change what it runs. Any other is judged as a whole Pod.
const HARMLESS_SUBRESOURCES: [&str; 8] =
    ["exec", "attach", "binding", "eviction", "log", "portforward", "proxy", "status"];

type PodRequest<'a> = Request<'a, WorkloadView<'a>>;
/// Picks the exceptions to try on some pods in a namespace.
type Select<'s, 'p> = &'s dyn Fn(&[Template<'_>]) -> Vec<Entry<'p>>;

impl Policy for PodSecurity {
    type Object<'a> = WorkloadView<'a>;

    fn check(&self) -> Result<(), FieldError> {
        self.check_settings()
    }

    fn read_for<'de, D: Deserializer<'de>>(namespace: &str, settings: D) -> Result<Self, D::Error> {
        sent_settings::read(namespace, settings)
    }

    fn decide(
        &self,
        request: &PodRequest<'_>,
        cluster: &impl Cluster,
    ) -> Result<Verdict, FieldError> {
        let select: Select<'_, '_> = &|_| self.entries_in(&request.namespace);
        self.decide_and_rate(request, select, Some(cluster), &mut Vec::new()).map(|it| it.0)
    }
}

impl PodSecurity {
    /// The verdict of [`Policy::review`], and every finding behind it, excused ones included.
    pub fn explain(&self, request: Request<'_>) -> (Verdict, Vec<Finding>) {
        let Explanation { verdict, findings, .. } = self.explain_with(request, false, false);
        (verdict, findings)
    }

    /// The same, as if the sender were a deployer of every set.
    pub fn explain_for_deployer(&self, request: Request<'_>) -> (Verdict, Vec<Finding>) {
        let Explanation { verdict, findings, .. } = self.explain_with(request, true, false);
        (verdict, findings)
    }

    /// With `is_deployer`, the sender counts as a deployer of every set. With `may_abridge`, a request
    /// that very many entries excuse is explained by some of them.
    pub fn explain_with(
        &self,
        request: Request<'_>,
        is_deployer: bool,
        may_abridge: bool,
    ) -> Explanation {
        let (view, is_abridged): (PodRequest<'_>, _) =
            (request.clone().into_view(), Cell::new(false));
        let select: Select<'_, '_> = &|templates| {
            let index = self.index.get_or_init(|| Index::new(self));
            let (entries, is_cut) = index.entries(self, &view.namespace, templates, may_abridge);
            is_abridged.set(is_cut);
            entries
        };
        let (cluster, store) =
            ((!is_deployer).then_some(&Offline as &dyn Cluster), &mut Vec::new());
        let (verdict, mut rating) = self
            .decide_and_rate(&view, select, cluster, store)
            .unwrap_or_else(|error| (Verdict::unreadable(error), Rating::default()));
        let is_settled = |standing| matches!(standing, Standing::Excused | Standing::Exempt);
        if is_abridged.get() && !rating.findings.iter().all(|it| is_settled(it.standing)) {
            return self.explain_with(request, is_deployer, false);
        }
        let findings = finding::all(&mut rating, &view, &self.registry_mirrors);
        let (ignored_fields, is_abridged) = (rating.ignored_fields, is_abridged.get());
        Explanation { verdict, findings, ignored_fields, is_abridged }
    }

    /// Without a `cluster`, every sender is a deployer. `store` holds what the rating borrows from.
    fn decide_and_rate<'p, 'a>(
        &'p self,
        request: &'p PodRequest<'a>,
        select: Select<'_, 'p>,
        cluster: Option<&'p dyn Cluster>,
        store: &'p mut Vec<Template<'a>>,
    ) -> Result<(Verdict, Rating<'p>), FieldError> {
        let is_exec = request.operation == Operation::Connect
            && request.kind.group.is_empty()
            && exec::SUBRESOURCES.contains(&&*request.sub_resource);
        if let Some(cluster) = cluster.filter(|_| is_exec && self.level != Level::Privileged) {
            let mut verdict =
                exec::decide(self, request, cluster).unwrap_or_else(Verdict::unreadable);
            verdict.denial.take_if(|_| self.only_warns_in(&request.namespace));
            return Ok((verdict, Rating::default()));
        }
        let is_pod = request.kind.is("", "Pod");
        let is_in_scope = if is_pod {
            !HARMLESS_SUBRESOURCES.contains(&&*request.sub_resource)
        } else {
            request.sub_resource.is_empty() && self.controllers != Controllers::Ignore
        };
        let routes = self.routes(&request.kind);
        if !is_in_scope
            || !request.is_write()
            || routes.is_empty()
            || self.level == Level::Privileged
        {
            return Ok((Verdict::allow(), Rating::default()));
        }
        let only_warns = (!is_pod && self.controllers == Controllers::Warn)
            || self.only_warns_in(&request.namespace);
        let exempt = self.exempt.request(request);
        let case = Case { policy: self, request, routes, is_pod, only_warns, exempt };
        let verdict = match (case.changed_pods(store), exempt) {
            (Ok(templates), _) => {
                let mut rating = case.rate(templates, select);
                let refusals = cluster.map(|cluster| case.withhold(&mut rating, cluster));
                return Ok((case.verdict(&rating, refusals.unwrap_or_default()), rating));
            }
            (Err(_), Some(ground)) => {
                Verdict { audit_annotation: exemption(ground), ..Verdict::allow() }
            }
            (Err(error), None) if only_warns => {
                Verdict { denial: None, ..Verdict::unreadable(error) }
            }
            (Err(error), None) => return Err(error),
        };
        Ok((verdict, Rating::default()))
    }
}

fn exemption(ground: &str) -> Option<(&'static str, String)> {
    Some(("exempt", ground.to_owned()))
}

/// One request that is this policy's business.
struct Case<'r, 'a> {
    policy: &'r PodSecurity,
    request: &'r PodRequest<'a>,
    routes: Vec<&'r str>,
    is_pod: bool,
    only_warns: bool,
    exempt: Option<&'static str>,
}

impl<'r, 'a> Case<'r, 'a> {
    /// The standing of a finding that is not excused.
    fn objection(&self) -> Standing {
        if self.only_warns { Standing::Warns } else { Standing::Denies }
    }

    /// The pods to judge: none if the request is an update that changes nothing that counts. Such an
    /// update starts no new kind of pod, so an old workload can still be scaled or deleted. Any other
    /// is judged as a whole: its rollout would replace running pods by ones that are refused.
    fn changed_pods(
        &self,
        store: &'r mut Vec<Template<'a>>,
    ) -> Result<&'r [Template<'a>], FieldError> {
        let is_update = self.request.operation == Operation::Update;
        let is_enforced = !self.is_pod && self.policy.controllers == Controllers::Deny;
        if is_update && is_enforced && self.has_templates(|new, old| new.get() == old.get())? {
            return Ok(&[]);
        }
        let new = self.templates(Side::New, store)?;
        if is_update
            && self.is_pod
            && let ([new], [old]) = (new, self.templates(Side::Old, &mut Vec::new())?)
            && !update::is_significant(new.pod.spec(), old.pod.spec())
        {
            return Ok(&[]);
        }
        Ok(new)
    }

    fn rate(&self, templates: &'r [Template<'r>], select: Select<'_, 'r>) -> Rating<'r> {
        let unexcused = if self.exempt.is_some() { Standing::Exempt } else { self.objection() };
        let entries = || select(templates);
        let mut rating = Rating::new(self.policy, templates, unexcused, false, &entries);
        if self.policy.pod_defaults
            && !self.is_pod
            && !self.policy.only_warns_in(&self.request.namespace)
        {
            let fixes = fixes(&rating.findings, true);
            for (finding, fix) in rating.findings.iter_mut().zip(fixes) {
                if fix.is_ok_and(|fix| fix.class.is_default()) {
                    finding.standing = Standing::Defaulted;
                }
            }
        }
        rating
    }

    /// Takes back what is excused for other senders only, and says why.
    fn withhold(&self, rating: &mut Rating<'_>, cluster: &dyn Cluster) -> Vec<String> {
        let (user, operation) = (&self.request.user, self.request.operation);
        let is_restart = || !self.is_pod && self.has_templates(update::is_restart) == Ok(true);
        // A controller's update can roll a template back for whoever asks with an annotation.
        let is_judged_already =
            || if operation == Operation::Create { repeats_judged(user) } else { is_restart() };
        let mut entries = rating.findings.iter().flat_map(|finding| &finding.entries);
        if entries.all(|entry| entry.deployers().is_none()) || is_judged_already() {
            return Vec::new();
        }
        let sender = Sender::new(user, cluster);
        rating.withhold(&sender, self.objection());
        notes::refusals(rating, user, sender.doubt())
    }

    /// Whether the new and the old object have their templates in the same places, and each `is_alike`.
    fn has_templates(
        &self,
        is_alike: fn(&RawValue, &RawValue) -> bool,
    ) -> Result<bool, FieldError> {
        let of = |side: Side| self.request.read(side, |object| object.raw_templates(&self.routes));
        let (new, old) = (of(Side::New)?, of(Side::Old)?);
        let mut pairs = new.iter().zip(&old);
        Ok(new.len() == old.len()
            && pairs.all(|(new, old)| new.path == old.path && is_alike(new.pod, old.pod)))
    }

    fn templates<'s>(
        &self,
        side: Side,
        store: &'s mut Vec<Template<'a>>,
    ) -> Result<&'s [Template<'a>], FieldError>
    where
        'r: 's,
    {
        self.request.read(side, |object| {
            let templates = object.templates(&self.routes, store)?;
            if self.is_pod && templates.iter().all(|template| template.pod.spec.is_none()) {
                return Err(FieldError::missing("spec"));
            }
            Ok(templates)
        })
    }

    fn verdict(&self, rating: &Rating<'_>, refusals: Vec<String>) -> Verdict {
        let unknown = ignored::warnings(&rating.ignored_fields);
        if rating.findings.is_empty() {
            return Verdict { warnings: unknown, ..Verdict::allow() };
        }
        let objections = rating.with(self.objection());
        let reasons = [notes::near_misses(rating, self.objection()), refusals].concat();
        let warnings = notes::warnings(&objections, [&reasons[..], &unknown].concat());
        if !objections.is_empty() && !self.only_warns {
            let denial = text::denial(self.policy.profile(), &objections);
            // An event shows the message and no warning, so the message must give the reasons too.
            let ending = String::from_iter(reasons.iter().flat_map(|reason| ["; ", reason]));
            return Verdict::deny_with(denial, &ending, warnings);
        }
        let audit_annotation = notes::excused(rating).map(|note| ("excused", note)).or_else(|| {
            let is_exempt = rating.findings.iter().any(|it| it.standing == Standing::Exempt);
            exemption(self.exempt.unwrap_or("runtimeClass")).filter(|_| is_exempt)
        });
        Verdict { warnings, audit_annotation, ..Verdict::allow() }
    }
}

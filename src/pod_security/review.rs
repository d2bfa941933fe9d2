//! Takes one request to its verdict.

use serde::Deserializer;

use super::exceptions::{Entry, Index};
use super::finding::{self, Finding};
use super::fixer::fixes;
use super::profile::Level;
use super::rating::{Rating, Standing};
use super::settings::{Controllers, PodSecurity};
use super::templates::{Template, Workload};
use super::{notes, sent_settings, text, update};
use crate::policy::or_refuse;
use crate::request::Side;
use crate::{FieldError, Operation, Policy, Request, Verdict};

/// The subresources of a Pod that cannot change what it runs. Any other is judged as a whole Pod.
const HARMLESS_SUBRESOURCES: [&str; 8] =
    ["exec", "attach", "binding", "eviction", "log", "portforward", "proxy", "status"];

type PodRequest<'a> = Request<'a, Workload<'a>>;
/// Picks the exceptions to try on some pods in a namespace.
type Select = for<'p> fn(&'p PodSecurity, &str, &[Template<'_>]) -> Vec<Entry<'p>>;
type Observer<'o> = &'o mut dyn FnMut(&mut Rating<'_>);

impl Policy for PodSecurity {
    type Object<'a> = Workload<'a>;

    fn check(&self) -> Result<(), FieldError> {
        self.check_settings()
    }

    fn read_for<'de, D: Deserializer<'de>>(namespace: &str, settings: D) -> Result<Self, D::Error> {
        sent_settings::read(namespace, settings)
    }

    fn decide(&self, request: &PodRequest<'_>) -> Result<Verdict, FieldError> {
        self.decide_observed(
            request,
            |policy, namespace, _| policy.entries_in(namespace),
            &mut |_| {},
        )
    }
}

impl PodSecurity {
    /// The verdict of [`Policy::review`], and every finding behind it, excused ones included.
    pub fn explain(&self, request: Request<'_>) -> (Verdict, Vec<Finding>) {
        let request: PodRequest<'_> = request.into_view();
        let select: Select = |policy, namespace, templates| {
            let (sets, list) = (policy.exception_sets(), policy.exceptions());
            policy
                .index
                .get_or_init(|| Index::new(sets, list))
                .entries(sets, list, namespace, templates)
        };
        let mut findings = Vec::new();
        let decision = self.decide_observed(&request, select, &mut |rating| {
            findings = finding::all(rating, &request.namespace);
        });
        (or_refuse(decision), findings)
    }

    fn decide_observed(
        &self,
        request: &PodRequest<'_>,
        select: Select,
        observe: Observer<'_>,
    ) -> Result<Verdict, FieldError> {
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
            return Ok(Verdict::allow());
        }
        let only_warns = !is_pod && self.controllers == Controllers::Warn;
        let exempt = self.exempt.request(request);
        let review = Review { policy: self, request, routes: &routes, is_pod, only_warns, exempt };
        review.decide(select, observe).or_else(|error| match exempt {
            Some(ground) => Ok(Verdict { audit_annotation: exemption(ground), ..Verdict::allow() }),
            None if only_warns => Ok(Verdict { denial: None, ..Verdict::unreadable(error) }),
            None => Err(error),
        })
    }
}

fn exemption(ground: &str) -> Option<(&'static str, String)> {
    Some(("exempt", ground.to_owned()))
}

/// One request that is this policy's business.
struct Review<'r, 'a> {
    policy: &'r PodSecurity,
    request: &'r PodRequest<'a>,
    routes: &'r [&'r str],
    is_pod: bool,
    only_warns: bool,
    exempt: Option<&'static str>,
}

impl<'r, 'a> Review<'r, 'a> {
    fn decide(&self, select: Select, observe: Observer<'_>) -> Result<Verdict, FieldError> {
        let is_update = self.request.operation == Operation::Update;
        if is_update && !self.is_pod && !self.only_warns && self.keeps_templates()? {
            return Ok(Verdict::allow());
        }
        let (mut new_store, mut old_store) = (Vec::new(), Vec::new());
        let new = self.templates(Side::New, &mut new_store)?;
        if is_update
            && self.is_pod
            && let ([new], [old]) = (new, self.templates(Side::Old, &mut old_store)?)
            && !update::is_significant(new.pod.spec(), old.pod.spec())
        {
            return Ok(Verdict::allow());
        }
        let unexcused = match self.exempt {
            Some(_) => Standing::Exempt,
            None if self.only_warns => Standing::Warns,
            None => Standing::Denies,
        };
        let entries = || select(self.policy, &self.request.namespace, new);
        let mut rating = Rating::new(self.policy, new, unexcused, &entries);
        if rating.findings.is_empty() {
            return Ok(Verdict::allow());
        }
        if self.policy.pod_defaults && !self.is_pod {
            let fixes = fixes(&rating.findings, true);
            for (finding, fix) in rating.findings.iter_mut().zip(fixes) {
                if fix.is_some_and(|fix| fix.class.is_default()) {
                    finding.standing = Standing::Defaulted;
                }
            }
        }
        observe(&mut rating);
        Ok(self.verdict(&rating))
    }

    /// Such an update starts no new kind of pod, so an old workload can still be scaled or deleted.
    /// Any other is judged as a whole: its rollout would replace running pods by ones that are refused.
    fn keeps_templates(&self) -> Result<bool, FieldError> {
        let of = |side: Side| self.request.read(side, |object| object.raw_templates(self.routes));
        Ok(of(Side::New)? == of(Side::Old)?)
    }

    fn templates<'s>(
        &'s self,
        side: Side,
        store: &'s mut Vec<Template<'a>>,
    ) -> Result<&'s [Template<'a>], FieldError> {
        self.request.read(side, |object| {
            let templates = object.templates(self.routes, store)?;
            if self.is_pod && templates.iter().all(|template| template.pod.spec.is_none()) {
                return Err(FieldError::missing("spec"));
            }
            Ok(templates)
        })
    }

    fn verdict(&self, rating: &Rating<'_>) -> Verdict {
        let denying = rating.with(Standing::Denies);
        let objections = if self.only_warns { &rating.with(Standing::Warns) } else { &denying };
        let warnings = notes::warnings(objections, rating.entries());
        if !denying.is_empty() {
            return Verdict::deny_with(text::denial(self.policy.profile(), &denying), warnings);
        }
        let audit_annotation = notes::excused(rating).map(|note| ("excused", note)).or_else(|| {
            let is_exempt = rating.findings.iter().any(|it| it.standing == Standing::Exempt);
            exemption(self.exempt.unwrap_or("runtimeClass")).filter(|_| is_exempt)
        });
        Verdict { warnings, audit_annotation, ..Verdict::allow() }
    }
}

//! The Pod Security Standards, with Kubernetes' own verdicts and narrow exceptions.

pub mod allowed;
mod control;
mod controls;
mod exceptions;
mod field;
mod finding;
mod notes;
mod pod;
mod profile;
mod scan;
mod settings;
mod templates;
mod text;
mod update;
mod violation;
mod volume;

pub use control::Control;
pub use exceptions::{Exception, ImageReference, Suggestion, Unnameable};
pub use field::{Field, Owner, Values};
pub use finding::{Finding, Standing};
pub use pod::Place;
pub use profile::{Level, Profile, Version};
pub use settings::{Controllers, CustomWorkload, Exempt, PodSecurity};
pub use templates::{WORKLOAD_KINDS, Workload, WorkloadKind, built_in_route, template_paths};
pub use volume::RESTRICTED_VOLUME_SOURCES;

use crate::policy::or_refuse;
use crate::request::Side;
use crate::{FieldError, Operation, Policy, Request, Verdict};
use exceptions::Matcher;
use templates::Template;
use update::Inherited;
use violation::Violation;

/// The subresources of a Pod that cannot change what it runs. Any other is judged as a whole Pod.
const HARMLESS_SUBRESOURCES: [&str; 8] =
    ["exec", "attach", "binding", "eviction", "log", "portforward", "proxy", "status"];

type PodRequest<'a> = Request<'a, Workload<'a>>;
type Rated<'p> = (Violation<'p>, Standing);
type Observer<'o> = &'o mut dyn FnMut(&[Rated<'_>]);

impl Policy for PodSecurity {
    type Object<'a> = Workload<'a>;

    fn check(&self) -> Result<(), FieldError> {
        self.check_settings()
    }

    fn decide(&self, request: &PodRequest<'_>) -> Result<Verdict, FieldError> {
        self.decide_observed(request, &mut |_| {})
    }
}

impl PodSecurity {
    /// The verdict of [`Policy::review`], and every finding behind it, excused ones included.
    pub fn explain(&self, request: Request<'_>) -> (Verdict, Vec<Finding>) {
        let request: PodRequest<'_> = request.into_view();
        let mut findings = Vec::new();
        let decision = self.decide_observed(&request, &mut |rated| {
            let mut matcher = Matcher::new(self.exceptions(), &request.namespace);
            findings.extend(rated.iter().map(|(violation, standing)| {
                Finding::new(
                    violation,
                    *standing,
                    matcher.excusing(violation, usize::MAX),
                    &request.namespace,
                )
            }));
        });
        (or_refuse(decision), findings)
    }

    fn decide_observed(
        &self,
        request: &PodRequest<'_>,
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
        review.decide(observe).or_else(|error| match exempt {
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
    fn decide(&self, observe: Observer<'_>) -> Result<Verdict, FieldError> {
        let (mut new_store, mut old_store) = (Vec::new(), Vec::new());
        let new = self.templates(Side::New, &mut new_store)?;
        let is_update = self.request.operation == Operation::Update;
        let old = if is_update { self.templates(Side::Old, &mut old_store)? } else { &[] };
        if let (true, [new], [old]) = (self.is_pod, new, old)
            && !update::is_significant(new.pod.spec(), old.pod.spec())
        {
            return Ok(Verdict::allow());
        }
        let mut rated = self.rate(new);
        if rated.is_empty() {
            return Ok(Verdict::allow());
        }
        if is_update && !self.is_pod && !self.only_warns {
            // What was excused or exempt in the old template is not inherited, or changing the
            // image would carry an exception over to any other.
            Inherited::new(&with_standing(&self.rate(old), Standing::Denies)).soften(&mut rated);
        }
        observe(&rated);
        Ok(self.verdict(&rated))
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
            templates.iter().try_for_each(Template::check)?;
            Ok(templates)
        })
    }

    fn rate<'p>(&self, templates: &'p [Template<'p>]) -> Vec<Rated<'p>> {
        let (mut rated, mut matcher) = (Vec::new(), None);
        for template in templates {
            let violations = controls::violations(self.policy.profile(), template);
            if violations.is_empty() {
                continue;
            }
            let runtime_class = &template.pod.spec().runtime_class_name;
            if self.exempt.is_some() || self.policy.exempt.runtime_class(runtime_class) {
                rated.extend(violations.into_iter().map(|violation| (violation, Standing::Exempt)));
                continue;
            }
            let matcher = matcher.get_or_insert_with(|| {
                Matcher::new(self.policy.exceptions(), &self.request.namespace)
            });
            rated.extend(violations.into_iter().map(|violation| {
                match (matcher.excuses(&violation), self.only_warns) {
                    (true, _) => (violation, Standing::Excused),
                    (false, true) => (violation, Standing::Warns),
                    (false, false) => (violation, Standing::Denies),
                }
            }));
        }
        rated
    }

    fn verdict(&self, rated: &[Rated<'_>]) -> Verdict {
        let denying = with_standing(rated, Standing::Denies);
        let warning = with_standing(rated, Standing::Warns);
        let warnings = notes::warnings(&[&denying[..], &warning].concat());
        if !denying.is_empty() {
            return Verdict::deny_with(text::denial(self.policy.profile(), &denying), warnings);
        }
        let excused = with_standing(rated, Standing::Excused);
        let audit_annotation = if !excused.is_empty() {
            Some(("excused", notes::excused(&excused)))
        } else if warning.len() < rated.len() {
            exemption(self.exempt.unwrap_or("runtimeClass"))
        } else {
            None
        };
        Verdict { warnings, audit_annotation, ..Verdict::allow() }
    }
}

fn with_standing<'h, 'p>(rated: &'h [Rated<'p>], wanted: Standing) -> Vec<&'h Violation<'p>> {
    rated
        .iter()
        .filter(|(_, standing)| *standing == wanted)
        .map(|(violation, _)| violation)
        .collect()
}

//! The strictest level that an object passes.

use kube::api::ApiResource;
use picket::pod_security::{Controllers, Exempt, Level, Standing};
use picket::{GroupKind, Operation, PodSecurity, Policy, Request, User};
use picket_check::{Answer, Judgement, Policies};
use serde_json::value::RawValue;

/// Exceptions count, since they would hold at any level. Exemptions and `warnNamespaces` do not: such
/// a namespace would pass every level, which says nothing about what runs there.
pub struct Levels(Vec<(String, [PodSecurity; 2])>);

impl Levels {
    pub fn new(policies: &Policies) -> Self {
        let at_each_level = |(name, module): (&str, &PodSecurity)| {
            let modules = [Level::Restricted, Level::Baseline].map(|level| {
                let mut module = module.clone();
                (module.level, module.exempt, module.controllers) =
                    (level, Exempt::default(), Controllers::Deny);
                module.warn_namespaces = Default::default();
                module
            });
            (name.to_owned(), modules)
        };
        let mut all = Vec::from_iter(policies.pod_security().map(at_each_level));
        all.extend(all.is_empty().then(|| at_each_level(("", &PodSecurity::default()))));
        Self(all)
    }

    /// The strictest level up to `most` that the object passes. One policy's exception does not help
    /// against another policy, nor where its own policy is not asked.
    pub fn passed(&self, request: &Request<'_>, judgement: &Judgement, most: Level) -> Level {
        let passed = |(_, modules): &(String, [PodSecurity; 2])| {
            let mut open = modules
                .iter()
                .filter(|it| it.level <= most && !it.routes(&request.kind).is_empty());
            open.find(|it| it.review(request.clone()).is_allowed())
                .map_or(Level::Privileged, |it| it.level)
        };
        let with = |is_picked: fn(&Answer) -> bool| {
            let is_picked = move |name: &str| judgement.answer_of(name).is_some_and(is_picked);
            self.0.iter().filter(move |(name, _)| is_picked(name)).map(passed)
        };
        let of_asked = with(|it| !it.allowed).min().or_else(|| with(|it| !it.is_exempt).max());
        of_asked.or_else(|| self.0.iter().map(passed).max()).unwrap_or(most)
    }

    /// Whether an exception excuses something in the object that `baseline` forbids.
    pub fn is_excused_beyond_baseline(&self, request: &Request<'_>) -> bool {
        let mut findings =
            self.0.iter().flat_map(|(_, [_, baseline])| baseline.explain(request.clone()).1);
        findings.any(|finding| finding.standing == Standing::Excused)
    }
}

/// The request that would create `object`.
pub fn request<'r>(
    namespace: &'r str,
    resource: &'r ApiResource,
    object: &'r RawValue,
) -> Request<'r> {
    Request {
        kind: GroupKind {
            group: resource.group.as_str().into(),
            kind: resource.kind.as_str().into(),
        },
        operation: Operation::Create,
        namespace: namespace.into(),
        name: "".into(),
        sub_resource: "".into(),
        user: User::default(),
        object: Some(object),
        old_object: None,
    }
}

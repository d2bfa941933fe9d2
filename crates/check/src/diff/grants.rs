//! What exceptions and profiles let pass, in one form that does not depend on how it was written.

use std::collections::HashMap;

use picket::Pattern;
use picket::pod_security::allowed::{BASELINE_CAPABILITIES, RESTRICTED_CAPABILITIES};
use picket::pod_security::{
    Control, Deployers, Entry, Exception, Field, ImagePattern, ImageReference, Owner, Place,
    Profile, Values, clean_path,
};

use super::patterns::AllOf;

pub(super) const UNSET: &str = "unset";
pub(super) const WRITABLE: &str = "writable";
const CONTAINER_PLACES: [Place; 3] = [Place::Regular, Place::Init, Place::Ephemeral];

pub(super) const AXES: usize = 7;
pub(super) const NAMESPACES: usize = 0;
pub(super) const IMAGES: usize = 1;
pub(super) const VALUES: usize = 2;
pub(super) const CONTAINERS: usize = 3;

/// A field of a control, and whether it is the pod's own or a container's.
pub(super) type GrantedField = (Control, &'static str, bool);

/// Findings in one field that pass: those that match an alternative on each axis.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Grant {
    pub field: GrantedField,
    /// Namespaces, images, values, containers, senders, places, and how a volume is mounted.
    pub axes: [Vec<AllOf>; AXES],
}

/// The fields that a profile checks, by their control.
pub(super) fn checked_fields(profile: Profile) -> HashMap<Control, Vec<&'static Field>> {
    Control::ALL.iter().map(|&it| (it, it.fields(profile).collect())).collect()
}

impl Grant {
    /// The findings in `field` that have these values, whoever has them.
    fn of_field(field: &Field, namespaces: &[AllOf], values: &[AllOf]) -> [Self; 2] {
        let mut axes = [(); AXES].map(|()| vec![AllOf::ANY]);
        (axes[NAMESPACES], axes[VALUES]) = (namespaces.into(), values.into());
        let fields = [true, false].map(|is_pods| (field.control, field.name, is_pods));
        fields.map(|field| Self { field, axes: axes.clone() })
    }

    /// Everything in these namespaces.
    pub fn in_namespaces(namespaces: &[AllOf]) -> impl Iterator<Item = Self> {
        let fields = Control::ALL.iter().flat_map(|it| it.all_fields());
        fields.flat_map(|field| Self::of_field(field, namespaces, &[AllOf::ANY]))
    }

    /// What passes under a profile without any exception.
    pub fn of_profile(profile: Profile) -> Vec<Self> {
        let checked = checked_fields(profile);
        let must_drop = checked[&Control::Capabilities].iter().any(|it| it.can_be_unset);
        let capabilities = if must_drop { RESTRICTED_CAPABILITIES } else { BASELINE_CAPABILITIES };
        let allowed = |field: &Field| {
            let field = checked[&field.control].iter().find(|it| it.name == field.name);
            let Some(field) = field else { return vec![AllOf::ANY] };
            let names = capabilities.iter().filter(|_| field.control == Control::Capabilities);
            let values = names.map(|&it| Some(it)).chain((!field.can_be_unset).then_some(None));
            values.map(|it| value(field, it)).collect()
        };
        let fields = Control::ALL.iter().flat_map(|it| it.all_fields());
        fields.flat_map(|field| Self::of_field(field, &[AllOf::ANY], &allowed(field))).collect()
    }

    /// What an entry excuses in these `fields` of its control.
    pub fn of_entry(entry: Entry<'_>, fields: &[&'static Field], has_mirrors: bool) -> Vec<Self> {
        // Naming every key makes the compiler ask for a rule when there is a new one.
        let exception @ Exception {
            applies_to,
            read_only,
            control: _,
            fields: _,
            values: _,
            reason: _,
            namespaces: _,
            images: _,
            containers: _,
        } = entry.exception;
        let globs = |list: &[Pattern]| list.iter().map(AllOf::glob).collect();
        let namespaces = AllOf::common(entry.namespaces().map(globs), false);
        let images = entry.images().map(|list| list.iter().map(image).collect());
        let images = AllOf::common(images, has_mirrors);
        let containers = AllOf::common(entry.containers().map(globs), false);
        let senders = entry.deployers().map_or(vec![AllOf::ANY], senders);
        let mounts = if *read_only { &["read-only"][..] } else { &["read-only", WRITABLE] };

        let mut grants = Vec::new();
        for &field in fields.iter().filter(|it| exception.names_field(it)) {
            for (is_pods, places) in [(true, &[Place::Pod][..]), (false, &CONTAINER_PLACES)] {
                let is_named = |it: &&Place| applies_to.as_ref().is_none_or(|all| all.contains(it));
                let places = places.iter().filter(is_named).map(|it| AllOf::glob(it.name()));
                let is_possible =
                    field.owner != if is_pods { Owner::Container } else { Owner::Pod };
                grants.extend(is_possible.then(|| Self {
                    field: (field.control, field.name, is_pods),
                    axes: [
                        namespaces.clone(),
                        images.clone(),
                        values(exception, field, is_pods),
                        containers.clone(),
                        senders.clone(),
                        places.collect(),
                        mounts.iter().map(AllOf::glob).collect(),
                    ],
                }));
            }
        }
        grants.retain(|grant| !grant.axes.iter().any(Vec::is_empty));
        grants
    }

    /// The part that has only some `alternatives` of one axis.
    pub fn with(&self, axis: usize, alternatives: Vec<AllOf>) -> Self {
        let mut part = self.clone();
        part.axes[axis] = alternatives;
        part
    }
}

fn image(pattern: &ImagePattern) -> AllOf {
    let text = pattern.as_str();
    let ImageReference { registry, repository, tag, digest } = ImageReference::parse(text);
    // Even `@*` asks for some digest.
    let digest = digest.map_or("*".into(), |it| format!("@{it}"));
    let parts = [&*repository, registry, tag.unwrap_or("*"), &digest];
    if text == "*" { AllOf::ANY } else { AllOf::new(text, &parts) }
}

fn senders(Deployers { administrators, users, groups }: &Deployers) -> Vec<AllOf> {
    let named = |kind: &str, it: &Pattern| {
        AllOf::new(format!("the {kind} {}", it.as_str()), &[kind, it.as_str()])
    };
    let users = users.iter().map(|it| named("user", it));
    let administrators = administrators.then(|| AllOf::new("administrators", &["administrators"]));
    let groups = groups.iter().map(|it| named("group", it));
    administrators.into_iter().chain(users).chain(groups).collect()
}

/// The values of a finding in `field` that the exception lists.
fn values(exception: &Exception, field: &Field, is_pods: bool) -> Vec<AllOf> {
    // Kubernetes could add to the words for profiles and masks, and any new one would be a finding.
    let may_grow = [Control::AppArmorProfile, Control::ProcMount, Control::SeccompProfile];
    let patterns: Vec<&str> = match (field.values, &exception.values) {
        (Values::OneOf(words), _) if !may_grow.contains(&field.control) => {
            words.iter().copied().filter(|it| exception.lists_value(Some(it))).collect()
        }
        (_, Some(listed)) => listed.iter().filter_map(|it| it.as_str()).collect(),
        (_, None) => vec!["*"],
    };
    // A field that neither the pod nor a container sets is a finding about the container.
    let unset = (field.can_be_unset && !is_pods && exception.lists_value(None)).then_some(None);
    patterns.into_iter().map(Some).chain(unset).map(|it| value(field, it)).collect()
}

fn value(field: &Field, pattern: Option<&str>) -> AllOf {
    match pattern {
        None => AllOf::new(UNSET, &["", UNSET]),
        Some(path) if field.control == Control::HostPathVolumes => {
            // Only `*` and its own spelling match a path that climbs.
            let path = clean_path(path);
            let climbs = path == "*" || path.split(['/', '\\']).any(|it| it == "..");
            AllOf::new(&path, &[&path, if climbs { &path } else { "" }])
        }
        Some(text) => AllOf::new(text, &[text, ""]),
    }
}

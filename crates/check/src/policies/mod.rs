//! The policies to judge by.

mod read;
mod settings;

use picket::pod_security::{Level, Version};
use picket::{AnyPolicy, Module, Pattern, PodDefaults, PodSecurity, path};
use picket_deploy::{Mode, never_called};
use picket_yaml::{InputError, Source};

use crate::policy::Policy;
use crate::report::{Note, NoteKind};
use crate::server::kind::GroupVersionKind;
use crate::server::object::Object;
use settings::Settings;

/// Policies whose settings are valid.
pub struct Policies {
    /// The mutating ones first, and then by name, as the API server calls them.
    all: Vec<Policy>,
    /// What was found while reading them.
    pub(crate) notes: Vec<Note>,
    /// The namespace names that Picket's ValidatingAdmissionPolicy keeps for privileged users.
    reserved: Vec<Pattern>,
}

impl Policies {
    /// One module on its own, with settings in YAML or JSON. An empty text gives the defaults.
    pub fn of_module(module: Module, settings: &Source) -> Result<Self, InputError> {
        Self::of_settings(module, std::slice::from_ref(settings))
    }

    /// One module on its own, with the settings of some files merged as Helm merges values: maps are
    /// merged, and anything else in a later file replaces what was there.
    pub fn of_settings(module: Module, files: &[Source]) -> Result<Self, InputError> {
        let documents = settings::documents(files)?;
        let is_mutating = module.is_mutating();
        let mut policy = Policy { name: module.name().into(), is_mutating, ..Policy::default() };
        let notes = policy.configure(module, &Settings::merged(files, &documents))?;
        Ok(Self { all: vec![policy], notes, reserved: Vec::new() })
    }

    /// Replaces the level, the version or both in every pod-security and pod-defaults policy.
    pub fn set_profile(&mut self, level: Option<Level>, version: Option<Version>) {
        for policy in &mut self.all {
            if let Some(
                AnyPolicy::PodSecurity(module) | AnyPolicy::PodDefaults(PodDefaults(module)),
            ) = &mut policy.module
            {
                module.level = level.unwrap_or(module.level);
                module.version = version.unwrap_or(module.version);
            }
        }
    }

    /// Puts every policy in protect mode.
    pub fn protect(&mut self) {
        self.all.iter_mut().for_each(|policy| policy.mode = Mode::Protect);
    }

    /// The name and the settings of each pod-security policy.
    pub fn pod_security(&self) -> impl Iterator<Item = (&str, &PodSecurity)> {
        self.iter().filter_map(|policy| Some((policy.name.as_str(), policy.pod_security()?)))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Policy> {
        self.all.iter()
    }

    /// Whether they are more than pod-security on its own, which reads no Namespace or definition.
    pub(crate) fn read_other_objects(&self) -> bool {
        self.iter().any(|policy| policy.webhook.is_some() || policy.pod_security().is_none())
    }

    /// The note for a Namespace whose name is reserved. Who may create it depends on RBAC.
    pub(crate) fn reservation_of(&self, object: &Object) -> Option<Note> {
        let is_reserved =
            object.is_namespace() && self.reserved.iter().any(|it| it.matches(object.name()));
        let message = "whether the user may create a namespace whose name the policies reserve";
        is_reserved.then(|| Note { objects: 1, ..Note::new(NoteKind::NotJudged, message.into()) })
    }

    /// Where objects of a type have pod templates, according to Kubernetes or to any policy.
    pub(crate) fn routes(&self, gvk: &GroupVersionKind) -> Vec<&str> {
        let modules = self.iter().filter_map(Policy::pod_security);
        let mut routes: Vec<&str> = modules.flat_map(|it| it.routes(&gvk.group_kind())).collect();
        routes.extend(gvk.built_in_route());
        routes.sort_unstable();
        routes.dedup();
        routes
    }
}

impl Policy {
    /// The notes are for settings that do not do what they seem to.
    fn configure(
        &mut self,
        module: Module,
        settings: &Settings<'_>,
    ) -> Result<Vec<Note>, InputError> {
        self.kind = Some(module);
        let module = module.configure(&settings.value.to_string()).map_err(|error| {
            let (file, position) =
                settings.origin(&error.path).map(|it| (it.file, it.position)).unzip();
            let message = format!("invalid settings for {}: {error}", self.name);
            InputError { file: file.unwrap_or_default(), position, message }
        })?;
        let uncalled = never_called(&module);
        self.module = Some(module);
        let sets = self.pod_security().into_iter().flat_map(PodSecurity::exception_sets);
        let sets: Vec<_> = sets.map(|set| path!["exceptionSets", &*set.name]).collect();
        let lists = sets.iter().cloned().chain([path![]]).map(|parent| parent.key("exceptions"));
        let mut notes = settings.replaced_lists(lists);

        let entries = self.pod_security().into_iter().flat_map(PodSecurity::entries);
        let rules = uncalled.iter().map(|error| error.path.clone());
        let paths = entries.map(|entry| entry.path()).chain(sets).chain(rules);
        self.origins =
            paths.filter_map(|path| Some((path.clone(), settings.origin(&path)?))).collect();
        notes.extend(
            uncalled
                .iter()
                .map(|it| self.note(NoteKind::NotJudged, it.path.clone(), &it.to_string())),
        );
        Ok(notes)
    }
}

//! The policies to judge by.

mod read;

use picket::pod_security::{Level, Version};
use picket::{AnyPolicy, FieldPath, Module, PodSecurity, path};
use picket_deploy::{Mode, never_called};
use picket_yaml::{self as yaml, Document, InputError, Source};
use serde_json::Value;

use crate::policy::Policy;
use crate::report::{Note, NoteKind};
use crate::server::kind::GroupVersionKind;

/// Policies whose settings are valid.
pub struct Policies {
    /// The mutating ones first, and then by name, as the API server calls them.
    all: Vec<Policy>,
    /// What was found while reading them.
    pub(crate) notes: Vec<Note>,
}

impl Policies {
    /// One module on its own, with settings in YAML or JSON. An empty text gives the defaults.
    pub fn of_module(module: Module, settings: &Source) -> Result<Self, InputError> {
        Self::of_module_at(module, settings, None)
    }

    /// As [`Self::of_module`], with `version` for pod-security settings that name none. It decides
    /// which fields their exceptions may name.
    pub fn of_module_at(
        module: Module,
        settings: &Source,
        version: Option<Version>,
    ) -> Result<Self, InputError> {
        let mut document = yaml::single(&settings.text).map_err(|error| settings.broken(error))?;
        if let (Module::PodSecurity, Some(version), Value::Object(keys)) =
            (module, version, &mut document.value)
        {
            keys.entry("version").or_insert_with(|| version.to_string().into());
        }
        let is_mutating = module == Module::CaHint;
        let mut policy = Policy { name: module.name().into(), is_mutating, ..Policy::default() };
        let notes = policy.configure(module, &document.value, settings, &document, &path![])?;
        Ok(Self { all: vec![policy], notes })
    }

    /// Replaces the level, the version or both in every pod-security policy.
    pub fn set_profile(&mut self, level: Option<Level>, version: Option<Version>) {
        for policy in &mut self.all {
            if let Some(AnyPolicy::PodSecurity(module)) = &mut policy.module {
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
    /// `settings` are written at `path` in `document`. The notes are for rules that guard nothing.
    fn configure(
        &mut self,
        module: Module,
        settings: &Value,
        source: &Source,
        document: &Document<'_>,
        path: &FieldPath,
    ) -> Result<Vec<Note>, InputError> {
        let name = &self.name;
        let module = module.configure(&settings.to_string()).map_err(|error| {
            let message = format!("invalid settings for {name}: {error}");
            source.error_at(document, &path.join(&error.path), message)
        })?;
        let note = |kind, setting: FieldPath, text: String| {
            let position = document.locate(&path.join(&setting)).start;
            let note = Note::at(kind, format!("{name}: {text}"), source, position);
            Note { setting: Some(setting), ..note }
        };
        let uncalled = never_called(&module).into_iter();
        let notes = uncalled.map(|it| note(NoteKind::NotJudged, it.path.clone(), it.to_string()));
        self.module = Some(module);
        let exceptions = self.pod_security().map_or(&[][..], |module| module.exceptions());
        let if_unused = exceptions.iter().enumerate().map(|(index, exception)| {
            let entry = path!["exceptions", index];
            let text = format!("{entry} ({}) excused nothing", exception.control);
            note(NoteKind::UnusedException, entry, text)
        });
        self.if_unused = if_unused.collect();
        Ok(notes.collect())
    }
}

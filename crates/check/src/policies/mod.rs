//! The policies to judge by.

mod read;
pub(crate) mod settings;
mod values;

use itertools::Itertools;
use picket::pod_security::{Level, Version, template_paths};
use picket::{AnyPolicy, FieldPath, Module, Pattern, PodDefaults, PodSecurity, path};
use picket_deploy::{Mode, PolicySpec, check_size, never_called};
use picket_yaml::{InputError, Source};

use crate::policy::AdmissionPolicy;
use crate::server::{Object, containers};
use crate::{FilePosition, GapKind, Note, NoteKind};
use settings::{Layer, Layers};

/// Finds where a field is written, if it is in a file.
type Locate<'l> = &'l dyn Fn(&FieldPath) -> Option<FilePosition>;

/// Policies whose settings are valid.
#[derive(Default)]
pub struct Policies {
    /// The mutating ones first, and then by name, as the API server calls them.
    all: Vec<AdmissionPolicy>,
    notes: Vec<Note>,
    errors: Vec<InputError>,
    /// The namespace names that Picket's ValidatingAdmissionPolicy keeps for privileged users.
    pub(crate) reserved: Vec<Pattern>,
}

impl Policies {
    /// One module on its own, with the settings of some files merged as Helm merges values: maps are
    /// merged, and anything else in a later file replaces what was there.
    pub fn of_settings(module: Module, files: &[Source]) -> Result<Self, InputError> {
        let layers = Layers(files.iter().map(Layer::whole).try_collect()?);
        let (settings, configured) = layers.configure(module)?;
        let spec = PolicySpec { settings, mutating: module.is_mutating(), ..PolicySpec::default() };
        let (name, root) = (module.name().into(), Some(path![]));
        let mut policy = AdmissionPolicy { name, spec, root, ..AdmissionPolicy::default() };
        let mut notes = policy.configure(module, configured, &|it| layers.place(it));
        notes.extend(layers.replaced_lists(&policy));
        Ok(Self { all: vec![policy], notes, ..Self::default() }.finished())
    }

    /// Measures them, and puts them in order.
    fn finished(mut self) -> Self {
        let key = |AdmissionPolicy { name, webhook, .. }: &AdmissionPolicy| {
            webhook.iter().flat_map(|it| &it.own_namespace).chain([name]).join("/")
        };
        let keys = self.iter().map(key).collect_vec();
        let size = check_size(keys.iter().map(String::as_str).zip(self.iter().map(|it| &it.spec)));
        self.errors.extend(size.err().map(|problem| InputError::of_file("", problem)));
        self.all.iter_mut().for_each(|it| it.json = it.spec.settings.take().to_string());
        self.all.sort_by_cached_key(|policy| (!policy.spec.mutating, policy.name.clone()));
        self
    }

    /// Where the policies do not do what they seem to.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// Why no policy server could hold them. They can be judged by all the same.
    pub fn errors(&self) -> &[InputError] {
        &self.errors
    }

    /// Replaces the level, the version or both in every pod-security and pod-defaults policy.
    pub fn set_profile(&mut self, level: Option<Level>, version: Option<Version>) {
        for settings in self.all.iter_mut().flat_map(|policy| &mut policy.settings) {
            if let AnyPolicy::PodSecurity(it) | AnyPolicy::PodDefaults(PodDefaults(it)) = settings {
                (it.level, it.version) = (level.unwrap_or(it.level), version.unwrap_or(it.version));
            }
        }
    }

    /// Puts every policy in protect mode.
    pub fn protect(&mut self) {
        self.all.iter_mut().for_each(|policy| policy.spec.mode = Mode::Protect);
    }

    /// Lets an excused finding name only some of the exceptions that apply, where very many do. That
    /// is far quicker, and enough for whoever does not list them.
    pub fn abridge(&mut self) {
        self.all.iter_mut().for_each(|policy| policy.may_abridge = true);
    }

    /// The name and the settings of each pod-security policy.
    pub fn pod_security(&self) -> impl Iterator<Item = (&str, &PodSecurity)> {
        self.iter().filter_map(|policy| Some((policy.name.as_str(), policy.pod_security()?)))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &AdmissionPolicy> {
        self.all.iter()
    }

    /// Where `object` has pods, according to Kubernetes or to any policy. If they cannot be found, the
    /// policy reports that.
    pub(crate) fn templates(&self, object: &Object) -> Vec<FieldPath> {
        let routes = self.pod_security().flat_map(|(_, it)| it.routes(&object.gvk.group_kind()));
        let routes = routes.chain(object.gvk.built_in_route()).sorted().dedup().collect_vec();
        template_paths(object.value(), &routes).unwrap_or_default()
    }

    /// The name and the image of each of its containers, and again for each original of that image.
    pub(crate) fn names_and_images(&self, object: &Object) -> Vec<(String, String)> {
        let mut all = Vec::new();
        for (_, container) in containers::of(object) {
            let [name, image] = ["name", "image"].map(|key| container[key].as_str().unwrap_or(""));
            let mirrors = self.pod_security().map(|(_, module)| &module.registry_mirrors);
            let originals = mirrors.flat_map(|mirrors| mirrors.originals(image));
            all.extend(originals.chain([image.into()]).map(|image| (name.to_owned(), image)));
        }
        all
    }
}

impl AdmissionPolicy {
    /// Gives it its module. The notes are for rules that are never called.
    fn configure(&mut self, module: Module, settings: AnyPolicy, locate: Locate<'_>) -> Vec<Note> {
        let uncalled = never_called(&settings);
        (self.module, self.settings) = (Some(module), Some(settings));
        let entries = self.pod_security().into_iter().flat_map(PodSecurity::entries);
        let rules = uncalled.iter().map(|error| error.path.clone());
        let paths = entries.map(|entry| entry.path()).chain(self.set_paths()).chain(rules);
        self.places = paths.filter_map(|path| locate(&path).map(|place| (path, place))).collect();
        let kind = NoteKind::Gap(GapKind::NotJudged);
        uncalled.iter().map(|error| self.note(kind, &error.path, &error.to_string())).collect()
    }

    fn set_paths(&self) -> impl Iterator<Item = FieldPath> {
        let sets = self.pod_security().into_iter().flat_map(PodSecurity::exception_sets);
        sets.map(|set| path!["exceptionSets", &*set.name])
    }
}

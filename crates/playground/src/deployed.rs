//! The policies that the page judges by. They are the objects that it would copy, so that
//! the page and the cluster cannot disagree.

use std::cell::{Cell, LazyCell};
use std::rc::Rc;

use picket::{FieldError, Module, is_glob};
use picket_check::exceptions::{Evidence, Inventory};
use picket_check::{
    FilePosition, GapKind, InputError, Mode, Note, NoteKind, Policies, Report, Source,
};
use picket_deploy::kinds::usual_plural;
use picket_deploy::settings_key;
use picket_deploy::values::Release;
use picket_yaml as yaml;
use serde_json::Value;

thread_local! {
    /// Most keys change only the manifests, and compiling match conditions takes longer than a key.
    static LAST: Cell<Option<Rc<Deployed>>> = const { Cell::new(None) };
}

/// Whether a module is one of the two that share pod-security's settings.
pub fn is_for_pods(module: Module) -> bool {
    settings_key(module) == settings_key(Module::PodSecurity)
}

/// The modules that run. With `podDefaults: true`, pod-security counts on pod-defaults.
pub fn modules(chosen: Module, settings: &Value) -> Vec<Module> {
    if is_for_pods(chosen) && settings["podDefaults"] == true {
        return vec![Module::PodSecurity, Module::PodDefaults];
    }
    vec![chosen]
}

/// The settings with the usual plural for each kind that they give none, which the chart refuses.
fn with_plurals(mut settings: Value) -> Value {
    for list in ["rules", "workloads"] {
        let entries = settings.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
        for entry in entries.filter(|it| it["resource"].is_null()) {
            if let Some(kind) = entry["kind"].as_str() {
                entry["resource"] =
                    if is_glob(kind) { "*".into() } else { usual_plural(kind).into() };
            }
        }
    }
    settings
}

/// A module's policies in protect mode.
pub struct Deployed {
    pub policies: Policies,
    pub settings: Source,
    module: Module,
    /// What keeps these policies from being copied, though they can be tried.
    shortfall: Option<FieldError>,
}

impl Deployed {
    pub fn of(module: Module, settings: &Source) -> Result<Rc<Self>, Vec<InputError>> {
        let last =
            LAST.take().filter(|it| it.module == module && it.settings.text == settings.text);
        let deployed = last.map_or_else(|| Self::new(module, settings).map(Rc::new), Ok)?;
        LAST.set(Some(deployed.clone()));
        Ok(deployed)
    }

    fn new(module: Module, settings: &Source) -> Result<Self, Vec<InputError>> {
        let document =
            yaml::single(&settings.text).map_err(|error| vec![settings.broken(error)])?;
        let modules = modules(module, &document.value);
        let plan = |given: &Value| Release::of_settings(&modules, given, Mode::Protect, "");
        let (release, shortfall) = match plan(&document.value) {
            Err(shortfall) => (plan(&with_plurals(document.value.clone())), Some(shortfall)),
            release => (release, None),
        };
        let placed = |it: FieldError| vec![settings.error_at(&document, &it.path, it.to_string())];
        let unplaced = |error: InputError| InputError::of_file(&settings.name, error.message);
        let policies = Policies::of_objects(&Vec::from_iter(release.map_err(placed)?.objects()))
            .map_err(|errors| Vec::from_iter(errors.into_iter().map(unplaced)))?;
        Ok(Self { policies, module, settings: settings.clone(), shortfall })
    }

    /// All notes. Those about the policies point at the settings, which are what the user sees of them.
    pub fn notes(&self, report: &Report) -> Vec<Note> {
        let of_exceptions =
            Inventory::notes(&self.policies, &Evidence::default().with_manifests(report));
        let mut notes = [self.policies.notes(), report.coverage.notes(), &of_exceptions].concat();
        notes.extend(self.shortfall.iter().map(|error| {
            let message =
                format!("each kind has its usual plural. Nothing can be copied yet: {error}");
            Note {
                setting: Some(error.path.clone()),
                ..Note::new(NoteKind::Gap(GapKind::Assumed), message)
            }
        }));
        let document = LazyCell::new(|| yaml::single(&self.settings.text).ok());
        for note in &mut notes {
            if let Some(path) = &note.setting
                && let Some(document) = &*document
            {
                let position = document.locate(path).start;
                note.place = Some(FilePosition { file: self.settings.name.clone(), position });
            }
        }
        notes
    }
}

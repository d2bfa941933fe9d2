//! The policies that the page judges by. They are read from the text that it would copy, so that
//! the page and the cluster cannot disagree.

use std::cell::Cell;
use std::rc::Rc;

use picket::{FieldError, Module};
use picket_check::{InputError, Mode, Note, NoteKind, Origin, Policies, Report, Source};
use picket_deploy::Options;
use picket_yaml::{self as yaml, Document};

use crate::export;

/// No verdict depends on where the modules are.
const ANY_REGISTRY: &str = "registry.example.com/picket";
const POLICIES: &str = "policies";

thread_local! {
    /// Most keys change only the manifests, and compiling match conditions takes longer than a key.
    static LAST: Cell<Option<Rc<Deployed>>> = const { Cell::new(None) };
}

/// A module's policies in protect mode.
pub struct Deployed {
    pub policies: Policies,
    module: Module,
    settings: Source,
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
        let registry = ANY_REGISTRY.parse().expect("it is a host and a path");
        let options = Options::new(registry, Mode::Protect);
        let (text, shortfall) = match export::objects(module, &document.value, &options) {
            Ok(text) => (text, None),
            Err(shortfall) => {
                let options = Options { presumes_plurals: true, ..options };
                let text = export::objects(module, &document.value, &options).map_err(|error| {
                    vec![settings.error_at(&document, &error.path, error.to_string())]
                })?;
                (text, Some(shortfall))
            }
        };
        let unplaced = |error: InputError| InputError::of_file(&settings.name, error.message);
        let policies = Policies::read(&[Source { name: POLICIES.into(), text }], "")
            .map_err(|errors| Vec::from_iter(errors.into_iter().map(unplaced)))?;
        Ok(Self { policies, module, settings: settings.clone(), shortfall })
    }

    /// Points the notes about the policies at the settings, which are what the user sees of them.
    pub fn place_notes(&self, report: &mut Report) {
        if let Some(error) = &self.shortfall {
            let message =
                format!("each kind has its usual plural. Nothing can be copied yet: {error}");
            let note = Note::new(NoteKind::Assumed, message);
            report.notes.push(Note { setting: Some(error.path.clone()), ..note });
        }
        let mut document: Option<Document<'_>> = None;
        for note in &mut report.notes {
            if note.setting.is_some() && document.is_none() {
                document = yaml::single(&self.settings.text).ok();
            }
            if let (Some(path), Some(document)) = (&note.setting, &document) {
                let position = document.locate(path).start;
                note.origin = Some(Origin { file: self.settings.name.clone(), position });
            }
            note.origin.take_if(|origin| origin.file == POLICIES);
        }
    }
}

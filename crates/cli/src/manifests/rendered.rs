//! The output of each Kustomization and chart in the input.

use std::path::PathBuf;

use picket_check::{InputError, Note, NoteKind, Origin, Source, parallel};
use picket_yaml::Position;

use super::layout::Overlay;
use super::names::Names;
use super::render;

pub struct Rendered {
    /// The output, under a name that no file has.
    pub source: Source,
    /// The canonical path of what was rendered.
    pub directory: PathBuf,
    pub renderer: Renderer,
}

pub enum Renderer {
    Helm,
    Kustomize {
        overlay: Overlay,
        /// Where the paths in the objects' marks start, if Kustomize has marked them.
        base: Option<PathBuf>,
    },
}

/// Why something has no output.
pub enum Failure {
    Error(InputError),
    /// A Component was never meant to be rendered alone, so nobody is at fault.
    Note(Box<Note>),
}

/// Renders side by side, and gives the results in order.
pub fn all(
    overlays: Vec<Overlay>,
    charts: impl Iterator<Item = PathBuf>,
    namespace: &str,
    names: &Names,
) -> Vec<Result<Rendered, Failure>> {
    let overlays = overlays.into_iter().map(|overlay| (overlay.directory.clone(), Some(overlay)));
    let jobs: Vec<_> = overlays.chain(charts.map(|directory| (directory, None))).collect();
    let threads = jobs.len();
    let results = parallel::map(jobs.into_iter(), threads, |(directory, overlay)| {
        let (text, renderer, command) = match overlay {
            Some(overlay) => {
                let (text, base) =
                    render::overlay(&overlay).map_err(|cause| failure(&overlay, cause, names))?;
                (text, Renderer::Kustomize { overlay, base }, "kustomize build")
            }
            None => {
                let error =
                    |cause| Failure::Error(InputError::of_file(&names.of(&directory), cause));
                (
                    render::chart(&directory, namespace).map_err(error)?,
                    Renderer::Helm,
                    "helm template",
                )
            }
        };
        let source = Source { name: format!("<{command} {}>", names.of(&directory)), text };
        Ok(Rendered { source, directory, renderer })
    });
    results.collect()
}

fn failure(overlay: &Overlay, cause: String, names: &Names) -> Failure {
    let file = names.of(&overlay.file);
    if !overlay.is_component {
        return Failure::Error(InputError::of_file(&file, cause));
    }
    let message =
        "a Component that no Kustomization in the input includes, and that does not render alone";
    let mut note = Note::new(NoteKind::NotJudged, message.into());
    note.origin = Some(Origin { file, position: Position::START });
    Failure::Note(Box::new(note))
}

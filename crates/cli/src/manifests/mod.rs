//! The manifests that a command was given, as they would be deployed.

mod bases;
mod kustomization;
pub mod layout;
mod names;
mod render;
pub mod rendered;
mod templates;
mod trace;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use picket_check::{
    InputError, Note, NoteKind, Options, Policies, Report, Source, check_with_progress,
};

use crate::flags::{PolicyFlags, partition};
use crate::input::{self, STDIN};
use crate::progress::Progress;
use layout::Layout;
use names::{Excluded, Names};
use rendered::{Failure, Rendered};

#[derive(clap::Args)]
pub struct ManifestFlags {
    /// YAML or JSON files, directories of them, or - for standard input (the default in a pipe)
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,

    /// Leave out the files and directories that match, such as tests or '*.enc.yaml'; repeatable
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,

    /// Read Kustomizations and charts as plain files, without running kustomize or helm
    #[arg(long)]
    no_render: bool,
}

pub struct Manifests {
    /// The files that are deployed as they are, and standard input.
    pub sources: Vec<Source>,
    pub rendered: Vec<Rendered>,
    /// The input that could not be read or rendered.
    pub errors: Vec<InputError>,
    notes: Vec<Note>,
    names: Names,
    /// The name of the source that is standard input, if one is.
    piped: Option<String>,
}

impl ManifestFlags {
    pub fn read(&self, policies: &PolicyFlags, options: &Options) -> anyhow::Result<Manifests> {
        let mut paths = self.paths.clone();
        if paths.is_empty() {
            ensure!(!io::stdin().is_terminal(), "name a file or a directory, or pipe manifests in");
            paths.push(STDIN.into());
        }
        let is_stdin = |path: &PathBuf| path == STDIN;
        ensure!(
            !(paths.iter().any(is_stdin) && policies.paths().any(is_stdin)),
            "standard input can hold the manifests or the policies, not both"
        );
        let excluded = Excluded::new(&self.exclude, &paths).context("--exclude")?;
        let names = Names::like(&paths);
        let skip = |path: &Path| excluded.contains(path);
        let mut found = input::find(&paths, &skip);
        let hidden = found.hidden_with_manifests(&skip);
        let (files, mut errors) = partition(found.files);
        let Layout { plain, charts, overlays } = match self.no_render {
            true => Layout { plain: files, ..Layout::default() },
            false => Layout::of(&paths, files, &|path| skip(Path::new(&names.of(path)))),
        };
        let mut piped = None;
        let (sources, unreadable) = partition(plain.iter().map(|path| {
            input::source(path)
                .inspect(|it| piped = piped.take().or(is_stdin(path).then(|| it.name.clone())))
        }));
        errors.extend(unreadable);
        let mut rendered = Vec::new();
        let mut notes: Vec<_> = hidden.iter().map(|path| note_of_hidden(path)).collect();
        for result in rendered::all(overlays, charts.into_iter(), &options.namespace, &names) {
            match result {
                Ok(output) => rendered.push(output),
                Err(Failure::Error(error)) => errors.push(error),
                Err(Failure::Note(note)) => notes.push(*note),
            }
        }
        Ok(Manifests { sources, rendered, errors, notes, names, piped })
    }
}

fn note_of_hidden(directory: &Path) -> Note {
    let message = format!(
        "the hidden directory {} holds manifests, and was not searched; name it to check them",
        directory.display()
    );
    Note::new(NoteKind::NotJudged, message)
}

impl Manifests {
    pub fn judge(&self, policies: &Policies, options: &Options) -> Report {
        let sources: Vec<_> =
            self.sources.iter().chain(self.rendered.iter().map(|it| &it.source)).collect();
        let (mut progress, files) = (Progress::new(), sources.len());
        let mut report =
            check_with_progress(policies, &sources, &self.errors, options, |file, documents| {
                progress.show(|| {
                    format!("checked {documents} documents; in file {} of {files}", file + 1)
                });
            });
        let piped = self.sources.iter().find(|source| Some(&source.name) == self.piped.as_ref());
        trace::trace(&mut report, &self.rendered, piped, &self.names);
        report.notes.extend(self.notes.iter().cloned());
        if report.summary.objects > 0 && report.summary.judged == 0 {
            let message =
                "nothing at all was judged, since no policy applies to any object in the input";
            report.notes.push(Note::new(NoteKind::NotJudged, message.into()));
        }
        report
    }
}

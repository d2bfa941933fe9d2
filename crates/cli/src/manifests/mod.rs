//! The manifests that a command was given.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::ensure;
use picket_check::{InputError, Options, Policies, Report, Source, check_with_progress};

use crate::flags::{PolicyFlags, partition};
use crate::input::{self, STDIN};
use crate::progress::Progress;

#[derive(clap::Args)]
pub struct ManifestFlags {
    /// YAML or JSON files, directories of them, or - for standard input (the default in a pipe)
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
}

pub struct Manifests {
    pub sources: Vec<Source>,
    /// The input that could not be read.
    pub errors: Vec<InputError>,
}

impl ManifestFlags {
    pub fn read(&self, policies: &PolicyFlags, _options: &Options) -> anyhow::Result<Manifests> {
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
        let (sources, errors) = partition(input::read(&paths));
        Ok(Manifests { sources, errors })
    }
}

impl Manifests {
    pub fn judge(&self, policies: &Policies, options: &Options) -> Report {
        let (mut progress, files) = (Progress::new(), self.sources.len());
        check_with_progress(policies, &self.sources, &self.errors, options, |file, documents| {
            progress
                .show(|| format!("checked {documents} documents; in file {} of {files}", file + 1));
        })
    }
}

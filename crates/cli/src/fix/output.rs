//! Prints or writes the fixes.

use std::collections::HashMap;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use picket_check::fix::{self, Plan};
use picket_check::{Source, parallel};

use super::{bases, component, diff};
use crate::manifests::Manifests;
use crate::report::printed;
use crate::rewrite;

/// So many files are written at once, since each waits for the disk.
const WRITERS: usize = 8;

/// Where the fixes go.
#[derive(Clone, Copy, PartialEq)]
pub enum Output<'a> {
    Diff,
    Files,
    Stream,
    Patches(&'a Path),
}

/// Prints or writes the fixes, and tells whether every file that had to be written was.
pub fn deliver(
    output: Output<'_>,
    manifests: &Manifests,
    paths: &[PathBuf],
    plans: &mut [Plan<'_>],
) -> anyhow::Result<bool> {
    if let Output::Patches(folder) = output {
        let rendered = manifests.rendered.iter().map(|rendered| &rendered.source);
        component::write(folder, &fix::patches(manifests.sources.iter().chain(rendered), plans))?;
        return Ok(true);
    }
    let bases = bases::editable(manifests, paths, plans);
    let sources = Vec::from_iter(manifests.sources.iter().chain(&bases));
    let fixed = fix::edit(&sources, plans);
    let changed = Vec::from_iter(
        sources.iter().zip(&fixed).filter_map(|(it, text)| Some((*it, text.as_deref()?))),
    );
    let (mut out, is_terminal) =
        (BufWriter::with_capacity(1 << 16, io::stdout().lock()), io::stdout().is_terminal());
    let written = match output {
        Output::Diff => changed
            .iter()
            .try_for_each(|(source, text)| diff::write(&mut out, source, text, is_terminal)),
        Output::Stream => sources.iter().zip(&fixed).try_for_each(|(source, text)| {
            out.write_all(text.as_ref().unwrap_or(&source.text).as_bytes())
        }),
        _ => return Ok(write_files(&changed, plans)),
    };
    printed(written.and_then(|()| out.flush())).map(|()| true)
}

/// The plans for a file that cannot be written are refused, so that they do not count as done.
fn write_files(files: &[(&Source, &str)], plans: &mut [Plan<'_>]) -> bool {
    let failure = |(source, text): &(&Source, &str)| {
        let error = rewrite::file(Path::new(&source.name), &source.text, text).err()?;
        Some((source.name.clone(), format!("{error:#}")))
    };
    let failures: HashMap<_, _> =
        parallel::map_blocking(files.iter(), files.len().min(WRITERS), failure).flatten().collect();
    for plan in plans.iter_mut().filter(|plan| !plan.fixes.is_empty()) {
        if let Some(problem) = plan.written_at().and_then(|origin| failures.get(&*origin.file)) {
            plan.refuse(problem);
        }
    }
    failures.is_empty()
}

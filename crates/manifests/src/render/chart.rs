//! The files that Helm gets of a chart, with those of its dependencies and those in its archives.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use picket_yaml::LARGEST_TEXT;
use regex::bytes::regex;

use super::{Job, Renderer};
use crate::release::{self, Chart};
use crate::repository::Repository;

const SCHEMA: &str = "values.schema.json";
/// A chain of dependencies that is longer than this is a circle.
const DEEPEST_DEPENDENCY: usize = 8;

/// Gets a file's path and its bytes, which it may change.
type Visitor<'v> = &'v mut dyn FnMut(&Path, &mut Vec<u8>);

/// A file, by its path in a chart. A chart that is an archive is one file with an empty path.
pub(crate) struct ChartFile {
    path: PathBuf,
    bytes: Vec<u8>,
}

impl Renderer {
    /// The files of a chart, and those of the dependencies that it lacks.
    pub(crate) fn files_of(&self, chart: &Chart, from: &Repository) -> Result<Vec<ChartFile>> {
        if let Chart::Packed(archive) = chart {
            return Ok(vec![ChartFile { path: PathBuf::new(), bytes: archive.clone() }]);
        }
        let (mut files, mut pending) = (Vec::new(), vec![(chart.clone(), PathBuf::new(), 0)]);
        while let Some((chart, at, depth)) = pending.pop() {
            ensure!(depth <= DEEPEST_DEPENDENCY, "its charts depend on each other");
            let directory = self.directory_of(&chart)?;
            for file in release::files_of(&directory) {
                let file = file?;
                let path = at.join(file.strip_prefix(&directory)?);
                files.push(ChartFile { path, bytes: from.read(&file.canonicalize()?)? });
            }
            for (index, chart) in release::dependencies(&directory).into_iter().enumerate() {
                pending.push((chart, at.join(format!("charts/dependency-{index}")), depth + 1));
            }
        }
        Ok(files)
    }
}

impl Job<'_> {
    /// Makes the copy of `to` a copy of `chart`. Offline, a schema that needs the network allows all.
    pub fn copy_chart(&self, chart: &Chart, to: &Path) -> Result<()> {
        for mut file in self.renderer.files_of(chart, self.repository)? {
            if self.renderer.is_offline {
                file.visit(&mut |path, bytes| {
                    if path.ends_with(SCHEMA) && is_incomplete(bytes) {
                        *bytes = b"{}".into();
                    }
                })?;
            }
            self.write(PathBuf::from_iter(to.iter().chain(&file.path)), file.bytes)?;
        }
        Ok(())
    }
}

/// Whether Helm may fetch something for the schemas of the chart in `directory`.
pub(super) fn may_fetch(directory: &Path) -> bool {
    release::files_of(directory).flatten().any(|file| {
        is_archive(&file)
            || file.ends_with(SCHEMA) && fs::read(file).is_ok_and(|it| is_incomplete(&it))
    })
}

/// Whether a schema refers to a document that Helm does not have. A relative reference is remote too,
/// if the schema's `$id` is.
fn is_incomplete(schema: &[u8]) -> bool {
    let mut dialects =
        regex!(r#""\$schema"\s*:\s*"(https?://json-schema\.org/)?"#).captures_iter(schema);
    regex!(r#""\$(ref|dynamicRef|recursiveRef)"\s*:\s*"[^\#]"#).is_match(schema)
        || dialects.any(|it| it.get(1).is_none())
}

fn is_archive(path: &Path) -> bool {
    let is_subchart =
        |parent: &Path| parent.ends_with("charts") && path.extension() == Some("tgz".as_ref());
    path.parent().is_none_or(is_subchart)
}

impl ChartFile {
    /// Shows `visitor` this file, or else each file in this archive.
    pub fn visit(&mut self, visitor: Visitor<'_>) -> Result<()> {
        let visited = self.visit_within(0, &mut (LARGEST_TEXT as u64), visitor);
        visited.map_err(|_| anyhow!("an archive in its chart is damaged or too large"))
    }

    /// All the archives within one another may unpack to `room` bytes.
    fn visit_within(&mut self, depth: usize, room: &mut u64, visitor: Visitor<'_>) -> Result<()> {
        if !is_archive(&self.path) {
            visitor(&self.path, &mut self.bytes);
            return Ok(());
        }
        let mut packed = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        let mut archive = tar::Archive::new(MultiGzDecoder::new(&self.bytes[..]).take(*room));
        for entry in archive.entries()? {
            let mut entry = entry?;
            ensure!(depth <= DEEPEST_DEPENDENCY && entry.size() <= *room);
            *room -= entry.size();
            if entry.header().entry_type().is_file() {
                let mut file = Self { path: entry.path()?.into(), bytes: Vec::new() };
                entry.read_to_end(&mut file.bytes)?;
                file.visit_within(depth + 1, room, visitor)?;
                let mut header = tar::Header::new_gnu();
                header.set_size(file.bytes.len() as u64);
                packed.append_data(&mut header, &file.path, &file.bytes[..])?;
            }
        }
        self.bytes = packed.into_inner()?.finish()?;
        Ok(())
    }
}

//! The Helm chart as an OCI artifact.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::VERSION;
use crate::archive::{gzip, tar};
use crate::artifact::{Artifact, Blob};

/// The chart's name, and that of its repository.
pub const NAME: &str = "picket";

/// Packs the chart in `folder`, with the media types that Helm pulls.
pub fn package(folder: &Path) -> Result<Artifact> {
    let chart: Value = xtask::input::document(&folder.join("Chart.yaml"))?;
    let text = |key: &str| chart[key].as_str().with_context(|| format!("Chart.yaml has no {key}"));
    let is_current = text("version")? == VERSION && text("appVersion")? == VERSION;
    ensure!(is_current, "the chart's version and appVersion are not both {VERSION}");
    let mut annotations = BTreeMap::new();
    for (annotation, key) in
        [("title", "name"), ("version", "version"), ("description", "description")]
    {
        annotations.insert(format!("org.opencontainers.image.{annotation}"), text(key)?.to_owned());
    }
    let mut files = BTreeMap::new();
    read_folder(folder, Path::new(NAME), &mut files)?;
    let config = Blob {
        media_type: "application/vnd.cncf.helm.config.v1+json",
        bytes: chart.to_string().into_bytes(),
    };
    let layer = Blob {
        media_type: "application/vnd.cncf.helm.chart.content.v1.tar+gzip",
        bytes: gzip(&tar(&files, 0o644)?)?,
    };
    Ok(Artifact::new(NAME, VERSION, config, layer, &annotations))
}

fn read_folder(folder: &Path, name: &Path, files: &mut BTreeMap<PathBuf, Vec<u8>>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = name.join(entry.file_name());
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            // Left by an editor or a file manager.
        } else if entry.path().is_dir() {
            read_folder(&entry.path(), &name, files)?;
        } else {
            files.insert(name, fs::read(entry.path())?);
        }
    }
    Ok(())
}

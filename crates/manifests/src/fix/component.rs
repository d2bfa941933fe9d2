//! Writes patches as a Kustomize component.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, bail};
use picket_check::fix::Patch;
use picket_yaml::KUSTOMIZATION_FILES;
use serde::Serialize;
use tempfile::Builder;

use crate::rewrite::uninterrupted;

const FILE: &str = KUSTOMIZATION_FILES[0];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Component<'p> {
    api_version: &'static str,
    kind: &'static str,
    patches: &'p [Patch],
}

/// Writes the component to `folder`, and never replaces a file. The input may have been rendered with
/// the patches that are there, and then the new ones lack them.
pub fn write(folder: &Path, patches: &[Patch]) -> anyhow::Result<()> {
    let component =
        Component { api_version: "kustomize.config.k8s.io/v1alpha1", kind: "Component", patches };
    let text = format!("# Written by picket fix.\n{}", picket_yaml::to_string(&component));
    let path = folder.join(FILE);
    if patches.is_empty() || std::fs::read(&path).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(());
    }
    // Kustomize refuses a directory that has two of these.
    if let Some(taken) = KUSTOMIZATION_FILES.iter().map(|it| folder.join(it)).find(|it| it.exists())
    {
        bail!("{} exists; remove it to start again, or name another directory", taken.display());
    }
    uninterrupted(|| create(folder, &text))
        .with_context(|| format!("{} was not written", path.display()))
}

fn create(folder: &Path, text: &str) -> io::Result<()> {
    std::fs::create_dir_all(folder)?;
    // Made as any new file is, and not with the private mode of a temporary one.
    let mut file = Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
    file.write_all(text.as_bytes())?;
    file.persist_noclobber(folder.join(FILE))?;
    Ok(())
}

//! The committed files that are made from the code. `make generate` rewrites them, and a test fails
//! when one is stale.

mod chart;
mod control_pages;

use std::fs;

use anyhow::{Context, Result};
use picket::Module;
use picket_testkit::files::repository;

use crate::artifacthub;
use crate::metadata::Metadata;

/// Each file that differs from what the code gives: its path in the repository, and its right text.
pub fn stale_files() -> Result<Vec<(String, String)>> {
    let mut files = control_pages::all()?;
    for &module in Module::ALL {
        let schema = serde_json::to_string_pretty(&module.settings_schema())?;
        files.push((format!("policies/{module}/settings.schema.json"), schema + "\n"));
    }
    let package = artifacthub::describe(Module::PodSecurity, &Metadata::of(Module::PodSecurity)?)?;
    files.push(("artifacthub-pkg.yml".into(), package));
    files.extend(chart::all());
    files.retain(|(path, text)| fs::read_to_string(repository(path)).ok().as_ref() != Some(text));
    Ok(files)
}

/// Rewrites the stale files, and names each.
pub fn write_all() -> Result<()> {
    for (path, text) in stale_files()? {
        fs::write(repository(&path), text).with_context(|| format!("cannot write {path}"))?;
        println!("Wrote {path}");
    }
    Ok(())
}

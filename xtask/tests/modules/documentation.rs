//! The examples in the docs hold, and the generated files are current.

use std::path::{Path, PathBuf};

use picket::Module;
use picket_testkit::files::repository;
use serde_json::Value;

use crate::support::{host, yaml};

pub struct SettingsExample {
    pub file: PathBuf,
    pub module: Module,
    pub settings: Value,
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
        .into_iter()
        .flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] })
        .collect()
}

fn pages() -> Vec<PathBuf> {
    let mut files =
        ["docs", "policies", "charts"].map(|folder| files_under(&repository(folder))).concat();
    files.extend(repository("").read_dir().unwrap().map(|entry| entry.unwrap().path()));
    files.retain(|file| file.extension().is_some_and(|extension| extension == "md"));
    files.sort();
    files
}

/// Each fenced block of a page, as its info string and its text.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

/// The blocks marked `yaml settings=<module>`, and the files in `policies/<module>/examples`.
pub fn settings_examples() -> Vec<SettingsExample> {
    let mut examples = Vec::new();
    for file in pages() {
        for (info, text) in blocks(&std::fs::read_to_string(&file).unwrap()) {
            if let Some(module) = info.strip_prefix("yaml settings=") {
                examples.push(SettingsExample {
                    file: file.clone(),
                    module: module.parse().unwrap(),
                    settings: yaml(text),
                });
            }
        }
    }
    for &module in Module::ALL {
        for file in files_under(&repository(&format!("policies/{module}"))) {
            if file.parent().unwrap().ends_with("examples") {
                let settings = yaml(&std::fs::read_to_string(&file).unwrap());
                examples.push(SettingsExample { file, module, settings });
            }
        }
    }
    examples
}

#[test]
fn every_settings_example_is_valid_to_the_module_and_to_its_schema() {
    let examples = settings_examples();
    for &module in Module::ALL {
        let schema = jsonschema::validator_for(module.settings_schema().as_value()).unwrap();
        let own: Vec<_> = examples.iter().filter(|example| example.module == module).collect();
        assert!(!own.is_empty(), "{module} has no example");
        for SettingsExample { file, settings, .. } in own {
            assert_eq!(
                host(module).validate_settings(settings).unwrap().message,
                None,
                "{}",
                file.display()
            );
            assert!(
                schema.is_valid(settings),
                "{}: {:?}",
                file.display(),
                schema.validate(settings)
            );
        }
    }
}

#[test]
fn no_settings_example_lacks_its_mark() {
    let keys = |module: &Module| module.settings_schema().as_value()["properties"].clone();
    let keys: Vec<Value> = Module::ALL.iter().map(keys).collect();
    for file in pages() {
        for (_, text) in
            blocks(&std::fs::read_to_string(&file).unwrap()).filter(|(info, _)| *info == "yaml")
        {
            let Ok(document) = picket_yaml::single(text) else { continue };
            let Some(entries) = document.value.as_object() else { continue };
            let is_settings =
                keys.iter().any(|known| entries.keys().all(|key| known.get(key).is_some()));
            assert!(
                !is_settings,
                "{}: mark this block with settings=<module>:\n{text}",
                file.display()
            );
        }
    }
}

#[test]
fn links_between_pages_lead_somewhere() {
    for file in pages() {
        for link in std::fs::read_to_string(&file).unwrap().split("](").skip(1) {
            let target = link.split([')', '#']).next().unwrap();
            let is_found = target.contains("://") || file.parent().unwrap().join(target).exists();
            assert!(is_found, "{} links to {target}", file.display());
        }
    }
}

#[test]
fn the_generated_files_are_current() {
    let stale = xtask::generate::stale_files().unwrap();
    let paths = Vec::from_iter(stale.iter().map(|(path, _)| path));
    assert!(paths.is_empty(), "run `make generate`, which rewrites {paths:?}");
}

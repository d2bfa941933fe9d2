//! Fleet's GitRepo, which makes bundles of some directories and may force a namespace on them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use globset::Glob;
use itertools::Itertools;
use serde_json::Value;

use super::reader::{Reader, Result};
use crate::fields::{is_set, items, text};
use crate::objects::{self, FLEET_FILES, Object, is_fleet_file};
use crate::repository::walk;

impl Reader<'_> {
    pub fn git_repo(&mut self) {
        let spec = &self.object.value["spec"];
        let mut paths = Vec::from_iter(items(&spec["bundles"]).map(|it| &it["base"]));
        if paths.is_empty() {
            paths.extend(items(&spec["paths"]));
        }
        if items(&spec["bundles"]).any(|it| is_set(&it["options"])) {
            return self.fail("it names other files of options than fleet.yaml");
        }
        let is_own = text(&spec["repo"]).and_then(|it| self.repository.is_at(self.file, it, None));
        let paths = paths.into_iter().map(|it| text(it).unwrap_or_default());
        let git_repo = Arc::new(self.object.clone());
        for pattern in paths.pad_using(1, |_| "") {
            let directories = self.directories(pattern, is_own);
            let added = directories
                .and_then(|all| all.iter().try_for_each(|it| self.bundles(it, &git_repo)));
            added.unwrap_or_else(|cause| self.fail(cause));
        }
    }

    /// The directories that match a path from the top of the repository.
    fn directories(&mut self, pattern: &str, is_own: Option<bool>) -> Result<Vec<PathBuf>> {
        let mut parts = pattern.split('/').filter(|it| !it.is_empty()).peekable();
        let literal = parts.peeking_take_while(|it| !it.contains(['*', '?', '['])).join("/");
        let mut found = vec![self.in_repository(&literal, is_own)?];
        for part in parts {
            let glob = Glob::new(part).map_err(|error| error.to_string())?.compile_matcher();
            let entries = found.iter().flat_map(|it| it.read_dir()).flatten().flatten();
            let matching = entries.filter(|it| glob.is_match(it.file_name()));
            let admitted = matching.filter_map(|it| self.path(&found[0], it.path().to_str()?));
            found = admitted.filter(|it| !it.ends_with(".git")).sorted().collect();
        }
        found.retain(|it| it.is_dir());
        Some(found).filter(|it| !it.is_empty()).ok_or(format!("{pattern:?} matches no directory"))
    }

    /// Each `fleet.yaml` below `top` makes a bundle, and so does `top` itself.
    fn bundles(&mut self, top: &Path, git_repo: &Arc<Object>) -> Result<()> {
        let files = walk(top, &[], |_| false).into_iter().filter(|it| is_fleet_file(it));
        for file in Vec::from_iter(files.filter_map(|it| self.path(top, it.to_str()?))) {
            let found = objects::read(&self.repository.text(&file)?, None, &file);
            let bundles = found.iter().filter(|it| it.is_bundle());
            self.reading.bundles.extend(bundles.map(|it| it.deployed_by(git_repo)));
        }
        if FLEET_FILES.iter().all(|name| !top.join(name).exists()) {
            self.bundle_in(top, &Value::Null, &git_repo.value["spec"]);
        }
        Ok(())
    }
}

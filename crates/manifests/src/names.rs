//! What reports call the files that were found on the way, and which files are excluded.

use std::env;
use std::path::{Component, Path, PathBuf};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use picket_check::FilePosition;
use picket_yaml::Position;

/// A document, by the canonical path of its file.
pub(crate) type Place = (PathBuf, Position);

/// Names paths as the user does: from the working directory, unless the arguments are absolute.
#[derive(Clone, Default)]
pub(crate) struct Names(Option<PathBuf>);

impl Names {
    pub fn like(arguments: &[PathBuf]) -> Self {
        let is_relative = arguments.iter().any(|path| path.is_relative());
        Self(Path::new(".").canonicalize().ok().filter(|_| is_relative))
    }

    pub fn at(&self, (file, position): Place) -> FilePosition {
        FilePosition { file: self.of(&file), position }
    }

    pub fn of(&self, canonical: &Path) -> String {
        let relative = self.0.as_ref().and_then(|base| pathdiff::diff_paths(canonical, base));
        let path = relative.as_deref().unwrap_or(canonical);
        if path.as_os_str().is_empty() { ".".into() } else { path.display().to_string() }
    }
}

/// The patterns of `--exclude`.
pub(crate) struct Excluded {
    /// Those that match the end of a path.
    relative: GlobSet,
    absolute: GlobSet,
    /// The directories above the input, whose own names no relative pattern should match.
    bases: Vec<PathBuf>,
}

impl Excluded {
    pub fn new(patterns: &[String], arguments: &[PathBuf]) -> Result<Self, globset::Error> {
        let (absolute, relative): (Vec<_>, Vec<_>) =
            patterns.iter().partition(|it| it.starts_with('/'));
        let parents = arguments.iter().filter(|it| it.is_absolute()).filter_map(|it| it.parent());
        let bases = env::current_dir().into_iter().chain(parents.map(Path::to_owned)).collect();
        Ok(Self { relative: globs("**/", &relative)?, absolute: globs("", &absolute)?, bases })
    }

    pub fn contains(&self, path: &Path) -> bool {
        let below = self.bases.iter().find_map(|base| path.strip_prefix(base).ok()).unwrap_or(path);
        let parts = below.components().filter(|part| *part != Component::CurDir);
        self.absolute.is_match(path) || self.relative.is_match(PathBuf::from_iter(parts))
    }
}

/// With a directory, a pattern takes all that is in it.
fn globs(start: &str, patterns: &[&String]) -> Result<GlobSet, globset::Error> {
    let mut set = GlobSetBuilder::new();
    for (pattern, end) in itertools::iproduct!(patterns, ["", "/**"]) {
        let glob = [start, pattern.trim_start_matches("./").trim_end_matches('/'), end].concat();
        set.add(GlobBuilder::new(&glob).literal_separator(true).build()?);
    }
    set.build()
}

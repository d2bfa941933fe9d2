//! What reports call the files that were found on the way, and which files are excluded.

use std::path::{Component, Path, PathBuf};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

/// Names paths as the user does: from the working directory, unless the arguments are absolute.
pub struct Names(Option<PathBuf>);

impl Names {
    pub fn like(arguments: &[PathBuf]) -> Self {
        let is_relative = arguments.iter().any(|path| path.is_relative());
        Self(Path::new(".").canonicalize().ok().filter(|_| is_relative))
    }

    pub fn of(&self, canonical: &Path) -> String {
        let relative = self.0.as_ref().and_then(|base| pathdiff::diff_paths(canonical, base));
        let path = relative.as_deref().unwrap_or(canonical);
        if path.as_os_str().is_empty() { ".".into() } else { path.display().to_string() }
    }
}

/// The patterns of `--exclude`.
pub struct Excluded(GlobSet);

impl Excluded {
    /// A pattern matches the end of a path, and with a directory it takes all that is in it.
    pub fn new(patterns: &[String]) -> Result<Self, globset::Error> {
        let mut set = GlobSetBuilder::new();
        for pattern in patterns {
            let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
            let start = if pattern.starts_with('/') { "" } else { "**/" };
            for end in ["", "/**"] {
                let glob = [start, pattern, end].concat();
                set.add(GlobBuilder::new(&glob).literal_separator(true).build()?);
            }
        }
        set.build().map(Self)
    }

    pub fn contains(&self, path: &Path) -> bool {
        let parts = path.components().filter(|part| *part != Component::CurDir);
        self.0.is_match(PathBuf::from_iter(parts))
    }
}

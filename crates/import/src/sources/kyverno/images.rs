//! Kyverno compares an image's text; Picket compares its registry, repository, tag and digest.

use indexmap::IndexSet;
use picket::is_glob;

use crate::Changes;

/// Picket's patterns for Kyverno's `globs`. Those that fail `is_valid` could match no image.
pub fn patterns(
    globs: &[String],
    is_valid: impl Fn(&str) -> bool,
    changes: &mut Changes,
) -> Vec<String> {
    if globs.iter().any(|glob| !glob.is_empty() && glob.bytes().all(|byte| byte == b'*')) {
        return vec!["*".into()];
    }
    let mut patterns = IndexSet::new();
    for glob in globs {
        if !is_valid(glob) {
            changes.stricter(format!(
                "the image {glob:?} is dropped: it is not a pattern for a reference"
            ));
            continue;
        }
        patterns.insert(glob.clone());
        patterns.extend(in_any_registry(glob).into_iter().filter(|pattern| is_valid(pattern)));
        if is_a_full_prefix(glob) {
            continue;
        }
        changes.looser(format!(
            "the image {glob} now matches however the reference is spelled, and with any tag or \
             digest that it does not give"
        ));
        if is_glob(glob) {
            changes.stricter(format!(
                "a wildcard in the image {glob} no longer reaches across registry, repository and tag"
            ));
        }
    }
    patterns.into_iter().collect()
}

/// A pattern with no registry means Docker Hub to Picket, but a leading `*` meant any to Kyverno.
fn in_any_registry(glob: &str) -> Vec<String> {
    let has_registry = glob.split_once('/').is_some_and(|(first, _)| first.contains(['.', ':']));
    if !glob.starts_with('*') || has_registry {
        return Vec::new();
    }
    let paths = [Some(glob), glob.strip_prefix("*/")].into_iter().flatten();
    paths.map(|path| format!("*.*/{path}")).collect()
}

/// `registry.example.com/team/*` means the same to both.
fn is_a_full_prefix(glob: &str) -> bool {
    let parts =
        glob.strip_suffix('*').filter(|start| !is_glob(start)).and_then(|it| it.split_once('/'));
    parts.is_some_and(|(registry, path)| {
        registry.contains(['.', ':'])
            && !registry.ends_with("docker.io")
            && !path.contains([':', '@'])
    })
}

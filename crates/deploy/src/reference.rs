//! Tells Picket's modules from other people's.

use picket::Module;

/// The module that a policy's `spec.module` names, judging by the last part of its path:
/// `registry://registry.example.com/picket/pod-security:v1` or `file:///opt/pod-security.wasm`.
pub fn module_of(reference: &str) -> Option<Module> {
    name_and_tag(reference).0.parse().ok()
}

/// The release that a reference names, if it is not this one.
pub fn other_release(reference: &str) -> Option<&str> {
    let tag = name_and_tag(reference).1;
    let version = tag.strip_prefix('v').unwrap_or(tag);
    let is_release = version.starts_with(|first: char| first.is_ascii_digit());
    (is_release && version != env!("CARGO_PKG_VERSION")).then_some(tag)
}

fn name_and_tag(reference: &str) -> (&str, &str) {
    let last = reference.rsplit('/').next().unwrap_or_default();
    let last = last.split(['@', '?', '#']).next().unwrap_or_default();
    let (name, tag) = last.split_once(':').unwrap_or((last, ""));
    (name.strip_suffix(".wasm").unwrap_or(name), tag)
}

//! Where modules are published, and which of them are Picket's.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use picket::Module;
use regex::Regex;

/// A registry's host, and the path below which Picket's modules lie.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Registry(String);

impl Registry {
    /// A regular expression for what users may write, which the chart's schema has too. It follows
    /// the grammar of OCI references as policy-server has it, which knows no IPv6 address.
    pub fn pattern() -> String {
        let label = "[A-Za-z0-9](-*[A-Za-z0-9])*";
        let port = "[0-5]?[0-9]{1,4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]";
        let word = "[a-z0-9](([._]|__|-*)[a-z0-9])*";
        format!(r"^(registry://|oci://)?({label}(\.{label})*(:({port}))?|{word})(/{word})*/?$")
    }

    /// What a policy's `spec.module` says for this release of a module.
    pub fn module(&self, module: Module) -> String {
        format!("registry://{self}/{module}:v{}", env!("CARGO_PKG_VERSION"))
    }
}

impl FromStr for Registry {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        static PATTERN: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(&Registry::pattern()).expect("the pattern is valid"));
        let prefix = ["registry://", "oci://"].iter().find_map(|scheme| text.strip_prefix(scheme));
        let prefix = prefix.unwrap_or(text);
        if PATTERN.is_match(text) {
            Ok(Self(prefix.trim_end_matches('/').to_owned()))
        } else if PATTERN.is_match(prefix.split('/').next().unwrap_or_default()) {
            Err("its path may hold only lower-case letters, digits and inner . _ -, and no tag")
        } else {
            Err("it must start with the registry's host, as in registry.example.com/picket")
        }
    }
}

impl fmt::Display for Registry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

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

/// Checks that a policy server could fetch a module from what a policy's `spec.module` says.
pub(crate) fn check_reference(reference: &str) -> Result<(), &'static str> {
    let location = match reference.split_once("://") {
        Some(("registry", location)) => location,
        None | Some(("file" | "http" | "https", _)) => return Ok(()),
        Some(_) => return Err("it must start with registry://, https://, http:// or file://"),
    };
    if location.contains("://") {
        return Err("it has a second scheme after registry://");
    }
    location.rsplit_once('/').map_or(Ok(()), |(prefix, _)| prefix.parse::<Registry>().map(drop))
}

fn name_and_tag(reference: &str) -> (&str, &str) {
    let last = reference.rsplit('/').next().unwrap_or_default();
    let last = last.split(['@', '?', '#']).next().unwrap_or_default();
    let (name, tag) = last.split_once(':').unwrap_or((last, ""));
    (name.strip_suffix(".wasm").unwrap_or(name), tag)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_registry_loses_its_scheme_and_its_last_slash() {
        for (text, prefix) in [
            ("oci://Registry.example.com/a/b_c/", "Registry.example.com/a/b_c"),
            ("registry://localhost", "localhost"),
            ("mirror:5000/picket", "mirror:5000/picket"),
            ("acme/picket", "acme/picket"),
        ] {
            assert_eq!(text.parse::<Registry>().unwrap().to_string(), prefix);
        }
    }

    #[test]
    fn a_bad_registry_is_told_which_part_is_wrong() {
        for text in [
            "",
            "/picket",
            "a b",
            "example.com:port",
            "example.com:99999",
            "[a]/b",
            "[::1]:5000/picket",
            "https://example.com",
        ] {
            assert!(text.parse::<Registry>().unwrap_err().contains("host"), "{text}");
        }
        for text in
            ["example.com/Picket", "example.com/a:v1", "example.com/a@sha256:0", "example.com//a"]
        {
            assert!(text.parse::<Registry>().unwrap_err().contains("path"), "{text}");
        }
    }

    #[test]
    fn a_reference_needs_one_scheme_that_kubewarden_knows() {
        for reference in
            ["registry://example.com/a/ca-hint:v1", "file:///ca-hint.wasm", "example.com/ca-hint"]
        {
            assert_eq!(check_reference(reference), Ok(()));
            assert_eq!(module_of(reference), Some(Module::CaHint));
        }
        for (reference, reason) in [
            ("registry://https://example.com/ca-hint", "second scheme"),
            ("oci://example.com/ca-hint", "must start with registry://"),
            ("registry://example.com/Picket/ca-hint", "lower-case"),
        ] {
            assert!(check_reference(reference).unwrap_err().contains(reason), "{reference}");
        }
    }
}

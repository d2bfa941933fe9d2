//! Where modules are published, and which of them are Picket's.

use std::fmt;
use std::net::Ipv6Addr;
use std::str::FromStr;

use picket::Module;

/// A registry's host, and the path below which Picket's modules lie.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Registry(String);

impl Registry {
    /// The host, without its port or the brackets of an IPv6 address.
    pub fn host(&self) -> &str {
        let (host, _) = host_and_port(self.0.split('/').next().unwrap_or_default());
        host.trim_matches(['[', ']'])
    }

    /// Whether every client takes its first part for a host. Some take a single word, such as
    /// `acme` in `acme/picket`, for an account on Docker Hub.
    pub fn is_qualified(&self) -> bool {
        let authority = self.0.split('/').next().unwrap_or_default();
        authority == "localhost" || authority.contains(['.', ':'])
    }

    /// What a policy's `spec.module` says for this release of a module.
    pub fn module(&self, module: Module) -> String {
        format!("registry://{self}/{module}:v{}", env!("CARGO_PKG_VERSION"))
    }
}

impl FromStr for Registry {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let prefix = ["registry://", "oci://"].iter().find_map(|scheme| text.strip_prefix(scheme));
        let prefix = prefix.unwrap_or(text).trim_end_matches('/');
        let mut parts = prefix.split('/');
        let (host, port) = host_and_port(parts.next().unwrap_or_default());
        let address = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        let is_host = is_word(&host.to_ascii_lowercase())
            || address.is_some_and(|address| address.parse::<Ipv6Addr>().is_ok());
        if !is_host || port.is_some_and(|port| port.parse::<u16>().is_err()) {
            Err("it must start with the registry's host, as in registry.example.com/picket")
        } else if !parts.all(is_word) {
            Err("its path may hold only lower-case letters, digits and inner . _ -, and no tag")
        } else {
            Ok(Self(prefix.to_owned()))
        }
    }
}

impl fmt::Display for Registry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

fn host_and_port(authority: &str) -> (&str, Option<&str>) {
    match authority.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => (host, Some(port)),
        _ => (authority, None),
    }
}

fn is_word(text: &str) -> bool {
    let is_letter = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
    text.starts_with(is_letter)
        && text.ends_with(is_letter)
        && text.chars().all(|letter| is_letter(letter) || "._-".contains(letter))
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
pub fn check_reference(reference: &str) -> Result<(), &'static str> {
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
        for (text, prefix, host, is_qualified) in [
            (
                "oci://Registry.example.com/a/b_c/",
                "Registry.example.com/a/b_c",
                "Registry.example.com",
                true,
            ),
            ("registry://localhost", "localhost", "localhost", true),
            ("[::1]:5000/picket", "[::1]:5000/picket", "::1", true),
            ("acme/picket", "acme/picket", "acme", false),
        ] {
            let registry: Registry = text.parse().unwrap();
            assert_eq!(registry.to_string(), prefix);
            assert_eq!((registry.host(), registry.is_qualified()), (host, is_qualified));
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

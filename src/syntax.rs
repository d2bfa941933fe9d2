//! Kubernetes' rules for names, used to refuse settings that no object could ever match.

use crate::error::require;
use crate::pattern::is_glob;
use crate::{FieldError, Pattern};

/// One kind of name.
pub(crate) struct Syntax {
    accepts: fn(&str) -> bool,
    description: &'static str,
}

pub(crate) const DNS_LABEL: Syntax = Syntax {
    accepts: |text| text.len() <= 63 && is_dns_label(text),
    description: "at most 63 lower-case letters, digits and inner dashes",
};

pub(crate) const DNS_SUBDOMAIN: Syntax = Syntax {
    accepts: is_dns_subdomain,
    description: "lower-case letters, digits, and inner dashes or dots",
};

pub(crate) const API_GROUP: Syntax = Syntax {
    accepts: |text| text.is_empty() || is_dns_subdomain(text),
    description: "an API group without a version, or \"\" for the core group",
};

pub(crate) const KIND: Syntax = Syntax {
    accepts: |text| {
        is_word(text, u8::is_ascii_alphanumeric, b"-") && !text.as_bytes()[0].is_ascii_lowercase()
    },
    description: "a kind as objects spell it, such as Deployment",
};

/// What holds for every kind; RBAC objects, for one, may have almost any name.
pub(crate) const OBJECT_NAME: Syntax = Syntax {
    accepts: |text| !matches!(text, "" | "." | "..") && !text.contains(['/', '%']),
    description: "an object's name: not empty, and without / or %",
};

pub(crate) const IDENTITY: Syntax =
    Syntax { accepts: |text| !text.is_empty(), description: "the name of a user or group" };

pub(crate) const LABEL_KEY: Syntax = Syntax {
    accepts: |text| match text.split_once('/') {
        Some((prefix, name)) => is_dns_subdomain(prefix) && is_label_name(name),
        None => is_label_name(text),
    },
    description: "a label or annotation key, such as example.com/name",
};

pub(crate) const LABEL_VALUE: Syntax = Syntax {
    accepts: |text| text.is_empty() || is_label_name(text),
    description: "a label value: at most 63 letters, digits, and inner dashes, dots or underscores",
};

pub(crate) const DATA_KEY: Syntax = Syntax {
    accepts: |text| {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
        (1..=253).contains(&text.len())
            && text.bytes().all(allowed)
            && text != "."
            && !text.starts_with("..")
    },
    description: "a ConfigMap key: letters, digits, dashes, dots and underscores",
};

impl Syntax {
    /// Checks a name that is taken literally.
    pub fn exact(&self, key: &str, text: &str) -> Result<(), FieldError> {
        if is_glob(text) {
            return Err(FieldError::new(key, "is taken literally, so it cannot hold * or ?"));
        }
        require((self.accepts)(text), key, &format!("must be {}", self.description))
    }

    /// Checks that some name of this kind matches `pattern`.
    pub fn pattern(&self, pattern: &Pattern) -> Result<(), FieldError> {
        // A digit is at home anywhere in every kind of name.
        let example = pattern.as_str().replace(['*', '?'], "0");
        let problem = format!("could never match: it must be {}", self.description);
        require((self.accepts)(&example), "", &problem)
    }
}

/// Checks the plural name that the chart needs for webhook rules.
pub(crate) fn resource(plural: Option<&str>) -> Result<(), FieldError> {
    let is_valid = plural.is_none_or(|plural| plural == "*" || is_dns_label(plural));
    require(is_valid, "resource", "must be a plural in lower case, such as deployments")
}

fn is_word(text: &str, is_letter: fn(&u8) -> bool, inner: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(is_letter)
        && bytes.last().is_some_and(is_letter)
        && bytes.iter().all(|byte| is_letter(byte) || inner.contains(byte))
}

fn is_dns_label(text: &str) -> bool {
    is_word(text, |byte| byte.is_ascii_lowercase() || byte.is_ascii_digit(), b"-")
}

fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_label)
}

fn is_label_name(text: &str) -> bool {
    text.len() <= 63 && is_word(text, u8::is_ascii_alphanumeric, b"-._")
}

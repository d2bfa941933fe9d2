//! Kubernetes' rules for names. The modules refuse settings that break them, and so do the schemas.

use crate::error::{alternatives, each, require};
use crate::pattern::is_glob;
use crate::{FieldError, Pattern};

/// One kind of name.
pub struct Syntax {
    accepts: fn(&str) -> bool,
    description: &'static str,
    /// The same rule for a JSON Schema, which cannot run `accepts`: a regular expression that a name
    /// must match, and then any that it must not. `~` marks where a wildcard may stand.
    #[cfg_attr(not(feature = "schema"), expect(dead_code))]
    expressions: &'static [&'static str],
}

/// Leaves the expressions out of the modules, which have no use for them.
macro_rules! expressions {
    ($($expression:expr),+) => {
        if cfg!(feature = "schema") { &[$($expression),+] } else { &[] }
    };
}

macro_rules! subdomain {
    () => {
        r"[a-z0-9~]([-a-z0-9~]*[a-z0-9~])?(\.[a-z0-9~]([-a-z0-9~]*[a-z0-9~])?)*"
    };
}

macro_rules! label_name {
    () => {
        "[A-Za-z0-9]([-._A-Za-z0-9]{0,61}[A-Za-z0-9])?"
    };
}

/// The name of a namespace or a container.
pub const DNS_LABEL: Syntax = Syntax {
    accepts: |text| text.len() <= 63 && is_dns_label(text),
    description: "at most 63 lower-case letters, digits and inner dashes",
    expressions: expressions!["^[a-z0-9~]([-a-z0-9~]{0,61}[a-z0-9~])?$"],
};

/// The name of most objects.
pub const DNS_SUBDOMAIN: Syntax = Syntax {
    accepts: is_dns_subdomain,
    description: "lower-case letters, digits, and inner dashes or dots",
    expressions: expressions![concat!("^", subdomain!(), "$"), "^.{254}"],
};

/// An API group.
pub const API_GROUP: Syntax = Syntax {
    accepts: |text| text.is_empty() || is_dns_subdomain(text),
    description: "an API group without a version, or \"\" for the core group",
    expressions: expressions![concat!("^(", subdomain!(), ")?$"), "^.{254}"],
};

/// A kind.
pub const KIND: Syntax = Syntax {
    accepts: |text| {
        is_word(text, u8::is_ascii_alphanumeric, b"-") && !text.as_bytes()[0].is_ascii_lowercase()
    },
    description: "a kind as objects spell it, such as Deployment",
    expressions: expressions!["^[A-Z0-9~]([-A-Za-z0-9~]*[A-Za-z0-9~])?$"],
};

/// The plural of a kind, or `*` for every one.
pub const RESOURCE: Syntax = Syntax {
    accepts: |text| text == "*" || is_dns_label(text),
    description: "a plural in lower case, such as deployments",
    expressions: expressions![r"^(\*|[a-z0-9]([-a-z0-9]*[a-z0-9])?)$"],
};

/// What holds for the names of every kind. RBAC objects, for one, may have almost any name.
pub const OBJECT_NAME: Syntax = Syntax {
    accepts: |text| !matches!(text, "" | "." | "..") && !text.contains(['/', '%']),
    description: "an object's name: not empty, and without / or %",
    expressions: expressions!["^([^/%*?]|[a~])+$", r"^\.\.?$"],
};

/// A user or a group.
pub const IDENTITY: Syntax = Syntax {
    accepts: |text| !text.is_empty(),
    description: "the name of a user or group",
    expressions: expressions![r"[\s\S]"],
};

/// The key of a label.
pub const LABEL_KEY: Syntax = Syntax {
    accepts: is_label_key,
    description: "a label or annotation key, such as example.com/name",
    expressions: expressions![concat!("^(", subdomain!(), "/)?", label_name!(), "$"), "^.{254,}/"],
};

/// The key of an annotation. Unlike a label's, its prefix may hold capitals.
pub const ANNOTATION_KEY: Syntax = Syntax {
    accepts: |text| is_label_key(&text.to_ascii_lowercase()),
    expressions: expressions![
        concat!("^([A-Za-z0-9]([-.A-Za-z0-9]{0,251}[A-Za-z0-9])?/)?", label_name!(), "$"),
        r"(\.[-.]|-\.).*/"
    ],
    ..LABEL_KEY
};

/// The value of a label.
pub const LABEL_VALUE: Syntax = Syntax {
    accepts: |text| text.is_empty() || is_label_name(text),
    description: "a label value: at most 63 letters, digits, and inner dashes, dots or underscores",
    expressions: expressions![concat!("^(", label_name!(), ")?$")],
};

/// A key of a ConfigMap.
pub const DATA_KEY: Syntax = Syntax {
    accepts: |text| {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
        (1..=253).contains(&text.len())
            && text.bytes().all(allowed)
            && text != "."
            && !text.starts_with("..")
    },
    description: "a ConfigMap key: letters, digits, dashes, dots and underscores",
    expressions: expressions!["^[-._A-Za-z0-9]{1,253}$", r"^\.(\.|$)"],
};

/// The way to a pod template.
pub(crate) const ROUTE: Syntax = Syntax {
    accepts: |text| {
        is_dotted(text, |key| key == "*" || !key.contains(['*', '?', '[', '$', '/', ' ']))
    },
    description: "up to 32 keys joined by dots, such as spec.jobs.*.template",
    expressions: expressions![r"^(\*|[^.*?\[$/ ]+)(\.(\*|[^.*?\[$/ ]+)){0,31}$"],
};

/// The way to a Helm value.
pub(crate) const VALUES_PATH: Syntax = Syntax {
    accepts: |text| is_dotted(text, |_| true),
    description: "1 to 32 keys joined by dots, none of them empty",
    expressions: expressions![r"^[^.]+(\.[^.]+){0,31}$"],
};

/// The name of an exception set.
pub const SET_NAME: Syntax = Syntax {
    accepts: |text| text.len() <= 253 && is_word(text, u8::is_ascii_alphanumeric, b"-._"),
    description: "named with at most 253 letters, digits, and inner dashes, dots or underscores",
    expressions: expressions!["^[A-Za-z0-9]([-._A-Za-z0-9]{0,251}[A-Za-z0-9])?$"],
};

/// The start of an image's name. A dot or a colon marks its first part as a registry.
pub(crate) const IMAGE_PREFIX: Syntax = Syntax {
    accepts: |text| {
        let mut parts = text.split('/');
        let host = parts.next().unwrap_or_default();
        let is_letter = |byte: &u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
        (host == "localhost" || host.contains(['.', ':']))
            && is_word(host, is_letter, b"-.:")
            && parts.all(|part| is_word(part, is_letter, b"-._"))
    },
    description: "a registry with an optional path, in lower case, such as mirror.example.com/hub",
    expressions: expressions![
        "^(localhost|[a-z0-9][-.:a-z0-9]*[.:][-.:a-z0-9]*[a-z0-9])(/[a-z0-9]([-._a-z0-9]*[a-z0-9])?)*$"
    ],
};

/// A day. Kustomize and other tools turn one that is not in quotes into its midnight.
pub(crate) const DATE: Syntax = Syntax {
    accepts: |text| is_date(text.strip_suffix("T00:00:00Z").unwrap_or(text)),
    description: "a date, such as 2027-06-30",
    expressions: expressions![
        "^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])(T00:00:00Z)?$",
        concat!(
            "-(0[2469]|11)-31|-02-30|",
            "^(..([13579][01345789]|[02468][1235679])|([13579][01345789]|[02468][1235679])00)-02-29"
        )
    ],
};

impl Syntax {
    /// Checks a text in which `*` and `?` have no meaning of their own, or the one that it gives them.
    pub fn check(&self, key: &str, text: &str) -> Result<(), FieldError> {
        require((self.accepts)(text), key, &format!("must be {}", self.description))
    }

    /// Checks a name that is taken literally.
    pub fn exact(&self, key: &str, text: &str) -> Result<(), FieldError> {
        require(!is_glob(text), key, "is taken literally, so it cannot hold * or ?")?;
        self.check(key, text)
    }

    /// Checks that some name of this kind matches `pattern`.
    pub fn pattern(&self, pattern: &Pattern) -> Result<(), FieldError> {
        // A digit is at home anywhere in every kind of name.
        let example = pattern.as_str().replace(['*', '?'], "0");
        let problem = format!("could never match: it must be {}", self.description);
        require((self.accepts)(&example), "", &problem)
    }

    /// Checks the list of patterns at `key`.
    pub(crate) fn patterns(&self, key: &str, patterns: &[Pattern]) -> Result<(), FieldError> {
        each(key, patterns, |pattern| self.pattern(pattern))
    }

    /// The same for a list that narrows a rule if it is given, and so must not be empty.
    pub(crate) fn alternatives(
        &self,
        key: &str,
        list: Option<&[Pattern]>,
    ) -> Result<(), FieldError> {
        alternatives(key, list, |pattern| self.pattern(pattern))
    }

    /// The JSON Schema keywords for such a name, or for a pattern of them.
    #[cfg(feature = "schema")]
    pub fn schema(&self, with_wildcards: bool) -> serde_json::Value {
        let wildcards = if with_wildcards { "*?" } else { "" };
        let mut keywords =
            serde_json::json!({"pattern": self.expressions[0].replace('~', wildcards)});
        if let Some(refused) = self.expressions.get(1) {
            keywords["not"] = serde_json::json!({"type": "string", "pattern": refused});
        }
        keywords
    }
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

fn is_label_key(text: &str) -> bool {
    match text.split_once('/') {
        Some((prefix, name)) => is_dns_subdomain(prefix) && is_label_name(name),
        None => is_label_name(text),
    }
}

fn is_dotted(text: &str, is_key: fn(&str) -> bool) -> bool {
    text.split('.').count() <= 32 && text.split('.').all(|key| !key.is_empty() && is_key(key))
}

fn is_date(text: &str) -> bool {
    let number = |digits: &[u8]| {
        digits.iter().try_fold(0, |sum, &digit| Some(sum * 10 + char::from(digit).to_digit(10)?))
    };
    let [year @ .., b'-', m1, m2, b'-', d1, d2] = text.as_bytes() else { return false };
    let Some(year) = (year.len() == 4).then(|| number(year)).flatten() else { return false };
    let days = match number(&[*m1, *m2]) {
        Some(2) => 28 + u32::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
        Some(4 | 6 | 9 | 11) => 30,
        Some(1..=12) => 31,
        _ => 0,
    };
    number(&[*d1, *d2]).is_some_and(|day| (1..=days).contains(&day))
}

/// The group and the version in an `apiVersion`. The core group is empty.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// Whether the text holds a variable that a tool fills in later, such as `${NS}` or `<name>`.
pub fn has_placeholder(text: &str) -> bool {
    ["$", "{{", "<"].iter().any(|start| text.contains(start))
}

//! Which Pod Security Standard applies: a level, at a version.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer};

use crate::keywords;

keywords! {
    /// How much a pod may do.
    #[derive(Default)]
    pub enum Level {
        /// Anything.
        Privileged = "privileged",
        /// No known way to take over the node.
        Baseline = "baseline",
        /// Current practice for hardening.
        #[default]
        Restricted = "restricted",
    }
}

/// `latest`, or `v1.N`. A version newer than [`Version::NEWEST_MINOR`] has that one's rules.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Version(
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    #[cfg_attr(
        feature = "schema",
        schemars(regex(pattern = r"^(latest|v1\.(0|[1-9][0-9]{0,17}))$"))
    )]
    Option<i64>,
);

impl Version {
    /// The newest version whose rules Picket knows.
    pub const NEWEST_MINOR: u8 = 37;

    /// The version as users write it.
    pub(super) fn name(self) -> String {
        self.0.map_or_else(|| "latest".to_owned(), |minor| format!("v1.{minor}"))
    }

    /// The version whose rules apply.
    pub fn minor(self) -> u8 {
        let pinned = self.0.and_then(|minor| u8::try_from(minor).ok());
        pinned.map_or(Self::NEWEST_MINOR, |minor| minor.min(Self::NEWEST_MINOR))
    }
}

impl FromStr for Version {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text == "latest" {
            return Ok(Self(None));
        }
        let is_plain = |digits: &&str| matches!(digits.as_bytes(), [b'0'] | [b'1'..=b'9', ..]);
        let minor = text.strip_prefix("v1.").filter(is_plain).and_then(|text| text.parse().ok());
        minor.map(|minor| Self(Some(minor))).ok_or(r#"must be "latest" or "v1.x""#)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.name())
    }
}

impl<'de> Deserialize<'de> for Version {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        keywords::read(deserializer)
    }
}

/// A level at a version, shown as `restricted:latest`.
#[derive(Clone, Copy, Debug)]
pub struct Profile {
    /// The level.
    pub level: Level,
    /// The version, as it was asked for.
    pub version: Version,
}

impl fmt::Display for Profile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.level, self.version)
    }
}

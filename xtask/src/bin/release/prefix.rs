//! Where a release goes.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use anyhow::{Error, Result, ensure};

/// A registry's host and the path below which the repositories lie.
#[derive(Clone, Debug)]
pub struct Prefix(String);

impl Prefix {
    /// Whether the registry is on this machine.
    pub fn is_loopback(&self) -> bool {
        let host = self.0.split(['/', ':']).next().unwrap_or_default();
        host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    }
}

impl FromStr for Prefix {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim_start_matches("registry://").trim_start_matches("oci://");
        let text = text.trim_end_matches('/');
        let mut parts = text.split('/');
        let authority = parts.next().unwrap_or_default();
        let (host, port) = authority.split_once(':').unwrap_or((authority, "443"));
        // Some clients would take any other first part for an account on Docker Hub.
        let is_host = authority == "localhost" || authority.contains(['.', ':']);
        ensure!(
            is_host && is_word(&host.to_ascii_lowercase()) && port.parse::<u16>().is_ok(),
            "it must start with the registry's host, as in registry.example.com/picket"
        );
        ensure!(
            parts.all(is_word),
            "its path may hold only lower-case letters, digits and inner . _ -, and no tag"
        );
        Ok(Self(text.to_owned()))
    }
}

impl fmt::Display for Prefix {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

fn is_word(text: &str) -> bool {
    let is_letter = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
    text.starts_with(is_letter)
        && text.ends_with(is_letter)
        && text.chars().all(|letter| is_letter(letter) || "._-".contains(letter))
}

//! Which certificates the source has held, and which of them `--overlap` still publishes.

use std::collections::HashSet;
use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::bundle::Certificate;

/// The data key of the ConfigMap that stores it.
pub const KEY: &str = "history.json";

/// The name of that ConfigMap. It differs for each kind of copy, and is never a copy's own.
pub fn name(copy_name: &str) -> String {
    format!("{copy_name}-history")
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// The last good content of the source.
    current: Vec<Certificate>,
    /// Those that have left it, the latest first.
    retired: Vec<Retired>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Retired {
    /// The start and not the end, so that a changed `--overlap` applies to it.
    since: Timestamp,
    certificate: Certificate,
}

impl Retired {
    fn time_left(&self, overlap: Duration, now: Timestamp) -> Duration {
        let elapsed = now.duration_since(self.since).try_into().unwrap_or_default();
        overlap.saturating_sub(elapsed)
    }
}

impl History {
    /// Reads it from its ConfigMap, with the checks that the source gets.
    pub fn stored_in(config_map: &ConfigMap) -> Option<Self> {
        serde_json::from_str(config_map.data.as_ref()?.get(KEY)?).ok()
    }

    /// The history at `now`. Without a usable source, the last good one stays current.
    pub fn advance(
        &self,
        source: Option<&[Certificate]>,
        overlap: Duration,
        now: Timestamp,
    ) -> Self {
        let current = source.unwrap_or(&self.current);
        let mut published: HashSet<&Certificate> = current.iter().collect();
        let before = self.current.iter().map(|certificate| (now, certificate));
        let retired = before
            .chain(self.retired.iter().map(|old| (old.since, &old.certificate)))
            .filter(|(_, certificate)| published.insert(certificate))
            .map(|(since, certificate)| Retired { since, certificate: certificate.clone() })
            .filter(|old| !old.time_left(overlap, now).is_zero())
            .collect();
        Self { current: current.to_vec(), retired }
    }

    /// The certificates that were in the source when it was last usable, if it ever was.
    pub fn last_good_source(&self) -> Option<&[Certificate]> {
        (!self.current.is_empty()).then_some(&self.current)
    }

    /// Whether an overlap is under way.
    pub fn has_retired(&self) -> bool {
        !self.retired.is_empty()
    }

    /// What the copies should hold; empty until a good source has been seen.
    pub fn published(&self) -> Vec<&Certificate> {
        self.current.iter().chain(self.retired.iter().map(|old| &old.certificate)).collect()
    }

    /// How long until the next certificate's overlap ends.
    pub fn next_expiry(&self, overlap: Duration, now: Timestamp) -> Option<Duration> {
        self.retired.iter().map(|old| old.time_left(overlap, now)).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bundle::tests::certificate;

    const OVERLAP: Duration = Duration::from_secs(100);

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn each_certificate_overlaps_from_when_it_left_the_source() {
        let certificates = [(); 3].map(|()| certificate());
        let pick = |names: &str| -> Vec<Certificate> {
            names.bytes().map(|name| certificates[usize::from(name - b'a')].clone()).collect()
        };
        let mut history = History::default();
        for (second, source, published, next_expiry) in [
            (0, None, "", None),
            (0, Some("a"), "a", None),
            (10, Some("b"), "ba", Some(100)),
            (50, Some("c"), "cba", Some(60)),
            (109, Some("c"), "cba", Some(1)),
            (110, None, "cb", Some(40)),
            // A roll-back lists nothing twice, and a later departure starts afresh.
            (120, Some("bc"), "bc", None),
            (130, Some("cc"), "ccb", Some(100)),
            // A clock that was set back.
            (0, Some("c"), "cb", Some(100)),
            (230, Some("c"), "c", None),
            (9999, None, "c", None),
        ] {
            history = history.advance(source.map(pick).as_deref(), OVERLAP, at(second));
            assert_eq!(history.published(), Vec::from_iter(&pick(published)), "at {second}");
            let expected = next_expiry.map(Duration::from_secs);
            assert_eq!(history.next_expiry(OVERLAP, at(second)), expected, "at {second}");
        }
    }
}

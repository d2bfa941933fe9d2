//! What `/metrics` and `/readyz` tell.

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::copy::{Need, Obstacle};

type Label = (&'static str, &'static str);

/// A clone shares the values. `encode` says what each means.
#[derive(Clone, Default)]
pub struct Metrics {
    pub ready: Gauge,
    pub source_valid: Gauge,
    pub certificates: Gauge,
    namespaces: Family<[Label; 1], Gauge>,
    pub writes: Family<[Label; 2], Counter>,
    pub read_errors: Counter,
}

impl Metrics {
    /// Adds `step` to the number of namespaces in the state that `need` means.
    pub fn count(&self, need: Need, step: i64) {
        let state = match need {
            Need::Nothing => return,
            Need::UpToDate => "up_to_date",
            Need::Source | Need::Write(_) => "pending",
            Need::Blocked(_) => "blocked",
        };
        self.namespaces.get_or_create(&[("state", state)]).inc_by(step);
    }

    /// All of them, in the OpenMetrics text format.
    pub fn encode(&self) -> String {
        // Alerts need a zero, where a family would have no series.
        for need in [Need::UpToDate, Need::Source, Need::Blocked(Obstacle::Foreign)] {
            self.count(need, 0);
        }
        let Self { ready, source_valid, certificates, namespaces, writes, read_errors } =
            self.clone();
        let (mut all, mut text) = (Registry::with_prefix("picket_ca_sync"), String::new());
        all.register("ready", "Whether the view of the cluster is complete and live", ready);
        all.register("source_valid", "Whether the Secret holds usable certificates", source_valid);
        all.register("certificates", "Certificates in the published bundle", certificates);
        all.register("namespaces", "Namespaces by the state of their copy", namespaces);
        all.register("writes", "Writes to copies, by action and result", writes);
        all.register("read_errors", "Broken watches and failures to keep the history", read_errors);
        encode(&mut text, &all).expect("writing to a string cannot fail");
        text
    }
}

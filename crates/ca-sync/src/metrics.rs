//! What `/metrics` and `/readyz` tell.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::copy::Need;

type Label = (&'static str, &'static str);

const UP_TO_DATE: Label = ("state", "up_to_date");
const PENDING: Label = ("state", "pending");
const BLOCKED: Label = ("state", "blocked");

pub struct Metrics {
    registry: Registry,
    ready: Gauge,
    source_valid: Gauge,
    certificates: Gauge,
    namespaces: Family<[Label; 1], Gauge>,
    writes: Family<[Label; 2], Counter>,
    read_errors: Counter,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("picket_ca_sync");
        let it = &mut registry;
        let metrics = Self {
            ready: add(it, "ready", "Whether the view of the cluster is complete and live"),
            source_valid: add(it, "source_valid", "Whether the Secret holds usable certificates"),
            certificates: add(it, "certificates", "Certificates in the published bundle"),
            namespaces: add(it, "namespaces", "Namespaces by the state of their copy"),
            writes: add(it, "writes", "Writes to copies, by action and result"),
            read_errors: add(it, "read_errors", "Broken watches and failures to keep the history"),
            registry,
        };
        // Alerts need a zero, where a family would have no series.
        for state in [UP_TO_DATE, PENDING, BLOCKED] {
            metrics.namespaces.get_or_create(&[state]).set(0);
        }
        metrics
    }
}

fn add<M>(registry: &mut Registry, name: &str, help: &str) -> M
where
    M: prometheus_client::registry::Metric + Clone + Default,
{
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub fn set_status(&self, is_ready: bool, source_is_valid: bool) {
        self.ready.set(is_ready.into());
        self.source_valid.set(source_is_valid.into());
    }

    pub fn is_ready(&self) -> bool {
        self.ready.get() == 1
    }

    pub fn published(&self, certificates: usize) {
        self.certificates.set(certificates.try_into().unwrap_or(i64::MAX));
    }

    pub fn need_changed(&self, from: Need, to: Need) {
        for (need, step) in [(from, -1), (to, 1)] {
            let state = match need {
                Need::Nothing => continue,
                Need::UpToDate => UP_TO_DATE,
                Need::Source | Need::Write(_) => PENDING,
                Need::Blocked(_) => BLOCKED,
            };
            self.namespaces.get_or_create(&[state]).inc_by(step);
        }
    }

    pub fn wrote(&self, action: &'static str, result: &'static str) {
        self.writes.get_or_create(&[("action", action), ("result", result)]).inc();
    }

    pub fn read_failed(&self) {
        self.read_errors.inc();
    }

    /// All of them, in the OpenMetrics text format.
    pub fn encode(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)
            .expect("writing to a string cannot fail");
        text
    }
}

//! Follows the Secret, and says what the copies should hold.

use std::time::{Duration, Instant};

use async_stream::stream;
use futures::stream::{LocalBoxStream, StreamExt, pending};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Api, Client};
use picket::CaHint;

use crate::bundle::{self, Certificate};
use crate::options::Options;
use crate::overlap::{HISTORY_PAUSE, Overlap};
use crate::values::Values;
use crate::watch::{Update, watch};
use crate::{backoff, history};

/// Overlaps end by the wall clock, which timers do not follow.
const LONGEST_SLEEP: Duration = Duration::from_secs(600);

/// News from the source.
pub enum Report {
    /// The Secret has been read.
    Read {
        /// What to publish, if anything good is known.
        values: Option<Values>,
        /// Whether that reflects the Secret as it is now, and not only as it last was good.
        /// Unknown when an overlap ends while the Secret is out of reach.
        is_current: Option<bool>,
    },
    /// The Secret or the history is out of reach, for this many times in a row.
    Failed(u32),
}

/// The certificates in the Secret, or why there are none.
type Content = Result<Vec<Certificate>, String>;

/// Reports whenever the Secret or the history changes, or an overlap ends.
pub fn reports<'a>(
    client: &Client,
    options: &'a Options,
    settings: &'a CaHint,
) -> LocalBoxStream<'a, Report> {
    let Options { secret, key, .. } = options;
    // The private key beside the certificates is dropped here.
    let certificates = move |found: Secret| -> Content {
        let pem = found.data.unwrap_or_default().remove(key).ok_or("the Secret has no such key")?;
        bundle::parse(&pem.0).map_err(|error| format!("the key {error}"))
    };
    let secrets = Api::namespaced(client.clone(), &secret.namespace);
    let mut secrets = watch(secrets, Some(&secret.name), certificates);
    let history = history::name(&settings.config_map);
    // This only wakes us, so that a history that is deleted or damaged is written again.
    let mut histories = match options.overlap.is_some_and(|length| !length.is_zero()) {
        true => watch(Api::<ConfigMap>::default_namespaced(client.clone()), Some(&history), drop),
        false => pending().boxed_local(),
    };
    let mut overlap = Overlap::new(client, options.overlap, settings);
    let (mut content, mut is_live, mut failures) = (None::<Content>, false, 0_u32);
    let mut wake_at = None::<Instant>;
    Box::pin(stream!(loop {
        tokio::select! {
            Some(update) = secrets.next() => {
                let found = match update {
                    Update::Listed(all) => all.into_values().next(),
                    Update::Changed(_, found) => found,
                    Update::Failed(times) => {
                        is_live = false;
                        yield Report::Failed(times);
                        continue;
                    }
                };
                is_live = true;
                content = found.or_else(|| Some(Err("the Secret does not exist".into())));
                if let Some(Err(error)) = &content {
                    tracing::error!(%secret, key, error, "unusable source; keeping the last good CA");
                }
            }
            _ = histories.next() => {
                wake_at = wake_at.into_iter().chain([Instant::now() + HISTORY_PAUSE]).min();
                continue;
            }
            () = backoff::sleep_until(wake_at) => wake_at = None,
        }
        let Some(content) = &content else { continue };
        match overlap.advance(content.as_deref().ok()).await {
            Ok((values, pause)) => {
                failures = 0;
                wake_at = pause.map(|pause| Instant::now() + pause.min(LONGEST_SLEEP));
                yield Report::Read { values, is_current: is_live.then_some(content.is_ok()) };
            }
            Err(error) => {
                tracing::error!(history, %error, "cannot keep the history; not rotating");
                failures = failures.saturating_add(1);
                wake_at = Some(Instant::now() + backoff::delay(failures));
                yield Report::Failed(failures);
            }
        }
    }))
}

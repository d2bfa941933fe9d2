//! Follows the Secret, and says what the copies should hold.

use std::rc::Rc;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Api, Client};
use picket::CaHint;

use crate::bundle::{self, BundleError, Certificate};
use crate::options::Options;
use crate::overlap::{HISTORY_PAUSE, Overlap};
use crate::values::Values;
use crate::watch::{Update, Watch};
use crate::{backoff, history};

/// Overlaps end by the wall clock, which timers do not follow.
const LONGEST_SLEEP: Duration = Duration::from_secs(600);

/// News from the source.
pub enum Report {
    /// The Secret has been read.
    Read {
        /// What to publish, if anything good is known.
        values: Option<Rc<Values>>,
        /// Whether that reflects the Secret as it is now, and not only as it last was good.
        /// Unknown when an overlap ends while the Secret is out of reach.
        is_current: Option<bool>,
    },
    /// The Secret or the history is out of reach, for this many times in a row.
    Failed(u32),
}

#[derive(Debug, thiserror::Error)]
enum SecretError {
    #[error("the Secret does not exist")]
    Missing,
    #[error("the Secret has no such key")]
    NoKey,
    #[error("the key {0}")]
    Content(#[from] BundleError),
}

type Content = Result<Vec<Certificate>, SecretError>;

pub struct Source<'a> {
    options: &'a Options,
    secret: Watch<'a, Secret, Content>,
    /// Absent until the Secret has been listed.
    content: Option<Content>,
    overlap: Overlap<'a>,
    /// Only wakes us, so that a history that is deleted or damaged is written again.
    history_watch: Option<Watch<'a, ConfigMap, ()>>,
    failures: u32,
    wake_at: Option<Instant>,
}

impl<'a> Source<'a> {
    pub fn new(client: &Client, options: &'a Options, settings: &'a CaHint) -> Self {
        let secrets = Api::namespaced(client.clone(), &options.secret.namespace);
        // The private key beside the certificates is dropped here.
        let certificates = |secret: Secret| {
            let data = secret.data.unwrap_or_default();
            Ok(bundle::parse(&data.get(&options.key).ok_or(SecretError::NoKey)?.0)?)
        };
        let history_name = history::name(&settings.config_map);
        let watch_history =
            |_| Watch::new(Api::default_namespaced(client.clone()), Some(&history_name), drop);
        Self {
            options,
            secret: Watch::new(secrets, Some(&options.secret.name), certificates),
            content: None,
            history_watch: options.overlap.filter(|it| !it.is_zero()).map(watch_history),
            overlap: Overlap::new(client, options.overlap, settings),
            failures: 0,
            wake_at: None,
        }
    }

    /// Waits for the next news. The future must be run to its end.
    pub async fn next(&mut self) -> Report {
        loop {
            tokio::select! {
                update = self.secret.next() => match update {
                    Update::Listed(found) => self.take(found.into_values().next()),
                    Update::Changed(_, content) => self.take(content),
                    Update::Failed(times) => return Report::Failed(times),
                },
                Some(_) = async { Some(self.history_watch.as_mut()?.next().await) } => {
                    let soon = Instant::now() + HISTORY_PAUSE;
                    self.wake_at = Some(self.wake_at.map_or(soon, |planned| planned.min(soon)));
                    continue;
                }
                () = backoff::sleep_until(self.wake_at) => self.wake_at = None,
            }
            if self.content.is_some() {
                return self.report().await;
            }
        }
    }

    fn take(&mut self, content: Option<Content>) {
        let content = content.unwrap_or(Err(SecretError::Missing));
        if let Err(error) = &content {
            let (secret, key) = (&self.options.secret, &self.options.key);
            tracing::error!(%secret, key, %error, "unusable source; keeping the last good CA");
        }
        self.content = Some(content);
    }

    async fn report(&mut self) -> Report {
        let source = self.content.as_ref().and_then(|content| content.as_deref().ok());
        match self.overlap.advance(source).await {
            Ok((values, pause)) => {
                self.failures = 0;
                self.wake_at = pause.map(|pause| Instant::now() + pause.min(LONGEST_SLEEP));
                let is_current = self.secret.is_live().then_some(source.is_some());
                Report::Read { values: values.map(Rc::new), is_current }
            }
            Err(error) => {
                let history = &self.overlap.history_name;
                tracing::error!(history, %error, "cannot keep the history; not rotating");
                self.failures = self.failures.saturating_add(1);
                self.wake_at = Some(Instant::now() + backoff::delay(self.failures));
                Report::Failed(self.failures)
            }
        }
    }
}

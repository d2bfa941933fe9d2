//! Follows the Secret, keeps the history, and says what the copies should hold.

use std::rc::Rc;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use k8s_openapi::jiff::Timestamp;
use kube::{Api, Client, ResourceExt};
use picket::CaHint;
use picket_cluster::Error;

use crate::bundle::{self, BundleError, Certificate};
use crate::history::{self, History};
use crate::options::Options;
use crate::values::Values;
use crate::watch::{Update, Watch};
use crate::{backoff, copy, writer};

/// Overlaps end by the wall clock, which timers do not follow.
const LONGEST_SLEEP: Duration = Duration::from_secs(600);
/// Before a changed history is looked at, so that two controllers cannot fight over it at speed.
const HISTORY_PAUSE: Duration = Duration::from_secs(1);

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

#[derive(Debug, thiserror::Error)]
enum HistoryError {
    #[error(transparent)]
    Call(#[from] Error),
    #[error("the ConfigMap holds no readable history; delete it to start a new one")]
    Unreadable,
    #[error("with the certificates that still overlap, the bundle {0}")]
    Bundle(#[from] BundleError),
}

type Content = Result<Vec<Certificate>, SecretError>;

pub struct Source<'a> {
    options: &'a Options,
    settings: &'a CaHint,
    secret: Watch<'a, Secret, Content>,
    /// Absent until the Secret has been listed.
    content: Option<Content>,
    own_namespace: Api<ConfigMap>,
    history_name: String,
    /// Only wakes us, so that a history that is deleted or damaged is written again.
    history_watch: Option<Watch<'a, ConfigMap, ()>>,
    remembered: Option<History>,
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
        let own_namespace = Api::default_namespaced(client.clone());
        let history_name = history::name(&settings.config_map);
        let watch_history = |_| Watch::new(own_namespace.clone(), Some(&history_name), drop);
        Self {
            options,
            settings,
            secret: Watch::new(secrets, Some(&options.secret.name), certificates),
            content: None,
            history_watch: options.overlap.map(watch_history),
            own_namespace,
            history_name,
            remembered: None,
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
        match self.advance().await {
            Ok(values) => {
                self.failures = 0;
                let is_good = matches!(self.content, Some(Ok(_)));
                Report::Read { values, is_current: self.secret.is_live().then_some(is_good) }
            }
            Err(error) => {
                let history = &self.history_name;
                tracing::error!(history, %error, "cannot keep the history; not rotating");
                self.failures = self.failures.saturating_add(1);
                self.wake_at = Some(Instant::now() + backoff::delay(self.failures));
                Report::Failed(self.failures)
            }
        }
    }

    /// Stores the history before anything is published, so that no restart forgets a root.
    async fn advance(&mut self) -> Result<Option<Rc<Values>>, HistoryError> {
        let stored = match self.options.overlap {
            Some(_) => self.own_namespace.get_opt(&self.history_name).await.map_err(Error::from)?,
            None => None,
        };
        let stored_history = stored.as_ref().and_then(History::stored_in);
        let before = match stored_history.as_ref().or(self.remembered.as_ref()) {
            Some(history) => history,
            None if stored.is_some() => return Err(HistoryError::Unreadable),
            None => &History::default(),
        };
        let (overlap, now) = (self.options.overlap.unwrap_or_default(), Timestamp::now());
        let source = self.content.as_ref().and_then(|content| content.as_deref().ok());
        let history = before.advance(source, overlap, now);
        let expiry = history.next_expiry(overlap, now);
        self.wake_at = expiry.map(|left| Instant::now() + left.min(LONGEST_SLEEP));
        if history.published().is_empty() {
            return Ok(None);
        }
        let values = Values::new(&self.settings.values_path, &history.published())?;
        if self.options.overlap.is_some() && stored_history.as_ref() != Some(&history) {
            let version = stored.as_ref().and_then(ResourceExt::resource_version);
            let text = serde_json::to_string_pretty(&history).expect("a history is plain JSON");
            let (api, name) = (&self.own_namespace, &self.history_name);
            writer::apply(api, name, version.as_deref(), history::KEY, &text).await?;
        } else if self.options.overlap.is_none() && self.remembered.is_none() {
            self.discard_history().await;
        }
        self.remembered = Some(history);
        Ok(Some(Rc::new(values)))
    }

    /// A history that nobody keeps up would bring a long-gone root back on the next `--overlap`.
    async fn discard_history(&self) {
        let (api, history) = (&self.own_namespace, &self.history_name);
        // Without the flag, nobody has to grant access to it.
        let Ok(Some(stale)) = api.get_opt(history).await else { return };
        if copy::has_our_label(&stale) {
            match writer::delete(api, history, &stale.resource_version().unwrap_or_default()).await
            {
                Ok(_) => tracing::info!(history, "deleted the history, since --overlap is not set"),
                Err(error) => tracing::warn!(history, %error, "cannot delete the unused history"),
            }
        }
    }
}

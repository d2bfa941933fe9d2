//! Keeps, follows or ends an overlap, through the ConfigMap that stores its history.

use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::jiff::Timestamp;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use picket::CaHint;
use picket_cluster::Error;

use crate::bundle::Certificate;
use crate::history::{self, History};
use crate::values::Values;
use crate::{copy, writer};

/// A controller looks at a changed history after this pause, so that two cannot fight at speed.
pub const HISTORY_PAUSE: Duration = Duration::from_secs(1);
/// How often a run without `--overlap` looks whether someone else's overlap has ended.
const FOLLOWING_PAUSE: Duration = Duration::from_secs(5);
const UNREADABLE: &str = "the ConfigMap holds no readable history; delete it to start a new one";

/// What to publish, if anything good is known, and how soon that may change by itself.
type Publication = (Option<Values>, Option<Duration>);

pub struct Overlap<'a> {
    client: Client,
    /// The value of `--overlap`.
    length: Option<Duration>,
    values_path: &'a str,
    history_name: String,
    /// The history that this process last kept. Without an overlap, it is the last good source.
    remembered: Option<History>,
    /// The namespaces of the histories whose overlaps a run without `--overlap` leaves alone.
    followed: Vec<String>,
}

impl<'a> Overlap<'a> {
    pub fn new(client: &Client, length: Option<Duration>, settings: &'a CaHint) -> Self {
        Self {
            client: client.clone(),
            length,
            values_path: &settings.values_path,
            history_name: history::name(&settings.config_map),
            remembered: None,
            followed: Vec::new(),
        }
    }

    /// `source` is absent while the Secret is unusable.
    pub async fn advance(&mut self, source: Option<&[Certificate]>) -> Result<Publication> {
        if let Some(length) = self.length.filter(|length| !length.is_zero()) {
            return self.keep(source, length).await;
        }
        let before = self.remembered.take().unwrap_or_default();
        let mirror = before.advance(source, Duration::ZERO, Timestamp::now());
        self.remembered = Some(mirror.clone());
        if self.length.is_none() {
            return self.follow(&mirror).await;
        }
        self.end().await?;
        Ok((self.values(&mirror)?, None))
    }

    /// Stores the history before anything is published, so that no restart forgets a root.
    async fn keep(
        &mut self,
        source: Option<&[Certificate]>,
        length: Duration,
    ) -> Result<Publication> {
        let stored = self.own().await?;
        let stored_history = stored.as_ref().and_then(History::stored_in);
        let before = match stored_history.as_ref().or(self.remembered.as_ref()) {
            Some(history) => history,
            None if stored.is_some() => bail!(UNREADABLE),
            None => &History::default(),
        };
        let now = Timestamp::now();
        let history = before.advance(source, length, now);
        let Some(values) = self.values(&history)? else { return Ok((None, None)) };
        if stored_history.as_ref() != Some(&history) {
            self.store(&history, stored.as_ref()).await?;
        }
        Ok((Some(values), self.remembered.insert(history).next_expiry(length, now)))
    }

    /// Leaves every overlap as it is, since only its keeper knows how long it lasts.
    async fn follow(&mut self, mirror: &History) -> Result<Publication> {
        let continued = |stored: &History| {
            stored.advance(mirror.last_good_source(), Duration::MAX, Timestamp::now())
        };
        let (mut own, mut alternatives, mut keepers) = (mirror.clone(), Vec::new(), Vec::new());
        for stored in self.visible().await? {
            let namespace = stored.namespace().unwrap_or_default();
            let history = History::stored_in(&stored).as_ref().map(continued);
            if history.as_ref().is_some_and(History::has_retired) {
                keepers.push(namespace.clone());
            }
            if namespace == self.client.default_namespace() {
                own = history.context(UNREADABLE)?;
            } else if let Some(history) = history.filter(History::has_retired) {
                // A tenant could have written this one, so it never adds a root to a copy.
                alternatives.extend(self.values(&history).ok().flatten().map(Rc::new));
            }
        }
        if keepers != self.followed && !keepers.is_empty() {
            let namespaces = keepers.join(",");
            tracing::warn!(namespaces, "leaving an overlap as it is; --overlap 0s would end it");
        }
        self.followed = keepers;
        let values = self.values(&own)?.map(|values| Values { alternatives, ..values });
        Ok((values, (!self.followed.is_empty()).then_some(FOLLOWING_PAUSE)))
    }

    /// Empties each history. A controller that keeps one would restore it if it were deleted.
    async fn end(&self) -> Result<()> {
        let mut has_ended_any = false;
        for stored in self.visible().await?.iter().filter(|it| copy::has_our_label(it)) {
            if History::stored_in(stored) == Some(History::default()) {
                continue;
            }
            let namespace = stored.namespace();
            match self.store(&History::default(), Some(stored)).await {
                Ok(()) => tracing::info!(namespace, "emptied the history, since --overlap is 0s"),
                // The copies matter more: a revoked root must not wait for a permission.
                Err(error) => tracing::warn!(namespace, %error, "cannot empty the history"),
            }
            has_ended_any = true;
        }
        if has_ended_any {
            // Until it has noticed, such a controller would put the old roots back.
            tokio::time::sleep(2 * HISTORY_PAUSE).await;
        }
        Ok(())
    }

    fn values(&self, history: &History) -> Result<Option<Values>> {
        let published = history.published();
        let values = (!published.is_empty()).then(|| Values::new(self.values_path, &published));
        let too_large = |why| anyhow!("with the certificates that still overlap, the bundle {why}");
        values.transpose().map_err(too_large)
    }

    async fn own(&self) -> Result<Option<ConfigMap>, Error> {
        Ok(Api::default_namespaced(self.client.clone()).get_opt(&self.history_name).await?)
    }

    /// The histories that this user may read. A run by hand is often in another namespace than
    /// the controller, and a controller that keeps no history needs no access to any.
    async fn visible(&self) -> Result<Vec<ConfigMap>, Error> {
        fn unless_forbidden<T: Default>(answer: Result<T, Error>) -> Result<T, Error> {
            answer.or_else(|error| if error.is_forbidden() { Ok(T::default()) } else { Err(error) })
        }
        let named = ListParams::default().fields(&format!("metadata.name={}", self.history_name));
        let listed = Api::<ConfigMap>::all(self.client.clone()).list(&named).await;
        let mut all = unless_forbidden(listed.map(|list| list.items).map_err(Error::from))?;
        all.retain(|it| it.namespace().as_deref() != Some(self.client.default_namespace()));
        all.extend(unless_forbidden(self.own().await)?);
        Ok(all)
    }

    /// Writes `history` over `stored`, or else as a new ConfigMap in the run's own namespace.
    async fn store(&self, history: &History, stored: Option<&ConfigMap>) -> Result<(), Error> {
        let namespace = stored.and_then(|it| it.metadata.namespace.as_deref());
        let namespace = namespace.unwrap_or(self.client.default_namespace());
        let api = Api::namespaced(self.client.clone(), namespace);
        let version = stored.and_then(|it| it.metadata.resource_version.as_deref());
        let text = serde_json::to_string_pretty(history).expect("a history is plain JSON");
        writer::apply(&api, &self.history_name, version, None, history::KEY, &text).await.map(drop)
    }
}

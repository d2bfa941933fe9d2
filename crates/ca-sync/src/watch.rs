//! Watches one kind of object, and keeps only a summary of each.

use std::collections::HashMap;
use std::fmt::Debug;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::stream::BoxStream;
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Resource};
use picket_cluster::Error;
use serde::de::DeserializeOwned;

use crate::backoff;

/// How long the server keeps a watch open. A dead connection is noticed soon after this.
pub const WATCH_SECONDS: u32 = 60;
/// Bounds the memory of a list: a ConfigMap may hold 1 MiB, and a page is held about three times.
pub const PAGE_SIZE: u32 = 40;
/// Namespaces are small, and each page is a request that the server may throttle.
const NAMESPACE_PAGE_SIZE: u32 = 500;
/// A watch that lasted this long was healthy, and its back-off starts afresh.
const HEALTHY_AFTER: Duration = Duration::from_secs(10);

/// News from a watch. Objects are known by their namespace; a Namespace by its name.
pub enum Update<T> {
    /// Everything that exists. It replaces all that was known.
    Listed(HashMap<String, T>),
    /// One object's new state, or its deletion.
    Changed(String, Option<T>),
    /// The watch broke, for this many times in a row. `Listed` follows once it is back.
    Failed(u32),
}

type Events<K> = BoxStream<'static, watcher::Result<Event<K>>>;

pub struct Watch<'a, K, T> {
    api: Api<K>,
    config: watcher::Config,
    summarise: Box<dyn Fn(K) -> T + 'a>,
    events: Events<K>,
    listing: HashMap<String, T>,
    failures: u32,
    /// When the list that the watch follows was complete.
    live_since: Option<Instant>,
}

impl<'a, K, T> Watch<'a, K, T>
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
{
    /// Watches every object, or those of one name, which is what RBAC can narrow a list to.
    pub fn new(api: Api<K>, name: Option<&str>, summarise: impl Fn(K) -> T + 'a) -> Self {
        let page_size = if K::kind(&()) == "Namespace" { NAMESPACE_PAGE_SIZE } else { PAGE_SIZE };
        let mut config = watcher::Config::default().page_size(page_size).timeout(WATCH_SECONDS);
        config.field_selector = name.map(|name| format!("metadata.name={name}"));
        Self {
            events: watcher(api.clone(), config.clone()).boxed(),
            api,
            config,
            summarise: Box::new(summarise),
            listing: HashMap::new(),
            failures: 0,
            live_since: None,
        }
    }

    /// Whether what it has said so far is up to date.
    pub fn is_live(&self) -> bool {
        self.live_since.is_some()
    }

    /// The next update. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Update<T> {
        loop {
            match self.events.next().await.expect("a watcher never ends") {
                Ok(Event::Init) => self.listing.clear(),
                Ok(Event::InitApply(object)) => {
                    self.listing.insert(key(&object), (self.summarise)(object));
                }
                Ok(Event::InitDone) => {
                    self.live_since = Some(Instant::now());
                    return Update::Listed(std::mem::take(&mut self.listing));
                }
                Ok(Event::Apply(object)) => {
                    return Update::Changed(key(&object), Some((self.summarise)(object)));
                }
                Ok(Event::Delete(object)) => return Update::Changed(key(&object), None),
                Err(error) => return self.start_over(&cause(error)),
            }
        }
    }

    /// Lists again rather than resume: after etcd is restored, no old version can be resumed from.
    fn start_over(&mut self, error: &Error) -> Update<T> {
        let was_healthy = self.live_since.take().is_some_and(|at| at.elapsed() > HEALTHY_AFTER);
        self.failures = if was_healthy { 1 } else { self.failures.saturating_add(1) };
        let resource = &*K::plural(&());
        if error.is_expired() {
            tracing::debug!(resource, "the watch expired");
        } else {
            tracing::warn!(resource, %error, "cannot watch");
        }
        let pause = tokio::time::sleep(backoff::delay(self.failures));
        let (api, config) = (self.api.clone(), self.config.clone());
        let later = futures::FutureExt::map(pause, |()| watcher(api, config));
        self.events = futures::stream::once(later).flatten().boxed();
        Update::Failed(self.failures)
    }
}

fn key(object: &impl Resource) -> String {
    let metadata = object.meta();
    metadata.namespace.clone().or_else(|| metadata.name.clone()).unwrap_or_default()
}

fn cause(error: watcher::Error) -> Error {
    use watcher::Error::{
        InitialListFailed, NoResourceVersion, WatchError, WatchFailed, WatchStartFailed,
    };
    match error {
        InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => error.into(),
        WatchError(status) => kube::Error::Api(status).into(),
        NoResourceVersion => Error::new(error.to_string()),
    }
}

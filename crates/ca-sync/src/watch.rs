//! Watches one kind of object, and keeps only a summary of each.

use std::collections::HashMap;
use std::fmt::Debug;
use std::time::{Duration, Instant};

use async_stream::stream;
use futures::StreamExt;
use futures::stream::LocalBoxStream;
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Resource};
use picket_cluster::Error;
use serde::de::DeserializeOwned;

use crate::backoff;

/// How long the server keeps a watch open. A dead connection is noticed soon after this.
const WATCH_SECONDS: u32 = 60;
/// Bounds the memory of a list: a ConfigMap may hold 1 MiB, and a page is held about three times.
const PAGE_SIZE: u32 = 40;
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

/// Watches every object, or those of one name, which is what RBAC can narrow a list to. It never ends.
pub fn watch<'a, K, T: 'a>(
    api: Api<K>,
    name: Option<&str>,
    summarise: impl Fn(K) -> T + 'a,
) -> LocalBoxStream<'a, Update<T>>
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let page_size = if K::kind(&()) == "Namespace" { NAMESPACE_PAGE_SIZE } else { PAGE_SIZE };
    let mut config = watcher::Config::default().page_size(page_size).timeout(WATCH_SECONDS);
    config.field_selector = name.map(|name| format!("metadata.name={name}"));
    let mut failures = 0_u32;
    // It lists again after a failure, since no old version can be resumed once etcd is restored.
    Box::pin(stream!(loop {
        let mut events = watcher(api.clone(), config.clone()).boxed();
        let (mut listing, mut live_since) = (HashMap::new(), None);
        let error = loop {
            match events.next().await.expect("a watcher never ends") {
                Ok(Event::Init) => listing.clear(),
                Ok(Event::InitApply(it)) => drop(listing.insert(key(&it), summarise(it))),
                Ok(Event::InitDone) => {
                    live_since = Some(Instant::now());
                    yield Update::Listed(std::mem::take(&mut listing));
                }
                Ok(Event::Apply(it)) => yield Update::Changed(key(&it), Some(summarise(it))),
                Ok(Event::Delete(it)) => yield Update::Changed(key(&it), None),
                Err(error) => break cause(error),
            }
        };
        let was_healthy = live_since.is_some_and(|start| start.elapsed() > HEALTHY_AFTER);
        failures = if was_healthy { 1 } else { failures.saturating_add(1) };
        let resource = &*K::plural(&());
        match error.code {
            Some(410) => tracing::debug!(resource, "the watch expired"),
            _ => tracing::warn!(resource, %error, "cannot watch"),
        }
        yield Update::Failed(failures);
        tokio::time::sleep(backoff::delay(failures)).await;
    }))
}

fn key(object: &impl Resource) -> String {
    let metadata = object.meta();
    metadata.namespace.clone().or_else(|| metadata.name.clone()).unwrap_or_default()
}

fn cause(error: watcher::Error) -> Error {
    use watcher::Error::*;
    match error {
        InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => error.into(),
        WatchError(status) => kube::Error::Api(status).into(),
        NoResourceVersion => Error::new(error.to_string()),
    }
}

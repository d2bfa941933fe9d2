//! Every request that a scan makes. All of them are reads.

use std::convert::identity;
use std::iter::{from_fn, repeat};
use std::sync::mpsc;
use std::thread::Scope;

use itertools::Itertools;
use kube::Client;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind};
use kube::discovery::Scope::Namespaced;
use picket_cluster::{Error, Page, Pages, Target, served_kinds};
use picket_deploy::kinds::ADMISSION_GROUP;
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

use crate::{ScanOptions, object};

/// These core kinds are never looked up, not even as the owner of a Pod.
const NEVER_READ: [&str; 3] = ["ConfigMap", "Node", "Secret"];

/// A blocking client for one cluster.
pub struct Reader<'r> {
    client: Client,
    runtime: Runtime,
    pub options: &'r ScanOptions<'r>,
}

/// A kind as the cluster serves it.
#[derive(Clone)]
pub struct ServedKind {
    pub resource: ApiResource,
    pub is_namespaced: bool,
}

impl ServedKind {
    /// A kind that every cluster has at `v1`.
    pub fn built_in(group: &str, kind: &str) -> Self {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind));
        Self { resource, is_namespaced: kind != "Namespace" && group != ADMISSION_GROUP }
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.resource.kind == kind && self.resource.group == group
    }
}

impl<'r> Reader<'r> {
    pub fn new(target: &Target, options: &'r ScanOptions<'r>) -> Result<Self, Error> {
        let runtime = Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| Error::new(error.to_string()))?;
        let client = runtime.block_on(target.connect(options.timeout))?;
        Ok(Self { client, runtime, options })
    }

    /// Those of the named kinds that the cluster serves in an API group.
    pub fn served(&self, group: &str, kinds: &[&str]) -> Result<Vec<ServedKind>, Error> {
        let all = self.runtime.block_on(served_kinds(&self.client, group))?.into_iter();
        let is_readable = |kind: &str| !(group.is_empty() && NEVER_READ.contains(&kind));
        let wanted = all.filter(|(it, _)| kinds.contains(&&*it.kind) && is_readable(&it.kind));
        let served = wanted.map(|(resource, capabilities)| ServedKind {
            resource,
            is_namespaced: capabilities.scope == Namespaced,
        });
        Ok(served.collect())
    }

    /// The Namespaces of the scan. Named ones are read one by one, which a RoleBinding allows.
    pub fn namespaces(&self) -> Result<Vec<Value>, Error> {
        let kind = ServedKind::built_in("", "Namespace");
        if self.options.namespaces.is_empty() {
            return self.objects(&kind, identity).collect();
        }
        let api = Api::<DynamicObject>::all_with(self.client.clone(), &kind.resource);
        let found =
            self.options.namespaces.iter().map(|name| self.runtime.block_on(api.get_opt(name)));
        found.flatten_ok().map(|namespace| Ok(serde_json::to_value(namespace?)?)).collect()
    }

    /// The objects of a kind in the scan's namespaces, without their status.
    pub fn objects(
        &self,
        kind: &ServedKind,
        narrow: fn(Pages) -> Pages,
    ) -> impl Iterator<Item = Result<Value, Error>> {
        let texts = self.pages(kind, narrow).flatten_ok();
        texts.map(|json| Ok(object::read(&json?, &kind.resource)?.0))
    }

    /// Each named namespace has a list, or else the cluster has one. A list that fails ends with its error.
    fn pages(
        &self,
        kind: &ServedKind,
        narrow: fn(Pages) -> Pages,
    ) -> impl Iterator<Item = Result<Page, Error>> {
        let named = self.options.namespaces.iter().filter(|_| kind.is_namespaced);
        named.map(|name| Some(&**name)).pad_using(1, |_| None).flat_map(move |namespace| {
            let mut pages = narrow(Pages::new(&self.client, &kind.resource, namespace));
            from_fn(move || self.runtime.block_on(pages.next()))
        })
    }

    /// The pages of each kind in turn. A thread starts on them at once, and stays two pages ahead.
    pub fn download<'s>(
        &'s self,
        kinds: Vec<ServedKind>,
        scope: &'s Scope<'s, '_>,
    ) -> mpsc::IntoIter<(ServedKind, Result<Page, Error>)> {
        let (sender, receiver) = mpsc::sync_channel(1);
        scope.spawn(move || {
            let of_kind = |kind| repeat(kind).cloned().zip(self.pages(kind, identity));
            kinds.iter().flat_map(of_kind).try_for_each(|page| sender.send(page).ok())
        });
        receiver.into_iter()
    }
}

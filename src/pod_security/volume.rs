//! A volume, by the kinds of source that it has.

use serde::de::MapAccess;
use serde::{Deserialize, Deserializer};

use super::allowed::SAFE_VOLUME_SOURCES;
use crate::Text;
use crate::json::{Entries, skip_value};

/// Passes the restricted sources other than `hostPath` to a macro, in Kubernetes' order.
macro_rules! with_restricted_sources {
    ($then:ident) => {
        $then! {
            "gcePersistentDisk" "awsElasticBlockStore" "gitRepo" "nfs" "iscsi" "glusterfs" "rbd"
            "flexVolume" "cinder" "cephfs" "flocker" "fc" "azureFile" "vsphereVolume" "quobyte"
            "azureDisk" "photonPersistentDisk" "portworxVolume" "scaleIO" "storageos"
        }
    };
}
pub(super) use with_restricted_sources;

macro_rules! slice {
    ($($source:literal)+) => { &[$($source),+] };
}

/// The volume sources that only `baseline` allows. `hostPath` is allowed by neither.
pub const RESTRICTED_VOLUME_SOURCES: &[&str] = with_restricted_sources!(slice);

#[derive(Debug, Default)]
pub(super) struct Volume<'a> {
    pub name: Text<'a>,
    pub host_path: Option<HostPath<'a>>,
    pub has_safe_source: bool,
    /// The first of [`RESTRICTED_VOLUME_SOURCES`] that it has.
    pub restricted_source: Option<usize>,
}

views! {
    pub(super) struct HostPath<'a> {
        pub path: Text<'a>,
    }

    struct AnySource {}
}

impl<'de: 'a, 'a> Entries<'de> for Volume<'a> {
    fn entry<A: MapAccess<'de>>(&mut self, key: Text<'de>, map: &mut A) -> Result<(), A::Error> {
        let is_set =
            |map: &mut A| map.next_value().map(|source: Option<AnySource>| source.is_some());
        match &*key {
            "name" => self.name = map.next_value()?,
            "hostPath" => self.host_path = map.next_value()?,
            key if SAFE_VOLUME_SOURCES.contains(&key) => self.has_safe_source |= is_set(map)?,
            key => match RESTRICTED_VOLUME_SOURCES.iter().position(|source| *source == key) {
                Some(rank) if is_set(map)? => {
                    self.restricted_source = Some(self.restricted_source.unwrap_or(rank).min(rank));
                }
                Some(_) => {}
                None => skip_value(map)?,
            },
        }
        Ok(())
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Volume<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_object(deserializer)
    }
}

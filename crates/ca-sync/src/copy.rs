//! What one namespace needs, as a pure function of what is there.

use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube::ResourceExt;
use kube::core::PartialObjectMeta;
use picket::CaHint;

use crate::values::Digest;

/// Our field manager, and the value of [`MANAGED_BY`] on what we own.
pub const MANAGER: &str = "picket-ca-sync";
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// Flux reconciles a HelmRelease as soon as a ConfigMap with this label changes. Without it, a
/// change waits for the release's interval.
pub const FLUX_WATCH: (&str, &str) = ("reconcile.fluxcd.io/watch", "Enabled");

pub fn has_our_label(config_map: &ConfigMap) -> bool {
    config_map.labels().get(MANAGED_BY).is_some_and(|manager| manager == MANAGER)
}

/// Whether a namespace gets a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    Served,
    NotServed,
    Terminating,
}

impl Coverage {
    pub fn of(namespace: &PartialObjectMeta<Namespace>, settings: &CaHint) -> Self {
        if namespace.metadata.deletion_timestamp.is_some() {
            Self::Terminating
        } else if settings.serves(|key| namespace.labels().get(key).map(String::as_str)) {
            Self::Served
        } else {
            Self::NotServed
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Owner {
    /// It carries our label.
    Us,
    /// We wrote it, and an edit has taken the label off.
    UsUnlabelled,
    /// Nothing says whose it is.
    Unknown,
    /// A label or an owner reference names someone else.
    Other,
}

/// All that we keep of a ConfigMap that has the copies' name.
#[derive(Clone, Debug)]
pub struct Existing {
    pub version: Box<str>,
    uid: Box<str>,
    owner: Owner,
    pub values: Option<Digest>,
    is_watched_by_flux: bool,
    has_other_data: bool,
    /// It is immutable, or has our key among its binary data.
    refuses_apply: bool,
    is_deleting: bool,
}

impl Existing {
    pub fn of(config_map: &ConfigMap, values_key: &str) -> Self {
        let is_our_work = (config_map.managed_fields().iter())
            .any(|entry| entry.manager.as_deref() == Some(MANAGER));
        let label = |key: &str| config_map.labels().get(key).map(String::as_str);
        let owner = match label(MANAGED_BY) {
            Some(MANAGER) => Owner::Us,
            Some(_) => Owner::Other,
            None if is_our_work => Owner::UsUnlabelled,
            None if config_map.owner_references().is_empty() => Owner::Unknown,
            None => Owner::Other,
        };
        let text_keys = config_map.data.iter().flat_map(|data| data.keys());
        let binary_keys = || config_map.binary_data.iter().flat_map(|data| data.keys());
        let values = config_map.data.as_ref().and_then(|data| data.get(values_key));
        Self {
            version: config_map.resource_version().unwrap_or_default().into(),
            uid: config_map.uid().unwrap_or_default().into(),
            owner,
            values: values.map(|text| Digest::of(text)),
            is_watched_by_flux: label(FLUX_WATCH.0) == Some(FLUX_WATCH.1),
            has_other_data: text_keys.chain(binary_keys()).any(|key| key != values_key),
            refuses_apply: config_map.immutable == Some(true)
                || binary_keys().any(|key| key == values_key),
            is_deleting: config_map.metadata.deletion_timestamp.is_some(),
        }
    }

    /// `kubectl replace` wipes every mark of ours from an object, and it is still our object.
    pub fn following(mut self, earlier: Option<&Self>) -> Self {
        let was_ours = earlier.is_some_and(|earlier| earlier.uid == self.uid && earlier.is_ours());
        if was_ours && self.owner == Owner::Unknown {
            self.owner = Owner::UsUnlabelled;
        }
        self
    }

    fn is_ours(&self) -> bool {
        matches!(self.owner, Owner::Us | Owner::UsUnlabelled)
    }

    fn when_served(&self, wanted: Option<Digest>) -> Need {
        let is_blank = self.values.is_none() && !self.refuses_apply;
        let is_right = wanted.is_some() && self.values == wanted;
        let is_free = self.owner == Owner::Unknown && !self.has_other_data;
        if wanted.is_none() && (self.is_ours() || is_free) {
            Need::Source
        } else if !(self.is_ours() || (is_free && (is_blank || is_right))) {
            Need::Blocked(Obstacle::Foreign)
        } else if is_right && self.owner == Owner::Us && self.is_watched_by_flux {
            Need::UpToDate
        } else if is_right || !self.refuses_apply {
            Need::Write(Action::Apply)
        } else if self.has_other_data || self.is_deleting {
            Need::Blocked(Obstacle::Frozen)
        } else {
            // Its absence then calls for a new one.
            Need::Write(Action::Delete)
        }
    }

    fn when_pruning(&self) -> Need {
        if self.owner != Owner::Us || self.is_deleting {
            Need::Nothing
        } else if !self.has_other_data {
            Need::Write(Action::Delete)
        } else if self.refuses_apply {
            Need::Blocked(Obstacle::Frozen)
        } else {
            Need::Write(Action::Withdraw)
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Need {
    /// The namespace is none of our business.
    #[default]
    Nothing,
    UpToDate,
    /// It is served, and no good CA is known yet.
    Source,
    Write(Action),
    /// Only a person can put it right without losing data.
    Blocked(Obstacle),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Apply,
    Delete,
    /// Take our key and labels off, and leave the keys that others have added.
    Withdraw,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("it is someone else's; delete it, or label it {MANAGED_BY}={MANAGER} to hand it over")]
    Foreign,
    #[error("it cannot be updated, and has keys or finalizers that are not ours; delete it")]
    Frozen,
}

impl Need {
    /// `coverage` is absent for a namespace that we have not seen, and `wanted` without a good CA.
    pub fn of(
        coverage: Option<Coverage>,
        existing: Option<&Existing>,
        wanted: Option<Digest>,
        prune: bool,
    ) -> Self {
        match (coverage, existing) {
            (Some(Coverage::Served), Some(existing)) => existing.when_served(wanted),
            (Some(Coverage::Served), None) if wanted.is_some() => Self::Write(Action::Apply),
            (Some(Coverage::Served), None) => Self::Source,
            (Some(Coverage::NotServed), Some(existing)) if prune => existing.when_pruning(),
            _ => Self::Nothing,
        }
    }
}

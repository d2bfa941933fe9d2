//! The objects that have a controller render and deploy further manifests.

use itertools::Itertools;
use picket::syntax::split_api_version;
use serde_json::Value;

use crate::{ANYWHERE, Gap, GapKind};

/// How SOPS starts a value that it has encrypted.
pub const CIPHERTEXT: &str = "ENC[";

/// A kind of object that deploys others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deployer {
    /// Flux's Kustomization.
    FluxKustomization,
    /// Flux's HelmRelease.
    HelmRelease,
    /// Flux Operator's ResourceSet.
    ResourceSet,
    /// Argo CD's Application.
    Application,
    /// Argo CD's ApplicationSet.
    ApplicationSet,
    /// The HelmChart of K3s and RKE2.
    HelmChart,
    /// Their HelmChartConfig, which gives such a chart values.
    HelmChartConfig,
    /// Fleet's GitRepo.
    GitRepo,
    /// Fleet's HelmOp.
    HelmOp,
    /// Fleet's Bundle, which its controller usually makes.
    Bundle,
}

const KINDS: [(Deployer, &str, &str); 10] = [
    (Deployer::FluxKustomization, "kustomize.toolkit.fluxcd.io", "Kustomization"),
    (Deployer::HelmRelease, "helm.toolkit.fluxcd.io", "HelmRelease"),
    (Deployer::ResourceSet, "fluxcd.controlplane.io", "ResourceSet"),
    (Deployer::Application, "argoproj.io", "Application"),
    (Deployer::ApplicationSet, "argoproj.io", "ApplicationSet"),
    (Deployer::HelmChart, "helm.cattle.io", "HelmChart"),
    (Deployer::HelmChartConfig, "helm.cattle.io", "HelmChartConfig"),
    (Deployer::GitRepo, "fleet.cattle.io", "GitRepo"),
    (Deployer::HelmOp, "fleet.cattle.io", "HelmOp"),
    (Deployer::Bundle, "fleet.cattle.io", "Bundle"),
];

/// The name that Flux gives the release of a HelmRelease, before it shortens a long one.
pub fn release_name(name: &str, spec: &Value) -> String {
    let text = |key: &str| spec[key].as_str().filter(|it| !it.is_empty());
    let usual = || text("targetNamespace").into_iter().chain([name]).join("-");
    text("releaseName").map_or_else(usual, String::from)
}

impl Deployer {
    /// What `object` is, if it deploys others.
    pub fn of(object: &Value) -> Option<Self> {
        let (group, _) = split_api_version(object["apiVersion"].as_str()?);
        KINDS.iter().find(|it| it.1 == group && object["kind"] == it.2).map(|it| it.0)
    }

    /// False if a text is sure to hold no such object, which is far quicker to tell than parsing it.
    pub fn may_occur_in(text: &str) -> bool {
        KINDS.iter().map(|(_, group, _)| group).dedup().any(|group| text.contains(group))
    }

    /// The namespace to which `object`, which is in `namespace`, deploys. It may be [`ANYWHERE`].
    pub fn target<'o>(self, object: &'o Value, namespace: &'o str) -> &'o str {
        let (pointer, default) = match self {
            Self::FluxKustomization | Self::HelmChartConfig | Self::GitRepo => {
                ("/spec/targetNamespace", ANYWHERE)
            }
            // Each of their targets may name another.
            Self::HelmOp | Self::Bundle | Self::ResourceSet => return ANYWHERE,
            Self::HelmRelease | Self::HelmChart => ("/spec/targetNamespace", namespace),
            Self::Application => ("/spec/destination/namespace", ANYWHERE),
            Self::ApplicationSet => ("/spec/template/spec/destination/namespace", ANYWHERE),
        };
        let target = object.pointer(pointer).and_then(Value::as_str);
        let target = target.filter(|name| !name.is_empty()).unwrap_or(default);
        // A template or a variable may stand for any.
        if target.contains('{') { ANYWHERE } else { target }
    }

    /// The gap that `object`, which is in `namespace`, leaves as long as nobody renders it.
    pub(crate) fn unrendered(self, object: &Value, namespace: &str) -> Gap {
        let what = match self {
            Self::FluxKustomization => "Flux Kustomizations, whose paths",
            Self::HelmRelease => "Flux HelmReleases, whose charts",
            Self::ResourceSet => "Flux Operator's ResourceSets, whose templates",
            Self::HelmChart => "HelmCharts of K3s or RKE2, whose charts",
            Self::HelmChartConfig => "HelmChartConfigs of K3s or RKE2, whose charts",
            Self::Application | Self::ApplicationSet => "Argo CD Applications, whose sources",
            Self::GitRepo | Self::HelmOp | Self::Bundle => "Fleet's objects, whose bundles",
        };
        let message = format!("{what} are not rendered");
        Gap::new(GapKind::Unrendered, message).hiding(self.target(object, namespace))
    }
}

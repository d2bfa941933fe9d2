//! One side of a diff: the policies that its files make, and whatever else those say.

use picket::{AnyPolicy, FieldError, FieldPath, LabelSelector, Module, path};
use picket_deploy::values::{Planned, Release, merge};
use picket_deploy::{FailurePolicy, Mode, check_settings, deserialize, unpack_sets};
use picket_yaml::{InputError, Source};
use serde_json::{Value, json};

use crate::policies::settings::Layers;

/// The keys of the modules' settings that there are rules for. A module refuses those of the others.
const KNOWN_SETTINGS: &str = "level version controllers podDefaults exempt warnNamespaces \
    registryMirrors workloads exceptions exceptionSets names blockUninstallJobs message rules";
/// The same for the keys of their policies in the values.
const KNOWN_VALUES: &str = "enabled mode failurePolicy settings namespaceSelector additional \
    systemNamespaces extraSystemNamespaces presets presetNamespaces reserveSystemNamespaces \
    reserveExemptNamespaces reserveAksLabels";

#[derive(Default)]
pub(super) struct Side {
    /// Those that can deny.
    pub policies: Vec<ComparedPolicy>,
    pub fills_in_defaults: bool,
    pub system_namespaces: Vec<String>,
    /// The namespaces that not everybody may create.
    pub reserved: Vec<String>,
    pub reserves_aks_labels: bool,
    /// The namespaces whose service accounts are not held to that, if anything is reserved.
    pub trusted: Option<Vec<String>>,
    /// The keys that there is no rule for, apart from those of `policies`. Null for settings.
    pub unknown: Value,
    /// The same for the merged specs of the HelmReleases.
    pub helm_release: Option<Value>,
}

/// A policy, as far as it bears on what is allowed.
pub(super) struct ComparedPolicy {
    pub module: Module,
    /// Where it is in the values.
    pub key: FieldPath,
    /// Where its settings are.
    pub root: FieldPath,
    pub settings: AnyPolicy,
    pub only_monitors: bool,
    pub ignores_failure: bool,
    pub selector: LabelSelector,
    /// The keys under `key` that there is no rule for.
    pub unknown: Value,
}

impl Side {
    pub fn policy(&self, key: &FieldPath) -> Option<&ComparedPolicy> {
        self.policies.iter().find(|it| it.key == *key)
    }

    pub fn read_both(old: &[Source], new: &[Source]) -> Result<(Self, Self), InputError> {
        // Files are read as the settings of `module`, unless there is none or they hold values.
        let both = |module: Option<Module>| {
            let read = |files: &[Source]| {
                let layers = Layers::of_values(files)?;
                let module = module.filter(|_| !layers.hold_values());
                module.map_or_else(|| Self::of_values(&layers), |it| Self::of_settings(it, &layers))
            };
            let (old, new) = rayon::join(|| read(old), || read(new));
            Ok((old?, new?))
        };
        // Settings do not name their module, but only empty ones fit more than one.
        let (old, new) = both(Some(Module::PodSecurity)).or_else(|error: InputError| {
            Module::ALL[1..].iter().find_map(|&it| both(Some(it)).ok()).ok_or(error)
        })?;
        if old.unknown.is_null() == new.unknown.is_null() { Ok((old, new)) } else { both(None) }
    }

    fn of_settings(module: Module, layers: &Layers<'_>) -> Result<Self, InputError> {
        let (json, settings) = layers.configure(module)?;
        let policy = ComparedPolicy {
            module,
            key: path![],
            root: path![],
            settings,
            only_monitors: false,
            ignores_failure: false,
            selector: LabelSelector::default(),
            unknown: without(&json, KNOWN_SETTINGS),
        };
        Ok(Self { policies: vec![policy], ..Self::default() })
    }

    /// Beside values, settings count as pod-security's, in a release that has no other values.
    fn of_values(layers: &Layers<'_>) -> Result<Self, InputError> {
        let release = if layers.hold_values() {
            layers.release()?
        } else {
            let (mut settings, _) = layers.configure(Module::PodSecurity)?;
            unpack_sets(&mut settings);
            let in_settings = |mut error: FieldError| {
                error.path.0.drain(..error.path.len().min(2));
                layers.invalid("settings for the chart", &error)
            };
            Release::new("", json!({"podSecurity": {"settings": settings}})).map_err(in_settings)?
        };
        let Release { values, policies, reservations, system_namespaces } = release;
        let mut unknown = without(&values, "podSecurity helmchartBlock singletonName deleteGuard");
        unknown["podDefaults"] = without(&values["podDefaults"], "enabled mode failurePolicy");
        let (mutating, denying): (Vec<_>, Vec<_>) =
            policies.iter().partition(|it| it.module.is_mutating());
        let mut defaults = mutating.iter().filter(|it| it.module == Module::PodDefaults);
        let denying: Result<_, _> = denying.into_iter().map(|it| compared(it, &values)).collect();
        let reservations = || reservations.iter().map(|it| &it.1);
        let mut helm_release = None;
        for release in layers.helm_releases() {
            let spec = without(&release["spec"], "values interval timeout");
            merge(helm_release.get_or_insert_default(), &spec);
        }
        Ok(Self {
            policies: denying.map_err(|error| layers.invalid("values", &error))?,
            fills_in_defaults: defaults.any(|it| it.policy.spec.mode == Mode::Protect),
            system_namespaces,
            reserved: reservations().flat_map(|it| it.names.clone()).collect(),
            reserves_aks_labels: reservations().any(|it| it.aks_labels),
            trusted: reservations()
                .map(|it| it.system.clone())
                .reduce(|all, it| [all, it].concat()),
            unknown,
            helm_release,
        })
    }
}

fn compared(planned: &Planned, values: &Value) -> Result<ComparedPolicy, FieldError> {
    let Planned { module, key, settings, policy } = planned;
    let (own, spec) = (key.get_in(values).unwrap_or(&Value::Null), &policy.spec);
    let mut unknown = without(own, KNOWN_VALUES);
    unknown["settings"] = without(&spec.settings, KNOWN_SETTINGS);
    let selector: Option<LabelSelector> = deserialize(&own["namespaceSelector"])?;
    Ok(ComparedPolicy {
        module: *module,
        key: key.clone(),
        root: settings.clone(),
        settings: check_settings(*module, &spec.settings)?,
        only_monitors: spec.mode == Mode::Monitor,
        ignores_failure: spec.failure_policy == FailurePolicy::Ignore,
        selector: selector.unwrap_or_default(),
        unknown,
    })
}

/// A map without the keys that `known` lists.
fn without(map: &Value, known: &str) -> Value {
    let entries = map.as_object().into_iter().flatten();
    let unknown = entries.filter(|(key, _)| known.split(' ').all(|it| it != *key));
    unknown.map(|(key, value)| (key.clone(), value.clone())).collect()
}

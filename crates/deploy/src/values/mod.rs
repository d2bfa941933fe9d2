//! What the chart installs for its values, worked out without Helm.

mod policies;
mod schema;

use itertools::Itertools;
use picket::{FieldError, FieldPath, Module, path};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::pack::pack_sets;
use crate::reservation::Reservation;
use crate::{ClusterAdmissionPolicy, Mode, check_size};

/// The admission objects of one Helm release.
#[derive(Clone, Debug, Default)]
pub struct Release {
    /// The user's values, laid over the chart's defaults.
    pub values: Value,
    /// The policies that are enabled, without their copies on a `previousPolicyServer`.
    pub policies: Vec<Planned>,
    /// Patterns for the namespaces that pod-security never judges, those of the presets included.
    pub system_namespaces: Vec<String>,
    /// What is reserved, under which name, and whether that denies or only warns.
    pub reservations: Vec<(String, Reservation, Mode)>,
}

/// A policy, and the values that it comes from.
#[derive(Clone, Debug)]
pub struct Planned {
    /// Its module.
    pub module: Module,
    /// Where its `enabled` and `mode` are, such as `podSecurity.additional.ci`.
    pub key: FieldPath,
    /// Where its settings are.
    pub settings: FieldPath,
    /// The object, without Helm's labels.
    pub policy: ClusterAdmissionPolicy,
}

/// The key of a module in the chart's values.
pub fn values_key(module: Module) -> &'static str {
    match module {
        Module::PodSecurity => "podSecurity",
        Module::HelmChartBlock => "helmchartBlock",
        Module::SingletonName => "singletonName",
        Module::DeleteGuard => "deleteGuard",
        Module::CaHint => "caHint",
        Module::PodDefaults => "podDefaults",
    }
}

/// The key in the chart's values whose `settings` a module reads.
pub fn settings_key(module: Module) -> &'static str {
    values_key(if module == Module::PodDefaults { Module::PodSecurity } else { module })
}

/// The chart's `values.yaml`.
pub fn defaults() -> Value {
    picket_yaml::single(include_str!("values.yaml")).expect("the defaults are YAML").value
}

/// Lays a later values file over the earlier ones, as Helm does. Maps are merged, and anything else
/// replaces what was there. That includes null, which only [`Release::new`] gives its meaning.
pub fn merge(earlier: &mut Value, later: &Value) {
    match (earlier, later) {
        (Value::Object(earlier), Value::Object(later)) => {
            for (key, value) in later {
                merge(earlier.entry(key).or_insert(Value::Null), value);
            }
        }
        (earlier, later) => *earlier = later.clone(),
    }
}

/// Fills in the chart's defaults. A null removes its key's default, and stays if there is none.
fn coalesce(values: &mut Value, defaults: &Value) {
    let (Some(values), Some(defaults)) = (values.as_object_mut(), defaults.as_object()) else {
        return;
    };
    for (key, default) in defaults {
        match values.get_mut(key) {
            Some(Value::Null) => _ = values.remove(key),
            Some(value) => coalesce(value, default),
            None => _ = values.insert(key.clone(), default.clone()),
        }
    }
}

impl Release {
    /// The release called `name`, with these values. It refuses what the chart refuses, but needs no
    /// `registry` and leaves [`check_size`] to the caller. An error's path starts at the values.
    pub fn new(name: &str, values: Value) -> Result<Self, FieldError> {
        let mut release = Self::unpacked(name, values)?;
        for Planned { module, settings, policy, .. } in &mut release.policies {
            pack_sets(*module, &mut policy.spec.settings).map_err(within(settings))?;
        }
        Ok(release)
    }

    /// A release without a name that has only these modules, which share their settings. Its exception
    /// sets stay maps, which people can edit. An error's path starts at the settings, if it is there.
    pub fn of_settings(
        modules: &[Module],
        settings: &Value,
        mode: Mode,
        registry: &str,
    ) -> Result<Self, FieldError> {
        let mut values = json!({"registry": registry, "podSecurity": {"enabled": false}});
        for &module in modules {
            merge(&mut values[values_key(module)], &json!({"enabled": true, "mode": mode}));
            if !settings.is_null() {
                values[settings_key(module)]["settings"] = settings.clone();
            }
        }
        let release = Self::unpacked("", values).map_err(|error| {
            let path = FieldPath(error.path.get(2..).unwrap_or(&error.path).to_vec());
            FieldError { path, ..error }
        })?;
        check_size(release.policies.iter().map(|it| (&*it.policy.metadata.name, &it.policy.spec)))
            .map_err(|problem| FieldError::new("", &problem))?;
        Ok(release)
    }

    /// Its policies and reservations, as the objects that the chart prints.
    pub fn objects(&self) -> impl Iterator<Item = Value> {
        let reservations =
            self.reservations.iter().flat_map(|(name, it, mode)| it.objects(name, *mode));
        self.policies.iter().map(|it| json!(it.policy)).chain(reservations)
    }

    fn unpacked(name: &str, mut values: Value) -> Result<Self, FieldError> {
        coalesce(&mut values, &defaults());
        schema::check(&values)?;
        if values["timeoutEvalSeconds"].as_u64() > values["timeoutSeconds"].as_u64() {
            return Err(FieldError::new("timeoutEvalSeconds", "may not exceed timeoutSeconds"));
        }
        let system_namespaces = system_namespaces(&values["podSecurity"])?;
        let policies = policies::plan(name, &values, &system_namespaces)?;
        let mut release = Self { values, policies, system_namespaces, reservations: Vec::new() };
        if release.values["podSecurity"]["reserveSystemNamespaces"] != false {
            release.reserve(name);
        }
        Ok(release)
    }

    fn reserve(&mut self, release: &str) {
        const GUARDS: &[Module] =
            &[Module::HelmChartBlock, Module::SingletonName, Module::DeleteGuard];
        const POD_SECURITY: &[Module] = &[Module::PodSecurity];
        let is_on = |key: &str| self.values["podSecurity"][key] != false;
        let specs = |modules: &'static [Module]| {
            self.policies.iter().filter(|it| modules.contains(&it.module)).map(|it| &it.policy.spec)
        };
        let protects = |modules| specs(modules).any(|spec| spec.mode == Mode::Protect);
        let mut add = |name: &str, names: Vec<String>, mode: Mode| {
            let (system, aks_labels) = (self.system_namespaces.clone(), is_on("reserveAksLabels"));
            let reservation = Reservation { names, system, aks_labels };
            self.reservations.push((joined(&[release, name]), reservation, mode));
        };
        if specs(POD_SECURITY).next().is_some() {
            let mut names = self.system_namespaces.clone();
            for spec in specs(POD_SECURITY).filter(|_| is_on("reserveExemptNamespaces")) {
                names.extend(read::<Vec<String>>(&spec.settings["exempt"]["namespaces"]));
            }
            let mode = if protects(POD_SECURITY) { Mode::Protect } else { Mode::Monitor };
            add("system-namespaces", names.into_iter().unique().collect(), mode);
        }
        // A guard needs the labels denied even while pod-security only warns, or is off.
        if protects(GUARDS) && !protects(POD_SECURITY) {
            add("aks-labels", Vec::new(), Mode::Protect);
        }
    }
}

fn system_namespaces(pod_security: &Value) -> Result<Vec<String>, FieldError> {
    let list = |key: &str| read::<Vec<String>>(&pod_security[key]);
    let mut all = [list("systemNamespaces"), list("extraSystemNamespaces")].concat();
    let presets = &pod_security["presetNamespaces"];
    for (index, name) in list("presets").iter().enumerate() {
        let Some(namespaces) = presets.get(name) else {
            let problem = format!("must be one of {}", keys(presets));
            return Err(FieldError { path: path!["podSecurity", "presets", index], problem });
        };
        all.extend(read::<Vec<String>>(namespaces));
    }
    Ok(all)
}

/// A value that has been checked, so that only one which is unset or empty gives the default.
fn read<T: DeserializeOwned + Default>(value: &Value) -> T {
    T::deserialize(value).unwrap_or_default()
}

/// The keys of a map, for a message.
fn keys(map: &Value) -> String {
    map.as_object().into_iter().flat_map(Map::keys).join(", ")
}

/// An object's name, made of the parts that are not empty.
fn joined(parts: &[&str]) -> String {
    parts.iter().filter(|part| !part.is_empty()).join("-")
}

/// Makes the path of an error about the value at `path` start at the values.
fn within(path: &FieldPath) -> impl Fn(FieldError) -> FieldError {
    move |error| FieldError { path: path.join(&error.path), ..error }
}

//! The chart's values, from plain files or from the HelmRelease that holds them.

use itertools::Itertools;
use picket::{FieldPath, Module, path};
use picket_deploy::Mode;
use picket_deploy::values::{Release, defaults, merge};
use picket_yaml::{self as yaml, Document, InputError, Source};
use serde_json::{Value, json};

use super::Policies;
use super::settings::{Layer, Layers};
use crate::coverage::error_at;
use crate::gitops::{Deployer, release_name};

const CHART: &str = "picket";
/// The fields of a HelmRelease's spec that change what it installs, in ways that its file does not show.
const UNKNOWABLE: [(&[&str], &str); 3] = [
    (&["valuesFrom"], "takes values from the cluster"),
    (&["postRenderers"], "may change the policies after they are rendered"),
    (&["chart", "spec", "valuesFiles"], "takes values from the chart's source"),
];

impl Policies {
    /// What the chart would install for the values in `files`, as if it protected. A module that
    /// changes objects keeps its mode: in monitor mode it fills in nothing that a pod could pass by.
    pub fn of_values(files: &[Source]) -> Result<Self, InputError> {
        let layers = Layers::of_values(files)?;
        let (release, mut policies) = (layers.release()?, Self::default());
        if release.policies.is_empty() {
            let message = "found no policy: these values enable none".into();
            return Err(error_at(layers.place(&path!["podSecurity", "enabled"]), message));
        }
        for (index, object) in release.objects().enumerate() {
            let planned = release.policies.get(index);
            let locate = |path: &FieldPath| match path.strip_prefix(&*path!["spec", "settings"]) {
                Some(rest) => layers.place(&FieldPath([&planned?.settings, rest].concat())),
                None if *path == path!["spec", "module"] => layers.place(&path!["tag"]),
                None => layers.place(&planned?.key),
            };
            policies.add(&object, &locate, "")?;
        }
        for (policy, planned) in policies.all.iter_mut().zip(&release.policies) {
            policy.root = Some(planned.settings.clone());
            if !policy.spec.mutating {
                policy.spec.mode = Mode::Protect;
            }
            if planned.module == Module::PodSecurity {
                policies.notes.extend(layers.replaced_lists(policy));
            }
        }
        Ok(policies.finished())
    }

    /// The text of `file` after `edit` has changed a policy's settings in it. `edit` is given only
    /// the document that holds them, and where they are in that, or would go.
    pub fn edit_settings(
        &self,
        policy: &str,
        file: &Source,
        edit: impl FnOnce(&Source, &FieldPath) -> Result<String, yaml::Error>,
    ) -> Result<String, InputError> {
        let refusal = || InputError::of_file(&file.name, format!("cannot edit {policy} here"));
        let root = self.iter().find(|it| it.name == policy).and_then(|it| it.root.as_ref());
        let root = root.ok_or_else(refusal)?;
        let Some(release) = helm_release(file)? else {
            return edit(file, root).map_err(|error| file.broken(error));
        };
        let bytes = release.bytes();
        let own = Source { name: file.name.clone(), text: file.text[bytes.clone()].to_owned() };
        let at_release = |problem: String| file.error_at(&release, &[], problem);
        if !yaml::single(&own.text).is_ok_and(|it| it.value == release.value) {
            return Err(at_release("to be edited, the HelmRelease needs its own document".into()));
        }
        let root = path!["spec", "values"].join(root);
        let edited = edit(&own, &root).map_err(|error| at_release(error.problem))?;
        Ok([&file.text[..bytes.start], &edited, &file.text[bytes.end..]].concat())
    }

    /// Refuses the `edited` last of `files` if it overwrites a null that removes something from an
    /// earlier file. That would come back unseen, with its owner's approval.
    pub fn refuse_revival(files: &[Source], edited: &Source) -> Result<(), InputError> {
        let Some((last, others)) = files.split_last().filter(|_| files.len() > 1) else {
            return Ok(());
        };
        let (last, edited) = (layer(last)?, layer(edited)?);
        for file in others {
            let earlier = layer(file)?;
            if let Some(path) = revived([&earlier, &last, &edited].map(Layer::value), &path![]) {
                let message = format!(
                    "{path}: writing here would bring back what this null removes; remove that \
                     from {} instead",
                    file.name
                );
                return Err(last.source.error_at(&last.document, &last.root.join(&path), message));
            }
        }
        Ok(())
    }
}

impl<'s> Layers<'s> {
    /// Each file holds a map, or a HelmRelease with one.
    pub fn of_values(files: &'s [Source]) -> Result<Self, InputError> {
        files.iter().map(layer).try_collect().map(Self)
    }

    /// Whether they are the chart's values, and not a module's settings.
    pub fn hold_values(&self) -> bool {
        let known = defaults();
        // The two share one key, which in settings is a flag.
        let is_value = |(key, value): (&String, &Value)| {
            known.get(key).is_some() && (key != "podDefaults" || value.is_object())
        };
        let mut entries = self.values().filter_map(Value::as_object).flatten();
        self.helm_releases().next().is_some() || entries.any(is_value)
    }

    /// What the chart makes of them.
    pub fn release(&self) -> Result<Release, InputError> {
        let mut values = json!({});
        self.values().for_each(|later| merge(&mut values, later));
        let name_of =
            |it: &Value| Some(release_name(it["metadata"]["name"].as_str()?, &it["spec"]));
        let name = self.helm_releases().last().and_then(name_of);
        let name = name.as_deref().unwrap_or(CHART);
        Release::new(name, values).map_err(|error| self.invalid("values", &error))
    }
}

/// The first key below `path` that is null in the `last` values, and not in the other two.
fn revived([earlier, last, edited]: [&Value; 3], path: &FieldPath) -> Option<FieldPath> {
    last.as_object()?.iter().find_map(|(key, last)| {
        let (earlier, edited, path) = (&earlier[key], &edited[key], path.clone().key(key));
        let is_revived = last.is_null() && !earlier.is_null() && !edited.is_null();
        if is_revived { Some(path) } else { revived([earlier, last, edited], &path) }
    })
}

fn layer(source: &Source) -> Result<Layer<'_>, InputError> {
    let Some(document) = helm_release(source)? else {
        let layer = Layer::whole(source)?;
        if layer.document.value.get("kind").is_some() {
            let message = "expected the chart's values, or a HelmRelease that holds them";
            return Err(source.error_at(&layer.document, &path!["kind"], message.into()));
        }
        return layer.refuse_other_than_map();
    };
    document.refuse_repeated_keys().map_err(|error| source.broken(error))?;
    for (keys, effect) in UNKNOWABLE {
        let path = keys.iter().fold(path!["spec"], |path, key| path.key(key));
        if path.get_in(&document.value).is_some_and(|list| list.get(0).is_some()) {
            let message = format!(
                "{path}: {effect}, so picket cannot know what is installed; \
                 put everything in spec.values, or pass the values as files"
            );
            return Err(source.error_at(&document, &path, message));
        }
    }
    Layer { source, document, root: path!["spec", "values"] }.refuse_other_than_map()
}

/// Picket's HelmRelease, if the file has any HelmRelease.
fn helm_release(source: &Source) -> Result<Option<Document<'_>>, InputError> {
    // Most values files are large and plain, and need not be read twice.
    if !source.text.contains("HelmRelease") {
        return Ok(None);
    }
    let mut releases: Vec<Document<'_>> = source.documents().try_collect()?;
    releases.retain(|it| Deployer::of(&it.value) == Some(Deployer::HelmRelease));
    let count = releases.len();
    let names_chart = |name: &Value| name.as_str().is_some_and(|it| it.contains(CHART));
    releases.retain(|Document { value, .. }| {
        let (spec, name) = (&value["spec"], &value["metadata"]["name"]);
        let chart = &spec["chart"]["spec"]["chart"];
        // A `chartRef` names an object, which may be called anything.
        let is_referred = count == 1 || names_chart(&spec["chartRef"]["name"]) || names_chart(name);
        let has_our_values = spec["values"].get("podSecurity").is_some();
        has_our_values || names_chart(chart) || chart.is_null() && is_referred
    });
    let found = releases.len();
    if count > 0 && found != 1 {
        let message = format!("expected one HelmRelease of the chart {CHART}, and found {found}");
        return Err(InputError::of_file(&source.name, message));
    }
    Ok(releases.pop())
}

//! Argo CD's ApplicationSet, as far as it lists its Applications itself.

use picket::path;
use regex::regex;
use serde_json::Value;

use super::reader::Reader;
use crate::fields::{entries, is_set, items, scalar, text};

/// The fields of a source that can change a pod, and that no file in its directory shows.
const CHANGES: [&str; 5] = [
    "/helm/parameters",
    "/helm/values",
    "/helm/valuesObject",
    "/kustomize/components",
    "/kustomize/patches",
];

impl Reader<'_> {
    pub fn application_set(&mut self) {
        let spec = &self.object.value["spec"];
        if is_set(&spec["templatePatch"]) {
            return self.unexpanded("it has a templatePatch");
        }
        for generator in items(&spec["generators"]) {
            let list = &generator["list"];
            if entries(generator).count() > 1 || !list.is_object() || is_set(&list["elementsYaml"])
            {
                self.unexpanded("it has a generator that is no plain list");
                continue;
            }
            let template = completed(&list["template"], &spec["template"]);
            let at = (!is_set(&list["template"])).then(|| path!["spec", "template", "spec"]);
            for element in items(&list["elements"]) {
                match (Parameters { element, is_go: spec["goTemplate"] == true }).fill_in(&template)
                {
                    Some(application) => self.application(&application, at.clone()),
                    None => self.unexpanded("its template does more than fill in parameters"),
                }
            }
        }
    }

    /// Says that some Applications are not known, and which directories they may deploy with changes.
    fn unexpanded(&mut self, cause: &str) {
        let spec = &self.object.value["spec"];
        let template = &spec["template"]["spec"];
        let is_patched = text(&spec["templatePatch"]).is_some_and(|it| it.contains("source"));
        for source in items(&template["sources"]).chain([&template["source"]]) {
            let is_changed = CHANGES.iter().any(|it| source.pointer(it).is_some_and(is_set));
            let is_own = text(&source["repoURL"]).is_some_and(|it| it.contains("{{"))
                || self.is_own(source) != Some(false);
            if let Some(path) =
                text(&source["path"]).filter(|_| is_own && (is_changed || is_patched))
            {
                self.may_use(path);
            }
        }
        self.add(|_| Err(cause.into()));
    }
}

/// A generator's template, with the set's fields where its own are empty.
fn completed(own: &Value, of_set: &Value) -> Value {
    let Value::Object(fields) = own else {
        return if is_set(own) && *own != false { own } else { of_set }.clone();
    };
    let mut all = of_set.as_object().cloned().unwrap_or_default();
    for (key, value) in fields {
        let is_whole = key == "valuesObject";
        all.insert(
            key.clone(),
            if is_whole { value.clone() } else { completed(value, &of_set[key]) },
        );
    }
    all.into()
}

struct Parameters<'p> {
    element: &'p Value,
    is_go: bool,
}

impl Parameters<'_> {
    fn fill_in(&self, template: &Value) -> Option<Value> {
        match template {
            Value::String(text) => self.fill_in_text(text).map(Value::from),
            Value::Array(items) => items.iter().map(|item| self.fill_in(item)).collect(),
            Value::Object(map) => {
                map.iter().map(|(key, it)| self.fill_in_text(key).zip(self.fill_in(it))).collect()
            }
            _ => Some(template.clone()),
        }
    }

    fn fill_in_text(&self, text: &str) -> Option<String> {
        let actions = regex!(r"(?s)\{\{(.*?)\}\}");
        let values = actions.captures_iter(text).map(|action| match self.get(action[1].trim()) {
            // The older syntax leaves alone what it does not know.
            None if !self.is_go => Some(action[0].to_owned()),
            value => value,
        });
        let parts = actions.split(text).map(|part| Some(part.to_owned()));
        itertools::interleave(parts, values).collect()
    }

    /// Go's syntax has `.a.b`. The older one has any key, and `values.` before those of `values`.
    fn get(&self, name: &str) -> Option<String> {
        scalar(match name.strip_prefix("values.") {
            _ if self.is_go => {
                name.strip_prefix('.')?.split('.').fold(self.element, |it, key| &it[key])
            }
            Some(key) => self.element.get(name).unwrap_or(&self.element["values"][key]),
            None => &self.element[name],
        })
    }
}

//! Variables such as `${TAG:=1.0}`, which Flux and envsubst fill in after rendering.

use std::sync::LazyLock;

use picket::pod_security::Control;
use picket::{FieldError, FieldPath, Step};
use regex::{Captures, Regex};
use serde_json::Value;

use crate::report::{NoteKind, Outcome, Review};

/// A doubled `$` escapes a variable. The groups are that, the name and the default.
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(\$?)\$\{([A-Za-z_][A-Za-z0-9_]*)(?::?[=-]([^{}]*)|[^{}]*)\}")
        .expect("it is valid")
});

const DEEPEST_DEFAULT: usize = 4;
/// No policy reads what is under these keys, and a shell's variables in there look the same.
const UNREAD_KEYS: [&str; 6] = ["args", "command", "data", "env", "stringData", "values"];
/// Under these keys, a default such as `1` or `true` stays text.
const TEXT_KEYS: [&str; 6] =
    ["annotations", "labels", "name", "namespace", "seLinuxOptions", "sysctls"];

/// The variables of one object.
#[derive(Default)]
pub(crate) struct Variables {
    /// The names of those that were replaced by their defaults.
    defaulted: Vec<String>,
    /// The fields that hold one without a default, and its name.
    unset: Vec<(FieldPath, String)>,
}

pub(crate) fn may_occur_in(text: &str) -> bool {
    text.contains("${")
}

impl Variables {
    /// Replaces each variable of `object` that has a default.
    pub fn fill_in(object: &mut Value) -> Self {
        let mut variables = Self::default();
        variables.visit(object, &mut Vec::new());
        variables
    }

    fn visit<'v>(&mut self, value: &'v mut Value, path: &mut Vec<Step<&'v str>>) {
        let children: Vec<_> = match value {
            Value::String(text) if may_occur_in(text) => return self.replace(value, path),
            Value::Array(items) => (0..).map(Step::Index).zip(items).collect(),
            Value::Object(map) => {
                let read = map.iter_mut().filter(|(key, _)| !UNREAD_KEYS.contains(&key.as_str()));
                read.map(|(key, child)| (Step::Key(key.as_str()), child)).collect()
            }
            _ => return,
        };
        for (step, child) in children {
            path.push(step);
            self.visit(child, path);
            path.pop();
        }
    }

    fn replace(&mut self, field: &mut Value, path: &[Step<&str>]) {
        let mut text = field.as_str().unwrap_or_default().to_owned();
        // A default may hold a variable itself, and each round fills in the innermost.
        for _ in 0..DEEPEST_DEFAULT {
            text = self.with_defaults(&text);
        }
        let unset = VARIABLE.captures_iter(&text).filter(|found| found[1].is_empty());
        let own_path = || FieldPath(path.iter().cloned().map(Step::from).collect());
        self.unset.extend(unset.map(|found| (own_path(), found[2].to_owned())));
        // The variables are filled into the YAML's text, so a default is read as YAML.
        let stays_text =
            path.iter().any(|step| matches!(step, Step::Key(key) if TEXT_KEYS.contains(key)));
        *field = match picket_yaml::single(&text).map(|document| document.value) {
            Ok(value @ (Value::Bool(_) | Value::Number(_))) if !stays_text => value,
            _ if text.is_empty() => Value::Null,
            _ => text.into(),
        };
    }

    fn with_defaults(&mut self, text: &str) -> String {
        let filled = VARIABLE.replace_all(text, |found: &Captures<'_>| {
            let default = found.get(3).filter(|_| found[1].is_empty());
            self.defaulted.extend(default.map(|_| found[2].to_owned()));
            default.map_or(&found[0], |default| default.as_str()).to_owned()
        });
        filled.into_owned()
    }

    /// Notes the defaults that a verdict rests on. It is an error if a verdict rests on a variable
    /// without one, since its value could go either way.
    pub fn account(&self, review: &mut Review) -> Result<(), FieldError> {
        let objects = |it: &&Outcome| it.has_objection() && !it.has_change();
        for outcome in review.outcomes.iter().filter(objects) {
            // A host path is a finding whatever its value is.
            let is_about_value = |control| {
                ![Control::HostPathVolumes, Control::RestrictedVolumes].contains(&control)
            };
            let findings =
                outcome.findings.iter().filter(|finding| is_about_value(finding.control));
            let own = outcome.findings.is_empty().then_some(&outcome.field);
            let fields =
                findings.map(|it| it.derived_from.as_ref().unwrap_or(&it.field)).chain(own);
            let mut unknown = fields
                .filter_map(|field| self.unset.iter().find(|(path, _)| path.starts_with(field)));
            if let Some((path, name)) = unknown.next() {
                let problem = format!(
                    "the verdict depends on the variable ${{{name}}}, which has no default; write \
                     ${{{name}:=VALUE}}, or fill the variables in before checking"
                );
                return Err(FieldError { path: path.clone(), problem });
            }
        }
        for name in
            self.defaulted.iter().filter(|_| !review.outcomes.is_empty()).collect::<Vec<_>>()
        {
            review.note(NoteKind::Assumed, format!("the variable ${{{name}}} has its default"));
        }
        Ok(())
    }
}

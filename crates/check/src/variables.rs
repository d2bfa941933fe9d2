//! Variables such as `${TAG:=1.0}`, which Flux and envsubst fill in after rendering.

use std::sync::LazyLock;

use picket::pod_security::{Control, ImageReference};
use picket::{FieldError, FieldPath, Step};
use regex::{Captures, Regex};
use serde_json::Value;

use crate::{Judgement, Objection};

/// A doubled `$` escapes a variable. The groups are that, the name and the default.
const SYNTAX: &str = r"(\$?)\$\{([A-Za-z_][A-Za-z0-9_]*)(?::?[=-]([^{}]*)|[^{}]*)\}";
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(SYNTAX).expect("it is valid"));

const DEEPEST_DEFAULT: usize = 4;
/// Under these keys, a default such as `1` or `true` stays text.
const TEXT_KEYS: [&str; 6] =
    ["annotations", "labels", "name", "namespace", "seLinuxOptions", "sysctls"];

/// A variable in a field that a policy may read.
#[derive(Clone, Debug)]
pub(crate) struct Variable {
    pub name: String,
    pub path: FieldPath,
    /// Whether the object was judged with the variable's default in its place.
    pub has_default: bool,
    /// Whether it bears on which exceptions match a container, as part of its name or repository.
    pub is_in_identity: bool,
}

pub(crate) fn may_occur_in(text: &str) -> bool {
    text.contains("${")
}

/// Replaces each variable of `object` that has a default.
pub(crate) fn fill_in(object: &mut Value) -> Vec<Variable> {
    let mut variables = Vec::new();
    visit(object, &mut Vec::new(), &mut variables);
    variables
}

/// Replaces each variable in `value` that has a default, and counts those with and without one.
pub fn fill_in_defaults(value: &mut Value) -> usize {
    fill_in(value).len()
}

fn visit<'v>(value: &'v mut Value, path: &mut Vec<Step<&'v str>>, found: &mut Vec<Variable>) {
    let children: Vec<_> = match value {
        _ if is_unread(path) => return,
        Value::String(text) if may_occur_in(text) => return replace(value, path, found),
        Value::Array(items) => (0..).map(Step::Index).zip(items).collect(),
        Value::Object(map) => map.iter_mut().map(|(key, it)| (Step::Key(&**key), it)).collect(),
        _ => return,
    };
    for (step, child) in children {
        path.push(step);
        visit(child, path, found);
        path.pop();
    }
}

/// No policy reads these fields, and a shell's variables in there look the same.
fn is_unread(path: &[Step<&str>]) -> bool {
    matches!(
        path,
        [Step::Key("data" | "stringData")]
            | [Step::Key("spec"), Step::Key("values")]
            | [.., Step::Key("args" | "command" | "env"), Step::Index(_)]
    )
}

fn replace(field: &mut Value, path: &[Step<&str>], found: &mut Vec<Variable>) {
    let mut text = field.as_str().unwrap_or_default().to_owned();
    let is_in_identity = match path {
        [.., Step::Key("image")] => {
            let image = ImageReference::parse(&text);
            may_occur_in(image.registry) || may_occur_in(&image.repository)
        }
        [.., Step::Key(list), Step::Index(_), Step::Key("name")] => list.ends_with("ontainers"),
        _ => false,
    };
    let mut record = |name: &str, has_default| {
        let path = FieldPath(path.iter().cloned().map(Step::from).collect());
        found.push(Variable { name: name.to_owned(), path, has_default, is_in_identity });
    };
    // A default may hold a variable itself, and each round fills in the innermost.
    for _ in 0..DEEPEST_DEFAULT {
        let filled = VARIABLE.replace_all(&text, |variable: &Captures<'_>| {
            let default = variable.get(3).filter(|_| variable[1].is_empty());
            default.iter().for_each(|_| record(&variable[2], true));
            default.map_or(&variable[0], |default| default.as_str()).to_owned()
        });
        text = filled.into_owned();
    }
    let unset = VARIABLE.captures_iter(&text).filter(|variable| variable[1].is_empty());
    unset.for_each(|variable| record(&variable[2], false));
    // The variables are filled into the YAML's text, so a default is read as YAML.
    let stays_text = TEXT_KEYS.iter().any(|key| path.contains(&Step::Key(key)));
    *field = match picket_yaml::single(&text).map(|document| document.value) {
        Ok(value @ (Value::Bool(_) | Value::Number(_))) if !stays_text => value,
        _ if text.is_empty() => Value::Null,
        _ => text.into(),
    };
}

/// It is an error if a verdict rests on a variable without a default, which could go either way.
pub(crate) fn refuse_decisive(all: &[Variable], judgement: &Judgement) -> Result<(), FieldError> {
    // A host path is a finding whatever its value is.
    let of_volumes = [Control::HostPathVolumes, Control::RestrictedVolumes];
    let answers = judgement.answers.iter().filter(|it| it.objects() && it.mutation.is_none());
    let mut fields = answers.flat_map(|answer| {
        let objections = answer.objections.iter().filter(|it| !of_volumes.contains(&it.control));
        let own = answer.objections.is_empty().then_some(&answer.field);
        objections.map(Objection::written_path).chain(own)
    });
    let unset = || all.iter().filter(|variable| !variable.has_default);
    let unset_at = |field: &FieldPath| unset().find(|it| it.path.starts_with(field));
    let Some(Variable { name, path, .. }) = fields.find_map(unset_at) else { return Ok(()) };
    let problem = format!(
        "the verdict depends on the variable ${{{name}}}, which has no default; write \
         ${{{name}:=VALUE}}, or fill the variables in before checking"
    );
    Err(FieldError { path: path.clone(), problem })
}

impl Variable {
    /// Whether another value of this variable could give its pod another finding.
    pub fn may_cause_finding(&self) -> bool {
        let has = |key: &str| self.path.contains(&key.into());
        let keys = ["securityContext", "hostIPC", "hostNetwork", "hostPID", "hostPath", "hostPort"];
        let others = ["containerPort", "host", "hostUsers", "os", "runtimeClassName"];
        keys.into_iter().chain(others).any(has)
    }

    /// Whether another value of this variable could change the fix for `objection`.
    pub fn decides_fix(&self, objection: &Objection) -> bool {
        let read: &[&str] = match objection.control {
            Control::SeccompProfile => &["seccompProfile"],
            Control::RunAsNonRoot => &["runAsNonRoot", "runAsUser"],
            Control::AllowPrivilegeEscalation => {
                &["allowPrivilegeEscalation", "capabilities", "privileged"]
            }
            _ => &["capabilities", "privileged", "runAsNonRoot", "runAsUser"],
        };
        let is_among = |step: &Step, keys: &[&str]| keys.iter().any(|&key| *step == key.into());
        match self.path.iter().position(|step| is_among(step, &["securityContext"])) {
            // The context is that of the objection's container, or of its pod.
            Some(at) => {
                objection.path.starts_with(&self.path[..at])
                    && self.path.get(at + 1).is_none_or(|step| is_among(step, read))
            }
            None => self.path.iter().any(|step| is_among(step, &["os", "kubernetes.io/os"])),
        }
    }
}

//! The report as SARIF 2.1.0: a result for each finding, or for each objection that has none.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use picket_check::{Enforcer, Finding, Outcome, Report};
use picket_yaml::{Location, Position};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::wording::{self, safe};
use crate::manifests::layout::repository_of;

const SCHEMA: &str = "https://json.schemastore.org/sarif-2.1.0.json";
const ESCAPED_IN_URI: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Serialize)]
struct Log<'r> {
    #[serde(rename = "$schema")]
    schema: &'static str,
    version: &'static str,
    runs: [Run<'r>; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Run<'r> {
    tool: Value,
    column_kind: &'static str,
    invocations: [Value; 1],
    results: Results<'r>,
}

/// They are written one at a time, since there can be very many.
struct Results<'r>(&'r Report, Uris);

/// Names files from the top of the repository, as code scanning needs it.
struct Uris {
    working_directory: PathBuf,
    /// The working directory itself, if that is in no repository.
    root: PathBuf,
}

pub fn write(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let working_directory = std::env::current_dir()?;
    let root = repository_of(&working_directory).unwrap_or(working_directory.clone());
    let uris = Uris { working_directory, root };
    let run = Run {
        tool: tool(report),
        column_kind: "unicodeCodePoints",
        invocations: [invocation(report, &uris)],
        results: Results(report, uris),
    };
    serde_json::to_writer(&mut *out, &Log { schema: SCHEMA, version: "2.1.0", runs: [run] })?;
    writeln!(out)
}

fn objections(report: &Report) -> impl Iterator<Item = (&Outcome, Option<&Finding>)> {
    report.results.iter().filter(|outcome| outcome.has_objection()).flat_map(|outcome| {
        let whole = outcome.findings.is_empty().then_some(None);
        outcome.findings.iter().map(Some).chain(whole).map(move |finding| (outcome, finding))
    })
}

/// The id names the module, since a policy's own name changes with its mode.
fn rule_id(outcome: &Outcome, finding: Option<&Finding>) -> String {
    let enforcer = match outcome.enforcer {
        Enforcer::Policy => outcome.module.map_or("match-conditions", |module| module.name()),
        Enforcer::PodSecurityAdmission => "pod-security-admission",
        Enforcer::Validation => "api-server",
    };
    finding.map_or_else(|| enforcer.to_owned(), |it| format!("{enforcer}/{}", it.control))
}

fn tool(report: &Report) -> Value {
    let rules: BTreeMap<_, _> =
        objections(report).map(|(outcome, it)| (rule_id(outcome, it), it)).collect();
    let rules = rules.into_iter().map(|(id, finding)| rule(&id, finding));
    json!({"driver": {
        "name": "picket", "version": env!("CARGO_PKG_VERSION"), "rules": rules.collect::<Value>(),
    }})
}

fn rule(id: &str, finding: Option<&Finding>) -> Value {
    let (short, full, help) = match finding.map(|finding| finding.control) {
        Some(control) => {
            let fields = Vec::from_iter(control.all_fields().map(|field| field.name)).join(", ");
            let remedies =
                control.all_fields().map(|field| format!("{}: {}.\n", field.name, field.remedy));
            (
                format!("The pod violates the {control} control"),
                format!("The {control} control of the Pod Security Standards restricts {fields}."),
                remedies.collect::<String>()
                    + "If the workload needs the setting, see picket check --suggest-exceptions.",
            )
        }
        None => (
            format!("The object is refused by {id}"),
            format!("A cluster would not admit the object, because of {id}."),
            "Change the object as the result's message says, or change the policy's settings."
                .into(),
        ),
    };
    json!({
        "id": id, "shortDescription": message(&short), "fullDescription": message(&full),
        "help": message(&help), "properties": {"tags": ["security", "kubernetes"]},
    })
}

impl Serialize for Results<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(objections(self.0).map(|(outcome, finding)| {
            let source = finding.map_or(&outcome.source, |it| &it.source);
            let place = match (wording::file(outcome, finding), source) {
                (Some(file), Some(marked)) => self.1.location(file, Some(marked.location)),
                _ => json!({"logicalLocations": [{"name": wording::object(outcome), "kind": "resource"}]}),
            };
            let detail = finding.map_or_else(|| safe(&outcome.message), wording::finding);
            json!({
                "ruleId": rule_id(outcome, finding),
                "level": if outcome.allowed { "warning" } else { "error" },
                "message": message(&format!("{}: {detail}", wording::headline(outcome))),
                "locations": [place],
                // This is the one key that GitHub reads.
                "partialFingerprints": {"primaryLocationLineHash": fingerprint(outcome, finding)},
            })
        }))
    }
}

/// It says what the result is about and not where, so that it stays the same when lines move.
fn fingerprint(outcome: &Outcome, finding: Option<&Finding>) -> String {
    let field = finding.map(|it| json!([it.container, it.field_name, it.value]));
    let parts =
        json!([rule_id(outcome, finding), wording::object(outcome), outcome.rendered_from, field]);
    format!("{:x}", Sha256::digest(parts.to_string()))
}

fn invocation(report: &Report, uris: &Uris) -> Value {
    let notification = |level: &str, text: &str, file: &str, position: Option<Position>| {
        let point = position.map(|start| Location { start, end: start });
        let locations = Vec::from_iter((!file.is_empty()).then(|| uris.location(file, point)));
        json!({"level": level, "message": message(text), "locations": locations})
    };
    let errors =
        report.errors.iter().map(|it| notification("error", &it.message, &it.file, it.position));
    let notes = report.notes.iter().map(|note| match &note.origin {
        Some(origin) => {
            notification("note", &wording::note(note), &origin.file, Some(origin.position))
        }
        None => notification("note", &note.message, "", None),
    });
    json!({
        "executionSuccessful": report.errors.is_empty(),
        "toolExecutionNotifications": errors.chain(notes).collect::<Value>(),
    })
}

/// In a SARIF message, `[text](target)` would be a link, and `{0}` a placeholder.
fn message(text: &str) -> Value {
    json!({"text": text.replace("](", "] (").replace('{', "{{").replace('}', "}}")})
}

impl Uris {
    fn location(&self, file: &str, location: Option<Location>) -> Value {
        let path =
            Path::new(file).canonicalize().unwrap_or_else(|_| self.working_directory.join(file));
        let (scheme, path) =
            path.strip_prefix(&self.root).map_or(("file://", &*path), |it| ("", it));
        let path = path.to_string_lossy().replace(MAIN_SEPARATOR, "/");
        let uri = format!("{scheme}{}", utf8_percent_encode(&path, ESCAPED_IN_URI));
        let mut place = json!({"artifactLocation": {"uri": uri}});
        if let Some(Location { start, end }) = location {
            place["region"] = json!({
                "startLine": start.line, "startColumn": start.column,
                "endLine": end.line, "endColumn": end.column,
            });
        }
        json!({"physicalLocation": place})
    }
}

//! The report as SARIF 2.1.0: a result for each finding, and one for what an answer says beside those.

use std::io::{self, Write};
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use picket::pod_security::Control;
use picket_check::{Enforcer, Mark, Note, ObjectName, Objection, Report, Row};
use picket_manifests::repository_of;
use picket_yaml::{Location, Position};
use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Printout;
use super::json::{Lazy, write_line};
use super::wording::{self, safe};

const SCHEMA: &str = "https://json.schemastore.org/sarif-2.1.0.json";
const ESCAPED_IN_URI: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Serialize)]
struct Log<R> {
    #[serde(rename = "$schema")]
    schema: &'static str,
    version: &'static str,
    runs: [Run<R>; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Run<R> {
    tool: Value,
    column_kind: &'static str,
    invocations: [Value; 1],
    results: R,
}

/// What one result is about.
#[derive(Clone, Copy)]
struct Subject<'r> {
    row: Row<'r>,
    objection: Option<&'r Objection>,
    mark: Option<&'r Mark>,
}

/// Names files from the top of the repository, as code scanning needs it.
struct Uris {
    working_directory: PathBuf,
    /// The working directory itself, if that is in no repository.
    root: PathBuf,
}

pub fn write(
    out: &mut impl Write,
    Printout { report, notes, .. }: &Printout<'_>,
) -> io::Result<()> {
    let working_directory = std::env::current_dir()?;
    let root = repository_of(&working_directory).unwrap_or(working_directory.clone());
    let uris = Uris { working_directory, root };
    let rules = subjects(report).map(|it| (it.rule_id(), it.objection.map(|it| it.control)));
    let rules = rules.unique().sorted().map(|(id, control)| rule(&id, control)).collect_vec();
    let run = Run {
        tool: json!({"driver": {"name": "picket", "version": env!("CARGO_PKG_VERSION"), "rules": rules}}),
        column_kind: "unicodeCodePoints",
        invocations: [invocation(report, notes, &uris)],
        results: Lazy(|| subjects(report).map(|subject| subject.result(&uris))),
    };
    write_line(out, &Log { schema: SCHEMA, version: "2.1.0", runs: [run] })
}

fn subjects(report: &Report) -> impl Iterator<Item = Subject<'_>> {
    report.rows().filter(|row| row.answer.objects()).flat_map(|row| {
        let says_more = row.answer.objections.is_empty() || !row.answer.warnings.is_empty();
        let whole = says_more.then_some(Subject { row, objection: None, mark: row.mark() });
        let each = move |(it, mark)| Subject { row, objection: Some(it), mark };
        row.objections().map(each).chain(whole)
    })
}

impl Subject<'_> {
    /// The id names the module, since a policy's own name changes with its mode.
    fn rule_id(self) -> String {
        let enforcer = match self.row.answer.enforcer {
            Enforcer::Policy => self.row.answer.module.map_or("match-conditions", |it| it.name()),
            Enforcer::PodSecurityAdmission => "pod-security-admission",
            Enforcer::Validation => "api-server",
        };
        [enforcer].into_iter().chain(self.objection.map(|it| it.control.name())).join("/")
    }

    fn result(self, uris: &Uris) -> Value {
        let row @ Row { judged, answer, .. } = self.row;
        let place =
            row.place_of(self.mark).map(|(file, it)| uris.location(file, Some(it.location)));
        let (is_error, detail) = match self.objection {
            Some(objection) => (!answer.allowed, wording::objection(objection)),
            None if answer.objections.is_empty() => (!answer.allowed, safe(&answer.message)),
            None => (false, safe(&answer.warnings.join("; "))),
        };
        // It says what the result is about and not where, so that it stays the same when lines move.
        let field = self.objection.map(|it| json!([it.container, it.field, it.value]));
        let identity =
            json!([self.rule_id(), wording::object(judged), judged.origin.rendered_from, field]);
        json!({
            "ruleId": self.rule_id(),
            "level": if is_error { "error" } else { "warning" },
            "message": message(&format!("{}: {detail}", wording::headline(row))),
            "locations": [place.unwrap_or_else(|| in_cluster(row))],
            // GitHub's uploader computes `primaryLocationLineHash` itself, and warns of any other value.
            "partialFingerprints": {"picket/v1": format!("{:x}", Sha256::digest(identity.to_string()))},
        })
    }
}

fn rule(id: &str, control: Option<Control>) -> Value {
    let [short, full, help] = match control {
        Some(control) => {
            let fields = control.all_fields().map(|field| field.name).join(", ");
            let remedies =
                control.all_fields().map(|it| format!("{}: {}.\n", it.name, it.remedy)).join("");
            [
                format!("The pod violates the {control} control"),
                format!("The {control} control of the Pod Security Standards restricts {fields}."),
                remedies
                    + "If the workload needs the setting, see picket check --suggest-exceptions.",
            ]
        }
        None => [
            format!("The object is refused by {id}"),
            format!("A cluster would not admit the object, because of {id}."),
            "Change the object as the result's message says, or change the policy's settings."
                .into(),
        ],
    };
    json!({
        "id": id, "shortDescription": message(&short), "fullDescription": message(&full),
        "help": message(&help), "properties": {"tags": ["security", "kubernetes"]},
    })
}

/// GitHub refuses a result without a file, so an object in a cluster gets a path of its own.
fn in_cluster(Row { judged, .. }: Row<'_>) -> Value {
    let ObjectName { namespace, kind, name } = judged.judgement.object();
    let parts = judged.origin.context.iter().chain([namespace, kind, name]);
    let path = parts.filter(|it| !it.is_empty()).map(|part| part.replace('/', "_")).join("/");
    let mut place = physical("clusters/", &path, Some(point(Position::START)));
    place["logicalLocations"] = json!([{"name": wording::object(judged), "kind": "resource"}]);
    place
}

fn invocation(report: &Report, notes: &[Note], uris: &Uris) -> Value {
    let notification = |level: &str, text: &str, file: &str, at: Option<Position>| {
        let locations =
            Vec::from_iter((!file.is_empty()).then(|| uris.location(file, at.map(point))));
        json!({"level": level, "message": message(text), "locations": locations})
    };
    let errors = report.coverage.errors.iter();
    let errors = errors.map(|it| notification("error", &it.message, &it.file, it.position));
    let notes = notes.iter().map(|note| match &note.place {
        Some(at) => notification("note", &wording::note(note), &at.file, Some(at.position)),
        None => notification("note", &note.message, "", None),
    });
    json!({
        "executionSuccessful": report.coverage.errors.is_empty(),
        "toolExecutionNotifications": errors.chain(notes).collect::<Value>(),
    })
}

/// In a SARIF message, `[text](target)` would be a link, and `{0}` a placeholder.
fn message(text: &str) -> Value {
    json!({"text": text.replace("](", "] (").replace('{', "{{").replace('}', "}}")})
}

impl Uris {
    fn location(&self, file: &str, location: Option<Location>) -> Value {
        let path = Path::new(file).canonicalize().unwrap_or(self.working_directory.join(file));
        let (scheme, path) =
            path.strip_prefix(&self.root).map_or(("file://", &*path), |it| ("", it));
        physical(scheme, &path.to_string_lossy().replace(MAIN_SEPARATOR, "/"), location)
    }
}

fn point(start: Position) -> Location {
    Location { start, end: start }
}

fn physical(prefix: &str, path: &str, location: Option<Location>) -> Value {
    let uri = format!("{prefix}{}", utf8_percent_encode(path, ESCAPED_IN_URI));
    let mut place = json!({"artifactLocation": {"uri": uri}});
    if let Some(Location { start, end }) = location {
        place["region"] = json!({
            "startLine": start.line, "startColumn": start.column,
            "endLine": end.line, "endColumn": end.column,
        });
    }
    json!({"physicalLocation": place})
}

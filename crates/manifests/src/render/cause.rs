//! The cause of a failed rendering, without any value of the input. Kustomize and Helm quote what they
//! choke on, and that may be a password.

use std::collections::HashSet;
use std::path::Path;

use itertools::Itertools;
use picket::quote::printable;
use picket_yaml::{self as yaml, Class, KUSTOMIZATION_FILES};
use regex::{Captures, Regex};
use serde_json::Value;

use super::Job;
use crate::input;
use crate::recipe::{Recipe, Resolved};
use crate::release::{CHART_FILE, Values, without_credentials};

const LONGEST_CAUSE: usize = 800;
const LAST_LINES: usize = 3;
/// A value of this length is in no message by chance.
const LONG_VALUE: usize = 20;
/// What a chart has written itself (an expression, or the name of a template or a schema), or a word.
const PIECE: &str = r"at <[^>]*>|[\w./-]+/(templates/[\w./-]+|[\w.-]+\.json)|[\p{Alphabetic}\pN]+";
const HIDDEN: &str = "***";
/// Where the programs' errors start to quote a whole document.
const QUOTE_STARTS: [&str; 6] = ["map[", "{\"", "{{", " from [", "!!", "\\n"];
/// Kustomize says this once for each Kustomization on the way to the one that fails.
const ON_THE_WAY: &str = "accumulating resources: ";
/// In an object or a Kustomization, what is under these keys may be secret.
const SECRET_KEYS: [&str; 8] = [
    "binaryData",
    "data",
    "literals",
    "patch",
    "stringData",
    "substitute",
    "value",
    "valuesInline",
];
/// Values that hide nothing, and that the programs need for their own sentences.
const PLAIN_WORDS: &str = "and error false file for json name not template true values yaml";

impl Job<'_> {
    pub fn cause(&self, stderr: &str, is_helm: bool) -> Option<String> {
        let is_start = |line: &&str| line.starts_with("Error: ") || line.starts_with("error: ");
        let lines = stderr.lines().skip_while(|line| !is_start(line)).map(str::trim);
        let mut lines = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
        // Helm lists each template on the way to the cause. Kustomize may go on with a whole document.
        let last = lines.len().saturating_sub(if is_helm { LAST_LINES } else { 0 });
        lines.drain(last.min(1)..last);
        // Kustomize puts a patch between backquotes, and the cause after it.
        let after_patch = stderr.lines().filter(|line| line.starts_with("`: "));
        let error = lines.into_iter().chain(after_patch).join(" ").replace("` `", "...");
        let error = error.split_once(": ")?.1.rsplit(ON_THE_WAY).next()?;
        let end = QUOTE_STARTS.iter().filter_map(|start| error.find(start)).min();
        let error = self.hide_values(without_credentials(&error[..end.unwrap_or(error.len())]));
        // The cause comes last.
        let start = error.ceil_char_boundary(error.len().saturating_sub(LONGEST_CAUSE));
        let [before, after] = [start > 0, end.is_some()].map(|cut| if cut { "..." } else { "" });
        Some(format!("{before}{}{after}", printable(&error[start..], usize::MAX)))
    }

    /// Hides each value of the recipe and each word of one, unless the word is in a file's name.
    fn hide_values(&self, mut message: String) -> String {
        let Resolved { recipe, files, .. } = self.resolved;
        let mut values = values_of(recipe);
        files.iter().for_each(|file| self.collect_from(file, &mut values));
        let mut secret = HashSet::new();
        for value in &values {
            let is_prose = value.contains(' ');
            if is_prose || value.len() >= LONG_VALUE {
                message = message.replace(value.trim(), HIDDEN);
            }
            let is_common = |word: &str| is_prose && word.bytes().all(|it| it.is_ascii_lowercase());
            secret.extend(words(value).filter(|word| word.len() > 2 && !is_common(word)));
        }
        for word in files.iter().filter_map(|it| it.to_str()).chain([PLAIN_WORDS]).flat_map(words) {
            secret.remove(word);
        }
        let piece = Regex::new(PIECE).expect("it is valid");
        let shown =
            |it: &Captures<'_>| if secret.contains(&it[0]) { HIDDEN } else { &it[0] }.to_owned();
        piece.replace_all(&message, shown).into()
    }

    fn collect_from(&self, file: &Path, values: &mut Vec<String>) {
        let is_template =
            self.resolved.recipe.is_chart() && file.iter().any(|it| it == "templates");
        if is_template || file.ends_with(CHART_FILE) || file.ends_with("values.schema.json") {
            return;
        }
        let text = input::decode(self.read(file).unwrap_or_default());
        let is_listing = KUSTOMIZATION_FILES.iter().any(|name| file.ends_with(name));
        for document in yaml::documents(&text) {
            match document {
                Ok(it) if !it.value.is_string() => {
                    collect(&it.value, it.class() == Class::Foreign && !is_listing, values)
                }
                _ => values.extend(text.split_whitespace().map(String::from)),
            }
        }
    }
}

/// What its deployer has given a recipe, which may be from a Secret.
fn values_of(recipe: &Recipe) -> Vec<String> {
    let variables = recipe.variables.iter().flat_map(|it| it.values.values().flatten());
    let (mut texts, mut values) = (Vec::from_iter(variables.map(String::as_str)), Vec::new());
    collect(&recipe.transformations.clone().into(), false, &mut values);
    if let Some(release) = recipe.release() {
        release.post_renderers.iter().for_each(|fields| collect(fields, false, &mut values));
        texts.extend(release.flags.iter().filter_map(|flag| flag.splitn(3, '=').nth(2)));
        texts.extend(release.values.iter().filter_map(|layer| match layer {
            Values::Text(text) => Some(&**text),
            _ => None,
        }));
    }
    collect(&texts.into(), true, &mut values);
    values
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric())
}

fn collect(value: &Value, is_secret: bool, values: &mut Vec<String>) {
    match value {
        Value::String(text) if is_secret && !text.trim().is_empty() => {
            match yaml::single(text).map(|it| it.value) {
                // An inline patch is YAML in a string.
                Ok(inner @ (Value::Object(_) | Value::Array(_))) if text.contains([' ', '{']) => {
                    collect(&inner, true, values)
                }
                _ => values.push(text.clone()),
            }
        }
        Value::Number(number) if is_secret => values.push(number.to_string()),
        Value::Array(items) => items.iter().for_each(|item| collect(item, is_secret, values)),
        Value::Object(map) => map
            .iter()
            .for_each(|(key, it)| collect(it, is_secret || SECRET_KEYS.contains(&&**key), values)),
        _ => {}
    }
}

//! The cause of a failed rendering, without any value of the input. Kustomize and Helm quote what they
//! choke on, and that may be a password.

use std::collections::HashSet;
use std::path::Path;

use itertools::Itertools;
use picket::quote::printable;
use picket_yaml::{self as yaml, Class, KUSTOMIZATION_FILES};
use regex::{Captures, regex};
use serde_json::Value;

use super::Job;
use crate::input;
use crate::recipe::{Recipe, Resolved};
use crate::release::{CHART_FILE, Values, without_credentials};

/// How much of each end of a long error is kept. A schema's cause comes first, and a template's last.
const KEPT: usize = 400;
/// A value of this length is in no message by chance.
const LONG_VALUE: usize = 20;
const HIDDEN: &str = "***";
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
const PLAIN_WORDS: &str =
    "and error false file for from http https json name not oci template the true values yaml";

impl Job<'_> {
    pub fn cause(&self, stderr: &str, is_helm: bool) -> Option<String> {
        let is_start = |line: &&str| line.starts_with("Error: ") || line.starts_with("error: ");
        let lines = stderr.lines().skip_while(|line| !is_start(line));
        let is_kept = |line: &&str| match is_helm {
            true => !line.starts_with("Use --debug"),
            // Kustomize may go on with a whole document, or with a patch and then the cause.
            false => is_start(line) || line.starts_with("`: "),
        };
        let error = lines.filter(is_kept).join("\n").replace("`\n`", "...");
        let error = error.split_once(": ")?.1.rsplit(ON_THE_WAY).next()?;
        // Helm quotes the text that a chart has given to `tpl`, before it gives the cause.
        let tpl_text = regex!(r#"(<tpl|execution for|parse template) "([^"\\]|\\.)*""#);
        let error = tpl_text.replace_all(error, r#"$1 "...""#);
        // From here on, the programs quote a whole document.
        let quote = regex!(r#"(?s)(map\[[^\]]*:|\{"|\{\{| from \[|!!\w|\\n).*"#);
        let error = without_credentials(&quote.replace(&error, "..."));
        let mut error = self.hide_values(error).split_whitespace().join(" ");
        if error.len() > 2 * KEPT {
            let ends = [KEPT, error.len() - KEPT].map(|at| error.ceil_char_boundary(at));
            error.replace_range(ends[0]..ends[1], " ... ");
        }
        Some(printable(&error, usize::MAX))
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
        let shown =
            |it: &Captures<'_>| if secret.contains(&it[0]) { HIDDEN } else { &it[0] }.to_owned();
        // What a chart has written itself, or a word. An expression with a literal may be a value's, by `tpl`.
        let piece = regex!(
            r#"(?x) at\ <[^>"`\d]*> | (executing|<include)\ "[\w./-]+" | \.Values(\.\w+)+
            | [\w./-]+/(templates/[\w./-]+|[\w.-]+\.json) | [\p{Alphabetic}\pN]+"#
        );
        piece.replace_all(&message, shown).into()
    }

    fn collect_from(&self, file: &Path, values: &mut Vec<String>) {
        let is_template =
            self.resolved.recipe.is_chart() && file.iter().any(|it| it == "templates");
        if is_template || file.ends_with(CHART_FILE) || file.ends_with("values.schema.json") {
            return;
        }
        let text = input::decode(self.repository.read(file).unwrap_or_default());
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

//! Fills in variables as Flux does after Kustomize: in the text, and by a subset of Bash's syntax.

use std::collections::BTreeMap;

use anyhow::Context;
use picket_yaml::{self as yaml, LARGEST_TEXT};
use wildmatch::WildMatch;

const SWITCH: &str = "kustomize.toolkit.fluxcd.io/substitute";
const DEEPEST_NESTING: usize = 16;
/// The longer ones come first.
const OPERATORS: [&str; 21] = [
    ":=", ":-", ":+", ":?", "^^", ",,", "##", "%%", "//", "/#", "/%", "=", "-", "+", "^", ",", "#",
    "%", "/", ":", "",
];

/// The variables of a Flux Kustomization.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Variables {
    /// One without a value is encrypted.
    pub values: BTreeMap<String, Option<String>>,
    /// Whether the cluster may have more. Any other variable is then kept, and else it is empty.
    pub may_be_more: bool,
}

impl Variables {
    pub fn are_all_known(&self) -> bool {
        !self.may_be_more && self.values.values().all(Option::is_some)
    }

    /// One document of Kustomize's output, with the variables filled in.
    pub(super) fn fill_in(&self, document: &str) -> anyhow::Result<String> {
        let is_disabled = |object: yaml::Document<'_>| {
            let metadata = &object.value["metadata"];
            metadata["annotations"][SWITCH] == "disabled"
                || metadata["labels"][SWITCH] == "disabled"
        };
        if document.contains(SWITCH) && yaml::single(document).is_ok_and(is_disabled) {
            return Ok(document.to_owned());
        }
        let filled = self.expand(document, 0).map(|(filled, _)| filled);
        filled.context("Flux cannot fill in its variables: one is malformed, or far too long")
    }

    /// Inside a variable, it stops after the closing brace, and gives the rest of the text too.
    fn expand<'t>(&self, mut text: &'t str, depth: usize) -> Option<(String, &'t str)> {
        let mut filled = String::new();
        while let Some(at) = text.find(|it| it == '$' || it == '}' && depth > 0) {
            let (before, rest) = text.split_at(at);
            filled.push_str(before);
            if let Some(rest) = rest.strip_prefix('}') {
                return Some((filled, rest));
            } else if rest.starts_with("${") {
                let (value, rest) = self.variable(rest, depth)?;
                (filled, text) = (filled + &value, rest);
            } else {
                filled.push('$');
                text = rest.strip_prefix("$$").unwrap_or(&rest[1..]);
            }
            if filled.len() > LARGEST_TEXT {
                return None;
            }
        }
        (depth == 0).then(|| (filled + text, ""))
    }

    /// The value of the variable with which `text` starts, and what follows it.
    fn variable<'t>(&self, text: &'t str, depth: usize) -> Option<(String, &'t str)> {
        let inner = Some(&text[2..]).filter(|_| depth < DEEPEST_NESTING)?;
        let (is_length, inner) = inner.strip_prefix('#').map_or((false, inner), |it| (true, it));
        let end =
            inner.find(|it: char| !it.is_alphanumeric() && it != '_').filter(|end| *end > 0)?;
        let (name, rest) = inner.split_at(end);
        let operator = OPERATORS.into_iter().find(|operator| rest.starts_with(operator))?;
        let (argument, rest) = self.expand(&rest[operator.len()..], depth + 1)?;
        let value = match self.values.get(name) {
            Some(Some(value)) => value,
            // It is set, so its default does not hold.
            Some(None) => return Some((format!("${{{name}}}"), rest)),
            None if self.may_be_more => {
                let start = &text[..text.len() - inner.len() + end];
                return Some((format!("{start}{operator}{argument}}}"), rest));
            }
            None => "",
        };
        let value =
            if is_length { value.len().to_string() } else { applied(value, operator, &argument)? };
        Some((value, rest))
    }
}

fn applied(value: &str, operator: &str, argument: &str) -> Option<String> {
    let (first, others) = value.split_at(value.ceil_char_boundary(1));
    let cuts = || (0..=value.len()).filter_map(|at| value.split_at_checked(at));
    let pattern = WildMatch::new(argument);
    let mut without_start = cuts().filter(|it| pattern.matches(it.0)).map(|it| it.1);
    let mut without_end = cuts().filter(|it| pattern.matches(it.1)).map(|it| it.0);
    let (old, new) = argument.split_once('/').unwrap_or((argument, ""));
    Some(match operator {
        "" => argument.is_empty().then_some(value)?.into(),
        "^" => first.to_uppercase() + others,
        "^^" => value.to_uppercase(),
        "," => first.to_lowercase() + others,
        ",," => value.to_lowercase(),
        "#" => without_start.next().unwrap_or(value).into(),
        "##" => without_start.next_back().unwrap_or(value).into(),
        "%" => without_end.next_back().unwrap_or(value).into(),
        "%%" => without_end.next().unwrap_or(value).into(),
        "/" => value.replacen(old, new, 1),
        "//" => value.replace(old, new),
        "/#" => value.strip_prefix(old).map_or(value.into(), |rest| [new, rest].concat()),
        "/%" => value.strip_suffix(old).map_or(value.into(), |rest| [rest, new].concat()),
        ":" => {
            let mut numbers = argument.split(':').map(|it| it.trim().parse::<isize>().ok());
            let start = numbers.next()??;
            let start =
                if start < 0 { value.len().saturating_add_signed(start) } else { start as usize };
            let length = numbers.next().flatten().map_or(usize::MAX, |it| it as usize);
            value.chars().skip(start).take(length).collect()
        }
        _ => if value.is_empty() { argument } else { value }.into(),
    })
}

//! What an answer says about findings beside its message: warnings, and the audit annotation.

use super::Control;
use super::field::Value;
use super::scan::Hit;
use crate::quote::{push_printable, shorten};
use crate::verdict::{LONGEST_WARNING, WARNINGS_BUDGET};

const LONGEST_VALUE: usize = 64;
const LONGEST_AUDIT_NOTE: usize = 1024;
/// Room for the last warning, which counts those left out.
const COUNT_RESERVE: usize = 64;

/// One warning for each finding, for as many as the API server will pass on uncut.
pub(super) fn warnings(hits: &[&Hit<'_>]) -> Vec<String> {
    let mut warnings = while_they_fit(hits, WARNINGS_BUDGET - COUNT_RESERVE, warning);
    match hits.len() - warnings.len() {
        0 => {}
        1 => warnings.push("1 more Pod Security finding was left out".to_owned()),
        count => warnings.push(format!("{count} more Pod Security findings were left out")),
    }
    warnings
}

/// Names what was excused, and not by which entry: their order must not show.
pub(super) fn excused(hits: &[&Hit<'_>]) -> String {
    let describe = |hit: &Hit<'_>| [hit.field.control.name(), ": ", &statement(hit)].concat();
    let mut parts = while_they_fit(hits, LONGEST_AUDIT_NOTE, describe);
    if hits.len() > parts.len() {
        parts.push(format!("{} more", hits.len() - parts.len()));
    }
    parts.join("; ")
}

fn while_they_fit(
    hits: &[&Hit<'_>],
    budget: usize,
    describe: fn(&Hit<'_>) -> String,
) -> Vec<String> {
    let mut used = 0;
    let texts = hits.iter().map(|hit| describe(hit)).take_while(|text| {
        used += text.len();
        used <= budget
    });
    texts.collect()
}

/// Such as `spec.hostPID is true: remove it, or set it to false (hostNamespaces)`. What matters
/// least comes last, where a cut would fall.
fn warning(hit: &Hit<'_>) -> String {
    let Hit { field, member, .. } = hit;
    let mut text = statement(hit);
    shorten(&mut text, LONGEST_WARNING - field.remedy.len() - ": ".len());
    text.extend([": ", field.remedy]);
    let essential = text.len();
    text.extend([" (", field.control.name()]);
    if let Some(member) = member {
        text.push_str(", container \"");
        push_printable(&mut text, member.name(), LONGEST_VALUE);
        text.push('"');
    }
    text.push(')');
    if text.len() > LONGEST_WARNING {
        text.truncate(essential);
    }
    text
}

fn statement(hit: &Hit<'_>) -> String {
    let mut text = hit.path();
    match hit.value {
        Value::Unset if hit.field.control == Control::Capabilities => text += " is not set to ALL",
        Value::Unset => text += " is not set",
        Value::Text(value) => {
            text += " is \"";
            push_printable(&mut text, value, LONGEST_VALUE);
            text.push('"');
        }
        other => text.extend([" is ", &other.text().unwrap_or_default()]),
    }
    text
}

//! What an answer says about findings beside its message: warnings, and the audit annotation.

use super::Control;
use super::field::Value;
use super::violation::Violation;
use crate::quote::{push_printable, shorten};
use crate::verdict::{LONGEST_WARNING, WARNINGS_BUDGET};

const LONGEST_VALUE: usize = 64;
const LONGEST_AUDIT_NOTE: usize = 1024;
/// Room for the last warning, which counts those left out.
const COUNT_RESERVE: usize = 64;

/// One warning for each finding, for as many as the API server will pass on uncut.
pub(super) fn warnings(violations: &[&Violation<'_>]) -> Vec<String> {
    let mut warnings = while_they_fit(violations, WARNINGS_BUDGET - COUNT_RESERVE, warning);
    match violations.len() - warnings.len() {
        0 => {}
        1 => warnings.push("1 more Pod Security finding was left out".to_owned()),
        count => warnings.push(format!("{count} more Pod Security findings were left out")),
    }
    warnings
}

/// Names what was excused, and not by which entry: their order must not show.
pub(super) fn excused(violations: &[&Violation<'_>]) -> String {
    let describe = |violation: &Violation<'_>| {
        [violation.field.control.name(), ": ", &statement(violation)].concat()
    };
    let mut parts = while_they_fit(violations, LONGEST_AUDIT_NOTE, describe);
    if violations.len() > parts.len() {
        parts.push(format!("{} more", violations.len() - parts.len()));
    }
    parts.join("; ")
}

fn while_they_fit(
    violations: &[&Violation<'_>],
    budget: usize,
    describe: fn(&Violation<'_>) -> String,
) -> Vec<String> {
    let mut used = 0;
    let texts = violations.iter().map(|violation| describe(violation)).take_while(|text| {
        used += text.len();
        used <= budget
    });
    texts.collect()
}

/// Such as `spec.hostPID is true: remove it, or set it to false (hostNamespaces)`. What matters
/// least comes last, where a cut would fall.
fn warning(violation: &Violation<'_>) -> String {
    let Violation { field, container, remedy, .. } = violation;
    let mut text = statement(violation);
    shorten(&mut text, LONGEST_WARNING - remedy.len() - ": ".len());
    text.extend([": ", remedy]);
    let essential = text.len();
    text.extend([" (", field.control.name()]);
    if let Some(container) = container {
        text.push_str(", container \"");
        push_printable(&mut text, container.name(), LONGEST_VALUE);
        text.push('"');
    }
    text.push(')');
    if text.len() > LONGEST_WARNING {
        text.truncate(essential);
    }
    text
}

fn statement(violation: &Violation<'_>) -> String {
    let mut text = violation.path();
    match violation.value {
        Value::Unset if violation.field.control == Control::Capabilities => {
            text += " is not set to ALL"
        }
        Value::Lacks(entry) => text.extend([" lacks ", entry]),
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

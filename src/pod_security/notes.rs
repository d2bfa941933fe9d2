//! What an answer says about findings beside its message: warnings, and the audit annotation.

use super::control::Control;
use super::exceptions::near_miss;
use super::field::Value;
use super::rating::{Rated, Rating, Standing};
use super::violation::Violation;
use crate::quote::{printable, shortened};
use crate::sorted::distinct;
use crate::verdict::{LONGEST_WARNING, bounded_warnings, while_they_fit};

const LONGEST_VALUE: usize = 64;
const FINDINGS_SEARCHED: usize = 8;
const MOST_NEAR_MISSES: usize = 3;
const LONGEST_AUDIT_NOTE: usize = 1024;

/// One sentence for each exception that nearly excused one of the findings with this standing.
pub(super) fn near_misses(rating: &Rating<'_>, standing: Standing) -> Vec<String> {
    let mut texts: Vec<String> = Vec::new();
    let Some(matcher) = &rating.matcher else { return texts };
    let findings =
        rating.findings.iter().filter(|it| it.standing == standing && !it.is_excusable());
    for text in findings.take(FINDINGS_SEARCHED).filter_map(|it| near_miss(matcher, &it.violation))
    {
        if texts.len() < MOST_NEAR_MISSES && !texts.contains(&text) {
            texts.push(text);
        }
    }
    texts
}

/// One warning for each finding, for as many as the API server will pass on uncut, and then `kept`.
pub(super) fn warnings(violations: &[&Violation<'_>], kept: Vec<String>) -> Vec<String> {
    bounded_warnings(violations.iter().map(|it| warning(it)), kept, |count| match count {
        1 => "1 more Pod Security finding was left out".to_owned(),
        count => format!("{count} more Pod Security findings were left out"),
    })
}

/// Names the sets that were used, and what was excused. The list's entries have no names, and their
/// order must not show.
pub(super) fn excused(rating: &Rating<'_>) -> Option<String> {
    let violations = rating.with(Standing::Excused);
    if violations.is_empty() {
        return None;
    }
    let excused = rating.findings.iter().filter(|it| it.standing == Standing::Excused);
    let sets = distinct(excused.filter_map(Rated::set));
    let findings =
        violations.iter().map(|it| [it.field.control.name(), ": ", &statement(it)].concat());
    let parts = sets.iter().map(|name| ["set ", name].concat()).chain(findings);
    let mut parts = while_they_fit(parts, LONGEST_AUDIT_NOTE);
    if let left_out @ 1.. = sets.len() + violations.len() - parts.len() {
        parts.push(format!("{left_out} more"));
    }
    Some(parts.join("; "))
}

/// Such as `spec.hostPID is true: remove it, or set it to false (hostNamespaces)`. What matters
/// least comes last, and is left out if it does not fit.
fn warning(violation: &Violation<'_>) -> String {
    let Violation { field, container, remedy, .. } = violation;
    let room = LONGEST_WARNING - remedy.len() - ": ".len();
    let mut text = shortened(statement(violation), room) + ": " + remedy;
    let without_ending = text.len();
    text.extend([" (", field.control.name()]);
    if let Some(container) = container {
        text.extend([", container \"", &printable(container.name(), LONGEST_VALUE), "\""]);
    }
    text.push(')');
    if text.len() > LONGEST_WARNING {
        text.truncate(without_ending);
    }
    text
}

fn statement(violation: &Violation<'_>) -> String {
    let mut path = String::with_capacity(LONGEST_WARNING);
    violation.each_step(|step| step.push_to(&mut path));
    match violation.value {
        Value::Unset if violation.field.control == Control::Capabilities => {
            path + " is not set to ALL"
        }
        Value::Unset => path + " is not set",
        Value::Lacks(entry) => path + " lacks " + entry,
        Value::Text(value) => path + " is \"" + &printable(value, LONGEST_VALUE) + "\"",
        other => path + " is " + &other.text().unwrap_or_default(),
    }
}

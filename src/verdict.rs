//! A policy's answer.

use serde_json::value::RawValue;

use crate::{FieldError, quote};

/// kube-apiserver cuts longer warnings once they total [`WARNINGS_BUDGET`].
pub(crate) const LONGEST_WARNING: usize = 256;
const WARNINGS_BUDGET: usize = 4096;
/// Room for the last warning, which counts those left out.
const COUNT_RESERVE: usize = 64;
pub(crate) const LONGEST_MESSAGE: usize = 16 * 1024;
const CUT_MARK: &str = " ... (truncated)";

/// What a policy says to a request. The default is a plain yes.
#[derive(Clone, Debug, Default)]
pub struct Verdict {
    /// Why the request is denied, if it is.
    pub denial: Option<String>,
    /// The field of the request that could not be read, if that is why it is denied or warned about.
    pub unreadable: Option<FieldError>,
    /// Shown to the user in either mode, and within the API server's limits.
    pub warnings: Vec<String>,
    /// A key and a value for the audit log.
    pub audit_annotation: Option<(&'static str, String)>,
    /// The whole object, if the policy changed it.
    pub mutated_object: Option<Box<RawValue>>,
}

impl Verdict {
    /// Whether the request may go ahead.
    pub fn is_allowed(&self) -> bool {
        self.denial.is_none()
    }

    pub(crate) fn allow() -> Self {
        Self::default()
    }

    /// A yes that leaves a note in the audit log, if there is one.
    pub(crate) fn noting(key: &'static str, note: Option<String>) -> Self {
        Self { audit_annotation: note.map(|note| (key, note)), ..Self::default() }
    }

    pub(crate) fn mutate(object: Box<RawValue>) -> Self {
        Self { mutated_object: Some(object), ..Self::default() }
    }

    /// A denial that also warns, because monitor mode shows the user nothing else.
    pub(crate) fn deny(message: String) -> Self {
        let warning = quote::printable(&message, LONGEST_WARNING);
        Self::deny_with(message, "", vec![warning])
    }

    /// A message that is too long is cut before its `ending`.
    pub(crate) fn deny_with(mut message: String, ending: &str, warnings: Vec<String>) -> Self {
        let room = LONGEST_MESSAGE - ending.len();
        if message.len() > room {
            message.truncate(message.floor_char_boundary(room));
            message.push_str(CUT_MARK);
        }
        message.push_str(ending);
        Self { denial: Some(message), warnings, ..Self::default() }
    }

    #[cold]
    pub(crate) fn unreadable(error: FieldError) -> Self {
        let denial = Self::deny(format!("cannot read the request: {error}"));
        Self { unreadable: Some(error), ..denial }
    }
}

/// The first texts, as many as fit into `budget` bytes together.
pub(crate) fn while_they_fit(texts: impl Iterator<Item = String>, budget: usize) -> Vec<String> {
    let mut used = 0;
    let fits = |text: &String| {
        used += text.len();
        used <= budget
    };
    texts.take_while(fits).collect()
}

/// As many of `texts` as the API server will pass on uncut, then all of `kept`, and then a count of
/// those that were left out.
pub(crate) fn bounded_warnings(
    texts: impl ExactSizeIterator<Item = String>,
    mut kept: Vec<String>,
    count: fn(usize) -> String,
) -> Vec<String> {
    let (total, reserved) = (texts.len(), kept.iter().map(String::len).sum::<usize>());
    let mut warnings = while_they_fit(texts, WARNINGS_BUDGET - COUNT_RESERVE - reserved);
    let left_out = total - warnings.len();
    warnings.append(&mut kept);
    warnings.extend((left_out > 0).then(|| count(left_out)));
    warnings
}

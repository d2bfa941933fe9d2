//! What is wrong with settings or a request, and where. It never holds a value from either.

use std::fmt;

use crate::{FieldPath, Step, quote};

const LONGEST_KEY: usize = 100;

/// A field that cannot be read or used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldError {
    /// Where the field is.
    pub path: FieldPath,
    /// What is wrong there.
    pub problem: String,
}

impl FieldError {
    /// An error in the entry `key` of a map, or in the value itself if `key` is empty.
    #[cold]
    pub fn new(key: &str, problem: &str) -> Self {
        let error = Self { path: FieldPath::default(), problem: problem.to_owned() };
        if key.is_empty() { error } else { error.under(key) }
    }

    pub(crate) fn missing(key: &str) -> Self {
        Self::new(key, "is missing")
    }

    /// The same error, as seen from the map or list that holds it at `step`.
    #[cold]
    #[must_use]
    pub fn under(mut self, step: impl Into<Step>) -> Self {
        self.path.0.insert(0, step.into());
        self
    }
}

impl fmt::Display for FieldError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.path.iter().enumerate() {
            let dot = if position == 0 { "" } else { "." };
            match step {
                Step::Key(key) => write!(formatter, "{dot}{}", quote::printable(key, LONGEST_KEY))?,
                Step::Index(index) => write!(formatter, "[{index}]")?,
            }
        }
        let separator = if self.path.is_empty() { "" } else { ": " };
        write!(formatter, "{separator}{}", self.problem)
    }
}

impl std::error::Error for FieldError {}

/// Lists the choices, and the one nearest to `given` if any is near.
#[cold]
pub(crate) fn one_of(given: &str, choices: &[&str]) -> String {
    let list = format!("one of {}", choices.join(", "));
    match nearest(given, choices) {
        Some(choice) => format!("{list}; did you mean \"{choice}\"?"),
        None => list,
    }
}

fn nearest<'c>(given: &str, choices: &[&'c str]) -> Option<&'c str> {
    if given.is_empty() || given.len() > LONGEST_KEY {
        return None;
    }
    let given = given.to_ascii_lowercase();
    let near = choices.iter().filter_map(|&choice| {
        let lower = choice.to_ascii_lowercase();
        let distance = strsim::osa_distance(&given, &lower);
        let overlaps = given.len() > 3 && (lower.contains(&given) || given.contains(&lower));
        // One slip of a finger is likelier than a word cut short, and that than several slips.
        let rank = (distance > 1, !lower.starts_with(&given), distance);
        (overlaps || distance <= lower.len().div_ceil(3)).then_some((rank, choice))
    });
    near.min().map(|(_, choice)| choice)
}

/// Checks each item of the list at `key`.
pub(crate) fn each<T>(
    key: &str,
    items: &[T],
    check: impl Fn(&T) -> Result<(), FieldError>,
) -> Result<(), FieldError> {
    let mut items = items.iter().enumerate();
    items.try_for_each(|(index, item)| check(item).map_err(|error| error.under(index).under(key)))
}

/// As [`each`], for a list of alternatives: given but empty, it would match nothing.
pub(crate) fn alternatives<T>(
    key: &str,
    items: Option<&[T]>,
    check: impl Fn(&T) -> Result<(), FieldError>,
) -> Result<(), FieldError> {
    let Some(items) = items else { return Ok(()) };
    require(!items.is_empty(), key, "is empty, so it could never match")?;
    each(key, items, check)
}

pub(crate) fn require(holds: bool, path: &str, problem: &str) -> Result<(), FieldError> {
    if holds { Ok(()) } else { Err(FieldError::new(path, problem)) }
}

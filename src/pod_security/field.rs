//! The fields that findings are about.

use std::borrow::Cow;

use super::control::Control;

/// A field that a control reads.
#[derive(Debug)]
pub struct Field {
    /// The control that its findings belong to.
    pub control: Control,
    /// As `fields` in an exception names it: from the container or the pod spec, without indexes.
    pub name: &'static str,
    /// What to do about a finding.
    pub remedy: &'static str,
    /// Whose field it is.
    pub owner: Owner,
    /// The key in `name` that holds a list, if any.
    pub(super) list: &'static str,
    /// The values that its findings can have.
    pub values: Values,
    /// Whether leaving it out can be a finding.
    pub can_be_unset: bool,
}

/// Whose field something is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// The pod spec's.
    Pod,
    /// A container's.
    Container,
    /// Either's.
    Both,
}

/// The values that findings can have in an object that the API server takes for valid.
#[derive(Clone, Copy, Debug)]
pub enum Values {
    /// Any string.
    Any,
    /// A port number.
    Ports,
    /// One of these words.
    OneOf(&'static [&'static str]),
}

/// The one field that is in the pod's metadata. The annotation's key follows it in a path.
pub(super) const ANNOTATIONS: &str = "metadata.annotations";

impl Field {
    pub(super) const fn new(
        control: Control,
        owner: Owner,
        name: &'static str,
        remedy: &'static str,
    ) -> Self {
        Self { control, name, remedy, owner, list: "", values: Values::Any, can_be_unset: false }
    }

    pub(super) const fn in_list(self, list: &'static str) -> Self {
        Self { list, ..self }
    }

    pub(super) const fn with_values(self, values: Values) -> Self {
        Self { values, ..self }
    }

    pub(super) const fn only(self, values: &'static [&'static str]) -> Self {
        self.with_values(Values::OneOf(values))
    }

    pub(super) const fn or_unset(self) -> Self {
        Self { can_be_unset: true, ..self }
    }

    /// Whether it is the field `name`, or lies inside it.
    pub(super) fn is_within(&self, name: &str) -> bool {
        self.name.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }
}

/// The one value of a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Value<'p> {
    Unset,
    /// A list that has entries, and not this one. To an exception it is the same as unset.
    Lacks(&'static str),
    Flag(bool),
    Number(i32),
    Text(&'p str),
}

impl<'p> Value<'p> {
    pub fn text(self) -> Option<Cow<'p, str>> {
        match self {
            Self::Unset | Self::Lacks(_) => None,
            Self::Flag(flag) => Some(if flag { "true" } else { "false" }.into()),
            Self::Number(number) => Some(number.to_string().into()),
            Self::Text(text) => Some(text.into()),
        }
    }
}

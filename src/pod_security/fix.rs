//! A change that removes a finding, as data. `picket fix`, the playground and pod-defaults all apply
//! the same ones.

use std::fmt;

use serde::Serialize;
use serde_json::value::RawValue;

use crate::edit::{Edit, edit, quoted};
use crate::{FieldError, FieldPath};

/// The changes that remove one finding. They are made together or not at all.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fix {
    pub(super) edits: Vec<(FieldPath, Change)>,
    /// How likely it is to break the workload.
    pub class: FixClass,
    pub(super) risk: Option<&'static str>,
}

/// What happens to a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Change {
    /// It gets this value.
    Set(Scalar),
    /// This text joins the end of the list, which is created if need be.
    Append(&'static str),
}

/// A value that a fix writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scalar {
    /// `true` or `false`.
    Flag(bool),
    /// A word, which needs no quotes in YAML.
    Text(&'static str),
}

/// How likely a fix is to break its workload, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum FixClass {
    /// It only writes down what already holds.
    Safe,
    /// It takes away something that few programs use.
    NeedsTest,
    /// The container no longer starts if its image runs as root.
    DependsOnImage,
}

impl FixClass {
    /// The class as JSON has it.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Safe => "safe",
            Self::NeedsTest => "needsTest",
            Self::DependsOnImage => "dependsOnImage",
        }
    }

    /// Whether pod-defaults makes such a fix, and `picket fix` does without further flags.
    pub fn is_default(self) -> bool {
        self != Self::DependsOnImage
    }
}

impl fmt::Display for FixClass {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Safe => "safe",
            Self::NeedsTest => "needs a test",
            Self::DependsOnImage => "depends on the image",
        })
    }
}

impl Change {
    /// The value that is set or appended, as JSON.
    pub fn to_json(self) -> String {
        match self {
            Self::Set(Scalar::Flag(flag)) => flag.to_string(),
            Self::Set(Scalar::Text(text)) | Self::Append(text) => quoted(text),
        }
    }
}

impl Fix {
    /// Each field that it changes, from the root of the object, and how. A field's parents may be
    /// absent or null. Another fix of the same pod may have an equal edit, which is then made once.
    pub fn edits(&self) -> Vec<(FieldPath, Change)> {
        self.edits.clone()
    }

    /// What can stop working, as a clause. `None` for a safe fix.
    pub fn risk(&self) -> Option<&'static str> {
        self.risk
    }

    /// The same fix, for a pod that is the template at `prefix`.
    #[must_use]
    pub fn under(&self, prefix: &FieldPath) -> Self {
        let edits = self.edits.iter().map(|(path, change)| (prefix.join(path), *change));
        Self { edits: edits.collect(), ..*self }
    }
}

/// `object` with the fixes made.
pub fn apply_fixes(object: &RawValue, fixes: &[Fix]) -> Result<Box<RawValue>, FieldError> {
    edit(object.get(), &json_edits(fixes))
}

/// The edits of the fixes, each once, in the order of their paths.
pub(super) fn json_edits(fixes: &[Fix]) -> Vec<(FieldPath, Edit)> {
    let as_edit = |(path, change): &(FieldPath, Change)| match change {
        Change::Set(_) => (path.clone(), Edit::Set(change.to_json())),
        Change::Append(_) => (path.clone(), Edit::Append(change.to_json())),
    };
    let mut edits = Vec::from_iter(fixes.iter().flat_map(|fix| &fix.edits).map(as_edit));
    edits.sort_unstable_by(|one, other| one.0.cmp(&other.0));
    edits.dedup_by(|one, other| one.0 == other.0);
    edits
}

//! Where an object came from, and how its source knows what it says about the object.

use picket::Step;
use picket_yaml::{Document, Marked, Position, Source};
use serde::Serialize;

use crate::variables::Variable;
use crate::{ANYWHERE, Gap};

/// Where an object came from. Only its source, which is files or a cluster, fills this in.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// Where the object is written. For rendered output, that is the file that it was made from.
    pub written_at: Option<FilePosition>,
    /// The index of the stream that the object was read from, and its position there.
    pub read_at: Option<(usize, Position)>,
    /// The Kustomization or the chart whose output the object is, if it is rendered.
    pub rendered_from: Option<String>,
    /// The user as which a GitOps tool would send the object, if one is known to deploy it.
    pub deployer: Option<String>,
    /// The kubeconfig context of the cluster that the object came from, if it did.
    pub context: Option<String>,
    /// How the object's namespace is known.
    pub namespace: Fact,
    /// Where each of [`Judged::fields`](crate::Judged::fields) is written. Empty without a file.
    pub marks: Vec<Mark>,
    /// What the object deploys in turn, if the source has not rendered that.
    pub unrendered: Option<Gap>,
    /// The variables in the fields that policies read.
    pub(crate) variables: Vec<Variable>,
}

impl Origin {
    /// The origin of an object that a cluster holds.
    pub fn in_cluster(context: &str) -> Self {
        Self { context: Some(context.to_owned()), ..Self::default() }
    }
}

/// How something is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fact {
    /// The input says so.
    #[default]
    Written,
    /// A flag says so.
    Given,
    /// Nothing says so, and it may well be wrong.
    Assumed,
}

impl Fact {
    /// A namespace that is known in this way, or [`ANYWHERE`] if it is not known.
    pub fn or_anywhere(self, namespace: &str) -> &str {
        if self == Self::Assumed { ANYWHERE } else { namespace }
    }
}

/// A place in a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct FilePosition {
    /// The file's name in reports.
    pub file: String,
    /// The place there.
    #[serde(flatten)]
    pub position: Position,
}

impl FilePosition {
    pub(crate) fn of(source: &Source, document: &Document<'_>, field: &[Step]) -> Self {
        Self { file: source.name.clone(), position: document.locate(field).start }
    }
}

/// Where a field is written, or else its nearest parent.
#[derive(Clone, Debug)]
pub struct Mark {
    /// The file, if that is a patch and not the file of the object itself.
    pub file: Option<String>,
    /// The place and the text there.
    pub marked: Marked,
}

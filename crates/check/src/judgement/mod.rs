//! What the policies decide about one object.

mod answer;
mod owner;

use std::fmt;

use picket_yaml::objects::title;

pub use answer::{Answer, Enforcer, Mutation, Objection};

use crate::Gap;

/// What the policies decide about one object, and about the Pods that it would produce. It does not
/// change once it is made.
#[derive(Clone, Debug, Default)]
pub struct Judgement {
    pub(crate) object: ObjectName,
    pub(crate) answers: Vec<Answer>,
    pub(crate) unasked: Vec<Unasked>,
    pub(crate) gaps: Vec<Gap>,
    /// The name and the image of each container in the object's pods.
    pub(crate) containers: Vec<(String, String)>,
    /// Whether the object is only a part of a workload, as a patch is.
    pub(crate) is_fragment: bool,
    /// Whether the answers leave out a part of the object's pods.
    pub(crate) is_partial: bool,
    /// The namespace and image of each pod that the object may have, although neither an answer nor
    /// a gap tells of it. An image that is not known is empty.
    pub(crate) unseen_pods: Vec<(String, String)>,
}

impl Judgement {
    /// The object that was judged.
    pub fn object(&self) -> &ObjectName {
        &self.object
    }

    /// One for each policy that is asked, and one for each refusal by Kubernetes itself.
    pub fn answers(&self) -> &[Answer] {
        &self.answers
    }

    /// The policies that a selector or a condition keeps the object from.
    pub fn unasked(&self) -> &[Unasked] {
        &self.unasked
    }

    /// Whether the cluster would refuse the object or its Pods.
    pub fn is_denied(&self) -> bool {
        self.denials().next().is_some()
    }

    /// The answers that refuse the object or its Pods.
    pub fn denials(&self) -> impl Iterator<Item = &Answer> {
        self.answers.iter().filter(|answer| !answer.allowed)
    }

    /// Whether an exception excuses any finding.
    pub fn is_excused(&self) -> bool {
        self.answers.iter().any(|answer| !answer.excused.is_empty())
    }

    /// The answer of one policy, if that was asked.
    pub fn answer_of(&self, policy: &str) -> Option<&Answer> {
        self.of_policies().find(|answer| answer.policy == policy)
    }

    /// Whether the answers rest on a part of the object's pods, so that a pass shows nothing of the rest.
    pub fn is_partial(&self) -> bool {
        self.is_partial && !self.answers.is_empty()
    }

    /// The answers that come from policies, and not from Kubernetes itself.
    pub fn of_policies(&self) -> impl Iterator<Item = &Answer> + Clone {
        self.answers.iter().filter(|answer| answer.enforcer == Enforcer::Policy)
    }
}

/// Tells an object from the others in a cluster. It is displayed as `Deployment shop/web`, which is
/// not yet safe to print.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct ObjectName {
    /// Empty outside namespaces.
    pub namespace: String,
    /// The object's kind.
    pub kind: String,
    /// The object's name, or else its `generateName`.
    pub name: String,
}

impl fmt::Display for ObjectName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&title(&self.kind, &self.namespace, &self.name))
    }
}

/// A policy whose rules cover an object that the API server would not send to it.
#[derive(Clone, Debug)]
pub struct Unasked {
    /// The policy's name.
    pub policy: String,
    /// Why, such as `namespace kube-system is not selected`.
    pub reason: String,
}

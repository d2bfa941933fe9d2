//! The circumstances in which manifests are sent.

use picket::Operation;

use crate::Fact;

/// How the manifests would reach the cluster.
#[derive(Clone, Debug)]
pub struct Options {
    /// The namespace of objects that name none, if the user has given one.
    pub namespace: Option<String>,
    /// What is done with each object. An update leaves it unchanged.
    pub operation: Operation,
    /// Who does it.
    pub requester: Requester,
    /// Where Kubewarden runs. Its policies spare that namespace.
    pub kubewarden_namespace: String,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            namespace: None,
            operation: Operation::Create,
            requester: Requester::default(),
            kubewarden_namespace: "kubewarden".into(),
        }
    }
}

impl Options {
    /// The namespace of objects that name none, and how it is known.
    pub fn namespace(&self) -> (&str, Fact) {
        self.namespace.as_deref().map_or(("default", Fact::Assumed), |name| (name, Fact::Given))
    }
}

/// The author of a request. The default is an ordinary user, who is taken to be a deployer of every
/// exception set.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Requester {
    pub(crate) username: String,
    pub(crate) groups: Vec<String>,
}

impl Requester {
    /// The name of the default user.
    pub const DEFAULT_NAME: &str = "picket-check";

    /// A user in `groups`, and in those that the API server derives from the name.
    pub fn new(username: &str, groups: &[String]) -> Self {
        let mut groups = groups.to_vec();
        let account = username.strip_prefix("system:serviceaccount:");
        if let Some((namespace, _)) = account.and_then(|account| account.split_once(':')) {
            groups.push("system:serviceaccounts".into());
            groups.push(format!("system:serviceaccounts:{namespace}"));
        }
        groups.push("system:authenticated".into());
        Self { username: username.into(), groups }
    }

    /// Whether nobody has said who it is.
    pub(crate) fn is_unknown(&self) -> bool {
        self.username == Self::DEFAULT_NAME && self.groups.len() == 1
    }
}

impl Default for Requester {
    fn default() -> Self {
        Self::new(Self::DEFAULT_NAME, &[])
    }
}

//! The circumstances in which manifests are sent.

use picket::Operation;

pub(crate) const DEFAULT_NAMESPACE: &str = "default";

/// How the manifests would reach the cluster.
#[derive(Clone, Debug)]
pub struct Options {
    /// The namespace of objects that name none.
    pub namespace: String,
    /// What is done with each object. An update leaves it unchanged.
    pub operation: Operation,
    /// Who does it.
    pub requester: Requester,
    /// Where Kubewarden runs. Its policies spare that namespace.
    pub kubewarden_namespace: String,
    /// Whether input without any object is fine. By default it is an error.
    pub allows_empty_input: bool,
    /// Whether the report on some files is only printed. It then keeps no suggestions and no
    /// warnings, which are much of its memory.
    pub is_brief: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            namespace: DEFAULT_NAMESPACE.into(),
            operation: Operation::Create,
            requester: Requester::default(),
            kubewarden_namespace: "kubewarden".into(),
            allows_empty_input: false,
            is_brief: false,
        }
    }
}

/// The author of a request. The default is an ordinary user.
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
}

impl Default for Requester {
    fn default() -> Self {
        Self::new(Self::DEFAULT_NAME, &[])
    }
}

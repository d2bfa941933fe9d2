//! Words the client's errors so that they quote no object and no credential.

use std::error::Error as StdError;

use kube::client::AuthError;
use kube::config::KubeconfigError;
use picket::quote::printable;

const LONGEST_MESSAGE: usize = 1500;

/// A failure to find or to call an API server. It is safe to print and to log.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The HTTP status, if the server has refused a request.
    pub code: Option<u16>,
    message: String,
}

impl Error {
    /// An error that the server did not send. The message must quote no secret.
    pub fn new(message: impl AsRef<str>) -> Self {
        Self { code: None, message: printable(message.as_ref(), LONGEST_MESSAGE) }
    }

    /// Whether the user lacks the permission for the request.
    pub fn is_forbidden(&self) -> bool {
        self.code == Some(403)
    }
}

impl From<KubeconfigError> for Error {
    fn from(error: KubeconfigError) -> Self {
        Self::new(match error {
            // The parser's own message shows the lines around the fault, credentials included.
            KubeconfigError::Parse(error) => {
                let place = error.location().map(|at| format!(" at line {}", at.line()));
                format!("the kubeconfig is malformed{}", place.unwrap_or_default())
            }
            other => other.to_string(),
        })
    }
}

impl From<serde_json::Error> for Error {
    /// serde quotes the value that it could not read, so its message is dropped.
    fn from(_: serde_json::Error) -> Self {
        Self::new("the API server's answer is unreadable")
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) if status.message.is_empty() => {
                Self::new("the server refused the request, and not in Kubernetes' way")
            }
            kube::Error::Api(status) => {
                Self { code: Some(status.code), ..Self::new(&status.message) }
            }
            kube::Error::SerdeError(error) => error.into(),
            other => Self::new(explain(&other)),
        }
    }
}

/// The outer errors of a failed connection only name the layers that it passed through.
fn explain(error: &(dyn StdError + 'static)) -> String {
    let chain = || std::iter::successors(Some(error), |&cause| cause.source());
    match chain().find_map(|cause| cause.downcast_ref()) {
        // These would quote the output of an auth-provider's command, which holds the token.
        Some(
            AuthError::AuthExec(_) | AuthError::AuthExecRun { .. } | AuthError::ParseTokenKey(_),
        ) => "the kubeconfig's auth-provider cannot be used; change to a credential plugin (exec)"
            .into(),
        Some(other) => other.to_string(),
        None => chain().last().unwrap_or(error).to_string(),
    }
}

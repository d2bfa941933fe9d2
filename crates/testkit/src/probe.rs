//! Requests that show what admission would say, and change nothing.

use serde_json::Value;

use crate::api::{Api, Response};

/// A dry run by an impersonated user. That user is in `system:masters`, so only admission can
/// refuse it.
#[derive(Debug)]
pub struct Probe {
    /// The HTTP method. `PATCH` sends a JSON merge patch.
    pub method: &'static str,
    /// The path on the API server, which may hold a query.
    pub path: String,
    /// The user's name.
    pub user: String,
    /// The user's other groups.
    pub groups: Vec<String>,
    /// The object or the patch.
    pub body: Option<Value>,
}

impl Probe {
    /// Any request, by the user `someone`.
    pub fn new(method: &'static str, path: impl Into<String>, body: Option<Value>) -> Self {
        Self { method, path: path.into(), user: "someone".into(), groups: Vec::new(), body }
    }

    /// The creation of an object in a collection.
    pub fn create(path: impl Into<String>, object: Value) -> Self {
        Self::new("POST", path, Some(object))
    }

    /// The deletion of an object or a collection.
    pub fn delete(path: impl Into<String>) -> Self {
        Self::new("DELETE", path, None)
    }

    /// The same request by another user.
    pub fn by(self, user: &str, groups: &[&str]) -> Self {
        Self { user: user.into(), groups: groups.iter().map(|&it| it.into()).collect(), ..self }
    }

    /// Sends the request. The holder of `api` must be allowed to impersonate.
    pub fn send(&self, api: &Api) -> Response {
        let is_patch = self.method == "PATCH";
        let content = if is_patch { "application/merge-patch+json" } else { "application/json" };
        let mut headers = vec![
            ("content-type", content),
            ("impersonate-user", &self.user),
            ("impersonate-group", "system:masters"),
        ];
        headers.extend(self.groups.iter().map(|group| ("impersonate-group", group.as_str())));
        let separator = if self.path.contains('?') { '&' } else { '?' };
        let path = format!("{}{separator}dryRun=All", self.path);
        api.request(self.method, &path, &headers, self.body.as_ref())
    }
}

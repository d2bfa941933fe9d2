//! Who may use an exception set.

use serde::Deserialize;

use crate::error::require;
use crate::{FieldError, List, Pattern, User, syntax};

/// Who may write the workloads that a set excuses, and open a shell in them.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(remote = "Self", default, deny_unknown_fields)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(!remote))]
pub struct Deployers {
    /// Whoever may update or patch ClusterAdmissionPolicies.
    pub administrators: bool,
    /// Patterns for the requesting user.
    pub users: List<Pattern>,
    /// Patterns for any group of the requesting user.
    pub groups: List<Pattern>,
}

from_objects_only!(Deployers);

impl Deployers {
    /// Whether `users` or `groups` name this user. Only a cluster knows its administrators.
    pub fn names(&self, user: &User<'_>) -> bool {
        user.is_one_of(&self.users) || user.is_in(&self.groups)
    }

    pub(super) fn check(&self) -> Result<(), FieldError> {
        syntax::IDENTITY.patterns("users", &self.users)?;
        syntax::IDENTITY.patterns("groups", &self.groups)?;
        let names_somebody = self.administrators || self.users.len() + self.groups.len() > 0;
        require(names_somebody, "", "names nobody; give administrators: true, users or groups")
    }
}

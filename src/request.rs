//! An admission request, as a view that borrows from the payload and skips what no rule reads.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::error::require;
use crate::json::null_as_default;
use crate::pattern::any_matches;
use crate::{FieldError, List, Pattern, Text, decode};

/// What the policies read of an admission request. Its objects stay text until a policy asks for them,
/// since a fault may be in one that is not its business.
#[derive(Clone, Debug, Deserialize)]
#[serde(remote = "Self", rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Request<'a> {
    /// The kind of the object. The audit scanner gets `resource` wrong, so that is never read.
    #[serde(default)]
    pub kind: GroupKind<'a>,
    /// What is being done.
    pub operation: Operation,
    /// Empty for most cluster-scoped objects.
    pub namespace: Text<'a>,
    /// The pod of an `exec`. Objects go by their own names, since this is empty in a collection delete.
    pub name: Text<'a>,
    /// Empty for the resource itself.
    pub sub_resource: Text<'a>,
    /// Who is asking.
    #[serde(rename = "userInfo", default, deserialize_with = "null_as_default")]
    pub user: User<'a>,
    /// The object as it would be stored.
    pub object: Option<&'a RawValue>,
    /// The stored object, on UPDATE and DELETE.
    pub old_object: Option<&'a RawValue>,
}

from_objects_only!(Request<'a>);

keywords! {
    /// What a request does.
    pub enum Operation {
        Create = "CREATE",
        Update = "UPDATE",
        Delete = "DELETE",
        Connect = "CONNECT",
    }
}

views! {
    /// A kind, in any version.
    #[derive(Clone)]
    pub struct GroupKind<'a> {
        /// Empty for the core group.
        pub group: Text<'a>,
        /// Such as `Pod`.
        pub kind: Text<'a>,
    }

    /// The author of a request.
    #[derive(Clone)]
    pub struct User<'a> {
        /// Empty in an audit scan.
        pub username: Text<'a>,
        /// The groups that the user is in.
        pub groups: List<Text<'a>>,
    }
}

impl GroupKind<'_> {
    pub(crate) fn is(&self, group: &str, kind: &str) -> bool {
        *self.kind == *kind && *self.group == *group
    }
}

impl User<'_> {
    /// The audit scanner has no name, and must not pass for a user that `*` matches.
    pub(crate) fn is_one_of(&self, users: &[Pattern]) -> bool {
        !self.username.is_empty() && any_matches(users, &self.username)
    }

    pub(crate) fn is_in(&self, groups: &[Pattern]) -> bool {
        self.groups.iter().any(|group| any_matches(groups, group))
    }
}

/// One of a request's two objects.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    New,
    Old,
}

impl<'a> Request<'a> {
    /// Reads the `request` of an AdmissionReview.
    pub fn from_json(json: &'a str) -> Result<Self, FieldError> {
        let request: Self = decode::parse(json)?;
        request.check().map(|()| request)
    }

    /// A request without a kind would pass for nobody's business.
    pub(crate) fn check(&self) -> Result<(), FieldError> {
        require(!self.kind.kind.is_empty(), "kind.kind", "is missing")
    }

    pub(crate) fn is_write(&self) -> bool {
        matches!(self.operation, Operation::Create | Operation::Update)
    }

    /// Reads the JSON of an object that must be there; an error's path starts at the request.
    pub(crate) fn read<T>(
        &self,
        side: Side,
        read: impl FnOnce(&'a str) -> Result<T, FieldError>,
    ) -> Result<T, FieldError> {
        let (key, object) = match side {
            Side::New => ("object", self.object),
            Side::Old => ("oldObject", self.old_object),
        };
        read(object.ok_or_else(|| FieldError::missing(key))?.get())
            .map_err(|error| error.under(key))
    }
}

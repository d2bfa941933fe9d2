//! What the rules of the three guards have in common.

use crate::error::require;
use crate::{FieldError, Pattern, Request, quote, syntax};

/// The longest name that most kinds allow.
const LONGEST_NAME: usize = 253;

/// Whether the request is for an object of such a kind, and not for a subresource. Only then is the
/// object read.
pub(super) fn is_for(request: &Request<'_>, group: &Pattern, kind: &Pattern) -> bool {
    request.sub_resource.is_empty()
        && kind.matches(&request.kind.kind)
        && group.matches(&request.kind.group)
}

pub(super) fn check_kind(
    group: &Pattern,
    kind: &Pattern,
    resource: Option<&str>,
) -> Result<(), FieldError> {
    syntax::API_GROUP.pattern(group).map_err(|error| error.under("group"))?;
    syntax::KIND.pattern(kind).map_err(|error| error.under("kind"))?;
    resource.map_or(Ok(()), |it| syntax::RESOURCE.check("resource", it))
}

pub(super) fn check_message(message: Option<&str>) -> Result<(), FieldError> {
    let is_blank = message.is_some_and(|text| text.trim().is_empty());
    require(!is_blank, "message", "is empty; leave it out for the default")
}

/// The user's own message about the object of this name, or else the default.
pub(super) fn message_or(message: Option<&str>, name: &str, default: String) -> String {
    message.map_or(default, |text| text.replace("{name}", &shown(name)))
}

pub(super) fn shown(name: &str) -> String {
    quote::printable(name, LONGEST_NAME)
}

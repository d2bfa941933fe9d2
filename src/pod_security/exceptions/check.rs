//! What makes an exception invalid, and what only makes it useless at one level and version.

use super::exception::Exception;
use super::image::ImagePattern;
use super::set::ExceptionSet;
use crate::error::{alternatives, each, one_of, require};
use crate::pod_security::control::Control;
use crate::pod_security::field::{Field, Owner, Values};
use crate::pod_security::pod::Place;
use crate::pod_security::profile::Profile;
use crate::sorted::distinct;
use crate::{FieldError, Pattern, syntax};

impl ExceptionSet {
    pub(in crate::pod_security) fn check(&self) -> Result<(), FieldError> {
        syntax::SET_NAME.check("", &self.name)?;
        check_scope(&self.namespaces, &self.containers, &self.images)?;
        self.deployers.iter().try_for_each(|it| it.check().map_err(|it| it.under("deployers")))?;
        self.review_by.iter().try_for_each(|date| syntax::DATE.check("reviewBy", date))?;
        each("exceptions", self.exceptions(), |it| it.check())
    }
}

fn check_scope(
    namespaces: &Option<Vec<Pattern>>,
    containers: &Option<Vec<Pattern>>,
    images: &Option<Vec<ImagePattern>>,
) -> Result<(), FieldError> {
    syntax::DNS_LABEL.alternatives("namespaces", namespaces.as_deref())?;
    syntax::DNS_LABEL.alternatives("containers", containers.as_deref())?;
    alternatives("images", images.as_deref(), ImagePattern::check)
}

impl Exception {
    /// The level and the version play no part, so that clusters can share their exceptions.
    pub(in crate::pod_security) fn check(&self) -> Result<(), FieldError> {
        check_scope(&self.namespaces, &self.containers, &self.images)?;
        let is_about_mounts = !self.read_only || self.control == Control::HostPathVolumes;
        require(is_about_mounts, "readOnly", "is only for hostPathVolumes")?;
        alternatives("appliesTo", self.applies_to.as_deref(), |_| Ok(()))?;
        alternatives("values", self.values.as_deref(), |_| Ok(()))?;
        alternatives("fields", self.fields.as_deref(), |name| {
            let control = self.control;
            if control.all_fields().any(|field| field.is_within(name)) {
                return Ok(());
            }
            let names = distinct(control.all_fields().map(|field| field.name));
            Err(FieldError::new("", &format!("must be, for {control}, {}", one_of(name, &names))))
        })
    }

    /// Names the key because of which it excuses nothing under `profile`, whatever the pod.
    pub(in crate::pod_security) fn can_match(&self, profile: Profile) -> Result<(), FieldError> {
        let control = self.control;
        let mut fields: Vec<&Field> = control.fields(profile).collect();
        let problem = format!("could never match: {control} is not checked at {profile}");
        require(!fields.is_empty(), "control", &problem)?;

        fields.retain(|field| self.names_field(field));
        let problem = format!("could never match: {control} does not check these at {profile}");
        require(!fields.is_empty(), "fields", &problem)?;

        let owner =
            if fields.iter().any(|it| it.owner == Owner::Pod) { "the pod" } else { "containers" };
        fields.retain(|field| self.reaches(field.owner));
        let problem = format!("could never match: these findings are about {owner}");
        require(!fields.is_empty(), "appliesTo", &problem)?;

        let problem =
            format!("could never match: these findings have {}", possible_values(&fields));
        require(fields.iter().any(|field| self.could_list_value(field)), "values", &problem)
    }

    fn reaches(&self, owner: Owner) -> bool {
        (owner != Owner::Container && self.applies_to(Place::Pod))
            || (owner != Owner::Pod && Place::OF_CONTAINERS.iter().any(|&it| self.applies_to(it)))
    }
}

fn possible_values(fields: &[&Field]) -> String {
    let mut possible: Vec<&str> = Vec::new();
    for field in fields {
        possible.extend(match field.values {
            Values::Any => &["a string"],
            Values::Ports => &["a port number"],
            Values::OneOf(values) => values,
        });
        possible.extend(field.can_be_unset.then_some("null (not set)"));
    }
    possible.dedup();
    possible.join(" or ")
}

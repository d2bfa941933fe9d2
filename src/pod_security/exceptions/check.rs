//! Refuses exceptions that could never excuse anything, since their author expects them to.

use super::{Exception, ImagePattern};
use crate::error::{alternatives, one_of, require};
use crate::pod_security::field::{Field, Owner, Values};
use crate::pod_security::{Place, Profile};
use crate::{FieldError, syntax};

impl Exception {
    pub(in crate::pod_security) fn check(&self, profile: Profile) -> Result<(), FieldError> {
        let control = self.control;
        let mut fields: Vec<&Field> = control.fields(profile).collect();
        let problem = format!("could never match: {control} is not checked at {profile}");
        require(!fields.is_empty(), "control", &problem)?;

        let is_label = |name: &_| syntax::DNS_LABEL.pattern(name);
        alternatives("namespaces", self.namespaces.as_deref(), is_label)?;
        alternatives("containers", self.containers.as_deref(), is_label)?;
        alternatives("images", self.images.as_deref(), ImagePattern::check)?;
        alternatives("appliesTo", self.applies_to.as_deref(), |_| Ok(()))?;
        alternatives("values", self.values.as_deref(), |_| Ok(()))?;
        alternatives("fields", self.fields.as_deref(), |name| {
            let names: Vec<&str> = fields.iter().map(|field| field.name).collect();
            let problem = format!("must be, for {control} at {profile}, {}", one_of(name, &names));
            require(fields.iter().any(|field| field.is_within(name)), "", &problem)
        })?;

        fields.retain(|field| self.names_field(field));
        let owner =
            if fields.iter().any(|it| it.owner == Owner::Pod) { "the pod" } else { "containers" };
        fields.retain(|field| self.reaches(field.owner));
        let problem = format!("could never match: these findings are about {owner}");
        require(!fields.is_empty(), "appliesTo", &problem)?;

        let Some(values) = &self.values else { return Ok(()) };
        let is_possible = |field: &&Field| values.iter().any(|value| value.could_match(field));
        let problem =
            format!("could never match: these findings have {}", possible_values(&fields));
        require(fields.iter().any(is_possible), "values", &problem)
    }

    fn reaches(&self, owner: Owner) -> bool {
        let containers = [Place::Init, Place::Regular, Place::Ephemeral];
        (owner != Owner::Container && self.applies_to(Place::Pod))
            || (owner != Owner::Pod && containers.into_iter().any(|place| self.applies_to(place)))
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

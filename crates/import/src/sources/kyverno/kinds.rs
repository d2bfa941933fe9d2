//! Kyverno names kinds, and a webhook names resources.

use picket::is_glob;
use picket_deploy::kinds::Catalog;
use serde::Deserialize;

use crate::request::{ANY, Attribute, Condition, Resource, glob_matches};
use crate::{Result, require};

/// What the requests of subresources hold. Older policies name these in place of `Pod/exec`.
const SUBRESOURCE_KINDS: &str = "Binding Eviction NodeProxyOptions PodAttachOptions PodExecOptions \
    PodPortForwardOptions PodProxyOptions Scale ServiceProxyOptions TokenRequest";
const THEIR_GROUPS: [&str; 5] = [ANY, "", "authentication.k8s.io", "autoscaling", "policy"];

/// An entry of `kinds`, as `[group/][version/]Kind[/subresource]`. Each part is a glob.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct KindSelector {
    pub text: String,
    pub group: String,
    version: String,
    pub kind: String,
    pub subresource: String,
}

impl TryFrom<String> for KindSelector {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let mut parts: Vec<&str> = text.split('/').collect();
        let last = parts.pop().unwrap_or_default();
        parts.extend(last.split('.'));
        let [group, version, kind, subresource] = match parts[..] {
            [kind] => [ANY, ANY, kind, ""],
            [ANY, sub] if sub == sub.to_lowercase() => [ANY, ANY, ANY, sub],
            [version, kind] if is_version(version) => [ANY, version, kind, ""],
            [kind, sub] => [ANY, ANY, kind, sub],
            [version, kind, sub] if is_version(version) => [ANY, version, kind, sub],
            [group, version, kind] => [group, version, kind, ""],
            [group, version, kind, sub] => [group, version, kind, sub],
            _ => return Err("a kind has at most four parts"),
        }
        .map(str::to_owned);
        Ok(Self { text, group, version, kind, subresource })
    }
}

fn is_version(text: &str) -> bool {
    let is_number = |digits: &str| !digits.is_empty() && digits.bytes().all(|b| b.is_ascii_digit());
    let Some(rest) = text.strip_prefix('v') else { return text == ANY };
    let stage = rest.split_once("alpha").or_else(|| rest.split_once("beta"));
    stage.map_or(is_number(rest), |(major, minor)| is_number(major) && is_number(minor))
}

impl KindSelector {
    /// When this entry selects a request for `resource`.
    pub fn selects(&self, resource: &Resource) -> Result<Condition> {
        let is_old_form = THEIR_GROUPS.contains(&self.group.as_str())
            && SUBRESOURCE_KINDS.split(' ').any(|kind| kind == self.kind);
        let reason = format!("it goes by a subresource ({})", self.text);
        require(self.subresource.is_empty() && !is_old_form, reason)?;
        let part = |attribute: Attribute, glob: &str, known: &str| match known {
            ANY => Condition::matches(attribute, [glob]),
            _ => Condition::constant(glob_matches(glob, known)),
        };
        // A resource with no name has to be told from others by its kind.
        let kind = if resource.plural == ANY { ANY } else { &resource.kind };
        Ok(Condition::all([
            part(Attribute::ApiGroup, &self.group, &resource.group),
            part(Attribute::ApiVersion, &self.version, &resource.version),
            part(Attribute::Kind, &self.kind, &resource.kind),
            part(Attribute::Kind, &resource.kind, kind),
        ]))
    }

    /// The resources that this entry stands for. A plural is never guessed: for an unknown kind,
    /// the webhook takes every resource of the group, and a match condition picks the kind.
    pub fn resources(&self, kinds: &Catalog) -> Vec<Resource> {
        let [group, version, kind] =
            [&self.group, &self.version, &self.kind].map(|it| if is_glob(it) { ANY } else { it });
        let known =
            kinds.iter().filter(|it| it.kind == kind && [ANY, &it.group].contains(&&*self.group));
        let known = Vec::from_iter(known.map(|it| {
            let version = if version == ANY { &it.version } else { version };
            let resource = Resource::new(&it.group, version, &it.plural, kind);
            Resource { is_namespaced: Some(it.is_namespaced), ..resource }
        }));
        if known.is_empty() { vec![Resource::new(group, version, ANY, kind)] } else { known }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_stands_for_known_resources_or_for_a_wildcard() {
        let cases = [
            ("Pod", ["", "v1", "pods", "Pod"]),
            ("apps/v1beta2/Deployment", ["apps", "v1beta2", "deployments", "Deployment"]),
            ("example.com/v1/Pod", ["example.com", "v1", ANY, "Pod"]),
            ("v1/Cron*", [ANY, "v1", ANY, ANY]),
        ];
        for (text, expected) in cases {
            let selector = KindSelector::try_from(text.to_owned()).unwrap();
            let [resource] = &selector.resources(&Catalog::default())[..] else { panic!("{text}") };
            assert_eq!(
                [&resource.group, &resource.version, &resource.plural, &resource.kind],
                expected
            );
        }
    }

    #[test]
    fn a_subresource_is_told_from_a_kind() {
        for text in ["Pod/exec", "Pod.exec", "v1/Pod/exec", "*/exec"] {
            assert_eq!(KindSelector::try_from(text.to_owned()).unwrap().subresource, "exec");
        }
    }
}

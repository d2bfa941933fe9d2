//! Puts grants and requirements into a reviewer's words.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use picket::pod_security::{Control, Entry};
use picket::{Operator, Requirement};

use super::grants::{Grant, UNSET, VALUES, WRITABLE};
use super::patterns::AllOf;

/// Such as "Pods of image fluent-bit in logs may mount /var/log, read-only". It holds at any level.
pub fn describe(entry: Entry<'_>) -> String {
    let mut deeds = BTreeMap::<_, BTreeSet<_>>::new();
    for grant in Grant::of_entry(entry, &entry.exception.control.all_fields().collect_vec(), false)
    {
        let own = grant.axes[VALUES].iter().map(|value| deed(&grant, value));
        deeds.entry(subject(&grant)).or_default().extend(own);
    }
    let sentences =
        deeds.iter().map(|(who, deeds)| format!("{who} may {}", deeds.iter().join(" and ")));
    sentences.pad_using(1, |_| "nothing".into()).join("; ")
}

/// The alternatives, unless one of them is anything at all.
fn limited_to(alternatives: &[AllOf]) -> Option<String> {
    (!alternatives.contains(&AllOf::ANY)).then(|| alternatives.iter().join(" or "))
}

pub(super) fn namespaces(alternatives: &[AllOf]) -> String {
    limited_to(alternatives).unwrap_or("any namespace".into())
}

/// Such as "Pods of image fluent-bit in logs".
pub(super) fn subject(Grant { field: (.., is_pods), axes }: &Grant) -> String {
    let [within, images, _, containers, senders, places, _] = axes;
    let images = limited_to(images).map_or("any image".into(), |it| format!("image {it}"));
    let mut words = format!("Pods of {images} in {}", namespaces(within));
    let kind = limited_to(places).filter(|_| !is_pods && places.len() < 3).map(|it| it + " ");
    let name = limited_to(containers).map(|it| format!(" named {it}"));
    let has_clause = kind.is_some() || name.is_some();
    if has_clause {
        words.extend([", in ", &kind.unwrap_or_default(), "containers", &name.unwrap_or_default()]);
    }
    match limited_to(senders) {
        Some(senders) => format!("{words}, when sent by {senders},"),
        None if has_clause => words + ",",
        None => words,
    }
}

/// What a grant lets a pod do with one of its values, such as "mount /var/log, read-only".
pub(super) fn deed(grant: &Grant, value: &AllOf) -> String {
    let Grant { field: (control, field, _), axes: [.., mounts] } = grant;
    let (field, value) = (field.trim_start_matches("securityContext."), value.to_string());
    let named = |what: &str| match &*value {
        "*" => format!("any {what}"),
        _ => format!("the {what} {value}"),
    };
    match (control, field) {
        (Control::HostPathVolumes, _) => {
            let how = if mounts.contains(&AllOf::glob(WRITABLE)) { WRITABLE } else { "read-only" };
            let also = if mounts.len() > 1 { " or not" } else { "" };
            let path = if value == "*" { "any host path" } else { &value };
            format!("mount {path}, {how}{also}")
        }
        (_, "capabilities.drop") => "keep their capabilities, without dropping ALL".into(),
        (Control::Capabilities, _) => format!("add {}", named("capability")),
        (Control::HostPorts, _) => format!("bind {}", named("host port")),
        (Control::Sysctls, _) => format!("set {}", named("sysctl")),
        (Control::RestrictedVolumes, _) => format!("use volumes of {}", named("type")),
        (Control::Privileged, _) => "run privileged".into(),
        (Control::RunAsUser, _) => "run as user 0".into(),
        (_, "hostNetwork") => "use the node's network (hostNetwork)".into(),
        (_, "hostPID") => "see the node's processes (hostPID)".into(),
        (_, "metadata.annotations") => format!("ask for {} by annotation", named(control.name())),
        _ if value == UNSET => format!("leave {field} unset"),
        _ if value == "*" => format!("set {field} to anything"),
        _ => format!("set {field} to {value}"),
    }
}

/// As kubectl writes it in a selector.
pub(super) fn requirement(Requirement { key, operator, values }: &Requirement) -> String {
    match operator {
        Operator::In => format!("{key} in ({})", values.join(",")),
        Operator::NotIn => format!("{key} notin ({})", values.join(",")),
        Operator::Exists => key.clone(),
        Operator::DoesNotExist => format!("!{key}"),
    }
}

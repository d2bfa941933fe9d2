//! The fields of a security context that no control judges, because they are newer than the rules or
//! stand in the wrong place. Kubernetes ignores them, so they never deny.

use std::fmt;

use super::context::SecurityContext;
use super::pod::Container;
use super::templates::Template;
use crate::quote::shorten;
use crate::verdict::LONGEST_WARNING;
use crate::{FieldPath, path};

const MOST_WARNINGS: usize = 4;

/// A field of a security context that has no effect. It is shown as a warning.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct IgnoredField {
    /// Its full path in the object.
    pub path: FieldPath,
    /// Where it would have an effect: `the pod` or `a container`. `None` if it is unknown.
    pub belongs_on: Option<&'static str>,
}

impl IgnoredField {
    /// Whether it is a known field in the wrong place.
    pub fn is_misplaced(&self) -> bool {
        self.belongs_on.is_some()
    }
}

impl fmt::Display for IgnoredField {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let problem = match self.belongs_on {
            Some(place) => format!("is misplaced, and has no effect: it belongs on {place}"),
            None => "is unknown to Picket, and was not judged".to_owned(),
        };
        let mut path = self.path.to_string();
        shorten(&mut path, LONGEST_WARNING - problem.len() - 1);
        write!(formatter, "{path} {problem}")
    }
}

/// One warning for each of the first few fields, and then a count of the others.
pub(super) fn warnings(fields: &[IgnoredField]) -> Vec<String> {
    let mut warnings = Vec::from_iter(fields.iter().take(MOST_WARNINGS).map(ToString::to_string));
    if let left_out @ 1.. = fields.len() - warnings.len() {
        warnings.push(format!("unknown or misplaced fields left out: {left_out}"));
    }
    warnings
}

/// Such fields of one pod, the pod's own first.
pub(super) fn fields(template: &Template<'_>) -> Vec<IgnoredField> {
    let (mut fields, spec) = (Vec::new(), template.pod.spec());
    let mut visit = |container: Option<Container<'_>>, context: &SecurityContext<'_>| {
        each_field(context, container.is_none(), |keys, belongs_on| {
            let holder =
                container.map_or(path!["spec"], |it| path!["spec", it.list_key(), it.index]);
            let context = template.field_path().join(&holder).key("securityContext");
            let path = keys.iter().fold(context, |path, key| path.key(key));
            fields.push(IgnoredField { path, belongs_on });
        });
    };
    spec.security_context.iter().for_each(|context| visit(None, context));
    for container in spec.all_containers() {
        container.context().into_iter().for_each(|context| visit(Some(container), context));
    }
    fields
}

/// Gives `report` the keys that lead to each such field, and where it belongs.
fn each_field(
    context: &SecurityContext<'_>,
    is_of_pod: bool,
    mut report: impl FnMut(&[&str], Option<&'static str>),
) {
    let mut report_if = |is_set: bool, key: &str, place: &'static str| {
        if is_set {
            report(&[key], Some(place));
        }
    };
    if is_of_pod {
        let mut check = |key: &str, is_set: bool| report_if(is_set, key, "a container");
        check("allowPrivilegeEscalation", context.allow_privilege_escalation.is_some());
        check("capabilities", context.capabilities.is_some());
        check("privileged", context.privileged.is_some());
        check("procMount", context.proc_mount.is_some());
        check("readOnlyRootFilesystem", context.read_only_root_filesystem.is_some());
    } else {
        let mut check = |key: &str, is_set: bool| report_if(is_set, key, "the pod");
        check("fsGroup", context.fs_group.is_some());
        check("fsGroupChangePolicy", context.fs_group_change_policy.is_some());
        check("seLinuxChangePolicy", context.se_linux_change_policy.is_some());
        check("supplementalGroups", context.supplemental_groups.is_some());
        check("supplementalGroupsPolicy", context.supplemental_groups_policy.is_some());
        check("sysctls", !context.sysctls.is_empty());
    }
    context.unknown.iter().for_each(|key| report(&[key], None));
    for (parent, keys) in [
        ("appArmorProfile", context.app_armor_profile.as_ref().map(|it| &it.unknown)),
        ("capabilities", context.capabilities.as_ref().map(|it| &it.unknown)),
        ("seLinuxOptions", context.se_linux_options.as_ref().map(|it| &it.unknown)),
        ("seccompProfile", context.seccomp_profile.as_ref().map(|it| &it.unknown)),
        ("windowsOptions", context.windows_options.as_ref().map(|it| &it.unknown)),
    ] {
        keys.into_iter().flatten().for_each(|key| report(&[parent, key], None));
    }
}

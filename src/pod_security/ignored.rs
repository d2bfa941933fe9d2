//! The fields of a security context that no control judges, because they are newer than the rules or
//! stand in the wrong place. Kubernetes ignores them, so they never deny.

use std::fmt;

use super::pod::Container;
use super::templates::Template;
use crate::quote::shortened;
use crate::verdict::LONGEST_WARNING;
use crate::{FieldPath, path};

const MOST_WARNINGS: usize = 4;

/// The controls read four more that only a container has, and one that only a pod has.
const ONLY_ON_CONTAINERS: &str = "readOnlyRootFilesystem";
const ONLY_ON_PODS: [&str; 5] = [
    "fsGroup",
    "fsGroupChangePolicy",
    "seLinuxChangePolicy",
    "supplementalGroups",
    "supplementalGroupsPolicy",
];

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
        let path = shortened(self.path.to_string(), LONGEST_WARNING - problem.len() - 1);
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
    let mut fields = Vec::new();
    for (container, context) in template.pod.spec().contexts() {
        let mut report = |field: FieldPath, belongs_on| {
            let holder = FieldPath(Container::steps(container).map(Into::into).collect());
            let path = template.path.join(&holder).key("securityContext").join(&field);
            fields.push(IgnoredField { path, belongs_on });
        };
        let (pods, containers) = (Some("the pod"), Some("a container"));
        let read = [
            context.allow_privilege_escalation.map(|_| ("allowPrivilegeEscalation", containers)),
            context.capabilities.as_ref().map(|_| ("capabilities", containers)),
            context.privileged.map(|_| ("privileged", containers)),
            context.proc_mount.as_ref().map(|_| ("procMount", containers)),
            context.sysctls.first().map(|_| ("sysctls", pods)),
        ];
        let others = context.others.iter().map(|key| match &**key {
            ONLY_ON_CONTAINERS => (ONLY_ON_CONTAINERS, containers),
            key => (key, pods.filter(|_| ONLY_ON_PODS.contains(&key))),
        });
        for (key, belongs_on) in read.into_iter().flatten().chain(others) {
            if belongs_on != if container.is_some() { containers } else { pods } {
                report(path![key], belongs_on);
            }
        }
        for (parent, keys) in [
            ("appArmorProfile", context.app_armor_profile.as_ref().map(|it| &it.others)),
            ("capabilities", context.capabilities.as_ref().map(|it| &it.others)),
            ("seLinuxOptions", context.se_linux_options.as_ref().map(|it| &it.others)),
            ("seccompProfile", context.seccomp_profile.as_ref().map(|it| &it.others)),
            ("windowsOptions", context.windows_options.as_ref().map(|it| &it.others)),
        ] {
            keys.into_iter().flatten().for_each(|key| report(path![parent, &**key], None));
        }
    }
    fields
}

//! Decides for which images it is safe to require a user other than root.

mod registry;

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use picket::pod_security::allowed::USER_NAMESPACE_SPARED_SINCE;
use picket::pod_security::{Control, FixClass, Platform, USER_NAMESPACE_ADVICE};
use picket::quote::printable;
use picket_check::fix::Plan;
use picket_check::{Judged, Objection, Policies};

use registry::ImageConfig;

const LONGEST_USER: usize = 64;

/// What the registry says of an image's user, on the platforms that a pod may run on.
enum User {
    /// The kubelet would start it with `runAsNonRoot`.
    NotRoot,
    /// It is root on Linux. The text says so, and what to do.
    Root(String),
    /// The kubelet would refuse it for another reason. The text says why, and what to do.
    Unfit(String),
    /// The text says why the image could not be read.
    Unknown(String),
}

/// What is known of the users of some images.
pub struct Images<'r> {
    users: BTreeMap<(&'r str, &'r Platform), User>,
    is_inspected: bool,
    assumes_non_root: bool,
}

impl<'r> Images<'r> {
    /// Opens connections only if `is_inspected`, and only for images on which a fix depends.
    pub fn new(
        objects: impl Iterator<Item = &'r Judged>,
        is_inspected: bool,
        assumes_non_root: bool,
    ) -> anyhow::Result<Self> {
        let mut users = BTreeMap::new();
        if is_inspected {
            let answers = objects.flat_map(|it| it.judgement.of_policies());
            let findings = answers.flat_map(|it| &it.objections).filter(|it| depends_on_image(it));
            let uses = BTreeSet::from_iter(findings.filter_map(key));
            let images = uses.iter().map(|(image, _)| *image).dedup().collect_vec();
            let configs = BTreeMap::from_iter(images.iter().zip(registry::configs(&images)?));
            users.extend(uses.into_iter().map(|(image, platform)| match &configs[&image] {
                Ok(configs) => ((image, platform), user(configs, platform)),
                Err(why) => ((image, platform), User::Unknown(why.clone())),
            }));
        }
        Ok(Self { users, is_inspected, assumes_non_root })
    }

    /// Whether nothing about its image speaks against the fix for `finding`.
    pub fn allow_fix(&self, finding: &Objection) -> bool {
        !depends_on_image(finding)
            || match key(finding).and_then(|key| self.users.get(&key)) {
                Some(User::NotRoot) => true,
                Some(User::Root(_) | User::Unfit(_)) => false,
                Some(User::Unknown(_)) | None => self.assumes_non_root,
            }
    }

    /// A sentence about each inspected image that is not known to run as another user than root.
    pub fn problems(&self) -> BTreeSet<String> {
        let problems = self.users.iter().filter_map(|((image, _), user)| match user {
            User::NotRoot => None,
            User::Root(why) | User::Unfit(why) => Some(format!("{image} {why}")),
            User::Unknown(why) if self.assumes_non_root => {
                Some(format!("{image} is assumed not to run as root; it could not be read: {why}"))
            }
            User::Unknown(why) => Some(format!("{image} could not be read: {why}")),
        });
        problems.collect()
    }

    /// Whether running as root is all that `plan` leaves, and `hostUsers: false` would allow that.
    pub fn suit_user_namespace(&self, plan: &Plan<'_>, policies: &Policies) -> bool {
        let answers = plan.judged.judgement.of_policies();
        let mut left = answers.clone().flat_map(|it| &it.objections).filter(|it| !plan.removes(it));
        let is_root = |it: &Objection| match key(it).and_then(|key| self.users.get(&key)) {
            Some(User::Root(_)) if it.control == Control::RunAsNonRoot => true,
            _ => it.remedy == USER_NAMESPACE_ADVICE,
        };
        // For root, capabilities are never dropped without a person's word.
        let comes_with_root = |it: &Objection| {
            matches!(it.control, Control::RunAsNonRoot | Control::RunAsUser)
                || it.control == Control::Capabilities && it.value.is_none()
        };
        let mut versions = policies.pod_security().map(|(_, it)| it.profile().version.minor());
        left.clone().any(is_root)
            && left.all(comes_with_root)
            && versions.all(|minor| minor >= USER_NAMESPACE_SPARED_SINCE)
            // The API server refuses the two together.
            && answers.flat_map(|it| &it.excused).all(|it| it.control != Control::HostNamespaces)
    }

    /// What to do about the fixes that depend on an image and were not made.
    pub fn advice(&self) -> &'static str {
        let has_flag = self.is_inspected || self.assumes_non_root;
        if has_flag { "see above" } else { "try --inspect-images" }
    }
}

fn depends_on_image(finding: &Objection) -> bool {
    finding.fix.as_ref().is_some_and(|fix| fix.class == FixClass::DependsOnImage)
}

fn key(finding: &Objection) -> Option<(&str, &Platform)> {
    Some((finding.image.as_deref()?, &finding.platform))
}

fn user(configs: &[ImageConfig], platform: &Platform) -> User {
    let is_same_everywhere = configs.iter().map(|it| &it.user).all_equal();
    let usable = configs.iter().filter(|it| platform.allows(&it.os, &it.architecture));
    let users = usable.map(|it| match is_same_everywhere {
        true => as_kubelet(it, ""),
        false => as_kubelet(it, &format!(" on {}/{}", it.os, it.architecture)),
    });
    let worst = users.find_or_first(|user| !matches!(user, User::NotRoot));
    worst.unwrap_or(User::Unknown("it has no platform that the pod may run on".into()))
}

/// The kubelet's check of `runAsNonRoot`, which ignores the group. `on` names the platform.
fn as_kubelet(config: &ImageConfig, on: &str) -> User {
    const FOR_ROOT: &str =
        "set runAsUser to a number that it works with, use a non-root image, or add an exception";
    const FOR_NAME: &str =
        "the kubelet cannot tell that a name is not root, so set runAsUser to that user's number";
    const FOR_WINDOWS: &str = "set windowsOptions.runAsUserName to a user that it works with";
    let user = config.user.split(':').next().unwrap_or_default();
    let unfit = |advice: &str| {
        User::Unfit(format!("runs as \"{}\"{on}; {advice}", printable(user, LONGEST_USER)))
    };
    if config.os == "windows" {
        let is_administrator = user.eq_ignore_ascii_case("ContainerAdministrator");
        return if is_administrator { unfit(FOR_WINDOWS) } else { User::NotRoot };
    }
    match (user, user.parse::<i64>().map(i32::try_from)) {
        ("", _) => User::Root(format!("names no user, so it runs as root{on}; {FOR_ROOT}")),
        ("root", _) | (_, Ok(Ok(0))) => User::Root(format!("runs as root{on}; {FOR_ROOT}")),
        (_, Ok(Ok(1..))) => User::NotRoot,
        (_, Ok(_)) => unfit("the kubelet takes only 1 to 2147483647, so set runAsUser"),
        (_, Err(_)) => unfit(FOR_NAME),
    }
}

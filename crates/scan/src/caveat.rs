//! What a user should know although it denies nothing.

use serde::Serialize;

/// Something to look into before relying on a scan. All but the last two keep a namespace from being
/// called ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
#[allow(missing_docs, reason = "`message` says what each is")]
pub enum Caveat {
    CrashingPods,
    OldPods,
    FinishedPods,
    WarnedPods,
    NoPods,
    BeyondBaseline,
    UnservedKind,
    SkippedByWebhook,
    NoWebhook,
    LeftoverPolicy,
}

impl Caveat {
    /// A sentence that leads up to a list of what the caveat is about.
    pub fn message(self) -> &'static str {
        match self {
            Self::CrashingPods => {
                "pod-defaults has changed these pods, and they keep crashing or cannot start"
            }
            Self::OldPods => {
                "a rollout is under way, and old pods that would be denied are on their way out, in"
            }
            Self::FinishedPods => "finished Pods or Jobs would be denied if they ran again, in",
            Self::WarnedPods => "these would be denied without warnNamespaces",
            Self::NoPods => "these have no Pod now, and their next one may be denied",
            Self::BeyondBaseline => {
                "an exception goes beyond baseline where no Pod Security label is set, so the \
                 cluster's own default may still refuse"
            }
            Self::UnservedKind => "the cluster does not serve these kinds of the workloads setting",
            Self::SkippedByWebhook => "the live webhook skips a namespace that its policy selects",
            Self::NoWebhook => "these policies have no webhook, so nothing enforces them",
            Self::LeftoverPolicy => {
                "these policies still protect beside a twin in monitor mode; if one is left over, as \
                 when Argo CD does not prune, delete it"
            }
        }
    }
}

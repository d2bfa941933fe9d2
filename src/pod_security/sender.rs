//! Whether the sender of a request may use a set that has `deployers`.

use std::cell::OnceCell;

use super::rating::{Rated, Rating, Standing};
use crate::quote::{go_quoted, printable, shortened};
use crate::sorted::distinct;
use crate::verdict::LONGEST_WARNING;
use crate::{Cluster, User};

const MOST_SETS_NAMED: usize = 2;
/// The API server lets this group do anything, without asking an authorizer.
const MASTERS: &str = "system:masters";
/// The user of every controller, unless the controller manager gives each a service account.
const CONTROLLER_MANAGER: &str = "system:kube-controller-manager";
const SYSTEM_ACCOUNT: &str = "system:serviceaccount:kube-system:";
/// The accounts that create Pods, ReplicaSets and Jobs from templates.
const WORKLOAD_CONTROLLERS: [&str; 7] = [
    "cronjob-controller",
    "daemon-set-controller",
    "deployment-controller",
    "job-controller",
    "replicaset-controller",
    "replication-controller",
    "statefulset-controller",
];

/// Whether this user creates only what was judged before. Owner references prove nothing, since
/// anybody can write them.
pub(super) fn repeats_judged(user: &User<'_>) -> bool {
    // Whoever reaches the API server is in a group, be it `system:unauthenticated`.
    let is_audit_scanner = user.username.is_empty() && user.groups.is_empty();
    let account = user.username.strip_prefix(SYSTEM_ACCOUNT);
    is_audit_scanner
        || *user.username == *CONTROLLER_MANAGER
        || account.is_some_and(|name| WORKLOAD_CONTROLLERS.contains(&name))
}

/// Gives the standing `refused` to the findings that are excused only for other senders, and says why.
/// The cluster is asked at most once, and only as a last resort.
pub(super) fn withhold(
    rating: &mut Rating<'_>,
    user: &User<'_>,
    cluster: &dyn Cluster,
    refused: Standing,
) -> Vec<String> {
    let answer = OnceCell::new();
    let is_administrator = || {
        user.groups.contains(&MASTERS.into())
            || *answer.get_or_init(|| cluster.is_administrator(user)) == Ok(true)
    };
    for finding in rating.findings.iter_mut().filter(|it| it.is_excusable()) {
        let entries = || finding.entries.iter().copied();
        let named = entries().find(|it| it.deployers().is_none_or(|it| it.names(user)));
        let of_administrators =
            entries().find(|it| it.deployers().is_some_and(|it| it.administrators));
        match named.or_else(|| of_administrators.filter(|_| is_administrator())) {
            Some(entry) => finding.entries = vec![entry],
            None => finding.standing = refused,
        }
    }
    let sets =
        distinct(rating.findings.iter().filter(|it| it.standing == refused).filter_map(Rated::set));
    let mut reasons =
        Vec::from_iter(sets.iter().take(MOST_SETS_NAMED).flat_map(|it| refusal(it, user)));
    if let (Some(Err(reason)), false) = (answer.get(), sets.is_empty()) {
        let doubt = format!("cannot tell whether the requester is an administrator: {reason}");
        reasons.push(printable(&doubt, LONGEST_WARNING));
    }
    reasons
}

/// Why `user` may not use a set, and the line that would let them. Each fits a warning.
pub(super) fn refusal(set: &str, user: &User<'_>) -> [String; 2] {
    let (set, user) = (go_quoted(set), go_quoted(&user.username));
    let sentences = [
        format!("only the deployers of set {set} may use it, and {user} is not one"),
        format!("to allow that, add to the deployers of set {set}: users: [{user}]"),
    ];
    sentences.map(|text| shortened(text, LONGEST_WARNING))
}

//! No upgrade admits what both the old and the new values deny, however slow Kubewarden is.

use std::time::Duration;

use picket_testkit::cluster::Cluster;
use xtask::webhooks::{Controller, Delays};

use crate::fixture::{Outcome, deploy, installed, plain_pod};

const QUICK: Delays = Delays { reaction: Duration::ZERO, rollout: Duration::ZERO };
const ROLLING: Delays = Delays { rollout: Duration::MAX, ..QUICK };
const GAP: &str = "would leave a gap in enforcement";

const PROTECT: &str = "podSecurity: {mode: protect}\n";
const LEGACY: &str = "additional: {legacy: {
    namespaceSelector: {matchLabels: {level: baseline}}, settings: {level: baseline}}}";
const NOT_LEGACY: &str =
    "namespaceSelector: {matchExpressions: [{key: level, operator: NotIn, values: [baseline]}]}";
const PILOT: &str =
    "additional: {pilot: {mode: protect, namespaceSelector: {matchLabels: {level: baseline}}}}";

struct Release {
    controller: Controller,
    cluster: Cluster,
}

impl Release {
    fn install(values: &str) -> Self {
        let cluster = Cluster::start();
        cluster.create_namespace("legacy", &[("level", "baseline")]);
        let controller = Controller::start(&cluster, &["default", "reserved"]);
        deploy(&cluster, values).ok();
        let release = Self { controller, cluster };
        release.finish_rollouts();
        release
    }

    /// Upgrades, and stops at the moment before the policy servers have rolled.
    #[track_caller]
    fn upgrade(&self, values: &str) -> Outcome {
        self.controller.set_delays(ROLLING);
        let outcome = deploy(&self.cluster, values);
        self.controller.wait_until_idle();
        self.assert_enforced();
        outcome
    }

    #[track_caller]
    fn finish_rollouts(&self) {
        self.controller.set_delays(QUICK);
        self.controller.wait_until_idle();
        self.assert_enforced();
    }

    #[track_caller]
    fn assert_enforced(&self) {
        let mut pod = plain_pod("web");
        pod["spec"]["hostPID"] = true.into();
        let response = self.cluster.dry_run("legacy", &pod);
        assert!(response.message().contains("host namespaces"), "{:?}", response.message());
    }

    /// The change is refused at once and during the first step's rollout, and then goes through.
    #[track_caller]
    fn takes_two_steps(&self, first: &str, second: &str, reason: &str) {
        self.upgrade(second).fails_with(GAP).fails_with(reason);
        self.upgrade(first).ok();
        self.upgrade(second).fails_with(GAP).fails_with("--for condition=PolicyActive");
        self.finish_rollouts();
        self.upgrade(second).ok();
        self.finish_rollouts();
    }

    fn policies(&self) -> Vec<String> {
        let policies = installed(&self.cluster);
        policies.iter().map(|policy| policy["metadata"]["name"].as_str().unwrap().into()).collect()
    }
}

#[test]
fn moving_to_another_server_keeps_the_old_policy_until_the_new_one_acts() {
    let release = Release::install(PROTECT);
    let mistyped = format!("{PROTECT}policyServer: resreved\n");
    release.upgrade(&format!("{mistyped}previousPolicyServer: default")).ok();
    release.finish_rollouts();
    release.upgrade(&mistyped).fails_with("before picket-pod-security-protect-on-resreved");

    let moved = format!("{PROTECT}policyServer: reserved\n");
    let on_both = format!("{moved}previousPolicyServer: default");
    release.takes_two_steps(&on_both, &moved, "set previousPolicyServer=default");
    assert_eq!(release.policies(), ["picket-pod-security-protect-on-reserved"]);
}

#[test]
fn namespaces_change_hands_between_policies_in_two_steps() {
    let protect = |keys: &[&str]| format!("podSecurity: {{mode: protect, {}}}", keys.join(", "));
    let release = Release::install(&format!("podSecurity: {{{PILOT}}}"));
    release.takes_two_steps(&protect(&[PILOT]), PROTECT, "pilot-protect would be removed");

    let several = protect(&[NOT_LEGACY, LEGACY]);
    release.takes_two_steps(
        &protect(&[LEGACY]),
        &several,
        "pod-security-protect would be narrowed",
    );

    // A change that all policies share hands nothing over.
    release.upgrade(&protect(&[NOT_LEGACY, LEGACY, "extraSystemNamespaces: [cni]"])).ok();
    release.upgrade(&format!("{several}\ntag: v9.9.9")).ok();
    release.finish_rollouts();

    // Here the successor is an edit, through which its `policyStatus` stays active.
    let widened = format!("{}\ntag: v9.9.10", protect(&[LEGACY]));
    let alone = format!("{PROTECT}tag: v9.9.10");
    release.takes_two_steps(&widened, &alone, "legacy-protect would be removed");
    assert_eq!(release.policies(), ["picket-pod-security-protect"]);
}

#[test]
fn guards_move_in_two_steps_and_monitor_mode_works_in_an_outage() {
    let values = |mode: &str, guard: &str| {
        format!("podSecurity: {{mode: {mode}, {PILOT}}}\ndeleteGuard: {{enabled: true, {guard}}}")
    };
    let release = Release::install(&values("protect", ""));
    release.takes_two_steps(
        &values("protect", "policyServer: reserved, previousPolicyServer: default"),
        &values("protect", "policyServer: reserved"),
        "picket-delete-guard-protect would be removed",
    );

    release.controller.stop_server("default");
    release.controller.wait_until_idle();
    deploy(&release.cluster, &values("monitor", "policyServer: reserved")).ok();
    release.controller.wait_until_idle();
    release.cluster.dry_run("default", &plain_pod("web")).ok();
}

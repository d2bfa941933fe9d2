//! Merged policies are run as the real module, on a pod for each violation.

use std::collections::BTreeSet;

use picket::pod_security::Level;
use picket::{Module, Operation, Request};
use picket_deploy::Mode;
use picket_testkit::{admission, pods};
use picket_yaml::objects::Object;
use serde_json::{Value, json};

use super::published::{STOCK_RULES, StockRule, digests};
use super::violation::Violation::{self, *};
use super::violation::found_at;
use super::{Excuse, Reach, groups, merge};
use crate::draft::pod_security::drafts;
use crate::fields::without_empty;
use crate::request::{Condition, Patterns, Resource};

const NAMESPACES: [&str; 3] = ["a", "ab", "b"];

/// A pod that has `violation` and no other.
fn pod(violation: Violation) -> Value {
    let container = |context: Value| json!({"securityContext": context});
    let spec = |spec: Value| (json!({"spec": spec}), json!({}));
    let own = |context: Value| (json!({}), container(context));
    let port = |port: u16| (json!({}), json!({"ports": [{"containerPort": 1, "hostPort": port}]}));
    let sysctl = |name: &str| spec(container(json!({"sysctls": [{"name": name, "value": "1"}]})));
    let (in_pod, in_container) = match violation {
        AppArmorAnnotation => {
            let annotations =
                json!({"container.apparmor.security.beta.kubernetes.io/app": "unconfined"});
            (json!({"metadata": {"annotations": annotations}}), json!({}))
        }
        AppArmorField => own(json!({"appArmorProfile": {"type": "Unconfined"}})),
        AddedCapability => own(json!({"capabilities": {"add": ["NET_RAW"]}})),
        AddedDefaultCapability => own(json!({"capabilities": {"add": ["CHOWN"]}})),
        MissingDropAll => own(json!({"capabilities": null})),
        HostNamespace => spec(json!({"hostIPC": true})),
        HostPath => spec(json!({"volumes": [{"name": "a", "hostPath": {"path": "/"}}]})),
        HostPort => port(500),
        HostPortFrom5000To6000 => port(5500),
        ContainerHostProcess => own(json!({"windowsOptions": {"hostProcess": true}})),
        PodHostProcess => spec(container(json!({"windowsOptions": {"hostProcess": true}}))),
        Privileged => own(json!({"privileged": true})),
        PrivilegeEscalation => own(json!({"allowPrivilegeEscalation": null})),
        ProcMount => own(json!({"procMount": "Unmasked"})),
        RootAllowed => spec(container(json!({"runAsNonRoot": null}))),
        RootUser => own(json!({"runAsUser": 0})),
        SeccompUnconfined => own(json!({"seccompProfile": {"type": "Unconfined"}})),
        SeccompUnset => spec(container(json!({"seccompProfile": null}))),
        SeLinuxType => own(json!({"seLinuxOptions": {"type": "spc_t"}})),
        SeLinuxEngineType => own(json!({"seLinuxOptions": {"type": "container_engine_t"}})),
        SeLinuxUserOrRole => own(json!({"seLinuxOptions": {"user": "u", "role": "r"}})),
        Sysctl => sysctl("net.ipv4.tcp_rmem"),
        SysctlSafeByV129 => sysctl("net.ipv4.tcp_fin_timeout"),
        VolumeType => spec(json!({"volumes": [{"name": "a", "nfs": {}}]})),
    };
    let mut pod = admission::with(pods::compliant(), in_pod);
    let first = &mut pod["spec"]["containers"][0];
    *first = admission::with(first.take(), in_container);
    pod
}

/// A protecting rule for some namespaces. It leaves out some itself, and others by an exception.
fn install<'o>(
    rule: &'static StockRule,
    [only, excluded, excepted]: &[Patterns; 3],
    object: &'o Object,
) -> Vec<Reach<'o>> {
    let within = |names: &Patterns| Condition::within(names.iter());
    let call = Resource::new("", "v1", "pods", "Pod").call(Operation::Create);
    let drafts = drafts([(call, !within(excluded))], &[(Mode::Protect, within(only))]);
    let excuses = [Excuse { object, condition: within(excepted), review_by: None }];
    let (options, updates, mut changes) = Default::default();
    rule.reaches(&options, drafts, &excuses, &updates, &mut changes)
}

#[test]
fn a_violation_is_denied_just_where_one_of_its_rules_applies() {
    let value = json!({"kind": "PolicyException", "metadata": {"name": "e"}});
    let exception = Object { value, place: String::new() };
    let violations = found_at(Level::Restricted).into_iter();
    let probes = violations.flat_map(|violation| {
        NAMESPACES.map(|namespace| {
            let place = json!({"namespace": namespace});
            (
                violation,
                namespace,
                admission::with(admission::create(&pod(violation)), place).to_string(),
            )
        })
    });
    let probes = Vec::from_iter(probes);
    let mut rng = fastrand::Rng::with_seed(1);
    // Each rule alone, and then ever more of them together.
    let alone = STOCK_RULES.iter().map(|rule| vec![rule]);
    let together =
        Vec::from_iter((2..STOCK_RULES.len()).map(|size| rng.choose_multiple(STOCK_RULES, size)));
    for rules in alone.chain(together) {
        let mut scope = || {
            let only = rng.choice([&["*"][..], &["*"], &["a*"], &["a"], &["a", "b"], &["ab", "b"]]);
            let mut some = || {
                let size = rng.usize(..3);
                Patterns::from_iter(
                    rng.choose_multiple(["a", "ab", "b", "a*", "*b", "x", "y*"], size),
                )
            };
            [Patterns::from_iter(only.unwrap()), some(), some()]
        };
        let rules = Vec::from_iter(rules.into_iter().map(|rule| (rule, scope())));
        let reaches = rules.iter().flat_map(|(rule, waived)| install(rule, waived, &exception));
        let groups = groups(reaches.enumerate().collect());
        let modules = Vec::from_iter(groups.iter().map(|(_, group)| {
            let (_, draft, _) = merge(group);
            let settings = without_empty(draft.settings).to_string();
            (Module::PodSecurity.configure(&settings).unwrap(), draft.condition)
        }));
        for (violation, namespace, request) in &probes {
            let expected = rules.iter().any(|(rule, scope)| {
                let is_in = scope.each_ref().map(|names| names.matches(namespace));
                rule.denies.contains(violation) && is_in == [true, false, false]
            });
            let here = Condition::within([namespace]);
            let called = modules.iter().filter(|(_, it)| it.and(&here).can_hold());
            let mut verdicts =
                called.map(|(it, _)| it.review(Request::from_json(request).unwrap()));
            let denial = verdicts.find_map(|verdict| verdict.denial);
            let is_denied = denial.as_ref().map(|it| it.starts_with("violates PodSecurity"));
            assert_eq!(
                is_denied,
                expected.then_some(true),
                "{violation:?} in {namespace}: {rules:?}"
            );
        }
    }
}

#[test]
fn each_digest_stands_for_one_rule() {
    let (distinct, names): (BTreeSet<_>, BTreeSet<_>) = digests().unzip();
    assert_eq!(distinct.len(), digests().count());
    assert_eq!(names, STOCK_RULES.iter().map(|rule| rule.name).collect());
    assert_eq!(names.len(), STOCK_RULES.len());
}

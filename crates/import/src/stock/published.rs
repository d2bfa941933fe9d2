//! The digests of Kyverno's published Pod Security rules, and what each rule denies.
//!
//! They cover the library kyverno/policies from release-1.7 to release-1.17 and its main branch at
//! b9c4317, and the chart kyverno-policies from 2.2.0 to 3.9.0. Both are by the Kyverno authors.
//! To add a release, import it: the account gives the digest of each check that is new. Read that
//! check before you choose its row, since rules of one name differ in what they deny.

use super::violation::Violation::{self, *};
use crate::account::Effect::{self, Looser, Stricter};

/// Published checks that all deny the same.
#[derive(Debug)]
pub struct StockRule {
    pub(super) denies: &'static [Violation],
    /// Where pod-security's verdict on those violations differs.
    pub(super) differences: &'static [Difference],
    pub(super) digests: &'static [&'static str],
}

type Difference = (Effect, &'static str);

const EXACT_NAMES: Difference = (
    Stricter,
    "capabilities are compared exactly, so an empty name, a wildcard or lower case does not pass",
);
const ODD_LISTS: Difference =
    (Looser, "a list of capabilities may name an allowed one twice, and an `add` may be empty");
const OPTIONAL_DROP: Difference = (
    Looser,
    "a list of dropped capabilities may lack ALL; the rule asked for it only where there was a list",
);
const POD_ALLOWS_ROOT: Difference =
    (Stricter, "a pod's runAsNonRoot: false is denied even if every container overrides it");
const INHERITS_NON_ROOT: Difference =
    (Looser, "a container may inherit runAsNonRoot from its pod; the rule wanted it on each");
const POD_UNCONFINED: Difference =
    (Stricter, "a pod's Unconfined seccomp profile is denied even if every container overrides it");
const INHERITS_SECCOMP: Difference = (
    Looser,
    "a container may inherit its seccomp profile from its pod; the rule wanted it on each",
);
const EVERY_ANNOTATION: Difference =
    (Stricter, "every AppArmor annotation of a pod is checked; Kyverno checked only one");
const EMPTY_ANNOTATION: Difference = (Looser, "an AppArmor annotation may be empty");
const LOCALHOST_ANNOTATION: Difference = (
    Looser,
    "an AppArmor annotation may name a localhost/ profile; the rule took its own * literally",
);
const IMAGE_VOLUMES: Difference = (Looser, "image volumes are allowed, as in Kubernetes' standard");

const fn rule(
    denies: &'static [Violation],
    differences: &'static [Difference],
    digests: &'static [&'static str],
) -> StockRule {
    StockRule { denies, differences, digests }
}

#[rustfmt::skip]
pub(super) static STOCK_RULES: &[StockRule] = &[
    // disallow-capabilities
    rule(&[AddedCapability], &[], &[
        "4099ecce8fe659f70cdadc6b", "2219addcfe06fee696183755",
    ]),
    // disallow-capabilities, with looser comparison of names
    rule(&[AddedCapability], &[EXACT_NAMES], &[
        "3e2da24370a51de489e7743d", "0210ba46e181e3c4ec9b20e7", "a98b6594927f2b4a25e673cf",
    ]),
    // adding-capabilities-strict
    rule(&[AddedCapability, AddedDefaultCapability], &[EXACT_NAMES], &[
        "b284307f205314a0ef43aa82", "3af7d234b17c643a723efce1", "c9d460bf3c32ba6bf2ba369e",
    ]),
    // adding-capabilities-strict in CEL
    rule(&[AddedCapability, AddedDefaultCapability], &[ODD_LISTS], &[
        "73ce6a575fc7e25b59107285", "70f888ac2579f739a0c428fa",
    ]),
    // require-drop-all
    rule(&[MissingDropAll], &[EXACT_NAMES], &[
        "91199aa7c4586bbc20e500b2", "46a8850fe8451144114b645a", "a814c7a4f12206825b2dc4f0",
    ]),
    // require-drop-all in CEL
    rule(&[MissingDropAll], &[ODD_LISTS], &[
        "51f6cec56446456e4c05ced7", "2084351ffaae5171209160ad",
    ]),
    // disallow-capabilities-strict, as a ValidatingPolicy of the library
    rule(&[AddedCapability, AddedDefaultCapability, MissingDropAll], &[ODD_LISTS], &[
        "b36b699a8498d81ee294ae92",
    ]),
    // disallow-capabilities-strict, as a ValidatingPolicy of the chart
    rule(&[AddedCapability, AddedDefaultCapability], &[OPTIONAL_DROP], &[
        "4c96e40bc252835bd1e2a296",
    ]),
    // disallow-host-namespaces
    rule(&[HostNamespace], &[], &[
        "262fe14be79e06ea5edcc649", "807ac25bd884e6004c956305", "2ec1face2589c1e88adfe100",
        "74e0a0f9324762a4a9ec50ab", "2c1af05f75d4ebb19e8ae02e",
    ]),
    // disallow-host-path
    rule(&[HostPath], &[], &[
        "b14c890836043bb145923f50", "1a4afa99828ea26c45f1cd4a", "ea5b4a4a6cc8199ff8280daf",
        "95590bd98ad584ef2207a9e7", "21edaee4b0767ed70f22aec9",
    ]),
    // disallow-host-ports
    rule(&[HostPort, HostPortFrom5000To6000], &[], &[
        "34bd92a3e6e473aad85d2d25", "b2f55f6ff34a689f3fc265fd", "74becef9f776abbb08953acb",
        "cdc4f96f9f5bd45c0bf66e5f",
    ]),
    // disallow-host-ports-range
    rule(&[HostPort], &[], &[
        "a8c388239ea94f9447d7b780", "52672eaf61866bfaa7076235", "761873c8f47ae0cd8cc935b6",
        "396bd8f723e78e9c13dcf87a",
    ]),
    // disallow-host-process
    rule(&[ContainerHostProcess], &[], &[
        "5f9a059810b9184d4e8fb0c3", "c76ac509db372de83689fd48", "225a44080fa33ac0577a2f65",
        "2404272ecbeb8b54f4af4a2d", "9cb5b8e8d92a31bd0c4c391f",
    ]),
    // disallow-host-process, as a ValidatingPolicy of the chart
    rule(&[ContainerHostProcess, PodHostProcess], &[], &[
        "6c36ddf4aa0e3a9789b49008",
    ]),
    // disallow-privilege-escalation
    rule(&[PrivilegeEscalation], &[], &[
        "e514f3b6803e3f7a5d6560e6", "ff8ae2e1aa9679414cb00ddd", "390581ea6a9e84a23b2d3eb8",
        "fecc41d9ecae779e8c630f81",
    ]),
    // disallow-privileged-containers
    rule(&[Privileged], &[], &[
        "608e6d7b2b3ba80d6c3e5780", "2679133fb8e4bbf673adc006", "78215f75b84ce27e44139f67",
        "ae29f53838932c07d110768b", "62a739c74ba1943b7bdb75ef",
    ]),
    // disallow-proc-mount
    rule(&[ProcMount], &[], &[
        "9b7a5df9b6397b8d55ea73f1", "45caaeec1c80fda7e3cd4a02", "31d9b6bdb4c651c502a76c77",
        "ae78b4e1f225eb2e17beaf74", "6dd7d059e39578af303ba6d1",
    ]),
    // selinux-type
    rule(&[SeLinuxType, SeLinuxEngineType], &[], &[
        "b57880ff72676906cf2c3c82", "32099436c3de254bb8e01847", "285a0499d38d7523724aa602",
    ]),
    // selinux-user-role
    rule(&[SeLinuxUserOrRole], &[], &[
        "a66151bbf42f33317875bf78", "3fab3df60809036736fa35d6", "53d12fe2d71f6c0fbb6befb4",
    ]),
    // disallow-selinux, as a ValidatingPolicy of the library
    rule(&[SeLinuxType, SeLinuxEngineType, SeLinuxUserOrRole], &[], &[
        "e9cea719ebfc52c74ae48b02",
    ]),
    // disallow-selinux, as a ValidatingPolicy of the chart
    rule(&[SeLinuxType, SeLinuxUserOrRole], &[], &[
        "70c4eec433bc9cb6f62cfa38",
    ]),
    // require-run-as-non-root-user
    rule(&[RootUser], &[], &[
        "a6475f908e3de7d62335dbc9", "e512977b526da1f34b210834", "fc56e97e977507d84569f839",
        "ae5ceec13f64d8fdfe3769bd",
    ]),
    // require-run-as-nonroot
    rule(&[RootAllowed], &[POD_ALLOWS_ROOT], &[
        "6059dc1db2a2d1572a6ee17c", "700e21511176050aa750ef10", "faf3506eadd18147274372a4",
        "93cf9d46dccd0a552e132fad", "fc1fafbb72a341ed0c2c753e",
    ]),
    // require-run-as-nonroot, as a ValidatingPolicy of chart 3.7
    rule(&[RootAllowed], &[INHERITS_NON_ROOT], &[
        "ee659f2a34c9beac326b4268",
    ]),
    // restrict-apparmor-profiles
    rule(&[AppArmorAnnotation], &[EVERY_ANNOTATION, EMPTY_ANNOTATION], &[
        "f2c3b65a0011645fc06faffb",
    ]),
    // restrict-apparmor-profiles, as a ValidatingPolicy of the chart
    rule(&[AppArmorAnnotation, AppArmorField], &[LOCALHOST_ANNOTATION], &[
        "08358883ca4b65437a6c7ca7",
    ]),
    // restrict-seccomp
    rule(&[SeccompUnconfined], &[], &[
        "4a9483503f2a691edd701fdf", "30347fb4c6ff653a910962e5", "12ce40b8af262a2ef2cf28db",
        "6a635da2270af6a3e299c054", "2ce0622a52a24674d4af073c",
    ]),
    // restrict-seccomp-strict in the library's CEL, which does not require a profile
    rule(&[SeccompUnconfined], &[], &[
        "9f51f23a1ff44def3cc0cbca", "05fba58e8a69a420d4f70640",
    ]),
    // restrict-seccomp-strict
    rule(&[SeccompUnconfined, SeccompUnset], &[POD_UNCONFINED], &[
        "dfb30161859987942f150de8",
    ]),
    // restrict-seccomp-strict, as a ValidatingPolicy of charts 3.7 and 3.8
    rule(&[SeccompUnconfined, SeccompUnset], &[INHERITS_SECCOMP], &[
        "d7ada0ca92910b672f4e2f0d",
    ]),
    // restrict-seccomp-strict, as a ValidatingPolicy of chart 3.9
    rule(&[SeccompUnconfined, SeccompUnset], &[], &[
        "e12b23f672ca2239d6bf6a6f",
    ]),
    // restrict-sysctls
    rule(&[Sysctl, SysctlSafeByV129], &[], &[
        "60f2793413432120cfbde993", "9de1c6a650b0004b2825ef92", "962dd8ca71522375fa9ea0ae",
        "7345f564a803003105c6bd08",
    ]),
    // restrict-sysctls, as a ValidatingPolicy of the chart
    rule(&[Sysctl], &[], &[
        "a58cd42d36b7132792e0775e",
    ]),
    // restrict-volume-types
    rule(&[HostPath, VolumeType], &[IMAGE_VOLUMES], &[
        "20ebbae7b1d30b593d963c06", "de7c33118013d49a5beff95d", "f9614dde889c6e84979529a5",
    ]),
    // restrict-volume-types, from chart 3.8.2
    rule(&[HostPath, VolumeType], &[], &[
        "b9589b0a7db1e6a655a46a31", "3f54973d327b71379f00f0c6",
    ]),
];

//! The settings' schemas refuse what the modules refuse, and nothing else.

use fastrand::Rng;
use picket::Module;
use serde_json::json;

use crate::support::{refusal, yaml};

#[test]
fn the_schemas_catch_typos_and_take_the_defaults() {
    for &module in Module::ALL {
        let schema = jsonschema::validator_for(module.settings_schema().as_value()).unwrap();
        assert!(schema.is_valid(&json!({})) && !schema.is_valid(&json!({"typo": 1})));
    }
    let schema =
        jsonschema::validator_for(Module::PodSecurity.settings_schema().as_value()).unwrap();
    for settings in [
        "version: v1.01",
        "version: v1.9223372036854775808",
        "exceptions: [{control: sysctls, fields: [hostPID]}]",
        "exceptionSets: {a: {exceptions: [{control: sysctls, fields: [hostPID]}]}}",
        "exceptions: [{control: typo}]",
        "exceptions: [{control: sysctls, images: []}]",
    ] {
        assert!(!schema.is_valid(&yaml(settings)), "{settings}");
    }
}

/// A text near the edges of the rules for names.
fn odd_text(rng: &mut Rng) -> String {
    const PIECES: [&str; 22] = [
        "a", "a", "b1", "0", "A", "K", "-", ".", ".", "_", "/", ":", "@", "*", "?", "%", " ", "~",
        "\n", "\u{a0}", "é", "[",
    ];
    let piece = |rng: &mut Rng| match rng.u8(..16) {
        0 => "a".repeat([60, 61, 62, 63, 250, 251, 252, 253][rng.usize(..8)]),
        1 => "a.".repeat(rng.usize(30..33)),
        2..8 => "a".to_owned(),
        _ => PIECES[rng.usize(..PIECES.len())].to_owned(),
    };
    (0..rng.usize(..6)).map(|_| piece(rng)).collect()
}

#[test]
fn a_schema_and_its_module_agree_on_every_name() {
    let places = [
        (Module::PodSecurity, "exempt: {namespaces: [TEXT]}"),
        (Module::PodSecurity, "exempt: {users: [TEXT]}"),
        (Module::PodSecurity, "exempt: {runtimeClasses: [TEXT]}"),
        (Module::PodSecurity, "workloads: [{group: TEXT, kind: A, templates: [a]}]"),
        (Module::PodSecurity, "workloads: [{group: a, kind: TEXT, templates: [a]}]"),
        (Module::PodSecurity, "workloads: [{group: a, kind: A, templates: [TEXT]}]"),
        (Module::PodSecurity, "exceptions: [{control: privileged, images: [TEXT]}]"),
        (Module::PodSecurity, "exceptions: [{control: privileged, containers: [TEXT]}]"),
        (Module::PodSecurity, "exceptionSets: {TEXT: {}}"),
        (Module::PodSecurity, "exceptionSets: {a: {namespaces: [TEXT]}}"),
        (
            Module::PodSecurity,
            "exceptionSets: {a: {exceptions: [{control: sysctls, images: [TEXT]}]}}",
        ),
        (Module::HelmChartBlock, "names: [TEXT]"),
        (Module::HelmChartBlock, "message: TEXT"),
        (Module::SingletonName, "rules: [{group: TEXT, kind: A, name: a}]"),
        (Module::SingletonName, "rules: [{group: a, kind: TEXT, name: a}]"),
        (Module::SingletonName, "rules: [{group: a, kind: A, name: TEXT}]"),
        (Module::SingletonName, "rules: [{group: a, kind: A, name: a, namespace: TEXT}]"),
        (Module::SingletonName, "rules: [{group: a, kind: A, name: a, resource: TEXT}]"),
        (Module::DeleteGuard, "rules: [{group: a, kind: A, names: [TEXT]}]"),
        (Module::DeleteGuard, "rules: [{group: a, kind: A, names: [a], unlockAnnotation: TEXT}]"),
        (Module::DeleteGuard, "rules: [{group: a, kind: A, selector: {matchLabels: {TEXT: a}}}]"),
        (Module::DeleteGuard, "rules: [{group: a, kind: A, selector: {matchLabels: {a: TEXT}}}]"),
        (Module::CaHint, "configMap: TEXT"),
        (Module::CaHint, "valuesKey: TEXT"),
        (Module::CaHint, "valuesPath: TEXT"),
    ];
    let rng = &mut Rng::with_seed(1);
    for (module, place) in places {
        let schema = jsonschema::validator_for(module.settings_schema().as_value()).unwrap();
        let (template, mut outcomes) = (yaml(place).to_string(), [0, 0]);
        for _ in 0..600 {
            let text = json!(odd_text(rng)).to_string();
            let settings = serde_json::from_str(&template.replace("\"TEXT\"", &text)).unwrap();
            let is_valid = refusal(module, &settings).is_none();
            assert_eq!(schema.is_valid(&settings), is_valid, "{place} with {text}");
            outcomes[usize::from(is_valid)] += 1;
        }
        assert!(outcomes[0] > 10 && outcomes[1] > 10, "{place}: {outcomes:?}");
    }
}

#[test]
fn the_schema_and_the_module_know_the_same_calendar() {
    let schema =
        jsonschema::validator_for(Module::PodSecurity.settings_schema().as_value()).unwrap();
    let is_valid = |date: String| {
        let settings = json!({"exceptionSets": {"a": {"reviewBy": date}}});
        let is_valid = refusal(Module::PodSecurity, &settings).is_none();
        assert_eq!(schema.is_valid(&settings), is_valid, "{date}");
        is_valid
    };
    let days =
        (0..14).flat_map(|month| (0..33).map(move |day| format!("2027-{month:02}-{day:02}")));
    assert_eq!(days.map(is_valid).filter(|&it| it).count(), 365);
    assert_eq!((2000..2400).filter(|year| is_valid(format!("{year}-02-29"))).count(), 97);
    assert!(is_valid("2027-06-30T00:00:00Z".into()) && !is_valid("27-06-30".into()));
}

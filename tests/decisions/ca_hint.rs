//! ca-hint's mutations.

use fastrand::Rng;
use picket::Module::CaHint;
use serde_json::{Value, json};

use crate::support::{any_value, ask, call, create, delete, update, with, yaml};

const SELECTED: &str = "sylva-project.org/workload-cluster";
const HINT: &str = "picket/ca-hint";

fn namespace(labels: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "edge", "labels": labels}})
}

fn release(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": {"name": name}, "spec": spec})
}

fn our_entry() -> Value {
    json!({"kind": "ConfigMap", "name": "add-mgmt-ca-cm", "valuesKey": "values"})
}

fn mutated(settings: &str, request: &Value) -> Option<Value> {
    ask(CaHint, &yaml(settings), request).allowed().mutated
}

#[test]
fn the_label_follows_the_selector() {
    let hinted = namespace(json!({SELECTED: "", HINT: "add-mgmt-ca-cm"}));
    assert_eq!(mutated("{}", &create(&namespace(json!({SELECTED: ""})))), Some(hinted.clone()));
    assert_eq!(
        mutated("{}", &create(&namespace(json!({SELECTED: "", HINT: "stale"})))),
        Some(hinted.clone())
    );
    let deselected = namespace(json!({HINT: "add-mgmt-ca-cm", "team": "a"}));
    assert_eq!(mutated("{}", &update(&hinted, &deselected)), Some(namespace(json!({"team": "a"}))));
    assert_eq!(mutated("{}", &delete(&deselected)), None);
    let everywhere = "{namespaceSelector: {}, configMap: trust}";
    assert_eq!(
        mutated(everywhere, &create(&namespace(Value::Null))),
        Some(namespace(json!({HINT: "trust"})))
    );
}

#[test]
fn a_named_release_gets_the_entry_unless_flux_already_reads_it() {
    let entries = |settings: &str, list: Value| {
        let object = mutated(settings, &create(&release("units", json!({"valuesFrom": list}))));
        object.map(|mut object| object["spec"]["valuesFrom"].take())
    };
    let named = "helmReleases: [unit*]";
    assert_eq!(entries(named, Value::Null), Some(json!([our_entry()])));
    assert_eq!(entries("helmReleases: [other]", Value::Null), None);
    assert_eq!(entries(named, json!([with(our_entry(), json!({"optional": true}))])), None);
    for difference in ["kind: Secret", "name: other", "valuesKey: null", "targetPath: a.b"] {
        let other = with(our_entry(), yaml(difference));
        assert_eq!(
            entries(named, json!([other])),
            Some(json!([other, our_entry()])),
            "{difference}"
        );
    }
    let by_default_key = json!([{"kind": "ConfigMap", "name": "add-mgmt-ca-cm"}]);
    assert_eq!(entries("{helmReleases: [units], valuesKey: values.yaml}", by_default_key), None);
}

#[test]
fn numbers_keep_their_very_text() {
    let values =
        r#"{"big":123456789012345678901234567890,"exact":0.30000000000000004441,"whole":1.0}"#;
    let request = create(&release("units", json!({"values": "VALUES"})));
    let payload = json!({"request": request, "settings": {"helmReleases": ["units"]}}).to_string();
    let answer = call(CaHint, "validate", payload.replace("\"VALUES\"", values).as_bytes());
    assert!(answer.contains(values) && answer.contains("add-mgmt-ca-cm"), "{answer}");
}

#[test]
fn a_mutation_changes_nothing_else_and_is_idempotent() {
    let settings = json!({"helmReleases": ["units"]});
    let mut rng = Rng::with_seed(1);
    let mut patched = 0;
    for _ in 0..600 {
        let (mut object, allowed_path) = if rng.bool() {
            let labels = [SELECTED, HINT, "team", "é\"~/"].into_iter().filter(|_| rng.bool());
            (
                namespace(labels.map(|key| (key, "a")).collect()),
                "/metadata/labels/picket~1ca-hint".to_owned(),
            )
        } else {
            let count = rng.usize(..4);
            let entry =
                |_| json!({"kind": "Secret", "name": "own", "future": any_value(&mut rng, 2)});
            let list: Value = (0..count).map(entry).collect();
            (release("units", json!({"valuesFrom": list})), format!("/spec/valuesFrom/{count}"))
        };
        for parent in ["metadata", "spec", "status"] {
            object[parent]["unknown\n\u{1f600}"] = any_value(&mut rng, 4);
        }
        let Some(new) = ask(CaHint, &settings, &create(&object)).allowed().mutated else {
            continue;
        };
        let patch = json_patch::diff(&object, &new);
        assert_eq!(
            Vec::from_iter(patch.iter().map(|change| change.path().to_string())),
            [allowed_path]
        );
        assert_eq!(ask(CaHint, &settings, &update(&object, &new)).allowed().mutated, None);
        patched += 1;
    }
    assert!(patched > 400);
}

#[test]
fn a_release_that_sets_the_value_itself_is_left_alone_with_a_warning() {
    let settings = json!({"helmReleases": ["units"], "valuesPath": "trust.ca"});
    let answer = |spec: Value| ask(CaHint, &settings, &create(&release("units", spec))).allowed();
    let own = |path: &str| json!({"kind": "Secret", "name": "bundle", "targetPath": path});
    for (spec, place) in [
        (json!({"valuesFrom": [{"name": "other"}, own("trust.ca")]}), "spec.valuesFrom[1]"),
        (json!({"valuesFrom": [own("trust")]}), "spec.valuesFrom[0]"),
        (json!({"valuesFrom": [own("trust.ca[0]")]}), "spec.valuesFrom[0]"),
        (json!({"valuesFrom": [our_entry(), own("trust.ca")]}), "spec.valuesFrom[1]"),
        (json!({"values": {"trust": {"ca": "SECRET"}}}), "spec.values"),
    ] {
        let answer = answer(spec);
        let warning =
            format!("{place} already sets trust.ca, so ca-hint leaves this HelmRelease alone");
        assert_eq!((answer.mutated, answer.warnings), (None, vec![warning]));
    }
    for spec in [
        json!({"valuesFrom": [own("trust.cache"), own("ca")]}),
        json!({"values": {"trust": {"other": 1}, "ca": 1}}),
        json!({"values": {"trust": [1]}}),
    ] {
        let answer = answer(spec);
        assert!(answer.mutated.is_some() && answer.warnings.is_empty(), "{answer:?}");
    }
    let overridden = answer(json!({"valuesFrom": [own("trust.ca"), our_entry()]}));
    assert!(overridden.mutated.is_none() && overridden.warnings[0].contains("remove that entry"));
}

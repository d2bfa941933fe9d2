//! Seeded mutations of real requests and settings. `PICKET_FUZZ_CASES` sets how many.

use fastrand::Rng;
use kubewarden_policy_sdk::response::ValidationResponse;
use picket::Module;
use picket_testkit::pods;
use serde_json::{Value, json};

use crate::documentation::settings_examples;
use crate::support::{Answer, any_value, create, deployment, host, update};

/// Stands for what no answer may repeat. It is put only where no rule quotes a value.
const CANARY: &str = "hunter2-canary";

/// Changes one node, found by a random descent. Only before any other change does a node's type show
/// that no string belongs there.
fn mutate(rng: &mut Rng, value: &mut Value, is_pristine: bool) {
    let children: Vec<&mut Value> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(entries) => {
            // Give the object, where the rules read, the weight that its size deserves.
            let favoured =
                ["object", "spec", "containers"].into_iter().find(|key| entries.contains_key(*key));
            match favoured.filter(|_| rng.bool()) {
                Some(key) => vec![&mut entries[key]],
                None => entries.values_mut().collect(),
            }
        }
        _ => Vec::new(),
    };
    if rng.f32() < 0.85
        && let Some(child) = rng.choice(children)
    {
        return mutate(rng, child, is_pristine);
    }
    match (rng.u32(..6), value) {
        (0, Value::Object(entries)) => entries.retain(|_, _| rng.u32(..4) > 0),
        (1, Value::Object(entries)) => drop(entries.insert("unknownKey".into(), CANARY.into())),
        (2, Value::Array(items)) => items.extend(items.clone()),
        (3, value) if !value.is_string() && !value.is_null() => {
            *value = json!({"unknownKey": [CANARY]})
        }
        (4, value)
            if is_pristine && (value.is_boolean() || value.is_number() || value.is_array()) =>
        {
            *value = CANARY.into()
        }
        (5, value) => *value = (0..rng.usize(..100)).fold(value.take(), |inner, _| json!([inner])),
        (_, value) => *value = any_value(rng, 3),
    }
}

/// A payload whose object comes before its kind, so that it cannot be read in one pass.
fn with_object_first(payload: &[u8]) -> Vec<u8> {
    let mut value: Value = serde_json::from_slice(payload).unwrap_or_default();
    let request = value["request"].as_object_mut().filter(|request| request.len() > 1);
    let Some(object) = request.and_then(|it| it.remove("object")) else { return payload.to_vec() };
    let start = r#"{"request":{"#;
    value.to_string().replacen(start, &format!(r#"{start}"object":{object},"#), 1).into()
}

#[test]
fn no_trap_no_leak_and_the_same_answer_as_the_native_library() {
    let cases = std::env::var("PICKET_FUZZ_CASES").map_or(3000, |count| count.parse().unwrap());
    let mut examples = xtask::examples::all().unwrap();
    examples.retain(|example| example.name != "pod-create-large");
    let known_settings = settings_examples();
    let (mut denied, mut unreadable, mut invalid) = (0, 0, 0);
    for seed in 0..cases {
        let rng = &mut Rng::with_seed(seed);
        let example = rng.choice(&examples).unwrap();
        let module = example.module;
        let mut request = match rng.u32(..4) {
            0 if matches!(module, Module::PodSecurity | Module::PodDefaults) => {
                create(&pods::generate(seed))
            }
            1 if module == Module::PodSecurity => {
                update(&deployment(&pods::generate(seed + 1)), &deployment(&pods::generate(seed)))
            }
            _ => example.request.clone(),
        };
        let own: Vec<_> = known_settings.iter().filter(|it| it.module == module).collect();
        let mut settings =
            rng.choice(own).filter(|_| rng.bool()).map_or(json!({}), |it| it.settings.clone());
        for round in 0..rng.u32(1..4) {
            let target = if rng.u32(..4) == 0 { &mut settings } else { &mut request };
            mutate(rng, target, round == 0);
        }

        let validity = host(module).call("validate_settings", settings.to_string().as_bytes());
        let validity =
            String::from_utf8(validity.unwrap_or_else(|error| panic!("seed {seed}: {error}")))
                .unwrap();
        assert!(!validity.contains(CANARY) && validity.len() < 2000, "seed {seed}: {validity}");
        invalid += u64::from(validity.contains("\"valid\":false"));

        let mut payload = xtask::host::payload(&request, &settings);
        if validity.contains("\"valid\":true") {
            let [quick, general] = [payload.clone(), with_object_first(&payload)]
                .map(|payload| String::from_utf8(module.call("validate", &payload).unwrap()));
            assert_eq!(quick, general, "seed {seed}");
        }
        if rng.u32(..20) == 0 {
            let position = rng.usize(..payload.len());
            if rng.bool() { payload.truncate(position) } else { payload[position] = rng.u8(..) }
        }
        let bytes = host(module)
            .call("validate", &payload)
            .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert!(bytes == module.call("validate", &payload).unwrap(), "seed {seed}");
        // The host would have refused a payload that is not JSON, or nested too deeply.
        if serde_json::from_slice::<Value>(&payload).is_err()
            && bytes.starts_with(br#"{"accepted":true,"mutated"#)
        {
            continue;
        }
        let answer = Answer::from(serde_json::from_slice::<ValidationResponse>(&bytes).unwrap());
        let said = format!("{:?}", (&answer.denial, &answer.warnings, &answer.audit));
        assert!(!said.contains(CANARY), "seed {seed}: {said}");
        denied += u64::from(answer.denial.is_some());
        unreadable += u64::from(said.contains("cannot read the request"));
    }
    println!(
        "{cases} cases: {denied} denied, {unreadable} of them unreadable; {invalid} invalid settings"
    );
    assert!(denied < cases * 9 / 10 && unreadable > cases / 20 && invalid > cases / 20);
}

/// A module has far less stack than the native tests have.
#[test]
fn deep_nesting_does_not_overflow_the_modules_stack() {
    let nest = format!("{}{}", "[".repeat(500_000), "]".repeat(500_000));
    let mut pod = pods::generate(0);
    pod["spec"]["affinity"] = "NEST".into();
    let payload = json!({"request": create(&pod)}).to_string().replace("\"NEST\"", &nest);
    for &module in Module::ALL {
        let native = module.call("validate", payload.as_bytes()).unwrap();
        assert!(host(module).call("validate", payload.as_bytes()).unwrap() == native, "{module}");
    }
}

//! What must hold for any exceptions on any pod.

use fastrand::Rng;
use picket::Module::PodSecurity;
use picket::pod_security::{Finding, Standing};
use picket_testkit::pods;
use serde_json::{Value, json};

use crate::support::{Answer, ask, create, findings};

const CASES: u64 = 500;

struct Case {
    rng: Rng,
    level: &'static str,
    request: Value,
    findings: Vec<Finding>,
    exceptions: Vec<Value>,
}

impl Case {
    /// A pod, with exceptions cut from its own findings and from another pod's, some keys dropped.
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let level = if rng.u8(..4) == 0 { "baseline" } else { "restricted" };
        let [request, other] = [seed, seed + CASES].map(|seed| create(&pods::generate(seed)));
        let own = findings(&json!({"level": level}), &request);
        let mut exceptions = Vec::new();
        for finding in own.iter().chain(&findings(&json!({"level": level}), &other)) {
            let mut exception = json!(finding.suggestion.as_ref().unwrap());
            exception.as_object_mut().unwrap().retain(|key, _| key == "control" || rng.bool());
            exceptions.extend((rng.u8(..3) > 0).then_some(exception));
        }
        Self { rng, level, request, findings: own, exceptions }
    }

    fn settings(&self, exceptions: &[Value]) -> Value {
        json!({"level": self.level, "exceptions": exceptions})
    }

    fn answer(&self, exceptions: &[Value]) -> Answer {
        ask(PodSecurity, &self.settings(exceptions), &self.request)
    }

    /// The rule as the manual states it, by plain equality: these exceptions hold no wildcard.
    fn matches(&self, exception: &Value, finding: &Finding) -> bool {
        let spec = &self.request["object"]["spec"];
        let mut containers = ["containers", "initContainers"]
            .into_iter()
            .flat_map(|list| spec[list].as_array().unwrap())
            .filter(|container| {
                finding.container.as_deref().is_none_or(|name| container["name"] == name)
            });
        let lists = |key: &str, value: Value| {
            exception[key].as_array().is_none_or(|list| list.contains(&value))
        };
        let trimmed = |value: &str| value.trim_end_matches('/').to_owned();
        let has_value = exception["values"].as_array().is_none_or(|list| {
            list[0].as_str().map(trimmed) == finding.value.as_deref().map(trimmed)
        });
        exception["control"] == finding.control.name()
            && has_value
            && lists("appliesTo", json!(finding.place))
            && exception["fields"][0].as_str().is_none_or(|field| finding.field.starts_with(field))
            && containers.all(|it| {
                lists("images", it["image"].clone()) && lists("containers", it["name"].clone())
            })
    }
}

#[test]
fn order_and_repetition_never_matter() {
    for mut case in (0..CASES).map(Case::new) {
        let mut shuffled = case.exceptions.clone();
        shuffled.extend(case.exceptions.iter().filter(|_| case.rng.bool()).cloned());
        case.rng.shuffle(&mut shuffled);
        assert_eq!(case.answer(&shuffled), case.answer(&case.exceptions));
    }
}

#[test]
fn adding_an_exception_never_turns_a_yes_into_a_no() {
    let mut turned_to_yes = 0;
    for case in (0..CASES).map(Case::new).filter(|case| case.exceptions.len() < 12) {
        let is_allowed = |count: usize| case.answer(&case.exceptions[..count]).denial.is_none();
        let verdicts: Vec<bool> = (0..=case.exceptions.len()).map(is_allowed).collect();
        assert!(verdicts.is_sorted(), "{verdicts:?}");
        turned_to_yes += usize::from(verdicts.first() != verdicts.last());
    }
    assert!(turned_to_yes > 20);
}

#[test]
fn a_finding_is_excused_by_just_the_exceptions_that_match_it() {
    let mut outcomes = [0, 0];
    for case in (0..CASES).map(Case::new) {
        let after = findings(&case.settings(&case.exceptions), &case.request);
        assert_eq!(after.len(), case.findings.len());
        for (finding, before) in after.iter().zip(&case.findings) {
            let matching = (0..case.exceptions.len())
                .filter(|&index| case.matches(&case.exceptions[index], before));
            assert_eq!(finding.excused_by, Vec::from_iter(matching), "{finding:?}");
            assert_eq!(finding.standing == Standing::Denies, finding.excused_by.is_empty());
            outcomes[usize::from(finding.excused_by.is_empty())] += 1;
        }
        let denying: Vec<_> =
            after.iter().filter(|finding| finding.standing == Standing::Denies).collect();
        let answer = case.answer(&case.exceptions);
        assert_eq!(answer.denial.is_some(), !denying.is_empty());
        for (warning, finding) in answer.warnings.iter().zip(denying) {
            assert!(
                warning.starts_with(&finding.path.to_string()) || warning.ends_with("left out")
            );
        }
    }
    assert!(outcomes[0] > 300 && outcomes[1] > 300, "{outcomes:?}");
}

#[test]
fn the_suggested_exceptions_are_valid_and_suffice() {
    for case in (0..CASES).map(Case::new) {
        let suggested: Vec<Value> = case
            .findings
            .iter()
            .map(|finding| json!(finding.suggestion.as_ref().unwrap()))
            .collect();
        assert_eq!(
            case.answer(&suggested).allowed().audit.contains_key("excused"),
            !suggested.is_empty()
        );
    }
}

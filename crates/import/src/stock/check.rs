//! What a rule tests, apart from its name, its messages, its action and its scope.

use itertools::Itertools;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::published::{STOCK_RULES, StockRule, digests};
use crate::fields::{has_word, items, tidied, without};

/// The keys of a Kyverno `validate` that do not change which objects fail.
const BESIDE_THE_CHECK: [&str; 4] =
    ["allowExistingViolations", "failureAction", "failureActionOverrides", "message"];

/// A rule's test as JSON, with sorted keys, without null fields, and with single spaces.
pub struct Check(String);

impl Check {
    /// The check of a ValidatingPolicy or a ValidatingAdmissionPolicy.
    pub fn of_spec(spec: &Value) -> Self {
        Self::of_cel(&spec["validations"], &spec["variables"])
    }

    /// The check of a rule in a ClusterPolicy or a Policy.
    pub fn of_validate(validate: &Value) -> Self {
        let check = normalized(&without(validate, &BESIDE_THE_CHECK));
        let cel = &check["cel"];
        let plain = ["auditAnnotations", "expressions", "generate", "variables"];
        match without(&check, &["cel"]) == json!({}) && without(cel, &plain) == json!({}) {
            true => Self::of_cel(&cel["expressions"], &cel["variables"]),
            false => Self(check.to_string()),
        }
    }

    fn of_cel(validations: &Value, variables: &Value) -> Self {
        let expressions = Vec::from_iter(items(validations).iter().map(|it| &it["expression"]));
        Self(normalized(&json!([expressions, items(variables)])).to_string())
    }

    /// The first 96 bits of the check's SHA-256, in hexadecimal.
    pub fn digest(&self) -> String {
        Sha256::digest(&self.0)[..12].iter().map(|byte| format!("{byte:02x}")).collect()
    }

    /// The published rule that has this very check.
    pub fn stock_rule(&self) -> Option<&'static StockRule> {
        let digest = self.digest();
        let (_, name) = digests().find(|(known, _)| *known == digest)?;
        STOCK_RULES.iter().find(|rule| rule.name == name)
    }

    /// Whether the check holds `name` as a whole word.
    pub fn mentions(&self, name: &str) -> bool {
        has_word(&self.0, name)
    }
}

/// Joining lines could put code behind a CEL comment, but no published rule has a comment.
fn normalized(value: &Value) -> Value {
    let mut value = tidied(value, |text| text.split_ascii_whitespace().join(" "), false);
    value.sort_all_objects();
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    fn digest(validate: Value) -> String {
        Check::of_validate(&validate).digest()
    }

    #[test]
    fn a_digest_is_that_of_the_check_alone() {
        // From `printf '{"pattern":{"a":"b c"}}' | sha256sum`.
        let expected = "402ab0fa2fb2ec0c465154e4";
        assert_eq!(digest(json!({"pattern": {"a": "b c"}})), expected);
        let dressed = json!({
            "pattern": {"a": " b\r\n  c\n"}, "message": "no", "failureAction": "Audit", "deny": null,
        });
        assert_eq!(digest(dressed), expected);
    }

    #[test]
    fn any_edit_of_the_check_changes_the_digest() {
        let cel = json!({"expressions": [{"expression": "a"}]});
        let checks = [
            json!({"pattern": {"a": "b c"}}),
            json!({"pattern": {"a": "bc"}}),
            json!({"pattern": {"a": "b c", "message": "a field like any other"}}),
            json!({"pattern": {"a": "b c"}, "deny": {}}),
            json!({"cel": cel}),
            json!({"cel": cel, "deny": {}}),
            json!({"cel": {"expressions": [{"expression": "a"}, {"expression": "b"}]}}),
            json!({"cel": {"expressions": [{"expression": "a"}], "paramKind": {}}}),
            json!({"cel": {"expressions": [{"expression": "a"}], "variables": [{"name": "v"}]}}),
        ];
        let digests = std::collections::HashSet::<String>::from_iter(checks.clone().map(digest));
        assert_eq!(digests.len(), checks.len());
    }

    #[test]
    fn the_same_cel_has_one_digest_in_every_kind_of_policy() {
        let validations = json!([{"expression": "a", "message": "no"}]);
        let spec = Check::of_spec(&json!({"validations": validations}));
        assert_eq!(digest(json!({"cel": {"expressions": [{"expression": "a"}]}})), spec.digest());
    }
}

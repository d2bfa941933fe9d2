//! The requests that ca-hint is sent.

use picket::CaHint;
use picket::ca_hint::HINT_LABEL;

use crate::webhook::{WRITES, namespace_selector, selects};
use crate::{FailurePolicy, MatchCondition, PolicySpec, Rule, cel};

pub(crate) fn webhooks(policy: &CaHint) -> Vec<PolicySpec> {
    // A namespace selector would hide a namespace that has to lose its hint.
    let is_selected = selects("object", &policy.namespace_selector);
    let is_hinted = cel::has_entry("object.metadata.labels", HINT_LABEL, &[]);
    let either = MatchCondition::new("selected-or-hinted", format!("{is_selected} || {is_hinted}"));
    let mut webhooks = vec![PolicySpec {
        failure_policy: FailurePolicy::Ignore,
        ..PolicySpec::new(vec![Rule::new("", "v1", ["namespaces"], &WRITES)], vec![either])
    }];
    if !policy.helm_releases.is_empty() {
        let is_named = cel::matches(&cel::name("object"), policy.helm_releases.iter());
        webhooks.push(PolicySpec {
            rules: vec![Rule::new("helm.toolkit.fluxcd.io", "*", ["helmreleases"], &WRITES)],
            namespace_selector: namespace_selector(policy.namespace_selector.requirements()),
            match_conditions: vec![
                MatchCondition::new("named", is_named),
                MatchCondition::new("not-being-deleted", "!has(object.metadata.deletionTimestamp)"),
            ],
            ..PolicySpec::default()
        });
    }
    webhooks
}

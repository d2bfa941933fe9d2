//! What is in the page's editors and controls, and what can be done with it.

use picket::{Module, Operation};
use picket_check::fix::{self, Fixed};
use picket_check::{Finding, Options, Report, Requester, Source, check};
use picket_yaml as yaml;
use serde::Deserialize;

use crate::deployed::Deployed;

const MANIFESTS: &str = "manifests";
const SETTINGS: &str = "settings";

/// A finding's indexes in a report's results, and in that result's findings.
pub type FindingId = (usize, usize);

/// Everything that a verdict depends on.
#[derive(Deserialize)]
pub struct Scenario {
    policy: Module,
    #[serde(deserialize_with = "manifests")]
    manifests: Source,
    #[serde(deserialize_with = "settings")]
    settings: Source,
    operation: Operation,
    namespace: String,
    user: String,
    /// Separated by commas.
    groups: String,
}

impl Scenario {
    pub fn report(&self) -> Report {
        Deployed::of(self.policy, &self.settings).map_or_else(Report::unusable, |deployed| {
            let manifests = std::slice::from_ref(&self.manifests);
            let mut report = check(&deployed.policies, manifests, &self.options());
            deployed.place_notes(&mut report);
            report
        })
    }

    pub fn fix(&self, only: Option<FindingId>) -> Fixed {
        let report = self.report();
        let one = only.map(|(result, finding)| report.results.get(result)?.findings.get(finding));
        fix::apply(&self.manifests, &report.results, |_, finding| match one {
            Some(one) => one.is_some_and(|one| std::ptr::eq(one, finding)),
            None => is_fixed_with_all(finding),
        })
    }

    pub fn except(&self, only: Option<FindingId>) -> Result<String, yaml::Error> {
        let is_chosen = |result, finding| only.is_none_or(|id| id == (result, finding));
        let suggested = self.report().suggested_sets(is_chosen);
        suggested.iter().try_fold(self.settings.text.clone(), |text, sets| sets.add_to(&text))
    }

    fn options(&self) -> Options {
        let defaults = Options::default();
        let groups = self.groups.split(',').filter_map(given).map(str::to_owned);
        let user = given(&self.user).unwrap_or(Requester::DEFAULT_NAME);
        Options {
            namespace: given(&self.namespace).unwrap_or(&defaults.namespace).to_owned(),
            operation: self.operation,
            requester: Requester::new(user, &groups.collect::<Vec<_>>()),
            allows_empty_input: true,
            ..defaults
        }
    }
}

/// Whether "Fix all" takes a finding. A fix that depends on the image is chosen on its own.
pub fn is_fixed_with_all(finding: &Finding) -> bool {
    finding.fix.as_ref().is_some_and(|fix| fix.class.is_default())
}

fn given(field: &str) -> Option<&str> {
    Some(field.trim()).filter(|text| !text.is_empty())
}

fn manifests<'d, D: serde::Deserializer<'d>>(from: D) -> Result<Source, D::Error> {
    Ok(Source { name: MANIFESTS.into(), text: String::deserialize(from)? })
}

fn settings<'d, D: serde::Deserializer<'d>>(from: D) -> Result<Source, D::Error> {
    Ok(Source { name: SETTINGS.into(), text: String::deserialize(from)? })
}

//! What is in the page's editors and controls, and what can be done with it.

use std::rc::Rc;

use picket::{Module, Operation, path};
use picket_check::exceptions::Needs;
use picket_check::{InputError, Options, Report, Requester, Source, check};
use serde::Deserialize;
use tsify::{Ts, Tsify};
use wasm_bindgen::prelude::{JsError, wasm_bindgen};

use crate::deployed::{Deployed, is_for_pods};
use crate::fixing::{FindingId, Fixed, Trials};
use crate::view::ReportView;

/// Everything that a verdict depends on.
#[derive(Deserialize, Tsify)]
pub struct Scenario {
    policy: Module,
    manifests: String,
    settings: String,
    operation: Operation,
    namespace: String,
    user: String,
    /// Separated by commas.
    groups: String,
}

/// The verdicts on a scenario.
#[wasm_bindgen]
pub fn review(scenario: Ts<Scenario>) -> Result<Ts<ReportView>, JsError> {
    let scenario = scenario.to_rust()?;
    let is_for_pods = is_for_pods(scenario.policy);
    let view = match scenario.judge() {
        Ok((deployed, manifests, report)) => {
            let trials = Trials::run(&report, &deployed.policies, &manifests);
            ReportView::new(&report, &deployed.notes(&report), is_for_pods, &trials)
        }
        Err(errors) => {
            ReportView::new(&Report::unusable(errors), &[], is_for_pods, &Trials::default())
        }
    };
    Ok(view.into_ts()?)
}

/// The manifests with one finding fixed. Without `only`, all that `picket fix` would fix are.
#[wasm_bindgen]
pub fn fix(scenario: Ts<Scenario>, only: Option<Ts<FindingId>>) -> Result<Ts<Fixed>, JsError> {
    let (deployed, manifests, report) = scenario.to_rust()?.judge().map_err(unusable)?;
    let only = only.map(|id| id.to_rust()?.find(&report)).transpose()?;
    Ok(Fixed::new(&report, &deployed.policies, &manifests, only).into_ts()?)
}

/// The settings with an exception for one finding. Without `only`, every finding gets one.
#[wasm_bindgen]
pub fn except(scenario: Ts<Scenario>, only: Option<Ts<FindingId>>) -> Result<String, JsError> {
    let (deployed, _, report) = scenario.to_rust()?.judge().map_err(unusable)?;
    let only = only.map(|id| id.to_rust()?.find(&report)).transpose()?;
    let mut needs = Needs::default();
    for judged in &report.objects {
        needs.add(judged, |it| only.is_none_or(|only| std::ptr::eq(it, only)));
    }
    let (suggested, _) = needs.into_sets(&[&deployed.policies]);
    let settings = deployed.settings.text.clone();
    let added = suggested.iter().try_fold(settings, |text, sets| sets.add_to(&text, &path![]));
    added.map_err(crate::uneditable)
}

impl Scenario {
    /// The policies, the manifests, and what the first say of the second.
    fn judge(self) -> Result<(Rc<Deployed>, Source, Report), Vec<InputError>> {
        let options = self.options();
        let settings = Source { name: "settings".into(), text: self.settings };
        let manifests = Source { name: "manifests".into(), text: self.manifests };
        let deployed = Deployed::of(self.policy, &settings)?;
        let report = check(&deployed.policies, &manifests, &options);
        Ok((deployed, manifests, report))
    }

    fn options(&self) -> Options {
        let defaults = Options::default();
        let groups = self.groups.split(',').filter_map(given).map(str::to_owned);
        let user = given(&self.user).unwrap_or(Requester::DEFAULT_NAME);
        Options {
            namespace: Some(given(&self.namespace).unwrap_or(defaults.namespace().0).to_owned()),
            operation: self.operation,
            requester: Requester::new(user, &groups.collect::<Vec<_>>()),
            ..defaults
        }
    }
}

fn given(field: &str) -> Option<&str> {
    Some(field.trim()).filter(|text| !text.is_empty())
}

fn unusable(_: Vec<InputError>) -> JsError {
    JsError::new("Nothing was done, because the settings have an error.")
}

//! What is in the page's editors and controls, and what can be done with it.

use std::rc::Rc;

use picket::{Module, Operation, path};
use picket_check::exceptions::Needs;
use picket_check::{InputError, Judged, Objection, Options, Report, Requester, Source, check};
use picket_yaml as yaml;
use serde::Deserialize;

use crate::deployed::{Deployed, is_for_pods};
use crate::fixing::{Fixed, Trials, is_fixed_with_all};
use crate::view::ReportView;

/// A finding's indexes in a report's objects, and in that object's [`objections`].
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
    /// The [`ReportView`], as JSON.
    pub fn review(&self) -> serde_json::Result<String> {
        let (report, notes, trials) = match self.judge() {
            Ok((deployed, report)) => {
                let trials = Trials::run(&report, &deployed.policies, &self.manifests);
                let notes = deployed.notes(&report);
                (report, notes, trials)
            }
            Err(errors) => (Report::unusable(errors), Vec::new(), Trials::default()),
        };
        serde_json::to_string(&ReportView::new(&report, &notes, is_for_pods(self.policy), &trials))
    }

    pub fn fix(&self, only: Option<FindingId>) -> Fixed {
        let Ok((deployed, report)) = self.judge() else { return Fixed::default() };
        let is_chosen = chosen(&report, only, is_fixed_with_all);
        Fixed::new(&report, &deployed.policies, &self.manifests, is_chosen, only.is_none())
    }

    pub fn except(&self, only: Option<FindingId>) -> Result<String, yaml::Error> {
        let Ok((deployed, report)) = self.judge() else { return Ok(self.settings.text.clone()) };
        let (mut needs, is_chosen) = (Needs::default(), chosen(&report, only, |_| true));
        report.objects.iter().for_each(|judged| needs.add(judged, &is_chosen));
        let (suggested, _) = needs.into_sets(&[&deployed.policies]);
        suggested
            .iter()
            .try_fold(self.settings.text.clone(), |text, sets| sets.add_to(&text, &path![]))
    }

    fn judge(&self) -> Result<(Rc<Deployed>, Report), Vec<InputError>> {
        let deployed = Deployed::of(self.policy, &self.settings)?;
        let report = check(&deployed.policies, &self.manifests, &self.options());
        Ok((deployed, report))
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

/// Picks the one objection, or without `only` those that `with_all` holds for.
fn chosen(
    report: &Report,
    only: Option<FindingId>,
    with_all: fn(&Objection) -> bool,
) -> impl Fn(&Objection) -> bool {
    let one = only.map(|(object, nth)| objections(report.objects.get(object)?).nth(nth));
    move |objection| {
        one.map_or_else(
            || with_all(objection),
            |one| one.is_some_and(|it| std::ptr::eq(it, objection)),
        )
    }
}

/// The objections of all answers, in order.
pub fn objections(judged: &Judged) -> impl Iterator<Item = &Objection> {
    judged.judgement.answers().iter().flat_map(|answer| &answer.objections)
}

fn given(field: &str) -> Option<&str> {
    Some(field.trim()).filter(|text| !text.is_empty())
}

fn manifests<'d, D: serde::Deserializer<'d>>(from: D) -> Result<Source, D::Error> {
    Ok(Source { name: "manifests".into(), text: String::deserialize(from)? })
}

fn settings<'d, D: serde::Deserializer<'d>>(from: D) -> Result<Source, D::Error> {
    Ok(Source { name: "settings".into(), text: String::deserialize(from)? })
}

//! Orders of events that a real server produces too rarely to test there.

use serde_json::json;

use super::*;
use crate::bundle::tests::certificate;
use crate::copy::{FLUX_WATCH, MANAGED_BY, MANAGER};

fn values() -> Values {
    Values::new("ca", &[&certificate()]).unwrap()
}

fn copy(text: &str) -> Option<Existing> {
    let labels = json!({MANAGED_BY: MANAGER, FLUX_WATCH.0: FLUX_WATCH.1});
    let object = json!({"metadata": {"labels": labels}, "data": {"values": text}});
    Some(Existing::of(&serde_json::from_value(object).unwrap(), "values"))
}

fn serving<'a>(names: &[&str], metrics: &'a Metrics) -> Ledger<'a> {
    let mut ledger = Ledger::new(true, false, metrics);
    ledger.set_all_namespaces(&names.iter().map(|&it| (it.into(), Coverage::Served)).collect());
    ledger.publish(values());
    ledger
}

fn succeed(ledger: &mut Ledger<'_>, job: &Job, now: Instant) {
    ledger.finish(&job.namespace, Ok(copy(&job.values.as_ref().unwrap().text)), now);
}

#[test]
fn a_new_namespace_goes_ahead_of_a_rotation() {
    let metrics = Metrics::default();
    let mut ledger = serving(&["a", "b"], &metrics);
    ledger.set_namespace("z", Some(Coverage::Served));
    let jobs = std::iter::from_fn(|| ledger.next_job(Instant::now()));
    assert_eq!(Vec::from_iter(jobs.map(|job| job.namespace.to_string())), ["z", "a", "b"]);
}

#[test]
fn news_during_a_write_is_not_lost() {
    let edited = |ledger: &mut Ledger<'_>| ledger.set_copy("a", copy("edited"));
    let deleted = |ledger: &mut Ledger<'_>| ledger.set_copy("a", None);
    let relisted = |ledger: &mut Ledger<'_>| ledger.set_all_copies(&HashMap::new());
    let rotated = |ledger: &mut Ledger<'_>| ledger.publish(values());
    for news in [edited, deleted, relisted, rotated] {
        let (metrics, now) = (Metrics::default(), Instant::now());
        let mut ledger = serving(&["a"], &metrics);
        let job = ledger.next_job(now).unwrap();
        news(&mut ledger);
        assert!(ledger.next_job(now).is_none(), "two writes to one namespace at a time");
        succeed(&mut ledger, &job, now);

        let again = ledger.next_job(now).unwrap();
        succeed(&mut ledger, &again, now);
        assert_eq!(ledger.tally(), (1, 0));
    }
}

#[test]
fn a_fight_slows_down_and_a_rotation_does_not_wait_for_it() {
    let (metrics, start) = (Metrics::default(), Instant::now());
    let mut ledger = serving(&["a"], &metrics);
    let (mut now, mut writes) = (start, 0);
    while now < start + Duration::from_secs(600) && writes < 1000 {
        match ledger.next_job(now) {
            Some(job) => {
                succeed(&mut ledger, &job, now);
                ledger.set_copy("a", copy("theirs"));
                writes += 1;
            }
            None => now = ledger.next_due().unwrap(),
        }
    }
    assert!((20..60).contains(&writes), "{writes} writes in ten minutes");

    ledger.publish(values());
    assert!(ledger.next_job(start).is_some());
}

#[test]
fn a_copy_in_a_namespace_that_is_not_known_yet_is_not_pruned() {
    let metrics = Metrics::default();
    let mut ledger = serving(&[], &metrics);
    ledger.set_copy("a", copy("old"));
    assert!(ledger.next_job(Instant::now()).is_none());

    ledger.set_namespace("a", Some(Coverage::NotServed));
    assert_eq!(ledger.next_job(Instant::now()).unwrap().action, Action::Delete);
}

//! An API server that answers some requests with 429.

use std::collections::HashSet;
use std::sync::Mutex;

use picket_testkit::cluster::stdout_of;
use picket_testkit::relay::{Relay, throttle_every};
use serde_json::json;

use crate::fixture::Release;

#[test]
fn a_throttled_page_or_write_is_repeated_alone_after_the_time_asked_for() {
    let release = Release::install("throttled", json!({}));
    let root = release.rotate();
    let tenants: Vec<_> = (0..45).map(|index| release.served(&index.to_string())).collect();
    release.once(&[], 0);
    let next = release.rotate() + &root;
    release.set_source(&next);
    // Every later page and one write are refused once. The copies fill two pages.
    let (refuse, refused) = (throttle_every(1), Mutex::new(HashSet::new()));
    let account = release.cluster.kubeconfig_for(&release.account, release.name);
    let gateway = Relay::gateway(release.cluster, &account, move |line| {
        let is_chosen = line.contains("continue=") || line.contains("/throttled-7/");
        (is_chosen && refused.lock().unwrap().insert(line.to_owned())).then(|| refuse(line))?
    });

    let mut command = release.command(&["--once", "--port=0"]);
    stdout_of(command.env("KUBECONFIG", gateway.kubeconfig(release.cluster, release.name)));

    assert!(tenants.iter().all(|tenant| tenant.holds(&next)));
    let seen = gateway.take_seen();
    let refusals: Vec<_> = seen.iter().filter(|it| it.was_intercepted).collect();
    assert_eq!(Vec::from_iter(refusals.iter().map(|it| &it.line[..3])), ["GET", "PAT"]);
    for refusal in refusals {
        let repeat = seen.iter().rfind(|it| it.line == refusal.line).unwrap();
        assert!((repeat.at - refusal.at).as_secs() >= 1, "{}", refusal.line);
    }
    let first_pages = seen.iter().filter(|it| {
        it.line.starts_with("GET /api/v1/configmaps?")
            && !["continue=", "watch=", "-history"].iter().any(|part| it.line.contains(part))
    });
    assert_eq!(first_pages.count(), 1, "the list did not start over");
}

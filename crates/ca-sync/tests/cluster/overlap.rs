//! `--overlap`, and the history behind it.

use picket_testkit::cluster::{stdout_of, wait_for};
use serde_json::json;

use crate::fixture::{FLUX_WATCH, MANAGED_BY, Release, config_map_path, new_root, values_of};

fn history_path(release: &Release<'_>) -> String {
    config_map_path(release.name, &format!("{}-history", release.name))
}

#[test]
fn the_old_root_stays_across_a_restart_and_reaches_a_new_namespace() {
    let release = Release::install("overlap", json!({"overlap": "1h"}));
    let (first, tenant) = (release.rotate(), release.served("a"));
    let mut controller = release.start();
    tenant.wait_for(&first);
    let second = release.rotate();
    tenant.wait_for(&format!("{second}{first}"));

    controller.process.kill();
    let third = release.rotate();
    tenant.edit(json!({"data": {"values": values_of(&format!("{second}{first}{}", new_root()))}}));
    let newcomer = release.served("b");
    release.once(&[], 0);

    let all = format!("{third}{second}{first}");
    assert!(newcomer.holds(&all));
    assert!(tenant.holds(&all), "the tenant's own root is gone, and was never a source");
}

#[test]
fn the_old_root_goes_when_its_time_is_up() {
    let release = Release::install("expiry", json!({"overlap": "2s"}));
    let (first, tenant) = (release.rotate(), release.served("a"));
    let controller = release.start();
    tenant.wait_for(&first);

    tenant.wait_for(&release.rotate());

    assert_eq!(controller.logged(&["publishing", r#""certificates":2"#]), 1);
}

#[test]
fn a_damaged_history_is_restored_or_else_stops_the_rotation() {
    let release = Release::install("damage", json!({"overlap": "1h"}));
    let (first, tenant) = (release.rotate(), release.served("a"));
    let mut controller = release.start();
    tenant.wait_for(&first);
    let both = format!("{}{first}", release.rotate());
    tenant.wait_for(&both);
    let (api, history) = (release.cluster, history_path(&release));
    let good = api.get(&history).ok()["data"].take();
    let with_key = json!({"current": [release.authority.key], "retired": []}).to_string();
    let damage = json!({"data": {"history.json": with_key}});

    api.delete(&history).ok();
    wait_for("a new history", || api.get(&history).body["data"] == good);
    api.patch(&history, &damage).ok();
    wait_for("a repaired history", || api.get(&history).body["data"] == good);

    controller.process.kill();
    api.patch(&history, &damage).ok();
    let third = release.rotate();
    let controller = release.spawn(&[]);
    controller.wait_for_log(&["ERROR", "no readable history"]);
    assert!(tenant.holds(&both));
    api.delete(&history).ok();
    tenant.wait_for(&third);
}

#[test]
fn with_no_overlap_in_the_chart_the_copy_mirrors_the_source_and_no_old_root_lingers() {
    let release = Release::install("mirror", json!({}));
    let (bundle, tenant) = (new_root() + &new_root(), release.served("a"));
    let mut with_overlap = release.by_hand(release.name);
    with_overlap.arg("--overlap=1h");
    release.rotate();
    stdout_of(&mut with_overlap);
    release.set_source(&bundle);

    release.once(&[], 0);
    assert!(tenant.holds(&bundle));
    let history = release.cluster.get(&history_path(&release)).ok();
    assert!(!history.to_string().contains("CERTIFICATE"), "{history}");

    stdout_of(&mut with_overlap);
    assert!(tenant.holds(&bundle), "the first root has not come back");
}

#[test]
fn only_an_explicit_zero_ends_another_controllers_overlap() {
    let release = Release::install("beside", json!({"overlap": "1h"}));
    let (first, tenant) = (release.rotate(), release.served("a"));
    let controller = release.start();
    tenant.wait_for(&first);
    let second = release.rotate();
    tenant.wait_for(&format!("{second}{first}"));
    let state = || (tenant.copy(), release.cluster.get(&history_path(&release)).ok());
    let before = state();

    for namespace in [release.name, "default"] {
        let run = release.by_hand(namespace).output().unwrap();
        let log = String::from_utf8(run.stderr).unwrap();
        assert!(run.status.success() && log.contains("leaving an overlap as it is"), "{log}");
        assert_eq!(state(), before, "from {namespace}");
    }

    // A loaded machine can make the two meet, so only the outcome is checked.
    release.by_hand("default").arg("--overlap=0s").output().unwrap();
    controller.wait_for_metric("certificates", 1);
    tenant.wait_for(&second);
}

#[test]
fn no_number_of_namesakes_hides_a_history() {
    let release = Release::install("crowded", json!({}));
    let (first, tenant) = (release.rotate(), release.served("a"));
    stdout_of(release.by_hand(release.name).arg("--overlap=1h"));
    let second = release.rotate();
    stdout_of(release.by_hand(release.name).arg("--overlap=1h"));
    // They are listed before the release's namespace, and fill more than a page.
    for namespace in (0..50).map(|number| format!("a-crowd-{number}")) {
        release.cluster.create_namespace(&namespace, &[]);
        let namesake = json!({"metadata": {"name": "crowded-history"}});
        release.cluster.post(&format!("/api/v1/namespaces/{namespace}/configmaps"), &namesake).ok();
    }

    stdout_of(&mut release.by_hand("default"));
    assert!(tenant.holds(&format!("{second}{first}")), "the overlap was cut short");

    stdout_of(release.by_hand("default").arg("--overlap=0s"));
    let history = release.cluster.get(&history_path(&release)).ok();
    assert!(!history["data"].to_string().contains("CERTIFICATE"), "the history was not emptied");
}

#[test]
fn without_the_flag_only_the_own_history_adds_a_root() {
    let release = Release::install("untold", json!({}));
    let (first, tenant) = (release.rotate(), release.served("a"));
    stdout_of(release.by_hand(release.name).arg("--overlap=1h"));
    let second = release.rotate();

    stdout_of(&mut release.by_hand(release.name));
    assert!(tenant.holds(&format!("{second}{first}")), "no controller had seen this rotation");

    // From here, the history could be a tenant's forgery.
    let newcomer = release.served("b");
    stdout_of(&mut release.by_hand("default"));
    assert!(newcomer.holds(&second) && tenant.holds(&format!("{second}{first}")));
}

/// The objects are as release 0.1.0 writes them, down to its field manager.
#[test]
fn a_history_and_copies_of_the_first_release_are_taken_over_whole() {
    let release = Release::install("upgrade", json!({"overlap": "876000h"}));
    let (old, current, tenant) = (new_root(), release.rotate(), release.served("a"));
    let write = |path: &str, key: &str, text: String| {
        let name = path.rsplit('/').next();
        let metadata = json!({"name": name, "labels": {MANAGED_BY: "picket-ca-sync"}});
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {key: text}});
        let headers = [("content-type", "application/apply-patch+yaml")];
        let path = format!("{path}?fieldManager=picket-ca-sync&force=true");
        release.cluster.request("PATCH", &path, &headers, Some(&object)).ok()
    };
    let retired = json!({"since": "2026-01-02T03:04:05.678901234Z", "certificate": old});
    let history = format!("{:#}", json!({"current": [current], "retired": [retired]}));
    let history = write(&history_path(&release), "history.json", history);
    let copy = write(&tenant.copy_path, "values", values_of(&format!("{current}{old}")));

    release.once(&[], 0);
    release.once(&[], 0);

    let after = tenant.copy().unwrap();
    assert_eq!(after["metadata"]["labels"][FLUX_WATCH], "Enabled");
    assert_eq!(after["data"], copy["data"]);
    assert_eq!(after["metadata"]["uid"], copy["metadata"]["uid"]);
    assert_eq!(release.cluster.get(&history_path(&release)).ok(), history);
    assert_eq!(release.writes(), 1, "only the label");

    release.once(&["--overlap=1s"], 0);
    assert!(tenant.holds(&current), "the overlap counts from the stored time");
}

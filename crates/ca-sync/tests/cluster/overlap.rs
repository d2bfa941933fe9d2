//! `--overlap`, and the history behind it.

use picket_testkit::cluster::{stdout_of, wait_for};
use serde_json::json;

use crate::fixture::{Release, config_map_path, new_root, values_of};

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
fn without_the_flag_the_copy_mirrors_the_source_and_no_history_lingers() {
    let release = Release::install("mirror", json!({}));
    let (bundle, tenant) = (new_root() + &new_root(), release.served("a"));
    // This release's account may not keep a history.
    let admin = release.cluster.kubeconfig_for(release.cluster, release.name);
    let mut with_overlap = release.command(&["--once", "--overlap=1h", "--port=0"]);
    with_overlap.env("KUBECONFIG", admin);
    release.rotate();
    stdout_of(&mut with_overlap);
    release.set_source(&bundle);

    release.once(&[], 0);
    assert!(tenant.holds(&bundle));
    assert_eq!(release.cluster.get(&history_path(&release)).status, 404);

    stdout_of(&mut with_overlap);
    assert!(tenant.holds(&bundle), "the first root has not come back");
}

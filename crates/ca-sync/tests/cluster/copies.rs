//! What happens when others touch the copies or their namespaces.

use picket_testkit::cluster::{stdout_of, wait_for};
use serde_json::json;

use crate::fixture::{FLUX_WATCH, MANAGED_BY, Release, values_of};

#[test]
fn an_edited_or_deleted_copy_is_repaired() {
    let release = Release::install("repair", json!({}));
    let root = release.rotate();
    let _controller = release.start();
    let edits = [
        json!({"data": {"values": "edited"}}),
        json!({"data": null}),
        json!({"data": {"values": "edited"}, "metadata": {"labels": null}}),
        json!({"data": {"values": "edited"}, "immutable": true}),
        json!({"data": null, "binaryData": {"values": "AA=="}}),
    ];
    for (index, edit) in edits.into_iter().enumerate() {
        let tenant = release.served(&index.to_string());
        tenant.wait_for(&root);
        tenant.edit(edit);
        tenant.wait_for(&root);
        assert_eq!(tenant.copy().unwrap()["metadata"]["labels"][MANAGED_BY], "picket-ca-sync");
    }

    let tenant = release.served("a");
    tenant.wait_for(&root);
    let flux_label = || tenant.copy().unwrap()["metadata"]["labels"][FLUX_WATCH].take();
    assert_eq!(flux_label(), "Enabled");
    tenant.edit(json!({"metadata": {"labels": {FLUX_WATCH: null}}, "immutable": true}));
    wait_for("Flux's label", || flux_label() == "Enabled");
    release.cluster.delete(&tenant.copy_path).ok();
    tenant.wait_for(&root);
    let replacement = json!({"metadata": {"name": "repair"}, "data": {"values": "x", "more": "y"}});
    release.cluster.put(&tenant.copy_path, &replacement).ok();
    tenant.wait_for(&root);
    assert_eq!(tenant.copy().unwrap()["data"]["more"], "y");
}

#[test]
fn someone_elses_config_map_is_reported_and_left_until_it_is_handed_over() {
    let release = Release::install("foreign", json!({"prune": true}));
    let root = release.rotate();
    let ours = json!({MANAGED_BY: "picket-ca-sync"});
    let right = json!({"values": values_of(&root)});
    let owner = json!({"apiVersion": "v1", "kind": "Secret", "name": "x", "uid": "1"});
    let theirs = [
        json!({"data": {"values": "theirs: true"}}),
        json!({"data": {"other": "x"}}),
        json!({"binaryData": {"values": "AA=="}}),
        json!({"metadata": {"labels": {MANAGED_BY: "kyverno"}}, "data": right}),
        json!({"metadata": {"ownerReferences": [owner]}}),
        json!({"metadata": {"labels": ours}, "data": {"other": "x"}, "immutable": true}),
    ];
    let place = |(index, object)| {
        let tenant = release.served(&format!("{index}"));
        (tenant.create(object), tenant)
    };
    let theirs: Vec<_> = theirs.into_iter().enumerate().map(place).collect();
    let unclaimed = [(10, json!({})), (11, json!({"data": right}))].map(place);

    let run = release.once(&[], 1);

    for (before, tenant) in &theirs {
        assert_eq!(tenant.copy().as_ref(), Some(before));
        let namespace = format!(r#""namespace":"{}""#, tenant.namespace);
        assert_eq!(run.logged(&["WARN", "leaving the ConfigMap as it is", &namespace]), 1);
    }
    let controller = release.start();
    controller.wait_for_metric(r#"namespaces{state="blocked"}"#, theirs.len());
    let root = release.rotate();
    theirs[3].1.edit(json!({"metadata": {"labels": ours}}));
    release.cluster.delete(&theirs[0].1.copy_path).ok();
    for (_, tenant) in unclaimed.iter().chain([&theirs[0], &theirs[3]]) {
        tenant.wait_for(&root);
    }
    controller.wait_for_metric(r#"namespaces{state="blocked"}"#, theirs.len() - 2);
}

/// The controller's first write to a namespace relies on this, and Kubernetes does not document it.
#[test]
fn an_apply_at_version_one_only_creates() {
    let release = Release::install("absent", json!({}));
    let tenant = release.served("a");
    let metadata = json!({"name": "absent", "resourceVersion": "1"});
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
    assert_eq!(release.account.apply(&tenant.copy_path, &object).status, 201);
    assert_eq!(release.account.apply(&tenant.copy_path, &object).status, 409);
}

#[test]
fn prune_removes_only_our_own_data_from_namespaces_no_longer_served() {
    let release = Release::install("prune", json!({}));
    let root = release.rotate();
    let [kept, left, shared, dying] =
        ["kept", "left", "shared", "dying"].map(|it| release.served(it));
    let stranger = release.namespace("stranger", &[]);
    let strangers = stranger.create(json!({"data": {"values": values_of(&root)}}));
    release.once(&[], 0);
    shared.edit(json!({"data": {"more": "theirs"}}));
    for tenant in [&left, &shared, &dying] {
        tenant.deselect();
    }
    release.cluster.delete(&dying.namespace_path).ok();
    let next = release.rotate();

    release.once(&[], 0);
    assert!(kept.holds(&next) && left.holds(&root) && shared.holds(&root));

    release.once(&["--prune"], 0);
    assert!(kept.holds(&next) && dying.holds(&root));
    assert_eq!(left.copy(), None);
    assert_eq!(shared.copy().unwrap()["data"], json!({"more": "theirs"}));
    assert_eq!(shared.copy().unwrap()["metadata"].get("labels"), None);
    assert_eq!(stranger.copy(), Some(strangers));

    let controller = release.spawn(&["--prune"]);
    controller.wait_for_metric("ready", 1);
    kept.deselect();
    wait_for("the copy to be pruned", || kept.copy().is_none());
}

#[test]
fn copies_outlast_another_namespace_and_an_uninstall() {
    let release = Release::install("outlast", json!({"prune": true}));
    let root = release.rotate();
    let [stays, goes] = ["stays", "goes"].map(|name| release.served(name));
    let mut controller = release.start();
    controller.wait_for_metric(r#"namespaces{state="up_to_date"}"#, 2);

    // No namespace controller runs here, so it stays terminating until we finalize it.
    let mut terminating = release.cluster.delete(&goes.namespace_path).ok();
    controller.wait_for_metric(r#"namespaces{state="up_to_date"}"#, 1);
    let next = release.rotate();
    stays.wait_for(&next);
    assert!(goes.holds(&root));
    release.cluster.delete(&goes.copy_path).ok();
    terminating["spec"]["finalizers"] = json!([]);
    release.cluster.put(&format!("{}/finalize", goes.namespace_path), &terminating).ok();
    release.served("goes").wait_for(&next);
    assert_eq!(controller.logged(&["cannot write"]), 0);

    stdout_of(release.cluster.helm().args(["uninstall", "outlast", "--namespace=outlast"]));
    assert!(controller.process.terminate().success());
    assert!(stays.holds(&next));
    assert_eq!(stays.copy().unwrap()["metadata"].get("ownerReferences"), None);
}

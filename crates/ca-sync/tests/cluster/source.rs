//! What happens to the copies when the Secret changes.

use base64::prelude::{BASE64_STANDARD, Engine};
use picket_testkit::cluster::wait_for;
use serde_json::json;

use crate::fixture::{Release, new_root};

#[test]
fn a_late_changed_or_remade_source_reaches_every_namespace() {
    let release = Release::install("late", json!({}));
    let early = release.served("early");
    let mut controller = release.start();
    controller.wait_for_log(&["ERROR", "the Secret does not exist"]);
    let hinted = release.namespace("hinted", &[("picket/ca-hint", "late")]);
    let others =
        [release.namespace("plain", &[]), release.namespace("other", &[("picket/ca-hint", "x")])];
    controller.wait_for_metric(r#"namespaces{state="pending"}"#, 2);
    let everywhere = |root: String| [&early, &hinted].map(|tenant| tenant.wait_for(&root));

    everywhere(release.rotate());
    let uid = early.copy().unwrap()["metadata"]["uid"].take();
    everywhere(release.rotate());
    release.cluster.delete(&release.secret_path()).ok();
    controller.wait_for_metric("source_valid", 0);
    everywhere(release.rotate());

    controller.process.kill();
    let (root, meanwhile) = (release.rotate(), release.served("meanwhile"));
    let _controller = release.start();
    meanwhile.wait_for(&root);
    everywhere(root);
    assert_eq!(early.copy().unwrap()["metadata"]["uid"], uid, "a rotation keeps the object");
    assert!(others.iter().all(|tenant| tenant.copy().is_none()));
}

#[test]
fn a_bad_source_keeps_the_last_good_copy_and_leaks_no_key() {
    let release = Release::install("bad", json!({"prune": true, "overlap": "1h"}));
    let (root, tenant) = (release.rotate(), release.served("a"));
    let mut controller = release.start();
    tenant.wait_for(&root);
    let before = tenant.copy();
    let (next, key) = (new_root(), &release.authority.key);
    let key_line = key.lines().nth(1).unwrap();
    let refused = |reason: &str, spoil: &dyn Fn()| {
        let seen = controller.logged(&["ERROR", reason]);
        spoil();
        wait_for(reason, || controller.logged(&["ERROR", reason]) > seen);
    };

    for (bundle, reason) in [
        (String::new(), "holds no certificate"),
        (next[..300].to_owned(), "malformed certificate on line 1"),
        (format!("{next}{key}"), "holds a private key"),
        (format!("Bag Attributes\n{next}Key Attributes\n{key}"), "holds a private key"),
        (
            next.clone() + &key.replace("PRIVATE KEY", "KEY"),
            "something other than a PEM certificate",
        ),
        (key.replace("PRIVATE KEY", "CERTIFICATE"), "malformed certificate on line 1"),
    ] {
        refused(reason, &|| release.set_source(&bundle));
    }
    let (api, secret) = (release.cluster, release.secret_path());
    refused("no such key", &|| drop(api.patch(&secret, &json!({"data": {"ca.crt": null}})).ok()));
    refused("does not exist", &|| drop(api.delete(&secret).ok()));
    release.served("newcomer").wait_for(&root);
    controller.process.terminate();
    release.set_source(&next);
    let wrong_key = release.once(&["--key=tls.key"], 1);

    assert_eq!(wrong_key.logged(&["holds a private key on line 1"]), 1);
    assert_eq!(tenant.copy(), before);
    let stored = api.get("/api/v1/configmaps").ok().to_string();
    let everything = [stored, controller.log(), wrong_key.log()].concat();
    assert!(!everything.contains(key_line));
    assert!(!everything.contains(&BASE64_STANDARD.encode(key)[40..120]));
}

#[test]
fn text_around_the_certificates_is_dropped() {
    let release = Release::install("text", json!({}));
    let (first, second, tenant) = (new_root(), new_root(), release.served("a"));
    let key_line = release.authority.key.lines().nth(1).unwrap();
    release.set_source(&format!(
        "Bag Attributes\n    friendlyName: root\nsubject=CN = A\n{first}\
         Certificate:\n    Data:\n        Version: 3 (0x2)\n{second}{key_line}\n"
    ));

    release.once(&[], 0);

    assert!(tenant.holds(&format!("{first}{second}")));
}

#[test]
fn without_a_good_source_a_fresh_start_writes_nothing() {
    let release = Release::install("none", json!({"prune": true}));
    let (root, tenant) = (release.rotate(), release.served("a"));
    release.once(&[], 0);
    release.set_source("");
    let (writes, newcomer) = (release.writes(), release.served("b"));

    let run = release.once(&[], 1);

    assert_eq!(run.logged(&["holds no certificate"]), 1);
    assert!(tenant.holds(&root) && newcomer.copy().is_none());
    assert_eq!(release.writes(), writes);
}

#[test]
fn nothing_is_written_when_nothing_changed() {
    let release = Release::install("quiet", json!({"overlap": "1h", "prune": true}));
    let (root, tenant) = (release.rotate(), release.served("a"));
    release.once(&[], 0);
    assert_eq!(release.writes(), 2, "the history and the copy");

    let mut controller = release.start();
    let note = json!({"metadata": {"annotations": {"note": "x"}, "labels": {"team": "a"}}});
    for path in [&release.secret_path(), &tenant.namespace_path, &tenant.copy_path] {
        release.cluster.patch(path, &note).ok();
    }
    release.set_source(&format!("\u{feff}# The same root\r\n{}", root.replace('\n', "\r\n")));
    // Each watch delivers in order, so these show that all of the above has been seen.
    release.set_source("");
    controller.wait_for_metric("source_valid", 0);
    release.served("b").wait_for(&root);
    controller.process.terminate();

    assert_eq!(release.writes(), 3, "only the new namespace's copy");
}

//! The process: its start, its endpoints, its errors and its end.

use std::process::Command;

use picket_testkit::authority::Authority;
use picket_testkit::cluster::{
    Cluster, Scratch, free_port, http_get, poll_until, stdout_of, wait_for,
};
use serde_json::json;

use crate::fixture::{Controller, PROGRAM, Release};

#[test]
fn it_waits_for_the_api_server_and_catches_up_after_its_restart() {
    let cluster = Cluster::start();
    let release = Release::install_in(&cluster, "outage", json!({"overlap": "1h"}));
    let (first, tenant) = (release.rotate(), release.served("a"));
    let port = free_port();
    let mut late = release.command(&[&format!("--port={port}")]);
    let mut once = release.command(&["--once", "--port=0"]);
    let mut running = release.start();
    tenant.wait_for(&first);
    let status = |port, path| poll_until("an answer", || http_get(port, path)).0;
    assert_eq!(
        ["/healthz", "/readyz", "/x"].map(|path| status(running.port, path)),
        [200, 200, 404]
    );

    cluster.stop_api_server();
    wait_for("it to be unready", || status(running.port, "/readyz") == 503);
    assert_eq!(status(running.port, "/healthz"), 200);
    let gave_up = once.output().unwrap();
    assert_eq!(gave_up.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&gave_up.stderr).contains("Connection refused"));
    let late = Controller::spawn(&cluster, &mut late, port);
    late.wait_for_log(&["cannot watch"]);
    cluster.start_api_server();

    let both = format!("{}{first}", release.rotate());
    for tenant in [tenant, release.served("b")] {
        tenant.wait_for(&both);
    }
    for controller in [&running, &late] {
        controller.wait_for_metric(r#"namespaces{state="up_to_date"}"#, 2);
        controller.wait_for_metric("certificates", 2);
        controller.wait_for_metric("ready", 1);
    }
    assert!(running.process.terminate().success());
    let lines: Vec<serde_json::Value> =
        running.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines.last().unwrap()["message"], "stopped");
}

#[test]
fn a_namespace_that_refuses_its_copy_holds_up_no_other() {
    let release = Release::install("quota", json!({}));
    let (root, full, free) = (release.rotate(), release.served("a"), release.served("b"));
    let quota_path = format!("{}/resourcequotas/none", full.namespace_path);
    let none = json!({"configmaps": "0"});
    let quota = json!({"metadata": {"name": "none"}, "spec": {"hard": none}});
    release.cluster.post(&format!("{}/resourcequotas", full.namespace_path), &quota).ok();
    let status = json!({"status": {"hard": none, "used": none}});
    release.cluster.patch(&format!("{quota_path}/status"), &status).ok();
    let probe = (
        format!("{}/configmaps?dryRun=All", full.namespace_path),
        json!({"metadata": {"name": "x"}}),
    );
    wait_for("the quota", || release.cluster.post(&probe.0, &probe.1).status == 403);

    let run = release.once(&["--concurrency=1"], 1);
    assert_eq!(run.logged(&["cannot write the copy", "quota-a", "exceeded quota"]), 5);
    assert!(free.holds(&root));

    let controller = release.start();
    controller.wait_for_log(&["exceeded quota"]);
    release.cluster.delete(&quota_path).ok();
    full.wait_for(&root);
    controller.wait_for_metric(r#"writes_total{action="create",result="ok"}"#, 1);
}

#[test]
fn like_kubectl_it_skips_a_missing_kubeconfig_and_a_proxy_for_loopback() {
    let release = Release::install("proxy", json!({}));
    let (root, tenant) = (release.rotate(), release.served("a"));
    let mut command = release.command(&["--once", "--port=0"]);
    let present = release.cluster.kubeconfig_for(&release.account, release.name);
    let files = [release.cluster.scratch().path("absent"), present];
    command.env("KUBECONFIG", std::env::join_paths(files).unwrap());
    command.env_remove("NO_PROXY").env_remove("no_proxy");
    command.env("HTTPS_PROXY", format!("http://127.0.0.1:{}", free_port()));
    stdout_of(&mut command);
    assert!(tenant.holds(&root));
}

#[test]
fn unusable_input_is_named_and_never_repeated() {
    let scratch = Scratch::create();
    let key = Authority::generate().key;
    let secret = key.lines().nth(1).unwrap();
    let settings =
        |name: &str, text: &str| format!("--settings={}", scratch.write(name, text).display());
    let broken =
        scratch.write("broken", format!("users:\n- user:\n    token: {secret}\n   x: [\n"));
    let absent = scratch.path("absent");
    for (flag, kubeconfig, expected) in [
        (settings("a", "# mine\r\nconfigMapp: x\r\n"), &absent, "a:2:1: configMapp: unknown key"),
        (settings("b", "valuesPath: a..b"), &absent, "valuesPath: must be"),
        (settings("c", "{}\n---\n{}"), &absent, "only one document"),
        (settings("d", &key), &absent, "/d:"),
        (settings("e", &"#".repeat(2 << 20)), &absent, "larger than 1 MiB"),
        (format!("--settings={}", absent.display()), &absent, "No such file"),
        ("--secret=ca-key-pair".into(), &absent, "expected NAMESPACE/NAME"),
        ("--secret=a/b,type=x".into(), &absent, "expected NAMESPACE/NAME"),
        ("--overlap=30".into(), &absent, "time unit needed"),
        ("--once".into(), &absent, "found no cluster"),
        ("--once".into(), &broken, "the kubeconfig is malformed at line"),
    ] {
        let mut command = Command::new(PROGRAM);
        let output = command.env_clear().env("KUBECONFIG", kubeconfig).arg(&flag).output().unwrap();
        let errors = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(2), "{flag}: {errors}");
        assert!(errors.contains(expected) && !errors.contains(secret), "{flag}: {errors}");
    }
}

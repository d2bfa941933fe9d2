//! A scan that could not read everything says so, and never looks clean.

use std::io::Write;
use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use picket_testkit::cluster::{Cluster, free_port, wait_for};
use picket_testkit::relay::{Relay, Reply, throttle_every};
use serde_json::{Value, json};

use crate::fixture::*;
use crate::installed::{GENERATED, GUARDED};

pub fn refusal(code: u16, message: &str, metadata: Value) -> Option<Reply> {
    let status = json!({"kind": "Status", "code": code, "message": message, "metadata": metadata});
    let headers = vec!["Content-Type: application/json".into()];
    Some(Reply { status: code, headers, body: status.to_string() })
}

#[test]
fn a_kind_that_cannot_be_listed_is_named() {
    let gateway = Relay::gateway(&SHOP, SHOP.kubeconfig(), |line| match line {
        _ if line.contains("/cronjobs?") => refusal(403, "cronjobs is forbidden", json!({})),
        _ if line.contains("/daemonsets?") => {
            Some(Reply { status: 200, headers: vec![], body: format!("<html>{SECRET}") })
        }
        _ => None,
    });
    let config = gateway.kubeconfig(&SHOP, "default");

    let run = scan(&config, &["-n=clean"], 2);

    run.says("cannot list cronjobs: cronjobs is forbidden").says("cannot list daemonsets");
    run.says("clean 1 0+ unknown").says("Ready: no namespace.").says("The scan is incomplete");
    let document = scan_json(&config, &["-n=clean"], 2);
    assert_eq!(list(&document, "errors").len(), 2);
    assert_eq!(document["namespaces"][0]["level"], Value::Null);
}

#[test]
fn policies_that_cannot_be_read_are_not_taken_to_be_absent() {
    let gateway = Relay::gateway(&GUARDED, GUARDED.kubeconfig(), |line| {
        refusal(403, "forbidden", json!({})).filter(|_| line.contains("admissionpolicies?"))
    });
    let run = scan(&gateway.kubeconfig(&GUARDED, "default"), &["-n=default"], 2);
    run.says("cannot read the installed policies: forbidden");
}

#[test]
fn an_expired_page_token_is_replaced_or_else_named() {
    for has_replacement in [true, false] {
        let is_first = AtomicBool::new(true);
        let gateway = Relay::gateway(&GUARDED, GUARDED.kubeconfig(), move |line| {
            let token = line.split_once("continue=")?.1.split(['&', ' ']).next();
            let metadata = json!({"continue": token.filter(|_| has_replacement)});
            refusal(410, "too old", metadata).filter(|_| is_first.swap(false, Ordering::Relaxed))
        });
        let (config, flags) = (gateway.kubeconfig(&GUARDED, "default"), ["-n=generated"]);
        if has_replacement {
            assert_eq!(list(&scan_json(&config, &flags, 1), "results").len(), GENERATED);
        } else {
            scan(&config, &flags, 2).says("cannot list pods: too old");
        }
        assert!(gateway.take_seen().iter().any(|request| request.was_intercepted));
    }
}

#[test]
fn throttling_changes_nothing() {
    let gateway = Relay::gateway(&SHOP, SHOP.kubeconfig(), throttle_every(6));

    let run = scan(&gateway.kubeconfig(&SHOP, "default"), &["-n=shop"], 1);

    run.says("4 of 4 workloads");
    assert!(gateway.take_seen().iter().any(|request| request.was_intercepted));
}

#[test]
fn a_long_scan_shows_its_progress_in_a_log() {
    let is_first = AtomicBool::new(true);
    let gateway = Relay::gateway(&SHOP, SHOP.kubeconfig(), move |line| {
        let later = Reply { status: 429, headers: vec!["Retry-After: 5".into()], body: "".into() };
        (line.contains("/pods?") && is_first.swap(false, Ordering::Relaxed)).then_some(later)
    });

    let run = scan(&gateway.kubeconfig(&SHOP, "default"), &["-n=clean"], 0);

    assert!(run.stderr.starts_with("read ") && run.stderr.contains(" objects; now at "));
}

#[test]
fn the_list_of_pods_waits_neither_for_discovery_nor_for_the_other_lists() {
    let has_asked = AtomicBool::new(false);
    let is_discovery = |line: &str| line.split([' ', '?']).any(|word| word == "/apis");
    let gateway = Relay::gateway(&SHOP, SHOP.kubeconfig(), move |line| {
        has_asked.fetch_or(line.contains("/pods?"), Ordering::Relaxed);
        if is_discovery(line) || line.contains("/deployments?") {
            wait_for("the list of Pods", || has_asked.load(Ordering::Relaxed));
        }
        None
    });

    scan(&gateway.kubeconfig(&SHOP, "default"), &["-n=shop"], 1).says("4 of 4 workloads");

    assert!(gateway.take_seen().iter().any(|request| is_discovery(&request.line)));
}

#[test]
fn one_unreachable_cluster_does_not_hide_the_others() {
    let entries = |(name, cluster): (&str, &Cluster)| {
        let text = std::fs::read_to_string(cluster.kubeconfig()).unwrap();
        let text = text.replace(r#""test""#, &format!("{name:?}"));
        match name {
            "gone" => text.replace(cluster.url(), &format!("https://127.0.0.1:{}", free_port())),
            _ => text,
        }
    };
    let clusters: [(&str, &Cluster); 3] = [("east", &SHOP), ("gone", &SHOP), ("west", &GUARDED)];
    let files = clusters.map(|it| SHOP.scratch().write(it.0, entries(it)));
    let list_of_files = std::env::join_paths(files).unwrap();
    let flags = ["--context=west", "--context=gone", "--context=east", "--context=typo"];

    let run = scan(list_of_files.as_ref(), &flags, 2);

    run.says("CONTEXT NAMESPACE WORKLOADS").says("east shop 4 4").says("west team 4 2");
    run.says("gone: cannot read https://127.0.0.1:")
        .says(r#"typo: cannot use the kubeconfig: it has no context "typo""#);
    run.says("Ready: east/clean, east/default, east/oracle, west/default");
    let document = scan_json(list_of_files.as_ref(), &[flags[0], flags[2], "-n=team"], 1);
    assert!(list(&document, "results").iter().all(|result| result["context"] == "west"));
}

#[test]
fn a_list_that_is_none_or_does_not_end_is_named() {
    let gateway = Relay::gateway(&SHOP, SHOP.kubeconfig(), |line| {
        let body = match line {
            _ if line.contains("/pods?") => json!({"kind": "Status", "metadata": {}}),
            _ if line.contains("/jobs?") => json!({"items": [], "metadata": {"continue": "again"}}),
            _ => return None,
        };
        Some(Reply { status: 200, headers: vec![], body: body.to_string() })
    });

    let run = scan(&gateway.kubeconfig(&SHOP, "default"), &["-n=clean"], 2);

    run.says("cannot list pods: the API server's answer is not a list")
        .says("Ready: no namespace.");
    run.says("cannot list jobs: the list does not end: the API server repeated a continue token");
}

#[test]
fn a_page_that_never_ends_is_given_up() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let relay = Relay::start(listener.local_addr().unwrap().port(), |_| None);
    std::thread::spawn(move || {
        let (mut client, _) = listener.accept().unwrap();
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n{\"items\": [").unwrap();
        while client.write_all(b" ").is_ok() {
            std::thread::sleep(Duration::from_millis(100));
        }
    });

    scan(&relay.kubeconfig(&SHOP, "default"), &["--timeout=1"], 2).says("The scan is incomplete");
}

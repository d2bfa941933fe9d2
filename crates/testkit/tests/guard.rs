//! No server may outlive the tests that started it.

use std::net::TcpStream;
use std::process::Command;

use picket_testkit::cluster::{Cluster, Process, Scratch, poll_until, stdout_of, wait_for};
use serde_json::json;

#[test]
fn a_killed_test_leaves_no_server_and_no_folder() {
    if let Some(report) = std::env::var_os("PICKET_GUARD_REPORT") {
        let cluster = Cluster::start();
        cluster.install_crd("example.com/v1", "Thing", "things", "Cluster");
        let thing = json!({"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": "a", "x": 1}});
        let created = cluster.post("/apis/example.com/v1/things", &thing);
        assert_eq!(created.warnings, [r#"unknown field "metadata.x""#]);
        let names = stdout_of(cluster.kubectl().args(["get", "things", "-o", "name"]));
        assert_eq!(names, "thing.example.com/a\n");
        std::fs::write(report, json!([cluster.url(), cluster.kubeconfig()]).to_string()).unwrap();
        return wait_for("the kill", || false);
    }
    let scratch = Scratch::create();
    let report = scratch.path("report");
    let mut command = Command::new(std::env::current_exe().unwrap());
    let mut test = Process::spawn(command.env("PICKET_GUARD_REPORT", &report));
    let [url, kubeconfig]: [String; 2] = poll_until("the inner test's cluster", || {
        assert_eq!(test.exit_status(), None);
        serde_json::from_slice(&std::fs::read(&report).ok()?).ok()
    });
    let address = url.strip_prefix("https://").unwrap();
    assert!(TcpStream::connect(address).is_ok());

    test.kill();

    wait_for("the API server to end", || TcpStream::connect(address).is_err());
    wait_for("the folder to go", || !std::fs::exists(&kubeconfig).unwrap());
}

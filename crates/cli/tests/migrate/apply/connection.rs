//! Which cluster `picket apply` talks to, and how it gets there. kubectl gives the answers.

use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use picket_testkit::cluster::{Cluster, Scratch, wait_for};
use picket_testkit::relay::{Relay, Reply, throttle_every};
use serde_json::{Value, json};

use crate::support::*;

mod certificates;
mod credentials;
mod proxies;

const CONFIG: &[(&str, &str)] = &[("KUBECONFIG", "config")];

fn api_port() -> u16 {
    PLAIN.url().rsplit(':').next().unwrap().parse().unwrap()
}

/// A kubeconfig whose one context leads to the test's API server, with some of its cluster's
/// fields replaced.
fn kubeconfig(name: &str, cluster: &str) -> Value {
    let real = yaml(&std::fs::read_to_string(PLAIN.kubeconfig()).unwrap());
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "clusters": [{"name": name, "cluster": with(real["clusters"][0]["cluster"].clone(), cluster)}],
        "users": [{"name": name, "user": real["users"][0]["user"]}],
    })
}

/// An `exec` entry whose plugin prints `status`, and adds what it is told to the file `runs`.
fn plugin(status: &Value, fields: &str) -> Value {
    let script = r#"[ -t 0 ]; echo "{noTerminal: $?, info: $(echo "$KUBERNETES_EXEC_INFO")}" >>runs
        printf %s "$0""#;
    let base = json!({
        "apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "interactiveMode": "Never",
    });
    let mut exec = with(base, fields);
    let printed =
        json!({"apiVersion": exec["apiVersion"], "kind": "ExecCredential", "status": status});
    exec["args"] = json!(["-c", script, printed.to_string()]);
    exec
}

/// A home folder, in an environment that looks like a pod of another cluster.
struct Client {
    home: Scratch,
    /// Stands for every cluster that must not be reached.
    decoy: Relay,
}

impl Client {
    fn new() -> Self {
        let home = Scratch::create();
        home.write("input.yaml", stream(&[vap("where", &["DELETE"], "true")]));
        let teapot = |_: &str| Some(Reply { status: 418, headers: vec![], body: "s3cret".into() });
        Self { home, decoy: Relay::start(api_port(), teapot) }
    }

    fn run(&self, program: &str, arguments: &[&str], variables: &[(&str, &str)]) -> Run {
        let (mut command, decoy) = (Command::new(program), self.decoy.url());
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.home.path("")).current_dir(self.home.path(""));
        // Without the first, kubectl's last resort would be a port that is not the test's.
        command.env("KUBERNETES_MASTER", &decoy).env("KUBERNETES_SERVICE_HOST", "127.0.0.1");
        command.env("KUBERNETES_SERVICE_PORT", decoy.rsplit(':').next().unwrap());
        let run = Run::of(command.envs(variables.iter().copied()).args(arguments));
        for secret in [PLAIN.token(), "s3cret"].iter().filter(|_| program == PICKET) {
            assert!(!run.stdout.contains(secret) && !run.stderr.contains(secret), "{run:?}");
        }
        run
    }

    fn picket(&self, variables: &[(&str, &str)]) -> Run {
        self.run(PICKET, &["apply", "--dry-run", "input.yaml"], variables)
    }

    fn kubectl_connects(&self, variables: &[(&str, &str)]) -> bool {
        let run = self.run("kubectl", &["get", "--raw=/api/v1/namespaces/default"], variables);
        eprint!("{}", run.stderr);
        run.status == 0
    }

    fn write(&self, name: &str, config: &Value) {
        self.home.write(name, config.to_string());
    }
}

#[test]
fn it_uses_the_cluster_that_kubectl_uses_and_refuses_what_kubectl_refuses() {
    let client = Client::new();
    let (good, home) = (kubeconfig("good", "{}"), &client.home);
    let elsewhere = format!("server: '{}'", client.decoy.url());
    std::fs::create_dir(home.path(".kube")).unwrap();
    client.write(".kube/config", &kubeconfig("home", "{}"));
    client.write("good", &good);
    client.write("other", &kubeconfig("other", &elsewhere));
    client.write("shadowed", &kubeconfig("good", &elsewhere));
    client.write("unset", &with(kubeconfig("other", &elsewhere), "current-context: ''"));
    client.write("typo", &with(good.clone(), "current-context: goood"));
    client.write("no-cluster", &with(good.clone(), "clusters: []"));
    client.write("blanks", &kubeconfig("good", "{certificate-authority: '', tls-server-name: ''}"));
    client.write("insecure", &kubeconfig("good", "insecure-skip-tls-verify: true"));
    client.write("two-authorities", &kubeconfig("good", "certificate-authority: .kube/ca.pem"));
    client.write("pod", &json!({"apiVersion": "v1", "kind": "Pod"}));
    let twice = json!({"clusters": [good["clusters"][0], good["clusters"][0]]});
    client.write("twice", &with(good.clone(), &twice.to_string()));
    home.write("broken", good.to_string().replace("}}]", "}]"));
    home.write("empty", "");
    home.write("windows", format!("\u{feff}# mine\r\n{good:#}\r\n"));
    home.write(".kube/ca.pem", PLAIN.ca_pem());
    let relative = "{certificate-authority-data: null, certificate-authority: ca.pem}";
    client.write(".kube/relative", &kubeconfig("good", relative));

    for (list, expected) in [
        ("", Ok("home")),
        ("absent:good", Ok("good")),
        (":empty::good:absent:other", Ok("good")),
        ("good:shadowed", Ok("good")),
        ("unset:good", Ok("good")),
        ("blanks", Ok("good")),
        ("windows", Ok("good")),
        (".kube/relative", Ok("good")),
        ("typo:good", Err(r#"no context "goood""#)),
        ("good:broken", Err("broken: the kubeconfig is malformed at line 1")),
        ("good:.kube", Err("Is a directory")),
        ("pod:good", Err("pod: this is not a kubeconfig")),
        ("twice", Err(r#"the cluster "good" is defined twice"#)),
        ("insecure", Err("contradicts the certificate authority")),
        ("two-authorities", Err("both certificate-authority and certificate-authority-data")),
        ("no-cluster", Err(r#"no cluster "good""#)),
    ] {
        let variables = [("KUBECONFIG", list)];
        let run = client.picket(&variables);
        assert!(client.decoy.take_seen().is_empty(), "{list}");
        match expected {
            Ok(name) => run.exits(0).says(&[&format!("context {name:?} at {}", PLAIN.url())]),
            Err(reason) => run.exits(2).says(&["cannot use the kubeconfig", reason]),
        };
        assert_eq!(client.kubectl_connects(&variables), expected.is_ok(), "{list}");
        client.decoy.take_seen();
    }
    let flags = ["apply", "--dry-run", "input.yaml", "--context=good"];
    client.run(PICKET, &flags, &[("KUBECONFIG", "other:good")]).exits(0).says(&["\"good\""]);
}

#[test]
fn it_takes_a_proxy_when_kubectl_does() {
    let (client, port) = (Client::new(), api_port());
    let proxy = Relay::start(port, |_| None);
    let (url, bare) = (proxy.url(), proxy.url().replace("http://", ""));
    // This address reaches the test's server too, but does not count as loopback.
    let far = format!("{{server: 'https://0.0.0.0:{port}', tls-server-name: 127.0.0.1}}");
    client.write("far", &kubeconfig("far", &far));
    client.write("near", &kubeconfig("near", "{}"));
    client.write("named", &kubeconfig("named", &format!("proxy-url: '{url}'")));
    let with_port = format!("example.com, 0.0.0.0:{port}");

    for (file, variables, is_proxied) in [
        ("far", vec![("HTTPS_PROXY", &*url)], true),
        ("far", vec![("https_proxy", &bare), ("NO_PROXY", "0.0.0.0:1,10.0.0.0/8")], true),
        ("far", vec![("HTTPS_PROXY", &url), ("no_proxy", "0.0.0.0/8")], false),
        ("far", vec![("HTTPS_PROXY", &url), ("NO_PROXY", &with_port)], false),
        ("far", vec![("HTTPS_PROXY", "not a URL"), ("NO_PROXY", "*")], false),
        ("far", vec![("HTTP_PROXY", &url), ("ALL_PROXY", &url)], false),
        ("near", vec![("HTTPS_PROXY", &url)], false),
        ("named", vec![("HTTPS_PROXY", &url), ("NO_PROXY", "*")], true),
    ] {
        let variables = [&variables[..], &[("KUBECONFIG", file)]].concat();
        assert!(client.kubectl_connects(&variables), "{variables:?}");
        assert_eq!(!proxy.take_seen().is_empty(), is_proxied, "kubectl with {variables:?}");
        client.picket(&variables).exits(0).says(&["1 created"]);
        assert_eq!(!proxy.take_seen().is_empty(), is_proxied, "picket with {variables:?}");
    }
    let odd = [("KUBECONFIG", "far"), ("HTTPS_PROXY", "ftp://ann:s3cret@127.0.0.1")];
    client.picket(&odd).exits(2).says(&["HTTPS_PROXY is not an http, https or socks5 URL"]);
}

#[test]
fn errors_quote_neither_a_plugin_nor_an_error_page() {
    let client = Client::new();
    for (script, reason) in [
        ("echo $TOKEN; exit 3", "credential plugin sh failed (exit status: 3)"),
        ("echo \"status: [$TOKEN\"", "did not print an ExecCredential"),
    ] {
        let mut config = kubeconfig("plugin", "{}");
        config["users"][0]["user"] = json!({"exec": {
            "apiVersion": "client.authentication.k8s.io/v1",
            "command": "sh",
            "args": ["-c", script],
            "env": [{"name": "TOKEN", "value": "s3cret"}],
        }});
        client.write("config", &config);
        let run = client.picket(CONFIG).exits(2);
        run.says(&["Applying to context \"plugin\""]).says(&[reason]);
    }
    client.write("config", &kubeconfig("gateway", &format!("server: '{}'", client.decoy.url())));
    client.picket(CONFIG).exits(2).says(&["the server answered 418"]);
}

#[test]
fn a_throttled_request_is_repeated_after_the_time_asked_for() {
    let (client, gateway) =
        (Client::new(), Relay::gateway(&PLAIN, PLAIN.kubeconfig(), throttle_every(5)));
    let config = gateway.kubeconfig(&PLAIN, "default");

    client.picket(&[("KUBECONFIG", config.to_str().unwrap())]).exits(0).says(&["1 created"]);

    let seen = gateway.take_seen();
    let [refused, repeat] = &seen[4..6] else { unreachable!() };
    assert!(refused.was_intercepted && refused.line == repeat.line, "{seen:?}");
    assert!((repeat.at - refused.at).as_secs() >= 1);
}

#[test]
fn pruning_takes_an_empty_list_as_kubernetes_1_30_writes_it() {
    let gateway = Relay::gateway(&PLAIN, PLAIN.kubeconfig(), |line| {
        let body = r#"{"kind": "ValidatingAdmissionPolicyBindingList", "metadata": {}}"#.into();
        line.contains("bindings?").then_some(Reply { status: 200, headers: vec![], body })
    });
    apply(&PLAIN, &[vap("unbound", &["DELETE"], "true")], &["--set=unbound"]).exits(0);
    let config = gateway.kubeconfig(&PLAIN, "default");
    let flags = ["apply", "--dry-run", "input.yaml", "--set=unbound", "--prune"];

    let run = Client::new().run(PICKET, &flags, &[("KUBECONFIG", config.to_str().unwrap())]);

    run.exits(0).says(&["1 created, 1 pruned"]);
}

//! Credential plugins and OIDC tokens, with kubectl beside `picket`.

use std::fs;
use std::sync::{Arc, Mutex};

use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use xtask::webhooks::{HttpsServer, Response};

use super::*;

const KUBECTL: &str = "kubectl get --raw=/api/v1/namespaces/default";

fn sign_in_as(client: &Client, user: Value) {
    let mut config = kubeconfig("me", "{}");
    config["users"][0]["user"] = user;
    client.write("config", &config);
}

/// Whether a shell command succeeds, and what the plugin is told at each of its runs.
fn plugin_runs(client: &Client, command: &str, has_terminal: bool) -> (bool, Vec<Value>) {
    let log = client.home.write("runs", "");
    let run = match has_terminal {
        true => client.run("script", &["-qec", command, "/dev/null"], CONFIG),
        false => client.run("sh", &["-c", command], CONFIG),
    };
    (run.status == 0, fs::read_to_string(log).unwrap().lines().map(yaml).collect())
}

#[test]
fn a_plugin_runs_once_and_is_told_what_kubectl_tells_it() {
    let (client, picket) = (Client::new(), format!("'{PICKET}' apply --dry-run input.yaml"));
    let status = json!({"token": PLAIN.token(), "expirationTimestamp": "2999-01-01T00:00:00Z"});
    let beta = "{apiVersion: client.authentication.k8s.io/v1beta1, interactiveMode: null}";
    for (fields, has_terminal, is_interactive) in [
        ("interactiveMode: IfAvailable", false, Some(false)),
        ("interactiveMode: IfAvailable", true, Some(true)),
        ("interactiveMode: Never", true, Some(false)),
        ("interactiveMode: Always", true, Some(true)),
        ("interactiveMode: Always", false, None),
        ("provideClusterInfo: true", false, Some(false)),
        (beta, false, Some(false)),
        (beta, true, Some(true)),
    ] {
        sign_in_as(&client, json!({"exec": plugin(&status, fields)}));
        let (succeeds, runs) = plugin_runs(&client, &picket, has_terminal);
        let told = runs.iter().map(|run| run["info"]["spec"]["interactive"].as_bool().unwrap());
        assert_eq!(Vec::from_iter(told), is_interactive.as_slice(), "{fields}");
        let (kubectl_succeeds, mut kubectl_runs) = plugin_runs(&client, KUBECTL, has_terminal);
        for cluster in kubectl_runs.iter_mut().filter_map(|it| it.pointer_mut("/info/spec/cluster"))
        {
            cluster.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        }
        assert_eq!((succeeds, runs), (kubectl_succeeds, kubectl_runs), "{fields}");
    }

    sign_in_as(&client, json!({"token": PLAIN.token(), "exec": plugin(&status, "{}")}));
    for command in [&picket, KUBECTL] {
        assert_eq!(plugin_runs(&client, command, false), (true, vec![]), "{command}");
    }
    let stale = with(status, "expirationTimestamp: '2020-01-01T00:00:00Z'");
    sign_in_as(&client, json!({"exec": plugin(&stale, "{}")}));
    let (succeeds, runs) = plugin_runs(&client, &picket, false);
    assert!(succeeds && runs.len() > 1, "an expired token is renewed");
}

#[test]
fn an_absent_plugin_is_named_with_its_install_hint() {
    let client = Client::new();
    let fields = r#"{command: absent-login, installHint: "Get it with\n  brew install absent\n"}"#;
    sign_in_as(&client, json!({"exec": plugin(&json!({}), fields)}));

    let kubectl = client.run("sh", &["-c", KUBECTL], CONFIG).exits(1);
    kubectl.says(&["absent-login"]).says(&["brew install absent"]);
    let run = client.picket(CONFIG).exits(2);
    run.says(&["plugin absent-login is not installed. Get it with brew install absent"]);
}

/// An issuer whose refresh tokens each work once, and the number of the one that works now.
fn issuer(id_token: String) -> (HttpsServer, Arc<Mutex<u32>>) {
    let current = Arc::new(Mutex::new(0));
    let number = Arc::clone(&current);
    let server = HttpsServer::start(move |request| {
        let (form, mut number) = (String::from_utf8_lossy(request.body()), number.lock().unwrap());
        let has = |pair: &str| form.split('&').any(|it| it == pair);
        let header = |name: &str| request.headers().get(name).map(|it| it.to_str().unwrap());
        let basic = format!("Basic {}", BASE64_STANDARD.encode("private:s3cret%2B"));
        let is_known = has("client_id=public") || header("authorization") == Some(&basic);
        let is_good =
            has("grant_type=refresh_token") && has(&format!("refresh_token=s3cret-{number}"));
        let (status, body) = match request.uri().path() {
            "/realm/.well-known/openid-configuration" => (
                200,
                json!({"token_endpoint": format!("https://{}/token", header("host").unwrap())}),
            ),
            "/token" if is_known && is_good => {
                *number += 1;
                let next = format!("s3cret-{number}");
                (200, json!({"access_token": "a", "id_token": id_token, "refresh_token": next}))
            }
            _ => (400, json!({"error": "invalid_grant", "error_description": form})),
        };
        let response =
            Response::builder().status(status).header("content-type", "application/json");
        response.body(body.to_string().into()).unwrap()
    });
    (server.unwrap(), current)
}

#[test]
fn an_expired_oidc_token_is_renewed_and_saved_for_kubectl() {
    // A service account's token is a JWT that the API server accepts.
    let client = Client::new();
    PLAIN.post("/api/v1/namespaces/default/serviceaccounts", &yaml("metadata: {name: oidc}")).ok();
    let binding = "{metadata: {name: oidc}, roleRef: {kind: ClusterRole, name: cluster-admin},
        subjects: [{kind: ServiceAccount, namespace: default, name: oidc}]}";
    PLAIN.post("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", &yaml(binding)).ok();
    let account = PLAIN.service_account("default", "oidc");
    wait_for("the binding", || account.get("/api/v1/namespaces/default").is_success());
    let (server, refreshes) = issuer(account.token().to_owned());
    let refreshes = || *refreshes.lock().unwrap();
    let expired = format!("e30.{}.s3cret", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp": 1}"#));
    let write = |fields: &str| {
        let provider = json!({
            "idp-issuer-url": format!("https://{}/realm/", server.address()),
            "idp-certificate-authority-data": BASE64_STANDARD.encode(server.ca_pem()),
            "client-id": "public", "id-token": expired,
            "refresh-token": format!("s3cret-{}", refreshes()),
        });
        let mut provider = with(provider, fields);
        provider.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        let mut config = kubeconfig("me", "{}");
        config["users"][0]["user"] = json!({"auth-provider": {"name": "oidc", "config": provider}});
        client.home.write("config", format!("# Mine\n{}", picket_yaml::to_string(&config)))
    };
    let files = [("KUBECONFIG", "absent:empty:config")];
    client.home.write("empty", "");

    for fields in ["{}", "{client-id: private, client-secret: s3cret+}", "id-token: null"] {
        let (path, before) = (write(fields), refreshes());
        assert!(client.kubectl_connects(&files), "{fields}");
        write(fields);
        client.picket(&files).exits(0).says(&["1 created"]);
        client.picket(&files).exits(0);
        assert!(client.kubectl_connects(&files), "{fields}");
        assert_eq!(refreshes(), before + 2, "the saved token serves later runs");

        let saved = fs::read_to_string(&path).unwrap();
        assert!(saved.starts_with("# Mine\n"));
        fs::write(path, saved.replace(account.token(), &expired)).unwrap();
        assert!(client.kubectl_connects(&files), "the saved refresh token is the new one");
    }
    for (fields, reason) in [
        ("refresh-token: s3cret-spent", "the issuer answered 400 Bad Request; sign in again"),
        ("refresh-token: null", "there is no refresh-token"),
        ("idp-certificate-authority-data: null", "UnknownIssuer"),
    ] {
        let path = write(fields);
        let before = fs::read(&path).unwrap();
        client.picket(&files).exits(2).says(&["OIDC token of \"me\" has expired", reason]);
        assert_eq!(fs::read(path).unwrap(), before);
        assert!(!client.kubectl_connects(&files), "{fields}");
    }
}

#[test]
fn it_acts_as_whom_kubectl_acts_as() {
    let (client, gateway) = (Client::new(), Relay::gateway(&PLAIN, PLAIN.kubeconfig(), |_| None));
    let mut config = kubeconfig("proxied", &format!("server: '{}'", gateway.url()));
    config["users"][0]["user"] = json!({"as": "nobody"});
    client.write("config", &config);
    assert!(!client.kubectl_connects(CONFIG));
    client.picket(CONFIG).exits(1).says(&[r#"User "nobody" cannot get"#]);

    // This account may become an administrator, but may not claim a UID or further attributes.
    let (rbac, metadata) = ("/apis/rbac.authorization.k8s.io/v1", json!({"name": "actor"}));
    let rule =
        json!({"apiGroups": [""], "resources": ["users", "groups"], "verbs": ["impersonate"]});
    let binding = json!({
        "metadata": metadata, "roleRef": {"kind": "ClusterRole", "name": "actor"},
        "subjects": [{"kind": "ServiceAccount", "name": "actor", "namespace": "default"}],
    });
    PLAIN.post("/api/v1/namespaces/default/serviceaccounts", &json!({"metadata": metadata})).ok();
    PLAIN
        .post(&format!("{rbac}/clusterroles"), &json!({"metadata": metadata, "rules": [rule]}))
        .ok();
    PLAIN.post(&format!("{rbac}/clusterrolebindings"), &binding).ok();
    let token = PLAIN.service_account("default", "actor").token().to_owned();
    let admin = json!({"token": token, "as": "ann", "as-groups": ["system:masters"]});
    sign_in_as(&client, admin.clone());
    wait_for("the role", || client.kubectl_connects(CONFIG));
    client.picket(CONFIG).exits(0).says(&["1 created"]);
    for (claim, resource) in [
        ("as-uid: '7'", r#""uids""#),
        ("as-user-extra: {example.com/scopes: [view]}", r#""userextras/example.com/scopes""#),
    ] {
        sign_in_as(&client, with(admin.clone(), claim));
        assert!(!client.kubectl_connects(CONFIG), "{claim}");
        client.picket(CONFIG).exits(2).says(&["cannot impersonate resource", resource]);
    }
}

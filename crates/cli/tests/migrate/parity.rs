//! ValidatingAdmissionPolicies, then the imported modules, on one API server and the same requests.

use std::collections::BTreeSet;
use std::sync::{LazyLock, Mutex, PoisonError};

use picket_testkit::cluster::{Cluster, stdout_of, wait_for};
use picket_testkit::probe::Probe;
use serde_json::{Value, json};
use xtask::webhooks::Webhooks;

use crate::support::*;

/// For one comparison at a time, since each removes every binding.
static CLUSTER: LazyLock<Mutex<Cluster>> = LazyLock::new(|| {
    let cluster = Cluster::start();
    cluster.create_namespace("prod", &[("env", "prod")]);
    cluster.create_namespace("dev-1", &[]);
    Mutex::new(cluster)
});

/// A policy with its bindings, on a kind of its own.
pub struct Guarded {
    pub sources: Vec<Value>,
    pub api_version: String,
    pub kind: String,
    /// Just "" for a cluster-scoped kind.
    pub namespaces: &'static [&'static str],
    /// `ending` is an object that is being deleted, and `marked` has a label.
    pub names: &'static [&'static str],
}

impl Guarded {
    fn plural(&self) -> String {
        self.kind.to_lowercase() + "s"
    }

    fn collection(&self, namespace: &str) -> String {
        let place =
            if namespace.is_empty() { String::new() } else { format!("namespaces/{namespace}/") };
        format!("/apis/{}/{place}{}", self.api_version, self.plural())
    }

    fn object(&self, name: &str) -> Value {
        let labels = if name == "marked" { json!({"keep": "yes"}) } else { json!({}) };
        let metadata = json!({"name": name, "labels": labels, "finalizers": ["example.com/hold"]});
        json!({"apiVersion": self.api_version, "kind": self.kind, "metadata": metadata})
    }

    fn populate(&self, cluster: &Cluster) {
        let scope = if self.namespaces == [""] { "Cluster" } else { "Namespaced" };
        cluster.install_crd(&self.api_version, &self.kind, &self.plural(), scope);
        for collection in self.namespaces.iter().map(|namespace| self.collection(namespace)) {
            self.names
                .iter()
                .for_each(|name| drop(cluster.post(&collection, &self.object(name)).ok()));
            cluster.delete(&format!("{collection}/ending"));
        }
    }

    fn probes(&self) -> Vec<Probe> {
        let mut probes = Vec::new();
        let goes_by_user = stream(&self.sources).contains("userInfo");
        let users = if goes_by_user { &["ann", "bot"][..] } else { &["ann"] };
        for (namespace, user) in
            self.namespaces.iter().flat_map(|it| users.iter().map(move |&user| (it, user)))
        {
            let collection = self.collection(namespace);
            let mut add = |method, tail: String, body| {
                let groups = if user == "bot" { &["robots"][..] } else { &[] };
                probes
                    .push(Probe::new(method, format!("{collection}{tail}"), body).by(user, groups));
            };
            add(
                "POST",
                String::new(),
                Some(with(self.object(""), "metadata: {generateName: one}")),
            );
            for name in self.names {
                add("POST", String::new(), Some(self.object(name)));
                add("PATCH", format!("/{name}"), Some(json!({"spec": {"edited": true}})));
                add("DELETE", format!("/{name}"), None);
                add("DELETE", format!("?fieldSelector=metadata.name={name}"), None);
            }
        }
        probes
    }
}

/// The denial, if any. Admission comes before a name is found to be taken.
fn denial(probe: &Probe, cluster: &Cluster) -> Option<String> {
    let response = probe.send(cluster);
    (!response.is_success() && response.status != 409).then(|| response.message().to_owned())
}

/// The phrases with which the account could explain a different verdict.
fn excuses(probe: &Probe) -> &'static [&'static str] {
    const MISNAMED: &str = "a misnamed object may be deleted";
    match probe.method {
        "PATCH" if probe.path.ends_with("/ending") => &["being deleted"],
        "DELETE" if probe.path.contains("fieldSelector") => &["collection delete", MISNAMED],
        "DELETE" if !probe.path.ends_with("/one") => &[MISNAMED],
        _ => &[],
    }
}

/// The sources of each, as kubectl exports them: a List, with defaults and status filled in.
fn exports(cluster: &Cluster, all: &[Guarded]) -> Vec<String> {
    let kinds = "validatingadmissionpolicies,validatingadmissionpolicybindings";
    let list = stdout_of(cluster.kubectl().args(["get", kinds, "-o", "yaml"]));
    let (head, items) = list.split_once("\n- ").unwrap();
    let (items, tail) = items.rsplit_once("\nkind: List").unwrap();
    let export = |guarded: &Guarded| {
        let is_own = |item: &&str| {
            let mut names = guarded.sources.iter().map(|it| it["metadata"]["name"].as_str());
            names.any(|name| item.contains(&format!("\n    name: {}\n", name.unwrap())))
        };
        let own: Vec<&str> = items.split("\n- ").filter(is_own).collect();
        format!("{head}\n- {}\nkind: List{tail}", own.join("\n- "))
    };
    all.iter().map(export).collect()
}

/// Also holds the imports to their promise for an outage. Returns the phrases that were needed.
pub fn assert_differences_are_stated(all: &[Guarded]) -> BTreeSet<&'static str> {
    let cluster = CLUSTER.lock().unwrap_or_else(PoisonError::into_inner);
    let cluster: &Cluster = &cluster;
    std::thread::scope(|scope| {
        all.iter().for_each(|it| drop(scope.spawn(|| it.populate(cluster))))
    });
    let probes: Vec<Vec<Probe>> = all.iter().map(Guarded::probes).collect();
    let denials = || -> Vec<Vec<Option<String>>> {
        probes.iter().map(|probes| probes.iter().map(|it| denial(it, cluster)).collect()).collect()
    };

    // The server reloads all policies at once, so a later one shows that it has seen the rest.
    let sources: Vec<Value> = all.iter().flat_map(|guarded| guarded.sources.clone()).collect();
    let rules =
        "[{apiGroups: [''], apiVersions: [v1], resources: [secrets], operations: [CREATE]}]";
    let marker = with(
        vap("marker", &[], "false"),
        &format!("spec: {{matchConstraints: {{resourceRules: {rules}}}}}"),
    );
    let is_marked = || {
        let secret = json!({"metadata": {"name": "probe"}});
        !cluster.post("/api/v1/namespaces/prod/secrets?dryRun=All", &secret).is_success()
    };
    apply(cluster, &sources, &[]).exits(0);
    apply(cluster, &[marker, binding("marker")], &[]).exits(0);
    wait_for("the policies to act", is_marked);
    let original = denials();
    let exports = exports(cluster, all);
    let bindings = format!("{ADMISSION}/validatingadmissionpolicybindings");
    cluster.delete(&format!("{bindings}?fieldSelector=metadata.name!=marker")).ok();
    cluster.delete(&bindings).ok();
    wait_for("the policies to stop", || !is_marked());

    let runs: Vec<Run> = exports.iter().map(|export| import_text(export).exits(0)).collect();
    let policies: Vec<Value> = runs.iter().flat_map(Run::policies).collect();
    let mut webhooks = Webhooks::install(cluster, &policies).unwrap();
    let imported = denials();
    webhooks.stop_server();
    let in_outage = denials();

    let mut needed = BTreeSet::new();
    for (index, run) in runs.iter().enumerate() {
        let denied = imported[index].iter().flatten().count();
        assert!(0 < denied && denied < probes[index].len(), "{}", run.stdout);
        for (number, probe) in probes[index].iter().enumerate() {
            let [before, after, outage] =
                [&original, &imported, &in_outage].map(|it| &it[index][number]);
            let context = format!("{probe:?}\n{before:?}\n{after:?}\n{}{}", run.stdout, run.stderr);
            let fails_closed = run.stdout.contains("failurePolicy: Fail");
            assert_eq!(
                outage.is_some(),
                after.is_some() && fails_closed,
                "in an outage: {context}"
            );
            let said = |denial: &str, mark| Some(denial.split_once(mark)?.1.to_owned());
            let ours = after.as_ref().map(|it| said(it, "denied the request: ").expect(&context));
            match (before.as_ref().map(|it| said(it, "denied request: ").expect(&context)), ours) {
                (None, None) => {}
                (Some(theirs), Some(ours)) => {
                    let has_none =
                        theirs.contains("expression") || probe.path.contains("fieldSelector");
                    assert!(has_none || theirs == ours, "{context}");
                    assert!(!ours.contains("cannot read"), "{context}");
                }
                (_, ours) => {
                    let label = if ours.is_some() { "  stricter:" } else { "  looser:" };
                    let is_stated = |phrase: &&&str| {
                        run.stderr
                            .lines()
                            .any(|line| line.starts_with(label) && line.contains(**phrase))
                    };
                    needed.insert(*excuses(probe).iter().find(is_stated).expect(&context));
                }
            }
        }
    }
    needed
}

#[test]
fn verdicts_differ_only_as_the_account_states() {
    const WRITES: &[&str] = &["CREATE", "UPDATE"];
    const DELETE: &[&str] = &["DELETE"];
    let rule = |extra: &str| {
        format!("[{{apiGroups: ['*'], apiVersions: ['*'], resources: ['*'], {extra}}}]")
    };
    let prod = "matchResources: {namespaceSelector: {matchLabels: {env: prod}}}";
    let cases: [(&[&str], &str, String, String); 11] = [
        (WRITES, "object.metadata.name == 'one'", "".into(), "".into()),
        (WRITES, "request.name == 'one' && object.metadata.namespace == 'prod'", "".into(), "".into()),
        (&["*"], "variables.name == 'one'",
         "variables: [{name: name, expression: \"(object == null ? oldObject : object).metadata.name\"}]".into(), prod.into()),
        (&["CREATE"], "object.metadata.name == 'one' || request.namespace.startsWith('dev-')",
         "matchConditions: [{name: c, expression: \"!request.userInfo.groups.exists(g, g == 'robots')\"}]".into(), "".into()),
        (DELETE, "!(oldObject.metadata.name in ['one', 'ending'])", "".into(), prod.into()),
        (DELETE, "!oldObject.metadata.name.contains('n') || request.userInfo.username == 'bot'", "".into(), "".into()),
        (DELETE, "request.name != 'one'", "".into(), "".into()),
        (DELETE, "request.name != 'one'", "failurePolicy: Ignore".into(), "".into()),
        (DELETE, "'robots' in request.userInfo.groups", "".into(),
         "matchResources: {objectSelector: {matchExpressions: [{key: keep, operator: Exists}]}}".into()),
        (&["*"], "false", "".into(),
         format!("matchResources: {{resourceRules: {}, excludeResourceRules: {}}}",
            rule("operations: [DELETE], resourceNames: [one, marked]"), rule("operations: ['*'], resourceNames: [marked]"))),
        (DELETE, "request.namespace == 'prod' ? oldObject.metadata.name != 'one' : !oldObject.metadata.name.endsWith('ed')",
         "".into(), "".into()),
    ];
    let all = cases.iter().enumerate().map(
        |(number, (operations, expression, in_policy, in_binding))| {
            let (name, group) = (format!("case{number}"), format!("case{number}.example.com"));
            let mut policy =
                with(vap(&name, operations, expression), &format!("spec: {{{in_policy}}}"));
            policy["spec"]["matchConstraints"]["resourceRules"][0]["apiGroups"] = json!([group]);
            policy["spec"]["validations"][0]["message"] = format!("No: \"{name}\" {{x}}").into();
            Guarded {
                sources: vec![policy, with(binding(&name), &format!("spec: {{{in_binding}}}"))],
                api_version: format!("{group}/v1"),
                kind: "Widget".into(),
                namespaces: &["prod", "dev-1"],
                names: &["one", "marked", "ending"],
            }
        },
    );
    let needed = assert_differences_are_stated(&all.collect::<Vec<_>>());
    assert_eq!(needed.len(), 3, "{needed:?}");
}

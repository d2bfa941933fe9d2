//! Flux's Kustomization.

use picket_testkit::cluster::stdout_of;
use serde_json::{Value, json};

use crate::{OWN_SOURCE, Repository, by_name, flux, host_pod, objects, pod};

/// What Flux builds from `apps` for `cluster.yaml`, without the labels that name the Kustomization.
fn built_by_flux(repository: &Repository) -> Vec<Value> {
    let args =
        "build kustomization apps -n shop --path apps --kustomization-file cluster.yaml --dry-run";
    let mut built = objects(&stdout_of(&mut repository.command("flux", args)));
    for metadata in built.iter_mut().map(|it| it["metadata"].as_object_mut().unwrap()) {
        let labels = metadata["labels"].as_object_mut().unwrap();
        labels.retain(|key, _| !key.starts_with("kustomize.toolkit.fluxcd.io/name"));
        metadata.retain(|_, value| *value != json!({}));
    }
    by_name(built)
}

#[test]
fn the_objects_are_those_that_flux_builds() {
    let head = flux("Kustomization", "apps");
    let expressions = r#"${A} ${#A} ${A^} ${A^^} ${B,} ${B,,} ${A:2} ${A:1:3} ${A#*.} ${A##*.} ${A%.*} ${A%%.*}
        ${A/./-} ${A//./-} ${A/#ab/x} ${A/%ef/x} ${NONE} ${NONE:=d} ${NONE:-${A}} ${NONE=e} ${EMPTY:=f} $${A} $$ $A"#
        .replace("\n       ", "");
    let repository = Repository::with(&format!(
        r#"
== cluster.yaml
{head}
  {OWN_SOURCE}
  path: ./apps
  targetNamespace: team
  namePrefix: a-
  nameSuffix: -z
  components: [../component, ../absent]
  ignoreMissingComponents: true
  images: [{{name: app, newTag: "2"}}]
  commonMetadata: {{labels: {{team: shop}}, annotations: {{owner: us}}}}
  patches:
  - {{target: {{name: one}}, patch: '- {{op: add, path: /spec/hostIPC, value: true}}'}}
  postBuild: {{substitute: {{A: ab.cd.ef, B: UPPER, EMPTY: "", ROOT: "0"}}}}
== component/kustomization.yaml
kind: Component
patches: [{{target: {{kind: Pod}}, patch: '- {{op: add, path: /spec/hostname, value: a}}'}}]
== apps/one.yaml
apiVersion: v1
kind: Pod
metadata: {{name: one}}
spec:
  securityContext:
    runAsUser: ${{ROOT}}
  containers:
  - name: app
    image: app
    args:
    - |
      {expressions}
== apps/deeper/two.yml
apiVersion: v1
kind: Pod
metadata: {{name: two, annotations: {{kustomize.toolkit.fluxcd.io/substitute: disabled, a: "${{A}}"}}}}
spec: {{containers: [{{name: app, image: app}}]}}
== apps/own/kustomization.yaml
resources: [three.yaml]
== apps/own/three.yaml
{}
== apps/own/unused.yaml
{}"#,
        pod("three"),
        pod("unused"),
    ));
    let generated = repository.rendered("Pod");
    assert_eq!((generated.len(), &generated), (3, &built_by_flux(&repository)));

    repository.add(
        "== apps/kustomization.yaml\n{resources: [one.yaml], images: [{name: app, newName: other, newTag: '1'}]}",
    );
    let mut own = repository.rendered("Pod");
    own.retain(|it| it["metadata"]["namespace"] == "team");
    assert_eq!((own.len(), &own), (1, &built_by_flux(&repository)));
}

#[test]
fn each_cluster_fills_in_its_own_variables() {
    let repository = Repository::with(&format!(
        "== apps/pod.yaml\n{}",
        "apiVersion: v1\nkind: Pod\nmetadata:\n  name: ${NAME}\nspec:\n  hostPID: ${HOST:=false}\n  containers: [{name: a, image: a}]"
    ));
    let (apps, settings) = (flux("Kustomization", "apps"), flux("Kustomization", "settings"));
    for (cluster, host) in [("edge", "dHJ1ZQ=="), ("main", "ZmFsc2U=")] {
        repository.add(&format!(
            "
== clusters/{cluster}/apps.yaml
{apps}
  {OWN_SOURCE}
  path: apps
  postBuild: {{substituteFrom: [{{kind: ConfigMap, name: vars}}, {{kind: Secret, name: vars}}]}}
== clusters/{cluster}/settings.yaml
{settings} {{path: settings/{cluster}, targetNamespace: shop, {OWN_SOURCE}}}
== settings/{cluster}/vars.yaml
{{apiVersion: v1, kind: ConfigMap, metadata: {{name: vars}}, data: {{NAME: {cluster}, HOST: 'true'}}}}
---
{{apiVersion: v1, kind: Secret, metadata: {{name: vars}}, data: {{HOST: {host}}}}}"
        ));
    }
    for paths in [".", "apps/pod.yaml", "settings/edge/vars.yaml", "clusters/edge/apps.yaml"] {
        assert_eq!(repository.findings(paths), ["default/edge apps/pod.yaml:6"], "{paths}");
    }
    assert_eq!(repository.findings("settings/main/vars.yaml"), [""; 0]);

    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: vars}, stringData: {HOST: 'ENC[AES256_GCM,data:x]'}}";
    repository.add(&format!("== settings/edge/vars.yaml\n{secret}"));
    let notes = ["Secret vars are encrypted", "ConfigMap vars are not in the input", "${HOST}"];
    repository.picket("check . -l baseline").says(2, &notes);
}

#[test]
fn a_cluster_that_deploys_itself_is_judged_with_its_own_patches() {
    let (own, apps) = (flux("Kustomization", "flux-system"), flux("Kustomization", "apps"));
    let repository = Repository::with(&format!(
        "
== cluster/kustomization.yaml
resources: [own.yaml, apps.yaml]
== cluster/own.yaml
{own}
  {OWN_SOURCE}
  path: cluster
  patches: [{{target: {{name: apps}}, patch: '- {{op: add, path: /spec/targetNamespace, value: team}}'}}]
== cluster/apps.yaml
{apps} {{path: apps, serviceAccountName: tenant, {OWN_SOURCE}}}
== apps/pod.yaml
{}",
        host_pod("web")
    ));
    assert_eq!(repository.findings("."), ["team/web apps/pod.yaml:1"]);
    assert_eq!(repository.deployers(), ["system:serviceaccount:shop:tenant"]);
}

#[test]
fn a_path_counts_only_in_this_repository() {
    let (apps, source) = (flux("Kustomization", "apps"), flux("GitRepository", "site"));
    let repository = Repository::with(&format!("== apps/pod.yaml\n{}", host_pod("web")));
    std::fs::remove_dir(repository.path(".git")).unwrap();
    for args in ["init --quiet", "remote add origin git@git.example.com:us/site.git"] {
        stdout_of(&mut repository.command("git", args));
    }
    let cluster = |path: &str, name: &str| {
        repository.add(&format!(
            "
== cluster.yaml
{apps} {{path: {path}, targetNamespace: team, sourceRef: {{kind: GitRepository, name: site}}}}
---
{source} {{url: 'https://git.example.com/us/{name}'}}"
        ))
    };
    assert_eq!(cluster("apps", "site").findings("."), ["team/web apps/pod.yaml:1"]);
    cluster("apps", "other").picket("check .").says(2, &["its source is another repository"]);
    cluster("../home", "site")
        .add("== ../home/a.yaml")
        .picket("check .")
        .says(2, &["is not in this repository"]);
}

#[test]
fn an_artifact_that_copies_a_directory_stands_for_it() {
    let apps = flux("Kustomization", "apps");
    let repository = Repository::with(&format!(
        "
== cluster.yaml
{apps} {{path: ./prod, targetNamespace: team, sourceRef: {{kind: ExternalArtifact, name: apps}}}}
---
apiVersion: source.extensions.fluxcd.io/v1beta1
kind: ArtifactGenerator
metadata: {{name: all, namespace: shop}}
spec:
  sources: [{{alias: git, kind: GitRepository, name: flux-system}}]
  artifacts: [{{name: apps, copy: [{{from: '@git/apps/prod/**', to: '@artifact/prod/'}}]}}]
== apps/prod/pod.yaml
{}",
        host_pod("web")
    ));
    assert_eq!(repository.findings("."), ["team/web apps/prod/pod.yaml:1"]);
}

#[test]
fn the_patch_fields_before_v1_count() {
    let head = flux("Kustomization", "apps").replace("/v1", "/v1beta2");
    let repository = Repository::with(&format!("== apps/pod.yaml\n{}", pod("web")));
    for fields in [
        "patchesStrategicMerge:\n  - {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {hostPID: true}}",
        "patchesJson6902:\n  - {target: {kind: Pod, name: web}, patch: [{op: add, path: /spec/hostPID, value: true}]}",
    ] {
        repository
            .add(&format!("== cluster.yaml\n{head}\n  {OWN_SOURCE}\n  path: apps\n  {fields}"));
        assert_eq!(repository.findings("."), ["default/web cluster.yaml:8"], "{fields}");
    }
}

#[test]
fn a_commit_hook_reports_what_its_file_is_copied_into() {
    let replacements = "replacements: [{source: {kind: ConfigMap, fieldPath: data.host}, \
        targets: [{select: {kind: Pod}, fieldPaths: [spec.hostPID]}]}]";
    let repository = Repository::with(&format!(
        "== map.yaml\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}, data: {{host: 'true'}}}}\n\
         == pod.yaml\n{}",
        host_pod("web").replace("true", "false")
    ));
    let plugin = "apiVersion: builtin, kind: ReplacementTransformer, metadata: {name: a}";
    for fields in [replacements, "transformers: [copy.yaml]"] {
        repository
            .add(&format!("== kustomization.yaml\nresources: [map.yaml, pod.yaml]\n{fields}"));
        repository.add(&format!("== copy.yaml\n{{{plugin}, {replacements}}}"));
        assert_eq!(repository.findings("map.yaml"), ["default/web pod.yaml:1"], "{fields}");
    }
}

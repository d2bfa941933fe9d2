//! Objects that Kustomize or Helm renders from the input.

use std::fs;
use std::process::Command;

use picket_testkit::cluster::{Scratch, stdout_of};

use crate::{DEPLOYMENT, FIXED, case, picket, read};

/// A base, and the overlays `prod` and `test`. `prod` also has `more` in its Kustomization.
fn overlays(more: &str) -> Scratch {
    let folder = Scratch::create();
    for (name, text) in [
        ("base", "resources: [web.yaml]".to_owned()),
        ("prod", format!("resources: [../base]\nnamespace: prod\nnamePrefix: prod-\n{more}")),
        ("test", "resources: [../base]\nnamespace: test".to_owned()),
    ] {
        fs::create_dir(folder.path(name)).unwrap();
        folder.write(&format!("{name}/kustomization.yaml"), text);
    }
    folder.write("base/web.yaml", DEPLOYMENT);
    folder
}

#[test]
fn a_base_is_edited_once_if_every_overlay_needs_the_same_fixes() {
    let folder = overlays("");
    picket(&folder, "fix . --write").assert_says(0, &["2 denied without the fixes, 0 with them"]);
    assert_eq!(read(&folder, "base/web.yaml"), FIXED);
}

#[test]
fn a_base_gets_only_the_fixes_that_every_overlay_needs() {
    let as_root = "patches:\n- target: {kind: Deployment}\n  \
        patch: '[{\"op\": \"add\", \"path\": \"/spec/template/spec/securityContext/runAsUser\", \"value\": 0}]'";
    // The overlays count even if they are not in the input.
    for args in [".", "base", "base test", ". --exclude prod"] {
        let folder = overlays(as_root);
        fs::create_dir(folder.path(".git")).unwrap();
        picket(&folder, &format!("fix --write {args}"))
            .assert_says(1, &["is not fixed in full", "prod uses its file too", "use --patches"]);
        let base = read(&folder, "base/web.yaml");
        assert!(base.contains("RuntimeDefault") && base.contains("Escalation: false"), "{base}");
        assert!(!base.contains("runAsNonRoot") && !base.contains("capabilities"), "{base}");
    }
}

#[test]
fn a_base_keeps_what_an_exception_excuses_in_one_overlay() {
    let folder = overlays("");
    folder.write("settings", "exceptions: [{control: seccompProfile, namespaces: [test]}]");
    picket(&folder, "fix --write . --settings settings")
        .assert_says(1, &["prod-web is not fixed in full", "test uses its file too"]);
    let seccomp = "        seccompProfile:\n          type: RuntimeDefault\n";
    assert_eq!(read(&folder, "base/web.yaml"), FIXED.replace(seccomp, ""));
}

#[test]
fn a_base_outside_the_input_is_left() {
    let folder = overlays("");
    picket(&folder, "fix --write prod")
        .assert_says(1, &["prod-web is left as it is", "base/web.yaml is not in the input"]);
    assert_eq!(read(&folder, "base/web.yaml"), DEPLOYMENT);
}

#[test]
fn a_fix_that_a_patch_undoes_does_not_count_as_made() {
    let folder = overlays(
        "patches:\n- target: {kind: Deployment}\n  patch: |\n    - op: replace\n      \
        path: /spec/template/spec/containers/0\n      value: {name: app, image: 'example.com/web:1'}",
    );
    picket(&folder, "fix . --write")
        .assert_says(1, &["prod-web is not fixed in full", "would override", "1 with them"]);
    assert_eq!(read(&folder, "base/web.yaml"), FIXED, "the other overlay needs it");
}

#[test]
fn a_base_is_left_if_one_of_its_users_was_not_rendered() {
    let flux = "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\n\
        metadata: {name: prod}\nspec: {path: ./prod, patches: [{patch: unseen}]}";
    for (more, beside) in [("", flux), ("components: [absent]", "")] {
        let folder = overlays(more);
        folder.write("flux.yaml", beside);
        picket(&folder, "fix . --write")
            .assert_says(2, &["may use its file too, and was not rendered"]);
        assert_eq!(read(&folder, "base/web.yaml"), DEPLOYMENT, "{more}{beside}");
    }
}

#[test]
fn a_base_is_left_if_a_deployer_that_cannot_be_followed_may_patch_it() {
    let set = |source: &str| {
        format!(
            "{{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {{name: a}}, \
             spec: {{generators: [{{clusters: {{}}}}], template: {{spec: {{source: {{{source}}}}}}}}}}}"
        )
    };
    let patches = "kustomize: {patches: [{patch: unseen}]}";
    let artifact = "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: a}, \
        spec: {path: prod, sourceRef: {kind: OCIRepository, name: a}, patches: [{patch: unseen}]}}\n---\n\
        {apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: a}, spec: {url: 'oci://example.com/a'}}";
    for (deployer, is_left) in [
        (set(&format!("path: base, {patches}")), true),
        (set(&format!("path: '{{{{name}}}}', {patches}")), true),
        (artifact.into(), true),
        (set("path: '{{name}}'"), false),
    ] {
        let folder = overlays("");
        folder.write("deployer.yaml", &deployer);
        git(&folder, "init -q");
        git(&folder, "remote add origin https://example.com/own.git");
        let said = if is_left { "deployer.yaml may use its file too" } else { "0 with them" };
        picket(&folder, "fix . --write --allow-unrendered").assert_says(is_left.into(), &[said]);
        assert_eq!(read(&folder, "base/web.yaml") == DEPLOYMENT, is_left, "{deployer}");
    }
}

fn git(folder: &Scratch, args: &str) {
    stdout_of(Command::new("git").args(args.split(' ')).current_dir(folder.path("")));
}

#[test]
fn an_overlay_that_git_tracks_counts_although_a_pattern_ignores_it() {
    let folder = overlays("components: [absent]");
    folder.write(".gitignore", "prod/");
    git(&folder, "init -q");
    git(&folder, "add --force .");
    picket(&folder, "fix base --write").assert_says(1, &["may use its file too"]);
    assert_eq!(read(&folder, "base/web.yaml"), DEPLOYMENT);
}

#[test]
fn escalation_stays_allowed_where_a_patch_or_a_variable_can_make_a_container_privileged() {
    for (name, input, file) in [
        ("fix-file-of-unjudged-overlay", "shared", "shared/web.yaml"),
        ("fix-flux-patches-plain-files", ".", "apps/web.yaml"),
        ("fix-flux-defaults", ".", "a.yaml"),
    ] {
        let folder = case(name);
        fs::create_dir(folder.path(".git")).unwrap();
        picket(&folder, &format!("fix {input} --write")).assert_says(1, &["changed 1"]);
        let text = read(&folder, file);
        assert!(text.contains("RuntimeDefault") && !text.contains("Escalation"), "{name}: {text}");
    }
}

#[test]
fn the_patches_for_an_overlay_make_it_pass() {
    let folder = overlays("");
    picket(&folder, "fix prod --patches fixed/patches")
        .assert_says(0, &["patches for 1", "a second Kustomization"]);
    folder.write("fixed/kustomization.yaml", "resources: [../prod]\ncomponents: [patches]");
    picket(&folder, "check fixed").assert_says(0, &["0 denied, 1 passed"]);
}

#[test]
fn a_template_is_never_edited() {
    let folder = Scratch::create();
    fs::create_dir_all(folder.path("chart/templates")).unwrap();
    folder.write("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    folder.write("chart/templates/web.yaml", DEPLOYMENT);
    picket(&folder, "fix . --write")
        .assert_says(1, &["from chart, and its chart has no values.yaml", "use --patches"]);
    assert_eq!(read(&folder, "chart/templates/web.yaml"), DEPLOYMENT);
    picket(&folder, "fix . --patches out").assert_says(0, &["patches for 1"]);
}

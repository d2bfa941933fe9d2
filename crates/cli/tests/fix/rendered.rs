//! Objects that Kustomize or Helm renders from the input.

use std::fs;

use picket_testkit::cluster::Scratch;

use crate::{DEPLOYMENT, FIXED, picket, read};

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
fn a_base_is_left_if_any_overlay_might_not_want_the_edit() {
    let as_root = "patches:\n- target: {kind: Deployment}\n  \
        patch: '[{\"op\": \"add\", \"path\": \"/spec/template/spec/securityContext/runAsUser\", \"value\": 0}]'";
    for (more, args) in [(as_root, "."), ("", "prod"), ("", ". --settings settings")] {
        let folder = overlays(more);
        folder.write("settings", "exceptions: [{control: seccompProfile, namespaces: [test]}]");
        let run = picket(&folder, &format!("fix --write {args}"));
        run.assert_says(
            1,
            &["prod-web is left as it is: it is rendered from prod", "use --patches"],
        );
        assert_eq!(read(&folder, "base/web.yaml"), DEPLOYMENT);
    }
}

#[test]
fn a_base_is_left_if_an_overlay_in_its_repository_was_not_judged() {
    let folder = overlays("");
    fs::create_dir(folder.path(".git")).unwrap();
    for args in ["base", "base test", ". --exclude prod"] {
        picket(&folder, &format!("fix --write {args}")).assert_says(1, &["use --patches"]);
        assert_eq!(read(&folder, "base/web.yaml"), DEPLOYMENT, "{args}");
    }
    picket(&folder, "fix --write .").assert_says(0, &["changed 2"]);
    assert_eq!(read(&folder, "base/web.yaml"), FIXED);
}

#[test]
fn a_base_is_left_if_a_patch_could_undo_the_fix_or_was_not_seen() {
    let replaced = "patches:\n- target: {kind: Deployment}\n  patch: |\n    - op: replace\n      \
        path: /spec/template/spec/containers/0\n      value: {name: app, image: 'example.com/web:1'}";
    let flux = "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\n\
        metadata: {name: prod}\nspec: {path: ./prod, patches: [{patch: unseen}]}";
    for (more, beside, status) in
        [(replaced, "", 1), ("", flux, 1), ("components: [absent]", "", 2)]
    {
        let folder = overlays(more);
        folder.write("flux.yaml", beside);
        picket(&folder, "fix . --write").assert_says(status, &["use --patches"]);
        assert_eq!(read(&folder, "base/web.yaml"), DEPLOYMENT, "{more}{beside}");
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
        .assert_says(1, &["it is rendered from chart", "use --patches"]);
    assert_eq!(read(&folder, "chart/templates/web.yaml"), DEPLOYMENT);
    picket(&folder, "fix . --patches out").assert_says(0, &["patches for 1"]);
}

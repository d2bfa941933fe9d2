//! Generates the part of each control's page that would drift, from the code and from real answers.

use std::collections::BTreeMap;
use std::fmt::Write;

use picket::Module;
use picket::pod_security::{Control, Finding, Level, Owner, Profile, Version};
use picket_testkit::files::{assert_generated, repository};
use picket_testkit::pods;
use serde_json::json;

use crate::support::{ask, create, findings};

const MARK: &str = "<!-- From here on, `make generate` writes this page. -->";

/// Such as `v1.19 on`, for the versions at which `applies` holds. They form one run.
fn versions(level: Level, applies: impl Fn(Profile) -> bool) -> String {
    let profile = |minor: u8| Profile { level, version: format!("v1.{minor}").parse().unwrap() };
    let minors: Vec<u8> =
        (0..=Version::NEWEST_MINOR).filter(|&minor| applies(profile(minor))).collect();
    match minors[..] {
        [] => "no".into(),
        [0, .., Version::NEWEST_MINOR] => "yes".into(),
        [first, .., Version::NEWEST_MINOR] => format!("from v1.{first}"),
        [.., last] => format!("up to v1.{last}"),
    }
}

fn both_levels(applies: impl Fn(Profile) -> bool + Copy) -> String {
    [Level::Baseline, Level::Restricted].map(|level| versions(level, applies)).join(" | ")
}

fn field_table(control: Control) -> String {
    let profiles = (0..=Version::NEWEST_MINOR).map(|minor| Profile {
        level: Level::Restricted,
        version: format!("v1.{minor}").parse().unwrap(),
    });
    let fields = profiles.flat_map(|profile| control.fields(profile));
    let mut table =
        String::from("| Field | Of | Baseline | Restricted | Fix |\n|---|---|---|---|---|\n");
    for (name, field) in fields.map(|field| (field.name, field)).collect::<BTreeMap<_, _>>() {
        let owner = match field.owner {
            Owner::Pod => "pod",
            Owner::Container => "container",
            Owner::Both => "either",
        };
        let levels = both_levels(|profile| control.fields(profile).any(|field| field.name == name));
        writeln!(table, "| `{name}` | {owner} | {levels} | {} |", field.remedy).unwrap();
    }
    table
}

/// A generated pod's finding, and the module's message for it alone.
fn example(control: Control) -> (Finding, String) {
    let candidates = (0..).map(|seed| create(&pods::generate(seed))).find_map(|request| {
        let (mut own, others): (Vec<_>, Vec<_>) = findings(&json!({}), &request)
            .into_iter()
            .partition(|finding| finding.control == control);
        let is_telling = |value: &String| {
            value.is_ascii() && !value.contains("chown") && !value.contains("CAP_")
        };
        let finding =
            own.pop().filter(|it| own.is_empty() && it.value.as_ref().is_some_and(is_telling))?;
        let settings =
            json!({"exceptions": Vec::from_iter(others.iter().map(|it| it.suggestion.as_ref().unwrap()))});
        Some((finding, ask(Module::PodSecurity, &settings, &request).denial.unwrap()))
    });
    candidates.unwrap()
}

#[test]
fn generated_control_pages_are_current() {
    let mut index = String::from("# Controls\n\n");
    writeln!(index, "{MARK}\n\n| Control | Baseline | Restricted |\n|---|---|---|").unwrap();
    for &control in Control::ALL {
        let levels = both_levels(|profile| control.fields(profile).next().is_some());
        writeln!(index, "| [{control}]({control}.md) | {levels} |").unwrap();

        let path = format!("docs/controls/{control}.md");
        let page = std::fs::read_to_string(repository(&path)).expect(&path);
        let mut page = page.split(MARK).next().unwrap().to_owned();
        assert!(page.contains("**Why.**"), "{path} does not say why");
        let (finding, message) = example(control);
        write!(
            page,
            "{MARK}\n\n## Fields and fixes\n\n{}\n## The exception\n\n",
            field_table(control)
        )
        .unwrap();
        writeln!(page, "For this denial, about `{}`:\n\n```text\n{message}\n```\n", finding.path)
            .unwrap();
        writeln!(page, "the narrowest [exception](../pod-security.md#exceptions) is:\n").unwrap();
        writeln!(page, "```yaml settings=pod-security\nexceptions:\n  - control: {control}")
            .unwrap();
        let suggestion = json!(finding.suggestion.as_ref().unwrap());
        for key in ["namespaces", "images", "containers", "appliesTo", "fields", "values"] {
            if let Some(list) = suggestion.get(key) {
                writeln!(page, "    {key}: {}", list.to_string().replace("\",\"", "\", \""))
                    .unwrap();
            }
        }
        assert_generated(&path, &(page + "```\n"));
    }
    assert_generated("docs/controls/README.md", &index);
}

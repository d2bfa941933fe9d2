//! The part of each control's page that would drift, made from the code and from real answers.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::{Context, Result, ensure};
use picket::pod_security::{Control, Finding, Level, Owner, Profile, Version};
use picket::{PodSecurity, Policy, Request, Verdict};
use picket_testkit::files::repository;
use picket_testkit::pods;
use serde_json::{Value, json};

const MARK: &str = "<!-- From here on, `make generate` writes this page. -->";
/// How many generated pods are searched for an example of a control.
const CANDIDATES: u64 = 10_000;

/// The path and text of each control's page, and of their index.
pub fn all() -> Result<Vec<(String, String)>> {
    let mut index = String::from("# Controls\n\n");
    writeln!(index, "{MARK}\n\n| Control | Baseline | Restricted |\n|---|---|---|")?;
    let mut pages = Vec::new();
    for &control in Control::ALL {
        let levels = both_levels(|profile| control.fields(profile).next().is_some());
        writeln!(index, "| [{control}]({control}.md) | {levels} |")?;
        let path = format!("docs/controls/{control}.md");
        let text = page(control, &path).with_context(|| format!("cannot generate {path}"))?;
        pages.push((path, text));
    }
    pages.push(("docs/controls/README.md".into(), index));
    Ok(pages)
}

fn page(control: Control, path: &str) -> Result<String> {
    let mut page = std::fs::read_to_string(repository(path))?;
    page.truncate(page.find(MARK).unwrap_or(page.len()));
    ensure!(page.contains("**Why.**"), "its opening does not say why the control exists");
    let (finding, message) = example(control)?;
    writeln!(page, "{MARK}\n\n## Fields and fixes\n\n{}", field_table(control)?)?;
    writeln!(page, "## The exception\n\nFor this denial, about `{}`:\n", finding.path)?;
    writeln!(page, "```text\n{message}\n```\n")?;
    writeln!(page, "the narrowest [exception](../pod-security.md#exceptions) is:\n")?;
    writeln!(page, "```yaml settings=pod-security\nexceptions:\n  - control: {control}")?;
    let suggestion = json!(finding.suggestion.ok());
    for key in ["namespaces", "images", "containers", "appliesTo", "fields", "values"] {
        if let Some(list) = suggestion[key].as_array() {
            let items: Vec<String> = list.iter().map(Value::to_string).collect();
            writeln!(page, "    {key}: [{}]", items.join(", "))?;
        }
    }
    Ok(page + "```\n")
}

fn profiles(level: Level) -> impl Iterator<Item = Profile> {
    let version = |minor: u8| format!("v1.{minor}").parse().expect("a version");
    (0..=Version::NEWEST_MINOR).map(move |minor| Profile { level, version: version(minor) })
}

/// Such as `from v1.19`, for the versions at which `applies` holds. They form one run.
fn versions(level: Level, applies: impl Fn(Profile) -> bool) -> String {
    let profiles = profiles(level).filter(|&profile| applies(profile));
    match profiles.map(|profile| profile.version.minor()).collect::<Vec<_>>()[..] {
        [] => "no".into(),
        [0, .., Version::NEWEST_MINOR] => "yes".into(),
        [first, .., Version::NEWEST_MINOR] | [first @ Version::NEWEST_MINOR] => {
            format!("from v1.{first}")
        }
        [.., last] => format!("up to v1.{last}"),
    }
}

fn both_levels(applies: impl Fn(Profile) -> bool + Copy) -> String {
    [Level::Baseline, Level::Restricted].map(|level| versions(level, applies)).join(" | ")
}

fn field_table(control: Control) -> Result<String> {
    let fields = profiles(Level::Restricted).flat_map(|profile| control.fields(profile));
    let mut table =
        String::from("| Field | Of | Baseline | Restricted | Fix |\n|---|---|---|---|---|\n");
    for (name, field) in fields.map(|field| (field.name, field)).collect::<BTreeMap<_, _>>() {
        let owner = match field.owner {
            Owner::Pod => "pod",
            Owner::Container => "container",
            Owner::Both => "either",
        };
        let levels = both_levels(|profile| control.fields(profile).any(|field| field.name == name));
        writeln!(table, "| `{name}` | {owner} | {levels} | {} |", field.remedy)?;
    }
    Ok(table)
}

/// A generated pod's finding, and the denial for that finding alone.
fn example(control: Control) -> Result<(Finding, String)> {
    let is_telling =
        |value: &String| value.is_ascii() && !value.contains("chown") && !value.contains("CAP_");
    for pod in (0..CANDIDATES).map(pods::generate) {
        let (_, findings) = explain(&json!({}), &pod)?;
        let (own, others): (Vec<_>, Vec<_>) =
            findings.into_iter().partition(|finding| finding.control == control);
        if let [finding] = &own[..]
            && finding.value.as_ref().is_some_and(is_telling)
        {
            let exceptions = Vec::from_iter(others.iter().flat_map(|it| &it.suggestion));
            let (verdict, _) = explain(&json!({"exceptions": exceptions}), &pod)?;
            return Ok((finding.clone(), verdict.denial.context("the example is not denied")?));
        }
    }
    anyhow::bail!("no generated pod breaks the control just once: teach the testkit's generator")
}

fn explain(settings: &Value, pod: &Value) -> Result<(Verdict, Vec<Finding>)> {
    let request = json!({
        "operation": "CREATE", "namespace": "shop", "kind": {"group": "", "kind": "Pod"}, "object": pod,
    });
    let policy = PodSecurity::from_json(&settings.to_string())?;
    Ok(policy.explain(Request::from_json(&request.to_string())?))
}

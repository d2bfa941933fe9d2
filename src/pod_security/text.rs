//! Turns findings into Kubernetes' own message, to the letter.

use std::borrow::Cow;

use super::control::Control;
use super::controls::active_checks;
use super::field::Value;
use super::profile::{Level, Profile};
use super::violation::Violation;
use crate::quote::go_quoted;
use crate::sorted::distinct;
use crate::verdict::LONGEST_MESSAGE;

type Violations<'p> = [&'p Violation<'p>];
type Texts<'p> = Vec<Cow<'p, str>>;

/// The findings of all of an object's templates are pooled, as if they were one pod's.
pub(super) fn denial(profile: Profile, violations: &Violations<'_>) -> String {
    let mut text =
        ["violates PodSecurity \"", profile.level.name(), ":", &profile.version.name(), "\": "]
            .concat();
    let mut separator = "";
    for check in active_checks(profile) {
        let own = filtered(violations, |it| check.reports(it.field.control));
        if !own.is_empty() && text.len() <= LONGEST_MESSAGE {
            let (reason, detail) = sentence(check.control(), check.level, &own);
            text.extend([separator, reason, " (", &detail, ")"]);
            separator = ", ";
        }
    }
    text
}

/// The reason and the detail for the findings of one check.
fn sentence(control: Control, level: Level, all: &Violations<'_>) -> (&'static str, String) {
    let must_not_set = |them: &Violations<'_>, what: &str| who(them) + " must not set " + what;
    let must_set = |what: &str| ["pod or ", &who(all), " must set ", what].concat();
    // For seccomp and `runAsNonRoot`, Kubernetes names unset fields only if no value is wrong outright.
    let explicit = filtered(all, |it| it.value != Value::Unset);
    match control {
        Control::AllowPrivilegeEscalation => (
            "allowPrivilegeEscalation != false",
            who(all) + " must set securityContext.allowPrivilegeEscalation=false",
        ),
        Control::AppArmorProfile => app_armor(all),
        Control::Capabilities if level == Level::Baseline => {
            ("non-default capabilities", capabilities(all))
        }
        Control::Capabilities => ("unrestricted capabilities", capabilities(all)),
        Control::HostNamespaces => {
            let mut shared = vec!["hostNetwork=true", "hostPID=true", "hostIPC=true"];
            shared.retain(|setting| all.iter().any(|it| setting.starts_with(it.field.name)));
            ("host namespaces", shared.join(", "))
        }
        Control::HostPathVolumes => ("hostPath volumes", named("volume", &volumes(all))),
        Control::HostPorts => {
            let ports = unquoted("hostPort", &values(all));
            ("hostPort", using("container", &containers(all), &ports))
        }
        Control::HostProbesAndHostLifecycle => {
            let hosts = named("probe or lifecycle host", &values(all));
            ("probe or lifecycle host", using("container", &distinct(containers(all)), &hosts))
        }
        Control::Privileged => ("privileged", must_not_set(all, "securityContext.privileged=true")),
        Control::ProcMount => (
            "procMount",
            must_not_set(all, "securityContext.procMount to ") + &quoted(&values(all)),
        ),
        Control::RestrictedVolumes => {
            let types = all.iter().map(|it| match it.field.control {
                Control::HostPathVolumes => "hostPath".into(),
                _ => value(it),
            });
            let types = named("restricted volume type", &distinct(types));
            ("restricted volume types", using("volume", &volumes(all), &types))
        }
        Control::RunAsNonRoot if explicit.is_empty() => {
            ("runAsNonRoot != true", must_set("securityContext.runAsNonRoot=true"))
        }
        Control::RunAsNonRoot => {
            ("runAsNonRoot != true", must_not_set(&explicit, "securityContext.runAsNonRoot=false"))
        }
        Control::RunAsUser => ("runAsUser=0", must_not_set(all, "runAsUser=0")),
        Control::SeLinuxOptions => ("seLinuxOptions", se_linux(all)),
        Control::SeccompProfile => {
            let field = "securityContext.seccompProfile.type to ";
            let detail = match explicit.first() {
                None => must_set(field) + "\"RuntimeDefault\" or \"Localhost\"",
                Some(first) if first.is_annotation() => {
                    unquoted("forbidden annotation", &annotations(all))
                }
                Some(_) => must_not_set(&explicit, field) + &quoted(&values(&explicit)),
            };
            ("seccompProfile", detail)
        }
        Control::Sysctls => ("forbidden sysctls", Vec::from_iter(all.iter().map(value)).join(", ")),
        Control::WindowsHostProcess => {
            ("hostProcess", must_not_set(all, "securityContext.windowsOptions.hostProcess=true"))
        }
    }
}

fn app_armor(all: &Violations<'_>) -> (&'static str, String) {
    let by_field = filtered(all, |it| !it.is_annotation());
    let annotated = annotations(&filtered(all, |it| it.is_annotation()));
    let noun = ["", "annotation", "annotations"][annotated.len().min(2)];
    let setters = join_present(&[&who(&by_field), noun], " and ");
    let types = [values(&by_field), annotated].concat();
    let reason =
        if types.len() == 1 { "forbidden AppArmor profile" } else { "forbidden AppArmor profiles" };
    (reason, setters + " must not set AppArmor profile type to " + &quoted(&types))
}

fn capabilities(all: &Violations<'_>) -> String {
    let clause = |list: &str| {
        let own = filtered(all, |it| it.field.name.ends_with(list));
        let Some(field) = own.first().map(|it| it.field.name) else { return String::new() };
        match list {
            ".drop" => who(&own) + " must set " + field + "=[\"ALL\"]",
            _ => who(&own) + " must not include " + &quoted(&values(&own)) + " in " + field,
        }
    };
    join_present(&[&clause(".drop"), &clause(".add"), &clause(".ambient")], "; ")
}

fn se_linux(all: &Violations<'_>) -> String {
    let of = |option: &str| filtered(all, |it| it.field.name.ends_with(option));
    let user = if of(".user").is_empty() { "" } else { "user may not be set" };
    let role = if of(".role").is_empty() { "" } else { "role may not be set" };
    let parts = join_present(&[&named("type", &values(&of(".type"))), user, role], "; ");
    who(all) + " set forbidden securityContext.seLinuxOptions: " + &parts
}

/// Such as `pod and containers "a", "b"`.
fn who(all: &Violations<'_>) -> String {
    match (all.iter().any(|it| it.container.is_none()), containers(all)) {
        (false, names) => named("container", &names),
        (true, names) => join_present(&["pod", &named("container", &names)], " and "),
    }
}

fn containers<'p>(all: &Violations<'p>) -> Texts<'p> {
    let holders = all.chunk_by(|one, other| one.shares_holder(other));
    holders.filter_map(|same| Some(same[0].container?.name().into())).collect()
}

fn volumes<'p>(all: &Violations<'p>) -> Texts<'p> {
    all.iter().map(|it| it.volume_or_annotation.into()).collect()
}

fn annotations<'p>(all: &Violations<'p>) -> Texts<'p> {
    let entry =
        |it: &&Violation<'_>| [it.volume_or_annotation, "=", &go_quoted(&value(it))].concat();
    distinct(all.iter().map(|it| entry(it).into()))
}

fn values<'p>(all: &Violations<'p>) -> Texts<'p> {
    distinct(all.iter().map(value))
}

fn value<'p>(violation: &&Violation<'p>) -> Cow<'p, str> {
    violation.value.text().unwrap_or_default()
}

fn filtered<'p>(
    all: &Violations<'p>,
    keep: impl Fn(&Violation<'_>) -> bool,
) -> Vec<&'p Violation<'p>> {
    all.iter().copied().filter(|it| keep(it)).collect()
}

fn join_present(parts: &[&str], separator: &str) -> String {
    Vec::from_iter(parts.iter().copied().filter(|part| !part.is_empty())).join(separator)
}

/// The ending of a noun that agrees with these items.
fn plural(items: &[Cow<'_, str>]) -> &'static str {
    if items.len() == 1 { "" } else { "s" }
}

/// Kubernetes escapes nothing here.
fn quoted(items: &[Cow<'_, str>]) -> String {
    ["\"", &items.join("\", \""), "\""].concat()
}

/// Such as `volumes "a", "b"`; empty if there are none.
fn named(noun: &str, items: &[Cow<'_, str>]) -> String {
    if items.is_empty() {
        String::new()
    } else {
        [noun, plural(items), " ", &quoted(items)].concat()
    }
}

fn unquoted(noun: &str, items: &[Cow<'_, str>]) -> String {
    [noun, plural(items), " ", &items.join(", ")].concat()
}

fn using(noun: &str, users: &[Cow<'_, str>], what: &str) -> String {
    named(noun, users) + if users.len() == 1 { " uses " } else { " use " } + what
}

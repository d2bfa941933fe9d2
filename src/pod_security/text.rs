//! Turns findings into Kubernetes' own message, to the letter.

use super::field::Value;
use super::scan::Hit;
use super::{Control, Profile};
use crate::quote::go_quoted;
use crate::verdict::LONGEST_MESSAGE;

/// One of the sentences that Kubernetes has for a failed check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reason {
    AppArmor,
    NonDefaultCapabilities,
    HostNamespaces,
    HostPathVolumes,
    HostPorts,
    ProbeHosts,
    Privileged,
    ProcMount,
    SeLinux,
    SeccompAnnotations,
    Seccomp,
    Sysctls,
    HostProcess,
    PrivilegeEscalation,
    UnrestrictedCapabilities,
    RestrictedVolumes,
    RunAsNonRoot,
    RunAsUser,
}

type Hits<'h, 'p> = [&'h Hit<'p>];

/// The findings of all of an object's templates are pooled, as if they were one pod's.
pub(super) fn violation(profile: Profile, hits: &Hits<'_, '_>) -> String {
    let mut text = format!("violates PodSecurity \"{profile}\": ");
    let mut separator = "";
    for check in super::scan::active_checks(profile) {
        let own = filtered(hits, &|hit| hit.reason == check.reason);
        if !own.is_empty() && text.len() <= LONGEST_MESSAGE {
            let (reason, detail) = sentence(check.reason, &own);
            text.extend([separator, reason, " (", &detail, ")"]);
            separator = ", ";
        }
    }
    text
}

fn sentence(reason: Reason, hits: &Hits<'_, '_>) -> (&'static str, String) {
    match reason {
        Reason::AppArmor => app_armor(hits),
        Reason::NonDefaultCapabilities => ("non-default capabilities", capabilities(hits)),
        Reason::UnrestrictedCapabilities => ("unrestricted capabilities", capabilities(hits)),
        Reason::HostNamespaces => {
            let shared = ["hostNetwork=true", "hostPID=true", "hostIPC=true"];
            let applies =
                |setting: &&str| hits.iter().any(|hit| setting.starts_with(hit.field.name));
            ("host namespaces", shared.into_iter().filter(applies).collect::<Vec<_>>().join(", "))
        }
        Reason::HostPathVolumes => ("hostPath volumes", volumes(hits).text()),
        Reason::HostPorts => {
            let ports = values(hits).sorted().called("hostPort");
            ("hostPort", containers(hits).using(&ports.unquoted()))
        }
        Reason::ProbeHosts => {
            let hosts = values(hits).sorted().called("probe or lifecycle host");
            ("probe or lifecycle host", containers(hits).sorted().using(&hosts.text()))
        }
        Reason::Privileged => ("privileged", must_not_set(hits, "securityContext.privileged=true")),
        Reason::ProcMount => ("procMount", must_not_set_to(hits, "securityContext.procMount to ")),
        Reason::SeLinux => ("seLinuxOptions", se_linux(hits)),
        Reason::SeccompAnnotations => {
            ("seccompProfile", ["forbidden ", &annotations(hits).unquoted()].concat())
        }
        Reason::Seccomp => ("seccompProfile", seccomp(hits)),
        Reason::Sysctls => ("forbidden sysctls", values(hits).items.join(", ")),
        Reason::HostProcess => {
            ("hostProcess", must_not_set(hits, "securityContext.windowsOptions.hostProcess=true"))
        }
        Reason::PrivilegeEscalation => (
            "allowPrivilegeEscalation != false",
            who(hits) + " must set securityContext.allowPrivilegeEscalation=false",
        ),
        Reason::RestrictedVolumes => ("restricted volume types", restricted_volumes(hits)),
        Reason::RunAsNonRoot => ("runAsNonRoot != true", run_as_non_root(hits)),
        Reason::RunAsUser => ("runAsUser=0", must_not_set(hits, "runAsUser=0")),
    }
}

fn app_armor(hits: &Hits<'_, '_>) -> (&'static str, String) {
    let by_field = filtered(hits, &|hit| !hit.is_annotation());
    let annotated = annotations(&filtered(hits, &|hit| hit.is_annotation()));
    let noun = if annotated.items.is_empty() { String::new() } else { annotated.noun() };
    let setters = join_present(&[&who(&by_field), &noun], " and ");
    let mut types = values(&by_field).sorted();
    types.items.extend(annotated.items);
    let reason =
        if types.is_one() { "forbidden AppArmor profile" } else { "forbidden AppArmor profiles" };
    (reason, setters + " must not set AppArmor profile type to " + &types.quoted())
}

fn capabilities(hits: &Hits<'_, '_>) -> String {
    let kept = filtered(hits, &|hit| hit.value == Value::Unset);
    let added = filtered(hits, &|hit| hit.value != Value::Unset);
    let (mut drop, mut add) = (who(&kept), who(&added));
    if !kept.is_empty() {
        drop += " must set securityContext.capabilities.drop=[\"ALL\"]";
    }
    if !added.is_empty() {
        let names = values(&added).sorted().quoted();
        add.extend([" must not include ", &names, " in securityContext.capabilities.add"]);
    }
    join_present(&[&drop, &add], "; ")
}

fn se_linux(hits: &Hits<'_, '_>) -> String {
    let of = |option: &str| filtered(hits, &|hit| hit.field.name.ends_with(option));
    let types = values(&of(".type")).sorted().called("type").text();
    let user = if of(".user").is_empty() { "" } else { "user may not be set" };
    let role = if of(".role").is_empty() { "" } else { "role may not be set" };
    let parts = join_present(&[&types, user, role], "; ");
    who(hits) + " set forbidden securityContext.seLinuxOptions: " + &parts
}

/// Here and for `runAsNonRoot`, Kubernetes names unset fields only if no value is wrong outright.
fn seccomp(hits: &Hits<'_, '_>) -> String {
    let explicit = filtered(hits, &|hit| hit.value != Value::Unset);
    if !explicit.is_empty() {
        return must_not_set_to(&explicit, "securityContext.seccompProfile.type to ");
    }
    must_set(hits, "securityContext.seccompProfile.type to \"RuntimeDefault\" or \"Localhost\"")
}

fn run_as_non_root(hits: &Hits<'_, '_>) -> String {
    let explicit = filtered(hits, &|hit| hit.value != Value::Unset);
    if !explicit.is_empty() {
        return must_not_set(&explicit, "securityContext.runAsNonRoot=false");
    }
    must_set(hits, "securityContext.runAsNonRoot=true")
}

fn restricted_volumes(hits: &Hits<'_, '_>) -> String {
    let types = Names::of(hits, "restricted volume type", &|hit| match hit.field.control {
        Control::HostPathVolumes => "hostPath".to_owned(),
        _ => value(hit),
    });
    volumes(hits).using(&types.sorted().text())
}

fn must_set(hits: &Hits<'_, '_>, setting: &str) -> String {
    ["pod or ", &who(hits), " must set ", setting].concat()
}

fn must_not_set(hits: &Hits<'_, '_>, setting: &str) -> String {
    who(hits) + " must not set " + setting
}

fn must_not_set_to(hits: &Hits<'_, '_>, setting: &str) -> String {
    must_not_set(hits, setting) + &values(hits).sorted().quoted()
}

/// Such as `pod and containers "a", "b"`.
fn who(hits: &Hits<'_, '_>) -> String {
    let pod = if hits.iter().any(|hit| hit.member.is_none()) { "pod" } else { "" };
    join_present(&[pod, &containers(hits).text()], " and ")
}

fn containers(hits: &Hits<'_, '_>) -> Names {
    let mut holders = filtered(hits, &|hit| hit.member.is_some());
    holders.dedup_by(|one, other| one.shares_holder(other));
    Names::of(&holders, "container", &|hit| hit.container_name().to_owned())
}

fn volumes(hits: &Hits<'_, '_>) -> Names {
    Names::of(hits, "volume", &|hit| hit.item.to_owned())
}

fn annotations(hits: &Hits<'_, '_>) -> Names {
    Names::of(hits, "annotation", &|hit| [hit.item, "=", &go_quoted(&value(hit))].concat()).sorted()
}

fn values(hits: &Hits<'_, '_>) -> Names {
    Names::of(hits, "", &value)
}

fn value(hit: &Hit<'_>) -> String {
    hit.value.text().unwrap_or_default().into_owned()
}

fn filtered<'h, 'p>(hits: &Hits<'h, 'p>, keep: &dyn Fn(&Hit<'p>) -> bool) -> Vec<&'h Hit<'p>> {
    hits.iter().copied().filter(|hit| keep(hit)).collect()
}

fn join_present(parts: &[&str], separator: &str) -> String {
    parts.iter().copied().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(separator)
}

/// A list with a noun that agrees with it.
struct Names {
    noun: &'static str,
    items: Vec<String>,
}

impl Names {
    fn of(hits: &Hits<'_, '_>, noun: &'static str, name: &dyn Fn(&Hit<'_>) -> String) -> Self {
        Self { noun, items: hits.iter().map(|hit| name(hit)).collect() }
    }

    fn called(self, noun: &'static str) -> Self {
        Self { noun, ..self }
    }

    fn sorted(mut self) -> Self {
        self.items.sort_unstable();
        self.items.dedup();
        self
    }

    fn is_one(&self) -> bool {
        self.items.len() == 1
    }

    fn noun(&self) -> String {
        [self.noun, if self.is_one() { "" } else { "s" }].concat()
    }

    /// Kubernetes escapes nothing here.
    fn quoted(&self) -> String {
        ["\"", &self.items.join("\", \""), "\""].concat()
    }

    fn unquoted(&self) -> String {
        self.noun() + " " + &self.items.join(", ")
    }

    /// Such as `volumes "a", "b"`; empty if there are none.
    fn text(&self) -> String {
        if self.items.is_empty() { String::new() } else { self.noun() + " " + &self.quoted() }
    }

    fn using(&self, what: &str) -> String {
        self.text() + if self.is_one() { " uses " } else { " use " } + what
    }
}

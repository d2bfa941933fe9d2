//! Says what was fixed, and what is left.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use picket_check::fix::Plan;
use picket_check::{Answer, Enforcer, Judged, Objection, Policies, Report};
use picket_manifests::fix::{FixedFile, diff::SecretLine};
use picket_manifests::images::Images;

use super::Output;
use crate::report::text::Text;
use crate::report::wording::{self, count, safe};

const PATCHES_COME_LAST: &str = "the patches name objects as they are after rendering, so use them in \
    a second Kustomization that has the rendered output among its resources";
const JOB_IS_IMMUTABLE: &str =
    "a changed Job cannot be applied over the old one, so delete that first";
const ONLY_ROOT_IS_LEFT: &str = "only running as root is left; hostUsers: false allows that, inside a \
    user namespace, once the container drops ALL";

pub(super) struct Summary<'s> {
    pub policies: &'s Policies,
    pub report: &'s Report,
    pub plans: &'s [Plan<'s>],
    pub images: &'s Images<'s>,
    /// The files that the diff leaves out.
    pub hidden: Vec<(&'s FixedFile, SecretLine)>,
    pub output: Output<'s>,
}

impl Summary<'_> {
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        Text::default()
            .notes(out, &[self.policies.notes(), self.report.coverage.notes()].concat())?;
        self.images.problems().iter().try_for_each(|it| writeln!(out, "image: {}", safe(it)))?;
        self.plans.iter().try_for_each(|plan| self.object(out, plan))?;
        self.hidden.iter().try_for_each(|(file, line)| self.hidden(out, file, line.0))?;
        let fixes = self.plans.iter().flat_map(|plan| &plan.fixes);
        let risks = BTreeSet::from_iter(fixes.filter_map(|fix| fix.risk()));
        risks.iter().try_for_each(|risk| writeln!(out, "risk: {risk}"))?;
        let patches_rendered =
            |plan: &Plan<'_>| plan.judged.origin.rendered_from.is_some() && !plan.fixes.is_empty();
        if matches!(self.output, Output::Patches(_)) && self.plans.iter().any(patches_rendered) {
            writeln!(out, "note: {PATCHES_COME_LAST}")?;
        }
        self.classes(out)?;
        writeln!(out, "{}", self.conclusion())?;
        out.flush()
    }

    fn object(&self, out: &mut impl Write, plan: &Plan<'_>) -> io::Result<()> {
        plan.refusals.iter().try_for_each(|refusal| writeln!(out, "not fixed: {refusal}"))?;
        let (Judged { judgement, origin }, left) = (plan.judged, left_for_a_person(plan));
        let mut say = |label: &str, text: &str| {
            let object = wording::placed(&wording::object(plan.judged), &origin.written_at, 1);
            writeln!(out, "{label}: {}", safe(&format!("{object}: {text}")))
        };
        if !left.is_empty() {
            say("left", &left.join("; "))?;
        }
        if self.images.suit_user_namespace(plan, self.policies) {
            say("note", ONLY_ROOT_IS_LEFT)?;
        }
        if judgement.object().kind == "Job" && !plan.fixes.is_empty() {
            say("note", JOB_IS_IMMUTABLE)?;
        }
        let ignored = judgement.of_policies().flat_map(|answer| &answer.ignored_fields);
        let misplaced = BTreeSet::from_iter(ignored.filter(|it| it.is_misplaced()));
        misplaced.iter().try_for_each(|field| say("note", &field.to_string()))
    }

    fn hidden(&self, out: &mut impl Write, file: &FixedFile, line: usize) -> io::Result<()> {
        let (name, why) =
            (&file.source.name, "a diff would have to show this line, which may hold a secret");
        writeln!(out, "not in the diff: {}:{line}: {why}; --write would set:", safe(name))?;
        for Plan { judged, fixes, .. } in file.plans.iter().map(|&index| &self.plans[index]) {
            for (path, change) in BTreeSet::from_iter(fixes.iter().flat_map(|fix| fix.edits())) {
                let (object, path) = (wording::object(judged), safe(&path.to_string()));
                writeln!(out, "  {object}: {path}: {}", change.to_json())?;
            }
        }
        Ok(())
    }

    fn classes(&self, out: &mut impl Write) -> io::Result<()> {
        let (mut counts, mut unfixable, mut reasons) = (BTreeMap::new(), 0, "");
        for (plan, finding) in
            self.plans.iter().flat_map(|plan| findings(plan).map(move |it| (plan, it)))
        {
            let counter =
                match finding.fix.as_ref().map(|fix| counts.entry(fix.class).or_insert((0, 0))) {
                    Some((fixed, _)) if plan.removes(finding) => fixed,
                    Some((_, left)) => left,
                    None => &mut unfixable,
                };
            *counter += 1;
            if finding.why_left.is_some() {
                reasons = "for the reasons above, or ";
            }
        }
        let fixed_word = if self.output == Output::Diff { "to fix" } else { "fixed" };
        for (class, (fixed, left)) in counts {
            write!(out, "{class}: {} {fixed_word}", count(fixed, "finding"))?;
            match left {
                0 => writeln!(out)?,
                _ if class.is_default() => writeln!(out, ", {left} left")?,
                _ => writeln!(out, ", {left} left; {}", self.images.advice())?,
            }
        }
        if unfixable > 0 {
            let (left, advice) =
                (count(unfixable, "finding"), "picket check --suggest-exceptions writes them");
            writeln!(out, "no fix: {left} left {reasons}for exceptions; {advice}")?;
        }
        Ok(())
    }

    fn conclusion(&self) -> String {
        let picket_check::Summary { judged, denied, .. } = self.report.summary();
        let changed = self.plans.iter().filter(|plan| !plan.fixes.is_empty()).count();
        let stay = self.plans.iter().filter(|plan| plan.stays_denied()).count();
        let judged = format!("{} judged", count(judged, "object"));
        if changed == 0 {
            return format!("{judged}: {denied} denied, and nothing that can be fixed");
        }
        let done = match self.output {
            Output::Diff => format!("--write would change {changed}"),
            Output::Files | Output::Stream => format!("changed {changed}"),
            Output::Patches(folder) => {
                format!("patches for {changed} are in {}", safe(&folder.to_string_lossy()))
            }
        };
        format!("{judged}: {denied} denied without the fixes, {stay} with them; {done}")
    }
}

/// The findings of the policies, each once even if several policies have it.
fn findings<'r>(plan: &Plan<'r>) -> impl Iterator<Item = &'r Objection> {
    let (mut seen, is_alone) = (BTreeSet::new(), plan.judged.judgement.answers().len() == 1);
    let findings = plan.judged.judgement.of_policies().flat_map(|answer| &answer.objections);
    findings.filter(move |it| is_alone || seen.insert((it.control, &it.path)))
}

/// The controls whose findings have no fix, with any reason, and any denial that is not about findings.
fn left_for_a_person(plan: &Plan<'_>) -> Vec<String> {
    let unfixable = findings(plan).filter(|finding| finding.fix.is_none());
    let mut by_reason = BTreeMap::<_, BTreeSet<_>>::new();
    for finding in unfixable {
        // For a pod on Windows, the remedy gives the reason too.
        let why =
            |why: &'static str| if finding.platform.is_windows() { finding.remedy } else { why };
        let reason = finding.why_left.map(|it| format!(" ({})", why(it)));
        by_reason.entry(reason.unwrap_or_default()).or_default().insert(finding.control.name());
    }
    let reasons = by_reason.into_iter().map(|(why, names)| Vec::from_iter(names).join(", ") + &why);
    let mut reasons = Vec::from_iter(reasons);
    let is_beyond_exceptions = |answer: &&Answer| {
        let has_open_finding = || answer.objections.iter().any(|it| !plan.removes(it));
        !answer.allowed
            && (answer.objections.is_empty()
                || answer.enforcer != Enforcer::Policy && has_open_finding())
    };
    reasons.extend(plan.judged.judgement.answers().iter().filter(is_beyond_exceptions).map(denial));
    reasons
}

/// Without findings, only the message tells the cause, such as a field that cannot be read.
fn denial(answer: &Answer) -> String {
    let cause = answer.objections.is_empty().then(|| format!(" ({})", answer.message));
    format!("denied by {}{}", answer.policy, cause.unwrap_or_default())
}

//! Moves the places in a report from rendered output to the files that a person would edit.

use std::collections::BTreeMap;

use picket_check::{Origin, Outcome, Report, Source};

use super::bases::{self, Bases, Files};
use super::names::Names;
use super::rendered::{Rendered, Renderer};
use super::templates::Templates;

/// For each object of a base, whether each overlay that renders it leaves it as it is written.
type Renderings = BTreeMap<Origin, Vec<bool>>;

/// `piped` is standard input, which may be Helm's output too.
pub fn trace(report: &mut Report, rendered: &[Rendered], piped: Option<&Source>, names: &Names) {
    let mut renderings = Renderings::new();
    for Rendered { source, directory, renderer } in rendered {
        outcomes_of(&mut report.results, source)
            .for_each(|it| it.rendered_from = Some(names.of(directory)));
        match renderer {
            Renderer::Helm => {
                to_templates(report, source, &Templates::new(source, Some(directory), names))
            }
            Renderer::Kustomize { overlay, base: Some(base) } => {
                let objects = bases::objects(source, base);
                let patches = overlay.patches.iter().map(|patch| &patch.file);
                let files =
                    Files::read(objects.values().flat_map(|(_, file)| file).chain(patches), names);
                to_bases(report, source, &Bases::new(overlay, objects, &files), &mut renderings);
            }
            Renderer::Kustomize { base: None, .. } => {}
        }
    }
    if let Some(source) = piped {
        to_templates(report, source, &Templates::new(source, None, names));
    }
    mark_editable(&mut report.results, &renderings);
}

fn outcomes_of<'r>(
    results: &'r mut [Outcome],
    source: &Source,
) -> impl Iterator<Item = &'r mut Outcome> {
    results.iter_mut().filter(|it| it.read_at.as_ref().is_some_and(|at| at.file == source.name))
}

/// Replaces the origin of each note in `source` by what `moved` gives for it.
fn move_notes(report: &mut Report, source: &Source, moved: impl Fn(&Origin) -> Option<Origin>) {
    for origin in report.notes.iter_mut().flat_map(|note| &mut note.origin) {
        if origin.file == source.name
            && let Some(moved) = moved(origin)
        {
            *origin = moved;
        }
    }
}

fn to_templates(report: &mut Report, source: &Source, templates: &Templates) {
    move_notes(report, source, |origin| templates.origin(origin));
    for outcome in outcomes_of(&mut report.results, source) {
        let Some(origin) = outcome.read_at.as_ref().and_then(|it| templates.origin(it)) else {
            continue;
        };
        let of_findings = outcome.findings.iter_mut().map(|it| (&it.field, &mut it.source));
        for (field, source) in of_findings.chain([(&outcome.field, &mut outcome.source)]) {
            source.iter_mut().for_each(|marked| templates.move_mark(&origin.file, field, marked));
        }
        outcome.origin = Some(origin);
    }
}

fn to_bases(report: &mut Report, source: &Source, bases: &Bases<'_>, renderings: &mut Renderings) {
    for (position, origin) in bases.positions().filter_map(|it| Some((it, bases.origin(it)?))) {
        renderings.entry(origin).or_default().push(bases.is_unchanged(position));
    }
    move_notes(report, source, |origin| bases.origin(origin.position));
    for outcome in outcomes_of(&mut report.results, source) {
        let Some(position) = outcome.read_at.as_ref().map(|at| at.position) else { continue };
        let Some(origin) = bases.origin(position) else { continue };
        for finding in &mut outcome.findings {
            let (file, marked) = bases
                .mark(position, finding.derived_from.as_ref().unwrap_or(&finding.field))
                .unzip();
            (finding.file, finding.source) = (file.filter(|file| *file != origin.file), marked);
        }
        outcome.source = bases.mark_in_base(position, &outcome.field);
        outcome.origin = Some(origin);
    }
}

/// An edit to a base is right for every overlay only if they all have the same findings from it.
fn mark_editable(results: &mut [Outcome], renderings: &Renderings) {
    let mut by_base: BTreeMap<_, Vec<&mut Outcome>> = BTreeMap::new();
    for outcome in results.iter_mut().filter(|outcome| outcome.rendered_from.is_some()) {
        by_base.entry((outcome.origin.clone(), outcome.policy.clone())).or_default().push(outcome);
    }
    for ((origin, _), outcomes) in by_base {
        let Some(unchanged) = origin.and_then(|origin| renderings.get(&origin)) else { continue };
        let fixes = |outcome: &Outcome| {
            Vec::from_iter(outcome.findings.iter().map(|it| (it.fix.clone(), it.image.clone())))
        };
        let is_editable = unchanged.len() == outcomes.len()
            && !unchanged.contains(&false)
            && outcomes.iter().all(|outcome| fixes(outcome) == fixes(outcomes[0]));
        outcomes.into_iter().for_each(|outcome| outcome.is_editable = is_editable);
    }
}

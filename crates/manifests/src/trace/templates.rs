//! Points from Helm's output to the templates that its `# Source:` comments name.

use std::collections::{BTreeMap, HashMap};
use std::path::{Component, Path, PathBuf};

use itertools::Itertools;
use picket::Step;
use picket_check::{FilePosition, Judged, Marked, Source};
use picket_yaml::{Location, Position};

use crate::input;
use crate::names::Names;

/// Moves the places of `objects` to their templates. They are from `stream`, which was rendered from the
/// directory `chart` if that is known.
pub(super) fn move_all(
    stream: &Source,
    chart: Option<&Path>,
    objects: &mut [Judged],
    names: &Names,
) {
    // By the line at which it starts to hold, the name of a template, or `None` after a `---`.
    let by_line = stream.text.lines().zip(1..).filter_map(|(line, number)| {
        let name = template_in(line, chart, names);
        (name.is_some() || line.starts_with("---")).then_some((number, name))
    });
    let by_line = BTreeMap::from_iter(by_line);
    let files = by_line.values().flatten().unique().filter(|name| Path::new(name).is_file());
    let texts = files.flat_map(|name| input::source(Path::new(name)).map(|it| (name, it.text)));
    let (texts, mut lines) = (BTreeMap::from_iter(texts), HashMap::new());
    for judged in objects {
        let line = judged.origin.read_at.map_or(0, |(_, position)| position.line);
        let Some((_, Some(file))) = by_line.range(..=line).next_back() else { continue };
        let template = texts.get(file).map_or("", String::as_str);
        let lists = Vec::from_iter(judged.fields().map(|field| first_list(field).to_owned()));
        for (list, mark) in lists.into_iter().zip(&mut judged.origin.marks) {
            let lines = lines.entry((file, list.clone()));
            move_mark(lines.or_insert_with(|| lines_of_list(template, &list)), &mut mark.marked);
        }
        let place = FilePosition { file: file.clone(), position: Position::START };
        judged.origin.written_at = Some(place);
    }
}

/// The template that a line of Helm's output names, if it names one.
fn template_in(line: &str, chart: Option<&Path>, names: &Names) -> Option<String> {
    let template = Path::new(line.strip_prefix("# Source: ")?.trim_end());
    template.components().all(|part| matches!(part, Component::Normal(_))).then(|| match chart {
        // The comment starts with the chart's name, which need not be its directory's.
        Some(chart) => names.of(&chart.join(PathBuf::from_iter(template.iter().skip(1)))),
        None => template.display().to_string(),
    })
}

/// Moves a mark from the stream to the one of `lines` that has its text, or else its key. Without such a
/// line, it is at the template's start and keeps the rendered text.
fn move_mark(lines: &[Line<'_>], marked: &mut Marked) {
    let written = &marked.excerpt.text[marked.excerpt.field.clone()];
    let key = written.split_inclusive(':').next().unwrap_or_default();
    let column = marked.location.start.column;
    let find = |needle: &str| {
        let later = &lines[lines.partition_point(|line| line.text < needle)..];
        let starting = || later.iter().take_while(|line| line.text.starts_with(needle));
        let in_column = || starting().filter(|it| it.start.column == column).exactly_one().ok();
        let line = starting().exactly_one().ok().or_else(in_column)?;
        Some((line.start, needle.chars().count() as u32))
    };
    let exact = find(written);
    let (start, width) = exact.or_else(|| find(key)).unwrap_or((Position::START, 0));
    // An excerpt that differs from the template's line must not pass for it.
    marked.excerpt.is_aligned &= exact.is_some() && start.column == column;
    marked.location = Location { start, end: Position { column: start.column + width, ..start } };
}

/// The key of the first list that `field` passes, such as `containers`. Empty if it passes none.
fn first_list(field: &[Step]) -> &str {
    let list = field.windows(2).find_map(|steps| match steps {
        [Step::Key(key), Step::Index(_)] => Some(&**key),
        _ => None,
    });
    list.unwrap_or_default()
}

/// A line of a template, after its indentation and any dash.
#[derive(Clone, Copy)]
struct Line<'t> {
    start: Position,
    text: &'t str,
}

/// The lines under the key `list`, or all if that is unclear. They are sorted by their text, so that a
/// template with thousands of objects takes no quadratic time.
fn lines_of_list<'t>(template: &'t str, list: &str) -> Vec<Line<'t>> {
    let lines = template.lines().zip(1..).map(|(whole, line)| {
        let text = whole.trim_start_matches([' ', '-']);
        Line { start: Position { line, column: (whole.len() - text.len()) as u32 + 1 }, text }
    });
    let mut lines: Vec<_> =
        lines.filter(|it| !it.text.is_empty() && !it.text.starts_with(['{', '#'])).collect();
    let is_head = |it: &&Line<'_>| it.text.trim_end().strip_suffix(':') == Some(list);
    if let Ok(&head) = lines.iter().filter(is_head).exactly_one() {
        let after = lines.iter().skip_while(|it| it.start.line <= head.start.line);
        lines = after.take_while(|it| it.start.column > head.start.column).copied().collect();
    }
    lines.sort_by_key(|line| line.text);
    lines
}

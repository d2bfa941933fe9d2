//! Points from Helm's output to the object that installs the chart, and to the value that sets a field.
//!
//! Only the templates know where a value ends up. So a value is taken to set a field if the two are
//! equal and have the same key, and the one whose keys and names agree best wins.

use std::cell::LazyCell;
use std::path::Path;

use picket::{FieldPath, Step, path};
use picket_check::{FilePosition, Judged, Mark, Marked, Source};
use picket_yaml::{self as yaml, Class, Document, Location, Position};
use serde_json::Value;

use super::documents;
use crate::fields::{entries, items, scalar, text};
use crate::input;
use crate::names::Names;
use crate::recipe::Resolved;
use crate::unit::Rendering;

/// Something that is written in a file, and may set a field.
struct Setting {
    /// The keys that lead to it. `a.b` in a parameter and `/a/b` in a patch are two keys.
    keys: Vec<String>,
    value: Value,
    mark: Mark,
}

/// Moves the places of `objects`, which Helm has made for what is written at `place`.
pub(super) fn move_all(
    rendering: &Rendering,
    place: (&Path, Position),
    objects: Vec<&mut Judged>,
    names: &Names,
) {
    let settings = LazyCell::new(|| settings(rendering, place, names));
    let rendered = LazyCell::new(|| documents(&rendering.source.text));
    let (file, position) = (names.of(place.0), place.1);
    for judged in objects {
        judged.origin.written_at = Some(FilePosition { file: file.clone(), position });
        let Some((_, at)) = judged.origin.read_at else { continue };
        let fields = Vec::from_iter(judged.fields().cloned());
        for (field, mark) in fields.iter().zip(&mut judged.origin.marks) {
            let fits = settings.iter().filter_map(|it| Some((it.fit(&rendered[&at], field)?, it)));
            match fits.max_by_key(|(fit, _)| *fit) {
                Some((_, setting)) => {
                    mark.clone_from(&setting.mark);
                    mark.file.take_if(|own| *own == file);
                }
                // The excerpt stays the rendered one, and must not pass for the file's line.
                None => {
                    mark.marked.location = Location { start: position, end: position };
                    mark.marked.excerpt.is_aligned = false;
                }
            }
        }
    }
}

/// All that is written in the recipe's object, in patches to it, in what it refers to and in values files.
fn settings(rendering: &Rendering, own: (&Path, Position), names: &Names) -> Vec<Setting> {
    let Resolved { declaration, files, recipe, .. } = &rendering.resolved;
    let objects =
        declaration.iter().flat_map(|it| it.reading.references.iter().chain([&it.object]));
    let is_values = |it: &Path| input::is_manifest(it) && !it.iter().any(|it| it == "templates");
    let mut files = Vec::from_iter(files.iter().filter(|file| is_values(file)));
    // Of equally good settings the last one wins, and patches and files of values beat the object.
    files.sort_by_key(|&it| (!it.starts_with(&recipe.directory) || it == own.0, it != own.0));
    let mut settings = Vec::new();
    for file in files {
        let Ok(Source { text, .. }) = input::source(file) else { continue };
        let lines = Vec::from_iter(text.lines());
        let mut walk = Walk { file: names.of(file), lines: &lines, settings: &mut settings };
        for document in yaml::documents(&text).flatten() {
            let (kind, name) = (&document.value["kind"], &document.value["metadata"]["name"]);
            let is_related = own == (file, document.position())
                || objects.clone().any(|it| *kind == it.kind() && *name == it.name());
            if is_related || document.class() != Class::Object {
                walk.visit(&document, path![], &[], 0);
            }
        }
    }
    settings
}

struct Walk<'w> {
    file: String,
    lines: &'w [&'w str],
    settings: &'w mut Vec<Setting>,
}

impl Walk<'_> {
    /// `document` is a whole one, or the YAML in a block of text that starts after the line `offset`.
    fn visit(&mut self, document: &Document<'_>, at: FieldPath, keys: &[String], offset: u32) {
        let Some(value) = at.get_in(&document.value) else { return };
        for index in 0..items(value).count() {
            self.visit(document, at.clone().index(index), keys, offset);
        }
        for (key, child) in entries(value) {
            // A parameter and a JSON patch have the path beside the value.
            let path = text(&value["name"]).or(text(&value["path"])).filter(|_| key == "value");
            let own = path.unwrap_or(key).split(['.', '/']).map(String::from);
            let keys = Vec::from_iter(keys.iter().cloned().chain(own));
            let at = at.clone().key(key);
            let Some(marked) = self.shifted(document.mark(&at), offset) else { continue };
            match child.as_str().filter(|it| it.contains('\n')).map(yaml::single) {
                Some(Ok(inner)) => self.visit(&inner, path![], &keys, marked.location.start.line),
                _ => self.visit(document, at, &keys, offset),
            }
            let mark = Mark { file: Some(self.file.clone()), marked };
            self.settings.push(Setting { keys, value: child.clone(), mark });
        }
    }

    /// The place in the file of a mark in a block, if the block has its lines as they are.
    fn shifted(&self, mut marked: Marked, offset: u32) -> Option<Marked> {
        let Location { start, end } = &mut marked.location;
        if offset > 0 {
            let line = self.lines.get((offset + start.line - 1) as usize)?;
            let before = line.find(&marked.excerpt.text[marked.excerpt.field.clone()])?;
            let (column, width) =
                (line[..before].chars().count() as u32 + 1, end.column - start.column);
            let indentation = " ".repeat(column.saturating_sub(start.column) as usize);
            *start = Position { line: offset + start.line, column };
            *end = Position { column: column + width, ..*start };
            let field = &mut marked.excerpt.field;
            *field = field.start + indentation.len()..field.end + indentation.len();
            marked.excerpt.text.insert_str(0, &indentation);
        }
        Some(marked)
    }
}

impl Setting {
    /// How well it fits a field of a rendered object, if it could have set it.
    fn fit(&self, object: &Value, field: &FieldPath) -> Option<(usize, usize)> {
        let keys = field.iter().rev().filter_map(|step| match step {
            Step::Key(key) => Some(&**key),
            Step::Index(_) => None,
        });
        let shared = keys.zip(self.keys.iter().rev()).take_while(|(a, b)| a == b).count();
        let rendered = field.get_in(object).filter(|_| shared > 0)?;
        let is_same = |one: &Value, other: &Value| {
            one == other || scalar(one).is_some_and(|it| Some(it) == scalar(other))
        };
        let is_set = is_same(rendered, &self.value)
            || items(&self.value).any(|it| is_same(it, rendered))
            || entries(rendered).any(|(_, it)| is_same(it, &self.value));
        // The names of the object and of the container often are keys of the values.
        let holders =
            (0..field.len()).filter_map(|end| FieldPath(field[..end].to_vec()).get_in(object));
        let own_names =
            holders.filter_map(|it| text(&it["name"]).or(text(&it["metadata"]["name"])));
        let words = own_names.flat_map(|name| name.split('-').chain([name]));
        let named = words.filter(|word| self.keys.iter().any(|key| key.eq_ignore_ascii_case(word)));
        (is_set && *field != path!["metadata", "name"]).then(|| (named.count(), shared))
    }
}

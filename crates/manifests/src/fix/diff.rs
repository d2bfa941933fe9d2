//! The change to a file as a unified diff, which shows no line that may hold a secret.
//!
//! Only the new text is rated. An edit loses nothing, so that has all which the removed lines had.

use std::fmt::Write;
use std::ops::Range;
use std::sync::LazyLock;

use picket::quote::printable;
use picket_yaml::{self as yaml, Splice};
use rayon::prelude::*;
use regex::Regex;

use super::FixedFile;

/// The most unchanged lines on each side of a change.
const CONTEXT: usize = 3;

/// A comment with a secret field, an argument or a variable that somebody has turned off.
static TURNED_OFF: LazyLock<Regex> = LazyLock::new(|| {
    let field = r"(value|data|env|secret|passw|token|args|command)\S*\s*[:=]\s*\S";
    Regex::new(&format!(r#"(?i)#.*({field}|[\s"']--?\w|\w=)|#\s*- [^:]*$"#)).expect("it is valid")
});

/// A diff cannot do without this line of the file, which may hold a secret. The first line is 1.
#[derive(Clone, Copy, Debug)]
pub struct SecretLine(pub usize);

/// Some old lines, and the new ones that take their place.
struct Change {
    old: Range<usize>,
    new: Range<usize>,
}

/// Some changes, and the new lines that are shown with them.
struct Hunk {
    lines: Range<usize>,
    changes: Vec<Change>,
}

/// What `git apply` and `patch -p1` take.
pub fn unified(file: &FixedFile) -> Result<String, SecretLine> {
    let [old, new] =
        [&file.source.text, &file.text].map(|it| Vec::from_iter(it.split_inclusive('\n')));
    let mut is_secret = vec![false; new.len()];
    let parts = Vec::from_iter(yaml::parts(&file.text)).into_par_iter();
    let secrets = parts.flat_map_iter(|part| part.secrets()).filter(|bytes| !bytes.is_empty());
    for lines in secrets.map(|it| around(&new, it.start, it.end - 1)).collect::<Vec<_>>() {
        is_secret[lines].fill(true);
    }
    let has_comment = |line: usize| new[line].contains('#');
    let must_be_hidden =
        |&line: &usize| is_secret[line] || has_comment(line) && TURNED_OFF.is_match(new[line]);
    let is_context = |&line: &usize| !is_secret[line] && !has_comment(line);

    let mut hunks: Vec<Hunk> = Vec::new();
    for change in changes(&file.splices, &old, &new) {
        // Git puts a hunk that ends with a change at the end of the file.
        let needed = change.new.start..new.len().min(change.new.end + 1);
        if let Some(line) = needed.clone().find(must_be_hidden) {
            let line = if line < change.new.end { change.old.start } else { change.old.end };
            return Err(SecretLine(line + 1));
        }
        let before = (0..needed.start).rev().take(CONTEXT).take_while(is_context).count();
        let after = (needed.end..new.len()).take(CONTEXT - 1).take_while(is_context).count();
        let lines = needed.start - before..needed.end + after;
        match hunks.last_mut().filter(|last| lines.start <= last.lines.end) {
            Some(last) => {
                last.lines.end = lines.end;
                last.changes.push(change);
            }
            None => hunks.push(Hunk { lines, changes: vec![change] }),
        }
    }
    let name = file.source.name.trim_start_matches("./").trim_start_matches('/');
    // Without the tab, a name would end at its first space.
    let (name, end) = (printable(name, usize::MAX), if name.contains(' ') { "\t" } else { "" });
    let mut text = format!("--- a/{name}{end}\n+++ b/{name}{end}\n");
    hunks.iter().for_each(|hunk| hunk.write(&mut text, &old, &new));
    Ok(text)
}

/// The lines that the splices touch, without those at either end that stay as they are.
fn changes(splices: &[Splice], old: &[&str], new: &[&str]) -> Vec<Change> {
    let (mut changes, mut added, mut removed) = (Vec::<Change>::new(), 0, 0);
    for Splice { range, text } in splices {
        let start = range.start + added - removed;
        (added, removed) = (added + text.len(), removed + range.len());
        let (old, new) =
            (around(old, range.start, range.end), around(new, start, start + text.len()));
        match changes.last_mut().filter(|last| old.start < last.old.end) {
            Some(last) => (last.old.end, last.new.end) = (old.end, new.end),
            None => changes.push(Change { old, new }),
        }
    }
    for Change { old: gone, new: come } in &mut changes {
        (gone.end, come.end) = (gone.end.min(old.len()), come.end.min(new.len()));
        let pairs = old[gone.clone()].iter().rev().zip(new[come.clone()].iter().rev());
        let same = pairs.take_while(|(a, b)| a == b).count();
        (gone.end, come.end) = (gone.end - same, come.end - same);
        let same =
            old[gone.clone()].iter().zip(&new[come.clone()]).take_while(|(a, b)| a == b).count();
        (gone.start, come.start) = (gone.start + same, come.start + same);
    }
    changes.retain(|it| !it.old.is_empty() || !it.new.is_empty());
    changes
}

/// Of the `lines` of a text, those from one byte to another. The text's end may be on a further one.
fn around(lines: &[&str], first: usize, last: usize) -> Range<usize> {
    let end = |line: &str| line.as_ptr().addr() + line.len() - lines[0].as_ptr().addr();
    let line_of = |byte: usize| lines.partition_point(|it| end(it) <= byte && it.ends_with('\n'));
    line_of(first)..line_of(last) + 1
}

impl Hunk {
    fn write(&self, text: &mut String, old: &[&str], new: &[&str]) {
        let (first, last) = (&self.changes[0], &self.changes[self.changes.len() - 1]);
        let (before, after) = (first.new.start - self.lines.start, self.lines.end - last.new.end);
        // For `patch`, less context after a hunk than before it means the end of the file.
        let before = if self.lines.end < new.len() { before.min(after) } else { before };
        let range = |start: usize, end: usize| {
            let length = before + (end - start) + after;
            format!("{},{length}", start - before + usize::from(length > 0))
        };
        let ranges = [range(first.old.start, last.old.end), range(first.new.start, last.new.end)];
        let _ = writeln!(text, "@@ -{} +{} @@", ranges[0], ranges[1]);
        let mut add = |sign: &str, lines: &[&str]| {
            for line in lines {
                let end =
                    if line.ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" };
                text.extend([sign, line, end]);
            }
        };
        let mut next = first.new.start - before;
        for change in &self.changes {
            add(" ", &new[next..change.new.start]);
            add("-", &old[change.old.clone()]);
            add("+", &new[change.new.clone()]);
            next = change.new.end;
        }
        add(" ", &new[next..self.lines.end]);
    }
}

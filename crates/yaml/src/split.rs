//! Cuts a file into pieces that are parsed on their own, as kubectl does: after each JSON value,
//! and at each `---` line.

use crate::json;
use crate::position::{Chunk, Mark};

const BYTE_ORDER_MARK: char = '\u{feff}';

pub(super) fn chunks(text: &str) -> impl Iterator<Item = Chunk<'_>> {
    let (mut rest, mut position, mut is_json) = (text, Mark::START.position, true);
    std::iter::from_fn(move || {
        // Files that were joined keep their marks.
        rest = rest.trim_start_matches(BYTE_ORDER_MARK);
        if rest.is_empty() {
            return None;
        }
        let json_length = if is_json { json::length(rest) } else { None };
        is_json = json_length.is_some();
        let (length, next) = json_length.map_or_else(|| yaml_length(rest), |end| (end, end));
        let start = Mark { position, offset: (text.len() - rest.len()) as u32 };
        let chunk = Chunk { text: &rest[..length], start, is_json, item_of: None };
        position = start.after(&rest[..next]).position;
        rest = &rest[next..];
        Some(chunk)
    })
}

/// Where the first document ends, and where the next one starts.
fn yaml_length(text: &str) -> (usize, usize) {
    for dashes in memchr::memmem::find_iter(text.as_bytes(), "---") {
        let before = text[..dashes].trim_end_matches(BYTE_ORDER_MARK);
        if before.is_empty() || before.ends_with('\n') {
            let rest = text[dashes + 3..].split_inclusive('\n').next().unwrap_or_default();
            if is_blank(rest) {
                return (before.len(), dashes + 3 + rest.len());
            }
        }
    }
    (text.len(), text.len())
}

/// Whether a line holds at most a comment. For libyaml a comment also ends at a bare CR or one of
/// Unicode's line breaks, and what follows that must not be dropped with it.
pub(super) fn is_blank(line: &str) -> bool {
    let line = line.trim();
    line.is_empty()
        || line.starts_with('#') && !line.contains(['\r', '\u{85}', '\u{2028}', '\u{2029}'])
}

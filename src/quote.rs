//! Puts other people's text into messages: bounded, and with nothing that a terminal would obey.

use std::fmt::Write;

const ELLIPSIS: &str = "...";

/// `text` with unprintable characters escaped, in at most `limit` bytes.
pub fn printable(text: &str, limit: usize) -> String {
    if text.len() <= limit && text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.to_owned();
    }
    let mut out = String::new();
    // Each character takes at least one byte, so any further ones would be cut off.
    for character in text.chars().take(limit.saturating_add(1)) {
        push_escaped(&mut out, character);
    }
    shortened(out, limit)
}

/// `text`, cut to `limit` bytes if it is longer, with a mark at the cut.
pub(crate) fn shortened(mut text: String, limit: usize) -> String {
    if text.len() > limit {
        text.truncate(text.floor_char_boundary(limit.saturating_sub(ELLIPSIS.len())));
        text.push_str(ELLIPSIS);
    }
    text
}

/// Quotes as Go's `%q` does, since Kubernetes' messages are made with it.
pub(crate) fn go_quoted(text: &str) -> String {
    let mut out = String::from('"');
    for character in text.chars() {
        if matches!(character, '"' | '\\') {
            out.push('\\');
        }
        push_escaped(&mut out, character);
    }
    out.push('"');
    out
}

fn push_escaped(out: &mut String, character: char) {
    let code = u32::from(character);
    // Writing to a string cannot fail.
    let _ = match character {
        ' '..='~' => out.write_char(character),
        '\x07'..='\r' => write!(out, "\\{}", char::from(b"abtnvfr"[code as usize - 7])),
        '\0'..='\x7f' => write!(out, "\\x{code:02x}"),
        _ if is_printable(character) => out.write_char(character),
        '\0'..='\u{ffff}' => write!(out, "\\u{code:04x}"),
        _ => write!(out, "\\U{code:08x}"),
    };
}

/// Unicode categories L, M, N, P and S. `escape_debug` leaves just those alone, except for a mark
/// at the start of a string: hence the letter in front.
fn is_printable(character: char) -> bool {
    String::from_iter(['a', character]).escape_debug().nth(1) == Some(character)
}

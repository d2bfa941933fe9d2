//! What a scalar means to kubectl: mostly YAML 1.1, so `yes` is true and `0644` is 420.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Number;

use crate::node::Content;

const CORE_TAGS: &str = "tag:yaml.org,2002:";

pub(super) fn resolve<'t>(
    text: Cow<'t, str>,
    is_plain: bool,
    tag: Option<&str>,
) -> Result<Content<'t>, &'static str> {
    let Some(tag) = tag else {
        return if is_plain { plain(text) } else { Ok(Content::Text(text)) };
    };
    match tag.strip_prefix(CORE_TAGS) {
        Some("binary") => binary(&text),
        Some(name @ ("null" | "bool" | "int" | "float")) => match (name, plain(text)?) {
            ("null", content @ Content::Null)
            | ("bool", content @ Content::Bool(_))
            | ("int" | "float", content @ Content::Number(_)) => Ok(content),
            _ => Err("the value does not fit its tag"),
        },
        _ => Ok(Content::Text(text)),
    }
}

/// The tag `!` leaves the meaning to the reader, so to kubectl `! "<<"` is a merge key too.
pub(super) fn is_merge_key(text: &str, is_plain: bool, tag: Option<&str>) -> bool {
    text == "<<"
        && tag.map_or(is_plain, |tag| tag == "!" || tag.strip_prefix(CORE_TAGS) == Some("merge"))
}

fn plain(text: Cow<'_, str>) -> Result<Content<'_>, &'static str> {
    Ok(match &*text {
        "" | "~" | "null" | "Null" | "NULL" => Content::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            Content::Bool(true)
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Content::Bool(false)
        }
        word if word.starts_with(|first| matches!(first, '0'..='9' | '+' | '-' | '.')) => {
            number(word)?.map_or(Content::Text(text), Content::Number)
        }
        _ => Content::Text(text),
    })
}

fn number(word: &str) -> Result<Option<Number>, &'static str> {
    // Underscores may stand anywhere, except that after a leading point they must part digits.
    if word.starts_with('.') && word.split('_').any(|part| matches!(part, "" | ".")) {
        return Ok(None);
    }
    let word = word.replace('_', "");
    let unsigned = word.strip_prefix(['+', '-']).unwrap_or(&word);
    if matches!(unsigned, ".inf" | ".Inf" | ".INF") || matches!(&*word, ".nan" | ".NaN" | ".NAN") {
        return Err("JSON has no infinity or NaN: put the value in quotes");
    }
    Ok(integer(unsigned, word.starts_with('-')).or_else(|| float(&word)))
}

fn integer(unsigned: &str, is_negative: bool) -> Option<Number> {
    let (digits, radix) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&unsigned[2..], 16),
        [b'0', b'o' | b'O', ..] => (&unsigned[2..], 8),
        [b'0', b'b' | b'B', ..] => (&unsigned[2..], 2),
        [b'0', ..] => (unsigned, 8),
        _ => (unsigned, 10),
    };
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = i128::from(u64::from_str_radix(digits, radix).ok()?);
    Number::from_i128(if is_negative { -magnitude } else { magnitude })
}

/// Go writes a whole float without its point, so `1.0` reaches the server as the integer 1.
fn float(word: &str) -> Option<Number> {
    let value: f64 = word.parse().ok()?;
    let is_integer = value.fract() == 0.0 && value.abs() < i64::MAX as f64;
    if is_integer { Some((value as i64).into()) } else { Number::from_f64(value) }
}

fn binary(text: &str) -> Result<Content<'static>, &'static str> {
    let bytes = BASE64_STANDARD.decode(text.replace(['\r', '\n'], ""));
    let bytes = bytes.map_err(|_| "a !!binary value must be base64")?;
    Ok(Content::Text(String::from_utf8_lossy(&bytes).into_owned().into()))
}

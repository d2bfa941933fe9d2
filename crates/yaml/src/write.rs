//! Writes YAML that kubectl and Helm read back as the same value.

use serde::Serialize;
use serde_saphyr::{FlowSeq, ser_options, to_string_with_options};

const HAS_FORM: &str = "the value has a form in YAML";

/// The YAML of `value`, in block style and with its fields in their order.
///
/// ```
/// let value = serde_json::json!({"add": ["CHOWN"], "mode": "0644"});
/// assert_eq!(picket_yaml::to_string(&value), "add:\n  - CHOWN\nmode: \"0644\"\n");
/// ```
pub fn to_string(value: &impl Serialize) -> String {
    // A long line stays one line, so that it can be searched for.
    let options = ser_options! { compact_list_indent: false, folded_wrap_chars: usize::MAX };
    to_string_with_options(value, options).expect(HAS_FORM)
}

/// As [`to_string`], but on one line in flow style, and without a line break.
///
/// ```
/// let value = serde_json::json!({"add": ["CHOWN", "a,b"]});
/// assert_eq!(picket_yaml::to_flow(&value), r#"{add: [CHOWN, "a,b"]}"#);
/// ```
pub fn to_flow(value: &impl Serialize) -> String {
    // Within a list, even a single string is quoted as brackets and braces need it.
    let write = |quote_all: bool| {
        to_string_with_options(&FlowSeq([value]), ser_options! { quote_all: quote_all })
            .expect(HAS_FORM)
    };
    // There, kubectl also ends a word at a question mark, which the library leaves unquoted. It
    // still does so in the key of a map, but no key of Picket's has one.
    let list = Some(write(false)).filter(|list| !list.contains('?')).unwrap_or_else(|| write(true));
    list[1..list.trim_end().len() - 1].to_owned()
}

//! Writes a value in one of the many ways in which people write YAML.

use fastrand::Rng;
use serde_json::Value;

/// The comments are numbered, and each starts with `# note`.
pub fn write(value: &Value, rng: &mut Rng) -> String {
    let text = match rng.u8(..10) {
        0 => value.to_string(),
        1 => format!("{value:#}\n"),
        _ => {
            let (step, dash_indent) = (rng.usize(1..5), rng.usize(..3));
            let mut writer = Writer { rng, step, dash_indent, anchors: Vec::new(), notes: 0 };
            format!("---{}\n", writer.block(value, 0))
        }
    };
    let text = if rng.u8(..4) == 0 { text.trim_end() } else { &text };
    let text = if rng.u8(..4) == 0 { text.replace('\n', "\r\n") } else { text.to_owned() };
    if rng.u8(..8) == 0 { format!("\u{feff}{text}") } else { text }
}

struct Writer<'w> {
    rng: &'w mut Rng,
    step: usize,
    dash_indent: usize,
    anchors: Vec<&'w Value>,
    notes: usize,
}

impl<'w> Writer<'w> {
    fn comment(&mut self) -> String {
        self.notes += 1;
        if self.rng.u8(..6) == 0 {
            format!("  # note {}: a, [b]", self.notes)
        } else {
            String::new()
        }
    }

    /// A line break, and now and then an empty line or a comment.
    fn line(&mut self, indent: usize) -> String {
        let between =
            if self.rng.u8(..5) == 0 { format!("\n{}", self.comment()) } else { String::new() };
        format!("{between}\n{:indent$}", "")
    }

    /// The lines of a map or a list, each after its line break.
    fn block(&mut self, value: &'w Value, indent: usize) -> String {
        let mut entries = Vec::from_iter(value.as_object().into_iter().flatten());
        self.rng.shuffle(&mut entries);
        let mut text = String::new();
        for (key, value) in entries {
            let deeper = indent + if value.is_array() { self.dash_indent } else { self.step };
            text += &format!("{}{}:", self.line(indent), self.word(key));
            if key == "securityContext" && self.rng.bool() {
                if let Some(index) = self.anchors.iter().position(|&anchor| anchor == value) {
                    text += &format!(" *a{index}{}", self.comment());
                    continue;
                }
                text += &format!(" &a{}", self.anchors.len());
                self.anchors.push(value);
            }
            text += &self.value(value, deeper);
        }
        for item in value.as_array().into_iter().flatten() {
            let (line, rest) = (self.line(indent), self.value(item, indent + 2));
            // A map usually starts on the line of its dash.
            let first = rest
                .strip_prefix(&format!("\n{:1$}", "", indent + 2))
                .filter(|it| !it.starts_with([' ', '#']));
            text += &first.map_or(format!("{line}-{rest}"), |rest| format!("{line}- {rest}"));
        }
        text
    }

    fn value(&mut self, value: &'w Value, indent: usize) -> String {
        let has_children =
            value.get(0).is_some() || value.as_object().is_some_and(|it| !it.is_empty());
        let inline = match value {
            _ if has_children && self.rng.u8(..4) > 0 => {
                return self.comment() + &self.block(value, indent);
            }
            Value::Null if self.rng.bool() => String::new(),
            _ => format!(" {}", self.flow(value, indent + 2)),
        };
        inline + &self.comment()
    }

    fn flow(&mut self, value: &Value, indent: usize) -> String {
        let (brackets, children): (_, Vec<_>) = match value {
            Value::String(text) => return self.word(text),
            Value::Array(items) => {
                (['[', ']'], items.iter().map(|it| self.flow(it, indent)).collect())
            }
            Value::Object(map) => {
                let entry = |(key, it): (&String, _)| {
                    format!("{}: {}", self.word(key), self.flow(it, indent))
                };
                (['{', '}'], map.iter().map(entry).collect())
            }
            _ => return value.to_string(),
        };
        let inner = if self.rng.u8(..4) > 0 {
            children.join(", ")
        } else {
            let lines =
                children.iter().map(|it| format!("\n{:indent$}{it},{}", "", self.comment()));
            format!("{}\n{:indent$}", lines.collect::<String>(), "")
        };
        format!("{}{inner}{}", brackets[0], brackets[1])
    }

    fn word(&mut self, text: &str) -> String {
        match self.rng.u8(..10) {
            0 => Value::from(text).to_string(),
            1 if text.chars().all(char::is_alphanumeric) => format!("'{text}'"),
            _ => picket_yaml::to_flow(&text),
        }
    }
}

//! Suggested exceptions, as YAML to paste into a policy's settings.

use std::io::{self, Write};

use picket::pod_security::{Control, Place, Suggestion};
use picket_check::{Note, NoteKind, SuggestedException, Suggestions};
use serde::Serialize;
use serde_saphyr::{DoubleQuoted, FlowSeq};

use super::wording::{self, safe};

#[derive(Serialize)]
struct Settings<'s> {
    exceptions: Vec<Entry<'s>>,
}

/// An exception with each list on one line.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'s> {
    control: Control,
    #[serde(skip_serializing_if = "is_empty")]
    namespaces: Texts<'s>,
    #[serde(skip_serializing_if = "is_empty")]
    images: Texts<'s>,
    #[serde(skip_serializing_if = "is_empty")]
    containers: Texts<'s>,
    applies_to: FlowSeq<&'s [Place]>,
    fields: FlowSeq<&'s [String]>,
    #[serde(skip_serializing_if = "is_empty")]
    values: Texts<'s>,
    reason: &'s str,
}

/// Always in quotes, because kubectl takes fewer plain words in a list than YAML 1.2 does.
type Texts<'s> = FlowSeq<Vec<Option<DoubleQuoted<&'s String>>>>;

fn texts<'s>(texts: impl Iterator<Item = Option<&'s String>>) -> Texts<'s> {
    FlowSeq(texts.map(|text| text.map(DoubleQuoted)).collect())
}

fn is_empty(list: &Texts<'_>) -> bool {
    list.0.is_empty()
}

fn entry(SuggestedException { scope, reason }: &SuggestedException) -> Entry<'_> {
    let Suggestion { control, namespaces, images, containers, applies_to, fields, values } = scope;
    Entry {
        control: *control,
        namespaces: texts(namespaces.iter().map(Some)),
        images: texts(images.iter().map(Some)),
        containers: texts(containers.iter().map(Some)),
        applies_to: FlowSeq(applies_to),
        fields: FlowSeq(fields),
        values: texts(values.iter().map(Option::as_ref)),
        reason,
    }
}

/// One document for each policy.
pub fn write(out: &mut impl Write, all: &[Suggestions], notes: &[Note]) -> io::Result<()> {
    let missing: Vec<_> = notes.iter().filter(|it| it.kind == NoteKind::NoException).collect();
    for note in &missing {
        writeln!(out, "# No exception is suggested where {}.", wording::note(note))?;
    }
    if all.is_empty() && missing.is_empty() {
        return writeln!(out, "# No finding needs an exception.");
    }
    for (index, Suggestions { policy, exceptions }) in all.iter().enumerate() {
        let settings = Settings { exceptions: exceptions.iter().map(entry).collect() };
        let yaml = serde_saphyr::to_string(&settings).map_err(io::Error::other)?;
        let separator = if index == 0 { "" } else { "---\n" };
        write!(out, "{separator}# Add to the settings of {}.\n{yaml}", safe(policy))?;
    }
    Ok(())
}

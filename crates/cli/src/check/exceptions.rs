//! Suggested exceptions, as YAML to paste into a policy's settings.

use std::io::{self, Write};

use picket::pod_security::{Control, Place, Suggestion};
use picket_check::{SuggestedException, Suggestions};
use serde::Serialize;
use serde_saphyr::FlowSeq;

use super::wording::safe;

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
    namespaces: FlowSeq<&'s [String]>,
    #[serde(skip_serializing_if = "is_empty")]
    images: FlowSeq<&'s [String]>,
    #[serde(skip_serializing_if = "is_empty")]
    containers: FlowSeq<&'s [String]>,
    applies_to: FlowSeq<&'s [Place]>,
    fields: FlowSeq<&'s [String]>,
    #[serde(skip_serializing_if = "is_empty")]
    values: FlowSeq<&'s [Option<String>]>,
    reason: &'s str,
}

fn is_empty<T>(list: &FlowSeq<&[T]>) -> bool {
    list.0.is_empty()
}

fn entry(SuggestedException { scope, reason }: &SuggestedException) -> Entry<'_> {
    let Suggestion { control, namespaces, images, containers, applies_to, fields, values } = scope;
    Entry {
        control: *control,
        namespaces: FlowSeq(namespaces),
        images: FlowSeq(images),
        containers: FlowSeq(containers),
        applies_to: FlowSeq(applies_to),
        fields: FlowSeq(fields),
        values: FlowSeq(values),
        reason,
    }
}

/// One document for each policy.
pub fn write(out: &mut impl Write, all: &[Suggestions]) -> io::Result<()> {
    if all.is_empty() {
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

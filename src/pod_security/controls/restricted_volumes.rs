//! Restricted: every volume has one of nine safe sources. One is enough, whatever else it has.

use super::check::{Check, Checker, Control, Field, Owner, Value};
use super::host_path_volumes::{self, report_host_path};
use crate::pod_security::volume::{RESTRICTED_VOLUME_SOURCES, with_restricted_sources};

const UNKNOWN: &str = "unknown";

macro_rules! fields {
    ($($source:literal)+) => {
        &[
            $(&source(concat!("volumes.", $source), &[$source]),)+
            &source("volumes", &[UNKNOWN]),
            &host_path_volumes::FIELD,
        ]
    };
}

/// Starts with one field for each of [`RESTRICTED_VOLUME_SOURCES`], then the one for any other source.
static FIELDS: &[&Field] = with_restricted_sources!(fields);

pub(super) static CHECK: Check = Check::restricted(FIELDS, find);

const fn source(name: &'static str, value: &'static [&'static str]) -> Field {
    let remedy = "use a persistentVolumeClaim or another allowed volume type";
    Field::new(Control::RestrictedVolumes, Owner::Pod, name, remedy).in_list("volumes").only(value)
}

fn find(checker: &mut Checker<'_>) {
    for (index, volume) in checker.spec.volumes.iter().enumerate() {
        if volume.has_safe_source {
            continue;
        }
        if volume.host_path.is_some() {
            report_host_path(checker, index, volume);
            continue;
        }
        let rank = volume.restricted_source.unwrap_or(RESTRICTED_VOLUME_SOURCES.len());
        let source = RESTRICTED_VOLUME_SOURCES.get(rank).unwrap_or(&UNKNOWN);
        let violation = checker.report(FIELDS[rank], None, Value::Text(source));
        (violation.index, violation.volume_or_annotation) = (index, &volume.name);
    }
}

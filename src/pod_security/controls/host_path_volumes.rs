//! Baseline: no volume is a path on the node. At restricted, `restrictedVolumes` reports these.

use super::check::{Check, Checker, Control, Field, Owner, Value};
use crate::pod_security::volume::Volume;

pub(super) static FIELD: Field = Field::new(
    Control::HostPathVolumes,
    Owner::Pod,
    "volumes.hostPath.path",
    "use an emptyDir or a persistentVolumeClaim instead",
)
.in_list("volumes");

pub(super) static CHECK: Check = Check::baseline(&[&FIELD], find).replaced_since(0);

fn find(checker: &mut Checker<'_>) {
    for (index, volume) in checker.spec.volumes.iter().enumerate() {
        report_host_path(checker, index, volume);
    }
}

pub(super) fn report_host_path<'p>(
    checker: &mut Checker<'p>,
    index: usize,
    volume: &'p Volume<'p>,
) {
    if let Some(host_path) = &volume.host_path {
        let violation = checker.report(&FIELD, None, Value::Text(&host_path.path));
        (violation.index, violation.volume_or_annotation) = (index, &volume.name);
    }
}

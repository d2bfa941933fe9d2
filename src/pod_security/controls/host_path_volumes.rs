//! Baseline: no volume is a path on the node. At restricted, `restrictedVolumes` reports these.

use super::check::{Check, Control, Field, Owner, Reason, Scan, Value};
use crate::pod_security::volume::Volume;

pub(super) static FIELD: Field = Field::new(
    Control::HostPathVolumes,
    Owner::Pod,
    "volumes.hostPath.path",
    "use an emptyDir or a persistentVolumeClaim instead",
)
.in_list("volumes");

pub(super) static CHECK: Check =
    Check::baseline(Reason::HostPathVolumes, &[&FIELD], find).replaced_since(0);

fn find(scan: &mut Scan<'_, '_>) {
    for (index, volume) in scan.spec.volumes.iter().enumerate() {
        report_host_path(scan, index, volume);
    }
}

pub(super) fn report_host_path<'p>(scan: &mut Scan<'_, 'p>, index: usize, volume: &'p Volume<'p>) {
    if let Some(host_path) = &volume.host_path {
        let violation = scan.report(&FIELD, None, Value::Text(&host_path.path));
        (violation.index, violation.item) = (index, &volume.name);
    }
}

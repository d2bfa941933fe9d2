//! Baseline, from v1.34: probes and lifecycle hooks do not send the kubelet to another host.

use super::check::{Check, Checker, Control, Field, Owner, Value};

/// For each handler in turn, its `httpGet` and its `tcpSocket`.
static FIELDS: [&Field; 10] = [
    &host("livenessProbe.httpGet.host"),
    &host("livenessProbe.tcpSocket.host"),
    &host("readinessProbe.httpGet.host"),
    &host("readinessProbe.tcpSocket.host"),
    &host("startupProbe.httpGet.host"),
    &host("startupProbe.tcpSocket.host"),
    &host("lifecycle.postStart.httpGet.host"),
    &host("lifecycle.postStart.tcpSocket.host"),
    &host("lifecycle.preStop.httpGet.host"),
    &host("lifecycle.preStop.tcpSocket.host"),
];

pub(super) static CHECK: Check = Check::baseline(&FIELDS, find).since(34);

const fn host(name: &'static str) -> Field {
    let remedy = "remove it; the pod's own address is the default";
    Field::new(Control::HostProbesAndHostLifecycle, Owner::Container, name, remedy)
}

fn find(checker: &mut Checker<'_>) {
    for container in checker.spec.all_containers() {
        let spec = container.spec;
        let lifecycle = spec.lifecycle.as_deref();
        let handlers = [
            spec.liveness_probe.as_ref(),
            spec.readiness_probe.as_ref(),
            spec.startup_probe.as_ref(),
            lifecycle.and_then(|lifecycle| lifecycle.post_start.as_ref()),
            lifecycle.and_then(|lifecycle| lifecycle.pre_stop.as_ref()),
        ];
        for (handler, fields) in handlers.into_iter().zip(FIELDS.chunks(2)) {
            let Some(handler) = handler else { continue };
            for (endpoint, field) in
                [&handler.http_get, &handler.tcp_socket].into_iter().zip(fields)
            {
                if let Some(endpoint) = endpoint.as_ref().filter(|to| !to.host.is_empty()) {
                    checker.report(field, Some(container), Value::Text(&endpoint.host));
                }
            }
        }
    }
}

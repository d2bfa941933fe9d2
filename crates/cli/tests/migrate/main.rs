//! `picket import` and `picket apply`, run as users run them.

mod admission_config;
mod apply;
mod apply_kubewarden;
mod chart;
mod guards;
mod import_input;
mod import_kyverno;
mod import_pod_security;
mod import_vap;
mod kyverno_cli;
mod kyverno_pods;
mod parity;
mod support;
mod third_party;

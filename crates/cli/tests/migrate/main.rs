//! `picket import` and `picket apply`, run as users run them.

mod admission_config;
mod apply;
mod apply_kubewarden;
mod chart;
mod guards;
mod import_foreign;
mod import_input;
mod import_kyverno;
mod import_pod_security;
mod import_validating_policy;
mod import_vap;
mod kyverno;
mod kyverno_cli;
mod kyverno_pods;
mod outage;
mod parity;
mod stock;
mod support;
mod third_party;

//! The pod-security module.

picket::export_policy!(picket::PodSecurity);

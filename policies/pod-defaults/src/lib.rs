//! The pod-defaults module.

picket::export_policy!(picket::PodDefaults);

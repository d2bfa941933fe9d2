//! The ca-hint module.

picket::export_policy!(picket::CaHint);

//! The delete-guard module.

picket::export_policy!(picket::DeleteGuard);

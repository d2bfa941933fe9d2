//! The singleton-name module.

picket::export_policy!(picket::SingletonName);

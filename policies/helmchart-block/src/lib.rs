//! The helmchart-block module.

picket::export_policy!(picket::HelmChartBlock);

//! The controller against a real API server, installed by the chart and under its service account.

mod chart;
mod copies;
mod fixture;
mod overlap;
mod running;
mod source;
mod throttling;
mod whole_way;

//! The Helm chart: what it renders, and what that does on a real API server.

mod admission;
mod conditions;
mod fixture;
mod lifecycle;
mod outage;
mod problems;
mod render;
mod schema;

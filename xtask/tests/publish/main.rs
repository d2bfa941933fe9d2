//! `make publish` and `make artifacthub`, against registries on loopback.

mod artifacthub;
mod fixture;
mod private;
mod push;

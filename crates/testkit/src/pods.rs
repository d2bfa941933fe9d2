//! Seeded, varied pods.

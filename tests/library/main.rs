//! The library's integration tests, in one binary.

mod boosted;
mod dataset;
mod features;

//! The crate's integration tests. They reach no address but the servers that they start.
#![cfg(feature = "cli")]

mod catalogue;
mod decode;
mod download;
mod fixture;
mod import;
mod server;

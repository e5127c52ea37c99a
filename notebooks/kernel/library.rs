//! sublearn's release build as one shared library, so that all cells use one copy of it.

pub use library::*;

//! The subcommands, one a file.

mod accept;
mod check;
mod list;
mod report;
mod run;

pub use accept::accept;
pub use check::check;
pub use list::list;
pub use report::report;
pub use run::run;

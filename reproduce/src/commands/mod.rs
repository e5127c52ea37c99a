//! The subcommands.

mod accept;
mod check;
mod compare;
mod list;
mod predict;
mod publish;
mod report;
mod run;

pub use accept::accept;
pub use check::check;
pub use compare::compare;
pub use list::list;
pub use predict::{export, predict};
pub use publish::publish;
pub use report::report;
pub use run::run;

//! Regenerates the tables and figures of the SLM/SP and LSOP papers. `docs/reproduce.md` is the manual.

mod archive;
mod budget;
mod catalogue;
mod cell;
mod cli;
mod commands;
mod config;
mod escape;
mod files;
mod gate;
mod layers;
mod machine;
mod mistakes;
mod plan;
mod profile;
mod queue;
mod recipe;
mod record;
mod report;
mod reported;
mod runner;
mod selection;
mod selector;
mod sheet;
mod slurm;
mod summary;
mod terminal;
mod timing;
mod units;
mod verdict;

use std::process::ExitCode;

use clap::Parser;

use catalogue::Catalogue;
use cli::{Cli, Command, RunArgs};

fn main() -> ExitCode {
    let Err(error) = execute(Cli::parse()) else {
        return ExitCode::SUCCESS;
    };
    terminal::note(format_args!("error: {error:#}"));
    // As shells report an interruption.
    if matches!(error.downcast_ref(), Some(sublearn::Error::Interrupted)) {
        ExitCode::from(130)
    } else {
        ExitCode::FAILURE
    }
}

fn execute(Cli { command, folders }: Cli) -> anyhow::Result<()> {
    let catalogue = &Catalogue::load(folders.cells.as_deref())?;
    match command.unwrap_or_else(|| Command::Run(RunArgs::offline("demo"))) {
        Command::Run(arguments) => commands::run(catalogue, &folders, &arguments),
        Command::Compare(arguments) => commands::compare(&folders, arguments),
        Command::Predict { model, path } => commands::predict(&model, &path),
        Command::Export { model, onnx } => commands::export(&model, &onnx),
        Command::List => commands::list(catalogue, &folders),
        Command::Report => commands::report(catalogue, &folders, |_| true),
        Command::Check { selectors } => commands::check(catalogue, &folders, &selectors),
        Command::Publish { check } => commands::publish(catalogue, &folders, check),
        Command::Accept { selectors } => commands::accept(catalogue, &folders, &selectors),
    }
}

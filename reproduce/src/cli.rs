//! The command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Parser, Subcommand};
use sublearn::Device;

use crate::archive::Archive;
use crate::budget::Budget;
use crate::catalogue::Catalogue;
use crate::selector::Selector;

/// Regenerate the tables and figures of the SLM/SP and LSOP papers.
///
/// With no command, runs the demo: a reduced run on a bundled sample, with no download.
#[derive(Parser)]
#[command(version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub folders: Folders,
}

#[derive(Args)]
#[command(next_help_heading = "Folders")]
pub struct Folders {
    /// The results folder
    #[arg(long, global = true, value_name = "DIR", default_value = "results")]
    pub out: PathBuf,
    /// Read tables and recipes from DIR, not from the built-in copy of reproduce/cells
    #[arg(long, global = true, value_name = "DIR")]
    pub cells: Option<PathBuf>,
    /// Keep accepted results in DIR, not in reproduce/reference and its built-in copy
    #[arg(long, global = true, value_name = "DIR")]
    pub reference: Option<PathBuf>,
}

impl Folders {
    pub fn archive(&self, catalogue: &Catalogue) -> Result<Archive> {
        Archive::load(catalogue, &self.out, self.reference.as_deref())
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Train and score cells, and write the report
    Run(RunArgs),
    /// Show every cell, its state and its estimated cost here
    List,
    /// Redraw the report with no training; cells not run here come from the accepted results
    Report,
    /// Compare with the papers and the accepted results, and fail on a regression
    Check {
        /// Cells that must have a result [default: those that `run` was asked for here]
        #[arg(value_name = "SELECTOR")]
        selectors: Vec<Selector>,
    },
    /// Copy finished runs' records into the accepted results
    Accept {
        /// TABLE[/SETTING[/METHOD]], with * as a wildcard [default: all of the papers' tables]
        #[arg(value_name = "SELECTOR")]
        selectors: Vec<Selector>,
    },
    /// Fill the tables and pictures of README.md and docs/findings.md from the accepted results
    Publish {
        /// Write nothing, and fail if a page is out of date
        #[arg(long)]
        check: bool,
    },
    /// Try the papers' methods on your own images or table
    Compare(CompareArgs),
    /// Print a saved model's predictions as CSV: item,label,probability
    Predict {
        /// A .safetensors file from `compare` or `run`
        model: PathBuf,
        /// An image, a folder tree, a table or an array
        path: PathBuf,
    },
    /// Convert a saved model to ONNX
    Export {
        /// A .safetensors file from `compare` or `run`
        model: PathBuf,
        /// The .onnx file to write
        onnx: PathBuf,
    },
}

#[derive(Args)]
pub struct CompareArgs {
    /// A folder of images with a folder for each class, or a CSV, TSV, .npy, .npz or IDX file
    pub path: PathBuf,
    /// The test set [default: PATH's own, or else a random fifth of each class]
    #[arg(long, value_name = "PATH")]
    pub test: Option<PathBuf>,
    /// A table's label column [default: label, class or target], or an array's file of labels
    #[arg(long, value_name = "COLUMN")]
    pub label: Option<String>,
    /// For images: lenet5, gl1, gl2, gl3, slab, lsop, sublearn-gl, sublearn-slab. For tables: slm, slm-forest, slm-boost, slm-sp, lsop [default: all]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub methods: Vec<String>,
    #[command(flatten)]
    pub compute: Compute,
}

#[derive(Args)]
pub struct Compute {
    /// How much compute a run may use
    #[arg(long, default_value = "quick")]
    pub budget: Budget,
    /// Runs of each cell, with consecutive seeds
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u64).range(1..=10_000))]
    pub seeds: u64,
    /// The first seed
    #[arg(long, value_name = "N", default_value = "0")]
    pub seed: u64,
    /// Where networks and soft trees are trained: cpu, cuda, avx2, flex or ndarray
    #[arg(long, default_value = "cpu")]
    pub device: Device,
    /// [default: all cores]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
}

#[derive(Parser)]
pub struct RunArgs {
    /// TABLE[/SETTING[/METHOD]], with * as a wildcard [default: all of the papers' tables]
    #[arg(value_name = "SELECTOR")]
    pub selectors: Vec<Selector>,
    #[command(flatten)]
    pub compute: Compute,
    /// The data folder [default: $SUBLEARN_DATA, or sublearn in your cache folder]
    #[arg(long, value_name = "DIR")]
    pub data: Option<PathBuf>,
    /// Never download
    #[arg(long)]
    pub offline: bool,
    /// Download from URL/NAME/FILE and from nowhere else
    #[arg(long, value_name = "URL")]
    pub mirror: Option<String>,
    /// Show the plan, and the recipe if there is only one, and stop
    #[arg(long)]
    pub dry_run: bool,
    /// An ablation: change the recipe, and add a row of its own. KEY may be any unique end of a key
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub changes: Vec<String>,
    /// For tuning: score held-out training images, and never open the test set
    #[arg(long)]
    pub validation: bool,
    /// The work between two checkpoints
    #[arg(long, value_name = "SECONDS", default_value = "40")]
    pub checkpoint_seconds: f32,
    /// The most cached features; the least recently used go first
    #[arg(long, value_name = "GB", default_value = "10")]
    pub cache_gb: f32,
    /// Submit the runs that have no result as a Slurm job array, wait, and merge
    #[arg(long)]
    pub slurm: bool,
    /// Options for sbatch
    #[arg(last = true, requires = "slurm", value_name = "SBATCH_OPTION")]
    pub sbatch: Vec<String>,
}

impl RunArgs {
    pub fn offline(selector: &str) -> Self {
        Self::parse_from(["run", selector, "--offline"])
    }
}

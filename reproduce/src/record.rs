//! What one run leaves behind.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sublearn::{Cost, History, Outline};

use crate::budget::Budget;
use crate::cell::Cell;
use crate::config::Config;
use crate::files::digest;
use crate::machine::Machine;
use crate::mistakes::Mistakes;

/// The field that holds the SHA-256 of all others.
const CHECKSUM: &str = "sha256";

/// One cell at one budget and seed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub cell: Cell,
    pub budget: Budget,
    pub seed: u64,
    pub experiment: Experiment,
    pub departures: Vec<String>,
    /// Whether another model stood in for the paper's.
    pub substitute: bool,
    pub machine: Machine,
    /// When the run ended, in RFC 3339 and UTC.
    pub date: String,
    #[serde(flatten)]
    pub outcome: Outcome,
}

/// All that decides a run's result, apart from its seed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Experiment {
    pub config: Config,
    pub scored_on: Scoring,
    pub data_hash: String,
    pub code_version: String,
    pub device: String,
}

impl Experiment {
    /// A short name that no other experiment has.
    pub fn key(&self) -> String {
        digest([serde_json::json!(self).to_string()])[..16].into()
    }
}

/// The images that a run is scored on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scoring {
    Test,
    /// Training images that no step of the fit sees.
    Validation,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Finished(Box<Measurement>),
    /// With the cause.
    Failed(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Measurement {
    /// In percent.
    pub accuracy: f64,
    pub train_images: usize,
    pub scored_images: usize,
    /// Features, training and scoring. Cached features count with the time that they first took.
    pub seconds: f64,
    pub feature_seconds: f64,
    pub features_cached: bool,
    pub cost: Cost,
    pub classes: Vec<String>,
    pub history: Option<History>,
    pub tree: Option<Outline>,
    /// The scored samples that have an exact copy among the training samples.
    pub overlap: usize,
    /// Kept only for a user's own data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mistakes: Option<Mistakes>,
}

impl Record {
    pub fn measurement(&self) -> Option<&Measurement> {
        match &self.outcome {
            Outcome::Finished(measurement) => Some(measurement),
            Outcome::Failed(_) => None,
        }
    }

    pub fn failure(&self) -> Option<&str> {
        match &self.outcome {
            Outcome::Finished(_) => None,
            Outcome::Failed(cause) => Some(cause),
        }
    }

    /// The record's place in a folder of records, once it has finished.
    pub fn path(&self) -> PathBuf {
        path(&self.cell, self.budget, self.seed)
    }

    pub fn parse(text: &str) -> Result<Self> {
        let mut value: Value = text.parse()?;
        let sum = value
            .as_object_mut()
            .and_then(|fields| fields.remove(CHECKSUM));
        ensure!(
            sum.is_none_or(|sum| sum == digest([value.to_string()])),
            "its contents do not match its checksum"
        );
        Ok(Self::deserialize(value)?)
    }

    /// JSON with a line for each field and subfield, which is both small and easy to compare.
    pub fn to_json(&self) -> Result<String> {
        // Through text, so that an `f32` keeps its short form.
        let mut value: Value = serde_json::to_string(self)?.parse()?;
        value[CHECKSUM] = digest([value.to_string()]).into();
        Ok(lay_out(&value, 0) + "\n")
    }
}

/// Each budget and seed has its own file, so that none replaces another.
pub fn path(cell: &Cell, budget: Budget, seed: u64) -> PathBuf {
    cell.folder().join(format!("{budget}-seed{seed}.json"))
}

fn lay_out(value: &Value, depth: usize) -> String {
    let Some(fields) = value.as_object().filter(|_| depth < 2) else {
        return value.to_string();
    };
    let indent = "  ".repeat(depth);
    let lines: Vec<_> = fields
        .iter()
        .map(|(name, field)| format!("{indent}  \"{name}\": {}", lay_out(field, depth + 1)))
        .collect();
    format!("{{\n{}\n{indent}}}", lines.join(",\n"))
}

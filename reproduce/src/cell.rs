//! The name of one row of results.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::files::digest;

/// A method in a setting. Tables that share a cell share its runs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cell {
    pub setting: String,
    pub method: String,
    /// An ablation's changes to the recipe, each as `KEY=VALUE`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<String>,
}

impl Cell {
    pub fn new(setting: &str, method: &str) -> Self {
        Self {
            setting: setting.into(),
            method: method.into(),
            changes: Vec::new(),
        }
    }

    /// Whether both have the same setting and method, whatever their changes.
    pub fn is_variant_of(&self, other: &Self) -> bool {
        (&self.setting, &self.method) == (&other.setting, &other.method)
    }

    /// The method as `results.csv` names it: `gl3`, or `gl3[KEY=VALUE]` for an ablation.
    pub fn row_name(&self) -> String {
        match &self.changes[..] {
            [] => self.method.clone(),
            changes => format!("{}[{}]", self.method, changes.join(" ")),
        }
    }

    /// The method as files name it. A hash stands for an ablation's changes.
    pub fn file_name(&self) -> String {
        match &self.changes[..] {
            [] => self.method.clone(),
            changes => format!("{}-{}", self.method, &digest([changes.join("\n")])[..8]),
        }
    }

    /// Where the cell's records are, under a folder of records.
    pub fn folder(&self) -> PathBuf {
        [self.setting.clone(), self.file_name()].iter().collect()
    }
}

/// The names on each side of `SETTINGS/METHODS`.
pub fn grid(text: &str) -> Result<(Vec<&str>, Vec<&str>)> {
    let (settings, methods) = text
        .split_once('/')
        .with_context(|| format!("expected SETTINGS/METHODS, found {text}"))?;
    Ok((settings.split(',').collect(), methods.split(',').collect()))
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.setting, self.row_name())
    }
}

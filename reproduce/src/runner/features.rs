//! A fitted front end with its features, kept on disk for other runs.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sublearn::{Collection, PipelineParams, Prepared};

use crate::files::{digest, make_parent};
use crate::record::Experiment;
use crate::terminal;

#[derive(Serialize, Deserialize)]
pub struct Features {
    pub prepared: Prepared,
    /// The time that they took to compute.
    pub seconds: f64,
    /// Whether this run read them from disk.
    #[serde(skip)]
    pub cached: bool,
}

impl Features {
    /// Reads the features from `folder`, or computes and stores them. A damaged file is replaced.
    pub fn get(
        folder: &Path,
        params: &PipelineParams,
        experiment: &Experiment,
        train: &Collection,
    ) -> Result<Self> {
        if !params.front.has_features() {
            // They are only the pixels.
            return Self::compute(params, train);
        }
        let Experiment {
            scored_on,
            data_hash,
            code_version,
            ..
        } = experiment;
        let key = serde_json::to_vec(&(
            params.preparation(),
            train.items.len(),
            scored_on,
            data_hash,
            code_version,
        ))?;
        let path = folder.join(format!("{}.safetensors", &digest([key])[..32]));
        if path.exists() {
            match sublearn::load::<Self>(&path) {
                Ok(features) => {
                    return Ok(Self {
                        cached: true,
                        ..features
                    });
                }
                Err(error) => terminal::note(format_args!(
                    "warning: {error}; computing the features again"
                )),
            }
        }
        let features = Self::compute(params, train)?;
        if let Err(error) = make_parent(&path).and_then(|_| Ok(sublearn::save(&features, &path)?)) {
            terminal::note(format_args!(
                "warning: the features are not cached: {error:#}"
            ));
        }
        Ok(features)
    }

    fn compute(params: &PipelineParams, train: &Collection) -> Result<Self> {
        let start = Instant::now();
        let prepared = params.prepare(train.samples.inputs(), train.labels()?)?;
        Ok(Self {
            prepared,
            seconds: start.elapsed().as_secs_f64(),
            cached: false,
        })
    }
}

//! A fitted front end with its features, kept on disk for other runs.

use std::fs::File;
use std::path::Path;
use std::time::{Instant, SystemTime};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sublearn::{Collection, PipelineParams, Prepared};

use super::Runner;
use crate::files::{self, Folder, digest, make_parent};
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
    /// Reads the features from the cache, or computes and stores them. A damaged file is replaced.
    pub fn get(
        runner: &Runner,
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
        let folder = runner.out.join("features");
        let path = folder.join(format!("{}.safetensors", &digest([key])[..32]));
        if path.exists() {
            match sublearn::load::<Self>(&path) {
                Ok(features) => {
                    // The time of the last use decides what the cache drops, and nothing else.
                    let _ = File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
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
        if let Err(error) = make_parent(&path)
            .and_then(|_| Ok(sublearn::save(&features, &path)?))
            .and_then(|()| trim(&folder, runner.cache_limit))
        {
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

/// Removes the files that were used longest ago, until the rest fit the limit.
fn trim(folder: &Path, limit: u64) -> Result<()> {
    let describe = |name| {
        let (metadata, path) = (folder.join(&name).metadata().ok()?, folder.join(name));
        Some((metadata.modified().ok()?, metadata.len(), path))
    };
    let mut files = Vec::from_iter(
        Folder::Disk(folder)
            .list("safetensors")?
            .into_iter()
            .filter_map(describe),
    );
    files.sort();
    let mut total = 0;
    files.iter().rev().try_for_each(|(_, bytes, path)| {
        total += bytes;
        if total > limit {
            files::remove(path)
        } else {
            Ok(())
        }
    })
}

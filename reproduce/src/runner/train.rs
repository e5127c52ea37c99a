//! Fits one run's model and scores it.

use std::time::{Duration, Instant};

use anyhow::Result;
use sublearn::{Checkpoints, Pipeline, Progress};

use super::features::Features;
use super::{Data, Run};
use crate::budget::Budget;
use crate::mistakes::Mistakes;
use crate::record::Measurement;
use crate::terminal;

impl Run<'_> {
    /// The fitted model, and a measurement for each of the job's cells.
    pub(super) fn train(&self, data: &Data) -> Result<(Pipeline, Vec<Measurement>)> {
        let params = self.experiment.config.params()?;
        let data = data.reduced(params.train_images, params.test_images)?;
        let (overlap, Data { train, scored }) = (data.overlap(), data);
        let params = Pipeline::params(params.front, params.classifier)
            .seed(self.seed)
            .device(self.runner.device);
        let features = Features::get(
            self.runner,
            &params.clone().progress(terminal::progress(|| ())),
            &self.experiment,
            &train,
        )?;
        let (progress, clock) = self.progress();
        let pipeline = params
            .progress(progress)
            .fit_prepared(&features.prepared)?
            .with_columns(&train.columns)?;
        let fit_seconds = features.seconds + clock();
        let score = |model: &Pipeline| -> Result<Measurement> {
            let start = Instant::now();
            let predictions = model.predict(scored.samples.inputs())?;
            Ok(Measurement {
                accuracy: predictions.accuracy(scored.labels()?)?,
                train_images: train.items.len(),
                scored_images: scored.items.len(),
                seconds: fit_seconds + start.elapsed().as_secs_f64(),
                feature_seconds: features.seconds,
                features_cached: features.cached,
                cost: model.cost(),
                classes: train.labels()?.names().to_vec(),
                history: None,
                tree: None,
                overlap,
                mistakes: self
                    .job
                    .setting
                    .own
                    .as_ref()
                    .map(|_| Mistakes::find(&predictions, &scored))
                    .transpose()?,
            })
        };
        // A hard tree can have thousands of leaves.
        let tree = pipeline
            .classifier()
            .outline()
            .filter(|tree| tree.leaves() <= 64);
        let mut measurements = vec![Measurement {
            history: pipeline.history().cloned(),
            tree,
            ..score(&pipeline)?
        }];
        for &(_, inference) in &self.job.views {
            measurements.push(score(&pipeline.with_inference(inference))?);
        }
        Ok((pipeline, measurements))
    }

    /// The fit's progress with its checkpoints, and a clock that includes its earlier attempts.
    fn progress(&self) -> (Progress, impl Fn() -> f64 + use<>) {
        let (file, start) = (self.checkpoints().join("seconds"), Instant::now());
        let earlier = std::fs::read_to_string(&file)
            .ok()
            .and_then(|text| text.parse::<f64>().ok())
            .filter(|seconds| seconds.is_finite());
        let clock = move || earlier.unwrap_or(0.0) + start.elapsed().as_secs_f64();
        // The folder exists once there is a checkpoint, and before that there is no time to carry over.
        let progress = terminal::progress(move || drop(std::fs::write(&file, clock().to_string())));
        let mut checkpoints = Checkpoints::new(self.checkpoints());
        checkpoints.stop = self.runner.stop.clone();
        // A smoke run saves nothing, but still stops when it is told to.
        checkpoints.interval = if self.job.budget == Budget::Smoke {
            Duration::MAX
        } else {
            self.runner.checkpoint_interval
        };
        (progress.saving(checkpoints), clock)
    }
}

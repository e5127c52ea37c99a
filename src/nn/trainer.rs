//! The one training loop.

use std::sync::Arc;
use std::time::{Duration, Instant};

use burn::tensor::Tensor;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::device::{Backend, download, stored};
use super::optimiser::Memory;
use super::{Batch, Epoch, Network, Pass, Samples, Score, Stage, Step, Training};
use crate::checkpoint::StageFile;
use crate::data::argmax;
use crate::error::{Error, Result, ensure};
use crate::kernels::Workspace;
use crate::progress::Progress;
use crate::random::{generator, permutation};
use crate::threads::on_worker;

/// How often a long epoch reports its progress.
const REPORT_INTERVAL: Duration = Duration::from_secs(5);

/// Something made of networks.
pub(crate) trait Model: Clone + Send + Serialize + DeserializeOwned {
    /// The networks that training changes.
    fn networks(&mut self) -> Vec<&mut Network>;

    /// The same model on another device.
    fn on(&self, backend: &Backend) -> Result<Self> {
        let mut model = self.clone();
        for network in model.networks() {
            *network = network.on(backend)?;
        }
        Ok(model)
    }

    /// Drops what inference has prepared and the memory that it has used.
    fn free_buffers(&mut self) {
        self.networks()
            .into_iter()
            .for_each(|network| network.free_buffers());
    }
}

impl Model for Network {
    fn networks(&mut self) -> Vec<&mut Network> {
        vec![self]
    }
}

/// What a model makes of a batch.
pub(crate) struct Outcome {
    /// `[sample, 1]`.
    pub losses: Tensor<2>,
    /// `[sample, class]`, largest at the predicted class. Only read in inference.
    pub scores: Option<Tensor<2>>,
}

pub(crate) type Objective<'a, M> = dyn Fn(&M, &mut Pass, &Batch) -> Outcome + Sync + 'a;

/// Changes a model on a batch, and gives the loss to record.
pub(crate) type Stepper<'a, M> = dyn Fn(&mut M, &mut Step, &Batch) -> Tensor<1> + Sync + 'a;

/// Everything about a run of the loop that does not change during it.
pub(crate) struct Task<'a, M> {
    /// The stage's name. It also sets the run's random choices apart from other stages'.
    pub name: &'a str,
    pub training: &'a Training,
    pub train: &'a Samples<'a>,
    pub validation: &'a Samples<'a>,
    pub objective: &'a Objective<'a, M>,
    /// Takes the place of one descent on the objective, which then only validates.
    pub step: Option<&'a Stepper<'a, M>>,
    pub seed: u64,
    pub progress: &'a Progress,
}

/// Everything that does change. Saved and loaded between any two steps, it continues to the same
/// bits, because each step's random choices follow from its number.
#[derive(Serialize, Deserialize)]
struct State<M> {
    model: M,
    memories: Vec<Memory>,
    step: usize,
    /// The sum of this epoch's batch losses. It stays on the device until the epoch ends.
    #[serde(with = "stored")]
    loss: Tensor<1>,
    epochs: Vec<Epoch>,
    best: Option<(f32, M)>,
}

impl<M: Model> Task<'_, M> {
    /// Trains a model to the end, from its start or from a checkpoint.
    pub fn fit(&self, model: M) -> Result<(M, Stage)> {
        let fresh = self.start(model)?;
        let mut file = self.progress.stage();
        let backend = &self.train.backend;
        let mut state = match file.load::<State<M>>() {
            Some(saved) => State {
                model: saved.model.on(backend)?,
                best: saved
                    .best
                    .map(|(loss, model)| model.on(backend).map(|model| (loss, model)))
                    .transpose()?,
                ..saved
            },
            None => fresh,
        };
        self.advance(&mut state, &mut file)?;
        state.memories.clear();
        file.finish(&state)?;
        let model = state.best.map_or(state.model, |(_, model)| model);
        Ok((
            model,
            Stage {
                name: self.name.into(),
                kept: true,
                epochs: state.epochs,
            },
        ))
    }

    /// Fails unless the training suits the samples.
    pub fn check(&self) -> Result<()> {
        self.train.check(self.training)?;
        let judged = self.training.keep_best || self.training.patience.is_some();
        ensure(
            !judged || !self.validation.rows.is_empty(),
            "validation samples for keep_best or patience",
            "at least 1",
            0,
        )
    }

    fn start(&self, mut model: M) -> Result<State<M>> {
        self.check()?;
        let memories = vec![Memory::default(); model.networks().len()];
        Ok(State {
            model,
            memories,
            step: 0,
            loss: self.train.backend.vector(vec![0.0]),
            epochs: vec![],
            best: None,
        })
    }

    /// Takes steps until the run ends.
    fn advance(&self, state: &mut State<M>, file: &mut StageFile) -> Result<()> {
        let (len, batches, steps) = (self.train.rows.len(), self.batches(), self.steps());
        let (workspace, mut order, mut reported) = (Arc::default(), vec![], Instant::now());
        on_worker(|| {
            while state.step < steps && !self.is_out_of_patience(&state.epochs) {
                let (epoch, batch) = (state.step / batches, state.step % batches);
                if batch == 0 || order.is_empty() {
                    let shuffled = permutation(
                        len,
                        &mut generator(self.seed, &format!("{} order", self.name), epoch),
                    );
                    order = shuffled.into_iter().map(|at| self.train.rows[at]).collect();
                }
                let rows = &order[batch * len / batches..(batch + 1) * len / batches];
                self.train
                    .backend
                    .attended(|| self.step(state, rows, &workspace));
                let note = if batch + 1 == batches || state.step == steps {
                    Some(describe(self.end_epoch(state, batch + 1)?))
                } else {
                    (reported.elapsed() > REPORT_INTERVAL)
                        .then(|| format!("step {} of {batches}", batch + 1))
                };
                if let Some(note) = note {
                    self.progress.report(
                        self.name,
                        state.epochs.len(),
                        steps.div_ceil(batches),
                        note,
                    );
                    reported = Instant::now();
                }
                file.keep(state)?;
            }
            Ok(())
        })
    }

    fn batches(&self) -> usize {
        self.train.rows.len().div_ceil(self.training.batch)
    }

    pub fn steps(&self) -> usize {
        self.batches()
            .saturating_mul(self.training.epochs)
            .min(self.training.max_steps.unwrap_or(usize::MAX))
    }

    fn step(&self, state: &mut State<M>, rows: &[usize], workspace: &Arc<Workspace>) {
        let training = self.training;
        let mut generator = generator(self.seed, self.name, state.step);
        let batch = self.train.batch(rows, training, &mut generator);
        let State {
            model,
            memories,
            epochs,
            ..
        } = state;
        let mut step = Step {
            number: state.step,
            steps: self.steps(),
            training,
            generator,
            epoch: epochs.len(),
            workspace,
            memories,
        };
        let loss = if let Some(custom) = self.step {
            custom(model, &mut step, &batch)
        } else {
            let mut pass = step.pass();
            let loss = (self.objective)(model, &mut pass, &batch).losses.mean();
            step.descend(
                model.networks(),
                0,
                pass,
                loss,
                step.rate(&training.schedule),
            )
        };
        state.loss = state.loss.clone().to_device(&self.train.backend.burn) + loss;
        state.step += 1;
    }

    fn end_epoch(&self, state: &mut State<M>, batches: usize) -> Result<Epoch> {
        let total = std::mem::replace(&mut state.loss, self.train.backend.vector(vec![0.0]));
        let epoch = Epoch {
            loss: download(total)?[0] / batches as f32,
            validation: self.score(&state.model)?,
        };
        if !(epoch.loss.is_finite() && epoch.validation.is_none_or(|score| score.loss.is_finite()))
        {
            return Err(Error::Diverged {
                stage: self.name.into(),
                epoch: state.epochs.len() + 1,
            });
        }
        if let Some(score) = epoch.validation.filter(|_| self.training.keep_best)
            && state
                .best
                .as_ref()
                .is_none_or(|(best, _)| score.loss < *best)
        {
            state.best = Some((score.loss, state.model.clone()));
        }
        state.epochs.push(epoch);
        Ok(epoch)
    }

    fn is_out_of_patience(&self, epochs: &[Epoch]) -> bool {
        let loss = |epoch: &Epoch| epoch.validation.map(|score| score.loss);
        let failures = || {
            epochs
                .windows(2)
                .filter(|pair| loss(&pair[1]) >= loss(&pair[0]))
                .count()
        };
        self.training
            .patience
            .is_some_and(|patience| failures() >= patience)
    }

    /// The model's score on the validation samples, if there are any.
    fn score(&self, model: &M) -> Result<Option<Score>> {
        let (samples, labels) = (self.validation, self.validation.labels);
        if samples.rows.is_empty() {
            return Ok(None);
        }
        let outcome = |batch| (self.objective)(model, &mut Pass::inference(), &batch);
        let (losses, scores): (Vec<_>, Vec<_>) = samples
            .batches(0.0)
            .map(outcome)
            .map(|outcome| (outcome.losses, outcome.scores))
            .unzip();
        let count = samples.rows.len() as f64;
        let loss = download(Tensor::cat(losses, 0))?
            .into_iter()
            .map(f64::from)
            .sum::<f64>()
            / count;
        let scores = scores
            .into_iter()
            .collect::<Option<_>>()
            .map(|scores| download(Tensor::cat(scores, 0)))
            .transpose()?;
        let accuracy = scores.map(|scores| {
            let predictions = scores
                .chunks(labels.classes())
                .map(argmax)
                .zip(&samples.rows);
            (100.0
                * predictions
                    .filter(|&(class, &row)| class == labels.indices()[row] as usize)
                    .count() as f64
                / count) as f32
        });
        Ok(Some(Score {
            loss: loss as f32,
            accuracy,
        }))
    }
}

fn describe(epoch: Epoch) -> String {
    let mut note = format!("loss {:.4}", epoch.loss);
    if let Some(score) = epoch.validation {
        note += &format!(", validation loss {:.4}", score.loss);
        note.extend(
            score
                .accuracy
                .map(|accuracy| format!(", accuracy {accuracy:.2}%")),
        );
    }
    note
}

//! Training with pseudo-labels (the LSOP paper's §3.3).

use burn::tensor::Tensor;
use serde::{Deserialize, Serialize};

use super::net::{Net, likeliest};
use crate::error::{Result, ensure, ensure_some};
use crate::nn::{Batch, Model, Stage, Step, Task, Unlabelled};

/// At each step, unlabelled samples are trained on the class that the model now gives them.
/// There is no threshold. An epoch is one pass over the labelled samples.
///
/// ```
/// # use sublearn::*;
/// let Dataset { train, test, .. } = Dataset::sample()?;
/// let few = train.select(&train.labels.balanced(50, 0)?)?;
/// let training = Training { epochs: 3, ..Default::default() };
/// let semi = Semi::PseudoLabels(PseudoLabels { ratio: 3, ..Default::default() });
/// let params = NeuralNet::params().training(training).semi(semi);
/// let network = params.fit_semi(&few.images, &few.labels, &test.images)?;
/// assert_eq!(network.history().stages[0].epochs.len(), 3);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PseudoLabels {
    /// Unlabelled samples for each labelled one in a batch. Default: 1.
    pub ratio: usize,
    /// The shares of the run between which their weight rises from 0. Default: 0.1 and 0.4, which
    /// are the paper's epochs 30 and 120 of 300.
    pub ramp: [f32; 2],
    /// Their final weight. Default: 1.
    pub weight: f32,
}

impl Default for PseudoLabels {
    fn default() -> Self {
        Self {
            ratio: 1,
            ramp: [0.1, 0.4],
            weight: 1.0,
        }
    }
}

impl PseudoLabels {
    pub(crate) fn fit(
        &self,
        task: Task<Net>,
        net: Net,
        pool: &Unlabelled,
    ) -> Result<(Net, Vec<Stage>)> {
        ensure_some("ratio", self.ratio)?;
        let [start, end] = self.ramp;
        ensure(
            0.0 <= start && start < end,
            "ramp",
            "two rising shares",
            format_args!("{:?}", self.ramp),
        )?;
        crate::error::ensure_positive("the pseudo-labels' weight", self.weight)?;
        let step = |net: &mut Net, step: &mut Step, batch: &Batch| {
            let weight = self.weight
                * ((step.number as f32 / step.steps as f32 - start) / (end - start)).min(1.0);
            let [labelled, classes] = batch.targets.dims();
            let mut inputs = vec![batch.inputs.clone()];
            if weight > 0.0 {
                let rows = pool.draw(self.ratio * labelled, &mut step.generator);
                inputs.push(pool.view(&rows, task.training.augment, &mut step.generator));
            }
            let mut pass = step.pass();
            let logits = net.logits(&mut pass, Tensor::cat(inputs, 0), classes);
            let mut loss = net
                .losses(&logits.clone().narrow(0, 0, labelled), &batch.targets)
                .mean();
            if weight > 0.0 {
                let guesses = logits.narrow(0, labelled, self.ratio * labelled);
                loss = loss + net.losses(&guesses, &likeliest(guesses.clone())).mean() * weight;
            }
            step.descend(
                net.networks(),
                0,
                pass,
                loss,
                step.rate(&task.training.schedule),
            )
        };
        let (net, stage) = Task {
            step: Some(&step),
            ..task
        }
        .fit(net)?;
        Ok((net, vec![stage]))
    }
}

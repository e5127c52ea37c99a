//! One forward pass through a model's networks, and the gradients that follow from it.

use std::sync::Arc;

use burn::tensor::{Gradients, Tensor};

use super::{Network, stock};
use crate::kernels::{self, DropoutKeys, Workspace};
use crate::random::Generator;

/// Runs networks either for inference or in training. In training, each runs at most once.
pub(crate) struct Pass {
    training: Option<(Generator, Arc<Workspace>)>,
    runs: Vec<Run>,
}

/// What a network's run in training leaves behind.
struct Run {
    /// The network's address, which tells it from the others.
    network: usize,
    /// The leaves of burn's graph that hold its weights.
    leaves: Vec<Tensor<1>>,
    statistics: Option<Tensor<1>>,
    has_run: bool,
}

/// What one batch says about one network.
pub(crate) struct Lesson {
    pub gradient: Tensor<1>,
    pub statistics: Option<Tensor<1>>,
    /// False if it only lent its weights, which then have no convolution's layout.
    pub has_run: bool,
}

impl Pass {
    pub fn inference() -> Self {
        Self {
            training: None,
            runs: vec![],
        }
    }

    pub fn training(generator: Generator, workspace: &Arc<Workspace>) -> Self {
        Self {
            training: Some((generator, workspace.clone())),
            runs: vec![],
        }
    }

    /// What our kernels need, if this is training and the network is on them.
    pub fn kernels(&self, network: &Network) -> Option<(kernels::Cpu, Arc<Workspace>)> {
        Some((network.backend.kernels?, self.training.as_ref()?.1.clone()))
    }

    pub fn is_training(&self) -> bool {
        self.training.is_some()
    }

    pub fn run(&mut self, network: &Network, input: Tensor<2>) -> Tensor<2> {
        let Some((generator, workspace)) = self.training.as_mut().filter(|_| !network.frozen)
        else {
            return network.predict(input);
        };
        let images = input.dims()[0];
        let dropout = network
            .plan
            .dropouts
            .iter()
            .map(|&size| DropoutKeys::draw(generator, images, size))
            .collect();
        let track = |weights: Tensor<1>| weights.autodiff().require_grad();
        let (leaves, (output, statistics)) = match network.backend.kernels {
            Some(cpu) => {
                let (program, leaf) = (network.plan.program.clone(), track(network.weights()));
                let training = kernels::Training {
                    cpu,
                    program,
                    workspace: workspace.clone(),
                    dropout,
                };
                let (output, statistics) = training.run(input.autodiff(), leaf.clone());
                (
                    vec![leaf],
                    (
                        output,
                        (!statistics.is_empty()).then(|| network.backend.vector(statistics)),
                    ),
                )
            }
            None => {
                let leaves: Vec<_> = network.parameters().into_iter().map(track).collect();
                (
                    leaves.clone(),
                    stock::train(network, input.autodiff(), leaves, dropout),
                )
            }
        };
        self.runs.push(Run {
            network: std::ptr::from_ref(network).addr(),
            leaves,
            statistics,
            has_run: true,
        });
        output
    }

    /// A network's weights, for a use other than running it. They learn like any others.
    pub fn weights(&mut self, network: &Network) -> Tensor<1> {
        if !self.is_training() {
            return network.weights();
        }
        let leaf = network.weights().autodiff().require_grad();
        self.runs.push(Run {
            network: std::ptr::from_ref(network).addr(),
            leaves: vec![leaf.clone()],
            statistics: None,
            has_run: false,
        });
        leaf
    }

    /// Takes out a network's part of the result, if it ran in this pass.
    pub fn lesson(&mut self, network: &Network, gradients: &mut Gradients) -> Option<Lesson> {
        let at = self
            .runs
            .iter()
            .position(|run| run.network == std::ptr::from_ref(network).addr())?;
        let Run {
            leaves,
            statistics,
            has_run,
            ..
        } = self.runs.swap_remove(at);
        let gradient = |leaf: Tensor<1>| {
            leaf.grad_remove(gradients)
                .unwrap_or_else(|| leaf.inner().zeros_like())
        };
        let mut parts: Vec<_> = leaves.into_iter().map(gradient).collect();
        let gradient = if parts.len() == 1 {
            parts.remove(0)
        } else {
            Tensor::cat(parts, 0)
        };
        Some(Lesson {
            gradient,
            statistics,
            has_run,
        })
    }
}

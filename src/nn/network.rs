//! A list of layers with its weights.

use std::sync::Arc;

use burn::tensor::Tensor;
use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::device::{Backend, download};
use super::plan::{Plan, Start};
use super::{Layer, stock};
use crate::cost::Cost;
use crate::data::Shape;
use crate::error::{Error, Result, ensure_equal};
use crate::kernels::Predictor;
use crate::random::Generator;

/// Maps `[sample, value]` to `[sample, value]`. A sample's values are its map, channels last.
#[derive(Clone, Deserialize)]
#[serde(try_from = "Saved")]
pub(crate) struct Network {
    pub(super) plan: Arc<Plan>,
    pub(super) backend: Backend,
    /// All parameters in one vector, which lets an optimiser step in one operation.
    /// It is `None` only while that step owns it.
    weights: Option<Tensor<1>>,
    /// Each BatchNorm's running means and variances, if there is one.
    pub(super) statistics: Option<Tensor<1>>,
    /// Training leaves a frozen network as it is.
    pub(super) frozen: bool,
    predictor: Arc<Predictor>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Saved {
    layers: Vec<Layer>,
    input: Shape,
    #[serde(with = "crate::store::floats")]
    pub weights: Vec<f32>,
    #[serde(with = "crate::store::floats")]
    pub statistics: Vec<f32>,
    #[serde(default)]
    frozen: bool,
}

impl Network {
    /// A network with random weights, which do not depend on the device.
    pub fn new(
        layers: Vec<Layer>,
        input: Shape,
        backend: &Backend,
        generator: &mut Generator,
    ) -> Result<Self> {
        let plan = Plan::new(layers, input)?;
        let mut weights = Vec::with_capacity(plan.cost.params as usize);
        for parameter in &plan.parameters {
            match parameter.start {
                Start::Constant(value) => weights.resize(parameter.range.end, value),
                Start::Uniform(bound) => weights.resize_with(parameter.range.end, || {
                    bound * (2.0 * generator.random::<f32>() - 1.0)
                }),
            }
        }
        Self::untrained(plan, backend, weights)
    }

    /// A network with the given weights. A convolution's are `[row, column, input, output]`.
    pub fn with_weights(
        layers: Vec<Layer>,
        input: Shape,
        backend: &Backend,
        weights: Vec<f32>,
    ) -> Result<Self> {
        Self::untrained(Plan::new(layers, input)?, backend, weights)
    }

    /// The same weights under other layers, which use them all or a leading part of them.
    pub fn with_layers(&self, layers: Vec<Layer>) -> Result<Self> {
        let (plan, mut saved) = (Plan::new(layers, self.input())?, self.saved()?);
        saved.weights.truncate(plan.cost.params as usize);
        Self::assemble(
            Arc::new(plan),
            &self.backend,
            saved.weights,
            saved.statistics,
        )
    }

    /// Adds to the biases of the last layer, which is linear.
    pub fn shift_outputs(&mut self, shifts: Vec<f32>) {
        let others = vec![0.0; self.cost().params as usize - shifts.len()];
        let shifts = self.backend.vector([others, shifts].concat());
        self.change_weights(|weights| weights + shifts);
    }

    /// Keeps this share of its own weights and takes the rest, and the statistics, from its twin.
    pub fn follow(&mut self, twin: &Self, kept: f32) {
        self.change_weights(|weights| weights * kept + twin.weights() * (1.0 - kept));
        self.statistics.clone_from(&twin.statistics);
    }

    pub fn layers(&self) -> &[Layer] {
        &self.plan.layers
    }

    pub fn frozen(self) -> Self {
        Self {
            frozen: true,
            ..self
        }
    }

    fn untrained(plan: Plan, backend: &Backend, weights: Vec<f32>) -> Result<Self> {
        let statistics = plan
            .norms
            .iter()
            .flat_map(|&channels| [vec![0.0; channels], vec![1.0; channels]])
            .flatten()
            .collect();
        Self::assemble(Arc::new(plan), backend, weights, statistics)
    }

    fn assemble(
        plan: Arc<Plan>,
        backend: &Backend,
        weights: Vec<f32>,
        statistics: Vec<f32>,
    ) -> Result<Self> {
        crate::error::ensure_some("the weights in a list of layers", plan.cost.params as usize)?;
        ensure_equal(
            "number of weights",
            plan.cost.params as usize,
            weights.len(),
        )?;
        ensure_equal(
            "number of BatchNorm statistics",
            plan.program.statistics,
            statistics.len(),
        )?;
        let statistics = (!statistics.is_empty()).then(|| backend.vector(statistics));
        Ok(Self {
            plan,
            backend: backend.clone(),
            weights: Some(backend.vector(weights)),
            statistics,
            frozen: false,
            predictor: Arc::default(),
        })
    }

    /// The same network on another device.
    pub fn on(&self, backend: &Backend) -> Result<Self> {
        Self::restore(self.plan.clone(), backend, self.saved()?)
    }

    fn restore(plan: Arc<Plan>, backend: &Backend, saved: Saved) -> Result<Self> {
        let network = Self::assemble(plan, backend, saved.weights, saved.statistics)?;
        Ok(Self {
            frozen: saved.frozen,
            ..network
        })
    }

    pub(super) fn saved(&self) -> Result<Saved> {
        let statistics = self
            .statistics
            .clone()
            .map(download)
            .transpose()?
            .unwrap_or_default();
        Ok(Saved {
            layers: self.plan.layers.clone(),
            input: self.plan.input,
            weights: download(self.weights())?,
            statistics,
            frozen: self.frozen,
        })
    }

    pub fn weights(&self) -> Tensor<1> {
        self.weights
            .clone()
            .expect("weights are put back by the call that takes them")
    }

    /// Hands the weights over, so that `change` can alter them in place.
    pub fn change_weights(&mut self, change: impl FnOnce(Tensor<1>) -> Tensor<1>) {
        self.weights = self.weights.take().map(change);
        self.free_buffers();
    }

    /// Drops what inference has prepared and the memory that it has used.
    pub fn free_buffers(&mut self) {
        self.predictor = Arc::default();
    }

    pub fn backend(&self) -> &Backend {
        &self.backend
    }

    pub fn input(&self) -> Shape {
        self.plan.input
    }

    pub fn output(&self) -> Shape {
        self.plan.output
    }

    pub fn cost(&self) -> Cost {
        self.plan.cost
    }

    /// Inference: running statistics, no dropout and no gradients.
    pub fn predict(&self, input: Tensor<2>) -> Tensor<2> {
        match self.backend.kernels {
            Some(cpu) => self.predictor.run(
                cpu,
                &self.plan.program,
                input,
                self.weights(),
                self.statistics.clone(),
            ),
            None => stock::predict(self, input),
        }
    }

    /// The weights, one tensor for each parameter.
    pub(super) fn parameters(&self) -> Vec<Tensor<1>> {
        let weights = self.weights();
        self.plan
            .parameters
            .iter()
            .map(|parameter| weights.clone().slice(parameter.range.clone()))
            .collect()
    }
}

impl Serialize for Network {
    fn serialize<S: serde::Serializer>(
        &self,
        serializer: S,
    ) -> std::result::Result<S::Ok, S::Error> {
        self.saved()
            .map_err(serde::ser::Error::custom)?
            .serialize(serializer)
    }
}

impl TryFrom<Saved> for Network {
    type Error = Error;

    fn try_from(saved: Saved) -> Result<Self> {
        let plan = Plan::new(saved.layers.clone(), saved.input)?;
        Self::restore(Arc::new(plan), &Backend::default(), saved)
    }
}

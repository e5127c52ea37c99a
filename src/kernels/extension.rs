//! The kernels as burn backend extensions on burn-flex.
//!
//! A whole stack of layers is one operation of burn's graph, so that fusion can cross layers.

use std::sync::{Arc, Mutex};

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::flex::FlexTensor;
use burn::backend::tensor::FloatTensor;
use burn::backend::{Autodiff, Backend, Dispatch, Flex, backend_extension};
use burn::tensor::{Tensor, TensorData};

use super::backward::backward;
use super::elementwise::DropoutKeys;
use super::forward::{Inference, Tape, train};
use super::memory::{Workspace, lock};
use super::operator::Setup;
use super::program::Program;
use super::simd::Cpu;
use super::update::{Update, apply};

/// One forward and backward pass of a program in training.
#[derive(Debug)]
pub(crate) struct Training {
    pub cpu: Cpu,
    pub program: Arc<Program>,
    pub workspace: Arc<Workspace>,
    pub dropout: Vec<DropoutKeys>,
}

/// A [`Training`] with what its forward pass leaves behind.
#[derive(Debug)]
struct Job {
    training: Training,
    statistics: Mutex<Vec<f32>>,
    tape: Mutex<Option<Tape>>,
}

impl Training {
    /// Maps `[image, value]` to `[image, value]`, and also returns the batch's statistics.
    pub fn run(self, input: Tensor<2>, weights: Tensor<1>) -> (Tensor<2>, Vec<f32>) {
        let job = Arc::new(Job {
            training: self,
            statistics: Mutex::default(),
            tape: Mutex::default(),
        });
        let output =
            <Dispatch as Fused>::stack(input.into_dispatch(), weights.into_dispatch(), job.clone());
        let statistics = std::mem::take(&mut *lock(&job.statistics));
        (Tensor::from_dispatch(output), statistics)
    }

    fn setup<'a>(&'a self, input: &FlexTensor, weights: &'a FlexTensor) -> Setup<'a> {
        let (cpu, images) = (self.cpu, input.layout().shape()[0]);
        Setup {
            cpu,
            program: &self.program,
            weights: values(weights),
            dropout: &self.dropout,
            images,
            workspace: &self.workspace,
        }
    }
}

#[backend_extension(Flex, Autodiff)]
trait Fused: Backend {
    fn stack(
        input: FloatTensor<Self>,
        weights: FloatTensor<Self>,
        job: Arc<Job>,
    ) -> FloatTensor<Self>;
}

impl Fused for Flex {
    fn stack(input: FlexTensor, weights: FlexTensor, job: Arc<Job>) -> FlexTensor {
        let (input, weights) = (input.to_contiguous(), weights.to_contiguous());
        let setup = job.training.setup(&input, &weights);
        let (output, statistics, tape) = train(&setup, values(&input));
        (*lock(&job.statistics), *lock(&job.tape)) = (statistics, Some(tape));
        rows(output, setup.images)
    }
}

impl<C: CheckpointStrategy> Fused for Autodiff<Flex, C> {
    fn stack(
        input: FloatTensor<Self>,
        weights: FloatTensor<Self>,
        job: Arc<Job>,
    ) -> FloatTensor<Self> {
        let ((input, input_node), (weights, weights_node)) =
            (input.into_parts(), weights.into_parts());
        let (input, weights) = (input.to_contiguous(), weights.to_contiguous());
        let output = Flex::stack(input.clone(), weights.clone(), job.clone());
        match StackBackward
            .prepare::<C>([input_node, weights_node])
            .compute_bound()
            .stateful()
        {
            OpsKind::Tracked(operation) => operation.finish((input, weights, job), output),
            OpsKind::UnTracked(operation) => operation.finish(output),
        }
    }
}

#[derive(Debug)]
struct StackBackward;

impl Backward<Flex, 2> for StackBackward {
    type State = (FlexTensor, FlexTensor, Arc<Job>);

    fn backward(
        self,
        operation: Ops<Self::State, 2>,
        gradients: &mut Gradients,
        _: &mut Checkpointer,
    ) {
        let (input, weights, job) = operation.state;
        let [input_node, weights_node] = operation.parents;
        let outer = gradients.consume::<Flex>(&operation.node).to_contiguous();
        let tape = lock(&job.tape)
            .take()
            .expect("burn runs each backward step once");
        let setup = job.training.setup(&input, &weights);
        let (gradient, inner) = backward(
            &setup,
            values(&input),
            tape,
            values(&outer),
            input_node.is_some(),
        );
        if let Some((node, inner)) = input_node.zip(inner) {
            gradients.register::<Flex>(node.id, rows(inner, setup.images));
        }
        if let Some(node) = weights_node {
            let len = gradient.len();
            gradients.register::<Flex>(
                node.id,
                FlexTensor::from_data(TensorData::new(gradient, [len])),
            );
        }
    }
}

/// Runs one set of weights for inference, and keeps what it prepared for the next batch.
#[derive(Default)]
pub(crate) struct Predictor {
    prepared: Mutex<Option<Inference>>,
    workspace: Workspace,
}

impl Predictor {
    /// Maps `[image, value]` to `[image, value]`. Every call must bring the same network.
    pub fn run(
        &self,
        cpu: Cpu,
        program: &Program,
        input: Tensor<2>,
        weights: Tensor<1>,
        statistics: Option<Tensor<1>>,
    ) -> Tensor<2> {
        let (input, weights) = (primitive(input), primitive(weights));
        let images = input.layout().shape()[0];
        let setup = Setup {
            cpu,
            program,
            weights: values(&weights),
            dropout: &[],
            images,
            workspace: &self.workspace,
        };
        // Taken out rather than held, since a thread that waits in rayon may enter here again.
        let mut prepared = lock(&self.prepared).take();
        if let Some(stale) = prepared.take_if(|prepared| !prepared.suits(images)) {
            stale.release(&self.workspace);
        }
        let prepared = prepared.unwrap_or_else(|| {
            Inference::new(
                &setup,
                statistics.map(primitive).as_ref().map_or(&[], values),
            )
        });
        let output = prepared.run(&setup, values(&input));
        *lock(&self.prepared) = Some(prepared);
        Tensor::from_primitive::<Flex>(rows(output, images))
    }
}

/// Updates `[weights, moments..]` in place, and hands the gradient's memory to the next step.
pub(crate) fn update(
    cpu: Cpu,
    rule: Update,
    state: Vec<Tensor<1>>,
    gradient: Tensor<1>,
    workspace: &Workspace,
) -> Vec<Tensor<1>> {
    let mut state: Vec<FlexTensor> = state.into_iter().map(primitive).collect();
    let gradient: Vec<f32> = gradient
        .into_data()
        .try_into_vec()
        .expect("gradients are f32");
    let mut slices = state
        .iter_mut()
        .map(|tensor| &mut tensor.storage_mut()[..gradient.len()]);
    let weights = slices.next().unwrap_or_default();
    apply(cpu, rule, weights, &gradient, slices.collect());
    workspace.give_gradient(gradient);
    state
        .into_iter()
        .map(Tensor::from_primitive::<Flex>)
        .collect()
}

fn primitive<const D: usize>(tensor: Tensor<D>) -> FlexTensor {
    tensor
        .try_into_primitive::<Flex>()
        .expect("the kernels run on burn-flex")
        .to_contiguous()
}

fn values(tensor: &FlexTensor) -> &[f32] {
    tensor.as_slice().expect("the tensor is contiguous f32")
}

fn rows(values: Vec<f32>, rows: usize) -> FlexTensor {
    let columns = values.len() / rows;
    FlexTensor::from_data(TensorData::new(values, [rows, columns]))
}

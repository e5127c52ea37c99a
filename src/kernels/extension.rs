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
use super::forward::{Tape, train};
use super::inference::Predictor;
use super::memory::{Workspace, lock};
use super::operator::Setup;
use super::program::Program;
use super::simd::Cpu;
use super::update::{Update, apply};

/// An operation of burn's graph with a backward pass of its own. It takes a batch and up to two
/// vectors of weights, gives a row for each of the batch's `rows`, and runs once.
pub(crate) trait Function: Send + Sync {
    fn forward(&self, inputs: [&[f32]; 3], rows: usize) -> Vec<f32>;

    /// The inputs' gradients, from the output's.
    fn backward(
        &self,
        inputs: [&[f32]; 3],
        rows: usize,
        outer: &[f32],
        wants_input: bool,
    ) -> [Option<Vec<f32>>; 3];
}

impl std::fmt::Debug for dyn Function {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Function")
    }
}

pub(crate) fn call(
    function: Arc<dyn Function>,
    input: Tensor<2>,
    first: Tensor<1>,
    second: Option<Tensor<1>>,
) -> Tensor<2> {
    let second = second.unwrap_or_else(|| first.clone().detach());
    Tensor::from_dispatch(<Dispatch as Fused>::call(
        input.into_dispatch(),
        first.into_dispatch(),
        second.into_dispatch(),
        function,
    ))
}

#[backend_extension(Flex, Autodiff)]
trait Fused: Backend {
    fn call(
        input: FloatTensor<Self>,
        first: FloatTensor<Self>,
        second: FloatTensor<Self>,
        function: Arc<dyn Function>,
    ) -> FloatTensor<Self>;
}

impl Fused for Flex {
    fn call(
        input: FlexTensor,
        first: FlexTensor,
        second: FlexTensor,
        function: Arc<dyn Function>,
    ) -> FlexTensor {
        let count = input.layout().shape()[0];
        let inputs = [input, first, second].map(|input| input.to_contiguous());
        rows(
            function.forward(inputs.each_ref().map(values), count),
            count,
        )
    }
}

impl<C: CheckpointStrategy> Fused for Autodiff<Flex, C> {
    fn call(
        input: FloatTensor<Self>,
        first: FloatTensor<Self>,
        second: FloatTensor<Self>,
        function: Arc<dyn Function>,
    ) -> FloatTensor<Self> {
        let [(input, a), (first, b), (second, c)] =
            [input, first, second].map(|input| input.into_parts());
        let inputs = [input, first, second].map(|input| input.to_contiguous());
        let [input, first, second] = inputs.clone();
        let output = Flex::call(input, first, second, function.clone());
        match CallBackward
            .prepare::<C>([a, b, c])
            .compute_bound()
            .stateful()
        {
            OpsKind::Tracked(operation) => operation.finish((inputs, function), output),
            OpsKind::UnTracked(operation) => operation.finish(output),
        }
    }
}

#[derive(Debug)]
struct CallBackward;

impl Backward<Flex, 3> for CallBackward {
    type State = ([FlexTensor; 3], Arc<dyn Function>);

    fn backward(
        self,
        operation: Ops<Self::State, 3>,
        gradients: &mut Gradients,
        _: &mut Checkpointer,
    ) {
        let (inputs, function) = operation.state;
        let outer = gradients.consume::<Flex>(&operation.node).to_contiguous();
        let count = inputs[0].layout().shape()[0];
        let wants_input = operation.parents[0].is_some();
        let found = function.backward(
            inputs.each_ref().map(values),
            count,
            values(&outer),
            wants_input,
        );
        for ((node, gradient), input) in operation.parents.into_iter().zip(found).zip(&inputs) {
            if let Some((node, gradient)) = node.zip(gradient) {
                gradients.register::<Flex>(
                    node.id,
                    FlexTensor::from_data(TensorData::new(
                        gradient,
                        input.layout().shape().clone(),
                    )),
                );
            }
        }
    }
}

/// One forward and backward pass of a program in training.
pub(crate) struct Training {
    pub cpu: Cpu,
    pub program: Arc<Program>,
    pub workspace: Arc<Workspace>,
    pub dropout: Vec<DropoutKeys>,
}

/// A [`Training`] with what its forward pass leaves behind.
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
        let output = call(job.clone(), input, weights, None);
        (output, std::mem::take(&mut *lock(&job.statistics)))
    }

    fn setup<'a>(&'a self, weights: &'a [f32], images: usize) -> Setup<'a> {
        Setup {
            cpu: self.cpu,
            program: &self.program,
            weights,
            dropout: &self.dropout,
            images,
            threads: rayon::current_num_threads(),
            workspace: &self.workspace,
        }
    }
}

impl Function for Job {
    fn forward(&self, [input, weights, _]: [&[f32]; 3], images: usize) -> Vec<f32> {
        let (output, statistics, tape) = train(&self.training.setup(weights, images), input);
        (*lock(&self.statistics), *lock(&self.tape)) = (statistics, Some(tape));
        output
    }

    fn backward(
        &self,
        [input, weights, _]: [&[f32]; 3],
        images: usize,
        outer: &[f32],
        wants_input: bool,
    ) -> [Option<Vec<f32>>; 3] {
        let tape = lock(&self.tape)
            .take()
            .expect("burn runs each backward step once");
        let (gradient, inner) = backward(
            &self.training.setup(weights, images),
            input,
            tape,
            outer,
            wants_input,
        );
        [inner, Some(gradient), None]
    }
}

impl Predictor {
    /// [`Self::predict`] on tensors.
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
        let statistics = statistics.map(primitive);
        let statistics = statistics.as_ref().map_or(&[][..], values);
        let output = self.predict(cpu, program, [values(&input), values(&weights), statistics]);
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

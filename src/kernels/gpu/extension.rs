//! The kernels as a burn backend extension on burn-cuda. A whole network is one operation of burn's graph.

use std::sync::{Arc, Mutex};

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::tensor::FloatTensor;
use burn::backend::{Autodiff, Backend, Cube, Dispatch, backend_extension};
use burn::tensor::Tensor;
use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::ops::numeric::empty_device_contiguous_dtype;
use burn_cubecl::tensor::CubeTensor;
use cubecl::features::MmaConfig;
use cubecl::ir::FloatKind;

use super::memory::{Buffer, Gpu};
use super::norm::Numbers;
use super::product::{SIDE, STEP};
use super::session::{Request, Session};
use super::walk::Walk;
use crate::kernels::{DropoutKeys, Program, Workspace, lock};

/// Whether these weights are on a GPU that multiplies in TF32, and the batch is within the kernels' limits.
pub(crate) fn suits(weights: Tensor<1>, program: &Program, images: usize) -> bool {
    let product = MmaConfig {
        a_type: FloatKind::TF32.into(),
        b_type: FloatKind::TF32.into(),
        cd_type: FloatKind::F32.into(),
        m: SIDE as u32,
        n: SIDE as u32,
        k: STEP as u32,
    };
    let has_cores = |weights: CubeTensor| weights.client.features().matmul.cmma.contains(&product);
    weights.try_into_primitive::<Cube>().is_ok_and(has_cores)
        && images < 1 << 16
        && (program.maps.iter()).all(|map| images * map.shape.size() < 1 << 30)
}

/// Inference, from `[image, value]` to `[image, value]`.
pub(crate) fn predict(
    program: &Arc<Program>,
    input: Tensor<2>,
    weights: Tensor<1>,
    statistics: Option<Tensor<1>>,
) -> Tensor<2> {
    let (images, input) = (input.dims()[0], primitive(input));
    let weights = values(primitive(weights));
    let walk = Walk {
        gpu: Gpu::new(input.client.clone(), false),
        program: program.clone(),
        images,
        numbers: Numbers {
            statistics: statistics.map_or(weights.part(0, 0), |all| values(primitive(all))),
            weights,
            is_training: false,
        },
        dropout: vec![],
    };
    let (output, _) = walk.forward(&values(input.clone()));
    Tensor::from_primitive::<Cube>(copy(&output, [images, output.len() / images], &input))
}

/// The same in training, with the batch's statistics if there are any.
pub(crate) fn train(
    program: &Arc<Program>,
    workspace: &Arc<Workspace>,
    dropout: Vec<DropoutKeys>,
    input: Tensor<2>,
    weights: Tensor<1>,
) -> (Tensor<2>, Option<Tensor<1>>) {
    let job = Arc::new(Job {
        request: Request {
            program: program.clone(),
            images: input.dims()[0],
            wants_input: input.is_tracked(),
            dropout,
        },
        workspace: workspace.clone(),
        session: Mutex::default(),
        statistics: Mutex::default(),
    });
    let output =
        <Dispatch as Walked>::run(input.into_dispatch(), weights.into_dispatch(), job.clone());
    let statistics = lock(&job.statistics).take();
    (
        Tensor::from_dispatch(output),
        statistics.map(Tensor::from_primitive::<Cube>),
    )
}

/// One forward and backward pass, which holds a session from the workspace in between.
struct Job {
    request: Request,
    workspace: Arc<Workspace>,
    session: Mutex<Option<Session>>,
    statistics: Mutex<Option<CubeTensor>>,
}

impl Job {
    fn end(&self) {
        lock(&self.workspace.sessions).extend(lock(&self.session).take());
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.end();
    }
}

impl std::fmt::Debug for Job {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Job")
    }
}

#[backend_extension(Cube, Autodiff)]
trait Walked: Backend {
    fn run(
        input: FloatTensor<Self>,
        weights: FloatTensor<Self>,
        job: Arc<Job>,
    ) -> FloatTensor<Self>;
}

impl Walked for Cube {
    fn run(input: CubeTensor, weights: CubeTensor, job: Arc<Job>) -> CubeTensor {
        let (request, weights) = (&job.request, values(weights));
        let idle = lock(&job.workspace.sessions)
            .extract_if(.., |session| session.serves(request))
            .next();
        let mut session =
            idle.unwrap_or_else(|| Session::new(input.client.clone(), request, weights.len()));
        let [output, statistics] = session.forward(request, &values(input.clone()), &weights);
        *lock(&job.session) = Some(session);
        *lock(&job.statistics) =
            (statistics.len() > 0).then(|| copy(&statistics, [statistics.len()], &input));
        copy(
            &output,
            [request.images, output.len() / request.images],
            &input,
        )
    }
}

impl<C: CheckpointStrategy> Walked for Autodiff<Cube, C> {
    fn run(
        input: FloatTensor<Self>,
        weights: FloatTensor<Self>,
        job: Arc<Job>,
    ) -> FloatTensor<Self> {
        let [(input, a), (weights, b)] = [input, weights].map(|input| input.into_parts());
        let output = Cube::run(input, weights, job.clone());
        match RunBackward.prepare::<C>([a, b]).compute_bound().stateful() {
            OpsKind::Tracked(operation) => operation.finish(job, output),
            OpsKind::UnTracked(operation) => operation.finish(output),
        }
    }
}

#[derive(Debug)]
struct RunBackward;

impl Backward<Cube, 2> for RunBackward {
    type State = Arc<Job>;

    fn backward(
        self,
        operation: Ops<Arc<Job>, 2>,
        gradients: &mut Gradients,
        _: &mut Checkpointer,
    ) {
        let (job, outer) = (operation.state, gradients.consume::<Cube>(&operation.node));
        let (weights, input) = (lock(&job.session).as_mut())
            .expect("burn runs each backward step once")
            .backward(&values(outer.clone()));
        let images = job.request.images;
        let found = [
            input.map(|input| copy(&input, [images, input.len() / images], &outer)),
            Some(copy(&weights, [weights.len()], &outer)),
        ];
        for (node, gradient) in operation.parents.into_iter().zip(found) {
            if let Some((node, gradient)) = node.zip(gradient) {
                gradients.register::<Cube>(node.id, gradient);
            }
        }
        job.end();
    }
}

fn primitive<const D: usize>(tensor: Tensor<D>) -> CubeTensor {
    (tensor.try_into_primitive::<Cube>()).expect("the kernels run on burn-cuda")
}

fn values(tensor: CubeTensor) -> Buffer {
    let tensor = into_contiguous(tensor);
    Buffer::new(tensor.handle, tensor.meta.num_elements())
}

/// A new tensor with a buffer's values, on the device of `like`.
fn copy<const D: usize>(buffer: &Buffer, shape: [usize; D], like: &CubeTensor) -> CubeTensor {
    let client = &like.client;
    let tensor = empty_device_contiguous_dtype(
        client.clone(),
        like.device.clone(),
        shape.into(),
        like.dtype,
    );
    Gpu::new(client.clone(), false).total(buffer, &values(tensor.clone()));
    tensor
}

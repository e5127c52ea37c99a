//! The choice of head, and a subspace head's weights.

use std::sync::Arc;

use burn::tensor::Tensor;
use nalgebra::DMatrix;
use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::capsule::WarmStart;
use super::{CapProNet, Lsop};
use crate::cost::Cost;
use crate::data::Shape;
use crate::error::{Result, ensure};
use crate::export::{Graph, Value};
use crate::kernels::{Quadratic, call};
use crate::nn::{Backend, Layer, Network, Pass, download};
use crate::random::Generator;

/// What turns a backbone's features into class scores.
///
/// ```
/// use sublearn::{Architecture, Features, Head, Labels, NeuralNet, Training};
///
/// // A head alone, on two classes that each lie on a line through the origin.
/// let points = (1..=40).flat_map(|at| [at % 2 * (at - 20), (1 - at % 2) * (at - 21)]);
/// let features = Features::new(2, points.map(|x| x as f32).collect())?;
/// let labels = Labels::numbered((1..=40).map(|at| at % 2).collect(), 2)?;
/// let lsop = Head::Lsop(sublearn::Lsop { dimension: 1, ..Default::default() });
/// let params = NeuralNet::params().architecture(Architecture::Layers(vec![])).head(lsop);
/// let head = params.training(Training { epochs: 200, rate: 0.05, ..Default::default() }).fit(&features, &labels)?;
/// assert_eq!(head.predict(&features)?.accuracy(&labels)?, 100.0);
/// # Ok::<(), sublearn::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Head {
    /// A dense layer with bias.
    #[default]
    Linear,
    /// The distance from each class's learned subspace.
    Lsop(Lsop),
    /// The length of the projection onto each class's subspace. MCCP is a case of it.
    CapProNet(CapProNet),
}

impl Head {
    /// LSOP with its default settings.
    pub fn lsop() -> Self {
        Self::Lsop(Lsop::default())
    }

    /// CapProNet with its default settings.
    pub fn cappronet() -> Self {
        Self::CapProNet(CapProNet::default())
    }

    /// Our reading of MCCP: CapProNet on the four columns of the features, with subspaces of dimension 4.
    pub fn mccp() -> Self {
        Self::CapProNet(CapProNet {
            columns: 4,
            dimension: 4,
            ..CapProNet::default()
        })
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Lsop(Lsop),
    CapProNet(CapProNet, WarmStart),
}

/// A subspace head. Each of its matrices is `[class, dimension, width]`.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct SubspaceHead {
    kind: Kind,
    classes: usize,
    dimension: usize,
    /// Networks that are never run: they hold the weights for the optimiser and the model file.
    pub matrices: Vec<Network>,
}

/// A class's map D·E, as the encoder E and the decoder D.
pub(super) type Map = (DMatrix<f64>, DMatrix<f64>);

impl SubspaceHead {
    /// Random weights for a head on `features` values. A linear head has none of its own.
    pub fn new(
        head: &Head,
        features: usize,
        classes: usize,
        backend: &Backend,
        generator: &mut Generator,
    ) -> Result<Option<Self>> {
        let (kind, dimension, shapes) = match head.clone() {
            Head::Linear => return Ok(None),
            Head::Lsop(lsop) => (Kind::Lsop(lsop), lsop.dimension, lsop.matrices(features)?),
            Head::CapProNet(capsule) => (
                Kind::CapProNet(capsule, WarmStart::default()),
                capsule.dimension,
                capsule.matrices(features)?,
            ),
        };
        let matrix = |(width, fan_in): (usize, usize)| {
            let (rows, bound) = (classes * dimension, (fan_in as f32).sqrt().recip());
            let weights =
                (0..rows * width).map(|_| bound * (2.0 * generator.random::<f32>() - 1.0));
            Network::with_weights(
                vec![Layer::conv(rows, 1, 1)],
                Shape::flat(width),
                backend,
                weights.collect(),
            )
        };
        let matrices = shapes.into_iter().map(matrix).collect::<Result<_>>()?;
        Ok(Some(Self {
            kind,
            classes,
            dimension,
            matrices,
        }))
    }

    /// `[sample, class]`.
    pub fn logits(&self, pass: &mut Pass, features: Tensor<2>) -> Tensor<2> {
        let features = if pass.is_training() {
            features.autodiff()
        } else {
            features
        };
        let classes = self.classes;
        let dimension = self.dimension;
        let width = self.matrices[0].input().channels;
        let (columns, samples) = (self.columns(), features.dims()[0]);
        let features = if columns > 1 {
            features.reshape([samples * columns, width])
        } else {
            features
        };
        let weights = Vec::from_iter(self.matrices.iter().map(|matrix| pass.weights(matrix)));
        let inverter = match &self.kind {
            Kind::Lsop(_) => None,
            Kind::CapProNet(capsule, start) => {
                Some(capsule.inverter(pass.is_training().then_some(start)))
            }
        };
        let forms = if let Some((cpu, workspace)) = pass
            .kernels(&self.matrices[0])
            .filter(|_| weights.len() < 3)
        {
            let function = Quadratic {
                cpu,
                workspace,
                classes,
                dimension,
                is_tied: weights.len() == 1,
                inverter,
                tape: Default::default(),
            };
            call(
                Arc::new(function),
                features.clone(),
                weights[0].clone(),
                weights.get(1).cloned(),
            )
        } else {
            let shaped =
                |weights: Tensor<1>| weights.reshape([classes as i64, dimension as i64, -1]);
            let matrices = Vec::from_iter(weights.into_iter().map(shaped));
            let terms = match inverter {
                Some(inverter) => {
                    CapProNet::terms(matrices[0].clone(), features.clone(), &inverter)
                }
                None => Lsop::terms(&matrices, features.clone()),
            };
            terms.sum_dim(1).squeeze_dim::<2>(1).transpose()
        };
        match &self.kind {
            Kind::Lsop(lsop) => lsop.logits(forms, features),
            Kind::CapProNet(..) if columns > 1 => length(
                forms
                    .reshape([samples, columns, classes])
                    .sum_dim(1)
                    .squeeze_dim(1),
            ),
            Kind::CapProNet(..) => length(forms),
        }
    }

    /// What the head adds to each sample's cross-entropy.
    pub fn penalty(&self, logits: &Tensor<2>, targets: &Tensor<2>) -> Option<Tensor<2>> {
        match &self.kind {
            Kind::Lsop(lsop) => {
                Some(lsop.penalty(logits, targets, self.matrices[0].input().channels))
            }
            Kind::CapProNet(..) => None,
        }
    }

    pub fn maps(&self) -> Result<Vec<Map>> {
        let weights = self
            .matrices
            .iter()
            .map(|matrix| download(matrix.weights()))
            .collect::<Result<Vec<_>>>()?;
        let of_class = |class: usize| {
            let matrix = |all: &Vec<f32>| {
                let len = all.len() / self.classes;
                DMatrix::from_row_slice(
                    self.dimension,
                    len / self.dimension,
                    &all[class * len..][..len],
                )
                .cast::<f64>()
            };
            let matrices: Vec<_> = weights.iter().map(matrix).collect();
            match self.kind {
                Kind::Lsop(_) => Lsop::map(&matrices),
                Kind::CapProNet(..) => CapProNet::map(&matrices[0]),
            }
        };
        Ok((0..self.classes).map(of_class).collect())
    }

    /// The logits in ONNX, from each class's map P: −‖f − Pf‖ for LSOP, and √(f·Pf) for CapProNet.
    pub fn export(&self, graph: &mut Graph, features: Value) -> Result<Value> {
        let width = self.matrices[0].input().channels;
        let columns = graph.reshape(features, &[self.columns(), width]);
        let mut squares = vec![];
        for (encoder, decoder) in self.maps()? {
            // nalgebra stores by columns, which are the rows of the transposes that multiply here.
            let codes = graph.product(columns, encoder.cast().as_slice(), self.dimension);
            let images = graph.product(codes, decoder.cast().as_slice(), width);
            let factors = if let Kind::Lsop(_) = self.kind {
                [graph.op("Sub", &[columns, images]); 2]
            } else {
                [columns, images]
            };
            let products = graph.op("Mul", &factors);
            let products = graph.reshape(products, &[1, self.columns() * width]);
            squares.push(graph.sum(products, 2));
        }
        let mut logits = graph.join(&squares);
        if !matches!(self.kind, Kind::Lsop(Lsop { squared: true, .. })) {
            logits = ["Relu", "Sqrt"]
                .into_iter()
                .fold(logits, |x, operator| graph.op(operator, &[x]));
        }
        Ok(if let Kind::Lsop(_) = self.kind {
            graph.op("Neg", &[logits])
        } else {
            logits
        })
    }

    /// The equal parts of a sample's features, which it treats alike.
    pub fn columns(&self) -> usize {
        if let Kind::CapProNet(capsule, _) = self.kind {
            capsule.columns
        } else {
            1
        }
    }

    /// The products with the features, and each class's quadratic form. What depends only on the
    /// weights is not counted.
    pub fn cost(&self) -> Cost {
        let own = self.matrices.iter().map(Network::cost).sum::<Cost>();
        let form = self.classes * self.dimension.pow(2);

        Cost {
            macs: (own.macs + form as u64) * self.columns() as u64,
            ..own
        }
    }
}

/// Every class's matrix times every sample, as `[class, dimension, sample]`, in one product.
pub(super) fn project(matrices: Tensor<3>, features: Tensor<2>) -> Tensor<3> {
    let ([classes, dimension, width], samples) = (matrices.dims(), features.dims()[0]);
    matrices
        .reshape([classes * dimension, width])
        .matmul(features.transpose())
        .reshape([classes, dimension, samples])
}

/// Each class's W·Wᵀ.
pub(super) fn gram(matrices: Tensor<3>) -> Tensor<3> {
    matrices.clone().matmul(matrices.transpose())
}

/// The root of a sum of squares that rounding may have made negative, with a finite gradient at 0.
pub(super) fn length(squares: Tensor<2>) -> Tensor<2> {
    (burn::tensor::activation::relu(squares) + 1e-12).sqrt()
}

/// A subspace must be smaller than the space of `width` features that holds it.
pub(super) fn check_dimension(dimension: usize, width: usize) -> Result<()> {
    ensure(
        (1..width).contains(&dimension),
        "the subspaces' dimension",
        format_args!("at least 1, and under the {width} features"),
        dimension,
    )
}

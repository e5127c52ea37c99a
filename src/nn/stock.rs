//! The layers in burn's stock operations, for every device but our CPU kernels.

use burn::tensor::Tensor;
use burn::tensor::activation::{leaky_relu, relu, relu6, sigmoid};
use burn::tensor::module::{avg_pool2d, batch_norm, batch_norm_train, conv2d, linear, max_pool2d};
use burn::tensor::ops::{AvgPoolOptions, ConvOptions, MaxPoolOptions};

use super::{Layer, Network};
use crate::data::Shape;
use crate::kernels::{DropoutKeys, EPSILON, unbias};

pub(super) fn predict(network: &Network, input: Tensor<2>) -> Tensor<2> {
    Stock::new(network, network.parameters(), None).run(input)
}

/// The output in training, and the batch's statistics if the network has a BatchNorm.
pub(super) fn train(
    network: &Network,
    input: Tensor<2>,
    parameters: Vec<Tensor<1>>,
    dropout: Vec<DropoutKeys>,
) -> (Tensor<2>, Option<Tensor<1>>) {
    let mut stock = Stock::new(network, parameters, Some(dropout));
    let output = stock.run(input);
    (
        output,
        (!stock.statistics.is_empty()).then(|| Tensor::cat(stock.statistics, 0)),
    )
}

/// Walks the layers, using up parameters in the order in which the plan laid them out.
struct Stock<'a> {
    network: &'a Network,
    parameters: std::vec::IntoIter<Tensor<1>>,
    /// `None` in inference.
    dropout: Option<std::vec::IntoIter<DropoutKeys>>,
    statistics: Vec<Tensor<1>>,
    statistics_read: usize,
}

impl<'a> Stock<'a> {
    fn new(
        network: &'a Network,
        parameters: Vec<Tensor<1>>,
        dropout: Option<Vec<DropoutKeys>>,
    ) -> Self {
        let dropout = dropout.map(Vec::into_iter);
        Self {
            network,
            parameters: parameters.into_iter(),
            dropout,
            statistics: vec![],
            statistics_read: 0,
        }
    }

    fn run(&mut self, input: Tensor<2>) -> Tensor<2> {
        flatten(self.layers(
            &self.network.plan.layers,
            unflatten(input, self.network.input()),
        ))
    }

    fn parameter(&mut self) -> Tensor<1> {
        self.parameters
            .next()
            .expect("the plan has a parameter for each use")
    }

    fn layers(&mut self, layers: &[Layer], input: Tensor<4>) -> Tensor<4> {
        layers
            .iter()
            .fold(input, |input, layer| self.layer(layer, input))
    }

    fn layer(&mut self, layer: &Layer, x: Tensor<4>) -> Tensor<4> {
        let [images, inputs, height, width] = x.dims();
        match *layer {
            Layer::Conv {
                channels,
                size,
                stride,
                padding,
            } => {
                let weights = self
                    .parameter()
                    .reshape([size, size, inputs, channels])
                    .permute([3, 2, 0, 1]);
                conv2d(
                    x,
                    weights,
                    None,
                    ConvOptions::new([stride; 2], [padding; 2], [1; 2], 1),
                )
            }
            Layer::Depthwise { stride } => {
                let weights = self
                    .parameter()
                    .reshape([3, 3, 1, inputs])
                    .permute([3, 2, 0, 1]);
                conv2d(
                    x,
                    weights,
                    None,
                    ConvOptions::new([stride; 2], [1; 2], [1; 2], inputs),
                )
            }
            Layer::Bias => x + self.parameter().reshape([1, inputs, 1, 1]),
            Layer::Linear(outputs) => {
                let weights = self.parameter().reshape([height * width * inputs, outputs]);
                unflatten(
                    linear(flatten(x), weights, Some(self.parameter())),
                    Shape::flat(outputs),
                )
            }
            Layer::Norm => self.norm(x),
            Layer::Relu => relu(x),
            Layer::Relu6 => relu6(x),
            Layer::LeakyRelu(slope) => leaky_relu(x, slope.into()),
            Layer::MaxPool {
                size,
                stride,
                padding,
            } => max_pool2d(
                x,
                MaxPoolOptions::new([size; 2])
                    .with_stride([stride; 2])
                    .with_padding([padding; 2]),
            ),
            Layer::MeanPool { size, stride } => {
                avg_pool2d(x, AvgPoolOptions::new([size; 2]).with_stride([stride; 2]))
            }
            Layer::GlobalPool => x.mean_dim(2).mean_dim(3),
            Layer::Dropout(rate) => self.dropout(x, rate),
            Layer::SqueezeExcite(hidden) => {
                let excite = Layer::excitation(hidden, inputs);
                x.clone() * sigmoid(self.layers(&excite, x))
            }
            Layer::Residual {
                ref body,
                ref shortcut,
            } => {
                let (body, shortcut) = (self.layers(body, x.clone()), self.layers(shortcut, x));
                let [_, channels, height, width] = body.dims();
                match channels - shortcut.dims()[1] {
                    0 => body + shortcut,
                    missing => {
                        let zeros =
                            Tensor::zeros([images, missing, height, width], &shortcut.device());
                        body + Tensor::cat(vec![shortcut, zeros], 1)
                    }
                }
            }
            Layer::Repeat(copies) => Tensor::cat(vec![x; copies], 1),
            Layer::Dense(ref members) => members.iter().fold(x, |x, member| {
                Tensor::cat(vec![x.clone(), self.layers(member, x)], 1)
            }),
        }
    }

    fn norm(&mut self, x: Tensor<4>) -> Tensor<4> {
        let [images, channels, height, width] = x.dims();
        let (gamma, beta) = (self.parameter(), self.parameter());
        if let (None, Some(running)) = (&self.dropout, &self.network.statistics) {
            let [mean, variance] = [0, channels].map(|at| {
                running
                    .clone()
                    .narrow(0, self.statistics_read + at, channels)
            });
            self.statistics_read += 2 * channels;
            return batch_norm(x, gamma, beta, mean, variance, EPSILON.into());
        }
        let result = batch_norm_train(x, gamma, beta, EPSILON.into());
        self.statistics.extend([
            result.mean.inner(),
            result.variance.inner() * unbias(images * height * width),
        ]);
        result.output
    }

    fn dropout(&mut self, x: Tensor<4>, rate: f32) -> Tensor<4> {
        let Some(keys) = self.dropout.as_mut().and_then(Iterator::next) else {
            return x;
        };
        let [_, channels, height, width] = x.dims();
        let upload = |values: Vec<u32>| {
            self.network
                .backend
                .integers(values.into_iter().map(|value| value as usize))
        };
        let products = upload(keys.images).unsqueeze_dim::<2>(1) * upload(keys.factors).unsqueeze();
        let draws =
            (products + upload(keys.offsets).unsqueeze()).remainder_scalar(DropoutKeys::MODULUS);
        let mask = draws
            .greater_equal_elem(DropoutKeys::threshold(rate))
            .float()
            / (1.0 - rate);
        x * unflatten(mask, Shape::new(height, width, channels))
    }
}

/// From channels-last rows to burn's `[image, channel, row, column]`.
fn unflatten(rows: Tensor<2>, shape: Shape) -> Tensor<4> {
    let images = rows.dims()[0];
    match shape.pixels() {
        1 => rows.reshape([images, shape.channels, 1, 1]),
        _ => rows
            .reshape([images, shape.height, shape.width, shape.channels])
            .permute([0, 3, 1, 2]),
    }
}

fn flatten(maps: Tensor<4>) -> Tensor<2> {
    let [images, channels, height, width] = maps.dims();
    match height * width {
        1 => maps.reshape([images, channels]),
        pixels => maps
            .permute([0, 2, 3, 1])
            .reshape([images, pixels * channels]),
    }
}

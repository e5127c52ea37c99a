//! One hop: filters that slide over maps, and the pooling that follows them.

use serde::{Deserialize, Serialize};

use super::basis::Kernel;
use crate::cost::Cost;
use crate::data::Shape;
use crate::error::{Result, ensure, ensure_some};
use crate::export::{Graph, Value};
use crate::kernels::hop_filter::{Pool, Sweep};

/// The covariance of this many inputs takes 134 MB, and its eigenvectors take minutes.
const MAX_TAPS: usize = 4096;

/// What pooling between hops keeps of each window.
///
/// ```
/// # use sublearn::*;
/// let images = Dataset::sample()?.test.images.spaced(50)?;
/// let hops = PixelHopPlusPlus::params().pooling(HopPooling::Absolute).outputs(&[1]).fit(&images)?;
/// assert!(hops.transform(&images)?.values().iter().all(|&value| value >= 0.0));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HopPooling {
    /// The largest value.
    #[default]
    Signed,
    /// The largest absolute value.
    Absolute,
}

/// The window of the pooling between hops. Both have stride 2.
///
/// ```
/// # use sublearn::*;
/// let images = Dataset::sample()?.test.images.spaced(50)?;
/// let hops = PixelHopPlusPlus::params().window(HopWindow::Two).fit(&images)?;
/// assert_eq!(hops.shapes()[0].height, 14);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum HopWindow {
    /// 3×3, over a border of one zero. A side of n becomes ⌈n/2⌉.
    #[default]
    #[serde(rename = "3x3")]
    Three,
    /// 2×2. A side of n becomes ⌊n/2⌋.
    #[serde(rename = "2x2")]
    Two,
}

/// A fitted filter, for inspection. Its output is `weights` · patch + `bias`.
///
/// ```
/// # use sublearn::*;
/// let images = Dataset::sample()?.test.images.spaced(50)?;
/// let dc: &Filter = &Saab::params().fit(&images)?.filters()[0];
/// assert!(dc.weights.iter().all(|weight| (weight - 0.2).abs() < 1e-6));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Filter {
    /// The component chosen at each step from the image to this filter. Component 0 of a Saab
    /// transform is its DC kernel.
    pub path: Vec<usize>,
    /// Its share of its input's variance, times that input's own energy.
    pub energy: f64,
    /// The size of the patch that it reads.
    pub shape: Shape,
    /// A unit vector, row by row and channels last.
    pub weights: Vec<f32>,
    /// What centres the output. It is 0 for a DC kernel.
    pub bias: f64,
}

/// A square window with stride 1 over all channels of one map.
///
/// Its taps are numbered row by row and channels last, but the map is stored channel by channel.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Window {
    pub input: Shape,
    pub kernel: usize,
}

impl Window {
    /// Fails if the kernel does not fit in the map, which the error calls `name`.
    pub fn new(input: Shape, kernel: usize, name: &str) -> Result<Self> {
        ensure_some("kernel size", kernel)?;
        let what = format_args!("size of {name}");
        let found = format_args!("{}×{}", input.height, input.width);
        ensure(
            kernel <= input.height.min(input.width),
            what,
            format_args!("at least the kernel's {kernel}×{kernel}"),
            found,
        )?;
        let window = Self { input, kernel };
        ensure(
            window.taps() <= MAX_TAPS,
            "inputs of one Saab transform",
            format_args!("at most {MAX_TAPS}"),
            window.taps(),
        )?;
        Ok(window)
    }

    pub fn taps(self) -> usize {
        self.kernel * self.kernel * self.input.channels
    }

    /// A tap's row, column and channel.
    pub fn tap(self, tap: usize) -> (usize, usize, usize) {
        let pixel = tap / self.input.channels;
        (
            pixel / self.kernel,
            pixel % self.kernel,
            tap % self.input.channels,
        )
    }

    /// Where a tap of the first patch is in the map.
    pub fn offset(self, tap: usize) -> usize {
        let (row, column, channel) = self.tap(tap);
        (channel * self.input.height + row) * self.input.width + column
    }

    /// The rows and columns of patches.
    pub fn output(self) -> (usize, usize) {
        (
            self.input.height + 1 - self.kernel,
            self.input.width + 1 - self.kernel,
        )
    }

    pub fn positions(self) -> usize {
        self.output().0 * self.output().1
    }

    pub fn sweep(self) -> Sweep {
        let (height, width) = self.output();
        let origins = (0..height * width).map(|at| at / width * self.input.width + at % width);
        Sweep::new(
            origins.collect(),
            (0..self.taps()).map(|tap| self.offset(tap)).collect(),
        )
    }
}

/// One output map of a layer.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Channel {
    /// Which of the layer's input maps it reads.
    pub source: usize,
    pub path: Vec<usize>,
    pub energy: f64,
    pub bias: f64,
}

/// Filters of one size, each of which reads one of the input maps. They are in order of path.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Layer {
    pub window: Window,
    pub pooling: Option<(HopPooling, HopWindow)>,
    pub channels: Vec<Channel>,
    /// `[channel, tap]`.
    #[serde(with = "crate::store::floats")]
    pub weights: Vec<f32>,
}

impl Layer {
    pub fn new(window: Window, pooling: Option<(HopPooling, HopWindow)>) -> Self {
        Self {
            window,
            pooling,
            channels: Vec::new(),
            weights: Vec::new(),
        }
    }

    /// Adds the kernels fitted to one input map, which has the given path and energy.
    pub fn add(&mut self, source: usize, path: &[usize], energy: f64, kernels: Vec<Kernel>) {
        for (component, kernel) in kernels.into_iter().enumerate() {
            let path = [path, &[component]].concat();
            self.channels.push(Channel {
                source,
                path,
                energy: energy * kernel.energy,
                bias: kernel.bias,
            });
            self.weights.extend(kernel.weights);
        }
    }

    /// Drops the channels that are not wanted.
    pub fn retain(&mut self, wanted: impl Fn(&Channel) -> bool) {
        let filters = self
            .channels
            .iter()
            .zip(self.weights.chunks(self.window.taps()));
        self.weights = filters
            .filter(|(channel, _)| wanted(channel))
            .flat_map(|(_, weights)| weights)
            .copied()
            .collect();
        self.channels.retain(wanted);
    }

    /// How many channels come before the one with this path.
    pub fn position(&self, path: &[usize]) -> usize {
        self.channels
            .partition_point(|channel| channel.path.as_slice() < path)
    }

    /// The size of the output, after pooling.
    pub fn output(&self) -> Shape {
        let (height, width) = self.pool().map_or(self.window.output(), Pool::output);
        Shape::new(height, width, self.channels.len())
    }

    pub fn pool(&self) -> Option<Pool> {
        let (height, width) = self.window.output();
        self.pooling.map(|(pooling, window)| Pool {
            height,
            width,
            overlapping: window == HopWindow::Three,
            absolute: pooling == HopPooling::Absolute,
        })
    }

    pub fn filters(&self) -> Vec<Filter> {
        let shape = Shape::new(
            self.window.kernel,
            self.window.kernel,
            self.window.input.channels,
        );
        let filter = |(channel, weights): (&Channel, &[f32])| {
            let Channel {
                path, energy, bias, ..
            } = channel.clone();
            Filter {
                path,
                energy,
                shape,
                weights: weights.into(),
                bias,
            }
        };
        self.channels
            .iter()
            .zip(self.weights.chunks(shape.size()))
            .map(filter)
            .collect()
    }

    /// From maps to maps, in ONNX.
    pub fn export(&self, graph: &mut Graph, maps: Value) -> Value {
        let inputs = self.window.input.channels;
        let biases = Vec::from_iter(self.channels.iter().map(|channel| channel.bias as f32));
        let sources = self
            .channels
            .iter()
            .flat_map(|channel| channel.source * inputs..(channel.source + 1) * inputs);
        let maps = graph.pick(maps, 1, &Vec::from_iter(sources));
        let maps = graph.filter(
            maps,
            self.window.kernel,
            &self.weights,
            &biases,
            biases.len(),
        );
        let Some(pool) = self.pool() else { return maps };
        let maps = if pool.absolute {
            graph.op("Abs", &[maps])
        } else {
            maps
        };
        let border = usize::from(pool.overlapping);
        // Not `Pad`: ONNX Runtime folds that into the pooling, which pads with −∞.
        let framed =
            [2, 3]
                .into_iter()
                .zip([pool.height, pool.width])
                .fold(maps, |maps, (axis, len)| {
                    let edge = graph.pick(maps, axis, &[0]);
                    let zeros = vec![graph.apply("Mul", edge, &[0.0]); border];
                    graph.op_with(
                        "Concat",
                        &[&zeros[..], &[maps], &zeros[..len % 2 * border]].concat(),
                        &[("axis", &[axis])],
                    )
                });
        graph.slide("MaxPool", &[framed], [2 + border, 2, 0], &[])
    }

    pub fn cost(&self) -> Cost {
        Cost::of_filters(
            self.weights.len(),
            self.channels.len(),
            self.window.positions(),
        )
    }
}

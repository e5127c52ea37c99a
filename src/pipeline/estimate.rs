//! The time and memory that a pipeline will need.
//!
//! Times are modelled for the machine of [`Work`], and scaled by a short measurement of this one.

use std::time::Instant;

use super::{ClassifierParams, PipelineParams};
use crate::baselines::{Architecture, NeuralNet};
use crate::cost::Estimate;
use crate::data::{Images, Labels, Shape};
use crate::error::Result;
use crate::nn::{Device, Training, Work};

/// Seconds for each pixel value of each image, to fit PixelHop++ with DFT, and to apply it.
const HOPS_FIT: f64 = 1.5e-8;
const HOPS_APPLY: f64 = 5e-9;
/// The same for PixelHop with LAG.
const PIXELHOP: f64 = 7e-8;
/// Seconds for a multiply-accumulate of a wide hop, and how many times its fit outweighs applying it to its sample.
const WIDE_MAC: f64 = 5.5e-12;
const WIDE_FIT: f64 = 5.0;
/// About the columns of a last hop, and those of all hops after the first.
const COLUMNS: [f64; 2] = [2500.0, 8000.0];

/// The size of a problem.
///
/// ```
/// # use sublearn::*;
/// let lenet = ClassifierParams::NeuralNet(NeuralNet::params());
/// let params = Pipeline::params(FrontEndParams::default(), lenet);
/// let workload = Workload { shape: Shape::new(32, 32, 1), classes: 10, train: 60_000, test: 10_000 };
/// let estimate = params.estimate(workload, Calibration::measure(Device::Cpu)?)?;
/// assert!(estimate.seconds > 0.0 && estimate.bytes > 6e7);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Workload {
    pub shape: Shape,
    pub classes: usize,
    /// The samples to fit on, and those to predict.
    pub train: usize,
    pub test: usize,
}

/// How this machine compares with the one for which times are modelled.
///
/// ```
/// # use sublearn::*;
/// println!("{:?}", Calibration::measure(Device::Cpu)?);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Calibration {
    /// The factors on the time of work on the CPU, and on that of networks on the device.
    cpu: f64,
    device: f64,
}

impl Calibration {
    /// The machine for which times are modelled: two cores of an AMD EPYC (Zen 5).
    pub const MODELLED: Self = Self {
        cpu: 1.0,
        device: 1.0,
    };

    /// Trains a small network, for about half a second on each of the CPU and `device`.
    pub fn measure(device: Device) -> Result<Self> {
        let shape = Shape::new(32, 32, 3);
        let architecture = Architecture::ResNet { depth: 8 };
        let samples = 640;
        let images = Images::new(
            shape,
            (0..samples * shape.size())
                .map(|at| (at % 251) as u8)
                .collect(),
        )?;
        let labels = Labels::numbered((0..samples as u32).map(|at| at % 10).collect(), 10)?;
        let training = Training {
            epochs: 1,
            batch: 64,
            ..Training::default()
        };
        let modelled = Work::of(architecture.classifier(10)?, shape)?.0.training(
            &training,
            samples as f64,
            1.0,
        );
        let factor = |device| {
            let params = NeuralNet::params()
                .architecture(architecture.clone())
                .training(training.clone())
                .device(device);
            (0..3).try_fold(f64::INFINITY, |least, _| {
                let start = Instant::now();
                params
                    .fit(&images, &labels)
                    .map(|_| least.min(start.elapsed().as_secs_f64() / modelled))
            })
        };
        let cpu = factor(Device::Cpu)?;
        Ok(Self {
            cpu,
            device: if device == Device::Cpu {
                cpu
            } else {
                factor(device)?
            },
        })
    }
}

impl PipelineParams {
    /// Estimates a fit and its predictions, with no data.
    pub fn estimate(&self, workload: Workload, calibration: Calibration) -> Result<Estimate> {
        let front = self.preparation().front;
        let Workload {
            shape,
            classes,
            train,
            test,
        } = workload;
        let side = front.pad.or(front.resize);
        let image = side.map_or(shape, |side| Shape::new(side, side, shape.channels));
        let labelled = front.labelled.unwrap_or(train) as f64;
        let held_out = labelled * f64::from(front.validation);
        let rows = (labelled - held_out) * (front.copies + 1) as f64;
        let test = test as f64;
        let (size, mut bytes) = (image.size() as f64, (3 * train * shape.size()) as f64);
        let (input, seconds) = match (&front.hops, &front.pixelhop, &front.wide) {
            (Some(hops), ..) => {
                let columns = COLUMNS[usize::from(
                    hops.outputs
                        .as_ref()
                        .is_none_or(|outputs| outputs.len() > 1),
                )];
                let kept = front
                    .dft
                    .as_ref()
                    .and_then(|dft| dft.keep)
                    .map_or(columns, |keep| columns.min(keep as f64));
                bytes += 4.0 * labelled * columns;
                (
                    Shape::flat(kept as usize),
                    size * (HOPS_FIT * labelled + HOPS_APPLY * (rows + test)),
                )
            }
            (_, Some(_), _) => (
                Shape::flat(20 * classes),
                size * PIXELHOP * (labelled + rows + test),
            ),
            (.., Some(wide)) => {
                let (columns, macs) = wide.size(image);
                let images = rows + test + WIDE_FIT * labelled.min(2000.0);
                (Shape::flat(columns), WIDE_MAC * macs * images)
            }
            _ => (image, 0.0),
        };
        // Features are floats, and saving them takes copies.
        bytes += rows * input.size() as f64 * if input.pixels() == 1 { 16.0 } else { 2.0 };
        let (columns, count) = (input.size() as f64, classes as f64);
        let on_cpu = |seconds| {
            (
                Estimate {
                    seconds,
                    bytes: 8.0 * rows * columns,
                },
                calibration.cpu,
            )
        };
        let (own, factor) = match &self.classifier {
            ClassifierParams::NeuralNet(params) => (
                params.estimate(input, classes, [rows, held_out, test])?,
                calibration.device,
            ),
            ClassifierParams::SoftTree(params) => (
                params.estimate(input, classes, [rows, held_out, test])?,
                calibration.device,
            ),
            ClassifierParams::BoostedTrees(params) => on_cpu(params.seconds(rows, columns, count)),
            // About a third of the samples become support vectors, and each meets its pairs' samples a few times.
            ClassifierParams::Svm(_) => on_cpu(6e-12 * rows * (rows + test) * (columns + 150.0)),
            ClassifierParams::Slm(params) => on_cpu(params.seconds(rows, columns, count)),
        };
        Ok(Estimate {
            seconds: seconds * calibration.cpu + own.seconds * factor,
            bytes: bytes + own.bytes,
        })
    }
}

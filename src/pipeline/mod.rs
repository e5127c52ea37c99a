//! A front end and a classifier, fitted together and saved as one file.

mod classifier;
mod estimate;
mod front;
mod prepared;

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub use classifier::{Classifier, ClassifierParams};
pub use estimate::{Calibration, Workload};
pub use front::FrontEndParams;
pub use prepared::{Preparation, Prepared};

use crate::cost::Cost;
use crate::data::{Inputs, Labels, Predictions, Shape};
use crate::error::{Result, ensure_share};
use crate::nn::{Device, History};
use crate::progress::Progress;
use crate::saab::PixelHopPlusPlus;
use crate::sp::Inference;
use front::FrontEnd;

/// The settings of a [`Pipeline`]. Its seed, device and progress replace those of its parts.
///
/// ```
/// # use sublearn::*;
/// let (points, labels) = two_moons(100, 0.2, 0)?;
/// let svm = ClassifierParams::Svm(Svm::params());
/// let params = Pipeline::params(FrontEndParams::default(), svm);
/// assert_eq!(params.seed(1).fit(&points, &labels)?.input(), Shape::flat(2));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PipelineParams {
    /// The steps before the classifier.
    #[serde(default)]
    pub front: FrontEndParams,
    /// The classifier.
    pub classifier: ClassifierParams,
    #[serde(skip)]
    seed: u64,
    #[serde(skip)]
    device: Device,
    #[serde(skip)]
    progress: Progress,
}

impl PipelineParams {
    setters! {
        /// Decides every random choice. Default: 0.
        seed: u64;
        /// Where a network or a soft tree is trained. Default: [`Device::Cpu`].
        device: Device;
        /// Hears of every step.
        progress: Progress;
    }

    /// Fits the front end and then the classifier, on images or on a table.
    pub fn fit<'a>(&self, inputs: impl Into<Inputs<'a>>, labels: &Labels) -> Result<Pipeline> {
        self.device.check()?;
        self.fit_prepared(&self.prepare(inputs, labels)?)
    }

    /// The settings that [`Self::prepare`] reads. Where they are equal, so is its result.
    pub fn preparation(&self) -> Preparation {
        let wanted = self.classifier.validation();
        let validation = if self.front.validation > wanted.abs() {
            self.front.validation
        } else {
            wanted
        };
        Preparation {
            front: FrontEndParams {
                validation,
                ..self.front.clone()
            },
            seed: self.seed,
        }
    }

    /// The first half of [`Self::fit`]: the front end and its output.
    pub fn prepare<'a>(&self, inputs: impl Into<Inputs<'a>>, labels: &Labels) -> Result<Prepared> {
        ensure_share("the front end's validation", self.front.validation)?;
        self.preparation()
            .run(inputs.into(), labels, &self.progress)
    }

    /// The second half of [`Self::fit`]: the classifier.
    pub fn fit_prepared(&self, prepared: &Prepared) -> Result<Pipeline> {
        let classifier =
            self.classifier
                .clone()
                .fit(prepared, self.seed, self.device, self.progress.clone())?;
        Ok(Pipeline {
            front: prepared.front.clone(),
            classifier,
            columns: vec![],
        })
    }
}

/// Everything between an image and its class: preprocessing, features, classifier and class names.
///
/// ```
/// use sublearn::*;
///
/// let sample = Dataset::sample()?;
/// let front = FrontEndParams {
///     pad: Some(32),
///     hops: Some(PixelHopPlusPlus::params()),
///     dft: Some(Dft::params().keep(256)),
///     ..Default::default()
/// };
/// let tree = ClassifierParams::SoftTree(SoftTree::params().max_depth(1));
/// let pipeline = Pipeline::params(front, tree).fit(&sample.train.images, &sample.train.labels)?;
/// assert!(pipeline.predict(&sample.test.images)?.accuracy(&sample.test.labels)? > 70.0);
/// # Ok::<(), sublearn::Error>(())
/// ```
#[derive(Clone, Serialize, Deserialize)]
pub struct Pipeline {
    front: FrontEnd,
    classifier: Classifier,
    #[serde(default)]
    columns: Vec<String>,
}

impl Pipeline {
    /// The settings of a pipeline with these parts.
    pub fn params(front: FrontEndParams, classifier: ClassifierParams) -> PipelineParams {
        PipelineParams {
            front,
            classifier,
            seed: 0,
            device: Device::default(),
            progress: Progress::default(),
        }
    }

    /// Class probabilities, for samples of the size that the pipeline was fitted on.
    pub fn predict<'a>(&self, inputs: impl Into<Inputs<'a>>) -> Result<Predictions> {
        self.classifier
            .predict(&self.front.transform(inputs.into())?)
    }

    /// The same pipeline with another way for its soft tree, if it has one, to predict.
    #[must_use]
    pub fn with_inference(&self, inference: Inference) -> Self {
        match &self.classifier {
            Classifier::SoftTree(tree) => Self {
                classifier: Classifier::SoftTree(tree.with_inference(inference)),
                ..self.clone()
            },
            _ => self.clone(),
        }
    }

    /// The front end's cost and the classifier's together.
    pub fn cost(&self) -> Cost {
        self.front.cost() + self.classifier.cost()
    }

    /// The learning curves of a network or a soft tree.
    pub fn history(&self) -> Option<&History> {
        self.classifier.history()
    }

    /// The feature transform, pruned to the selected features, if there is one.
    pub fn hops(&self) -> Option<&PixelHopPlusPlus> {
        self.front.hops.as_ref()
    }

    /// The classifier.
    pub fn classifier(&self) -> &Classifier {
        &self.classifier
    }

    /// The size of the samples that it takes.
    pub fn input(&self) -> Shape {
        self.front.input
    }

    /// The names of the columns of the table that it was fitted on, if it has been told them.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// Names its input's columns, by which [`Reader::read_for`](crate::Reader::read_for) then finds them.
    pub fn with_columns(self, columns: &[String]) -> Result<Self> {
        if !columns.is_empty() {
            crate::error::ensure_equal(
                "size of a sample",
                self.input(),
                Shape::flat(columns.len()),
            )?;
        }
        Ok(Self {
            columns: columns.into(),
            ..self
        })
    }

    /// Writes the pipeline as an ONNX model, from `input` to `probabilities`. Hard SLM has no export.
    ///
    /// The input is `float32` `[sample, feature]`, or `uint8` `[sample, row, column, channel]` at the
    /// size that the front end resizes to. The metadata list the `classes` and `columns`, as JSON.
    pub fn save_onnx(&self, path: impl AsRef<Path>) -> Result<()> {
        let (mut graph, rows) = self.front.export();
        let probabilities = self
            .classifier
            .export(&mut graph, rows, self.front.gives_images())?;
        let bytes = graph.finish(probabilities, self.classifier.names(), &self.columns);
        crate::store::write_whole(path.as_ref(), |file| file.write_all(&bytes))
    }

    /// Writes the pipeline as one safetensors file.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        crate::save(self, path)
    }

    /// Reads what [`Self::save`] wrote, onto the CPU.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        crate::load(path)
    }
}

impl fmt::Debug for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut tuple = f.debug_tuple("Pipeline");
        if let Some(hops) = self.hops() {
            tuple.field(hops);
        }
        tuple.field(&self.classifier).finish()
    }
}

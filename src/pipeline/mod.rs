//! A front end and a classifier, fitted together and saved as one file.

mod front;

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub use front::{FrontEndParams, Preparation, Prepared};

use crate::baselines::{BoostedTrees, BoostedTreesParams, NeuralNet, NeuralNetParams};
use crate::cost::Cost;
use crate::data::{Images, Labels, Predictions};
use crate::error::Result;
use crate::nn::{Device, History};
use crate::progress::Progress;
use crate::saab::PixelHopPlusPlus;
use crate::sp::{Inference, SoftTree, SoftTreeParams};
use front::FrontEnd;

/// The last step of a pipeline, before it is fitted.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, clippy::large_enum_variant)]
pub enum ClassifierParams {
    SoftTree(SoftTreeParams),
    NeuralNet(NeuralNetParams),
    BoostedTrees(BoostedTreesParams),
}

/// The last step of a fitted pipeline.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, clippy::large_enum_variant)]
pub enum Classifier {
    SoftTree(SoftTree),
    NeuralNet(NeuralNet),
    BoostedTrees(BoostedTrees),
}

/// The settings of a [`Pipeline`]. Its seed, device and progress replace those of its parts.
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

    /// Fits the front end and then the classifier.
    pub fn fit(&self, images: &Images, labels: &Labels) -> Result<Pipeline> {
        self.device.check()?;
        self.fit_prepared(&self.prepare(images, labels)?)
    }

    /// The settings that [`Self::prepare`] reads. Where they are equal, so is its result.
    pub fn preparation(&self) -> Preparation {
        let validation = match &self.classifier {
            ClassifierParams::SoftTree(params) => params.validation,
            ClassifierParams::NeuralNet(params) => params.validation,
            ClassifierParams::BoostedTrees(_) => 0.0,
        };
        Preparation {
            front: self.front.clone(),
            validation,
            seed: self.seed,
        }
    }

    /// The first half of [`Self::fit`]: the front end and its output.
    pub fn prepare(&self, images: &Images, labels: &Labels) -> Result<Prepared> {
        self.preparation().run(images, labels, &self.progress)
    }

    /// The second half of [`Self::fit`]: the classifier.
    pub fn fit_prepared(&self, prepared: &Prepared) -> Result<Pipeline> {
        let (output, labels, rows) = (&prepared.output, &prepared.labels, prepared.rows());
        let (seed, device, progress) = (self.seed, self.device, self.progress.clone());
        let classifier = match self.classifier.clone() {
            ClassifierParams::SoftTree(params) => Classifier::SoftTree(
                params
                    .seed(seed)
                    .device(device)
                    .progress(progress)
                    .fit_rows(output.inputs(), labels, rows)?,
            ),
            ClassifierParams::NeuralNet(params) => Classifier::NeuralNet(
                params
                    .seed(seed)
                    .device(device)
                    .progress(progress)
                    .fit_rows(output.inputs(), labels, rows)?,
            ),
            ClassifierParams::BoostedTrees(params) => Classifier::BoostedTrees(
                params
                    .seed(seed)
                    .progress(progress)
                    .fit(output.features()?, labels)?,
            ),
        };
        Ok(Pipeline {
            front: prepared.front.clone(),
            classifier,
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

    /// Class probabilities, for images of the size that the pipeline was fitted on.
    pub fn predict(&self, images: &Images) -> Result<Predictions> {
        let output = self.front.transform(images)?;
        match &self.classifier {
            Classifier::SoftTree(tree) => tree.predict(output.inputs()),
            Classifier::NeuralNet(network) => network.predict(output.inputs()),
            Classifier::BoostedTrees(trees) => trees.predict(output.features()?),
        }
    }

    /// The same pipeline with another way for its soft tree, if it has one, to predict.
    #[must_use]
    pub fn with_inference(&self, inference: Inference) -> Self {
        match &self.classifier {
            Classifier::SoftTree(tree) => Self {
                front: self.front.clone(),
                classifier: Classifier::SoftTree(tree.with_inference(inference)),
            },
            _ => self.clone(),
        }
    }

    /// The front end's cost and the classifier's together.
    pub fn cost(&self) -> Cost {
        self.front.cost()
            + match &self.classifier {
                Classifier::SoftTree(tree) => tree.cost(),
                Classifier::NeuralNet(network) => network.cost(),
                Classifier::BoostedTrees(trees) => trees.cost(),
            }
    }

    /// The learning curves of a network or a soft tree.
    pub fn history(&self) -> Option<&History> {
        match &self.classifier {
            Classifier::SoftTree(tree) => Some(tree.history()),
            Classifier::NeuralNet(network) => Some(network.history()),
            Classifier::BoostedTrees(_) => None,
        }
    }

    /// The feature transform, pruned to the selected features, if there is one.
    pub fn hops(&self) -> Option<&PixelHopPlusPlus> {
        self.front.hops.as_ref()
    }

    /// The classifier.
    pub fn classifier(&self) -> &Classifier {
        &self.classifier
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

//! SLM/SP: the subspace learning machine with soft partitioning (Fu, Wang, Mishra and Kuo, 2024).

mod estimate;
mod frozen;
mod growth;
mod node;
mod outline;
mod params;
#[cfg(test)]
mod tests;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use outline::Outline;
pub use params::{Inference, SoftTreeParams, TreeLoss};

use crate::cost::Cost;
use crate::data::{Inputs, Labels, Predictions, Scaler};
use crate::error::Result;
use crate::export::{Graph, Value};
use crate::nn::{Device, History, Model, Pass, Samples, classify, download};
use growth::Grower;
use node::Node;

/// A soft decision tree, grown greedily and then refined as a whole.
///
/// Routers, edges and leaves are lists of [`Layer`](crate::Layer)s. Inputs are standardised.
///
/// ```
/// use sublearn::{Features, Labels, Layer, SoftTree, Training};
///
/// // Exclusive or, which one linear leaf cannot learn.
/// let points = (0..400).flat_map(|at| [(at % 20) as f32 - 9.5, (at / 20) as f32 - 9.5]);
/// let features = Features::new(2, points.collect())?;
/// let classes = features.values().chunks(2).map(|point| u32::from(point[0] * point[1] > 0.0));
/// let labels = Labels::numbered(classes.collect(), 2)?;
///
/// let training = Training { batch: 16, rate: 0.05, ..Default::default() };
/// let params = SoftTree::params().router(Layer::hidden(&[16], 0.0)).max_depth(2);
/// let tree = params.grow(training.clone()).refine(training).fit(&features, &labels)?;
/// assert!(tree.outline().leaves() > 1);
/// assert!(tree.predict(&features)?.accuracy(&labels)? > 95.0);
/// # Ok::<(), sublearn::Error>(())
/// ```
#[derive(Clone, Serialize, Deserialize)]
pub struct SoftTree {
    root: Node,
    inference: Inference,
    scaler: Scaler,
    names: Vec<String>,
    outline: Outline,
    history: History,
}

impl SoftTreeParams {
    /// Grows and refines a tree on images or features.
    pub fn fit<'a>(&self, inputs: impl Into<Inputs<'a>>, labels: &Labels) -> Result<SoftTree> {
        self.fit_rows(
            inputs.into(),
            labels,
            labels.hold_out(self.validation, self.seed)?,
        )
    }

    /// With the (training, validation) rows given, each in ascending order.
    pub(crate) fn fit_rows(
        &self,
        inputs: Inputs,
        labels: &Labels,
        rows: (Vec<usize>, Vec<usize>),
    ) -> Result<SoftTree> {
        let settings = (self, self.seed, self.device.to_string(), &rows);
        let params = self
            .clone()
            .progress(self.progress.of_labelled(&settings, inputs, labels)?);
        let (train, validation) = Samples::split(inputs, labels, rows, &self.device.open()?)?;
        let grow = || {
            let (mut root, history) = Grower::fit(&params, &train, &validation)?;
            let outline = Outline::measure(&root, &train)?;
            root.free_buffers();
            let (scaler, names) = ((*train.scaler).clone(), labels.names().to_vec());
            Ok(SoftTree {
                root,
                inference: Inference::default(),
                scaler,
                names,
                outline,
                history,
            })
        };
        crate::threads::on_worker(grow)
    }
}

impl SoftTree {
    /// The default settings.
    pub fn params() -> SoftTreeParams {
        SoftTreeParams::default()
    }

    /// Class probabilities, by single-path inference unless [`Self::with_inference`] says otherwise.
    pub fn predict<'a>(&self, inputs: impl Into<Inputs<'a>>) -> Result<Predictions> {
        classify(
            inputs.into(),
            &self.scaler,
            self.root.head.backend(),
            &self.names,
            |input| match self.inference {
                Inference::SinglePath => self.root.single_path(input),
                Inference::FullPath => {
                    download(self.root.leaves(&mut Pass::inference(), input).mixture())
                }
            },
        )
    }

    /// The same tree with another way to predict. The weights are shared, not copied.
    #[must_use]
    pub fn with_inference(&self, inference: Inference) -> Self {
        Self {
            inference,
            ..self.clone()
        }
    }

    /// The same tree on another device. A loaded tree starts on the CPU.
    pub fn on(&self, device: Device) -> Result<Self> {
        Ok(Self {
            root: self.root.on(&device.open()?)?,
            ..self.clone()
        })
    }

    /// All parameters, and the work for one sample: in single-path inference, on the costliest path.
    pub fn cost(&self) -> Cost {
        self.root.cost(self.inference)
    }

    /// The tree's shape, with the classes that reach each node.
    pub fn outline(&self) -> &Outline {
        &self.outline
    }

    /// One sample's way through the tree: each node's share is the probability of reaching it, and its
    /// classes are what the leaves below it predict.
    pub fn trace<'a>(&self, inputs: impl Into<Inputs<'a>>, sample: usize) -> Result<Outline> {
        let sample = inputs.into().select(&[sample])?;
        self.scaler.check(sample.inputs())?;
        let values = self.scaler.apply(sample.inputs(), &[0], &[]);
        Outline::trace(
            &self.root,
            self.root
                .head
                .backend()
                .matrix(values, self.scaler.shape().size()),
        )
    }

    pub(crate) fn export(&self, graph: &mut Graph, rows: Value) -> Result<Value> {
        let rows = self.scaler.export(graph, rows);
        self.root.export(graph, rows, self.inference)
    }

    /// The learning curves of growth and refinement.
    pub fn history(&self) -> &History {
        &self.history
    }

    /// The names of the classes.
    pub fn names(&self) -> &[String] {
        &self.names
    }
}

impl fmt::Debug for SoftTree {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let leaves = self.outline.leaves();
        let depth = self.outline.depth();
        let params = self.cost().params;
        write!(
            f,
            "SoftTree({leaves} leaves, depth {depth}, {params} parameters)"
        )
    }
}

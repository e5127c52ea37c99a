//! The classifiers that can end a pipeline.

use serde::{Deserialize, Serialize};

use super::Prepared;
use crate::baselines::{
    BoostedTrees, BoostedTreesParams, NeuralNet, NeuralNetParams, Svm, SvmParams,
};
use crate::cost::Cost;
use crate::data::{Predictions, Table};
use crate::error::{Error, Result};
use crate::export::{Graph, Value};
use crate::nn::{Device, History};
use crate::progress::Progress;
use crate::slm::{Slm, SlmParams};
use crate::sp::{Outline, SoftTree, SoftTreeParams};

/// The last step of a pipeline, before it is fitted.
///
/// ```
/// # use sublearn::*;
/// let (points, labels) = two_moons(100, 0.2, 0)?;
/// let svm = ClassifierParams::Svm(Svm::params());
/// let params = Pipeline::params(FrontEndParams::default(), svm);
/// assert!(params.fit(&points, &labels)?.predict(&points)?.accuracy(&labels)? > 85.0);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, clippy::large_enum_variant)]
pub enum ClassifierParams {
    SoftTree(SoftTreeParams),
    NeuralNet(NeuralNetParams),
    BoostedTrees(BoostedTreesParams),
    Svm(SvmParams),
    Slm(SlmParams),
}

impl ClassifierParams {
    /// The share of the samples that it holds out.
    pub(super) fn validation(&self) -> f32 {
        match self {
            Self::SoftTree(params) => params.validation,
            Self::NeuralNet(params) => params.validation,
            _ => 0.0,
        }
    }

    pub(super) fn fit(
        self,
        prepared: &Prepared,
        seed: u64,
        device: Device,
        progress: Progress,
    ) -> Result<Classifier> {
        let (inputs, labels, rows) = (prepared.output.inputs(), &prepared.labels, prepared.rows());
        Ok(match self {
            Self::SoftTree(params) => Classifier::SoftTree(
                params
                    .seed(seed)
                    .device(device)
                    .progress(progress)
                    .fit_rows(inputs, labels, rows)?,
            ),
            Self::NeuralNet(params) => {
                let pool = prepared.pool.as_ref().map(Table::inputs);
                Classifier::NeuralNet(
                    params
                        .seed(seed)
                        .device(device)
                        .progress(progress)
                        .fit_rows(inputs, labels, rows, pool)?,
                )
            }
            Self::BoostedTrees(params) => {
                let (table, labels) = prepared.table()?;
                Classifier::BoostedTrees(params.seed(seed).progress(progress).fit(&table, &labels)?)
            }
            Self::Svm(params) => {
                let (table, labels) = prepared.table()?;
                Classifier::Svm(params.progress(progress).fit(&*table, &labels)?)
            }
            Self::Slm(params) => {
                let (table, labels) = prepared.table()?;
                Classifier::Slm(params.seed(seed).progress(progress).fit(&table, &labels)?)
            }
        })
    }
}

/// The last step of a fitted pipeline.
///
/// ```
/// # use sublearn::*;
/// let (points, labels) = two_moons(100, 0.2, 0)?;
/// let svm = ClassifierParams::Svm(Svm::params());
/// let params = Pipeline::params(FrontEndParams::default(), svm);
/// assert!(matches!(params.fit(&points, &labels)?.classifier(), Classifier::Svm(_)));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, clippy::large_enum_variant)]
pub enum Classifier {
    SoftTree(SoftTree),
    NeuralNet(NeuralNet),
    BoostedTrees(BoostedTrees),
    Svm(Svm),
    Slm(Slm),
}

impl Classifier {
    pub(super) fn predict(&self, table: &Table) -> Result<Predictions> {
        match self {
            Self::SoftTree(tree) => tree.predict(table.inputs()),
            Self::NeuralNet(network) => network.predict(table.inputs()),
            Self::BoostedTrees(trees) => trees.predict(&table.features()),
            Self::Svm(svm) => svm.predict(&*table.features()),
            Self::Slm(slm) => slm.predict(&table.features()),
        }
    }

    /// The probabilities in ONNX, from rows of features or of pixel values.
    pub(super) fn export(&self, graph: &mut Graph, rows: Value, of_pixels: bool) -> Result<Value> {
        let is_scaled = of_pixels && !matches!(self, Self::SoftTree(_) | Self::NeuralNet(_));
        let rows = if is_scaled {
            graph.apply("Div", rows, &[255.0])
        } else {
            rows
        };
        match self {
            Self::SoftTree(tree) => tree.export(graph, rows),
            Self::NeuralNet(network) => network.export(graph, rows),
            Self::BoostedTrees(trees) => trees.export(graph, rows),
            Self::Svm(svm) => svm.export(graph, rows),
            Self::Slm(_) => Err(Error::invalid(
                "the classifier to export to ONNX",
                "any but hard SLM",
                "hard SLM",
            )),
        }
    }

    /// The names of the classes.
    pub fn names(&self) -> &[String] {
        match self {
            Self::SoftTree(tree) => tree.names(),
            Self::NeuralNet(network) => network.names(),
            Self::BoostedTrees(trees) => trees.names(),
            Self::Svm(svm) => svm.names(),
            Self::Slm(slm) => slm.names(),
        }
    }

    /// Its parameters, and the work for one sample.
    pub fn cost(&self) -> Cost {
        match self {
            Self::SoftTree(tree) => tree.cost(),
            Self::NeuralNet(network) => network.cost(),
            Self::BoostedTrees(trees) => trees.cost(),
            Self::Svm(svm) => svm.cost(),
            Self::Slm(slm) => slm.cost(),
        }
    }

    /// The learning curves of a network or a soft tree.
    pub fn history(&self) -> Option<&History> {
        match self {
            Self::SoftTree(tree) => Some(tree.history()),
            Self::NeuralNet(network) => Some(network.history()),
            _ => None,
        }
    }

    /// The shape of a soft tree, a hard one, or a forest's first.
    pub fn outline(&self) -> Option<Outline> {
        match self {
            Self::SoftTree(tree) => Some(tree.outline().clone()),
            Self::Slm(slm) => slm.outline(),
            _ => None,
        }
    }
}

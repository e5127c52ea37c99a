//! Gradient-boosted trees with XGBoost's algorithm (Chen and Guestrin, 2016), through hessboost.

use std::fmt;
use std::ops::ControlFlow;

use hessboost::objective::Multiclass;
use hessboost::prelude::{
    BoostedModel, DMatrix, Iterations, ModelFormat, Objective, Trainer, TrainingParams, TreeMethod,
};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::checkpoint::StageFile;
use crate::cost::Cost;
use crate::data::{Features, Inputs, Labels, Predictions};
use crate::error::{
    Error, Result, ensure, ensure_equal, ensure_not_negative, ensure_some, ensure_within,
};
use crate::export::{Graph, Value};
use crate::progress::Progress;

/// The settings of [`BoostedTrees`]. Each setter gives its default and its name in XGBoost.
///
/// ```
/// # use sublearn::*;
/// let (points, labels) = two_moons(100, 0.2, 0)?;
/// let trees = BoostedTrees::params().rounds(20).max_depth(3).fit(&points, &labels)?;
/// assert!(trees.predict(&points)?.accuracy(&labels)? > 90.0);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BoostedTreesParams {
    rounds: usize,
    max_depth: usize,
    learning_rate: f64,
    row_share: f64,
    column_share: f64,
    bins: usize,
    lambda: f64,
    min_child_weight: f64,
    seed: u64,
    #[serde(skip)]
    progress: Progress,
}

impl Default for BoostedTreesParams {
    fn default() -> Self {
        Self {
            rounds: 100,
            max_depth: 5,
            learning_rate: 0.3,
            row_share: 1.0,
            column_share: 1.0,
            bins: 256,
            lambda: 1.0,
            min_child_weight: 1.0,
            seed: 0,
            progress: Progress::default(),
        }
    }
}

impl BoostedTreesParams {
    setters! {
        /// The number of rounds, each of which adds one tree a class (100; `num_boost_round`).
        rounds: usize;
        /// The most splits between a root and a leaf (5; `max_depth`).
        max_depth: usize;
        /// The factor on each new tree (0.3; `eta`).
        learning_rate: f64;
        /// The share of the samples that a tree is grown on (1; `subsample`).
        row_share: f64;
        /// The share of the features that a tree may split on (1; `colsample_bytree`).
        column_share: f64;
        /// The most quantile bins of a feature (256; `max_bin`).
        bins: usize;
        /// The L2 penalty on leaf values (1; `lambda`).
        lambda: f64;
        /// The least sum of Hessians in a leaf (1; `min_child_weight`).
        min_child_weight: f64;
        /// The seed of the row and column sampling (0).
        seed: u64;
        /// Receives an update after each round.
        progress: Progress;
    }

    /// Fits trees to the softmax loss. The result does not depend on the number of threads.
    pub fn fit(&self, features: &Features, labels: &Labels) -> Result<BoostedTrees> {
        self.check()?;
        Inputs::from(features).check_labelled(labels.len())?;
        let model = (labels.classes() > 1)
            .then(|| self.boost(features, labels))
            .transpose()?;
        Ok(BoostedTrees {
            columns: features.columns(),
            names: labels.names().to_vec(),
            model,
        })
    }

    fn check(&self) -> Result<()> {
        ensure_some("rounds", self.rounds)?;
        ensure_some("max_depth", self.max_depth)?;
        ensure_within("bins", self.bins, 2..=1 << 16)?;
        for (what, value) in [
            ("learning_rate", self.learning_rate),
            ("row_share", self.row_share),
            ("column_share", self.column_share),
        ] {
            ensure(
                value > 0.0 && value <= 1.0,
                what,
                "over 0 and at most 1",
                value,
            )?;
        }
        ensure_not_negative("lambda", self.lambda)?;
        ensure_not_negative("min_child_weight", self.min_child_weight)
    }

    /// The modelled time of a fit.
    pub(crate) fn seconds(&self, rows: f64, columns: f64, classes: f64) -> f64 {
        let tree =
            rows * self.row_share * self.max_depth as f64 * (columns * self.column_share + 20.0);
        1e-8 * rows * columns + 1.6e-10 * tree * classes * self.rounds as f64
    }

    /// Boosts until a checkpoint is due, again and again.
    fn boost(&self, features: &Features, labels: &Labels) -> Result<Model> {
        let progress = self.progress.of_labelled(self, features.into(), labels)?;
        let mut file = progress.stage();
        let mut model: Option<Model> = file.load();
        loop {
            if let Some(model) = model.take_if(|model| model.0.num_boost_rounds() >= self.rounds) {
                return file.finish(&model).map(|()| model);
            }
            let longer = self.continued(
                features,
                labels,
                model.as_ref().map(|model| &model.0),
                &file,
            );
            file.keep(model.insert(Model(
                longer.map_err(|cause| Error::failed("fitting boosted trees", cause))?,
            )))?;
        }
    }

    fn continued(
        &self,
        features: &Features,
        labels: &Labels,
        start: Option<&BoostedModel>,
        file: &StageFile,
    ) -> hessboost::error::Result<BoostedModel> {
        let params = TrainingParams::builder()
            .objective(Objective::Softprob(Multiclass::new(labels.classes())?))
            .tree_method(TreeMethod::Hist)
            .max_depth(self.max_depth)
            .eta(self.learning_rate)
            .subsample(self.row_share)
            .colsample_bytree(self.column_share)
            .max_bin(self.bins)
            .lambda(self.lambda)
            .min_child_weight(self.min_child_weight)
            .seed(self.seed)
            .build()?;
        let targets: Vec<f32> = labels.indices().iter().map(|&class| class as f32).collect();
        let data = DMatrix::from_dense(features.values(), features.rows(), features.columns())?
            .with_labels(&targets)?;
        let first = start.map_or(0, BoostedModel::num_boost_rounds);
        let mut done = first;
        let trainer = Trainer::new(&params, &data, self.rounds - first).on_round(|_| {
            done += 1;
            self.progress.report("boosting", done, self.rounds, "");
            if file.is_due() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
        Ok(start
            .into_iter()
            .fold(trainer, Trainer::init_model)
            .train()?
            .model)
    }
}

/// A classifier of gradient-boosted trees.
///
/// ```
/// use sublearn::{BoostedTrees, Features, Labels};
///
/// let features = Features::new(1, (0..30).map(|x| x as f32).collect())?;
/// let labels = Labels::numbered((0..30).map(|x| x / 10).collect(), 3)?;
/// let trees = BoostedTrees::params().rounds(5).fit(&features, &labels)?;
/// assert_eq!(trees.predict(&features)?.accuracy(&labels)?, 100.0);
/// # Ok::<(), sublearn::Error>(())
/// ```
#[derive(Clone, Serialize, Deserialize)]
pub struct BoostedTrees {
    columns: usize,
    names: Vec<String>,
    /// None if there is only one class.
    model: Option<Model>,
}

impl BoostedTrees {
    /// The default settings.
    pub fn params() -> BoostedTreesParams {
        BoostedTreesParams::default()
    }

    /// The class probabilities of each row.
    pub fn predict(&self, features: &Features) -> Result<Predictions> {
        ensure_equal("number of features", self.columns, features.columns())?;
        let probabilities = match &self.model {
            Some(Model(model)) => model
                .predict_rows(features.values(), Iterations::Best)
                .map_err(|cause| Error::failed("applying boosted trees", cause))?
                .into_vec(),
            None => vec![1.0; features.rows()],
        };
        Predictions::new(probabilities, &self.names)
    }

    /// The names of the classes.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The probabilities in ONNX. All trees descend together, a level at a time, and a leaf leads to itself.
    pub(crate) fn export(&self, graph: &mut Graph, rows: Value) -> Result<Value> {
        let Model(model) = self
            .model
            .as_ref()
            .ok_or_else(|| Error::invalid("classes of boosted trees to export", "at least 2", 1))?;
        let mut roots = vec![];
        let mut features = vec![];
        let mut children = [vec![], vec![]];
        let mut thresholds = vec![];
        let mut values = vec![];
        let mut depths = vec![];
        for (tree, weight) in model.trees().iter().zip(model.tree_weights()) {
            let root = features.len();
            roots.push(root as i64);
            depths.resize(root + tree.nodes().len(), 0);
            for (at, node) in (root..).zip(tree.nodes()) {
                for (children, child) in children.iter_mut().zip([node.left, node.right]) {
                    let child = if node.is_leaf() {
                        at
                    } else {
                        root + child as usize
                    };
                    depths[child] = depths[at] + usize::from(child != at);
                    children.push(child as i64);
                }
                features.push(if node.is_leaf() {
                    0
                } else {
                    node.split_feature.into()
                });
                thresholds.push(node.split_cond);
                values.push(weight * node.leaf_value);
            }
        }
        let [features, left, right] = [features, children[0].clone(), children[1].clone()]
            .map(|table| graph.integers(&[table.len()], table));
        let [thresholds, values] =
            [thresholds, values].map(|table| graph.floats(&[table.len()], &table));
        let roots = graph.integers(&[roots.len()], roots);
        let column = graph.pick(rows, 1, &[0]);
        let samples = graph.op("Shape", &[column]);
        let mut nodes = graph.op("Expand", &[roots, samples]);
        for _ in 0..depths.into_iter().max().unwrap_or(0) {
            let [feature, threshold, left, right] = [features, thresholds, left, right]
                .map(|table| graph.op("Gather", &[table, nodes]));
            let value = graph.op_with("GatherElements", &[rows, feature], &[("axis", &[1])]);
            let goes_left = graph.op("Less", &[value, threshold]);
            nodes = graph.op("Where", &[goes_left, left, right]);
        }
        let leaves = graph.op("Gather", &[values, nodes]);
        let leaves = graph.reshape(leaves, &[model.num_boost_rounds(), self.names.len()]);
        let sums = graph.sum(leaves, 1);
        let logits = graph.apply("Add", sums, model.base_scores());
        Ok(graph.op("Softmax", &[logits]))
    }

    /// A split stores a feature and a threshold, a leaf one value, and a class one intercept.
    /// Trees only compare and add, so there are no MACs.
    pub fn cost(&self) -> Cost {
        let params = self.model.as_ref().map_or(0, |Model(model)| {
            let nodes = model.trees().iter().flat_map(|tree| tree.nodes());
            let numbers: usize = nodes.map(|node| if node.is_leaf() { 1 } else { 2 }).sum();
            numbers + self.names.len()
        });
        Cost {
            params: params as u64,
            ..Cost::default()
        }
    }
}

impl fmt::Debug for BoostedTrees {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let trees = self
            .model
            .as_ref()
            .map_or(0, |Model(model)| model.num_trees());
        write!(
            f,
            "BoostedTrees({trees} trees, {} features, {} classes)",
            self.columns,
            self.names.len()
        )
    }
}

/// Serialises as hessboost's own compressed format, which its later releases go on reading.
#[derive(Clone)]
struct Model(BoostedModel);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored {
    Tensor(#[serde(with = "crate::store::bytes")] Vec<u8>),
    /// As format 1 has it, in the file's header.
    Base64(String),
}

impl Serialize for Model {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let bytes = self.0.encode(ModelFormat::Binary);
        Stored::Tensor(bytes.map_err(ser::Error::custom)?).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Model {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let bytes = match Stored::deserialize(deserializer)? {
            Stored::Tensor(bytes) => bytes,
            Stored::Base64(text) => base64_simd::STANDARD
                .decode_to_vec(text)
                .map_err(de::Error::custom)?,
        };
        BoostedModel::decode(bytes, ModelFormat::Binary)
            .map(Self)
            .map_err(de::Error::custom)
    }
}

//! Greedy growth (the paper's §3.2.2) and global refinement (§3.2.3).

use std::collections::VecDeque;

use burn::tensor::Tensor;

use super::SoftTreeParams;
use super::frozen::{Ledger, Scores};
use super::node::Node;
use crate::data::Shape;
use crate::error::{Result, ensure, ensure_not_negative, ensure_share, ensure_within};
use crate::nn::{Batch, History, Layer, Network, Objective, Pass, Samples, Stage, Task, Training};
use crate::random::{Generator, generator};
use crate::slab::Modules;

/// Maps with a shorter side are not extended.
const SMALLEST_MAP: usize = 3;

#[derive(Clone, Copy, PartialEq)]
enum Change {
    Split,
    Extend,
}

/// A trained candidate for a leaf's place.
struct Candidate {
    subtree: Node,
    /// The whole tree's validation loss with it.
    loss: f32,
    /// Its place in the history.
    stage: usize,
}

/// A leaf that may grow.
struct Site<'a> {
    tree: &'a Node,
    way: &'a [usize],
    /// Its number from the left.
    leaf: usize,
    /// The training samples that reach it.
    samples: Samples<'a>,
    /// Each class's sum of the probabilities of reaching it.
    masses: Vec<f32>,
    /// What it receives from each training and each validation sample, where that is kept.
    inputs: Option<[Tensor<2>; 2]>,
}

pub(super) struct Grower<'a> {
    params: &'a SoftTreeParams,
    modules: Modules,
    train: Ledger<'a>,
    validation: Ledger<'a>,
    history: History,
}

impl<'a> Grower<'a> {
    /// Grows and refines a tree. The rows of both sets of samples are in ascending order.
    pub fn fit(
        params: &'a SoftTreeParams,
        train: &'a Samples<'a>,
        validation: &'a Samples<'a>,
    ) -> Result<(Node, History)> {
        let expected =
            "at least 1, to judge growth by; give more samples or a larger validation share";
        ensure(!validation.rows.is_empty(), "held-out samples", expected, 0)?;
        ensure(
            params.min_depth <= params.max_depth,
            "min_depth",
            format_args!("at most max_depth, {}", params.max_depth),
            params.min_depth,
        )?;
        ensure_not_negative("min_gain", params.min_gain)?;
        ensure_within("specialise", params.specialise, 0.0..=100.0)?;
        ensure_share("min_reach", params.min_reach)?;
        train.check(&params.refine)?;
        let modules = params.layers(train.shape())?;
        let train = Ledger::new(train, params.grow.label_smoothing);
        let validation = Ledger::new(validation, 0.0);
        let mut grower = Self {
            params,
            modules,
            train,
            validation,
            history: History::default(),
        };
        let tree = grower.grow()?;
        let tree = grower.train_whole("refine", &params.refine, tree)?;
        Ok((tree, grower.history))
    }

    /// Visits the leaves breadth-first, and splits, extends or keeps each.
    fn grow(&mut self) -> Result<Node> {
        let stem = self
            .params
            .slab
            .as_ref()
            .and_then(|slab| slab.stem(self.train.samples))
            .transpose()?;
        let input = stem
            .as_ref()
            .map_or(self.train.samples.shape(), Network::output);
        let mut root = self.leaf(&self.modules.root, input, &mut self.weights("root"))?;
        root.edges.splice(..0, stem);
        let mut tree = self.train_whole("root", &self.params.grow, root)?;
        [&mut self.train, &mut self.validation]
            .into_iter()
            .for_each(|ledger| ledger.replace(0, &tree, |input| input));
        let mut queue = VecDeque::from([(vec![], 0)]);
        while let Some((way, depth)) = queue.pop_front() {
            let leaf = tree
                .ways()
                .iter()
                .take_while(|other| **other != way)
                .count();
            let Some(Candidate { subtree, stage, .. }) = self.choose(&tree, &way, leaf, depth)?
            else {
                continue;
            };
            self.history.stages[stage].kept = true;
            for ledger in [&mut self.train, &mut self.validation] {
                ledger.replace(leaf, &subtree, |input| tree.representation(&way, input));
            }
            queue.extend(
                subtree
                    .ways()
                    .into_iter()
                    .map(|below| ([&way[..], &below].concat(), depth + 1)),
            );
            tree.graft(&way, subtree);
        }
        Ok(tree)
    }

    /// The better of a split and an extension, unless a stopping rule holds or neither gains enough.
    fn choose(
        &mut self,
        tree: &Node,
        way: &[usize],
        leaf: usize,
        depth: usize,
    ) -> Result<Option<Candidate>> {
        let (params, reach) = (self.params, self.train.reach(leaf)?);
        let may_split = tree.ways().len() < params.max_leaves;
        let forced = depth < params.min_depth && may_split;
        let reaching = self
            .train
            .samples
            .rows
            .iter()
            .zip(&reach)
            .filter(|&(_, &reach)| reach >= params.min_reach);
        let samples = self
            .train
            .samples
            .subset(reaching.map(|(&row, _)| row).collect());
        let small = !forced && reach.iter().sum::<f32>() < params.min_samples as f32;
        if depth == params.max_depth || small || samples.rows.is_empty() {
            return Ok(None);
        }
        let map = tree.at(way).head.input();
        let has_room = samples.shape().pixels() == 1 || map.height.min(map.width) >= SMALLEST_MAP;
        let may_extend = !forced && !self.modules.edge.is_empty() && has_room;
        if !may_split && !may_extend {
            return Ok(None);
        }
        let labels = samples.labels.indices();
        let mut masses = vec![0.0; samples.labels.classes()];
        self.train
            .samples
            .rows
            .iter()
            .zip(reach)
            .for_each(|(&row, reach)| masses[labels[row] as usize] += reach);
        let site = Site {
            tree,
            way,
            leaf,
            samples,
            masses,
            inputs: self.frozen_inputs(tree, way),
        };
        let split = may_split
            .then(|| self.candidate(Change::Split, &site))
            .transpose()?;
        let extension = may_extend
            .then(|| self.candidate(Change::Extend, &site))
            .transpose()?;
        let best = split
            .into_iter()
            .chain(extension)
            .min_by(|a, b| a.loss.total_cmp(&b.loss));
        let loss = self.validation.loss(params.loss)?;
        Ok(best.filter(|best| forced || loss - best.loss > params.min_gain))
    }

    /// What a leaf receives from every sample, if edges lead to it, no augmentation changes that, and it fits.
    fn frozen_inputs(&self, tree: &Node, way: &[usize]) -> Option<[Tensor<2>; 2]> {
        let has_edges = (0..=way.len()).any(|depth| !tree.at(&way[..depth]).edges.is_empty());
        let samples = self.train.samples.rows.len() + self.validation.samples.rows.len();
        // Joining the batches takes a second copy for a moment.
        let fits = 8 * samples * tree.at(way).head.input().size()
            <= self.params.cache_mb.saturating_mul(1 << 20);
        (has_edges && fits && self.params.grow.is_plain()).then(|| {
            [&self.train, &self.validation]
                .map(|ledger| ledger.compute(|input| tree.representation(way, input)))
        })
    }

    /// Trains new modules in a leaf's place, with all older weights and statistics frozen.
    fn candidate(&mut self, change: Change, site: &Site) -> Result<Candidate> {
        let Site {
            tree,
            way,
            leaf,
            ref samples,
            ref inputs,
            ..
        } = *site;
        let (params, loss) = (self.params, self.params.loss);
        let turns: String = way.iter().map(|&side| ['L', 'R'][side]).collect();
        let name = format!(
            "{} {turns}",
            if change == Change::Split {
                "split"
            } else {
                "extend"
            }
        );
        let name = name.trim_end();
        let subtree = self.subtree(change, site, &mut self.weights(name))?;
        let ledgers = [&self.train, &self.validation];
        let around = ledgers.map(|ledger| ledger.around(leaf, loss));
        let objective = |candidate: &Node, pass: &mut Pass, batch: &Batch| {
            let part = usize::from(!pass.is_training());
            let places = ledgers[part].places(batch);
            let surroundings =
                if pass.is_training() && !params.grow.is_plain() && tree.ways().len() > 1 {
                    Scores::of(tree, batch.inputs.clone(), &batch.targets).around(leaf, loss)
                } else {
                    around[part].select(&places)
                };
            let input = match inputs {
                Some(inputs) => inputs[part].clone().select(0, places),
                None => tree.representation(way, batch.inputs.clone()),
            };
            surroundings.outcome(candidate, loss, pass, input, &batch.targets)
        };
        let (subtree, stage) = self
            .task(name, &params.grow, samples, &objective)
            .fit(subtree)?;
        let losses = stage
            .epochs
            .iter()
            .filter_map(|epoch| epoch.validation)
            .map(|score| score.loss);
        let loss = losses.reduce(|kept, next| {
            if params.grow.keep_best {
                kept.min(next)
            } else {
                next
            }
        });
        self.history.stages.push(Stage {
            kept: false,
            ..stage
        });
        Ok(Candidate {
            subtree,
            loss: loss.unwrap_or(f32::INFINITY),
            stage: self.history.stages.len() - 1,
        })
    }

    fn train_whole(&mut self, name: &str, training: &Training, tree: Node) -> Result<Node> {
        let objective = |tree: &Node, pass: &mut Pass, batch: &Batch| {
            tree.outcome(self.params.loss, pass, batch)
        };
        let (tree, stage) = self
            .task(name, training, self.train.samples, &objective)
            .fit(tree)?;
        self.history.stages.push(stage);
        Ok(tree)
    }

    fn task<'b>(
        &'b self,
        name: &'b str,
        training: &'b Training,
        train: &'b Samples,
        objective: &'b Objective<Node>,
    ) -> Task<'b, Node> {
        let (seed, progress) = (self.params.seed, &self.params.progress);
        Task {
            name,
            training,
            train,
            validation: self.validation.samples,
            objective,
            step: None,
            seed,
            progress,
        }
    }

    /// The untrained modules that may take the place of a leaf's classifier.
    fn subtree(&self, change: Change, site: &Site, generator: &mut Generator) -> Result<Node> {
        let classifier = &site.tree.at(site.way).head;
        let input = classifier.input();
        if change == Change::Extend {
            return self.leaf(&self.modules.edge, input, generator);
        }
        let mut child = || match self.params.inherit {
            true => Ok(Node::leaf(vec![], classifier.clone())),
            false => self.leaf(&[], input, generator),
        };
        let mut children = vec![child()?, child()?];
        for (side, child) in children.iter_mut().enumerate() {
            let handicap = |own| {
                if own == side {
                    0.0
                } else {
                    -self.params.specialise
                }
            };
            child
                .head
                .shift_outputs(halves(&site.masses).into_iter().map(handicap).collect());
        }
        Ok(Node {
            edges: vec![],
            head: self.head(&self.modules.router, input, 1, generator)?,
            children,
        })
    }

    fn leaf(&self, edge: &[Layer], input: Shape, generator: &mut Generator) -> Result<Node> {
        let samples = self.train.samples;
        let edge = (!edge.is_empty())
            .then(|| Network::new(edge.to_vec(), input, &samples.backend, generator))
            .transpose()?;
        let input = edge.as_ref().map_or(input, Network::output);
        Ok(Node::leaf(
            Vec::from_iter(edge),
            self.head(
                &self.modules.leaf,
                input,
                samples.labels.classes(),
                generator,
            )?,
        ))
    }

    fn head(
        &self,
        layers: &[Layer],
        input: Shape,
        outputs: usize,
        generator: &mut Generator,
    ) -> Result<Network> {
        Network::new(
            [layers, &[Layer::Linear(outputs)]].concat(),
            input,
            &self.train.samples.backend,
            generator,
        )
    }

    fn weights(&self, name: &str) -> Generator {
        generator(
            self.params.seed,
            &format!("{name} weights"),
            self.history.stages.len(),
        )
    }
}

/// A side for each class: from the heaviest down, each joins the side that is lighter so far.
fn halves(masses: &[f32]) -> Vec<usize> {
    let mut classes = Vec::from_iter(0..masses.len());
    let mut sides = vec![0; masses.len()];
    let mut totals = [0.0; 2];
    classes.sort_by(|&a, &b| masses[b].total_cmp(&masses[a]));
    for class in classes {
        sides[class] = usize::from(totals[1] < totals[0]);
        totals[sides[class]] += masses[class];
    }
    sides
}

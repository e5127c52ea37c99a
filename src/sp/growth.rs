//! Greedy growth (the paper's §3.2.2) and global refinement (§3.2.3).

use std::collections::VecDeque;

use super::SoftTreeParams;
use super::frozen::{Ledger, Scores};
use super::node::Node;
use crate::data::Shape;
use crate::error::{Result, ensure, ensure_share};
use crate::nn::{Batch, History, Layer, Network, Objective, Pass, Samples, Stage, Task, Training};
use crate::random::{Generator, generator};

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

pub(super) struct Grower<'a> {
    params: &'a SoftTreeParams,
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
        ensure(
            params.min_gain >= 0.0,
            "min_gain",
            "0 or more",
            params.min_gain,
        )?;
        ensure_share("min_reach", params.min_reach)?;
        train.check(&params.refine)?;
        let (train, validation) = (
            Ledger::new(train, params.grow.label_smoothing),
            Ledger::new(validation, 0.0),
        );
        let mut grower = Self {
            params,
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
        let root = self.leaf(
            &self.params.root,
            self.train.samples.shape(),
            &mut self.weights("root"),
        )?;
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
        let forced = depth < params.min_depth;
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
        let mut best = self.candidate(Change::Split, tree, (way, leaf), &samples)?;
        let map = tree.at(way).head.input();
        let has_room = samples.shape().pixels() == 1 || map.height.min(map.width) >= SMALLEST_MAP;
        if !forced && !params.edge.is_empty() && has_room {
            let extension = self.candidate(Change::Extend, tree, (way, leaf), &samples)?;
            best = if extension.loss < best.loss {
                extension
            } else {
                best
            };
        }
        Ok(
            (forced || self.validation.loss(params.loss)? - best.loss > params.min_gain)
                .then_some(best),
        )
    }

    /// Trains new modules in a leaf's place, with all older weights and statistics frozen.
    fn candidate(
        &mut self,
        change: Change,
        tree: &Node,
        (way, leaf): (&[usize], usize),
        samples: &Samples,
    ) -> Result<Candidate> {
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
        let subtree = self.subtree(change, &tree.at(way).head, &mut self.weights(name))?;
        let [trained, validated] =
            [&self.train, &self.validation].map(|ledger| ledger.around(leaf, loss));
        let objective = |candidate: &Node, pass: &mut Pass, batch: &Batch| {
            let surroundings = match pass.is_training() {
                true if params.grow.augment.is_none() => self.train.select(&trained, batch),
                true => Scores::of(tree, batch.inputs.clone(), &batch.targets).around(leaf, loss),
                false => self.validation.select(&validated, batch),
            };
            surroundings.outcome(
                candidate,
                loss,
                pass,
                tree.representation(way, batch.inputs.clone()),
                &batch.targets,
            )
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
            seed,
            progress,
        }
    }

    /// The untrained modules that may take the place of a leaf's classifier.
    fn subtree(
        &self,
        change: Change,
        classifier: &Network,
        generator: &mut Generator,
    ) -> Result<Node> {
        let input = classifier.input();
        if change == Change::Extend {
            return self.leaf(&self.params.edge, input, generator);
        }
        let mut child = || match self.params.inherit {
            true => Ok(Node::leaf(vec![], classifier.clone())),
            false => self.leaf(&[], input, generator),
        };
        let children = vec![child()?, child()?];
        Ok(Node {
            edges: vec![],
            head: self.head(&self.params.router, input, 1, generator)?,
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
                &self.params.leaf,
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

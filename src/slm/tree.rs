//! One hard tree.

use rand::RngExt;
use rayon::prelude::*;

use super::SlmParams;
use super::search::{self, Plane};
use crate::cost::Cost;
use crate::data::Features;
use crate::dft::Target;
use crate::random::generator;
use crate::sp::Outline;

#[derive(Clone)]
pub(super) struct Node {
    /// The class frequencies, or one number.
    pub value: Vec<f32>,
    pub samples: usize,
    pub planes: Vec<Plane>,
    /// Each cell that held training samples, by its sides of the planes as bits.
    pub children: Vec<(usize, Node)>,
}

impl Node {
    /// The tree of `rows` of the table, whose rows all have a target.
    pub fn grow(
        params: &SlmParams,
        table: &Features,
        target: Target,
        rows: &[usize],
        depth: usize,
        seed: u64,
    ) -> Self {
        let (mut classes, mut slopes) = (vec![], [vec![], vec![]]);
        let own = target.select(rows, &mut classes, &mut slopes);
        let mut node = Self {
            value: own.value(),
            samples: rows.len(),
            planes: vec![],
            children: vec![],
        };
        let is_pure =
            matches!(own, Target::Classes { .. }) && own.loss() <= params.min_loss + 1e-12;
        if depth == params.max_depth || rows.len() < params.min_samples.max(2) || is_pure {
            return node;
        }
        let generator = &mut generator(seed, "node", 0);
        let samples = table.select(rows).expect("the rows are the table's");
        node.planes = search::planes(params, &samples, own, generator);
        drop(samples);
        if node.planes.is_empty() {
            return node;
        }
        let mut cells = Vec::from_iter(
            (0..1 << node.planes.len()).map(|cell| (cell, vec![], generator.random())),
        );
        rows.iter()
            .for_each(|&row| cells[node.cell(table.row(row))].1.push(row));
        let cells = cells.into_par_iter().filter(|cell| !cell.1.is_empty());
        node.children = cells
            .map(|(cell, rows, seed)| {
                (
                    cell,
                    Self::grow(params, table, target, &rows, depth + 1, seed),
                )
            })
            .collect();
        node
    }

    fn cell(&self, row: &[f32]) -> usize {
        self.planes
            .iter()
            .fold(0, |cell, plane| 2 * cell + usize::from(plane.is_above(row)))
    }

    /// A cell that held no training sample predicts as its parent.
    pub fn predict(&self, row: &[f32]) -> &[f32] {
        let cell = self.cell(row);
        self.children
            .iter()
            .find(|child| child.0 == cell)
            .map_or(&self.value, |(_, child)| child.predict(row))
    }

    /// A plane stores a threshold, and a feature and a weight for each term. MACs are the costliest path's.
    pub fn cost(&self) -> Cost {
        let terms: usize = self.planes.iter().map(|plane| plane.terms.len()).sum();
        let below = Vec::from_iter(self.children.iter().map(|child| child.1.cost()));
        let has_gap = self.children.len() < 1 << self.planes.len();
        let own = 2 * terms + self.planes.len() + if has_gap { self.value.len() } else { 0 };
        Cost {
            params: own as u64 + below.iter().map(|cost| cost.params).sum::<u64>(),
            macs: terms as u64 + below.iter().map(|cost| cost.macs).max().unwrap_or(0),
            bias_adds: 0,
        }
    }

    /// For a classification tree with this `root`.
    pub fn outline(&self, root: &Self) -> Outline {
        let share = self.samples as f32 / root.samples as f32;
        Outline {
            edges: 0,
            classes: self
                .value
                .iter()
                .zip(&root.value)
                .map(|(here, all)| share * here / all.max(f32::MIN_POSITIVE))
                .collect(),
            share,
            children: self
                .children
                .iter()
                .map(|child| child.1.outline(root))
                .collect(),
        }
    }
}

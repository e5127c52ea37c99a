//! The time and memory that growing and refining a tree will need.

use super::SoftTreeParams;
use crate::cost::Estimate;
use crate::data::Shape;
use crate::error::Result;
use crate::nn::{Layer, Work};

impl SoftTreeParams {
    /// For a tree that splits as far as it may and extends one path as far, with so many training, validation and test samples.
    pub(crate) fn estimate(
        &self,
        input: Shape,
        classes: usize,
        [train, validation, test]: [f64; 3],
    ) -> Result<Estimate> {
        let modules = self.layers(input)?;
        let (root, map) = Work::of([modules.stem, modules.root].concat(), input)?;
        let head = |layers, outputs| {
            Work::of([layers, vec![Layer::Linear(outputs)]].concat(), map).map(|(work, _)| work)
        };
        let (router, leaf) = (head(modules.router, 1)?, head(modules.leaf, classes)?);
        let leaves = 2f64.powf(self.max_depth as f64).min(self.max_leaves as f64);
        let split = router.plus(2.0, leaf);
        let mut whole = root.plus(leaves - 1.0, router).plus(leaves, leaf);
        let mut extension = Work::default();
        if !modules.edge.is_empty() {
            let edge = Work::of(modules.edge, map)?.0;
            extension = leaf.plus(1.0, edge);
            whole = whole.plus(self.max_depth as f64, edge);
        }
        // Each level of candidates sees every sample about one and a half times.
        let levels = 1.5 * leaves.log2().ceil();
        let candidates =
            split.plus(1.0, extension).training(&self.grow, train, 1.0) * levels.min(leaves - 1.0);
        let frozen = if self.grow.is_plain() {
            2.0
        } else {
            2.0 * self.grow.epochs as f64
        };
        let passes = root.inference((train + validation) * (1.0 + frozen * (leaves - 1.0)))
            + split.inference(train * (leaves - 1.0));
        let scoring = whole.inference(train + validation * self.refine.epochs as f64 + 2.0 * test);
        Ok(Estimate {
            seconds: root.plus(1.0, leaf).training(&self.grow, train, 1.0)
                + candidates
                + passes
                + whole.training(&self.refine, train, 1.0)
                + scoring,
            bytes: whole.bytes(self.refine.batch.max(self.grow.batch) as f64),
        })
    }
}

//! Directions that are typical of whitened patches, and each patch's cosines with them.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::data::{Features, Inputs, Scaler};
use crate::export::{Graph, Value};
use crate::kernels::dots;
use crate::random::{Generator, permutation};

/// The patches that meet all atoms at a time.
const ROWS: usize = 512;

/// Brings a patch's Saab coefficients to equal variances, and the patch to about unit length.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Whitening {
    scaler: Scaler,
    /// Added to a squared length before the division, so that faint patches stay short.
    floor: f32,
}

impl Whitening {
    /// `ridge` is a share of the mean variance, and `floor` one of the mean squared length.
    pub fn fit(patches: &Features, ridge: f32, floor: f32) -> Self {
        let inputs = Inputs::from(patches);
        let scaler = Scaler::fit(inputs, &inputs.rows()).softened(ridge);
        let usual = mean_square(&scaler.apply(inputs, &inputs.rows(), &[]));
        let floor = (floor * usual * patches.columns() as f32).max(1e-12);
        Self { scaler, floor }
    }

    pub fn apply(&self, patches: &Features) -> Vec<f32> {
        let inputs = Inputs::from(patches);
        let mut values = self.scaler.apply(inputs, &inputs.rows(), &[]);
        (values.chunks_mut(patches.columns())).for_each(|patch| shorten(patch, self.floor));
        values
    }

    /// On `[sample, position, coefficient]`.
    pub fn export(&self, graph: &mut Graph, patches: Value, positions: usize) -> Value {
        let white = self.scaler.export(graph, patches);
        let squares = graph.op("Mul", &[white, white]);
        let sums = graph.sum(squares, 2);
        let sums = graph.reshape(sums, &[positions, 1]);
        let sums = graph.apply("Add", sums, &[self.floor]);
        let lengths = graph.op("Sqrt", &[sums]);
        graph.op("Div", &[white, lengths])
    }
}

pub(super) fn mean_square(values: &[f32]) -> f32 {
    let sum: f64 = values.iter().map(|&value| f64::from(value * value)).sum();
    (sum / values.len() as f64) as f32
}

/// Divides a vector by √(its squared length + `floor`).
fn shorten(vector: &mut [f32], floor: f32) {
    // Eight sums side by side, which the compiler can keep in one register.
    let (eights, rest) = vector.as_chunks::<8>();
    let sums = (eights.iter()).fold([0.0f32; 8], |sums, x| {
        std::array::from_fn(|at| sums[at] + x[at] * x[at])
    });
    let square = sums.iter().sum::<f32>() + rest.iter().map(|x| x * x).sum::<f32>();
    let scale = (square + floor).sqrt().recip();
    vector.iter_mut().for_each(|value| *value *= scale);
}

/// Unit vectors `[atom, coefficient]`, by spherical k-means (Coates and Ng, 2012), in which a
/// patch and its negative belong to the same atom.
pub(super) fn atoms(
    patches: &[f32],
    width: usize,
    count: usize,
    rounds: usize,
    generator: &mut Generator,
) -> Vec<f32> {
    // Blank patches are all alike, so the atoms start from the longer half.
    let mut starts = Vec::from_iter(patches.chunks(width).map(|row| (mean_square(row), row)));
    starts.sort_by(|a, b| b.0.total_cmp(&a.0));
    let order = permutation(starts.len().div_ceil(2), generator);
    let picked = order.iter().cycle().take(count);
    let mut atoms = Vec::from_iter(picked.flat_map(|&at| starts[at].1).copied());
    for round in 0..=rounds {
        (atoms.chunks_mut(width)).for_each(|atom| shorten(atom, f32::MIN_POSITIVE));
        if round == rounds {
            break;
        }
        let nearest = |block: &[f32]| {
            let best = |row: &[f32]| {
                let largest = row.iter().fold(0.0f32, |most, dot| most.max(dot.abs()));
                let atom = row.iter().position(|dot| dot.abs() == largest).unwrap_or(0);
                (atom, row[atom])
            };
            Vec::from_iter(dots(block, &atoms, width).chunks(count).map(best))
        };
        let owners: Vec<_> = (patches.par_chunks(ROWS * width).flat_map_iter(nearest)).collect();
        // The old atom stays in the sum, and so one that no patch chose is kept.
        for (patch, (atom, dot)) in patches.chunks(width).zip(owners) {
            let atom = atoms[atom * width..].iter_mut();
            atom.zip(patch).for_each(|(sum, value)| *sum += dot * value);
        }
    }
    atoms
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::oracle::assert_close;
    use crate::random::{generator, normal};

    #[test]
    fn whitening_agrees_with_a_hand_calculation() {
        // Variances of 1 and 9, to which a ridge of 0.6 adds 3.
        let patches = Features::from_finite(2, vec![1.0, 3.0, 3.0, 9.0]);
        let white = [0.25f32, 0.75].map(f32::sqrt);
        // Each patch then has length 1, and a floor of 3 halves it.
        let expected = [-white[0], -white[1], white[0], white[1]].map(|x| x / 2.0);
        assert_close(
            &Whitening::fit(&patches, 0.6, 3.0).apply(&patches),
            &expected,
            1e-6,
        );
    }

    #[test]
    fn an_atom_finds_the_line_that_noisy_patches_of_both_signs_lie_on() {
        let (line, mut generator) = ([0.6, 0.0, -0.8], generator(0, "patches", 0));
        let patch =
            |at: usize| line.map(|x| x * [1.0, -1.0][at % 2] + 0.3 * normal(&mut generator));
        let patches = Vec::from_iter((0..2000).flat_map(patch));
        let atom = atoms(&patches, 3, 1, 5, &mut generator);
        assert!(dots(&atom, &line, 3)[0].abs() > 0.999, "{atom:?}");
    }
}

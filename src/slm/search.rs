//! The search for a node's hyperplanes.

use rand::RngExt;
use rayon::prelude::*;

use super::{Search, SlmParams, swarm};
use crate::data::Features;
use crate::dft::{Cut, Target};
use crate::kernels::dots;
use crate::random::Generator;

/// The projected values that one job holds, unless that is under `MIN_CANDIDATES` candidates.
const JOB_VALUES: usize = 1 << 18;
const MIN_CANDIDATES: usize = 64;
/// Further hyperplanes come from this share of the candidates, the best.
const SHORTLIST: f64 = 0.1;
/// Of candidates with the same least loss, so many are compared by their margins.
const MAX_TIES: usize = 64;

/// Samples with `Σ weight·x[feature] > threshold` are on its upper side.
#[derive(Clone)]
pub(super) struct Plane {
    pub terms: Vec<(usize, f32)>,
    pub threshold: f32,
}

impl Plane {
    fn project(&self, row: &[f32]) -> f32 {
        self.terms
            .iter()
            .map(|&(feature, weight)| row[feature] * weight)
            .sum()
    }

    pub fn is_above(&self, row: &[f32]) -> bool {
        self.project(row) > self.threshold
    }

    /// Moves the threshold to the middle of the gap that it lies in, and gives the gap's width.
    /// With no sample on one side there is none.
    fn centred(mut self, table: &Features) -> Option<(f32, Self)> {
        let (mut below, mut above) = (f32::NEG_INFINITY, f32::INFINITY);
        for value in table.iter().map(|row| self.project(row)) {
            if value > self.threshold {
                above = above.min(value)
            } else {
                below = below.max(value)
            }
        }
        self.threshold = below.midpoint(above).min(above.next_down());
        (above - below).is_finite().then_some((above - below, self))
    }
}

/// A unit vector over a node's best features, with its best cut.
pub(super) struct Candidate {
    direction: Vec<f32>,
    pub cut: Cut,
}

/// A node's samples on its best features, by rising DFT loss.
pub(super) struct Subspace<'a> {
    table: Features,
    target: Target<'a>,
    bins: usize,
}

impl Subspace<'_> {
    pub fn dimension(&self) -> usize {
        self.table.columns()
    }

    /// Scales each of `vectors`, which are rows, to unit length and scores its projection by DFT.
    pub fn score(&self, mut vectors: Vec<f32>) -> Vec<Candidate> {
        let dimension = self.dimension();
        for vector in vectors.chunks_mut(dimension) {
            let length = vector.iter().map(|x| x * x).sum::<f32>().sqrt().max(1.0);
            vector.iter_mut().for_each(|x| *x /= length);
        }
        let job = (JOB_VALUES / self.table.rows())
            .max(MIN_CANDIDATES)
            .next_multiple_of(16);
        let of_job = |vectors: &[f32]| {
            let projected = Features::from_finite(
                vectors.len() / dimension,
                dots(self.table.values(), vectors, dimension),
            );
            let cuts = self
                .target
                .cuts(&projected, self.bins)
                .into_iter()
                .zip(vectors.chunks(dimension));
            cuts.map(|(cut, vector)| Candidate {
                direction: vector.into(),
                cut,
            })
            .collect::<Vec<_>>()
        };
        vectors
            .par_chunks(job * dimension)
            .flat_map_iter(of_job)
            .collect()
    }
}

/// A node's hyperplanes: the best by DFT loss, then good ones that point elsewhere. There are none
/// if no cut lowers the loss.
pub(super) fn planes(
    params: &SlmParams,
    table: &Features,
    target: Target,
    generator: &mut Generator,
) -> Vec<Plane> {
    let cuts = target.cuts(table, params.bins);
    let mut features: Vec<usize> = (0..table.columns()).collect();
    features.sort_by(|&a, &b| cuts[a].loss.total_cmp(&cuts[b].loss));
    features.truncate(params.subspace);
    let subspace = Subspace {
        table: table.pick(&features),
        target,
        bins: params.bins,
    };
    let dimension = features.len();
    // The features themselves compete too, so that a node is never worse than an axis-aligned one.
    let axes = (0..dimension * dimension).map(|at| f32::from(at / dimension == at % dimension));
    let mut candidates = subspace.score(axes.collect());
    candidates.extend(match params.search {
        Search::Probabilistic { candidates } => {
            subspace.score(draw(params, dimension, candidates, generator))
        }
        Search::Swarm { particles, steps } => {
            swarm::search(&subspace, params.amplitude, particles, steps, generator)
        }
    });
    let shortlist = (SHORTLIST * candidates.len() as f64).ceil() as usize;
    let whole = target.loss();
    candidates.retain(|candidate| candidate.cut.loss < whole - 1e-9 * whole.abs().max(1e-3));
    candidates.sort_by(|a, b| a.cut.loss.total_cmp(&b.cut.loss));
    candidates.truncate(shortlist.max(MAX_TIES));

    let plane = |candidate: &Candidate| {
        let terms = features
            .iter()
            .copied()
            .zip(candidate.direction.iter().copied())
            .filter(|term| term.1 != 0.0);
        Plane {
            terms: terms.collect(),
            threshold: candidate.cut.threshold,
        }
        .centred(table)
    };
    let ties = candidates
        .iter()
        .take(MAX_TIES)
        .take_while(|other| other.cut.loss <= candidates[0].cut.loss + 1e-12);
    let widest = ties
        .filter_map(|candidate| Some((plane(candidate)?, candidate)))
        .min_by(|a, b| b.0.0.total_cmp(&a.0.0));
    let Some(((_, first), best)) = widest else {
        return vec![];
    };
    let (mut planes, mut chosen) = (vec![first], vec![best]);
    while planes.len() < params.planes {
        let closeness = |candidate: &Candidate| {
            let cosine = |other: &&Candidate| {
                other
                    .direction
                    .iter()
                    .zip(&candidate.direction)
                    .map(|(a, b)| a * b)
                    .sum::<f32>()
                    .abs()
            };
            chosen.iter().map(cosine).fold(0.0, f32::max)
        };
        let farthest = candidates
            .iter()
            .take(shortlist)
            .map(|other| (closeness(other), other))
            .min_by(|a, b| a.0.total_cmp(&b.0));
        let next = farthest
            .filter(|&(cosine, _)| cosine <= params.max_cosine)
            .and_then(|(_, next)| Some((plane(next)?.1, next)));
        let Some((plane, next)) = next else { break };
        planes.push(plane);
        chosen.push(next);
    }
    planes
}

/// Integer vectors with at most R terms. The d-th lies within ±α₀·exp(−αd), and is chosen in
/// proportion to exp(−βd).
fn draw(params: &SlmParams, dimension: usize, count: usize, generator: &mut Generator) -> Vec<f32> {
    let decayed = |rate: f32| (1..=dimension).map(move |rank| (-rate * rank as f32).exp());
    let bounds: Vec<i32> = decayed(params.amplitude_decay)
        .map(|share| (params.amplitude * share) as i32)
        .collect();
    let space = bounds.iter().fold(1usize, |size, &bound| {
        size.saturating_mul(2 * bound as usize + 1)
    });
    if space <= count {
        let vector = |mut index: usize| {
            let digit = |&bound: &i32| {
                let values = 2 * bound as usize + 1;
                let digit = (index % values) as i32 - bound;
                index /= values;
                digit as f32
            };
            bounds.iter().map(digit).collect::<Vec<_>>()
        };
        let allowed = |vector: &Vec<f32>| {
            (1..=params.terms).contains(&vector.iter().filter(|&&x| x != 0.0).count())
        };
        // The second half holds the same vectors with the opposite sign.
        return (0..space / 2)
            .map(vector)
            .filter(allowed)
            .flatten()
            .collect();
    }
    let weights = Vec::from_iter(decayed(params.choice_decay).enumerate());
    let mut left = vec![];
    let total: f32 = weights.iter().map(|weight| weight.1).sum();
    let mut vectors = vec![0.0; count * dimension];
    for vector in vectors.chunks_mut(dimension) {
        left.clone_from(&weights);
        let mut rest = total;
        for _ in 0..params.terms.min(dimension) {
            let mut point = rest * generator.random::<f32>();
            let at = left.iter().position(|&(_, weight)| {
                point -= weight;
                point < 0.0
            });
            let (feature, weight) = left.remove(at.unwrap_or(0));
            rest -= weight;
            vector[feature] = generator.random_range(-bounds[feature]..=bounds[feature]) as f32;
        }
        if vector.iter().all(|&x| x == 0.0) {
            vector[generator.random_range(0..dimension)] = 1.0;
        }
    }
    vectors
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::generator;

    #[test]
    fn drawn_vectors_keep_to_their_bounds_and_a_small_space_is_listed() {
        let (params, generator) = (SlmParams::default(), &mut generator(0, "test", 0));
        let vectors = draw(&params, 8, 500, generator);
        for vector in vectors.chunks(8) {
            assert!((1..=5).contains(&vector.iter().filter(|&&x| x != 0.0).count()));
            assert!(
                vector
                    .iter()
                    .zip([8.0, 6.0, 5.0, 4.0, 3.0, 3.0, 2.0, 2.0])
                    .all(|(x, bound)| x.abs() <= bound)
            );
        }
        let used = |feature| {
            vectors
                .iter()
                .skip(feature)
                .step_by(8)
                .filter(|&&x| x != 0.0)
                .count()
        };
        assert!(used(0) > 2 * used(7));
        assert_eq!(draw(&params, 2, 1000, generator).len(), 2 * (17 * 13 / 2));
    }
}

//! Adaptive particle swarm optimisation (Zhan et al., 2009) over integer projection vectors.

use rand::RngExt;

use super::search::{Candidate, Subspace};
use crate::random::{Generator, normal};

#[derive(Clone)]
struct Particle {
    position: Vec<f32>,
    velocity: Vec<f32>,
    loss: f64,
    /// The best position that it has held, with its loss.
    best: (Vec<f32>, f64),
}

impl Particle {
    fn score(&mut self, loss: f64) {
        self.loss = loss;
        if loss < self.best.1 {
            self.best = (self.position.clone(), loss);
        }
    }
}

/// Every vector that the swarm visits within `[-bound, bound]`, scored.
pub(super) fn search(
    subspace: &Subspace,
    bound: f32,
    particles: usize,
    steps: usize,
    generator: &mut Generator,
) -> Vec<Candidate> {
    let (dimension, whole) = (subspace.dimension(), bound as i32);
    let place = |x: f32| x.round().clamp(-whole as f32, whole as f32);
    let start = |_| {
        let position =
            Vec::from_iter((0..dimension).map(|_| generator.random_range(-whole..=whole) as f32));
        Particle {
            best: (position.clone(), f64::INFINITY),
            position,
            velocity: vec![0.0; dimension],
            loss: f64::INFINITY,
        }
    };
    let mut swarm = Vec::from_iter((0..particles).map(start));
    let mut visited = vec![];
    let mut pulls = [2.0; 2];
    let mut score = |particles: &mut [Particle]| {
        let scored = subspace.score(
            particles
                .iter()
                .flat_map(|particle| particle.position.clone())
                .collect(),
        );
        particles
            .iter_mut()
            .zip(&scored)
            .for_each(|(particle, candidate)| particle.score(candidate.cut.loss));
        visited.extend(scored);
    };
    score(&mut swarm);
    for step in 0..steps {
        let leader = (0..particles)
            .min_by(|&a, &b| swarm[a].best.1.total_cmp(&swarm[b].best.1))
            .unwrap_or(0);
        let factor = evolutionary_factor(&swarm, leader);
        pulls = adapt(pulls, factor, 0.1 * generator.random::<f32>());
        if factor < CONVERGING {
            // Elitist learning: a jolt along one axis, which takes the worst particle's place if it is no better.
            let axis = generator.random_range(0..dimension);
            let deviation = 1.0 - 0.9 * step as f32 / steps as f32;
            let mut jolted = [Particle {
                position: swarm[leader].best.0.clone(),
                ..swarm[leader].clone()
            }];
            jolted[0].position[axis] =
                place(jolted[0].position[axis] + 2.0 * bound * deviation * normal(generator));
            score(&mut jolted);
            let worst = (0..particles)
                .max_by(|&a, &b| swarm[a].loss.total_cmp(&swarm[b].loss))
                .unwrap_or(0);
            let [Particle { position, loss, .. }] = jolted;
            let heir = if loss < swarm[leader].best.1 {
                leader
            } else {
                worst
            };
            if loss < swarm[heir].loss {
                swarm[heir].position = position;
                swarm[heir].score(loss);
            }
        }
        let inertia = 1.0 / (1.0 + 1.5 * (-2.6 * factor).exp());
        let goal = swarm[leader].best.0.clone();
        for Particle {
            position,
            velocity,
            best,
            ..
        } in &mut swarm
        {
            for (axis, (x, v)) in position.iter_mut().zip(velocity).enumerate() {
                let [own, social] = pulls.map(|pull| pull * generator.random::<f32>());
                *v = (inertia * *v + own * (best.0[axis] - *x) + social * (goal[axis] - *x))
                    .clamp(-0.2 * bound, 0.2 * bound);
                *x = place(*x + *v);
            }
        }
        score(&mut swarm);
    }
    visited
}

/// The evolutionary factor under which the swarm counts as converging.
const CONVERGING: f32 = 0.23;

/// (d_leader − d_min)/(d_max − d_min), where d is a particle's summed distance from the others.
fn evolutionary_factor(swarm: &[Particle], leader: usize) -> f32 {
    let distance = |a: &Particle, b: &Particle| {
        a.position
            .iter()
            .zip(&b.position)
            .map(|(a, b)| (a - b) * (a - b))
            .sum::<f32>()
            .sqrt()
    };
    let sums = Vec::from_iter(
        swarm
            .iter()
            .map(|a| swarm.iter().map(|b| distance(a, b)).sum::<f32>()),
    );
    let (least, most) = sums.iter().fold((f32::MAX, 0f32), |(least, most), &sum| {
        (least.min(sum), most.max(sum))
    });
    (sums[leader] - least) / (most - least).max(1e-9)
}

/// The pulls towards a particle's own best and the swarm's, after a step in the state that `factor` shows.
fn adapt(pulls: [f32; 2], factor: f32, delta: f32) -> [f32; 2] {
    let changes = match factor {
        ..CONVERGING => [0.5, 0.5],
        ..0.5 => [0.5, -0.5],
        ..0.77 => [1.0, -1.0],
        _ => [-1.0, 1.0],
    };
    let pulls = [0, 1].map(|at| (pulls[at] + delta * changes[at]).clamp(1.5, 2.5));
    pulls.map(|pull| pull * (4.0 / (pulls[0] + pulls[1])).min(1.0))
}

//! Seeded generators. Every random choice in the library starts here.

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use sha2::{Digest, Sha256};

/// The generator. Its output is the same on every platform.
pub(crate) type Generator = rand::rngs::ChaCha8Rng;

/// The generator for the `index`th use of `seed` for one purpose.
///
/// No generator has to be carried along or saved: a step's randomness follows from its number.
pub(crate) fn generator(seed: u64, purpose: &str, index: usize) -> Generator {
    let digest = Sha256::new()
        .chain_update(seed.to_le_bytes())
        .chain_update((index as u64).to_le_bytes())
        .chain_update(purpose)
        .finalize();
    Generator::from_seed(digest.into())
}

/// `0..len` in random order.
pub(crate) fn permutation(len: usize, generator: &mut Generator) -> Vec<usize> {
    let mut order: Vec<usize> = (0..len).collect();
    order.shuffle(generator);
    order
}

/// A standard normal draw, by the Box–Muller transform.
pub(crate) fn normal(generator: &mut Generator) -> f32 {
    let (radius, turn): (f32, f32) = generator.random();
    (-2.0 * (1.0 - radius).ln()).sqrt() * (std::f32::consts::TAU * turn).cos()
}

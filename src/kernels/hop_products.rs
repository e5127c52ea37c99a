//! Sums of products of a batch's pixels, from which patch covariances follow.

use super::hop::{BATCH, Stack};
use super::simd::{Vector, kernel};

/// The products that share one load. With the plain sum they make eight independent chains.
pub(crate) const PARTNERS: usize = 7;
/// The most terms that are summed in `f32`.
const RUN: usize = 128;

/// Where a patch starts, and whether it is added (1) or subtracted (−1).
#[derive(Clone, Copy)]
pub(crate) struct Term {
    pub offset: usize,
    pub sign: f32,
}

/// One tap, and the taps that it is multiplied by, as offsets from a patch's start.
pub(crate) struct Pairs {
    pub hub: usize,
    pub partners: [usize; PARTNERS],
}

/// The sums, over terms and images, of the hub and of its product with each partner.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PairSums {
    pub hub: f64,
    pub products: [f64; PARTNERS],
}

kernel! {
    /// Appends `map` − `shift` to `shifted`, with zeros in the lanes past `images`.
    pub(crate) fn append_shifted<S>(simd, map: &[Stack], shift: f32, images: usize, shifted: &mut Vec<Stack>) {
        let mut live = Stack([0.0; BATCH]);
        live.0[..images].fill(1.0);
        let (shift, len) = (Vector::splat(simd, shift), shifted.len());
        shifted.reserve(map.len());
        for (to, from) in shifted.spare_capacity_mut().iter_mut().zip(map) {
            let to = to.write(*from);
            for part in 0..Stack::parts::<S>() {
                to.set(part, (from.get(simd, part) - shift) * live.get(simd, part));
            }
        }
        // SAFETY: that many stacks were reserved and written.
        unsafe { shifted.set_len(len + map.len()) };
    }
}

kernel! {
    /// Adds to each of `sums` its pairs' sums over `terms`.
    pub(crate) fn add_products<S>(simd, maps: &[Stack], terms: &[Term], pairs: &[Pairs], sums: &mut [PairSums]) {
        let zero = Vector::splat(simd, 0.0);
        for terms in terms.chunks(RUN) {
            let farthest = terms.iter().fold(0, |farthest, term| term.offset.max(farthest));
            for (pairs, sums) in pairs.iter().zip(&mut *sums) {
                let hubs = &maps[pairs.hub..][..=farthest];
                let mut partners = [hubs; PARTNERS];
                for (partner, &offset) in partners.iter_mut().zip(&pairs.partners) {
                    *partner = &maps[offset..][..=farthest];
                }
                for part in 0..Stack::parts::<S>() {
                    let (mut total, mut products) = (zero, [zero; PARTNERS]);
                    for term in terms {
                        // SAFETY: each slice reaches the farthest term.
                        let hub = unsafe { hubs.get_unchecked(term.offset) }.get(simd, part) * Vector::splat(simd, term.sign);
                        total = total + hub;
                        for (product, partner) in products.iter_mut().zip(partners) {
                            // SAFETY: as above.
                            *product = hub.mul_add(unsafe { partner.get_unchecked(term.offset) }.get(simd, part), *product);
                        }
                    }
                    sums.hub += f64::from(simd.reduce_sum_f32s(total.1));
                    for (sum, product) in sums.products.iter_mut().zip(products) {
                        *sum += f64::from(simd.reduce_sum_f32s(product.1));
                    }
                }
            }
        }
    }
}

//! The moments of all patches of a stream of maps, with no patch ever copied out.
//!
//! Let G(p, q) be the sum over all patches of the product of taps p and q. Moving both taps down a
//! row changes G only by the last row of patches, which enters, and the first, which leaves; and
//! likewise to the right. So only the pairs that touch the top and the left of the window, 41 of
//! 325 for 5×5, need a sum over every patch. The rest need the edges, or just the four corners.

use nalgebra::{DMatrix, DVector};

use super::layer::Window;
use super::moments::Moments;
use crate::kernels::Cpu;
use crate::kernels::hop::Stack;
use crate::kernels::hop_products::{PARTNERS, PairSums, Pairs, Term, add_products, append_shifted};

/// Small maps wait until a sum has this many terms, which pays for adding up its lanes.
const MIN_TERMS: usize = 16;

/// Pairs of taps that are summed over the same terms.
struct Family {
    /// How many rows and columns back its pairs' predecessors are: 0 or 1 each.
    back: (usize, usize),
    /// The terms of one map, then those of each further map that may be waiting.
    terms: Vec<Term>,
    pairs: Vec<Pairs>,
}

/// How to find the patch moments of one window. It is shared by all maps and threads.
pub(super) struct Plan {
    window: Window,
    /// How many maps are summed at once.
    depth: usize,
    families: Vec<Family>,
    /// For the taps p ≤ q, at `p * taps + q`: their family, their [`Pairs`] in it, and the partner.
    places: Vec<[usize; 3]>,
}

impl Plan {
    pub fn new(window: Window) -> Self {
        let depth = MIN_TERMS.div_ceil(window.positions());
        let places = vec![[0; 3]; window.taps().pow(2)];
        let mut plan = Self {
            window,
            depth,
            families: Vec::new(),
            places,
        };
        for back in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            let family = Family {
                back,
                terms: plan.terms(back),
                pairs: plan.pairs(back),
            };
            plan.families.push(family);
        }
        plan
    }

    /// Whether a pair follows from the one above it, and from the one to its left.
    fn back(&self, p: usize, q: usize) -> (usize, usize) {
        let (p, q) = (self.window.tap(p), self.window.tap(q));
        let (height, width) = self.window.output();
        // A difference has two rows of terms, so it saves nothing on a smaller map.
        (
            (height > 2 && p.0.min(q.0) > 0).into(),
            (width > 2 && p.1.min(q.1) > 0).into(),
        )
    }

    /// The patches to sum over, with their signs.
    fn terms(&self, back: (usize, usize)) -> Vec<Term> {
        let along = |back, len| match back {
            0 => (0..len).map(|at| (at, 1.0)).collect(),
            _ => vec![(0, -1.0), (len, 1.0)],
        };
        let (input, (height, width)) = (self.window.input, self.window.output());
        let mut terms = Vec::new();
        for map in 0..self.depth {
            for (row, row_sign) in along(back.0, height) {
                terms.extend(along(back.1, width).into_iter().map(|(column, sign)| Term {
                    offset: map * input.size() + row * input.width + column,
                    sign: row_sign * sign,
                }));
            }
        }
        terms
    }

    /// Bundles the next family's pairs around shared taps, and notes where each one goes.
    fn pairs(&mut self, back: (usize, usize)) -> Vec<Pairs> {
        let window = self.window;
        let offset = |tap| window.offset(tap) - back.0 * window.input.width - back.1;
        let mut order: Vec<usize> = (0..window.taps()).collect();
        if back == (1, 0) {
            // Each of these pairs has a tap in the first column.
            order.sort_by_key(|&tap| window.tap(tap).1);
        }
        let mut pairs = Vec::new();
        for (at, &hub) in order.iter().enumerate() {
            let others: Vec<usize> = order[at..]
                .iter()
                .copied()
                .filter(|&tap| self.back(hub, tap) == back)
                .collect();
            for bundle in others.chunks(PARTNERS) {
                let mut partners = [offset(hub); PARTNERS];
                for (partner, &tap) in bundle.iter().enumerate() {
                    partners[partner] = offset(tap);
                    self.places[hub.min(tap) * window.taps() + hub.max(tap)] =
                        [self.families.len(), pairs.len(), partner];
                }
                pairs.push(Pairs {
                    hub: offset(hub),
                    partners,
                });
            }
        }
        pairs
    }
}

/// Running sums over the patches of one map.
pub(super) struct PatchSums<'a> {
    plan: &'a Plan,
    images: usize,
    /// A value near each channel's mean. It is subtracted first, so that `f32` products suffice.
    shifts: Vec<f32>,
    /// Shifted maps that are not yet in the sums.
    waiting: Vec<Stack>,
    /// One entry for each [`Pairs`] of each family.
    sums: Vec<Vec<PairSums>>,
}

impl<'a> PatchSums<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let sums = plan
            .families
            .iter()
            .map(|family| vec![PairSums::default(); family.pairs.len()]);
        Self {
            plan,
            images: 0,
            shifts: Vec::new(),
            waiting: Vec::new(),
            sums: sums.collect(),
        }
    }

    /// Adds the first `images` lanes of `map`. `spare` is memory that all maps may share.
    pub fn add(&mut self, map: &[Stack], images: usize, spare: &mut Vec<Stack>) {
        let channels = map.chunks(self.plan.window.input.pixels());
        if self.shifts.is_empty() {
            self.shifts = channels
                .clone()
                .map(|channel| mean(channel, images))
                .collect();
        }
        let at_once = self.plan.depth == 1;
        let waiting = if at_once {
            &mut *spare
        } else {
            &mut self.waiting
        };
        for (channel, &shift) in channels.zip(&self.shifts) {
            append_shifted(Cpu::best(), channel, shift, images, waiting);
        }
        self.images += images;
        if waiting.len() == self.plan.depth * map.len() {
            sum(self.plan, waiting, &mut self.sums);
        }
    }

    /// The moments of the patches that were added.
    pub fn finish(mut self) -> Moments {
        let (plan, window) = (self.plan, self.plan.window);
        sum(plan, &mut self.waiting, &mut self.sums);
        let taps = window.taps();
        let (mut products, mut totals) = (DMatrix::zeros(taps, taps), DVector::zeros(taps));
        for (p, q) in (0..taps).flat_map(|p| (p..taps).map(move |q| (p, q))) {
            let [family, pairs, partner] = plan.places[p * taps + q];
            let (back, sums) = (plan.families[family].back, &self.sums[family][pairs]);
            let up = back.0 * window.kernel * window.input.channels;
            let left = back.1 * window.input.channels;
            // Undoes the differences: G = D + G(above) + G(left) − G(above and left).
            let earlier = [
                (up, back.0 as f64),
                (left, back.1 as f64),
                (up + left, -((back.0 * back.1) as f64)),
            ];
            let product: f64 = earlier
                .iter()
                .map(|&(by, sign)| sign * products[(p - by, q - by)])
                .sum();
            products[(p, q)] = sums.products[partner] + product;
            if p == q {
                totals[p] = sums.hub
                    + earlier
                        .iter()
                        .map(|&(by, sign)| sign * totals[p - by])
                        .sum::<f64>();
            }
        }
        products.fill_lower_triangle_with_upper_triangle();
        let count = (self.images * window.positions()) as f64;
        products.ger(-1.0 / count, &totals, &totals, 1.0);
        let shifts = DVector::from_fn(taps, |tap, _| self.shifts[window.tap(tap).2].into());
        Moments {
            count,
            mean: totals / count + shifts,
            scatter: products,
        }
    }
}

/// Moves the waiting maps into the sums.
fn sum(plan: &Plan, waiting: &mut Vec<Stack>, sums: &mut [Vec<PairSums>]) {
    let maps = waiting.len() / plan.window.input.size();
    for (family, sums) in plan.families.iter().zip(sums) {
        let terms = &family.terms[..family.terms.len() / plan.depth * maps];
        add_products(Cpu::best(), waiting, terms, &family.pairs, sums);
    }
    waiting.clear();
}

fn mean(channel: &[Stack], images: usize) -> f32 {
    let total = |pixel: &Stack| {
        pixel.0[..images]
            .iter()
            .map(|&value| f64::from(value))
            .sum::<f64>()
    };
    (channel.iter().map(total).sum::<f64>() / (channel.len() * images) as f64) as f32
}

//! What inference does to a step's results on their way out of the registers.

use pulp::Simd;

use super::norm::Affine;
use super::program::Activation;
use super::simd::{Lanes, Strip, Vector, for_lanes, kernel};

/// The function `activation(x · scale + shift + residual)`.
#[derive(Clone, Copy)]
pub(super) struct Epilogue<'a> {
    pub affine: &'a Affine,
    pub activation: Activation,
    /// Laid out like the output.
    pub residual: Option<&'a [f32]>,
}

impl Epilogue<'_> {
    /// The same for the output from an offset on.
    #[inline(always)]
    pub fn skip(self, offset: usize) -> Self {
        Self {
            residual: self.residual.map(|residual| &residual[offset..]),
            ..self
        }
    }
}

/// An [`Epilogue`], or none, for some channels of a strip of pixels.
pub(super) struct Terms<'a, S: Simd> {
    own: Option<([Vector<S>; 2], Activation)>,
    residual: Option<Strip<S, &'a [f32]>>,
}

impl<'a, S: Simd> Terms<'a, S> {
    /// For `count` pixels that lie `step` values apart.
    #[inline(always)]
    pub fn new(epilogue: Option<Epilogue<'a>>, lanes: Lanes<S>, step: usize, count: usize) -> Self {
        let mut terms = Self {
            own: None,
            residual: None,
        };
        if let Some(Epilogue {
            affine,
            activation,
            residual,
        }) = epilogue
        {
            terms.own = Some((
                [lanes.load(&affine.scale), lanes.load(&affine.shift)],
                activation,
            ));
            if let Some(residual) = residual {
                terms.residual = Some(lanes.strip(residual, step, count));
            }
        }
        terms
    }

    #[inline(always)]
    pub fn apply(&self, pixel: usize, value: Vector<S>) -> Vector<S> {
        let Some(([scale, shift], activation)) = self.own else {
            return value;
        };
        let mut value = value.mul_add(scale, shift);
        if let Some(residual) = &self.residual {
            value = value + residual.get(pixel);
        }
        activation.apply(value)
    }
}

impl Activation {
    #[inline(always)]
    pub(super) fn apply<S: Simd>(self, value: Vector<S>) -> Vector<S> {
        let slope = Vector::splat(value.0, self.slope);
        let cap = Vector::splat(value.0, self.cap);
        cap.min(value.max(value * slope))
    }
}

kernel! {
    /// Applies an epilogue in a pass of its own, where no kernel has each result in a register.
    pub(super) fn rework<S>(simd, epilogue: Epilogue, channels: usize, output: &mut [f32]) {
        const PIXELS: usize = 16;
        for (index, run) in output.chunks_mut(PIXELS * channels).enumerate() {
            let (epilogue, count) = (epilogue.skip(index * PIXELS * channels), run.len() / channels);
            for_lanes!(simd, channels, |lanes| {
                let (terms, mut run) = (Terms::new(Some(epilogue), lanes, channels, count), lanes.strip_mut(run, channels, count));
                for pixel in 0..count {
                    run.set(pixel, terms.apply(pixel, run.get(pixel)));
                }
            });
        }
    }
}

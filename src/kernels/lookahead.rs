//! Brings the next chunk into the cache while the matrix product computes this one.

use std::ops::Range;

use super::simd::prefetch;

/// Addresses that are still to be prefetched. They are never read, so they need not stay valid.
#[derive(Debug, Default)]
pub(super) struct Lookahead(Vec<Range<usize>>);

impl Lookahead {
    /// Replaces what is left with these values, in the order in which they will be needed.
    pub fn plan<'a>(&mut self, parts: impl IntoIterator<Item = &'a [f32]>) {
        let addresses =
            |part: &[f32]| part.as_ptr().addr()..part.as_ptr().addr() + size_of_val(part);
        self.0.clear();
        self.0.extend(
            parts
                .into_iter()
                .filter(|part| !part.is_empty())
                .map(addresses),
        );
        self.0.reverse();
    }

    /// A cursor over the next `steps` times `pace` values. Once none are left, it stands still.
    #[inline(always)]
    pub fn take(&mut self, steps: usize, pace: usize) -> Cursor {
        let Some(part) = self.0.last_mut() else {
            return Cursor(std::ptr::from_ref(self).cast(), 0);
        };
        let start = part.start;
        part.start += 4 * steps * pace;
        self.0.pop_if(|part| part.start >= part.end);
        Cursor(std::ptr::without_provenance(start), pace)
    }
}

/// An address, and the values from one prefetch to the next.
#[derive(Clone, Copy)]
pub(super) struct Cursor(*const f32, usize);

impl Cursor {
    #[inline(always)]
    pub fn step(&mut self) {
        prefetch::<true>(self.0);
        self.0 = self.0.wrapping_add(self.1);
    }
}

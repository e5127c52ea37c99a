//! Portable SIMD on pulp: the choice of instruction set, vectors, and checked strided access.

use std::marker::PhantomData;
use std::ops::{Add, Mul, Sub};

use pulp::{Arch, MemMask, Simd};

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cpu(pub Arch);

impl Cpu {
    /// The widest of AVX-512, AVX2 and NEON, or else scalar code.
    pub fn best() -> Self {
        Self(Arch::new())
    }

    /// AVX2, even where AVX-512 is there too.
    pub fn avx2() -> Option<Self> {
        std::cfg_select! {
            target_arch = "x86_64" => pulp::x86::V3::try_new().map(|simd| Self(Arch::V3(simd))),
            _ => None,
        }
    }
}

/// Defines `fn name(cpu: Cpu, ..)` from a body that is generic over `simd: S`.
///
/// The body is compiled once for each instruction set. Whatever it calls with vectors must be
/// `#[inline(always)]`, closures included, or it is compiled without those instructions.
macro_rules! kernel {
    ($(#[$meta:meta])* $visibility:vis fn $name:ident<$S:ident>(
        $simd:ident $(, $argument:ident: $type:ty)* $(,)?
    ) $(-> $result:ty)? $body:block) => {
        $(#[$meta])*
        $visibility fn $name(cpu: $crate::kernels::simd::Cpu $(, $argument: $type)*) $(-> $result)? {
            #[inline(always)]
            fn generic<$S: pulp::Simd>($simd: $S $(, $argument: $type)*) $(-> $result)? $body

            match cpu.0 {
                #[cfg(target_arch = "x86_64")]
                pulp::Arch::V4(simd) => {
                    pulp::Simd::vectorize(simd, #[inline(always)] move || generic(simd $(, $argument)*))
                }
                #[cfg(target_arch = "x86_64")]
                pulp::Arch::V3(simd) => {
                    pulp::Simd::vectorize(simd, #[inline(always)] move || generic(simd $(, $argument)*))
                }
                #[cfg(target_arch = "aarch64")]
                pulp::Arch::Neon(simd) => {
                    pulp::Simd::vectorize(simd, #[inline(always)] move || generic(simd $(, $argument)*))
                }
                _ => generic(pulp::Scalar::new() $(, $argument)*),
            }
        }
    };
}
pub(crate) use kernel;

/// Runs a body for each group of [`Lanes`] in `0..count`.
///
/// The body is expanded twice, so that only the last, partial group pays for masks.
macro_rules! for_lanes {
    ($simd:expr, $count:expr, |$lanes:ident| $body:block) => {{
        let (count, width) = ($count, $crate::kernels::simd::width($simd));
        for group in 0..count / width {
            let $lanes = $crate::kernels::simd::Lanes::new($simd, group * width, width);
            $body
        }
        if count % width != 0 {
            let $lanes =
                $crate::kernels::simd::Lanes::new($simd, count / width * width, count % width);
            $body
        }
    }};
}
pub(crate) use for_lanes;

/// The number of `f32` in a vector.
#[inline(always)]
pub(crate) fn width<S: Simd>(_: S) -> usize {
    S::F32_LANES
}

/// One register of `f32`.
#[derive(Clone, Copy)]
pub(crate) struct Vector<S: Simd>(pub S, pub S::f32s);

macro_rules! operator {
    ($trait:ident, $method:ident, $instruction:ident) => {
        impl<S: Simd> $trait for Vector<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0, self.0.$instruction(self.1, other.1))
            }
        }
    };
}
operator!(Add, add, add_f32s);
operator!(Sub, sub, sub_f32s);
operator!(Mul, mul, mul_f32s);

impl<S: Simd> Vector<S> {
    #[inline(always)]
    pub fn splat(simd: S, value: f32) -> Self {
        Self(simd, simd.splat_f32s(value))
    }

    /// `self * factor + addend`.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self(self.0, self.0.mul_add_e_f32s(self.1, factor.1, addend.1))
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self(self.0, self.0.max_f32s(self.1, other.1))
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        Self(self.0, self.0.min_f32s(self.1, other.1))
    }

    /// `then` in the lanes where `self > other`, and `otherwise` in the rest.
    #[inline(always)]
    pub fn if_above(self, other: Self, then: Self, otherwise: Self) -> Self {
        let above = self.0.greater_than_f32s(self.1, other.1);
        Self(self.0, self.0.select_f32s(above, then.1, otherwise.1))
    }

    /// `then` in the lanes where `self == other`, and `otherwise` in the rest.
    #[inline(always)]
    pub fn if_equal(self, other: Self, then: Self, otherwise: Self) -> Self {
        let equal = self.0.equal_f32s(self.1, other.1);
        Self(self.0, self.0.select_f32s(equal, then.1, otherwise.1))
    }
}

/// Up to a vector's width of neighbouring channels.
#[derive(Clone, Copy)]
pub(crate) struct Lanes<S: Simd> {
    simd: S,
    first: usize,
    len: usize,
    mask: S::m32s,
}

impl<S: Simd> Lanes<S> {
    #[inline(always)]
    pub fn new(simd: S, first: usize, len: usize) -> Self {
        assert!(len <= S::F32_LANES);
        let mask = simd.mask_between_m32s(0, len as u32).mask();
        Self {
            simd,
            first,
            len,
            mask,
        }
    }

    /// These channels of `values`; the other lanes are 0.
    #[inline(always)]
    pub fn load(self, values: &[f32]) -> Vector<S> {
        self.strip(values, 0, 1).get(0)
    }

    #[inline(always)]
    pub fn store(self, values: &mut [f32], vector: Vector<S>) {
        self.strip_mut(values, 0, 1).set(0, vector);
    }

    #[inline(always)]
    pub fn add_to(self, values: &mut [f32], vector: Vector<S>) {
        self.strip_mut(values, 0, 1).add(0, vector);
    }

    /// These channels of `count` pixels that lie `step` values apart.
    #[inline(always)]
    pub fn strip(self, values: &[f32], step: usize, count: usize) -> Strip<S, &[f32]> {
        Strip::new(self, values.as_ptr().cast_mut(), values.len(), step, count)
    }

    #[inline(always)]
    pub fn strip_mut(self, values: &mut [f32], step: usize, count: usize) -> Strip<S, &mut [f32]> {
        Strip::new(self, values.as_mut_ptr(), values.len(), step, count)
    }

    /// # Safety
    /// `len` values from `from` on must be readable.
    #[inline(always)]
    pub unsafe fn read(self, from: *const f32) -> Vector<S> {
        // SAFETY: either branch reads exactly `len` values.
        let vector = unsafe {
            match self.len == S::F32_LANES {
                true => from.cast::<S::f32s>().read_unaligned(),
                false => self.simd.mask_load_ptr_f32s(MemMask::new(self.mask), from),
            }
        };
        Vector(self.simd, vector)
    }

    /// # Safety
    /// `len` values from `to` on must be writable.
    #[inline(always)]
    pub unsafe fn write(self, to: *mut f32, vector: Vector<S>) {
        // SAFETY: either branch writes exactly `len` values.
        unsafe {
            match self.len == S::F32_LANES {
                true => to.cast::<S::f32s>().write_unaligned(vector.1),
                false => self
                    .simd
                    .mask_store_ptr_f32s(MemMask::new(self.mask), to, vector.1),
            }
        }
    }
}

/// Evenly spaced vectors in the slice that `B` borrows, with the bounds checked once.
#[derive(Clone, Copy)]
pub(crate) struct Strip<S: Simd, B> {
    lanes: Lanes<S>,
    start: *mut f32,
    step: usize,
    count: usize,
    borrow: PhantomData<B>,
}

impl<S: Simd, B> Strip<S, B> {
    #[inline(always)]
    fn new(lanes: Lanes<S>, values: *mut f32, len: usize, step: usize, count: usize) -> Self {
        // With every term under 2³¹, the sum cannot wrap.
        assert!((step | (count.wrapping_sub(1)) | lanes.first) as u64 >> 31 == 0);
        assert!((count - 1) as u64 * step as u64 + (lanes.first + lanes.len) as u64 <= len as u64);
        let start = values.wrapping_add(lanes.first);
        Self {
            lanes,
            start,
            step,
            count,
            borrow: PhantomData,
        }
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Vector<S> {
        assert!(index < self.count);
        // SAFETY: `new` checked that the last vector, and so each one, lies in the slice.
        unsafe { self.lanes.read(self.start.add(index * self.step)) }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.count
    }

    /// Prefetches a vector, which may lie past the strip's end.
    #[inline(always)]
    pub fn prefetch(&self, index: usize) {
        prefetch::<false>(self.start.wrapping_add(index * self.step));
    }
}

/// Asks for the cache line at an address, which need not be valid. A line that is needed only
/// `LATER` stays out of the first-level cache.
#[inline(always)]
pub(crate) fn prefetch<const LATER: bool>(address: *const f32) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has this instruction, and it never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
        match LATER {
            true => _mm_prefetch::<_MM_HINT_T1>(address.cast()),
            false => _mm_prefetch::<_MM_HINT_T0>(address.cast()),
        }
    }
    let _ = address;
}

impl<S: Simd> Strip<S, &mut [f32]> {
    #[inline(always)]
    pub fn set(&mut self, index: usize, vector: Vector<S>) {
        assert!(index < self.count);
        // SAFETY: as in `get`, and the slice is borrowed mutably.
        unsafe { self.lanes.write(self.start.add(index * self.step), vector) }
    }

    #[inline(always)]
    pub fn add(&mut self, index: usize, vector: Vector<S>) {
        self.set(index, self.get(index) + vector);
    }

    /// Adds `vector` if `add`, and overwrites otherwise.
    #[inline(always)]
    pub fn put(&mut self, index: usize, vector: Vector<S>, add: bool) {
        self.set(
            index,
            if add {
                self.get(index) + vector
            } else {
                vector
            },
        );
    }
}

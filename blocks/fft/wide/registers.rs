//! Small transforms of rows that lie in registers.

use std::f32::consts::FRAC_1_SQRT_2;

use fearless_simd::prelude::*;
use num_complex::Complex32;

/// A row in memory: samples, or their real and then their imaginary parts.
pub(super) type Floats<const WIDTH: usize> = [[f32; WIDTH]; 2];

/// A loop of up to 16 rounds, written out, so that its arrays can stay in registers. The count is a
/// constant, so the compiler drops the other rounds before it inlines their code.
macro_rules! unroll {
    ($index:ident < $count:expr => $body:expr) => {
        unroll!($index < $count => $body; 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($index:ident < $count:expr => $body:expr; $($n:literal)*) => {{
        $(
            if const { matches!(usize::checked_sub($count, $n), Some(1..)) } {
                let $index: usize = std::convert::identity($n);
                $body;
            }
        )*
    }};
}
pub(super) use unroll;

/// The bits of an index below `count`, in the other order.
#[inline(always)]
pub(super) fn reversed(index: usize, count: usize) -> usize {
    index.reverse_bits().rotate_left(count.ilog2())
}

/// One vector of columns of a row.
#[derive(Clone, Copy)]
pub(super) struct Row<S: Simd> {
    re: S::f32s,
    im: S::f32s,
}

impl<S: Simd> Row<S> {
    #[inline(always)]
    pub fn splat(simd: S, x: Complex32) -> Self {
        Self { re: S::f32s::splat(simd, x.re), im: S::f32s::splat(simd, x.im) }
    }

    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self::splat(simd, Complex32::ZERO)
    }

    /// The columns from `first` on.
    #[inline(always)]
    pub fn load<const WIDTH: usize>(simd: S, [re, im]: &Floats<WIDTH>, first: usize) -> Self {
        Self {
            re: S::f32s::from_slice(simd, &re[first..first + S::f32s::LEN]),
            im: S::f32s::from_slice(simd, &im[first..first + S::f32s::LEN]),
        }
    }

    #[inline(always)]
    pub fn store<const WIDTH: usize>(self, [re, im]: &mut Floats<WIDTH>, first: usize) {
        self.re.store_slice(&mut re[first..first + S::f32s::LEN]);
        self.im.store_slice(&mut im[first..first + S::f32s::LEN]);
    }

    /// Of one that was loaded from samples.
    #[inline(always)]
    pub fn parted(self) -> Self {
        let (re, im) = self.re.deinterleave(self.im);
        Self { re, im }
    }

    /// To be stored as samples.
    #[inline(always)]
    pub fn joined(self) -> Self {
        let (re, im) = self.re.interleave(self.im);
        Self { re, im }
    }

    #[inline(always)]
    pub fn swapped(self, swap: bool) -> Self {
        if swap { Self { re: self.im, im: self.re } } else { self }
    }

    #[inline(always)]
    pub fn plus(self, b: Self) -> Self {
        Self { re: self.re + b.re, im: self.im + b.im }
    }

    #[inline(always)]
    pub fn times(self, w: Self) -> Self {
        Self {
            re: self.re.mul_sub(w.re, self.im * w.im),
            im: self.im.mul_add(w.re, self.re * w.im),
        }
    }

    #[inline(always)]
    pub fn times_conjugate(self, w: Self) -> Self {
        self.swapped(true).times(w).swapped(true)
    }

    /// Times exp(−j2π · sixteenths/16), for less than half a turn.
    #[inline(always)]
    fn turned(self, sixteenths: usize) -> Self {
        const COSINES: [f32; 4] = [1.0, 0.923_879_5, FRAC_1_SQRT_2, 0.382_683_43];
        let Self { re, im } =
            if sixteenths < 4 { self } else { Self { re: self.im, im: -self.re } };
        match sixteenths % 4 {
            0 => Self { re, im },
            n => {
                let (cos, sin) = (COSINES[n], COSINES[4 - n]);
                Self { re: re.mul_add(cos, im * sin), im: im.mul_sub(cos, re * sin) }
            }
        }
    }

    #[inline(always)]
    fn sum_and_difference(self, b: Self) -> (Self, Self) {
        (self.plus(b), Self { re: self.re - b.re, im: self.im - b.im })
    }
}

/// The butterflies whose points are `HALF` apart.
#[inline(always)]
fn level<S: Simd, const N: usize, const HALF: usize, const BACK: bool>(v: &mut [Row<S>; N]) {
    unroll!(pair < if HALF < N { N / 2 } else { 0 } => {
        let a = pair / HALF * 2 * HALF + pair % HALF;
        let (b, turn) = (a + HALF, a % HALF * 8 / HALF);
        let other = if BACK { v[b].swapped(true).turned(turn).swapped(true) } else { v[b] };
        (v[a], v[b]) = v[a].sum_and_difference(other);
        v[b] = if BACK { v[b] } else { v[b].turned(turn) };
    });
}

/// Transforms up to 16 rows, and leaves their order [`reversed`].
#[inline(always)]
pub(super) fn forward<S: Simd, const N: usize>(v: &mut [Row<S>; N]) {
    level::<S, N, 8, false>(v);
    level::<S, N, 4, false>(v);
    level::<S, N, 2, false>(v);
    level::<S, N, 1, false>(v);
}

/// Undoes that, but for a factor of their count.
#[inline(always)]
pub(super) fn backward<S: Simd, const N: usize>(v: &mut [Row<S>; N]) {
    level::<S, N, 1, true>(v);
    level::<S, N, 2, true>(v);
    level::<S, N, 4, true>(v);
    level::<S, N, 8, true>(v);
}

/// Transposes as many rows as a vector has lanes. Each shuffle moves one bit of a row's number to
/// its lanes'.
#[inline(always)]
pub(super) fn transpose<S: Simd, const N: usize>(v: &mut [Row<S>; N]) {
    #[inline(always)]
    fn shuffle<S: Simd, const N: usize>(v: &mut [Row<S>; N]) {
        let (old, half) = (*v, S::f32s::LEN / 2);
        unroll!(r < S::f32s::LEN / 2 => {
            (v[2 * r].re, v[2 * r + 1].re) = old[r].re.interleave(old[r + half].re);
            (v[2 * r].im, v[2 * r + 1].im) = old[r].im.interleave(old[r + half].im);
        }; 0 1 2 3 4 5 6 7);
    }
    unroll!(_round < S::f32s::LEN.ilog2() as usize => shuffle(v); 0 1 2 3);
}

//! Transforms all columns of a frame side by side, in place.

use clradio_device::native::simd;
use clradio_device::native::threads::Prefetcher;
use clradio_runtime::item::narrow;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use num_complex::Complex32;

use super::registers::{Floats, Row, backward, forward, reversed, unroll};
use crate::fft::root;

/// The passes of a transform. They leave the rows in [`reversed`] order.
pub(super) struct Columns(Vec<Pass>);

struct Pass {
    radix: usize,
    /// For each butterfly, one for each of its results.
    roots: Vec<Complex32>,
}

impl Columns {
    /// For a power of two of rows, from 16 up. The transforms of each `left` neighbouring rows, which
    /// would come last, are left to the caller.
    pub fn new(rows: usize, left: usize) -> Self {
        let (mut span, mut passes) = (rows, Vec::new());
        // Radix 8 overfills the 16 registers of AVX2, where radix 4 is about a tenth faster.
        let prefers_4 = simd::lanes() == 8;
        while span > left {
            let rest = span / left;
            let radix = if rest == 16 || rest == 4 || (prefers_4 && rest != 8) { 4 } else { 8 };
            let roots =
                (0..span).map(|n| narrow(root(n / radix * reversed(n % radix, radix), span)));
            passes.push(Pass { radix, roots: roots.collect() });
            span /= radix;
        }
        Self(passes)
    }

    /// The rows may be wider than a vector.
    pub fn forward<S: Simd, const WIDTH: usize>(
        &self,
        simd: S,
        frame: &mut [Floats<WIDTH>],
        ahead: &mut Prefetcher<'_>,
    ) {
        self.0.iter().for_each(|it| it.run::<S, WIDTH, false, false>(simd, frame, false, ahead));
    }

    /// Each row is one vector of samples. With `swap`, their two parts change places.
    pub fn forward_from_samples<S: Simd, const L: usize>(
        &self,
        simd: S,
        frame: &mut [Floats<L>],
        swap: bool,
        ahead: &mut Prefetcher<'_>,
    ) {
        self.0[0].run::<S, L, false, true>(simd, frame, swap, ahead);
        self.0[1..].iter().for_each(|it| it.run::<S, L, false, false>(simd, frame, false, ahead));
    }

    /// Undoes [`forward_from_samples`](Self::forward_from_samples), but for a factor.
    pub fn backward_to_samples<S: Simd, const L: usize>(
        &self,
        simd: S,
        frame: &mut [Floats<L>],
        ahead: &mut Prefetcher<'_>,
    ) {
        for pass in self.0[1..].iter().rev() {
            pass.run::<S, L, true, false>(simd, frame, false, ahead);
        }
        self.0[0].run::<S, L, true, true>(simd, frame, false, ahead);
    }
}

impl Pass {
    /// The `OUTER` one reads samples, or on the way `BACK` writes them.
    fn run<S: Simd, const WIDTH: usize, const BACK: bool, const OUTER: bool>(
        &self,
        simd: S,
        frame: &mut [Floats<WIDTH>],
        swap: bool,
        ahead: &mut Prefetcher<'_>,
    ) {
        let roots = &self.roots;
        match self.radix {
            8 => butterflies::<S, WIDTH, 8, BACK, OUTER>(simd, roots, frame, swap, ahead),
            _ => butterflies::<S, WIDTH, 4, BACK, OUTER>(simd, roots, frame, swap, ahead),
        }
    }
}

#[simd]
fn butterflies<S: Simd, const WIDTH: usize, const R: usize, const BACK: bool, const OUTER: bool>(
    simd: S,
    roots: &[Complex32],
    frame: &mut [Floats<WIDTH>],
    swap: bool,
    ahead: &mut Prefetcher<'_>,
) {
    let (roots, lines) = (roots.as_chunks::<R>().0, (R * WIDTH).div_ceil(32));
    let (stride, mut v) = (roots.len(), [Row::zero(simd); R]);
    let vectors = WIDTH / S::f32s::LEN;
    if !OUTER && stride == 1 {
        for rows in frame.as_chunks_mut::<R>().0 {
            ahead.fetch(lines);
            for first in (0..vectors).map(|vector| vector * S::f32s::LEN) {
                unroll!(r < R => v[r] = Row::load(simd, &rows[r], first));
                if BACK {
                    backward(&mut v)
                } else {
                    forward(&mut v)
                }
                unroll!(r < R => v[r].store(&mut rows[r], first));
            }
        }
        return;
    }
    for mut block in frame.chunks_exact_mut(R * stride) {
        let mut parts = [const { None }; R];
        unroll!(r < R => parts[r] = block.split_off_mut(..stride));
        let parts = parts.map(|part| &mut part.unwrap_or_default()[..stride]);
        for n in 0..stride {
            ahead.fetch(lines);
            for first in (0..vectors).map(|vector| vector * S::f32s::LEN) {
                unroll!(r < R => {
                    v[r] = Row::load(simd, &parts[r][n], first);
                    if OUTER && !BACK {
                        v[r] = v[r].parted().swapped(swap);
                    }
                    if BACK && r > 0 {
                        v[r] = v[r].times_conjugate(Row::splat(simd, roots[n][r]));
                    }
                });
                if BACK {
                    backward(&mut v)
                } else {
                    forward(&mut v)
                }
                unroll!(r < R => {
                    if !BACK && r > 0 {
                        v[r] = v[r].times(Row::splat(simd, roots[n][r]));
                    }
                    if OUTER && BACK { v[r].joined() } else { v[r] }.store(&mut parts[r][n], first);
                });
            }
        }
    }
}

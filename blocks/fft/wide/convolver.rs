//! Circular convolutions, which never put their bins in order.
//!
//! So they can take each L neighbouring rows as a square. A square stays in registers from the last
//! pass over the columns to the first pass back.

use bytemuck::cast_slice_mut;
use clradio_device::native::simd;
use clradio_device::native::threads::Prefetcher;
use clradio_runtime::item::narrow;
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use fearless_simd_macros::simd;
use num_complex::Complex32;

use super::columns::Columns;
use super::registers::{Floats, Row, backward, forward, reversed, transpose, unroll};
use super::{Rows, by_lanes, suits};
use crate::fft::root;

pub(crate) struct Convolver {
    level: Level,
    /// All passes but the one within the squares.
    columns: Columns,
    /// For the row with the columns' bin k, exp(−j2π · kl/N) in lane l.
    turns: Rows,
    spectrum: Rows,
}

impl Convolver {
    /// The least size that suits vectors of every width.
    pub const SMALLEST: usize = 1024;

    /// For a filter with this spectrum, if its size suits.
    pub fn new(spectrum: &[Complex32]) -> Option<Self> {
        let (size, lanes) = (spectrum.len(), simd::lanes());
        // The first pass also parts the samples, so there must be one.
        (suits(size) && size >= 4 * lanes * lanes).then_some(())?;
        let (rows, k) = (size / lanes, |row: usize| reversed(row, size / lanes));
        let bin = |row: usize, lane: usize| {
            k(row / lanes * lanes + lane) + rows * reversed(row % lanes, lanes)
        };
        Some(Self {
            level: simd::level(),
            columns: Columns::new(rows, lanes),
            turns: Rows::from_fn(size, lanes, |row, lane| narrow(root(k(row) * lane, size))),
            spectrum: Rows::from_fn(size, lanes, |row, lane| spectrum[bin(row, lane)]),
        })
    }

    /// Transforms, multiplies and transforms back, with no scale. Tells whether the samples were finite.
    pub fn convolve(&self, frame: &mut [Complex32], ahead: &mut Prefetcher<'_>) -> bool {
        fn at<S: Simd>(
            simd: S,
            plan: &Convolver,
            frame: &mut [Complex32],
            ahead: &mut Prefetcher<'_>,
        ) -> bool {
            by_lanes!(S, plan, simd, cast_slice_mut(frame), ahead)
        }
        dispatch!(self.level, simd => at(simd, self, frame, ahead))
    }

    fn run_in<S: Simd, const L: usize>(
        &self,
        simd: S,
        frame: &mut [Floats<L>],
        ahead: &mut Prefetcher<'_>,
    ) -> bool {
        self.columns.forward_from_samples(simd, frame, false, ahead);
        // Each sample has a part in one of the first square's sums.
        let is_finite = |all: bool, sum: &f32| all & sum.is_finite();
        let was_finite = frame[..L].as_flattened().as_flattened().iter().fold(true, is_finite);
        filter(simd, frame.as_chunks_mut().0, self.turns.squares(), self.spectrum.squares(), ahead);
        self.columns.backward_to_samples(simd, frame, ahead);
        was_finite
    }
}

#[simd]
fn filter<S: Simd, const L: usize>(
    simd: S,
    squares: &mut [[Floats<L>; L]],
    turns: &[[Floats<L>; L]],
    spectrum: &[[Floats<L>; L]],
    ahead: &mut Prefetcher<'_>,
) {
    let mut v = [Row::zero(simd); L];
    // A short frame has few other passes, so this one fetches most of the next input and the output.
    // It asks for a few lines at a time, since the processor stalls on a long burst of requests.
    let lines = (3 * L * L).div_ceil(64);
    for ((rows, turns), spectrum) in squares.iter_mut().zip(turns).zip(spectrum) {
        unroll!(r < L => v[r] = Row::load(simd, &rows[r], 0));
        ahead.fetch(lines);
        forward(&mut v);
        unroll!(r < L => v[r] = v[r].times(Row::load(simd, &turns[r], 0)));
        transpose(&mut v);
        ahead.fetch(lines);
        forward(&mut v);
        unroll!(r < L => v[r] = v[r].times(Row::load(simd, &spectrum[r], 0)));
        ahead.fetch(lines);
        backward(&mut v);
        transpose(&mut v);
        unroll!(r < L => v[r] = v[r].times_conjugate(Row::load(simd, &turns[r], 0)));
        ahead.fetch(lines);
        backward(&mut v);
        unroll!(r < L => v[r].store(&mut rows[r], 0));
    }
}

//! Forward transforms of a power of two that may exceed the cache, in two trips through memory.
//!
//! The N points are R rows of C. The first trip transforms 16 columns at a time, multiplies them by
//! their twiddle factors, and stores them transposed. The second transforms what were 16 rows at a
//! time, in place. The bins stay in that order, since a bank of receivers reads only some of them.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use clradio_device::native::simd::vectorized;
use clradio_device::native::threads::{self, Prefetcher, StreamingStores};
use clradio_runtime::item::narrow;
use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use num_complex::Complex32;

use super::columns::Columns;
use super::registers::{self, Row, reversed, transpose, unroll};
use crate::fft::lanes::{LANES, Points};
use crate::fft::{TRANSFORM_WORK, root};

/// The rows by which loads run ahead. The processor can't foresee loads that lie so far apart.
const AHEAD: usize = 32;
/// The parts of the first trip that threads can take.
const JOBS: usize = 8;

type Floats = registers::Floats<LANES>;

pub(crate) struct Large {
    /// R and C.
    shape: (usize, usize),
    columns: Columns,
    rows: Columns,
    /// For each bin k of a column, exp(−j2π · kl/N) in lane l.
    turns: Vec<Points>,
    /// For each 16 columns from c on, and each k, exp(−j2π · kc/N).
    factors: Vec<Complex32>,
}

/// A frame of any number type, with the real and imaginary part of each point side by side.
#[derive(Clone, Copy)]
pub(crate) struct Ring<'a, T> {
    pub parts: &'a [T],
    /// The point at which the frame starts, which is a multiple of 16. The frame wraps around.
    pub start: usize,
    /// The number that stands for zero.
    pub zero: f32,
}

impl Large {
    /// `size` is a power of two from 256 up.
    pub fn new(size: usize) -> Self {
        let rows = 1 << (size.ilog2() / 2);
        let factors = (0..size / LANES).map(|n| narrow(root(n / rows * LANES * (n % rows), size)));
        Self {
            shape: (rows, size / rows),
            columns: Columns::new(rows, 1),
            rows: Columns::new(size / rows, 1),
            turns: (0..rows).map(|k| Points::from_fn(|l| narrow(root(k * l, size)))).collect(),
            factors: factors.collect(),
        }
    }

    /// Fills `stored` with the bins, in the order that [`read`](Self::read) takes.
    pub fn transform<T>(&self, frame: Ring<'_, T>, stored: &mut [Complex32])
    where
        T: Pod + Into<f32> + Sync,
    {
        let ((rows, columns), stored) = (self.shape, cast_slice_mut::<_, Floats>(stored));
        let share = (columns / JOBS).max(LANES);
        let mut jobs = Vec::from_iter((0..columns / share).map(|_| Vec::new()));
        for parts in stored.chunks_mut(columns) {
            jobs.iter_mut().zip(parts.chunks_mut(share)).for_each(|(job, part)| job.push(part));
        }
        // A second thread costs more processor time than it saves on a frame that fits the cache.
        let work = if rows * columns > super::LARGEST { TRANSFORM_WORK / 2 } else { 0 };
        threads::split(&mut jobs, 1, work * rows * share, |first, jobs| {
            threads::with_scratch(rows * LANES, |scratch| {
                let scratch = cast_slice_mut(scratch);
                for (job, first) in jobs.iter_mut().zip((first * share..).step_by(share)) {
                    for column in (0..share).step_by(LANES) {
                        vectorized!(simd => gather(simd, frame, (first + column, columns), scratch));
                        self.transform_columns(scratch, (first + column, column), job);
                    }
                }
            });
        });
        threads::split(stored, columns, work * LANES, |_, stored| self.transform_rows(stored));
    }

    /// Transforms 16 columns. `places` has the first column's index in the frame, and in `stored`.
    fn transform_columns(
        &self,
        columns: &mut [Floats],
        places: (usize, usize),
        stored: &mut [&mut [Floats]],
    ) {
        vectorized!(simd => {
            self.columns.forward(simd, columns, &mut Prefetcher::default());
            if self.factors.len() * size_of::<Floats>() < threads::PAST_THE_CACHE {
                return store_transposed(simd, self, columns, places, stored, None);
            }
            // Ordinary stores would first read each line from memory.
            threads::with_streaming_stores(|stores| {
                store_transposed(simd, self, columns, places, stored, Some(stores));
            });
        })
    }

    fn transform_rows(&self, stored: &mut [Floats]) {
        let mut rest = stored;
        while let Some(rows) = rest.split_off_mut(..self.shape.1) {
            let next = cast_slice(&rest[..rest.len().min(self.shape.1)]);
            let ahead = &mut Prefetcher([next, &[]]);
            vectorized!(simd => self.rows.forward(simd, rows, ahead))
        }
    }

    /// The 16 bins from `16 * index` on. An index past the last wraps around.
    #[inline(always)]
    pub fn read<'a>(&self, stored: &'a [Points], index: usize) -> &'a Points {
        let (groups, columns) = (self.shape.0 / LANES, self.shape.1);
        let column = (index >> groups.ilog2()) & (columns - 1);
        &stored[(index & (groups - 1)) * columns + reversed(column, columns)]
    }
}

/// Copies 16 columns, from the `first` of so many, as floats with the two parts apart.
#[simd]
fn gather<S: Simd, T: Pod + Into<f32>>(
    simd: S,
    Ring { parts, start, zero }: Ring<'_, T>,
    (first, columns): (usize, usize),
    rows: &mut [Floats],
) {
    let (runs, count) = (parts.as_chunks::<{ 2 * LANES }>().0, rows.len());
    // Past the last row come the next 16 columns.
    let run = |row: usize| {
        let point = start + first + (row & (count - 1)) * columns + (row >> count.ilog2()) * LANES;
        &runs[(point / LANES) & (runs.len() - 1)]
    };
    for (row, floats) in rows.iter_mut().enumerate() {
        threads::prefetch(cast_slice(run(row + AHEAD)));
        let mut samples = [[0.0; LANES]; 2];
        for (y, x) in samples.as_flattened_mut().iter_mut().zip(run(row)) {
            *y = (*x).into() - zero;
        }
        let (re, im) = f32x16::simd_from(simd, samples[0]).deinterleave(samples[1]);
        *floats = [re.into(), im.into()];
    }
}

#[simd]
fn store_transposed<S: Simd>(
    simd: S,
    plan: &Large,
    columns: &[Floats],
    (in_frame, in_stored): (usize, usize),
    stored: &mut [&mut [Floats]],
    streaming: Option<&StreamingStores>,
) {
    let (count, lanes, mut v) = (stored.len(), S::f32s::LEN, [Row::zero(simd); LANES]);
    let mut staged = [[[0.0; LANES]; 2]; LANES];
    let factors = plan.factors[in_frame * count..].as_chunks::<LANES>().0;
    let twiddles = cast_slice::<_, [Floats; LANES]>(&plan.turns).iter().zip(factors);
    for (square, (turns, factors)) in twiddles.enumerate() {
        // The columns' bins are in the reversed order.
        let rows = &columns[reversed(square, count)..][..=(LANES - 1) * count];
        let target = &mut stored[square][in_stored..][..LANES];
        // Streaming stores must fill whole cache lines in turn.
        let place = if streaming.is_some() { &mut staged } else { &mut *target };
        for part in 0..(LANES / lanes).pow(2) {
            let (top, left) = (part * lanes % LANES, part * lanes / LANES * lanes);
            unroll!(r < S::f32s::LEN => {
                let twiddle = Row::load(simd, &turns[top + r], left).times(Row::splat(simd, factors[top + r]));
                v[r] = Row::load(simd, &rows[reversed(top + r, LANES) * count], left).times(twiddle);
            });
            transpose(&mut v);
            unroll!(r < S::f32s::LEN => v[r].store(&mut place[left + r], top));
        }
        if let Some(stores) = streaming {
            // SAFETY: each row is stored once, and is read only after the caller's fence.
            unsafe { unroll!(r < LANES => stores.store(&mut target[r], staged[r])) }
        }
    }
}

#[cfg(test)]
mod tests {
    use bytemuck::Zeroable;
    use clradio_runtime::item::widen;
    use num_complex::Complex64;
    use rustfft::FftPlanner;

    use super::*;

    #[test]
    fn each_shape_equals_the_transform_in_float64() {
        for size in [8, 9, 10, 13, 19].map(|bits| 1 << bits) {
            let (plan, mut rng) = (Large::new(size), fastrand::Rng::with_seed(size as u64));
            let parts = Vec::from_iter((0..2 * size).map(|_| rng.u8(..)));
            let mut stored = vec![Points::zeroed(); size / LANES];
            let frame = Ring { parts: &parts, start: size / 4, zero: 127.5 };
            plan.transform(frame, cast_slice_mut(&mut stored));

            let point =
                |x: &[u8]| Complex64::new(x[0].into(), x[1].into()) - Complex64::new(127.5, 127.5);
            let mut bins = Vec::from_iter(parts.chunks(2).map(point));
            bins.rotate_left(size / 4);
            FftPlanner::new().plan_fft_forward(size).process(&mut bins);
            let error = |(k, bin): (usize, &Complex64)| {
                let Points { re, im } = plan.read(&stored, k / LANES);
                (widen(Complex32::new(re[k % LANES], im[k % LANES])) - bin).norm_sqr()
            };
            let power: f64 = bins.iter().map(Complex64::norm_sqr).sum();
            assert!(bins.iter().enumerate().map(error).sum::<f64>() < 1e-12 * power, "{size}");
        }
    }
}

//! Transforms and convolutions of a power of two, with one column in each lane of a vector.
//!
//! With L floats in a vector, a frame of N points is M rows of L. The columns are transformed side by
//! side, with real and imaginary parts apart, so no value changes its lane. Then each L rows are
//! multiplied by their twiddle factors, transposed, and transformed across in registers.

mod columns;
mod convolver;
pub(crate) mod large;
mod registers;

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};
use clradio_device::native::simd;
use clradio_device::native::threads::Prefetcher;
use clradio_runtime::item::narrow;
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use fearless_simd_macros::simd;
use num_complex::Complex32;

use self::columns::Columns;
pub(crate) use self::convolver::Convolver;
use self::registers::{Floats, Row, forward, reversed, transpose, unroll};
use super::lanes::{LANES, Points};
use super::root;

/// Beyond this, its strides leave the cache.
const LARGEST: usize = 1 << 17;

/// Calls `$plan.run_in` with the length of the vectors as a parameter. An associated constant can't
/// be the length of an array.
macro_rules! by_lanes {
    ($S:ident, $plan:ident, $($argument:expr),*) => {
        if const { $S::f32s::LEN == 16 } {
            $plan.run_in::<$S, 16>($($argument),*)
        } else if const { $S::f32s::LEN == 8 } {
            $plan.run_in::<$S, 8>($($argument),*)
        } else {
            $plan.run_in::<$S, 4>($($argument),*)
        }
    };
}
use by_lanes;

/// Whether [`Wide`] and [`Convolver`] take a size.
fn suits(size: usize) -> bool {
    size.is_power_of_two() && (LANES * LANES..=LARGEST).contains(&size)
}

pub(crate) struct Wide {
    level: Level,
    lanes: usize,
    columns: Columns,
    /// For each row k, exp(−j2π · kl/N) in lane l.
    turns: Rows,
}

/// Rows of any width, each with its real and then its imaginary parts, in aligned memory.
pub(crate) struct Rows(Vec<Points>);

impl Rows {
    fn from_fn(size: usize, lanes: usize, point: impl Fn(usize, usize) -> Complex32) -> Self {
        let mut memory = vec![Points::zeroed(); size / LANES];
        for (row, floats) in cast_slice_mut(&mut memory).chunks_mut(2 * lanes).enumerate() {
            for lane in 0..lanes {
                Complex32 { re: floats[lane], im: floats[lanes + lane] } = point(row, lane);
            }
        }
        Self(memory)
    }

    /// In squares of L rows.
    #[inline(always)]
    fn squares<const L: usize>(&self) -> &[[Floats<L>; L]] {
        cast_slice(&self.0)
    }
}

impl Wide {
    /// If the size suits it.
    pub fn new(size: usize) -> Option<Self> {
        suits(size).then_some(())?;
        let (level, lanes) = (simd::level(), simd::lanes());
        let turns = Rows::from_fn(size, lanes, |k, l| narrow(root(k * l, size)));
        Some(Self { level, lanes, columns: Columns::new(size / lanes, 1), turns })
    }

    /// The most bins that [`fold`](Self::fold) can add up.
    pub fn most_folds(&self) -> usize {
        self.lanes
    }

    /// A spectrum, as [`fold`](Self::fold) takes it.
    pub fn arrange(&self, spectrum: &[Complex32]) -> Rows {
        let (lanes, count) = (self.lanes, spectrum.len() / self.lanes);
        let first = |row: usize| row / lanes * lanes + count * reversed(row % lanes, lanes);
        Rows::from_fn(spectrum.len(), lanes, |row, lane| spectrum[first(row) + lane])
    }

    /// Spoils `frame`. With `shift`, the halves of the result change places.
    pub fn transform(
        &self,
        frame: &mut [Complex32],
        bins: &mut [Complex32],
        [inverse, shift]: [bool; 2],
        ahead: &mut Prefetcher<'_>,
    ) {
        self.run(frame, Then::Store { inverse, shift }, bins, ahead);
    }

    /// Transforms, multiplies, and adds up the products that are `bins.len()` apart. The frame is
    /// spoilt. Tells whether its samples were finite.
    pub fn fold(
        &self,
        frame: &mut [Complex32],
        spectrum: &Rows,
        bins: &mut [Complex32],
        ahead: &mut Prefetcher<'_>,
    ) -> bool {
        self.run(frame, Then::Fold(spectrum), bins, ahead)
    }

    fn run(
        &self,
        frame: &mut [Complex32],
        then: Then<'_>,
        bins: &mut [Complex32],
        ahead: &mut Prefetcher<'_>,
    ) -> bool {
        fn at<S: Simd>(
            simd: S,
            (plan, then): (&Wide, Then<'_>),
            [frame, bins]: [&mut [Complex32]; 2],
            ahead: &mut Prefetcher<'_>,
        ) -> bool {
            by_lanes!(S, plan, simd, cast_slice_mut(frame), then, cast_slice_mut(bins), ahead)
        }
        dispatch!(self.level, simd => at(simd, (self, then), [frame, bins], ahead))
    }

    fn run_in<S: Simd, const L: usize>(
        &self,
        simd: S,
        frame: &mut [Floats<L>],
        then: Then<'_>,
        bins: &mut [Floats<L>],
        ahead: &mut Prefetcher<'_>,
    ) -> bool {
        let inverse = matches!(then, Then::Store { inverse: true, .. });
        self.columns.forward_from_samples(simd, frame, inverse, ahead);
        across(simd, &self.turns, frame, then, bins, ahead);
        // The first row has the sums of the columns.
        frame[0].as_flattened().iter().all(|sum| sum.is_finite())
    }
}

/// What becomes of the bins.
#[derive(Clone, Copy)]
enum Then<'a> {
    /// An inverse transform is a forward one between two exchanges of the real and imaginary parts.
    Store { inverse: bool, shift: bool },
    /// They are multiplied by this spectrum, and added up.
    Fold(&'a Rows),
}

#[simd]
fn across<S: Simd, const L: usize>(
    simd: S,
    turns: &Rows,
    frame: &[Floats<L>],
    then: Then<'_>,
    bins: &mut [Floats<L>],
    ahead: &mut Prefetcher<'_>,
) {
    let (squares, mut v) = (frame.len() / L, [Row::zero(simd); L]);
    let last = frame.len() / bins.len() - 1;
    for (square, turns) in turns.squares::<L>().iter().enumerate() {
        ahead.fetch((L * L).div_ceil(32));
        // The columns' bins are in the reversed order.
        let rows = &frame[reversed(square, squares)..][..=(L - 1) * squares];
        let row = |r: usize| reversed(r, L) * squares;
        unroll!(r < L => v[r] = Row::load(simd, &rows[row(r)], 0).times(Row::load(simd, &turns[r], 0)));
        transpose(&mut v);
        forward(&mut v);
        match then {
            Then::Store { inverse, shift } => unroll!(r < L => {
                v[r].swapped(inverse).joined().store(&mut bins[square + row(r ^ usize::from(shift))], 0);
            }),
            // Those that add up are neighbours here, since their order is reversed.
            Then::Fold(spectrum) => {
                let (spectrum, mut sum) = (&spectrum.squares::<L>()[square], Row::zero(simd));
                unroll!(r < L => {
                    let product = v[r].times(Row::load(simd, &spectrum[r], 0));
                    sum = if r & last == 0 { product } else { sum.plus(product) };
                    if r & last == last {
                        sum.joined().store(&mut bins[square + row(r & !last)], 0);
                    }
                });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use clradio_runtime::item::widen;
    use rustfft::FftPlanner;

    use super::*;

    #[test]
    fn every_size_equals_the_transform_in_float64() {
        for size in (8..=LARGEST.ilog2()).map(|bits| 1 << bits) {
            let (plan, mut rng) = (Wide::new(size).unwrap(), fastrand::Rng::with_seed(size as u64));
            let x =
                Vec::from_iter((0..size).map(|_| Complex32::new(rng.f32() - 0.5, rng.f32() - 0.5)));
            let check = |got: &[Complex32], expected: &[num_complex::Complex64]| {
                let error: f64 =
                    got.iter().zip(expected).map(|(a, b)| (widen(*a) - b).norm_sqr()).sum();
                assert!(
                    error < 1e-12 * expected.iter().map(|b| b.norm_sqr()).sum::<f64>(),
                    "{size}"
                );
            };
            let (mut planner, mut y) = (FftPlanner::new(), x.clone());
            let [mut bins, mut back] =
                [(); 2].map(|()| Vec::from_iter(x.iter().copied().map(widen)));
            planner.plan_fft_forward(size).process(&mut bins);
            plan.transform(&mut x.clone(), &mut y, [false, false], &mut Prefetcher::default());
            check(&y, &bins);

            planner.plan_fft_inverse(size).process(&mut back);
            back.rotate_left(size / 2);
            plan.transform(&mut x.clone(), &mut y, [true, true], &mut Prefetcher::default());
            check(&y, &back);

            bins.iter_mut().zip(&x).for_each(|(bin, gain)| *bin *= widen(*gain));
            for count in (1..=plan.most_folds().ilog2()).map(|bits| size >> bits) {
                let (spectrum, y) = (plan.arrange(&x), &mut y[..count]);
                assert!(plan.fold(&mut x.clone(), &spectrum, y, &mut Prefetcher::default()));
                check(
                    y,
                    &Vec::from_iter((0..count).map(|k| bins[k..].iter().step_by(count).sum())),
                );
            }

            planner.plan_fft_inverse(size).process(&mut bins);
            y.copy_from_slice(&x);
            match Convolver::new(&x) {
                Some(plan) => assert!(plan.convolve(&mut y, &mut Prefetcher::default())),
                None if size < 1024 => continue,
                None => panic!("there is no convolution of {size}"),
            }
            check(&y, &bins);
        }
    }
}

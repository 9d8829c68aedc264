//! The filter bank on the native engine.

use bytemuck::{cast_slice, cast_slice_mut};
use clradio_device::native::simd::vectorized;
use clradio_device::native::threads;
use clradio_device::{Chunk, Target};
use clradio_runtime::item::narrow;
use clradio_runtime::stream::{Processor, Span};
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use num_complex::Complex32;

use super::layout::Polyphase;
use crate::Result;
use crate::filter::dot::{Rows, TOGETHER};

pub(super) struct Bank {
    block: Polyphase,
    weights: Weights,
}

/// For the taps and then their slopes, if any, an entry for each phase. Where outputs are rounded to
/// a phase, rows have the next phase's taps in place of the slopes.
enum Weights {
    /// For single samples, the loop runs along the taps.
    Rows(Vec<Vec<Rows>>),
    /// For vectors it runs across the channels.
    Taps(Vec<Vec<Vec<Complex32>>>),
}

/// Where an output stands: its first input, its phase, and how far towards the next tap.
struct Place(usize, usize, f32);

impl Bank {
    pub fn new(block: &Polyphase) -> Self {
        fn each_phase<T>(
            block: &Polyphase,
            f: impl Fn(&[num_complex::Complex64]) -> T,
        ) -> Vec<Vec<T>> {
            let mut banks = block.banks();
            if let ([taps, slopes], true) = (&mut banks[..], block.rounds && block.vlen == 1) {
                slopes.iter_mut().zip(taps).for_each(|(slope, tap)| *slope += *tap);
            }
            banks.iter().map(|bank| bank.chunks(block.depth()).map(&f).collect()).collect()
        }
        let complex = block.filter.has_complex_taps();
        let weights = match block.vlen {
            1 => Weights::Rows(each_phase(block, |taps| Rows::new(taps, complex, &block.filter))),
            _ => {
                Weights::Taps(each_phase(block, |taps| taps.iter().copied().map(narrow).collect()))
            }
        };
        Self { block: block.clone(), weights }
    }

    /// The places of the outputs from the one at `time` on, without a division for each.
    fn places(&self, time: u64) -> impl Iterator<Item = Place> + use<> {
        let (up, down) = (self.block.rate.interpolation, self.block.rate.decimation);
        let (bits, whole, rest) = (self.block.fraction_bits(), down / up, down % up);
        let (mut input, mut ticks, fraction) = (time / up, time % up, self.block.fraction());
        std::iter::repeat_with(move || {
            let place = Place(input as usize, (ticks >> bits) as usize, fraction(ticks));
            let carry = u64::from(ticks + rest >= up);
            (input, ticks) = (input + whole + carry, ticks + rest - carry * up);
            place
        })
    }
}

impl Processor for Bank {
    fn rewind(&mut self) -> bool {
        true
    }

    fn run(&mut self, span: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        let (block, x) = (&self.block, inputs[0].host::<f32>()?);
        let floats =
            [block.filter.input, block.filter.output].map(|kind| kind.floats() * block.vlen);
        let places = |float: usize| {
            self.places(span.lead + (float / floats[1]) as u64 * block.rate.decimation)
        };
        // Outputs that are `phases` apart have the same taps, unless they fall between them.
        let strides =
            ((block.rate.decimation as usize).wrapping_mul(floats[0]), block.phases * floats[1]);
        let group = TOGETHER.saturating_mul(strides.1);
        let unit = if block.fraction_bits() == 0 && 8 * group < span.outputs * floats[1] {
            group
        } else {
            floats[1]
        };
        threads::split(outputs[0].host()?, unit, block.depth() + 16, |start, y| {
            match &self.weights {
                Weights::Rows(banks) => {
                    let group = if banks.len() == 1 { group } else { usize::MAX };
                    let mut groups = y.chunks_exact_mut(group);
                    let mut first = start;
                    for y in groups.by_ref() {
                        vectorized!(simd => in_periods(simd, x, y, floats, strides, &banks[0], places(first)));
                        first += group;
                    }
                    let (y, places) = (groups.into_remainder(), places(first));
                    match &banks[..] {
                        [_, _] if !block.rounds => {
                            vectorized!(simd => interpolated(simd, x, y, floats, banks, places))
                        }
                        _ => vectorized!(simd => one_by_one(simd, x, y, floats, banks, places)),
                    }
                }
                Weights::Taps(banks) => {
                    vectorized!(simd => across_channels(simd, x, y, floats, banks, places(start)))
                }
            }
        });
        Ok(())
    }
}

/// Fills `y`, which has [`TOGETHER`] periods of the bank.
#[simd]
fn in_periods<S: Simd>(
    simd: S,
    x: &[f32],
    y: &mut [f32],
    floats: [usize; 2],
    strides: (usize, usize),
    bank: &[Rows],
    places: impl Iterator<Item = Place>,
) {
    // Meanwhile the next call's samples come into the cache.
    let next = x.get(TOGETHER * strides.0..).unwrap_or_default();
    let share = (TOGETHER * strides.0).div_ceil(bank.len());
    let mut ahead = next.chunks(share.min(TOGETHER * bank[0].floats()));
    for (m, Place(input, phase, _)) in (0..bank.len()).zip(places) {
        threads::prefetch(cast_slice(ahead.next().unwrap_or_default()));
        bank[phase].apply_together(
            simd,
            &x[input * floats[0]..],
            &mut y[m * floats[1]..],
            strides,
            floats[1],
        );
    }
}

/// For outputs that fall on a phase, or are rounded to one.
#[simd]
fn one_by_one<S: Simd>(
    simd: S,
    x: &[f32],
    y: &mut [f32],
    floats: [usize; 2],
    banks: &[Vec<Rows>],
    places: impl Iterator<Item = Place>,
) {
    for (output, Place(input, phase, fraction)) in y.chunks_exact_mut(floats[1]).zip(places) {
        banks[usize::from(fraction > 0.0)][phase].apply_alone(
            simd,
            &x[input * floats[0]..],
            output,
        );
    }
}

/// For outputs that fall between two phases. The second bank has the taps' slopes.
#[simd]
fn interpolated<S: Simd>(
    simd: S,
    x: &[f32],
    y: &mut [f32],
    floats: [usize; 2],
    banks: &[Vec<Rows>],
    places: impl Iterator<Item = Place>,
) {
    for (output, Place(input, phase, fraction)) in y.chunks_exact_mut(floats[1]).zip(places) {
        let window = &x[input * floats[0]..];
        banks[0][phase].apply_alone(simd, window, output);
        let mut slope = [0.0; 2];
        banks[1][phase].apply_alone(simd, window, &mut slope[..floats[1]]);
        output.iter_mut().zip(slope).for_each(|(y, slope)| *y += fraction * slope);
    }
}

#[simd]
fn across_channels<S: Simd>(
    _: S,
    x: &[f32],
    y: &mut [f32],
    floats: [usize; 2],
    banks: &[Vec<Vec<Complex32>>],
    places: impl Iterator<Item = Place>,
) {
    /// Taps that are summed before joining the total, which keeps long filters accurate.
    const BLOCK: usize = 256;
    threads::with_scratch(floats[1].div_ceil(2), |scratch| {
        let sums = &mut cast_slice_mut::<_, f32>(scratch)[..floats[1]];
        for (output, Place(input, phase, fraction)) in y.chunks_exact_mut(floats[1]).zip(places) {
            output.fill(0.0);
            let (taps, mut items) =
                (&banks[0][phase], x[input * floats[0]..].chunks_exact(floats[0]));
            for first in (0..taps.len()).step_by(BLOCK) {
                sums.fill(0.0);
                for (k, item) in (first..taps.len().min(first + BLOCK)).zip(&mut items) {
                    let slope = banks.get(1).map_or(Complex32::ZERO, |slopes| slopes[phase][k]);
                    add_scaled(sums, item, taps[k] + fraction * slope);
                }
                output.iter_mut().zip(&*sums).for_each(|(y, sum)| *y += sum);
            }
        }
    });
}

#[inline(always)]
fn add_scaled(sums: &mut [f32], item: &[f32], tap: Complex32) {
    if item.len() < sums.len() {
        cast_slice_mut::<_, Complex32>(sums)
            .iter_mut()
            .zip(item)
            .for_each(|(sum, x)| *sum += tap * x);
    } else if tap.im == 0.0 {
        sums.iter_mut().zip(item).for_each(|(sum, x)| *sum += tap.re * x);
    } else {
        let pairs =
            cast_slice_mut::<_, Complex32>(sums).iter_mut().zip(cast_slice::<_, Complex32>(item));
        pairs.for_each(|(sum, x)| *sum += tap * x);
    }
}

//! The transforms on the native engine.

use std::sync::Arc;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use clradio_device::native::simd::vectorized;
use clradio_device::native::threads::{self, Prefetcher};
use clradio_runtime::fusion::{Framer, Framing};
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use num_complex::Complex32;
use rustfft::FftDirection;

use super::frames::Fft;
use super::wide::Wide;

pub(super) struct Native {
    block: Fft,
    plan: Plan,
}

enum Plan {
    Wide(Wide),
    Any(Arc<dyn rustfft::Fft<f32>>),
}

impl Native {
    pub fn new(block: &Fft) -> Self {
        let direction = if block.forward { FftDirection::Forward } else { FftDirection::Inverse };
        let any = || Plan::Any(super::plan_for_runs(block.size, direction));
        Self { block: block.clone(), plan: Wide::new(block.size).map_or_else(any, Plan::Wide) }
    }

    /// Goes in runs that stay in the cache.
    fn transform<T: Pod + Into<Complex32>>(&self, input: &[T], output: &mut [Complex32]) {
        const RUN: usize = 4096;
        let Fft { size, bins, hop, forward, output_shift, .. } = self.block;
        let count = (RUN / size).clamp(1, (output.len() / bins).max(1));
        let (points, whole) = (count * size, if bins < size { count * size } else { 0 });
        let room =
            if let Plan::Any(plan) = &self.plan { plan.get_outofplace_scratch_len() } else { 0 };
        threads::with_scratch(points + whole + room, |scratch| {
            let (frames, scratch) = scratch.split_at_mut(points);
            let (whole, scratch) = scratch.split_at_mut(whole);
            for (output, first) in output.chunks_mut(count * bins).zip((0..).step_by(count)) {
                let frames = &mut frames[..output.len() / bins * size];
                frames.chunks_mut(size).zip(first..).for_each(|(to, n)| self.load(input, n, to));
                let all = if bins < size { &mut whole[..frames.len()] } else { &mut *output };
                match &self.plan {
                    Plan::Wide(plan) => {
                        let pairs = frames.chunks_mut(size).zip(all.chunks_mut(size));
                        for ((frame, all), n) in pairs.zip(first + count..) {
                            let next = input.get(n * hop..).unwrap_or_default();
                            let next = cast_slice(&next[..next.len().min(hop.min(size))]);
                            let ahead = &mut Prefetcher([next, &[]]);
                            plan.transform(frame, all, [!forward, output_shift > 0], ahead);
                        }
                    }
                    Plan::Any(plan) => {
                        plan.process_outofplace_with_scratch(frames, all, scratch);
                        all.chunks_exact_mut(size).for_each(|all| all.rotate_right(output_shift));
                    }
                }
                for (kept, all) in output.chunks_mut(bins).zip(whole.chunks(size)) {
                    kept.copy_from_slice(&all[..bins]);
                }
            }
        });
    }

    /// The points of one transform.
    fn load<T: Pod + Into<Complex32>>(&self, input: &[T], index: usize, points: &mut [Complex32]) {
        let Fft { length, hop, channels, ref window, detrends, input_shift, .. } = self.block;
        let x = &input[index / channels * hop * channels + index % channels..];
        let (frame, padding) = points.split_at_mut(length);
        if channels == 1 {
            vectorized!(simd => weigh(simd, x, if detrends { &[] } else { window }, frame));
        } else {
            frame.iter_mut().zip(x.iter().step_by(channels)).for_each(|(y, x)| *y = (*x).into());
        }
        if channels > 1 || detrends {
            vectorized!(simd => level(simd, frame, detrends, window));
        }
        padding.fill(Complex32::ZERO);
        points.rotate_left(input_shift);
    }
}

/// The mean is taken off in two parts, since its rounding error would add up in the first bin.
#[simd]
fn level<S: Simd>(_: S, frame: &mut [Complex32], detrends: bool, window: &[f32]) {
    if detrends {
        let (mut sums, count) = ([0.0_f64; 16], frame.len() as f64);
        let (rows, rest) = cast_slice_mut::<_, f32>(frame).as_chunks_mut::<16>();
        rows.iter().for_each(|row| sums = std::array::from_fn(|i| sums[i] + f64::from(row[i])));
        sums.iter_mut().zip(&*rest).for_each(|(sum, x)| *sum += f64::from(*x));
        let mean = [0, 1].map(|part| sums[part..].iter().step_by(2).sum::<f64>() / count);
        let large: [f32; 16] = std::array::from_fn(|i| mean[i % 2] as f32);
        let small: [f32; 16] = std::array::from_fn(|i| (mean[i % 2] - f64::from(large[i])) as f32);
        rows.iter_mut()
            .for_each(|row| *row = std::array::from_fn(|i| row[i] - large[i] - small[i]));
        rest.iter_mut().enumerate().for_each(|(i, x)| *x = *x - large[i] - small[i]);
    }
    frame.iter_mut().zip(window).for_each(|(x, weight)| *x *= weight);
}

#[simd]
fn weigh<S: Simd, T: Pod + Into<Complex32>>(
    simd: S,
    input: &[T],
    window: &[f32],
    output: &mut [Complex32],
) {
    if window.is_empty() {
        return output.iter_mut().zip(input).for_each(|(y, x)| *y = (*x).into());
    }
    let lanes = S::f32s::LEN;
    let pairs = input.chunks_exact(lanes).zip(window.chunks_exact(lanes));
    for (y, (x, weights)) in output.chunks_exact_mut(lanes).zip(pairs) {
        let (x, weights) = (cast_slice::<_, f32>(x), S::f32s::from_slice(simd, weights));
        let (low, high) = if x.len() == lanes {
            (S::f32s::from_slice(simd, x) * weights).interleave(0.0)
        } else {
            let (low, high) = weights.interleave(weights);
            (
                S::f32s::from_slice(simd, &x[..lanes]) * low,
                S::f32s::from_slice(simd, &x[lanes..]) * high,
            )
        };
        let (first, second) = cast_slice_mut(y).split_at_mut(lanes);
        low.store_slice(first);
        high.store_slice(second);
    }
    for n in output.len() / lanes * lanes..output.len() {
        output[n] = input[n].into() * window[n];
    }
}

impl Framer for Native {
    fn framing(&self) -> Framing {
        self.block.framing()
    }

    fn compute(&self, input: &[u8], output: &mut [Complex32]) {
        if self.block.input.sample_type.is_complex() {
            self.transform::<Complex32>(cast_slice(input), output);
        } else {
            self.transform::<f32>(cast_slice(input), output);
        }
    }
}

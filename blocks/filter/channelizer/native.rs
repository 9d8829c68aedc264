//! The channelizer on the native engine.

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use clradio_device::native::simd::vectorized;
use clradio_device::native::threads::{self, Prefetcher};
use clradio_device::{Chunk, Target};
use clradio_runtime::stream::{Processor, Span};
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use num_complex::Complex32;
use rustfft::{Fft, FftDirection};

use super::bank::Bank;
use crate::Result;
use crate::fft::plan_for_runs;

/// Frames are transformed in runs of about this many samples, which stay in the cache.
const RUN: usize = 2048;
/// The frames that are folded at once. They share each load of the weights, and loads limit the speed.
const TOGETHER: usize = 4;

pub(super) struct Native {
    bank: Bank,
    /// Each tap twice, for I and for Q.
    weights: Vec<f32>,
    plan: Arc<dyn Fft<f32>>,
}

impl Native {
    pub fn new(bank: &Bank) -> Self {
        let weights = bank.taps.iter().flat_map(|tap| [*tap; 2]).collect();
        Self {
            bank: bank.clone(),
            weights,
            plan: plan_for_runs(bank.channels, FftDirection::Forward),
        }
    }
}

impl Processor for Native {
    fn run(&mut self, span: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        let (bank, windows) = (&self.bank, Bank::windows(span, &inputs[0]));
        let (x, size) = (windows.host::<f32>()?, bank.channels);
        let cost = self.weights.len() / size + 16;
        threads::split(outputs[0].host::<Complex32>()?, size, cost, |start, part| {
            threads::with_scratch(self.plan.get_inplace_scratch_len(), |scratch| {
                let frames = (RUN / size).max(1).next_multiple_of(TOGETHER);
                let firsts = (start / size..).step_by(frames);
                for (run, first) in part.chunks_mut(frames * size).zip(firsts) {
                    let x = &x[2 * first * bank.decimation..];
                    vectorized!(simd => fold(simd, self, x, cast_slice_mut(run)));
                    for (frame, m) in run.chunks_exact_mut(size).zip(first..) {
                        frame.rotate_right(bank.turn(span.first_output + m as u64));
                    }
                    self.plan.process_with_scratch(run, scratch);
                }
            });
        });
        Ok(())
    }
}

/// Folds a window of `x` into each frame of `y`: y[j] = Σ weights[j + q · n] · x[j + q · n], where
/// n is the length of a frame.
#[simd]
fn fold<S: Simd>(simd: S, Native { bank, weights, .. }: &Native, x: &[f32], y: &mut [f32]) {
    let (width, step) = (2 * bank.channels, 2 * bank.decimation);
    let window = |frame: usize| &x[frame * step..][..weights.len()];
    let mut groups = y.chunks_exact_mut(TOGETHER * width);
    let together = groups.len() * TOGETHER;
    for (y, first) in (&mut groups).zip((0..).step_by(TOGETHER)) {
        let windows: [_; TOGETHER] = std::array::from_fn(|n| window(first + n));
        let later = &x[(first + TOGETHER - 1) * step + weights.len()..];
        fold_frames(simd, windows, weights, y, Prefetcher([cast_slice(later), &[]]));
    }
    for (y, frame) in groups.into_remainder().chunks_exact_mut(width).zip(together..) {
        fold_frames(simd, [window(frame)], weights, y, Prefetcher::default());
    }
}

#[inline(always)]
fn fold_frames<S: Simd, const FRAMES: usize>(
    simd: S,
    windows: [&[f32]; FRAMES],
    weights: &[f32],
    y: &mut [f32],
    mut later: Prefetcher<'_>,
) {
    let width = y.len() / FRAMES;
    let done = fold_runs::<S, FRAMES, 2>(simd, windows, weights, 0, y, &mut later);
    let done = fold_runs::<S, FRAMES, 1>(simd, windows, weights, done, y, &mut later);
    for j in done..width {
        for (frame, x) in windows.iter().enumerate() {
            let terms = x[j..].iter().zip(&weights[j..]).step_by(width);
            y[frame * width + j] = terms.map(|(x, weight)| x * weight).sum();
        }
    }
}

/// Folds whole runs of so many vectors in each frame, from `first` on. Returns where the runs end.
#[inline(always)]
fn fold_runs<S: Simd, const FRAMES: usize, const VECTORS: usize>(
    simd: S,
    windows: [&[f32]; FRAMES],
    weights: &[f32],
    mut first: usize,
    y: &mut [f32],
    later: &mut Prefetcher<'_>,
) -> usize {
    let (lanes, run, width) = (S::f32s::LEN, VECTORS * S::f32s::LEN, y.len() / FRAMES);
    while first + run <= width {
        // The processor's own prefetcher doesn't follow a loop that reads down the columns.
        later.fetch((FRAMES * run * size_of::<f32>()).div_ceil(64));
        let (mut sums, mut at) = ([[S::f32s::splat(simd, 0.0); VECTORS]; FRAMES], first);
        while let Some(weights) = weights.get(at..at + run) {
            for (sums, x) in sums.iter_mut().zip(windows) {
                let x = &x[at..at + run];
                for (n, sum) in sums.iter_mut().enumerate() {
                    let weights = S::f32s::from_slice(simd, &weights[n * lanes..][..lanes]);
                    *sum =
                        S::f32s::from_slice(simd, &x[n * lanes..][..lanes]).mul_add(weights, *sum);
                }
            }
            at += width;
        }
        for (frame, sums) in sums.iter().enumerate() {
            for (n, sum) in sums.iter().enumerate() {
                sum.store_slice(&mut y[frame * width + first + n * lanes..][..lanes]);
            }
        }
        first += run;
    }
    first
}

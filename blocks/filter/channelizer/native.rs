//! The channelizer on the native engine.

use std::sync::Arc;

use bytemuck::cast_slice_mut;
use clradio_device::native::simd::vectorized;
use clradio_device::native::threads;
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
                let mut frames = start / size..;
                for run in part.chunks_mut(RUN.next_multiple_of(size)) {
                    for (frame, m) in run.chunks_exact_mut(size).zip(&mut frames) {
                        vectorized!(simd => fold(simd, &x[2 * m * bank.decimation..], &self.weights, cast_slice_mut(frame)));
                        frame.rotate_right(bank.turn(span.first_output + m as u64));
                    }
                    self.plan.process_with_scratch(run, scratch);
                }
            });
        });
        Ok(())
    }
}

/// y[j] = Σ weights[j + q · n] · x[j + q · n], where n is the length of y.
#[simd]
fn fold<S: Simd>(simd: S, x: &[f32], weights: &[f32], y: &mut [f32]) {
    let (width, x) = (y.len(), &x[..weights.len()]);
    let done = fold_runs::<S, 4>(simd, x, weights, 0, y);
    let done = fold_runs::<S, 1>(simd, x, weights, done, y);
    for (j, y) in y.iter_mut().enumerate().skip(done) {
        *y = x[j..].iter().zip(&weights[j..]).step_by(width).map(|(x, weight)| x * weight).sum();
    }
}

/// The same for whole runs of so many vectors, from `first` on. Returns where they end.
#[inline(always)]
fn fold_runs<S: Simd, const VECTORS: usize>(
    simd: S,
    x: &[f32],
    weights: &[f32],
    mut first: usize,
    y: &mut [f32],
) -> usize {
    let (lanes, run) = (S::f32s::LEN, VECTORS * S::f32s::LEN);
    while first + run <= y.len() {
        let (mut sums, mut at) = ([S::f32s::splat(simd, 0.0); VECTORS], first);
        while let (Some(x), Some(weights)) = (x.get(at..at + run), weights.get(at..at + run)) {
            for (n, sum) in sums.iter_mut().enumerate() {
                let weights = S::f32s::from_slice(simd, &weights[n * lanes..][..lanes]);
                *sum = S::f32s::from_slice(simd, &x[n * lanes..][..lanes]).mul_add(weights, *sum);
            }
            at += y.len();
        }
        y[first..].chunks_exact_mut(lanes).zip(sums).for_each(|(y, sum)| sum.store_slice(y));
        first += run;
    }
    first
}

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
use rustfft::{Fft, FftPlanner};

use super::bank::Bank;
use crate::Result;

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
            plan: FftPlanner::new().plan_fft_forward(bank.channels),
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
fn fold<S: Simd>(_: S, x: &[f32], weights: &[f32], y: &mut [f32]) {
    const LANES: usize = 32;
    let (width, x) = (y.len(), &x[..weights.len()]);
    let rows = || x.chunks_exact(width).zip(weights.chunks_exact(width));
    let (runs, rest) = y.as_chunks_mut::<LANES>();
    for (run, first) in runs.iter_mut().zip((0..).step_by(LANES)) {
        let mut sums = [0.0; LANES];
        for (x, weights) in rows() {
            let (x, weights) = (&x[first..][..LANES], &weights[first..][..LANES]);
            sums = std::array::from_fn(|i| sums[i] + x[i] * weights[i]);
        }
        *run = sums;
    }
    rest.fill(0.0);
    for (x, weights) in rows().take_while(|_| !width.is_multiple_of(LANES)) {
        let pairs = x[width - rest.len()..].iter().zip(&weights[width - rest.len()..]);
        rest.iter_mut().zip(pairs).for_each(|(sum, (x, weight))| *sum += x * weight);
    }
}

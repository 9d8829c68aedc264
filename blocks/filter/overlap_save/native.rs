//! The overlap-save form on the native engine.

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use multiversion::multiversion;
use num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

use crate::Result;
use crate::device::{Chunk, Target};
use crate::fft::convolution_spectrum;
use crate::filter::convolution::{Convolution, Form};
use crate::modulation::oscillator::Rotation;
use crate::native::threads;

pub(super) struct OverlapSave {
    block: Convolution,
    forward: Arc<dyn Fft<f32>>,
    inverse: Arc<dyn Fft<f32>>,
    spectrum: Vec<Complex32>,
}

impl OverlapSave {
    pub fn new(block: &Convolution) -> Self {
        // A long filter takes more overlap rather than leave the cache.
        let size = (block.length() * if block.length() < 2048 { 5 } else { 3 }).next_power_of_two();
        let mut planner = FftPlanner::new();
        let (forward, inverse) = (planner.plan_fft_forward(size), planner.plan_fft_inverse(size));
        Self {
            block: block.clone(),
            forward,
            inverse,
            spectrum: convolution_spectrum(block.taps(), size),
        }
    }

    /// Filters the start of `x` into `y`, which takes at most one frame's outputs. Both are floats.
    fn frame(&self, x: &[f32], y: &mut [f32], frame: &mut [Complex32], scratch: &mut [Complex32]) {
        let (bins, scratch) = scratch.split_at_mut(frame.len());
        let (known, padding) =
            frame.split_at_mut(bins.len().min(x.len() / self.block.input.floats()));
        if self.block.input.is_complex() {
            known.copy_from_slice(&cast_slice(x)[..known.len()]);
        } else {
            known.iter_mut().zip(x).for_each(|(point, x)| *point = x.into());
        }
        padding.fill(Complex32::ZERO);
        self.forward.process_outofplace_with_scratch(frame, bins, scratch);
        multiply(bins, &self.spectrum);
        self.inverse.process_outofplace_with_scratch(bins, frame, scratch);
        let fresh = &frame[self.block.length() - 1..];
        let results = fresh.iter().step_by(self.block.decimation);
        match (self.block.output.is_complex(), self.block.decimation) {
            (true, 1) => y.copy_from_slice(&cast_slice(fresh)[..y.len()]),
            (true, _) => {
                cast_slice_mut(y).iter_mut().zip(results).for_each(|(y, result)| *y = *result)
            }
            (false, _) => y.iter_mut().zip(results).for_each(|(y, result)| *y = result.re),
        }
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2+fma"))]
fn multiply(bins: &mut [Complex32], spectrum: &[Complex32]) {
    bins.iter_mut().zip(spectrum).for_each(|(bin, gain)| *bin *= gain);
}

impl Form for OverlapSave {
    fn filter(
        &mut self,
        [_, x]: [&Chunk; 2],
        y: &mut Target<'_>,
        _: usize,
        rotation: Rotation,
    ) -> Result<()> {
        let (block, size, x) = (&self.block, self.spectrum.len(), x.host::<f32>()?);
        let (hop, width) = (block.hop(size), block.output.floats());
        let per_frame = hop / block.decimation * width;
        let scratch = self
            .forward
            .get_outofplace_scratch_len()
            .max(self.inverse.get_outofplace_scratch_len());
        threads::split(y.host()?, per_frame, 32 * block.decimation, |start, part| {
            threads::with_scratch(2 * size + scratch, |scratch| {
                let (frame, scratch) = scratch.split_at_mut(size);
                for (y, index) in part.chunks_mut(per_frame).zip(start / per_frame..) {
                    self.frame(&x[index * hop * block.input.floats()..], y, frame, scratch);
                }
            });
            if block.mixes() {
                rotation.after((start / width) as u64).apply(cast_slice_mut(part));
            }
        });
        Ok(())
    }
}

//! The overlap-save form on the native engine.

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use multiversion::multiversion;
use num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

use super::scale_and_spectrum;
use super::stretch::Stretch;
use crate::Result;
use crate::device::{Chunk, Target};
use crate::filter::convolution::{Convolution, Form};
use crate::modulation::oscillator::Rotation;
use crate::native::threads;

pub(super) struct OverlapSave {
    block: Convolution,
    vlen: usize,
    forward: Arc<dyn Fft<f32>>,
    inverse: Arc<dyn Fft<f32>>,
    scale: f32,
    spectrum: Vec<Complex32>,
}

impl OverlapSave {
    pub fn new(block: &Convolution, vlen: usize) -> Self {
        // A long filter takes more overlap rather than leave the cache.
        let size = (block.length() * if block.length() < 2048 { 5 } else { 3 }).next_power_of_two();
        let mut planner = FftPlanner::new();
        let (forward, inverse) = (planner.plan_fft_forward(size), planner.plan_fft_inverse(size));
        let (scale, spectrum) = scale_and_spectrum(block, size);
        Self { block: block.clone(), vlen, forward, inverse, scale, spectrum }
    }

    /// Filters one frame into its channel of `y`, which has at most that frame's outputs.
    fn frame(&self, x: Stretch<'_>, y: &mut [f32], scratch: &mut [Complex32]) {
        let (frame, scratch) = scratch.split_at_mut(self.spectrum.len());
        let (bins, scratch) = scratch.split_at_mut(frame.len());
        let finite = x.transform(self.scale, &*self.forward, [frame, bins, scratch]);
        multiply(bins, &self.spectrum);
        self.inverse.process_outofplace_with_scratch(bins, frame, scratch);
        let (length, decimation) = (self.block.length(), self.block.decimation);
        let fresh = &mut frame[length - 1..];
        x.mend(length, finite, |windows, y| fresh.get_mut(windows).unwrap_or_default().fill(y));
        let results = fresh.iter().step_by(decimation);
        match (self.block.output.is_complex(), decimation * self.vlen) {
            (true, 1) => y.copy_from_slice(&cast_slice(fresh)[..y.len()]),
            (true, _) => {
                let items = cast_slice_mut(y).chunks_exact_mut(self.vlen);
                items.zip(results).for_each(|(y, result)| y[x.channel] = *result)
            }
            (false, 1) => y.iter_mut().zip(&*fresh).for_each(|(y, result)| *y = result.re),
            (false, _) => y
                .chunks_exact_mut(self.vlen)
                .zip(results)
                .for_each(|(y, result)| y[x.channel] = result.re),
        }
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2+fma"))]
fn multiply(bins: &mut [Complex32], spectrum: &[Complex32]) {
    bins.iter_mut().zip(spectrum).for_each(|(bin, gain)| *bin *= gain);
}

impl Form for OverlapSave {
    fn reads_across_seams(&self) -> bool {
        true
    }

    fn filter(
        &mut self,
        [before, x]: [&Chunk; 2],
        y: &mut Target<'_>,
        _: usize,
        rotation: Rotation,
    ) -> Result<()> {
        let (block, size) = (&self.block, self.spectrum.len());
        let floats = (self.vlen * block.input.floats(), block.input.floats());
        let x = Stretch { parts: [before.host()?, x.host()?], floats, channel: 0 };
        let (hop, width) = (block.hop(size), self.vlen * block.output.floats());
        let per_frame = hop / block.decimation * width;
        let scratch = self
            .forward
            .get_outofplace_scratch_len()
            .max(self.inverse.get_outofplace_scratch_len());
        threads::split(y.host()?, per_frame, 32 * block.decimation, |start, part| {
            threads::with_scratch(2 * size + scratch, |scratch| {
                for (y, index) in part.chunks_mut(per_frame).zip(start / per_frame..) {
                    let x = x.within(index * hop, size);
                    (0..self.vlen)
                        .for_each(|channel| self.frame(Stretch { channel, ..x }, y, scratch));
                }
            });
            if block.mixes() {
                rotation.after((start / width) as u64).apply(cast_slice_mut(part), self.vlen);
            }
        });
        Ok(())
    }
}

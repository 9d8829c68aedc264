//! The overlap-save form on the native engine.

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

use super::scale_and_spectrum;
use super::stretch::Stretch;
use crate::Result;
use crate::device::{Chunk, Target};
use crate::fft::lanes::Points;
use crate::fft::wide::Wide;
use crate::filter::convolution::{Convolution, Form};
use crate::modulation::oscillator::Rotation;
use crate::native::{simd, threads};

pub(super) struct OverlapSave {
    block: Convolution,
    vlen: usize,
    size: usize,
    scale: f32,
    plan: Plan,
}

/// Each with the filter's spectrum.
enum Plan {
    Wide(Wide, Vec<Points>),
    /// Forward, and inverse.
    Any([Arc<dyn Fft<f32>>; 2], Vec<Complex32>),
}

impl OverlapSave {
    pub fn new(block: &Convolution, vlen: usize) -> Self {
        // A long filter takes more overlap rather than leave the cache.
        let size = (block.length() * if block.length() < 2048 { 5 } else { 3 }).next_power_of_two();
        let ((scale, spectrum), mut planner) = (scale_and_spectrum(block, size), FftPlanner::new());
        let plan = match Wide::new(size).map(|wide| (wide.arrange(&spectrum), wide)) {
            Some((arranged, wide)) => Plan::Wide(wide, arranged),
            None => Plan::Any(
                [planner.plan_fft_forward(size), planner.plan_fft_inverse(size)],
                spectrum,
            ),
        };
        Self { block: block.clone(), vlen, size, scale, plan }
    }

    /// Filters one frame into its channel of `y`, which has at most that frame's outputs. The `next`
    /// samples will be needed after it.
    fn frame(&self, x: Stretch<'_>, next: &[f32], y: &mut [f32], scratch: &mut [Complex32]) {
        let (frame, scratch) = scratch.split_at_mut(self.size);
        let finite = match &self.plan {
            Plan::Wide(plan, spectrum) => x.process(self.scale, frame, |frame| {
                plan.convolve(frame, spectrum, cast_slice(next))
            }),
            Plan::Any([forward, inverse], spectrum) => {
                let (bins, scratch) = scratch.split_at_mut(frame.len());
                let finite = x.transform(self.scale, &**forward, [frame, bins, scratch]);
                let (product, scratch) = scratch.split_at_mut(frame.len());
                simd::products(bins, spectrum, product);
                inverse.process_outofplace_with_scratch(product, frame, scratch);
                finite
            }
        };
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
        let (block, size) = (&self.block, self.size);
        let floats = (self.vlen * block.input.floats(), block.input.floats());
        let x = Stretch { parts: [before.host()?, x.host()?], floats, channel: 0 };
        let (hop, width) = (block.hop(size), self.vlen * block.output.floats());
        let per_frame = hop / block.decimation * width;
        let room = match &self.plan {
            Plan::Wide(..) => 0,
            Plan::Any([a, b], _) => {
                2 * size + a.get_outofplace_scratch_len().max(b.get_outofplace_scratch_len())
            }
        };
        threads::split(y.host()?, per_frame, 32 * block.decimation, |start, part| {
            threads::with_scratch(size + room, |scratch| {
                for (y, index) in part.chunks_mut(per_frame).zip(start / per_frame..) {
                    let ahead = if self.vlen == 1 { hop.min(size) } else { 0 };
                    let next = x.within(index * hop + size, ahead).parts[1];
                    let x = x.within(index * hop, size);
                    (0..self.vlen)
                        .for_each(|channel| self.frame(Stretch { channel, ..x }, next, y, scratch));
                }
            });
            if block.mixes() {
                rotation.after((start / width) as u64).apply(cast_slice_mut(part), self.vlen);
            }
        });
        Ok(())
    }
}

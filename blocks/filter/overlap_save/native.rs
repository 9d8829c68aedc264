//! The overlap-save form on the native engine.
//!
//! To keep every F-th result is to add up the bins that are N/F apart. So a filter that decimates
//! takes an inverse transform of only N/F points.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use clradio_device::native::simd;
use clradio_device::native::threads::{self, Prefetcher};
use clradio_device::{Chunk, Target};
use num_complex::Complex32;
use num_integer::Integer;
use rustfft::{Fft, FftPlanner};

use super::{Frame, Loaded, Profile, Stretch, Summer, scale_and_spectrum};
use crate::Result;
use crate::fft::lanes::LANES;
use crate::fft::wide::{Convolver, Rows, Wide};
use crate::filter::convolution::{Convolution, Form};
use crate::modulation::oscillator::Rotation;

pub(super) struct OverlapSave {
    block: Convolution,
    vlen: usize,
    size: usize,
    /// F, which divides the decimation.
    folds: usize,
    scale: f32,
    forward: Forward,
    inverse: Arc<dyn Fft<f32>>,
    profile: Profile,
    summer: Summer,
}

/// Each with the filter's spectrum.
enum Forward {
    /// It goes back too.
    Whole(Convolver),
    Wide(Rows, Wide),
    Any(Arc<dyn Fft<f32>>, Vec<Complex32>),
}

impl OverlapSave {
    pub fn new(block: &Convolution, vlen: usize) -> Self {
        Self::with(block, vlen, true)
    }

    /// With `is_own` it takes our own transforms, at the sizes that they have.
    fn with(block: &Convolution, vlen: usize, is_own: bool) -> Self {
        // The convolver's way back is faster than RustFFT on half of the points.
        let convolves = block.decimation.gcd(&LANES) <= 2;
        let least = if convolves && vlen == 1 { Convolver::SMALLEST } else { 1 };
        // A long filter takes more overlap rather than leave the cache.
        let size = block.length() * if block.length() < 2048 { 5 } else { 3 };
        let size = size.max(least).next_power_of_two();
        let (scale, spectrum) = scale_and_spectrum(block, size, block.length() - 1);
        let mut planner = FftPlanner::new();
        let folds = |most: usize| block.decimation.gcd(&most).min(size);
        let whole = || convolves.then(|| Convolver::new(&spectrum)).flatten();
        let folded = || {
            Wide::new(size).map(|wide| {
                (folds(wide.most_folds()), Forward::Wide(wide.arrange(&spectrum), wide))
            })
        };
        let own =
            is_own.then(|| whole().map(|it| (1, Forward::Whole(it))).or_else(folded)).flatten();
        let (folds, forward) = own.unwrap_or_else(|| {
            (folds(LANES), Forward::Any(planner.plan_fft_forward(size), spectrum))
        });
        let inverse = planner.plan_fft_inverse(size / folds);
        let profile = Profile::new(&block.given);
        let summer = Summer::new(block.reversed_taps(), profile, size);
        Self { block: block.clone(), vlen, size, folds, scale, forward, inverse, profile, summer }
    }

    /// The scratch memory that it needs beside a frame.
    fn room(&self) -> usize {
        let back = self.inverse.len() + self.inverse.get_outofplace_scratch_len();
        match &self.forward {
            Forward::Whole(_) => 0,
            Forward::Wide(..) => back,
            Forward::Any(forward, _) => back + self.size + forward.get_outofplace_scratch_len(),
        }
    }

    /// Leaves every F-th result at the start of `frame`.
    fn convolve(
        &self,
        x: Stretch<'_>,
        frame: &mut [Complex32],
        scratch: &mut [Complex32],
        ahead: &mut Prefetcher<'_>,
    ) -> Loaded {
        let (folded, scratch) = scratch.split_at_mut(self.inverse.len().min(scratch.len()));
        let loaded = match &self.forward {
            Forward::Whole(plan) => {
                return x.process(self.scale, frame, |frame| plan.convolve(frame, ahead));
            }
            Forward::Wide(spectrum, plan) => {
                x.process(self.scale, frame, |frame| plan.fold(frame, spectrum, folded, ahead))
            }
            Forward::Any(forward, spectrum) => {
                let (bins, scratch) = scratch.split_at_mut(self.size);
                let loaded = x.transform(self.scale, &**forward, [frame, bins, scratch]);
                let parts = bins.chunks(folded.len()).zip(spectrum.chunks(folded.len()));
                for (fold, (bins, spectrum)) in parts.enumerate() {
                    let multiply = if fold == 0 { simd::products } else { simd::add_products };
                    multiply(bins, spectrum, folded);
                }
                loaded
            }
        };
        self.inverse.process_outofplace_with_scratch(folded, &mut frame[..folded.len()], scratch);
        loaded
    }

    /// Filters one frame into its channel of `y`, which has at most that frame's outputs. The `next`
    /// samples will be needed after it.
    fn frame(&self, x: Stretch<'_>, next: &[f32], y: &mut [f32], scratch: &mut [Complex32]) {
        let (frame, scratch) = scratch.split_at_mut(self.size);
        let ahead =
            &mut Prefetcher([cast_slice(next), cast_slice(if self.vlen == 1 { y } else { &[] })]);
        let Loaded { finite, level } = self.convolve(x, frame, scratch, ahead);
        let (fresh, decimation) =
            (&mut frame[..self.inverse.len()], self.block.decimation / self.folds);
        if let Some(faint) = Frame::with_faint_samples(x, level, self.profile.stride) {
            let starts = (0..(x.len() + 1).saturating_sub(self.block.length()))
                .step_by(self.block.decimation)
                .filter(|start| faint.drowns(self.profile, *start, fresh[start / self.folds]));
            let starts: Vec<_> = starts.collect();
            for (start, sum) in starts.iter().zip(faint.sums(&self.summer, &starts)) {
                fresh[start / self.folds] = sum;
            }
        }
        x.mend(self.block.length(), finite, |Range { start, end }, y| {
            let kept = start.div_ceil(self.folds)..end.div_ceil(self.folds);
            fresh.get_mut(kept).unwrap_or_default().fill(y);
        });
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
    fn frame_items(&self) -> usize {
        self.block.hop(self.size)
    }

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
        threads::split(y.host()?, per_frame, 32 * block.decimation, |start, part| {
            threads::with_scratch(size + self.room(), |scratch| {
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

#[cfg(test)]
mod tests {
    use clradio_runtime::item::widen;
    use num_complex::Complex64;

    use super::*;
    use crate::SampleType;

    #[test]
    fn both_transforms_give_the_sums_at_every_decimation() {
        let mut rng = fastrand::Rng::with_seed(0);
        let mut noise = || Complex32::new(rng.f32() - 0.5, rng.f32() - 0.5);
        for (decimation, length) in (1..=34).chain([64, 96]).zip(100..) {
            let taps = Vec::from_iter((0..length).map(|_| widen(noise())));
            let block = Convolution::of(taps.clone(), SampleType::Complex).decimating(decimation);
            for is_own in [false, true] {
                let form = OverlapSave::with(&block, 1, is_own);
                let mut x = Vec::from_iter((0..form.size).map(|_| noise()));
                x[7..length + 120].fill(Complex32::ZERO);
                x[form.size - 130].im = f32::NAN;
                let mut y = vec![Complex32::ZERO; block.hop(form.size) / decimation];
                let stretch = Stretch { parts: [&[], cast_slice(&x)], floats: (2, 2), channel: 0 };
                let scratch = &mut vec![Complex32::ZERO; form.size + form.room()];
                form.frame(stretch, &[], cast_slice_mut(&mut y), scratch);
                for (y, window) in y.iter().zip(x.windows(length).step_by(decimation)) {
                    let products = window.iter().rev().zip(&taps).map(|(x, tap)| widen(*x) * tap);
                    let sum: Complex64 = products.sum();
                    let bound = if sum == Complex64::ZERO { 0.0 } else { 1e-5 };
                    let is_right = (widen(*y) - sum).norm() <= bound || y.is_nan() && sum.is_nan();
                    assert!(is_right, "{y} for {sum}, at a decimation of {decimation}");
                }
            }
        }
    }
}

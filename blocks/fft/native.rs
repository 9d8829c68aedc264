//! The FFT block on the native engine.

use std::sync::Arc;

use multiversion::multiversion;
use num_complex::Complex32;
use rustfft::{FftDirection, FftPlanner};

use super::frames::Fft;
use crate::fusion::Framer;
use crate::native::threads;

pub(super) struct Native {
    block: Fft,
    plan: Arc<dyn rustfft::Fft<f32>>,
}

impl Native {
    pub fn new(block: &Fft) -> Self {
        let direction = if block.forward { FftDirection::Forward } else { FftDirection::Inverse };
        Self { block: block.clone(), plan: FftPlanner::new().plan_fft(block.size, direction) }
    }

    fn transform<T: Copy + Sync + Into<Complex32>>(&self, input: &[T], output: &mut [Complex32]) {
        let Fft { size, ref window, input_shift, output_shift, .. } = self.block;
        threads::with_scratch(output.len() + self.plan.get_outofplace_scratch_len(), |scratch| {
            let (frames, scratch) = scratch.split_at_mut(output.len());
            for (x, frame) in input.chunks_exact(size).zip(frames.chunks_exact_mut(size)) {
                weigh(x, window, frame);
                frame.rotate_left(input_shift);
            }
            self.plan.process_outofplace_with_scratch(frames, output, scratch);
            output.chunks_exact_mut(size).for_each(|bins| bins.rotate_right(output_shift));
        });
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2+fma"))]
fn weigh<T: Copy + Into<Complex32>>(input: &[T], window: &[f32], output: &mut [Complex32]) {
    if window.is_empty() {
        output.iter_mut().zip(input).for_each(|(y, x)| *y = (*x).into());
    } else {
        output
            .iter_mut()
            .zip(input)
            .zip(window)
            .for_each(|((y, x), weight)| *y = (*x).into() * weight);
    }
}

impl Framer for Native {
    fn sizes(&self) -> (usize, usize) {
        self.block.sizes()
    }

    fn compute(&self, input: &[u8], output: &mut [Complex32]) {
        if self.block.input.is_complex() {
            self.transform::<Complex32>(bytemuck::cast_slice(input), output);
        } else {
            self.transform::<f32>(bytemuck::cast_slice(input), output);
        }
    }
}

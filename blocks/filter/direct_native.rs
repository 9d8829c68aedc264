//! The direct form on the native engine.

use bytemuck::cast_slice_mut;
use multiversion::multiversion;

use super::convolution::{Convolution, Form};
use super::dot::Rows;
use crate::Result;
use crate::device::{Chunk, Target, threads};
use crate::modulation::oscillator::Rotation;

pub(super) struct Direct {
    block: Convolution,
    weights: Weights,
}

enum Weights {
    /// Real taps with no decimation, reversed. The loop runs across outputs.
    Sliding(Vec<f32>),
    Rows(Rows),
}

impl Direct {
    pub fn new(block: &Convolution) -> Self {
        let (mut taps, complex) = (block.taps(), block.has_complex_taps());
        taps.reverse();
        let weights = if complex || block.input != block.output || block.decimation > 1 {
            Weights::Rows(Rows::new(&taps, complex, block))
        } else {
            Weights::Sliding(taps.iter().map(|tap| tap.re as f32).collect())
        };
        Self { block: block.clone(), weights }
    }
}

impl Form for Direct {
    fn filter(
        &mut self,
        x: &Chunk,
        y: &mut Target<'_>,
        _: usize,
        rotation: Rotation,
    ) -> Result<()> {
        let (block, x) = (&self.block, x.host::<f32>()?);
        let (width, stride) = (block.output.floats(), block.decimation * block.input.floats());
        threads::split(y.host()?, width, block.length(), |start, part| {
            let x = &x[start / width * stride..];
            match &self.weights {
                Weights::Sliding(taps) => slide(x, taps, width, part),
                Weights::Rows(rows) => decimate(x, rows, stride, width, part),
            }
            if block.mixes() {
                rotation.after((start / width) as u64).apply(cast_slice_mut(part));
            }
        });
        Ok(())
    }
}

/// y[i] = Σ taps[k] · x[i + k · width]
#[multiversion(targets("x86_64+avx2+fma"))]
fn slide(x: &[f32], taps: &[f32], width: usize, y: &mut [f32]) {
    const RUN: usize = 64;
    let (runs, rest) = y.as_chunks_mut::<RUN>();
    for (index, run) in runs.iter_mut().enumerate() {
        let mut sums = [0.0; RUN];
        for (k, tap) in taps.iter().enumerate() {
            let window = &x[index * RUN + k * width..][..RUN];
            sums.iter_mut().zip(window).for_each(|(sum, x)| *sum += tap * x);
        }
        *run = sums;
    }
    for (y, i) in rest.iter_mut().zip(runs.len() * RUN..) {
        *y = taps.iter().zip(x[i..].iter().step_by(width)).fold(0.0, |sum, (tap, x)| sum + tap * x);
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn decimate(x: &[f32], rows: &Rows, stride: usize, width: usize, y: &mut [f32]) {
    for (m, output) in y.chunks_exact_mut(width).enumerate() {
        rows.apply(&x[m * stride..], output);
    }
}

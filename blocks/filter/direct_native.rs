//! The direct form on the native engine.
//!
//! Samples are taken as plain floats. Each part of an output, real or imaginary, is then the dot
//! product of a window with one row of weights.

use bytemuck::cast_slice_mut;
use multiversion::multiversion;

use super::convolution::{Convolution, Form};
use super::oscillator::Rotation;
use crate::Result;
use crate::device::{Chunk, Target, threads};

const LANES: usize = 8;
/// Floats that are summed in f32 before joining the total, which keeps long filters accurate.
const BLOCK: usize = 8192;

pub(super) struct Direct {
    block: Convolution,
    weights: Weights,
}

enum Weights {
    /// Real taps with no decimation, reversed. The loop runs across outputs.
    Sliding(Vec<f32>),
    /// One row for real taps, and two for complex ones.
    Rows(Vec<Vec<f32>>),
}

impl Direct {
    pub fn new(block: &Convolution) -> Self {
        let taps: Vec<_> =
            block.taps().iter().rev().map(|tap| (tap.re as f32, tap.im as f32)).collect();
        let row = |weights: fn(f32, f32) -> [f32; 2]| -> Vec<f32> {
            taps.iter()
                .flat_map(|&(re, im)| weights(re, im).into_iter().take(block.input.floats()))
                .collect()
        };
        let weights = if block.has_complex_taps() || block.input != block.output {
            Weights::Rows(vec![row(|re, im| [re, -im]), row(|re, im| [im, re])])
        } else if block.decimation > 1 {
            Weights::Rows(vec![row(|re, _| [re, re])])
        } else {
            Weights::Sliding(taps.iter().map(|tap| tap.0).collect())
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
    const RUN: usize = 8 * LANES;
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
fn decimate(x: &[f32], rows: &[Vec<f32>], stride: usize, width: usize, y: &mut [f32]) {
    for (m, output) in y.chunks_exact_mut(width).enumerate() {
        let window = &x[m * stride..][..rows[0].len()];
        let [even, odd] = dot(window, &rows[0]);
        match (output, rows.get(1)) {
            ([re, im], Some(second)) => (*re, *im) = (even + odd, dot(window, second).iter().sum()),
            ([re, im], None) => (*re, *im) = (even, odd),
            (output, _) => output[0] = even + odd,
        }
    }
}

/// The sums of the products at even and at odd indices.
#[inline(always)]
fn dot(x: &[f32], weights: &[f32]) -> [f32; 2] {
    let mut total = [0.0; 2];
    for (x, weights) in x.chunks(BLOCK).zip(weights.chunks(BLOCK)) {
        let (x, weights) = (x.as_chunks::<{ 4 * LANES }>(), weights.as_chunks::<{ 4 * LANES }>());
        let wide = products(x.0, weights.0, [0.0; 4 * LANES]);
        let narrow = std::array::from_fn(|i| {
            (wide[i] + wide[i + LANES]) + (wide[i + 2 * LANES] + wide[i + 3 * LANES])
        });
        let (x, weights) = (x.1.as_chunks::<LANES>(), weights.1.as_chunks::<LANES>());
        let sums = products(x.0, weights.0, narrow);
        for (parity, total) in total.iter_mut().enumerate() {
            *total += (sums[parity] + sums[parity + 4]) + (sums[parity + 2] + sums[parity + 6]);
        }
        for (i, (x, weight)) in x.1.iter().zip(weights.1).enumerate() {
            total[i % 2] += x * weight;
        }
    }
    total
}

#[inline(always)]
fn products<const N: usize>(x: &[[f32; N]], weights: &[[f32; N]], mut sums: [f32; N]) -> [f32; N] {
    for (x, weights) in x.iter().zip(weights) {
        sums = std::array::from_fn(|i| sums[i] + x[i] * weights[i]);
    }
    sums
}

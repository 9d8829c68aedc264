//! The beamformer on the native engine.
//!
//! A complex product takes three real ones: with w = c + jd and x = a + jb, it is
//! c(a + b) − (c + d)b + j(c(a + b) + (d − c)a). A few rows of samples meet [`LANES`] beams at a
//! time, whose sums stay in registers.

use multiversion::multiversion;
use multiversion::target::match_target;
use num_complex::Complex32;

use super::Beams;
use crate::Result;
use crate::device::{Chunk, Target};
use crate::native::{simd, threads};
use crate::stream::{Processor, Span};

const LANES: usize = 16;
/// The rows in a tile.
const ROWS: usize = 12;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Lanes([f32; LANES]);

/// With one matrix. A row is one channel of one item.
pub(super) struct Product {
    block: Beams,
    /// For each [`LANES`] beams: c, −(c + d) and d − c, each for all antennas.
    panels: Vec<Lanes>,
}

impl Product {
    pub fn new(block: &Beams) -> Self {
        let (antennas, mut panels) = (block.antennas, Vec::new());
        for rows in block.weights.chunks(LANES * antennas) {
            for (of_c, of_d) in [(1.0, 0.0), (-1.0, -1.0), (-1.0, 1.0)] {
                let factor =
                    |n: usize| rows.get(n).map_or(0.0, |w| of_c * w.re + of_d * w.im) as f32;
                let lanes = |a| Lanes(std::array::from_fn(|beam| factor(beam * antennas + a)));
                panels.extend((0..antennas).map(lanes));
            }
        }
        Self { block: block.clone(), panels }
    }

    /// `STEP` rows at a time fill the registers.
    #[inline(always)]
    fn tiles<const STEP: usize, const FUSED: bool>(&self, x: &[Complex32], y: &mut [Complex32]) {
        let Beams { antennas, beams, channels, .. } = self.block;
        let (rows, mut planes) = (y.len() / beams, vec![0.0; 3 * STEP * antennas]);
        let place = |row: usize, count: usize| match channels {
            1 => row * count,
            _ => row / channels * channels * count + row % channels,
        };
        for first in (0..rows).step_by(STEP) {
            let (sums, parts) = planes.split_at_mut(STEP * antennas);
            let (re, im) = parts.split_at_mut(STEP * antennas);
            let count = STEP.min(rows - first);
            let all = sums.iter_mut().zip(&mut *re).zip(&mut *im);
            let put = |(((sum, re), im), x): (((&mut f32, &mut f32), &mut f32), &Complex32)| {
                (*sum, *re, *im) = (x.re + x.im, x.re, x.im)
            };
            if channels == 1 {
                all.zip(&x[first * antennas..]).for_each(put);
            } else {
                let row = |row| x[place(row, antennas)..].iter().step_by(channels).take(antennas);
                all.zip((first..first + count).flat_map(row)).for_each(put);
            }
            for (panel, beam) in self.panels.chunks_exact(3 * antennas).zip((0..).step_by(LANES)) {
                let factors = |which: usize| &panel[which * antennas..][..antennas];
                let common = add::<STEP, FUSED>([[0.0; LANES]; STEP], sums, factors(0));
                let real = add::<STEP, FUSED>(common, im, factors(1));
                let imaginary = add::<STEP, FUSED>(common, re, factors(2));
                for (row, (re, im)) in (first..rows).zip(real.iter().zip(&imaginary)) {
                    let values = std::array::from_fn(|n| Complex32::new(re[n], im[n]));
                    let y = &mut y[place(row, beams) + beam * channels..];
                    match y.first_chunk_mut::<LANES>() {
                        Some(y) if channels == 1 && beam + LANES <= beams => *y = values,
                        _ => (y.iter_mut().step_by(channels).zip(values).take(beams - beam))
                            .for_each(|(y, value)| *y = value),
                    }
                }
            }
        }
    }
}

/// Adds the product of some rows and a panel.
#[inline(always)]
fn add<const STEP: usize, const FUSED: bool>(
    mut sums: [[f32; LANES]; STEP],
    rows: &[f32],
    factors: &[Lanes],
) -> [[f32; LANES]; STEP] {
    let count = factors.len();
    let rows: [&[f32]; STEP] = std::array::from_fn(|row| &rows[row * count..][..count]);
    for (a, Lanes(w)) in factors.iter().enumerate() {
        for (sums, row) in sums.iter_mut().zip(rows) {
            let x = row[a];
            *sums = std::array::from_fn(|n| simd::mul_add::<FUSED>(x, w[n], sums[n]));
        }
    }
    sums
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2+fma"))]
fn multiply(product: &Product, x: &[Complex32], y: &mut [Complex32]) {
    match_target! {
        "x86_64+avx512f" => product.tiles::<ROWS, true>(x, y),
        "x86_64+avx2+fma" | "aarch64+neon" => product.tiles::<{ ROWS / 2 }, true>(x, y),
        _ => product.tiles::<{ ROWS / 6 }, false>(x, y),
    }
}

impl Processor for Product {
    fn run(&mut self, _: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        let (Beams { antennas, beams, channels, .. }, x) = (&self.block, inputs[0].host()?);
        let unit = beams * channels * ROWS.div_ceil(*channels);
        threads::split(outputs[0].host()?, unit, *antennas, |start, y| {
            multiply(self, &x[start / beams * antennas..], y)
        });
        Ok(())
    }
}

/// With a matrix for each channel.
pub(super) struct ByChannel {
    block: Beams,
    weights: Vec<Complex32>,
}

impl ByChannel {
    pub fn new(block: &Beams) -> Self {
        Self { block: block.clone(), weights: block.by_channel() }
    }
}

impl Processor for ByChannel {
    fn run(&mut self, _: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        let (Beams { antennas, beams, channels, .. }, x) = (&self.block, inputs[0].host()?);
        let item = antennas * channels;
        threads::split(outputs[0].host()?, *channels, 4 * antennas, |start, y| {
            for (y, row) in y.chunks_mut(*channels).zip(start / channels..) {
                let x: &[Complex32] = &x[row / beams * item..][..item];
                let weights = self.weights[row % beams * item..].chunks(*channels);
                y.fill(Complex32::ZERO);
                x.chunks(*channels).zip(weights).for_each(|(x, w)| simd::add_products(x, w, y));
            }
        });
        Ok(())
    }
}

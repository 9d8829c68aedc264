//! Circular correlations of rows with references, from their spectra.
//!
//! The product is formed as the transform loads it, and a power as it stores its result.

use std::sync::Arc;

use clradio_device::native::simd::vectorized;
use clradio_device::native::{simd, threads};
use clradio_device::{Arg, Chunk, Device, Engine, Source, Target};
use clradio_runtime::spec::Recipe;
use clradio_runtime::stream::{Action, Processor, Shape, Span};
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use num_complex::{Complex32, Complex64};
use rustfft::{Fft, FftPlanner};

use super::many_codes::ManyCodes;
use crate::SampleType::{Complex, Real};
use crate::fft::transform::Transform;
use crate::fft::{TRANSFORM_WORK, convolution_spectrum, plan};
use crate::{Item, Result};

/// In a launch. More would make one group's work too long for a small device.
const MOST_TERMS: usize = 16;

/// An input has `summed` times `rows` spectra of `size`. An output has the first `delays` lags of each
/// row, for each reference.
#[derive(Clone)]
pub(super) struct Correlate {
    pub size: usize,
    pub rows: usize,
    pub delays: usize,
    pub summed: usize,
    /// With these and a factor, it gives sums of powers. Otherwise a second input has the spectrum of
    /// each item's reference, and the correlations stay complex, and `size` times too large.
    pub codes: Option<(Vec<Complex64>, f64)>,
}

impl Correlate {
    /// For each item.
    pub fn references(&self) -> usize {
        self.codes.as_ref().map_or(1, |(codes, _)| codes.len() / self.size)
    }

    /// The conjugates of the codes' spectra.
    fn spectra(&self) -> Vec<Complex32> {
        let Some((codes, scale)) = &self.codes else { return Vec::new() };
        let spectrum = |code: &[Complex64]| {
            convolution_spectrum(code.iter().map(|x| x * scale).collect(), self.size)
        };
        codes.chunks(self.size).flat_map(spectrum).map(|bin| bin.conj()).collect()
    }
}

impl Recipe for Correlate {
    fn shape(&self) -> Shape {
        let mut inputs = vec![Item::new(Complex, self.summed * self.rows * self.size)];
        inputs.extend(self.codes.is_none().then_some(Item::new(Complex, self.size)));
        let kind = if self.codes.is_some() { Real } else { Complex };
        Shape::of(inputs, vec![Item::new(kind, self.references() * self.rows * self.delays)])
            .with_work((self.references() * TRANSFORM_WORK) as f64)
    }

    fn action(&self, device: &Device) -> Result<Action> {
        let (spectra, is_native) = (self.spectra(), matches!(device.engine(), Engine::Native));
        if is_native && let Some(codes) = ManyCodes::new(self, &spectra) {
            return Ok(Action::process(codes));
        }
        let (block, codes) = (self.clone(), device.table(&spectra)?);
        if is_native {
            let inverse = FftPlanner::new().plan_fft_inverse(self.size);
            return Ok(Action::process(Native { block, codes, inverse }));
        }
        let sizes = [
            ("POINTS", self.size),
            ("ROWS", self.rows),
            ("DELAYS", self.delays),
            ("SUMMED", self.summed),
            ("MOST_TERMS", MOST_TERMS),
            ("CODES", self.codes.as_ref().map_or(0, |_| self.references())),
        ];
        let ends = Source::default().sizes(sizes).code(include_str!("correlate.cl"));
        let plan = if self.codes.is_some() { plan::summing } else { plan::stages };
        let transform = Transform::planned(device, self.size, &ends, plan)?;
        Ok(Action::process(OpenCl { block, codes, transform }))
    }
}

struct Native {
    block: Correlate,
    codes: Chunk,
    inverse: Arc<dyn Fft<f32>>,
}

impl Processor for Native {
    fn run(&mut self, _: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        let Correlate { size, rows, delays, summed, .. } = self.block;
        let (x, each) = (inputs[0].host::<Complex32>()?, self.block.references() * rows);
        let references = inputs.get(1).unwrap_or(&self.codes).host::<Complex32>()?;
        let (has_codes, room) = (inputs.len() == 1, self.inverse.get_outofplace_scratch_len());
        let floats = if has_codes { delays } else { 2 * delays };
        let cost = summed * TRANSFORM_WORK * size / floats;
        threads::split(outputs[0].host::<f32>()?, floats, cost, |start, y| {
            threads::with_scratch(2 * size + room, |scratch| {
                let (product, scratch) = scratch.split_at_mut(size);
                let (lags, scratch) = scratch.split_at_mut(size);
                for (y, frame) in y.chunks_mut(floats).zip(start / floats..) {
                    let reference = &references[frame / rows * size % references.len()..][..size];
                    y.fill(0.0);
                    for term in 0..summed {
                        let row = (frame / each * summed + term) * rows + frame % rows;
                        let x = &x[row * size..][..size];
                        if has_codes {
                            simd::products(x, reference, product);
                        } else {
                            lags.iter_mut().zip(reference).for_each(|(y, x)| *y = x.conj());
                            simd::products(x, lags, product);
                        }
                        self.inverse.process_outofplace_with_scratch(product, lags, scratch);
                        match has_codes {
                            true => vectorized!(simd => add_powers(simd, lags, y)),
                            false => y.copy_from_slice(bytemuck::cast_slice(&lags[..delays])),
                        }
                    }
                }
            })
        });
        Ok(())
    }
}

#[simd]
fn add_powers<S: Simd>(_: S, x: &[Complex32], sums: &mut [f32]) {
    sums.iter_mut().zip(x).for_each(|(sum, x)| *sum += x.norm_sqr());
}

struct OpenCl {
    block: Correlate,
    codes: Chunk,
    transform: Transform,
}

impl Processor for OpenCl {
    fn run(&mut self, span: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        let frames = span.inputs * self.block.references() * self.block.rows;
        let both = [inputs[0].clone(), inputs.get(1).unwrap_or(&self.codes).clone()];
        let summed = self.block.summed;
        (0..summed).step_by(MOST_TERMS).try_for_each(|first| {
            let terms = MOST_TERMS.min(summed - first);
            self.transform.run_sums(frames, terms, 8, &Arg::ports(&both, outputs, [first, terms]))
        })
    }
}

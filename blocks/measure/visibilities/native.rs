//! The sums of an X-engine on the native engine.

use clradio_device::native::dot::dot;
use clradio_device::native::simd::vectorized;
use clradio_device::native::threads;
use clradio_device::{Chunk, Target};
use clradio_runtime::item::narrow;
use clradio_runtime::stream::{Processor, Span};
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use num_complex::{Complex32, Complex64};

use super::layout::Visibilities;
use crate::Result;

pub(super) struct Sums {
    block: Visibilities,
    pairs: Vec<(usize, usize)>,
    /// In the output's order.
    totals: Vec<Complex64>,
}

impl Sums {
    pub fn new(block: Visibilities) -> Self {
        let totals = vec![Complex64::ZERO; block.products() * block.channels];
        Self { block, pairs: block.pairs().collect(), totals }
    }
}

impl Processor for Sums {
    fn run(&mut self, span: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        let Self { block, pairs, totals } = self;
        let (signals, channels) = (block.signals(), block.channels);
        for stretch in block.stretches(span) {
            let (x, count) = (
                &inputs[0].host::<Complex32>()?[stretch.first * signals * channels..],
                stretch.count,
            );
            threads::split(totals, pairs.len(), count, |start, part| {
                threads::with_scratch(2 * signals * count, |scratch| {
                    let (series, turned) = scratch.split_at_mut(signals * count);
                    for (totals, f) in part.chunks_mut(pairs.len()).zip(start / pairs.len()..) {
                        for (n, (sample, turned)) in series.iter_mut().zip(&mut *turned).enumerate()
                        {
                            *sample = x[(n % count * signals + n / count) * channels + f];
                            *turned = Complex32::new(-sample.im, sample.re);
                        }
                        vectorized!(simd => add_products(simd, [series, turned], count, pairs, totals));
                    }
                });
            });
            if let Some(index) = stretch.closes {
                let output = &mut outputs[0].host::<Complex32>()?[index * totals.len()..];
                output
                    .iter_mut()
                    .zip(&mut *totals)
                    .for_each(|(y, total)| *y = narrow(std::mem::take(total)));
            }
        }
        Ok(())
    }
}

/// `series` has `count` samples of each signal, and `turned` has them times j. As plain floats, the
/// dot product of a with b is the real part of Σ a · conj(b), and with jb the imaginary one.
#[simd]
fn add_products<S: Simd>(
    _: S,
    [series, turned]: [&[Complex32]; 2],
    count: usize,
    pairs: &[(usize, usize)],
    totals: &mut [Complex64],
) {
    for (total, (i, j)) in totals.iter_mut().zip(pairs) {
        let a = bytemuck::cast_slice(&series[i * count..][..count]);
        let re = dot(a, bytemuck::cast_slice(&series[j * count..][..count]));
        let im = dot(a, bytemuck::cast_slice(&turned[j * count..][..count]));
        *total += Complex64::new((re[0] + re[1]).into(), (im[0] + im[1]).into());
    }
}

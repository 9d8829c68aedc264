//! Sums of consecutive items.

mod opencl;

use std::sync::Arc;

use clradio_device::native::simd::vectorized;
use clradio_device::{Chunk, Device, Engine, Target};
use clradio_runtime::spec::{Declaration, Effect, Letter, Recipe, Spec, arg, example, params};
use clradio_runtime::stream::{Action, Processor, Rate, Shape, Span};
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use num_complex::Complex64;

use crate::{Item, Result, SampleType};

params! {
    struct Params {
        /// D, the items in each sum.
        decimation: usize = count(1, 1 << 30),
        kind: SampleType = sample_type(),
        vlen: usize = vlen(),
    }
}

pub(crate) fn spec() -> Spec {
    Declaration::<Params> {
        name: "integrate",
        doc: "y[m] = x[mD] + … + x[mD + D − 1], for each sample of a vector alone.",
        stock: Letter::BOTH
            .map(|l| {
                l.stock(
                    "integrate_",
                    [arg::int("decim").starts("10").sets("decimation"), arg::vlen()],
                )
            })
            .into(),
        recipe: |params| {
            let (item, decimation) = (Item::new(params.kind, params.vlen), params.decimation);
            Ok(Arc::new(Integrate { item, decimation, maximum: false }))
        },
        example: |rng| {
            vec![
                ("decimation", example::size(rng, 5000).into()),
                ("type", example::sample_type(rng).into()),
                example::vlen(rng),
            ]
        },
    }
    .effect(Effect::Keeps)
}

/// The largest of every `decimation` real items, none of which is negative.
pub(crate) fn maximum(item: Item, decimation: usize) -> Arc<dyn Recipe> {
    Arc::new(Integrate { item, decimation, maximum: true })
}

#[derive(Clone, Copy)]
struct Integrate {
    item: Item,
    decimation: usize,
    maximum: bool,
}

impl Integrate {
    /// The floats in an item, each of which is summed alone.
    fn width(self) -> usize {
        self.item.vlen * self.item.sample_type.floats()
    }

    /// The items of the first sum that came before the span.
    fn begun(self, span: Span) -> usize {
        (span.first_input % self.decimation as u64) as usize
    }
}

impl Recipe for Integrate {
    fn shape(&self) -> Shape {
        Shape::new(self.item, self.item)
            .at(Rate::trailing(1, self.decimation))
            .with_filter_delay(self.decimation, 1)
    }

    fn action(&self, device: &Device) -> Result<Action> {
        Ok(match device.engine() {
            Engine::Native => {
                Action::process(Native { block: *self, sums: vec![0.0; self.width()] })
            }
            Engine::OpenCl => Action::process(opencl::OpenCl::new(*self, device)?),
        })
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let vlen = self.item.vlen;
        let join =
            |a: Complex64, b: &Complex64| if self.maximum { a.re.max(b.re).into() } else { a + b };
        let sums = |rows: &[Complex64]| -> Vec<Complex64> {
            (0..vlen).map(|v| rows[v..].iter().step_by(vlen).fold(Complex64::ZERO, join)).collect()
        };
        vec![inputs[0].chunks_exact(vlen * self.decimation).flat_map(sums).collect()]
    }
}

struct Native {
    block: Integrate,
    sums: Vec<f64>,
}

impl Processor for Native {
    fn rewind(&mut self) -> bool {
        self.sums.fill(0.0);
        true
    }

    fn run(&mut self, span: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        let (width, decimation) = (self.block.width(), self.block.decimation);
        let mut rows = inputs[0].host::<f32>()?;
        let take = match self.block.maximum {
            true => hold_rows,
            false => {
                |rows: &[f32], sums: &mut [f64]| vectorized!(simd => add_rows(simd, rows, sums))
            }
        };
        let mut missing = decimation - self.block.begun(span);
        for output in outputs[0].host::<f32>()?.chunks_exact_mut(width) {
            let (segment, rest) = rows.split_at(missing * width);
            take(segment, &mut self.sums);
            for (y, sum) in output.iter_mut().zip(&mut self.sums) {
                *y = std::mem::take(sum) as f32;
            }
            (rows, missing) = (rest, decimation);
        }
        take(rows, &mut self.sums);
        Ok(())
    }
}

#[simd]
fn add_rows<S: Simd>(_: S, mut rows: &[f32], sums: &mut [f64]) {
    const LANES: usize = 16;
    // Narrow rows go several abreast, or each addition would wait for the one before.
    if LANES.is_multiple_of(sums.len()) && rows.len() >= 4 * LANES {
        let (blocks, rest) = rows.as_chunks::<LANES>();
        let mut lanes = [0.0; LANES];
        for block in blocks {
            lanes.iter_mut().zip(block).for_each(|(sum, x)| *sum += f64::from(*x));
        }
        for row in lanes.chunks_exact(sums.len()) {
            sums.iter_mut().zip(row).for_each(|(sum, x)| *sum += x);
        }
        rows = rest;
    }
    for row in rows.chunks_exact(sums.len()) {
        sums.iter_mut().zip(row).for_each(|(sum, x)| *sum += f64::from(*x));
    }
}

fn hold_rows(rows: &[f32], peaks: &mut [f64]) {
    for row in rows.chunks_exact(peaks.len()) {
        peaks.iter_mut().zip(row).for_each(|(peak, x)| *peak = peak.max(f64::from(*x)));
    }
}

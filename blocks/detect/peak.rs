//! The largest value of each vector or map.

use std::sync::Arc;

use clradio_device::native::simd::vectorized;
use clradio_device::native::threads;
use clradio_device::{Arg, Chunk, Device, Kernel, Source, Target};
use clradio_runtime::spec::{Declaration, GrcPorts, Recipe, Spec, Stock, arg, example, params};
use clradio_runtime::stream::{Action, Processor, Rate, Shape, Span};
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use num_complex::Complex64;

use super::map::{self, Maps};
use crate::SampleType::Real;
use crate::{Item, Result};

/// The values that one work item takes.
const RUN: usize = 64;
/// The size of the kernel's `Finding`.
const FINDING_BYTES: usize = 12;

params! {
    struct Params {
        columns: usize = map::columns(),
        rows: usize = map::rows(),
        vlen: usize = map::vlen(),
    }
}

pub(crate) fn spec() -> Spec {
    let arguments = [arg::int("columns").starts("1024"), arg::int("rows").or(1), arg::vlen()];
    let input = GrcPorts::of("max(vlen, rows * columns)");
    Declaration::<Params> {
        name: "peak",
        doc: "For each map, a vector of four: the row and the column of its largest value, that \
              value, and the map's mean. Of equal values the first counts, and a NaN never does.",
        stock: vec![Stock::new("peak_vff", arguments).grc_ports([input], [GrcPorts::of("4")])],
        recipe: |params| {
            Ok(Arc::new(Peak(Maps::new(params.block, params.rows, params.columns, params.vlen)?)))
        },
        example: |rng| {
            let (columns, rows) = (example::size(rng, 3000), example::size(rng, 5));
            let vlen = example::pick(rng, &[1, rows * columns, 3 * rows * columns]);
            vec![("columns", columns.into()), ("rows", rows.into()), ("vlen", vlen.into())]
        },
    }
    .measuring(&["peak"])
}

struct Peak(Maps);

impl Recipe for Peak {
    fn shape(&self) -> Shape {
        Shape::new(self.0.item(), Item::new(Real, 4)).at(Rate::leading(self.0.count, 1))
    }

    fn action(&self, device: &Device) -> Result<Action> {
        let source = Source::default().code(include_str!("peak.cl"));
        let kernel = device.kernel_if_opencl(&source)?;
        Ok(Action::process(Finder { maps: self.0, device: device.clone(), kernel }))
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let record = |map: &[Complex64]| {
            let best = map.iter().map(|x| x.re).fold(f64::NEG_INFINITY, f64::max);
            let at = map.iter().position(|x| x.re == best).unwrap_or(0);
            let mean = map.iter().sum::<Complex64>().re / map.len() as f64;
            [(at / self.0.columns) as f64, (at % self.0.columns) as f64, best, mean]
        };
        vec![inputs[0].chunks_exact(self.0.cells()).flat_map(record).map(Into::into).collect()]
    }
}

struct Finder {
    maps: Maps,
    device: Device,
    kernel: Option<Kernel>,
}

impl Processor for Finder {
    fn run(&mut self, span: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        let (cells, columns, maps) = (self.maps.cells(), self.maps.columns, span.outputs);
        let Some(kernel) = &mut self.kernel else {
            let x = inputs[0].host::<f32>()?;
            threads::split(outputs[0].host::<[f32; 4]>()?, 1, cells, |start, y| {
                for (y, map) in y.iter_mut().zip(x[start * cells..].chunks(cells)) {
                    let (best, sum) = vectorized!(simd => largest_and_sum(simd, map));
                    let at = map.iter().position(|x| *x == best).unwrap_or(0);
                    let mean = (sum / cells as f64) as f32;
                    *y = [(at / columns) as f32, (at % columns) as f32, best, mean];
                }
            });
            return Ok(());
        };
        let (mut x, mut count) = (inputs[0].clone(), cells);
        loop {
            let lanes = count.div_ceil(RUN);
            let mut found = self.device.lease(maps * lanes * FINDING_BYTES)?;
            let y = if lanes == 1 { outputs[0].reborrow() } else { found.whole() };
            let sizes = [maps, count, lanes, cells, columns];
            kernel.launch_teams(maps * lanes, 1, 8 * RUN, &Arg::ports(&[x], &[y], sizes))?;
            if lanes == 1 {
                return Ok(());
            }
            (x, count) = (found.freeze(), lanes);
        }
    }
}

#[simd]
fn largest_and_sum<S: Simd>(_: S, x: &[f32]) -> (f32, f64) {
    let (mut best, mut sums) = ([f32::NEG_INFINITY; 16], [0.0; 16]);
    let (rows, rest) = x.as_chunks::<16>();
    for row in rows {
        best = std::array::from_fn(|i| if row[i] > best[i] { row[i] } else { best[i] });
        sums = std::array::from_fn(|i| sums[i] + f64::from(row[i]));
    }
    let sum = sums.into_iter().chain(rest.iter().copied().map(f64::from)).sum();
    (best.iter().chain(rest).copied().fold(f32::NEG_INFINITY, f32::max), sum)
}

//! The time-domain correlator of magnitudes.

use std::sync::Arc;

use clradio_device::native::dot::dot;
use clradio_device::native::simd::vectorized;
use clradio_device::native::threads;
use clradio_device::{Arg, Chunk, Device, Kernel, Limits, Source, Target};
use clradio_runtime::composite::Composite;
use clradio_runtime::spec::{Declaration, Letter, Recipe, Spec, Stock, arg, example, params};
use clradio_runtime::stream::{Action, Processor, Rate, Shape, Span};
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use num_complex::Complex64;

use super::peak::index_of_largest;
use crate::SampleType::Real;
use crate::{Item, Result, SampleType};

params! {
    struct Params {
        /// The samples in a frame.
        length: usize = count(1, 1 << 22),
        /// S. The search runs from −S to S − 1.
        max_lag: usize = count(1, 1 << 22),
        /// The last of every so many frames is analysed.
        decimation: usize = count(1, 1 << 30).or(1),
        kind: SampleType = sample_type(),
    }
}

pub(crate) fn spec() -> Spec {
    let stock = |Letter { letter, name, .. }| {
        let arguments = [
            arg::int("length").starts("1000"),
            arg::int("max_lag").starts("100"),
            arg::int("decimation").or(1),
        ];
        Stock::new(format!("envelope_correlator_{letter}f"), arguments).fix("type", name)
    };
    Declaration::<Params> {
        name: "envelope_correlator",
        doc: "For a frame, the largest ρ(s) = Σ x₀[n + s] · x₁[n] / √(Σ x₀[n + s]² · Σ x₁[n]²) \
              on output 0, and its s on output 1: the delay that aligns x₁. The sums cover the \
              overlap, and ρ is −2 where they are 0. Complex samples are replaced by their \
              magnitudes.",
        stock: Letter::BOTH.map(stock).into(),
        recipe,
        example: |rng| {
            vec![
                ("length", rng.usize(200..900).into()),
                ("max_lag", example::size(rng, 50).into()),
                ("decimation", rng.usize(1..4).into()),
                ("type", example::sample_type(rng).into()),
            ]
        },
    }
    .measuring(&["correlation", "lag"])
}

fn recipe(params: &Params) -> Result<Arc<dyn Recipe>> {
    let (kind, length, every) = (params.kind, params.length, params.decimation);
    let mut block =
        Composite::new(vec![Item::new(kind, 1); 2], Rate::trailing(1, length).summed(every), 0);
    let mut frames = [block.input(0), block.input(1)];
    for wire in &mut frames {
        *wire = block.block(crate::builder("stream_to_vector").set("length", length), &[*wire])?;
        *wire = block.block(crate::builder("keep_one_in_n").set("n", every), &[*wire])?;
        if kind.is_complex() {
            *wire = block.block(crate::builder("magnitude"), &[*wire])?;
        }
    }
    let sizes = Sizes { length, reach: params.max_lag };
    let coefficients = block.part(Arc::new(Step { sizes, search: false }), &frames);
    let (best, _) = block.part(Arc::new(Step { sizes, search: true }), &[coefficients]);
    block.done(vec![(best, 0), (best, 1)])
}

#[derive(Clone, Copy)]
struct Sizes {
    length: usize,
    reach: usize,
}

impl Sizes {
    /// Where the overlap starts in each frame, and its length, for an index into the lags.
    fn overlap(self, index: usize) -> (usize, usize, usize) {
        let [first, second] = [index.saturating_sub(self.reach), self.reach.saturating_sub(index)]
            .map(|n| n.min(self.length));
        (first, second, self.length - first - second)
    }

    /// The largest coefficient and its lag.
    fn best(self, coefficients: impl Iterator<Item = f64> + Clone) -> [f64; 2] {
        let index = index_of_largest(coefficients.clone());
        [coefficients.skip(index).take(1).sum(), index as f64 - self.reach as f64]
    }
}

fn coefficient(product: f64, powers: [f64; 2]) -> f64 {
    let scale = (powers[0] * powers[1]).sqrt();
    if scale == 0.0 { -2.0 } else { product / scale }
}

/// From two frames to their coefficients, or with `search` from those to the best one.
#[derive(Clone, Copy)]
struct Step {
    sizes: Sizes,
    search: bool,
}

impl Recipe for Step {
    fn shape(&self) -> Shape {
        let lags = vec![Item::new(Real, 2 * self.sizes.reach)];
        if self.search {
            Shape::of(lags, vec![Item::REAL; 2])
        } else {
            Shape::of(vec![Item::new(Real, self.sizes.length); 2], lags)
                .with_work(2.0 * self.sizes.reach as f64)
        }
    }

    fn action(&self, device: &Device) -> Result<Action> {
        let source = Source::default().flag("SEARCH", self.search).code(include_str!("largest.cl"));
        let source = source.code(include_str!("envelope_correlator.cl"));
        let plan = |limits: Limits| {
            let team = if self.search { limits.group } else { limits.team(self.sizes.length) };
            Ok((device.kernel(&source.clone().define("TEAM", team), limits.group)?, team))
        };
        let kernel = (!device.is_native()).then(|| device.fit(plan)).transpose()?;
        Ok(Action::process(Runner { step: *self, kernel }))
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let sizes = self.sizes;
        if self.search {
            let best =
                inputs[0].chunks(2 * sizes.reach).map(|row| sizes.best(row.iter().map(|x| x.re)));
            return (0..2)
                .map(|port| best.clone().map(|best| best[port].into()).collect())
                .collect();
        }
        let sum =
            |a: &[Complex64], b: &[Complex64]| a.iter().zip(b).map(|(a, b)| a.re * b.re).sum();
        let at = |start: usize, (first, second, count): (usize, usize, usize)| {
            let (r, u) =
                (&inputs[0][start + first..][..count], &inputs[1][start + second..][..count]);
            coefficient(sum(r, u), [sum(r, r), sum(u, u)]).into()
        };
        let starts = (0..inputs[0].len()).step_by(sizes.length);
        vec![
            starts
                .flat_map(|start| {
                    (0..2 * sizes.reach).map(move |lag| at(start, sizes.overlap(lag)))
                })
                .collect(),
        ]
    }
}

struct Runner {
    step: Step,
    /// With the size of its teams.
    kernel: Option<(Kernel, usize)>,
}

impl Processor for Runner {
    fn run(&mut self, span: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        let (sizes @ Sizes { length, reach }, frames) = (self.step.sizes, span.inputs);
        match (&mut self.kernel, self.step.search) {
            (Some((kernel, team)), true) => kernel.launch_teams(
                frames,
                *team,
                8 * reach,
                &Arg::ports(inputs, outputs, [reach]),
            )?,
            (Some((kernel, team)), false) => {
                let args = Arg::ports(inputs, outputs, [frames, length, reach]);
                kernel.launch_teams(frames * 2 * reach, *team, 2 * length, &args)?;
            }
            (None, true) => {
                for (frame, row) in inputs[0].host::<f32>()?.chunks(2 * reach).enumerate() {
                    for (output, value) in
                        outputs.iter_mut().zip(sizes.best(row.iter().map(|x| f64::from(*x))))
                    {
                        output.host::<f32>()?[frame] = value as f32;
                    }
                }
            }
            (None, false) => {
                let (r, u) = (inputs[0].host::<f32>()?, inputs[1].host::<f32>()?);
                threads::split(
                    outputs[0].host::<f32>()?,
                    2 * reach,
                    length / 4 + 1,
                    |start, part| {
                        for (row, frame) in part.chunks_mut(2 * reach).zip(start / (2 * reach)..) {
                            vectorized!(simd => correlate(simd, sizes, [r, u].map(|x| &x[frame * length..][..length]), row));
                        }
                    },
                );
            }
        }
        Ok(())
    }
}

#[simd]
fn correlate<S: Simd>(_: S, sizes: Sizes, [r, u]: [&[f32]; 2], coefficients: &mut [f32]) {
    // The energy before each sample.
    let energies = [r, u].map(|x| {
        let running = x.iter().scan(0.0, |sum, x| {
            *sum += f64::from(*x).powi(2);
            Some(*sum)
        });
        std::iter::once(0.0).chain(running).collect::<Vec<_>>()
    });
    for (lag, output) in coefficients.iter_mut().enumerate() {
        let (first, second, count) = sizes.overlap(lag);
        let [even, odd] = dot(&r[first..][..count], &u[second..][..count]);
        let powers = [(0, first), (1, second)]
            .map(|(x, start)| energies[x][start + count] - energies[x][start]);
        *output = coefficient((even + odd).into(), powers) as f32;
    }
}

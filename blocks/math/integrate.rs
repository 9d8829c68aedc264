//! Sums of consecutive items.

use std::sync::Arc;

use multiversion::multiversion;
use num_complex::Complex64;

use crate::device::{Arg, Chunk, Device, Kernel, LONGEST_LOOP, Source, Target};
use crate::spec::{Declaration, Effect, Letter, Recipe, Spec, arg, example, params};
use crate::stream::{Action, Processor, Rate, Shape, Span};
use crate::{Item, Result, SampleType};

/// In work items.
const FILLS_A_DEVICE: usize = 1 << 18;
/// A load from memory, and an addition that keeps its error.
const STEPS_FOR_A_ROW: usize = 8;
/// A lone long sum first takes its rows by so many.
const FOLD: usize = 48;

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
            .centred_in(self.decimation, 1)
    }

    fn action(&self, device: &Device) -> Result<Action> {
        let source =
            Source::default().flag("MAXIMUM", self.maximum).code(include_str!("integrate.cl"));
        Ok(match device.kernel_if_opencl(&source)? {
            None => Action::process(Native { block: *self, sums: vec![0.0; self.width()] }),
            Some(kernel) => Action::process(OpenCl {
                block: *self,
                lanes: self.width().next_power_of_two().min(32).min(kernel.group()),
                kernel,
                carry: device.zeros(self.width() * size_of::<[f32; 2]>())?,
                device: device.clone(),
            }),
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
        let take = if self.block.maximum { hold_rows } else { add_rows };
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

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2+fma"))]
fn add_rows(mut rows: &[f32], sums: &mut [f64]) {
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

struct OpenCl {
    block: Integrate,
    kernel: Kernel,
    /// The columns that a group reads side by side.
    lanes: usize,
    carry: Chunk,
    device: Device,
}

impl OpenCl {
    /// If it `folds`, an unfinished last sum is an output too, and the carry stays.
    fn sum(
        &mut self,
        x: &Chunk,
        y: &Target<'_>,
        [items, begun, decimation]: [usize; 3],
        folds: bool,
    ) -> Result<()> {
        let (width, lanes, rows) = (self.block.width(), self.lanes, decimation.min(items));
        let slots = (begun + items).div_ceil(decimation) * width.div_ceil(lanes);
        // Where the columns alone fill the device, and are read side by side, nobody shares one.
        let team = if lanes == 32 && slots * lanes >= FILLS_A_DEVICE {
            1
        } else {
            (rows / 16).next_power_of_two().min(self.kernel.group() / lanes)
        };
        let mut next_carry = self.device.lease(self.carry.bytes())?;
        let target = next_carry.whole();
        let buffers =
            [Arg::Input(x), Arg::Output(y), Arg::Input(&self.carry), Arg::Output(&target)];
        let sizes = [items, begun, decimation, width, lanes, team, folds.into()].map(Arg::Count);
        let args = [&buffers[..], &sizes].concat();
        self.kernel.launch_teams(slots * lanes, team, STEPS_FOR_A_ROW * rows, &args)?;
        if !folds {
            self.carry = next_carry.freeze();
        }
        Ok(())
    }
}

impl Processor for OpenCl {
    /// A sum that has not begun reads no carry.
    fn rewind(&mut self) -> bool {
        true
    }

    fn run(&mut self, span: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        let (decimation, begun) = (self.block.decimation, self.block.begun(span));
        let row = self.block.width() * size_of::<f32>();
        let is_one_sum = begun + span.inputs <= decimation;
        if !is_one_sum || span.inputs < FOLD * FOLD {
            return self.sum(&inputs[0], &outputs[0], [span.inputs, begun, decimation], false);
        }
        // Its columns alone would leave most of the device idle.
        let folded = span.inputs.div_ceil(FOLD);
        let mut sums = self.device.lease(folded * row)?;
        self.sum(&inputs[0], &sums.whole(), [span.inputs, 0, FOLD], true)?;
        let sizes = [folded, begun, decimation - span.inputs + folded];
        self.sum(&sums.freeze(), &outputs[0], sizes, false)
    }

    /// One group sums a whole segment, so a long one goes in parts.
    fn longest_run(&self) -> usize {
        let rows = LONGEST_LOOP * self.kernel.group() / self.lanes;
        if self.block.decimation > rows { rows } else { usize::MAX }
    }
}

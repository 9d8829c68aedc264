//! The frequency shifter.

use std::any::Any;
use std::sync::Arc;

use num_complex::{Complex32, Complex64};

use super::oscillator::{self, Rotation, phasor};
use crate::device::{Arg, Chunk, Device, Kernel, Source, Target};
use crate::native::threads;
use crate::spec::{Declaration, Effect, Recipe, Spec, Steer, Stock, arg, example, params};
use crate::stream::{Action, Processor, Shape, Span};
use crate::{Datum, Error, Item, Result};

params! {
    struct Params {
        /// Radians for each sample.
        phase_inc: f64 = real().or(0).tunable(),
    }
}

pub(crate) fn spec() -> Spec {
    let tagging = arg::flag("tag_inc_updates")
        .or(false)
        .spare("Whether to tag the item at which a message takes effect.");
    let stock = Stock::new("rotator_cc", [arg::real("phase_inc").or(0.0), tagging]);
    Declaration::<Params> {
        name: "rotator",
        doc: "y[n] = x[n] · exp(j · n · phase_inc)",
        stock: vec![stock.accessors(&["phase_inc"]).listens("cmd", obey)],
        recipe: |params| Ok(Arc::new(Rotator { step: oscillator::from_radians(params.phase_inc) })),
        example: |rng| vec![("phase_inc", (10.0 * example::real(rng)).into())],
    }
    .effect_by(|params| Effect::Tunes(-params.phase_inc / std::f64::consts::TAU))
}

fn obey(_: &Stock, block: &dyn Steer, message: &Datum) -> Result<()> {
    let inc = message.command("inc")?.ok_or_else(|| Error::invalid("it has no inc"))?;
    let inc = inc.real().ok_or_else(|| inc.no_number("inc"))?;
    let item = |offset: &Datum| {
        let truncated = || offset.real().filter(|x| x.is_finite()).map(|x| x as i128);
        let item = offset.integer().or_else(truncated).ok_or_else(|| offset.no_number("offset"))?;
        u64::try_from(item.min(u64::MAX.into()))
            .map_err(|_| Error::invalid(format!("its offset, {item}, has passed")))
    };
    let item = message.command("offset")?.map(item).transpose()?;
    let key = (block.spare("tag_inc_updates") == true.into()).then_some("rot_phase_inc");
    block.set_at(item, "phase_inc", inc.into(), key);
    Ok(())
}

struct Rotator {
    step: u64,
}

impl Recipe for Rotator {
    fn shape(&self) -> Shape {
        Shape::new(Item::COMPLEX, Item::COMPLEX)
    }

    fn action(&self, device: &Device) -> Result<Action> {
        let source = Source::default().code(oscillator::SOURCE).code(include_str!("rotator.cl"));
        let kernel = device.kernel_if_opencl(&source)?;
        Ok(Action::process(Mixer { next: Rotation { phase: 0, step: self.step }, kernel }))
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        vec![
            inputs[0].iter().zip(0..).map(|(x, n)| x * phasor(self.step.wrapping_mul(n))).collect(),
        ]
    }
}

struct Mixer {
    next: Rotation,
    kernel: Option<Kernel>,
}

impl Processor for Mixer {
    fn run(&mut self, span: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        let rotation = self.next;
        self.next = rotation.after(span.inputs as u64);
        if let Some(kernel) = &mut self.kernel {
            let buffers =
                [Arg::Input(&inputs[0]), Arg::Output(&outputs[0]), Arg::Count(span.inputs)];
            return kernel.launch(span.inputs, &[&buffers[..], &rotation.args()].concat());
        }
        let x = inputs[0].host::<Complex32>()?;
        threads::split(outputs[0].host::<Complex32>()?, 1, 8, |start, part| {
            part.copy_from_slice(&x[start..][..part.len()]);
            rotation.after(start as u64).apply(part);
        });
        Ok(())
    }

    fn skip(&mut self, outputs: u64) {
        self.next = self.next.after(outputs);
    }

    fn succeed(&mut self, previous: &mut dyn Any, _: &[&str]) {
        if let Some(previous) = previous.downcast_ref::<Self>() {
            self.next.phase = previous.next.phase;
        }
    }
}

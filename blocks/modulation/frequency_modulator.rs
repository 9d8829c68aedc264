//! The FM modulator.

use std::any::Any;
use std::f64::consts::TAU;
use std::sync::Arc;

use clradio_device::native::simd::vectorized;
use clradio_device::native::trigonometry::phasor;
use clradio_device::{Chunk, Device, Engine, Source, Target};
use clradio_runtime::spec::{Declaration, Effect, Recipe, Spec, Stock, arg, example, params};
use clradio_runtime::stream::{Action, Processor, Shape, Span};
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use num_complex::{Complex32, Complex64};

use super::oscillator;
use crate::SampleType::{Complex, Real};
use crate::filter::scan::{Recursion, Scan, in_two_floats};
use crate::{Item, Result};

params! {
    struct Params {
        /// Radians per sample for an input of 1.
        sensitivity: f64 = real().settable(),
        vlen: usize = vlen(),
    }
}

pub(crate) fn spec() -> Spec {
    let stock =
        Stock::new("frequency_modulator_fc", [arg::real("sensitivity"), arg::vlen().ours()]);
    Declaration::<Params> {
        name: "frequency_modulator",
        doc: "y[n] = exp(j · sensitivity · (x[0] + … + x[n])), for each sample of a vector \
              alone.",
        stock: vec![stock.accessors(&["sensitivity"]).keyword("set_sensitivity", "sens")],
        recipe: |params| {
            Ok(Arc::new(Modulator { turns: params.sensitivity / TAU, vlen: params.vlen }))
        },
        example: |rng| vec![("sensitivity", (5.0 * example::real(rng)).into()), example::vlen(rng)],
    }
    .effect(Effect::Measures)
}

struct Modulator {
    /// For an input of 1.
    turns: f64,
    vlen: usize,
}

impl Recipe for Modulator {
    fn shape(&self) -> Shape {
        Shape::new(Item::new(Real, self.vlen), Item::new(Complex, self.vlen)).recursive()
    }

    fn action(&self, device: &Device) -> Result<Action> {
        let Engine::OpenCl = device.engine() else {
            return Ok(Action::process(Native { turns: self.turns, phases: vec![0; self.vlen] }));
        };
        let source =
            Source::default().code(oscillator::SOURCE).code(include_str!("frequency_modulator.cl"));
        let recursion = Recursion { width: self.vlen, pole: 1.0, gains: in_two_floats(self.turns) };
        Ok(Action::process(Scan::new(device, source, recursion)?))
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let mut sums = vec![0.0; self.vlen];
        let output = |(n, x): (usize, &Complex64)| {
            sums[n % self.vlen] += x.re;
            Complex64::cis(TAU * self.turns * sums[n % self.vlen])
        };
        vec![inputs[0].iter().enumerate().map(output).collect()]
    }
}

struct Native {
    turns: f64,
    phases: Vec<u64>,
}

impl Processor for Native {
    fn run(&mut self, _: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        let (x, y) = (inputs[0].host()?, outputs[0].host()?);
        vectorized!(simd => modulate(simd, x, y, self.turns, &mut self.phases));
        Ok(())
    }

    fn take_over(&mut self, previous: &mut dyn Any, _: &[&str]) {
        if let Some(previous) = previous.downcast_mut::<Self>() {
            std::mem::swap(&mut self.phases, &mut previous.phases);
        }
    }
}

#[simd]
fn modulate<S: Simd>(_: S, x: &[f32], y: &mut [Complex32], turns: f64, phases: &mut [u64]) {
    const HALF_TURN: f64 = (1_u64 << 63) as f64;
    const RUN: usize = 64;
    let mut channel = 0;
    for (x, y) in x.chunks(RUN).zip(y.chunks_mut(RUN)) {
        let mut angles = [0.0; RUN];
        for (angle, x) in angles.iter_mut().zip(x) {
            let step = f64::from(*x) * turns;
            let step = (((step - step.round_ties_even()) * HALF_TURN) as i64 as u64) << 1;
            phases[channel] = phases[channel].wrapping_add(step);
            *angle = oscillator::radians(phases[channel]) as f32;
            channel = if channel + 1 == phases.len() { 0 } else { channel + 1 };
        }
        for (y, angle) in y.iter_mut().zip(&angles) {
            *y = phasor(*angle);
        }
    }
}

//! First-order recursive filters.

use std::any::Any;
use std::f64::consts::PI;
use std::sync::Arc;

use clradio_device::native::simd::vectorized;
use clradio_device::{Chunk, Device, Engine, Source, Target};
use clradio_runtime::spec::{
    Declaration, Effect, Letter, Method, Recipe, Spec, Stock, arg, example, params, refusal,
};
use clradio_runtime::stream::{Action, Processor, Shape, Span};
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use num_complex::Complex64;

use super::scan::{Recursion, Scan};
use crate::{Item, Result, SampleType};

params! {
    struct Smoothing {
        /// α.
        alpha: f64 = between(0.0, 1.0).settable(),
        kind: SampleType = sample_type(),
        vlen: usize = vlen(),
    }
}

pub(crate) fn smoothing() -> Spec {
    let stock = |letter: Letter| {
        let stock = letter
            .stock("single_pole_iir_filter_", [arg::real("alpha").starts("0.1"), arg::vlen()]);
        stock.methods([Method::setter("set_taps", arg::real("alpha"))])
    };
    Declaration::<Smoothing> {
        name: "one_pole",
        doc: "y[n] = α · x[n] + (1 − α) · y[n − 1], for each sample of a vector alone.",
        stock: Letter::BOTH.map(stock).into(),
        recipe: |params| {
            let (item, alpha) = (Item::new(params.kind, params.vlen), params.alpha);
            Ok(Arc::new(OnePole { item, gains: [alpha, 0.0], pole: 1.0 - alpha }))
        },
        example: |rng| {
            let alpha = 1.0 / example::size(rng, 1_000_000) as f64;
            vec![
                ("alpha", alpha.into()),
                ("type", example::sample_type(rng).into()),
                example::vlen(rng),
            ]
        },
    }
    .effect(Effect::Keeps)
}

params! {
    struct Deemphasis {
        /// The input's rate in hertz.
        sample_rate: f64 = positive(),
        /// τ in seconds: 75e-6 in the Americas and Korea, 50e-6 elsewhere.
        tau: f64 = positive().or(75e-6).settable(),
        kind: SampleType = sample_type().or("real"),
        vlen: usize = vlen(),
    }
}

pub(crate) fn deemphasis() -> Spec {
    let arguments = [arg::sample_rate("fs"), arg::real("tau").or(75e-6), arg::vlen().ours()];
    Declaration::<Deemphasis> {
        name: "fm_deemphasis",
        doc: "The low pass 1/(1 + sτ) by the bilinear transform, matched at its corner, for \
              each sample of a vector alone.",
        stock: vec![Stock::new("fm_deemph", arguments)],
        recipe: recipe_deemphasis,
        example: |rng| {
            vec![("sample_rate", (8e3 * example::size(rng, 300) as f64).into()), example::vlen(rng)]
        },
    }
    .effect(Effect::Keeps)
}

/// That of a time constant, as the bilinear transform takes it.
fn corner(block: &str, tau: f64, sample_rate: f64) -> Result<f64> {
    let least = 1.0 / (PI * sample_rate);
    if tau <= least {
        let problem = format!(
            "must be above {least:.3e} at this sample rate, or its corner is past half of it"
        );
        return Err(refusal(block, "tau", &problem));
    }
    Ok((0.5 / (tau * sample_rate)).tan())
}

fn recipe_deemphasis(params: &Deemphasis) -> Result<Arc<dyn Recipe>> {
    let corner = corner(params.block, params.tau, params.sample_rate)?;
    let (gain, pole) = (corner / (1.0 + corner), (1.0 - corner) / (1.0 + corner));
    Ok(Arc::new(OnePole { item: Item::new(params.kind, params.vlen), gains: [gain; 2], pole }))
}

params! {
    struct Preemphasis {
        /// The input's rate in hertz.
        sample_rate: f64 = positive(),
        /// τ in seconds.
        tau: f64 = positive().or(75e-6).settable(),
        /// Where the rise levels off, in hertz. Outside the band, it is at 92.5% of that.
        upper_corner: f64 = real().or(-1),
        kind: SampleType = sample_type().or("real"),
        vlen: usize = vlen(),
    }
}

pub(crate) fn preemphasis() -> Spec {
    let corner = arg::real("fh").sets("upper_corner").or(-1.0);
    let arguments =
        [arg::sample_rate("fs"), arg::real("tau").or(75e-6), corner, arg::vlen().ours()];
    Declaration::<Preemphasis> {
        name: "fm_preemphasis",
        doc: "1 + sτ, up to a second corner, by the bilinear transform, for each sample of a \
              vector alone.",
        stock: vec![Stock::new("fm_preemph", arguments)],
        recipe: recipe_preemphasis,
        example: |rng| {
            vec![("sample_rate", (8e3 * example::size(rng, 300) as f64).into()), example::vlen(rng)]
        },
    }
    .effect(Effect::Keeps)
}

fn recipe_preemphasis(params: &Preemphasis) -> Result<Arc<dyn Recipe>> {
    let share =
        Some(params.upper_corner / params.sample_rate).filter(|share| *share > 0.0 && *share < 0.5);
    let corners = [
        corner(params.block, params.tau, params.sample_rate)?,
        (PI * share.unwrap_or(0.4625)).tan(),
    ];
    let [zero, pole] = corners.map(|corner| (1.0 - corner) / (1.0 + corner));
    let (item, gain) = (Item::new(params.kind, params.vlen), (1.0 - pole) / (1.0 - zero));
    Ok(Arc::new(OnePole { item, gains: [gain, -gain * zero], pole }))
}

/// y[n] = gains[0] · x[n] + gains[1] · x[n − 1] + pole · y[n − 1]
#[derive(Clone, Copy)]
struct OnePole {
    item: Item,
    gains: [f64; 2],
    pole: f64,
}

impl Recipe for OnePole {
    fn shape(&self) -> Shape {
        Shape::new(self.item, self.item).with_history(1, 1).recursive().with_work(30.0)
    }

    fn action(&self, device: &Device) -> Result<Action> {
        let width = self.item.vlen * self.item.sample_type.floats();
        let Engine::OpenCl = device.engine() else {
            return Ok(Action::process(Native { block: *self, states: vec![0.0; width] }));
        };
        let recursion =
            Recursion { width, pole: self.pole, gains: self.gains.map(|gain| gain as f32) };
        let source = Source::default().code(include_str!("one_pole.cl"));
        Ok(Action::process(Scan::new(device, source, recursion)?))
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let (x, mut y) = (&inputs[0], Vec::<Complex64>::new());
        for n in 0..x.len() {
            let past =
                n.checked_sub(self.item.vlen).map(|n| self.gains[1] * x[n] + self.pole * y[n]);
            y.push(self.gains[0] * x[n] + past.unwrap_or_default());
        }
        vec![y]
    }
}

struct Native {
    block: OnePole,
    states: Vec<f64>,
}

impl Processor for Native {
    fn run(&mut self, _: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        let (x, y) = (inputs[0].host()?, outputs[0].host()?);
        // With the width known, the states stay in registers.
        match &mut self.states[..] {
            [a] => [*a] = narrow_rows(self.block, x, y, [*a]),
            [a, b] => [*a, *b] = narrow_rows(self.block, x, y, [*a, *b]),
            states => vectorized!(simd => wide_rows(simd, self.block, x, y, states)),
        }
        // In silence a state would decay into the subnormals, which are slow.
        self.states.iter_mut().filter(|state| state.abs() < 1e-60).for_each(|state| *state = 0.0);
        Ok(())
    }

    fn take_over(&mut self, previous: &mut dyn Any, _: &[&str]) {
        if let Some(previous) = previous.downcast_mut::<Self>() {
            std::mem::swap(&mut self.states, &mut previous.states);
        }
    }
}

fn narrow_rows<const N: usize>(
    block: OnePole,
    x: &[f32],
    y: &mut [f32],
    mut states: [f64; N],
) -> [f64; N] {
    rows(block, x, y, &mut states);
    states
}

#[simd]
fn wide_rows<S: Simd>(_: S, block: OnePole, x: &[f32], y: &mut [f32], states: &mut [f64]) {
    rows(block, x, y, states);
}

#[inline(always)]
fn rows(OnePole { gains, pole, .. }: OnePole, x: &[f32], y: &mut [f32], states: &mut [f64]) {
    let width = states.len();
    let pairs = x[width..].chunks_exact(width).zip(x.chunks_exact(width));
    for (y, (now, before)) in y.chunks_exact_mut(width).zip(pairs) {
        for (((y, state), now), before) in y.iter_mut().zip(&mut *states).zip(now).zip(before) {
            *state = pole * *state + (gains[0] * f64::from(*now) + gains[1] * f64::from(*before));
            *y = *state as f32;
        }
    }
}

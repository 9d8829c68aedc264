//! The power squelch. Each sample depends on the one before, so it always runs on the native engine.

use std::any::Any;
use std::f64::consts::PI;
use std::sync::Arc;

use num_complex::Complex64;

use crate::device::{Chunk, Device, Target};
use crate::item::{channels, interleaved};
use crate::spec::{
    Declaration, Effect, Engines, Form, Letter, Method, Recipe, Spec, arg, example, params, refuse,
};
use crate::stream::{Action, Processor, Shape, Span, Tally};
use crate::{Item, Result, SampleType, Value};

params! {
    struct Params {
        /// The average power, in decibels, from which samples pass.
        threshold: f64 = real().settable(),
        /// α, the weight of each sample in the average.
        alpha: f64 = between(0.0, 1.0).or(1e-4).settable(),
        /// The samples over which the output fades in and out.
        ramp: usize = count(0, i32::MAX as usize).or(0).settable(),
        /// Whether muted samples are left out. Otherwise they become zeros.
        gate: bool = flag().or(false).settable(),
        kind: SampleType = sample_type(),
        vlen: usize = vlen(),
    }
}

pub(crate) fn spec() -> Spec {
    let stock = |letter: Letter| {
        let arguments = [
            arg::real("db").sets("threshold").starts("-50"),
            arg::real("alpha").or(1e-4),
            arg::int("ramp").or(0),
            arg::flag("gate").or(false),
            arg::vlen().ours(),
        ];
        let range = "Return the least and the most decibels for a slider, and its step.";
        let stock =
            letter.stock("pwr_squelch_", arguments).accessors(&["threshold", "ramp", "gate"]);
        stock.keyword("set_threshold", "db").methods([
            Method::setter("set_alpha", arg::real("alpha")),
            Method::getter("unmuted", Form::Flag, "unmuted"),
            Method::reading("squelch_range", range, Form::Reals, |_| Ok(Value::from([-50, 50, 1]))),
        ])
    };
    Declaration::<Params> {
        name: "power_squelch",
        doc: "Passes samples while p[n] = α · |x[n]|² + (1 − α) · p[n − 1] is at least the \
              threshold. The first sample that passes gets the tag `squelch_sob`, and the last \
              `squelch_eob`. A fade is a raised cosine, and runs to its end. Each sample of a \
              vector has its own squelch, with no tags.",
        stock: Letter::BOTH.map(stock).into(),
        recipe: |params| {
            let Params { alpha, ramp, gate, kind, vlen, .. } = *params;
            if gate && vlen > 1 {
                return Err(refuse!(params.gate, "cannot leave out part of a vector"));
            }
            let threshold = 10_f64.powf(params.threshold / 10.0);
            Ok(Arc::new(Squelch { threshold, alpha, ramp, gate, kind, vlen }))
        },
        example: |rng| {
            // The mean power of the test's noise, so that it opens and closes often.
            let (kind, level) = example::pick(rng, &[("real", -4.8), ("complex", -1.8)]);
            let gate = rng.bool();
            vec![
                ("threshold", level.into()),
                ("alpha", (1.0 / example::size(rng, 100) as f64).into()),
                ("ramp", (example::size(rng, 50) - 1).into()),
                ("gate", gate.into()),
                if gate { ("vlen", 1.into()) } else { example::vlen(rng) },
                ("type", kind.into()),
            ]
        },
    }
    .on(Engines::Native)
    .effect(Effect::Keeps)
}

#[derive(Clone, Copy)]
struct Squelch {
    threshold: f64,
    alpha: f64,
    ramp: usize,
    gate: bool,
    kind: SampleType,
    vlen: usize,
}

impl Recipe for Squelch {
    fn shape(&self) -> Shape {
        let shape = Shape::new(Item::new(self.kind, self.vlen), Item::new(self.kind, self.vlen))
            .recursive();
        if self.gate { shape.at_most(0) } else { shape }
    }

    fn action(&self, _: &Device) -> Result<Action> {
        Ok(Action::process(Running {
            block: *self,
            states: vec![State::default(); self.vlen],
            tally: None,
        }))
    }

    fn derived(&self, name: &str) -> Option<Value> {
        (name == "unmuted").then(|| 0.into())
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        vec![interleaved(channels(&inputs[0], self.vlen).map(|x| self.definition(&x)).collect())]
    }
}

impl Squelch {
    fn definition(&self, x: &[Complex64]) -> Vec<Complex64> {
        let average = |p: &mut f64, x: &Complex64| {
            *p += self.alpha * (x.norm_sqr() - *p);
            Some(*p >= self.threshold)
        };
        let loud: Vec<_> = x.iter().scan(0.0, average).collect();
        let next = |wanted, from: usize| (from..x.len()).find(|n| loud[*n] == wanted);
        let fade = |steps: usize| match steps < self.ramp {
            true => (PI / 2.0 * steps as f64 / self.ramp as f64).sin().powi(2),
            false => 1.0,
        };
        // Each burst fades in from where it is loud, and out from where it next isn't.
        let (mut gains, mut from) = (vec![None; x.len()], 0);
        while let Some(start) = next(true, from) {
            let quiet = next(false, start + self.ramp + 1).unwrap_or(x.len());
            let end = quiet + self.ramp;
            (start..end.min(x.len())).for_each(|n| gains[n] = Some(fade((n - start).min(end - n))));
            from = end + 1;
        }
        let muted = (!self.gate).then_some(0.0);
        x.iter().zip(gains).filter_map(|(x, gain)| Some(x * gain.or(muted)?)).collect()
    }
}

/// A fade has the steps that it is above silence.
#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    #[default]
    Muted,
    Rising(usize),
    Open,
    Falling(usize),
}

#[derive(Clone, Copy, Default)]
struct State {
    power: f64,
    phase: Phase,
}

impl State {
    /// The gain for a sample of this power, if it passes.
    #[inline(always)]
    fn step(&mut self, block: &Squelch, sample: &[f32]) -> Option<f32> {
        let Squelch { threshold, alpha, ramp, .. } = *block;
        let power: f64 = sample.iter().map(|part| f64::from(*part).powi(2)).sum();
        // The average coasts over a NaN or an infinity, which would otherwise stay in it for good.
        if power.is_finite() {
            self.power = alpha * power + (1.0 - alpha) * self.power;
        }
        self.phase = match (self.phase, self.power >= threshold) {
            (Phase::Muted, false) => Phase::Muted,
            (Phase::Muted, true) if ramp > 0 => Phase::Rising(0),
            (Phase::Rising(steps), _) if steps + 1 < ramp => Phase::Rising(steps + 1),
            (Phase::Muted | Phase::Open, true) | (Phase::Rising(_), _) => Phase::Open,
            (Phase::Open, false) if ramp > 0 => Phase::Falling(ramp),
            (Phase::Falling(steps), _) if steps.min(ramp) > 1 => {
                Phase::Falling(steps.min(ramp) - 1)
            }
            (Phase::Open, false) | (Phase::Falling(_), _) => Phase::Muted,
        };
        // In silence the average would decay into the subnormals, which are slow.
        self.power = if self.power < 1e-200 { 0.0 } else { self.power };
        match self.phase {
            Phase::Muted => None,
            Phase::Open => Some(1.0),
            Phase::Rising(steps) | Phase::Falling(steps) => {
                Some((0.5 - 0.5 * (PI * steps as f64 / ramp as f64).cos()) as f32)
            }
        }
    }
}

struct Running {
    block: Squelch,
    /// For each sample of a vector.
    states: Vec<State>,
    tally: Option<Tally>,
}

impl Running {
    /// For samples of `N` floats.
    fn pass<const N: usize>(&mut self, x: &[[f32; N]], y: &mut [[f32; N]]) {
        let passed = |x: &[f32; N], gain: Option<f32>| {
            gain.map_or([0.0; N], |gain| x.map(|part| part * gain))
        };
        let [known] = &mut self.states[..] else {
            for (y, x) in y.chunks_mut(self.block.vlen).zip(x.chunks(self.block.vlen)) {
                for ((y, x), state) in y.iter_mut().zip(x).zip(&mut self.states) {
                    *y = passed(x, state.step(&self.block, x));
                }
            }
            return;
        };
        let (mut state, mut made, mut marks) = (*known, 0, Vec::new());
        for x in x {
            let was_muted = state.phase == Phase::Muted;
            let gain = state.step(&self.block, x);
            match (was_muted, gain) {
                (true, Some(_)) => marks.push((made as i64, "squelch_sob")),
                (false, None) => marks.push((made as i64 - 1, "squelch_eob")),
                _ => {}
            }
            y[made] = passed(x, gain);
            made += usize::from(gain.is_some() || !self.block.gate);
        }
        *known = state;
        let open = usize::from(state.phase != Phase::Muted);
        self.tally = Some(Tally { made: vec![made], marks, open });
    }
}

impl Processor for Running {
    fn run(&mut self, _: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        match self.block.kind.is_complex() {
            true => self.pass::<2>(inputs[0].host()?, outputs[0].host()?),
            false => self.pass::<1>(inputs[0].host()?, outputs[0].host()?),
        }
        Ok(())
    }

    fn tally(&mut self) -> Option<Tally> {
        self.tally.take()
    }

    fn succeed(&mut self, previous: &mut dyn Any, _: &[&str]) {
        if let Some(previous) = previous.downcast_ref::<Self>() {
            self.states.clone_from(&previous.states);
        }
    }

    fn readings(&self) -> Vec<(&'static str, f64)> {
        let is_open = |state: &State| matches!(state.phase, Phase::Rising(_) | Phase::Open);
        vec![("unmuted", self.states.iter().any(is_open).into())]
    }
}

//! The Costas loop. Each sample depends on the one before, so it always runs on the native engine.

use std::any::Any;
use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2, TAU};
use std::sync::Arc;

use num_complex::{Complex32, Complex64};

use crate::SampleType::{Complex, Real};
use crate::device::{Chunk, Device, Target};
use crate::item::{channels, interleaved, narrow, widen};
use crate::spec::{
    Argument, Declaration, Engines, Form, Method, Recipe, Spec, Stock, arg, example, params, refuse,
};
use crate::stream::{Action, Processor, Shape, Span};
use crate::{Item, Result, Value};

params! {
    struct Params {
        /// The loop's bandwidth, in radians per sample.
        loop_bw: f64 = between(0.0, f64::MAX).settable(),
        /// The points of the constellation: 2, 4 or 8.
        order: usize = count(2, 8),
        /// The damping factor.
        damping: f64 = between(0.0, f64::MAX).settable().or(FRAC_1_SQRT_2),
        /// α and β, in place of those that bandwidth and damping give.
        gains: Vec<f64> = reals(0, 2).or_none().settable(),
        /// Whether decisions are soft, by each sample's power over `noise`.
        use_snr: bool = flag().or(false),
        /// The noise's power.
        noise: f64 = positive().or(1).settable(),
        /// The loop's phase, in radians.
        phase: f64 = real().or(0).settable(),
        /// The loop's frequency, in radians per sample.
        frequency: f64 = real().or(0).settable(),
        /// The lowest frequency.
        min_freq: f64 = real().or(-1).settable(),
        /// The highest frequency.
        max_freq: f64 = real().or(1).settable(),
        /// The number of outputs.
        outputs: usize = count(1, 4).or(1),
        vlen: usize = vlen(),
    }
}

pub(crate) fn spec() -> Spec {
    Declaration::<Params> {
        name: "costas_loop",
        doc: "Removes the carrier's phase from BPSK, QPSK or 8PSK with a second-order loop. \
              Further outputs give the loop's frequency, phase and error. Each sample of \
              a vector has its own loop, and `phase` and `frequency` then read and set the first.",
        stock: vec![stock()],
        recipe,
        example: |rng| {
            vec![
                ("loop_bw", (0.1 * rng.f64()).into()),
                ("order", example::pick(rng, &[2, 4, 8]).into()),
                ("use_snr", rng.bool().into()),
                ("outputs", rng.usize(1..=4).into()),
                ("vlen", example::pick(rng, &[1, 3]).into()),
            ]
        },
    }
    .on(Engines::Native)
}

fn stock() -> Stock {
    let arguments = [
        arg::real("loop_bw").starts("0.0628"),
        arg::int("order").starts("2"),
        arg::flag("use_snr").or(false),
        arg::vlen().ours(),
    ];
    let getters = [
        ("error", "error"),
        ("get_alpha", "alpha"),
        ("get_beta", "beta"),
        ("get_damping_factor", "damping"),
        ("get_frequency", "frequency"),
        ("get_loop_bandwidth", "loop_bw"),
        ("get_max_freq", "max_freq"),
        ("get_min_freq", "min_freq"),
        ("get_phase", "phase"),
    ];
    Stock::new("costas_loop_cc", arguments)
        .fix("outputs", 4)
        .outputs_from(1)
        .methods(getters.map(|(name, source)| Method::getter(name, Form::Real, source)))
        .methods(gain_setters())
        .methods(state_setters())
        .follows_tag("phase_est", "set_phase")
        .listens("noise", |_, block, message| {
            let decibels = message.real().ok_or_else(|| message.no_number("noise"))?;
            block.set_all(vec![("noise", 10_f64.powf(decibels / 10.0).into())])
        })
}

fn gain_setters() -> [Method; 5] {
    let anew = |name, doc, arguments: &[Argument]| {
        Method::adjusting(name, doc, arguments, |_, settings| {
            Ok([settings, vec![("gains", [0.0; 0].into())]].concat())
        })
    };
    [
        anew(
            "set_loop_bandwidth",
            "Change the bandwidth, and with it α and β.",
            &[arg::real("bw").sets("loop_bw")],
        ),
        anew(
            "set_damping_factor",
            "Change the damping, and with it α and β.",
            &[arg::real("df").sets("damping")],
        ),
        anew("update_gains", "Take α and β from the bandwidth and the damping again.", &[]),
        Method::computing(
            "set_alpha",
            "Change α, the phase's gain.",
            ["alpha"],
            |block, [alpha]| Ok(vec![("gains", [alpha, block.real("beta")?].into())]),
        ),
        Method::computing(
            "set_beta",
            "Change β, the frequency's gain.",
            ["beta"],
            |block, [beta]| Ok(vec![("gains", [block.real("alpha")?, beta].into())]),
        ),
    ]
}

fn state_setters() -> [Method; 7] {
    let swapping = "As in the stock block, a frequency past one limit becomes the other limit.";
    [
        Method::setting(
            "set_max_freq",
            "Change the highest frequency.",
            [arg::real("freq").sets("max_freq")],
        ),
        Method::setting(
            "set_min_freq",
            "Change the lowest frequency.",
            [arg::real("freq").sets("min_freq")],
        ),
        Method::computing("set_frequency", swapping, ["freq"], |block, [freq]| {
            let (low, high) = (block.real("min_freq")?, block.real("max_freq")?);
            let freq = if freq > high {
                low
            } else if freq < low {
                high
            } else {
                freq
            };
            Ok(vec![("frequency", freq.into())])
        }),
        Method::computing("set_phase", "Change the phase.", ["phase"], |_, [phase]| {
            Ok(vec![("phase", (phase % TAU).into())])
        }),
        Method::computing("advance_loop", "Take one step.", ["error"], |block, [error]| {
            let frequency = block.real("frequency")? + block.real("beta")? * error;
            let phase = block.real("phase")? + frequency + block.real("alpha")? * error;
            Ok(vec![("frequency", frequency.into()), ("phase", phase.into())])
        }),
        Method::computing("phase_wrap", "Bring the phase within a turn of 0.", [], |block, []| {
            Ok(vec![("phase", (block.real("phase")? % TAU).into())])
        }),
        Method::computing(
            "frequency_limit",
            "Bring the frequency within its limits.",
            [],
            |block, []| {
                let raised = block.real("frequency")?.max(block.real("min_freq")?);
                Ok(vec![("frequency", raised.min(block.real("max_freq")?).into())])
            },
        ),
    ]
}

#[derive(Clone, Copy)]
struct Loop {
    order: usize,
    alpha: f64,
    beta: f64,
    /// With soft decisions.
    noise: Option<f64>,
    limits: (f64, f64),
    outputs: usize,
    vlen: usize,
    phase: f64,
    frequency: f64,
    error: f64,
}

fn recipe(params: &Params) -> Result<Arc<dyn Recipe>> {
    let (order, bandwidth, damping) = (params.order, params.loop_bw, params.damping);
    if !order.is_power_of_two() {
        return Err(refuse!(params.order, "must be 2, 4 or 8, not {order}"));
    }
    let scale = 4.0 * bandwidth / (1.0 + 2.0 * damping * bandwidth + bandwidth * bandwidth);
    let (alpha, beta) = match params.gains[..] {
        [] => (scale * damping, scale * bandwidth),
        [alpha, beta] if alpha >= 0.0 && beta >= 0.0 => (alpha, beta),
        _ => return Err(refuse!(params.gains, "must be two numbers from 0 up, or none")),
    };
    Ok(Arc::new(Loop {
        order,
        alpha,
        beta,
        noise: params.use_snr.then_some(params.noise),
        limits: (params.min_freq, params.max_freq),
        outputs: params.outputs,
        vlen: params.vlen,
        phase: params.phase,
        frequency: params.frequency,
        error: 0.0,
    }))
}

impl Loop {
    fn detect(&self, y: Complex64) -> f64 {
        let decide = |part: f64| match self.noise {
            Some(noise) => (y.norm_sqr() / noise * part).tanh(),
            None if self.order == 2 => part,
            None if part > 0.0 => 1.0,
            None => -1.0,
        };
        let (first, second) = (decide(y.re) * y.im, || decide(y.im) * y.re);
        match self.order {
            2 => first,
            4 => first - second(),
            _ if y.re.abs() >= y.im.abs() => first - second() * (SQRT_2 - 1.0),
            _ => first * (SQRT_2 - 1.0) - second(),
        }
    }

    fn step(&mut self, x: Complex64) -> Complex64 {
        let y = x * Complex64::cis(-self.phase);
        // The loop coasts over a NaN, which would otherwise stay in it for good.
        self.error = Some(self.detect(y))
            .filter(|error| !error.is_nan())
            .map_or(0.0, |e| e.clamp(-1.0, 1.0));
        self.frequency += self.beta * self.error;
        self.phase += self.frequency + self.alpha * self.error;
        if self.phase.abs() > TAU {
            self.phase %= TAU;
        }
        self.frequency = self.frequency.min(self.limits.1).max(self.limits.0);
        y
    }

    fn state(&self) -> [f64; 3] {
        [self.frequency, self.phase, self.error]
    }
}

impl Recipe for Loop {
    fn shape(&self) -> Shape {
        let outputs = [Complex, Real, Real, Real].map(|kind| Item::new(kind, self.vlen));
        Shape::of(vec![outputs[0]], outputs[..self.outputs].into()).recursive()
    }

    fn action(&self, _: &Device) -> Result<Action> {
        Ok(Action::process(Loops(vec![*self; self.vlen])))
    }

    fn derived(&self, name: &str) -> Option<Value> {
        let values = [("alpha", self.alpha), ("beta", self.beta), ("error", 0.0)];
        values.into_iter().find(|(known, _)| *known == name).map(|(_, value)| value.into())
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let all: Vec<_> = channels(&inputs[0], self.vlen).map(|x| self.definition(&x)).collect();
        let output = |port: usize| interleaved(all.iter().map(|each| each[port].clone()).collect());
        (0..self.outputs).map(output).collect()
    }
}

impl Loop {
    /// In polar form, and sharing no step with the running loop.
    fn definition(&self, samples: &[Complex64]) -> Vec<Vec<Complex64>> {
        let (mut phase, mut frequency) = (self.phase, self.frequency);
        let (sector, mut outputs) = (TAU / self.order as f64, vec![Vec::new(); self.outputs]);
        for x in samples {
            let (radius, angle) = (x.norm(), x.arg() - phase);
            let y = Complex64::from_polar(radius, angle);
            // BPSK's points lie on the real axis, and the others' in the middle of their sectors.
            let nearest = ((angle / sector).floor() + 0.5) * sector;
            let point = if self.order == 2 {
                Complex64::ONE
            } else {
                Complex64::cis(nearest) / (sector / 2.0).cos()
            };
            let decision = match self.noise {
                None if self.order == 2 => y.re.into(),
                None => point,
                Some(noise) => {
                    let soft = |part: f64| (radius * radius / noise * part).tanh();
                    Complex64::new(point.re.abs() * soft(y.re), point.im.abs() * soft(y.im))
                }
            };
            let error = (y * decision.conj()).im.clamp(-1.0, 1.0);
            let unlimited = frequency + self.beta * error;
            phase = (phase + unlimited + self.alpha * error) % TAU;
            frequency = unlimited.min(self.limits.1).max(self.limits.0);
            let values = [y, frequency.into(), phase.into(), error.into()];
            outputs.iter_mut().zip(values).for_each(|(output, value)| output.push(value));
        }
        outputs
    }
}

/// One for each sample of a vector.
struct Loops(Vec<Loop>);

impl Processor for Loops {
    fn run(&mut self, _: Span, inputs: &[Chunk], outputs: &mut [Target<'_>]) -> Result<()> {
        let (first, rest) = outputs.split_at_mut(1);
        let mut states = rest.iter_mut().map(Target::host::<f32>).collect::<Result<Vec<_>>>()?;
        let samples = first[0].host::<Complex32>()?.iter_mut().zip(inputs[0].host()?).enumerate();
        for ((n, (y, x)), channel) in samples.zip((0..self.0.len()).cycle()) {
            *y = narrow(self.0[channel].step(widen(*x)));
            let values = states.iter_mut().zip(self.0[channel].state());
            values.for_each(|(output, value)| output[n] = value as f32);
        }
        Ok(())
    }

    fn succeed(&mut self, previous: &mut dyn Any, set: &[&str]) {
        let Some(previous) = previous.downcast_ref::<Self>() else { return };
        for (channel, (new, old)) in self.0.iter_mut().zip(&previous.0).enumerate() {
            let keep = |name, old, new| if channel == 0 && set.contains(&name) { new } else { old };
            new.phase = keep("phase", old.phase, new.phase);
            new.frequency = keep("frequency", old.frequency, new.frequency);
            new.error = old.error;
        }
    }

    fn readings(&self) -> Vec<(&'static str, f64)> {
        ["frequency", "phase", "error"].into_iter().zip(self.0[0].state()).collect()
    }
}

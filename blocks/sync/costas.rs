//! The Costas loop.

use std::f64::consts::{SQRT_2, TAU};
use std::sync::Arc;

use clradio_runtime::feedback::{self, Pair, Ports, Real, State, Step};
use clradio_runtime::spec::{
    Declaration, Engines, Recipe, Spec, Stock, arg, example, params, refuse,
};
use clradio_runtime::stream::Shape;
use fastrand::Rng;
use num_complex::Complex64;

use super::carrier::{self, Carrier, Gains};
use crate::SampleType::Complex;
use crate::{Item, Result, Value};

params! {
    struct Params {
        loop_bw: f64 = carrier::loop_bw(),
        /// The points of the constellation: 2, 4 or 8.
        order: usize = count(2, 8),
        damping: f64 = carrier::damping(),
        gains: Vec<f64> = carrier::gains(),
        /// Whether decisions are soft, by each sample's power over `noise`.
        use_snr: bool = flag().or(false),
        /// The noise's power.
        noise: f64 = positive().or(1).settable(),
        phase: f64 = carrier::phase(),
        frequency: f64 = carrier::frequency(),
        min_freq: f64 = carrier::min_freq(),
        max_freq: f64 = carrier::max_freq(),
        outputs: usize = carrier::outputs(),
        vlen: usize = vlen(),
        like_gnuradio: bool = feedback::like_gnuradio(
            "Whether soft decisions take tanh in 256 steps between −2 and 2, as in GNU Radio.",
        ),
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
                ("loop_bw", (0.02 + 0.05 * rng.f64()).into()),
                ("order", example::pick(rng, &[2, 4, 8]).into()),
                ("use_snr", rng.bool().into()),
                ("outputs", rng.usize(1..=4).into()),
                ("vlen", example::pick(rng, &[1, 3, 9]).into()),
            ]
        },
    }
    .on(Engines::Loop)
}

fn stock() -> Stock {
    let arguments = [
        arg::real("loop_bw").starts("0.0628"),
        arg::int("order").starts("2"),
        arg::flag("use_snr").or(false),
        arg::vlen().ours(),
    ];
    carrier::with_methods(Stock::new("costas_loop_cc", arguments).reads(&[("error", "error")]))
        .fix("like_gnuradio", true)
        .fix("outputs", 4)
        .outputs_from(1)
        .follows_tag("phase_est", "set_phase")
        .listens("noise", |_, block, message| {
            let decibels = message.real().ok_or_else(|| message.no_number("noise"))?;
            block.set_all(vec![("noise", 10_f64.powf(decibels / 10.0).into())])
        })
}

struct Costas {
    carrier: Carrier,
    order: usize,
    /// With soft decisions.
    noise: Option<f64>,
    like_gnuradio: bool,
    outputs: usize,
    vlen: usize,
}

fn recipe(params: &Params) -> Result<Arc<dyn Recipe>> {
    let Params { order, phase, frequency, outputs, vlen, like_gnuradio, .. } = *params;
    if !order.is_power_of_two() {
        return Err(refuse!(params.order, "must be 2, 4 or 8, not {order}"));
    }
    let gains = Gains::of(params.loop_bw, params.damping).unless(params.block, &params.gains)?;
    let carrier = Carrier { gains, limits: (params.min_freq, params.max_freq), frequency, phase };
    let noise = params.use_snr.then_some(params.noise);
    feedback::recipe(Costas { carrier, order, noise, like_gnuradio, outputs, vlen })
}

impl Costas {
    #[inline(always)]
    fn soften<R: Real>(&self, x: R) -> R {
        if !self.like_gnuradio {
            return x.tanh();
        }
        // Stock adds in float32, where a sum just below 128 becomes 128.
        let stepped = || ((x * 64.0 + 128.000_003_8).floor() * (4.0 / 255.0) - 2.0).tanh();
        R::when(x.abs().below(R::whole(2)), stepped, x.sign())
    }

    #[inline(always)]
    fn decide<R: Real>(&self, y: Pair<R>, part: R) -> R {
        match self.noise {
            Some(noise) => self.soften(y.power() * noise.recip() * part),
            None if self.order == 2 => part,
            None => -(-part).sign(),
        }
    }

    #[inline(always)]
    fn detect<R: Real>(&self, y: Pair<R>) -> R {
        let first = self.decide(y, y.re) * y.im;
        if self.order == 2 {
            return first;
        }
        let (second, smaller) = (self.decide(y, y.im) * y.re, SQRT_2 - 1.0);
        match self.order {
            4 => first - second,
            _ => R::pick(
                y.re.abs().below(y.im.abs()),
                first * smaller - second,
                first - second * smaller,
            ),
        }
    }
}

impl Step for Costas {
    fn shape(&self) -> Shape {
        carrier::shape(Item::new(Complex, self.vlen), self.outputs)
    }

    fn states(&self) -> Vec<State> {
        self.carrier.states()
    }

    #[inline(always)]
    fn step<R: Real>(&self, states: &mut [R], ports: &mut impl Ports<R>) {
        let y = ports.sample() * states[Carrier::PHASE].phasor().conj();
        ports.give_as(Complex, y);
        self.carrier.follow(self.detect(y).within(R::whole(1)), states, ports);
    }

    /// In polar form.
    fn definition(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let mut state = [self.carrier.frequency, self.carrier.phase];
        let (sector, mut outputs) = (TAU / self.order as f64, vec![Vec::new(); 4]);
        for x in &inputs[0] {
            let (radius, angle) = (x.norm(), x.arg() - state[1]);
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
                    let soft = |part: f64| self.soften(radius * radius / noise * part);
                    Complex64::new(point.re.abs() * soft(y.re), point.im.abs() * soft(y.im))
                }
            };
            let error = (y * decision.conj()).im.clamp(-1.0, 1.0);
            state = self.carrier.after(state, error);
            let values = [y, state[0].into(), state[1].into(), error.into()];
            outputs.iter_mut().zip(values).for_each(|(output, value)| output.push(value));
        }
        outputs
    }

    fn derived(&self, name: &str) -> Option<Value> {
        self.carrier.gains.derived(name)
    }

    /// Some PSK to lock to.
    fn stimulate(&self, noise: &mut [Complex64], rng: &mut Rng) {
        for (x, n) in noise.iter_mut().zip(0..) {
            let point = (rng.usize(..self.order) as f64 + 0.5 * f64::from(self.order > 2))
                / self.order as f64;
            *x = Complex64::from_polar(1.2, TAU * point + 0.002 * f64::from(n)) + 0.15 * *x;
        }
    }
}

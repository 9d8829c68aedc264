//! A carrier loop that is steered by its own decisions.

use std::sync::Arc;

use clradio_runtime::feedback::{self, Handover, Pair, Ports, Real, State, Step};
use clradio_runtime::spec::{
    Declaration, Engines, Form, Method, Recipe, Settings, Spec, Stock, arg, example, params,
};
use clradio_runtime::stream::Shape;
use fastrand::Rng;
use num_complex::Complex64;

use super::carrier::{self, Carrier, Gains};
use crate::SampleType::{self, Byte, Complex};
use crate::modulation::decoder::{biases, nearest};
use crate::{Datum, Error, Item, Result, Value};

const OUTPUTS: [SampleType; 5] =
    [Byte, SampleType::Real, SampleType::Real, SampleType::Real, Complex];

params! {
    struct Params {
        /// The constellation. A point's number is its symbol.
        points: Vec<Complex64> = numbers(1, 256).settable(),
        loop_bw: f64 = carrier::loop_bw(),
        min_freq: f64 = carrier::min_freq(),
        max_freq: f64 = carrier::max_freq(),
        damping: f64 = carrier::damping(),
        gains: Vec<f64> = carrier::gains(),
        phase: f64 = carrier::phase(),
        frequency: f64 = carrier::frequency(),
        /// A change of it turns the running loop's phase by as many radians.
        rotation: f64 = between(-1e9, 1e9).or(0).settable().by_name(),
        /// The number of outputs.
        outputs: usize = count(1, OUTPUTS.len()).or(1),
        vlen: usize = vlen(),
    }
}

pub(crate) fn spec() -> Spec {
    Declaration::<Params> {
        name: "constellation_receiver",
        doc: "A byte with the number of the point nearest to x · exp(j · phase). A second-order \
              loop steers the phase by the angle to that point. Further outputs give the loop's \
              error, phase and frequency, and the turned sample. Each sample of a vector has its \
              own loop, and `phase` and `frequency` then read and set the first.",
        stock: vec![stock()],
        recipe,
        example: |rng| {
            let order = example::pick(rng, &[2, 4, 8]);
            let point = |n| Complex64::cis(std::f64::consts::TAU * f64::from(n) / f64::from(order));
            vec![
                (
                    "points",
                    Vec::from_iter((0..order).map(|n| point(n) * (1.0 + 0.2 * rng.f64()))).into(),
                ),
                ("loop_bw", (0.02 + 0.05 * rng.f64()).into()),
                ("outputs", example::pick(rng, &[1, 5, 5]).into()),
                ("vlen", example::pick(rng, &[1, 3, 9]).into()),
            ]
        },
    }
    .on(Engines::Loop)
}

fn stock() -> Stock {
    let points = arg::of(Form::Constellation, "constellation").sets("points");
    let arguments = [
        points.clone(),
        arg::real("loop_bw").starts("0.0628"),
        arg::real("fmin").sets("min_freq").starts("-0.25"),
        arg::real("fmax").sets("max_freq").starts("0.25"),
        arg::vlen().ours(),
    ];
    let turn = "Add so many radians to the phase.";
    let track = "Take one step of the loop, and keep its phase and frequency within their limits.";
    let methods = [
        Method::setter("set_constellation", points.translated(points_of)),
        Method::computing("rotate_phase", turn, ["angle"], |block, [angle]| {
            Ok(vec![("rotation", (block.real("rotation")? + angle).into())])
        }),
        Method::computing("phase_error_tracking", track, ["phase_error"], |block, [error]| {
            let carrier = Carrier {
                gains: Gains { alpha: block.real("alpha")?, beta: block.real("beta")? },
                limits: (block.real("min_freq")?, block.real("max_freq")?),
                frequency: block.real("frequency")?,
                phase: block.real("phase")?,
            };
            let [frequency, phase] = carrier.after([carrier.frequency, carrier.phase], error);
            Ok(vec![("frequency", frequency.into()), ("phase", phase.into())])
        }),
    ];
    carrier::with_methods(Stock::new("constellation_receiver_cb", arguments).methods(methods))
        .fix("outputs", OUTPUTS.len())
        .outputs_from(1)
        .follows_tag("set_constellation", "set_constellation")
        .follows_tag("rotate_phase", "rotate_phase")
        .listens("set_constellation", |stock, block, points| {
            stock.call(block, "set_constellation", std::slice::from_ref(points)).map(drop)
        })
        .listens("rotate_phase", |stock, block, angle| {
            stock.call(block, "rotate_phase", std::slice::from_ref(angle)).map(drop)
        })
}

/// A front end gives no points for a constellation that it can't describe by them.
fn points_of(constellation: &Datum) -> Result<Settings> {
    let points = constellation.numbers().filter(|points| !points.is_empty());
    let problem = "constellation_receiver_cb: that is no constellation that decides by its nearest \
                   point, or it came in a message, which only the C++ block can read";
    Ok(vec![("points", points.ok_or_else(|| Error::invalid(problem))?.into())])
}

fn recipe(params: &Params) -> Result<Arc<dyn Recipe>> {
    let Params { phase, frequency, rotation, outputs, vlen, .. } = *params;
    let gains = Gains::of(params.loop_bw, params.damping).unless(params.block, &params.gains)?;
    let carrier = Carrier { gains, limits: (params.min_freq, params.max_freq), frequency, phase };
    let (points, biases) = (params.points.clone(), biases(&params.points, 1));
    feedback::recipe(Receiver { carrier, points, biases, rotation, outputs, vlen })
}

struct Receiver {
    carrier: Carrier,
    points: Vec<Complex64>,
    biases: Vec<f64>,
    rotation: f64,
    outputs: usize,
    vlen: usize,
}

impl Receiver {
    /// The number of the point that is nearest to `y`, and that point.
    #[inline(always)]
    fn decide<R: Real>(&self, y: Pair<R>) -> (R, Pair<R>) {
        let candidate = |n: usize| {
            let point = Pair::new(R::from(self.points[n].re), R::from(self.points[n].im));
            (y.dot(point) - self.biases[n], point)
        };
        let (mut symbol, (mut most, mut nearest)) = (R::zero(), candidate(0));
        for n in 1..self.points.len() {
            let (score, point) = candidate(n);
            let is_nearer = most.below(score);
            symbol = R::pick(is_nearer, R::whole(n as i32), symbol);
            (most, nearest) =
                (R::pick(is_nearer, score, most), Pair::pick(is_nearer, point, nearest));
        }
        (symbol, nearest)
    }
}

impl Step for Receiver {
    fn shape(&self) -> Shape {
        let outputs = OUTPUTS[..self.outputs].iter().map(|kind| Item::new(*kind, self.vlen));
        Shape::of(vec![Item::new(Complex, self.vlen)], outputs.collect())
    }

    fn states(&self) -> Vec<State> {
        self.carrier.states()
    }

    #[inline(always)]
    fn step<R: Real>(&self, states: &mut [R], ports: &mut impl Ports<R>) {
        let y = ports.sample() * states[Carrier::PHASE].phasor();
        let (symbol, point) = self.decide(y);
        self.carrier.advance(R::angle(point * y.conj()), states);
        ports.give_byte(symbol);
        (1..4).for_each(|port| ports.give(port, [states[3 - port]]));
        ports.give(4, [y.re, y.im]);
    }

    fn definition(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let mut state = [self.carrier.frequency, self.carrier.phase];
        let mut outputs = vec![Vec::new(); OUTPUTS.len()];
        for x in &inputs[0] {
            let y = x * Complex64::cis(state[1]);
            let symbol = nearest(&self.points, y);
            let error = -(y * self.points[symbol].conj()).arg();
            state = self.carrier.after(state, error);
            let values =
                [(symbol as f64).into(), error.into(), state[1].into(), state[0].into(), y];
            outputs.iter_mut().zip(values).for_each(|(output, value)| output.push(value));
        }
        outputs
    }

    fn take_over(&self, previous: &Self, Handover { states, .. }: Handover<'_>) {
        for states in states.chunks_mut(self.states().len()) {
            states[Carrier::PHASE] += self.rotation - previous.rotation;
        }
    }

    fn derived(&self, name: &str) -> Option<Value> {
        self.carrier.gains.derived(name)
    }

    /// The constellation's points, with a frequency offset.
    fn stimulate(&self, noise: &mut [Complex64], rng: &mut Rng) {
        for (x, n) in noise.iter_mut().zip(0..) {
            let point = self.points[rng.usize(..self.points.len())];
            *x = point * Complex64::cis(0.002 * f64::from(n)) + 0.08 * *x;
        }
    }
}

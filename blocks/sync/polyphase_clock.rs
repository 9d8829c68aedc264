//! Harris and Rice's clock recovery, with a bank of matched filters and one of their slopes.

use std::sync::Arc;

use fastrand::Rng;
use num_complex::Complex64;

use super::carrier::{self, Gains};
use super::clock::{self, Pace};
use crate::feedback::{self, Bank, Ports, Real, State, Step};
use crate::filter::design::root_raised_cosine;
use crate::filter::pfb;
use crate::spec::{
    Declaration, Effect, Engines, Letter, Method, Recipe, Spec, Stock, arg, example, params, refuse,
};
use crate::stream::Shape;
use crate::{Result, SampleType, Value};

pub(super) const MAX_ARMS: usize = 4096;
pub(super) const MAX_TAPS: usize = 1 << 17;
/// A burst far too loud would throw the rate to its limit, from where the loop can't come back.
const LARGEST_ERROR: f64 = 2.0;

params! {
    struct Params {
        samples_per_symbol: f64 = clock::samples_per_symbol(),
        /// The matched filter, at `phases` times the input's rate.
        taps: Vec<f64> = reals(1, MAX_TAPS).settable(),
        loop_bw: f64 = carrier::loop_bw().or(0.0628),
        /// The filters in the bank.
        phases: usize = count(1, MAX_ARMS).or(32),
        /// The filter with which it starts.
        first_phase: f64 = between(0.0, MAX_ARMS as f64).or(0),
        /// How far the rate may be from 0, in filters for each step.
        max_deviation: f64 = between(0.0, f64::MAX).or(1.5).settable(),
        /// The outputs for each symbol, which are one input apart.
        outputs_per_symbol: usize = clock::outputs_per_symbol(),
        /// The damping factor. 0 means twice the number of filters.
        damping: f64 = carrier::damping().or(0),
        gains: Vec<f64> = carrier::gains(),
        /// For tags: the samples from the tag's item to the filter's newest input at some symbol.
        timing: Vec<f64> = reals(0, 1).or_none().settable(),
        outputs: usize = carrier::outputs(),
        kind: SampleType = sample_type(),
    }
}

pub(crate) fn spec() -> Spec {
    Declaration::<Params> {
        name: "polyphase_clock_sync",
        doc: "Filters, and gives a sample for each symbol, where the result times its slope is \
              zero. The input is delayed by twice the whole samples of a symbol. Further outputs \
              give the error, the rate and the filter in use.",
        stock: vec![
            stock("ccf", Letter::C, "loop_bw")
                .reads(&[("error", "error"), ("rate", "rate"), ("phase", "filter")])
                .methods([Method::doing(
                    "follow_time",
                    "Set `timing`.",
                    [arg::real("estimate")],
                    |block, [estimate]| {
                        block.set_all(vec![(
                            "timing",
                            estimate.numbers().unwrap_or_default().into(),
                        )])
                    },
                )])
                .follows_tag("time_est", "follow_time"),
            stock("fff", Letter::F, "gain"),
        ],
        recipe,
        example: |rng| {
            let (sps, phases) =
                (example::pick(rng, &[2.0, 4.0, 5.3]), example::pick(rng, &[7, 32]));
            let arms = phases as f64;
            let taps = root_raised_cosine(arms, arms * sps, 1.0, 0.5, (5.0 * sps * arms) as usize);
            vec![
                ("samples_per_symbol", sps.into()),
                ("taps", taps.unwrap_or_default().into()),
                ("loop_bw", 0.03.into()),
                ("phases", phases.into()),
                ("first_phase", (arms * rng.f64()).into()),
                ("outputs_per_symbol", rng.usize(1..=2).into()),
                ("type", example::sample_type(rng).into()),
            ]
        },
    }
    .on(Engines::Loop)
    .effect_by(|params: &Params| {
        Effect::Resamples(params.outputs_per_symbol as f64 / params.samples_per_symbol)
    })
}

fn stock(letters: &str, letter: Letter, bandwidth: &'static str) -> Stock {
    let arguments = [
        arg::real("sps").sets("samples_per_symbol").starts("4"),
        arg::real(bandwidth).sets("loop_bw").starts("0.0628"),
        arg::reals("taps").starts("firdes.root_raised_cosine(32, 128, 1, 0.35, 1408)"),
        arg::int("filter_size").sets("phases").or(32),
        arg::real("init_phase").sets("first_phase").or(0),
        arg::real("max_rate_deviation").sets("max_deviation").or(1.5),
        arg::int("osps").sets("outputs_per_symbol").or(1),
    ];
    let getters = [
        ("alpha", "alpha"),
        ("beta", "beta"),
        ("clock_rate", "rate"),
        ("damping_factor", "damping_in_use"),
        ("loop_bandwidth", "loop_bw"),
    ];
    (Stock::new(format!("pfb_clock_sync_{letters}"), arguments)
        .fix("type", letter.name)
        .reads(&getters))
    .sets(&[("set_max_rate_deviation", "m", "max_deviation")])
    .methods(carrier::gain_setters())
    .methods([Method::setter("update_taps", arg::reals("taps"))])
    .methods(pfb::views("", "taps").into_iter().chain(pfb::views("diff_", "slopes")))
    .fix("outputs", 4)
    .outputs_from(1)
}

/// Central differences, whose magnitudes sum to the number of filters.
fn slopes(taps: &[f64], arms: usize) -> Vec<f64> {
    let inner = taps.windows(3).map(|three| three[2] - three[0]);
    let all: Vec<_> = [0.0].into_iter().chain(inner).chain([0.0]).take(taps.len()).collect();
    let sum: f64 = all.iter().map(|slope| slope.abs()).sum();
    all.iter().map(|slope| if sum > 0.0 { slope * arms as f64 / sum } else { 0.0 }).collect()
}

/// A filter, and then its slope.
pub(super) fn matched_bank(kind: SampleType, taps: &[f64], arms: usize) -> Bank {
    Bank::of(kind, arms, &[taps, &slopes(taps, arms)])
}

struct Sync {
    kind: SampleType,
    outputs: usize,
    period: f64,
    per_symbol: usize,
    gains: Gains,
    damping: f64,
    max_deviation: f64,
    /// The time of the first symbol, and the parameter that has given it, if that is a setter's.
    first: f64,
    timed_by: Option<&'static str>,
    tag_lag: f64,
    slopes: Vec<f64>,
    pace: Pace,
    bank: Bank,
}

fn recipe(params: &Params) -> Result<Arc<dyn Recipe>> {
    let Params {
        samples_per_symbol: period,
        outputs_per_symbol: per_symbol,
        max_deviation,
        phases,
        kind,
        outputs,
        ..
    } = *params;
    if per_symbol as f64 > period {
        return Err(refuse!(
            params.outputs_per_symbol,
            "must be at most the {period} inputs of a symbol"
        ));
    }
    let damping = if params.damping > 0.0 { params.damping } else { 2.0 * phases as f64 };
    let (lag, delay) = (2.0 * period.floor(), (params.taps.len() - 1) as f64 / 2.0 / phases as f64);
    let tag_lag = clock::tag_lag(lag + delay, period / per_symbol as f64);
    let timed = params.timing.first().map(|offset| (offset + lag - tag_lag).rem_euclid(period));
    feedback::recipe(Sync {
        kind,
        outputs,
        period,
        per_symbol,
        gains: Gains::of(params.loop_bw, damping).unless(params.block, &params.gains)?,
        damping,
        max_deviation,
        first: timed.unwrap_or(params.first_phase / phases as f64),
        timed_by: timed.map(|_| "timing"),
        tag_lag,
        slopes: slopes(&params.taps, phases),
        pace: Pace::new((period - (per_symbol - 1) as f64) / 2.0),
        bank: matched_bank(kind, &params.taps, phases),
    })
}

impl Sync {
    fn lag(&self) -> f64 {
        2.0 * self.period.floor()
    }
}

impl Step for Sync {
    const IS_PACED: bool = true;

    fn shape(&self) -> Shape {
        let shape = self.pace.shape(self.kind, self.outputs, self.bank.taps + self.lag() as usize);
        shape.with_tag_lag(self.tag_lag)
    }

    /// The fraction of an input, and the outputs since a symbol, come first.
    fn states(&self) -> Vec<State> {
        let named = [("rate", 0.0), ("error", 0.0), ("filter", self.first * self.bank.arms as f64)];
        let own = [self.first.fract(), 0.0].map(|first| State::set_by(self.timed_by, first));
        [&own[..], &named.map(|(name, first)| State::named(name, first))].concat()
    }

    fn wait(&self) -> State {
        State::set_by(self.timed_by, self.first.floor())
    }

    /// The loop takes one step for each whole input of a symbol, all after the symbol's last output.
    #[inline(always)]
    fn step<R: Real>(&self, states: &mut [R], ports: &mut impl Ports<R>) {
        let (back, count, rate) =
            (R::from(self.lag()) - states[0], states[1] + R::whole(1), states[2]);
        let (y, steps, arms) =
            (ports.filtered(0, back), self.period.floor(), self.bank.arms as f64);
        states[4] = states[0] * arms + rate;
        ports.give_as(self.kind, y);
        [3, 2, 4].into_iter().zip(1..).for_each(|(state, port)| ports.give(port, [states[state]]));
        let detect = || {
            (y.dot(ports.filtered(1, back)) * (self.kind.floats() as f64).recip())
                .finite_or(R::zero())
                .within(LARGEST_ERROR)
        };
        let (error, goes_on) = (
            R::when(!states[1].is_positive(), detect, states[3]),
            count.below(self.per_symbol as f64),
        );
        let weight = steps * (self.gains.alpha + self.gains.beta * (steps + 1.0) / 2.0);
        let shift = ((rate * (steps + self.per_symbol as f64) + error * weight) * arms.recip())
            .within(self.period);
        let rest = R::from(self.period - (self.per_symbol - 1) as f64) + shift;
        states[0] = self.pace.advance(states[0], R::pick(goes_on, R::whole(1), rest), ports);
        states[1] = R::pick(goes_on, count, R::zero());
        states[2] = R::pick(
            goes_on,
            rate,
            (rate + error * (steps * self.gains.beta)).within(self.max_deviation),
        );
        states[3] = error;
    }

    fn definition(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let (x, arms, mut rows) = (&inputs[0], self.bank.arms as f64, Vec::new());
        let (mut time, mut rate, mut error) = (self.first, 0.0, 0.0);
        while time < x.len() as f64 {
            let at =
                |filter: usize, k: usize| self.bank.at(filter, x, time + k as f64 - self.lag());
            let next = (at(0, 0) * at(1, 0).conj()).re / self.kind.floats() as f64;
            let next = next.clamp(-LARGEST_ERROR, LARGEST_ERROR);
            for k in (0..self.per_symbol).filter(|k| time + (*k as f64) < x.len() as f64) {
                rows.push([
                    at(0, k),
                    error.into(),
                    rate.into(),
                    (time.fract() * arms + rate).into(),
                ]);
                error = next;
            }
            let mut shift = rate * self.per_symbol as f64;
            for _ in 0..self.period as usize {
                rate += self.gains.beta * error;
                shift += rate + self.gains.alpha * error;
            }
            rate = rate.clamp(-self.max_deviation, self.max_deviation);
            time += self.period + shift / arms;
        }
        clock::columns(&rows)
    }

    fn bank(&self) -> &Bank {
        &self.bank
    }

    fn derived(&self, name: &str) -> Option<Value> {
        match name {
            "slopes" => Some(self.slopes[..].into()),
            "damping_in_use" => Some(self.damping.into()),
            _ => self.gains.derived(name),
        }
    }

    fn stimulate(&self, noise: &mut [Complex64], rng: &mut Rng) {
        clock::symbols(noise, self.period, rng);
    }
}

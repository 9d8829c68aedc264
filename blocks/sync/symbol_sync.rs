//! Symbol synchronization with a choice of detectors.

use std::f64::consts::FRAC_1_SQRT_2;
use std::sync::Arc;

use fastrand::Rng;
use num_complex::Complex64;

use super::carrier::{self, Gains};
use super::clock::{self, Pace};
use super::detector::{self, Detector, Signal, Symbol};
use super::polyphase_clock::{MAX_ARMS, MAX_TAPS, matched_bank};
use crate::feedback::{self, Bank, Pair, Ports, Real, State, Step};
use crate::filter::mmse;
use crate::modulation::decoder::nearest;
use crate::spec::{
    Declaration, Effect, Engines, Form, Letter, Method, Recipe, Spec, Stock, arg, example, params,
    refuse,
};
use crate::stream::Shape;
use crate::{Datum, Error, Result, SampleType, Value};

params! {
    struct Params {
        samples_per_symbol: f64 = clock::samples_per_symbol().settable(),
        /// The timing error detector.
        detector: &'static str = choice(detector::NAMES).or("gardner"),
        /// The loop's natural frequency, in radians per symbol.
        loop_bw: f64 = between(0.0, f64::MAX).or(0.045).settable(),
        damping: f64 = carrier::damping().or(1),
        /// The detector's slope at no error.
        detector_gain: f64 = positive().or(1).settable(),
        gains: Vec<f64> = carrier::gains(),
        /// How far the mean period may be from the expected one, in samples.
        max_deviation: f64 = between(0.0, f64::MAX).or(1.5),
        outputs_per_symbol: usize = clock::outputs_per_symbol(),
        /// The constellation, which the first three detectors need.
        points: Vec<Complex64> = numbers(0, 256).or_none(),
        /// A matched filter at `phases` times the input's rate. With none, it only interpolates.
        taps: Vec<f64> = reals(0, MAX_TAPS).or_none(),
        /// The filters in that one's bank.
        phases: usize = count(1, MAX_ARMS).or(128),
        /// For tags: the samples from the tag's item to a symbol, from −1 to 1, and optionally the period.
        timing: Vec<f64> = reals(0, 2).or_none().settable(),
        outputs: usize = carrier::outputs(),
        kind: SampleType = sample_type(),
    }
}

pub(crate) fn spec() -> Spec {
    Declaration::<Params> {
        name: "symbol_sync",
        doc: "Gives samples at the times of the symbols, by a timing error detector and a \
              second-order loop. Further outputs give the error, the period, and the mean \
              period.",
        stock: Letter::BOTH.map(stock).into(),
        recipe,
        example: |rng| {
            let (kind, level) = (example::sample_type(rng), FRAC_1_SQRT_2);
            let points = [(1.0, 1.0), (-1.0, 1.0), (-1.0, -1.0), (1.0, -1.0)]
                .map(|(re, im)| level * Complex64::new(re, im));
            let points =
                if kind == "real" { vec![level.into(), (-level).into()] } else { points.into() };
            vec![
                ("samples_per_symbol", example::pick(rng, &[2.0, 4.0, 5.3]).into()),
                ("detector", example::pick(rng, detector::NAMES).into()),
                ("loop_bw", 0.03.into()),
                ("outputs_per_symbol", rng.usize(1..=2).into()),
                ("points", points.into()),
                ("outputs", example::pick(rng, &[1, 4]).into()),
                ("type", kind.into()),
            ]
        },
    }
    .on(Engines::Loop)
    .effect_by(|params: &Params| {
        Effect::Resamples(params.outputs_per_symbol as f64 / params.samples_per_symbol)
    })
}

fn stock(letter: Letter) -> Stock {
    let detector = arg::of(Form::Detector, "detector_type").sets("detector").translated(|number| {
        let place = detector::NUMBERS.iter().position(|known| Some(*known) == number.integer());
        let name = place.map_or_else(|| number.to_string(), |place| detector::NAMES[place].into());
        Ok(vec![("detector", name.into())])
    });
    let interpolator = arg::of(Form::Interpolator, "interp_type").or(0);
    let arguments = [
        detector,
        arg::real("sps").sets("samples_per_symbol").starts("4"),
        arg::real("loop_bw").starts("0.045"),
        arg::real("damping_factor").sets("damping").or(1.0),
        arg::real("ted_gain").sets("detector_gain").or(1.0),
        arg::real("max_deviation").or(1.5),
        arg::int("osps").sets("outputs_per_symbol").or(1),
        arg::of(Form::Constellation, "slicer").sets("points").or(Datum::Nothing),
        interpolator.documented("Only with `IR_PFB_MF` do the taps count."),
        arg::int("n_filters").sets("phases").or(128),
        arg::reals("taps").or_empty(),
    ];
    let retime = |name, doc, form| {
        Method::doing(name, doc, [arg::of(form, "estimate")], |block, [estimate]| {
            block.set_all(vec![("timing", estimate.numbers().unwrap_or_default().into())])
        })
    };
    let mut setters = Vec::from(carrier::gain_setters());
    setters.retain(|method| method.name != "update_gains");
    setters.extend([
        Method::adjusting(
            "set_sps",
            "Start again from this period.",
            [arguments[1].clone()],
            |_, settings| {
                let period =
                    settings.first().and_then(|(_, value)| Datum::from(value.clone()).real());
                Ok([settings, vec![("timing", [0.0, period.unwrap_or(1.0)].into())]].concat())
            },
        ),
        Method::adjusting(
            "set_ted_gain",
            "Change the detector's gain, and with it α and β.",
            [arguments[4].clone()],
            |_, settings| Ok([settings, vec![("gains", [0.0; 0].into())]].concat()),
        ),
        retime(
            "follow_time",
            "Put a symbol so far from the item of the tag that is being obeyed.",
            Form::Real,
        ),
        retime("follow_clock", "The same, and then set the period.", Form::Reals),
    ]);
    let getters = [
        ("alpha", "alpha"),
        ("beta", "beta"),
        ("damping_factor", "damping"),
        ("loop_bandwidth", "loop_bw"),
        ("sps", "samples_per_symbol"),
        ("ted_gain", "detector_gain"),
    ];
    (letter.stock("symbol_sync_", arguments).reads(&getters).methods(setters))
        .keyword("set_loop_bandwidth", "omega_n_norm")
        .keyword("set_damping_factor", "zeta")
        .follows_tag("time_est", "follow_time")
        .follows_tag("clock_est", "follow_clock")
        .fix("outputs", 4)
        .outputs_from(1)
        .adjusted(|name, settings| {
            let kind = settings.extract_if(.., |(name, _)| *name == "interp_type").last();
            let has_taps = !settings.contains(&("taps", Value::List(Vec::new())));
            match kind.and_then(|(_, kind)| Datum::from(kind).integer()) {
                Some(0 | 1) => settings.retain(|(name, _)| *name != "taps"),
                Some(2) if has_taps => {}
                _ => {
                    let known = "IR_MMSE_8TAP, IR_PFB_NO_MF, or with taps IR_PFB_MF";
                    return Err(Error::invalid(format!("{name}: interp_type must be {known}")));
                }
            }
            Ok(())
        })
}

struct Sync {
    kind: SampleType,
    outputs: usize,
    detector: Detector,
    points: Vec<Complex64>,
    gains: Gains,
    /// The first mean period, and its least and most.
    periods: [f64; 3],
    per_symbol: usize,
    /// The inputs by which the loop is behind, so that it can look ahead.
    lag: f64,
    tag_lag: f64,
    /// That of the first symbol's newest input, and whether `timing` has given it and the period.
    first: f64,
    timing: usize,
    pace: Pace,
    bank: Bank,
}

fn recipe(params: &Params) -> Result<Arc<dyn Recipe>> {
    let Params {
        samples_per_symbol: expected, outputs_per_symbol: per_symbol, kind, outputs, ..
    } = *params;
    let (detector, points) = (Detector::named(params.detector), params.points.clone());
    if detector.decides() && points.is_empty() {
        return Err(refuse!(params.points, "are needed for the detector {}", params.detector));
    }
    let (bank, delay) = match params.taps.len() {
        0 => (mmse::bank(kind), mmse::DELAY as f64),
        length => (
            matched_bank(kind, &params.taps, params.phases),
            (length - 1) as f64 / 2.0 / params.phases as f64,
        ),
    };
    // The poles of the analogue loop, moved to the symbol rate.
    let (bandwidth, damping) = (params.loop_bw, params.damping);
    let swing = bandwidth * Complex64::from(damping * damping - 1.0).sqrt();
    let [upper, lower] = [swing, -swing].map(|swing| (swing - damping * bandwidth).exp());
    let [alpha, beta] = [1.0 - upper * lower, (1.0 - upper) * (1.0 - lower)]
        .map(|gain| gain.re / params.detector_gain);
    let deviation = params.max_deviation.min(expected / 2.0);
    let (least, most) = (expected - deviation, expected + deviation);
    let lag = if detector == Detector::EarlyLate { expected.ceil() } else { 0.0 };
    let tag_lag = clock::tag_lag(delay + lag, expected / per_symbol as f64);
    let (first, period) = match params.timing[..] {
        [] => ((bank.taps - 1) as f64 + expected.fract() + lag, expected),
        [offset, ref period @ ..] if offset.abs() <= 1.0 => {
            ((delay + lag - tag_lag + offset).max(0.0), *period.first().unwrap_or(&expected))
        }
        _ => return Err(refuse!(params.timing, "must start with a number from -1 to 1")),
    };
    feedback::recipe(Sync {
        kind,
        outputs,
        detector,
        points,
        gains: Gains { alpha, beta }.unless(params.block, &params.gains)?,
        periods: [period.clamp(least, most), least, most],
        per_symbol,
        lag,
        tag_lag,
        first,
        timing: params.timing.len(),
        pace: Pace::new(expected / 2.0 / per_symbol as f64),
        bank,
    })
}

impl Sync {
    /// That of one symbol, whatever its error.
    fn period_limits(&self) -> [f64; 2] {
        let expected = (self.periods[1] + self.periods[2]) / 2.0;
        [expected / 2.0, 2.0 * expected]
    }
}

struct Around<'a, R, P> {
    block: &'a Sync,
    ports: &'a P,
    back: R,
    period: R,
}

impl<R: Real, P: Ports<R>> Signal<R> for Around<'_, R, P> {
    #[inline(always)]
    fn at(&self, back: f64) -> Pair<R> {
        self.ports.filtered(0, self.back + self.period.times(back))
    }

    #[inline(always)]
    fn slope(&self) -> Pair<R> {
        self.ports.filtered(1, self.back)
    }

    #[inline(always)]
    fn decide(&self, y: Pair<R>) -> Pair<R> {
        let each = |point: &Complex64| Pair::new(R::from(point.re), R::from(point.im));
        let (first, rest) = (each(&self.block.points[0]), self.block.points[1..].iter().map(each));
        let best = rest.fold(first, |best, point| {
            Pair::pick((y - point).power().below((y - best).power()), point, best)
        });
        if self.block.kind.is_complex() { best } else { Pair::new(best.re, R::zero()) }
    }
}

impl Step for Sync {
    const IS_PACED: bool = true;

    fn shape(&self) -> Shape {
        let history = self.bank.taps + (self.lag + 0.75 * self.period_limits()[1]).ceil() as usize;
        self.pace.shape(self.kind, self.outputs, history).with_tag_lag(self.tag_lag)
    }

    /// The fraction of an input, the outputs since a symbol, the mean and the latest period, the
    /// error, and the detector's.
    fn states(&self) -> Vec<State> {
        let by = |count: usize| (self.timing >= count).then_some("timing");
        let own = [
            (by(1), self.first.fract()),
            (by(1), 0.0),
            (by(2), self.periods[0]),
            (by(2), self.periods[0]),
        ];
        [
            &own.map(|(param, first)| State::set_by(param, first))[..],
            &[State::ZERO; 1 + Detector::STATES],
        ]
        .concat()
    }

    fn wait(&self) -> State {
        State::set_by((self.timing > 0).then_some("timing"), self.first.floor())
    }

    #[inline(always)]
    fn step<R: Real>(&self, states: &mut [R], ports: &mut impl Ports<R>) {
        let (back, is_symbol) = (R::from(self.lag) - states[0], !states[1].is_positive());
        let (y, signal) =
            (ports.filtered(0, back), Around { block: self, ports, back, period: states[3] });
        let mut next: [R; 3 + Detector::STATES] = std::array::from_fn(|n| states[2 + n]);
        let error = self
            .detector
            .error(y, self.kind.is_complex(), &signal, &mut next[3..])
            .finite_or(R::zero());
        let mean = (states[2] + error * self.gains.beta)
            .at_least(self.periods[1])
            .at_most(self.periods[2]);
        let [least, most] = self.period_limits();
        next[..3].copy_from_slice(&[
            mean,
            (mean + error * self.gains.alpha).at_least(least).at_most(most),
            error,
        ]);
        for (n, next) in next.into_iter().enumerate() {
            states[2 + n] = R::pick(is_symbol, next, states[2 + n]);
        }
        let count = states[1] + R::whole(1);
        states[1] = R::pick(count.below(self.per_symbol as f64), count, R::zero());
        ports.give_as(self.kind, y);
        (1..4).for_each(|port| ports.give(port, [states[5 - port]]));
        states[0] =
            self.pace.advance(states[0], states[3].times((self.per_symbol as f64).recip()), ports);
    }

    fn definition(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let (x, [least, most], mut rows) = (&inputs[0], self.period_limits(), Vec::new());
        let (mut time, mut mean, mut period) =
            (self.first - self.lag, self.periods[0], self.periods[0]);
        let mut symbols = vec![Symbol::default(); 2];
        while time + self.lag < x.len() as f64 {
            let quarters =
                [0.0, 0.25, 0.5, 0.75].map(|back| self.bank.at(0, x, time - back * period));
            let point =
                self.points.get(nearest(&self.points, quarters[0])).copied().unwrap_or_default();
            let decision = if self.kind.is_complex() { point } else { point.re.into() };
            let (late, slope) = (self.bank.at(0, x, time + period / 2.0), self.bank.at(1, x, time));
            symbols.push(Symbol { quarters, late, slope, decision });
            let error = self.detector.definition(
                [1, 2, 3].map(|back| &symbols[symbols.len() - back]),
                self.kind.is_complex(),
            );
            mean = (mean + self.gains.beta * error).clamp(self.periods[1], self.periods[2]);
            period = (mean + self.gains.alpha * error).clamp(least, most);
            let times =
                (0..self.per_symbol).map(|k| time + period * k as f64 / self.per_symbol as f64);
            let due = times.filter(|time| time + self.lag < x.len() as f64);
            rows.extend(
                due.map(|time| {
                    [self.bank.at(0, x, time), error.into(), period.into(), mean.into()]
                }),
            );
            time += period;
        }
        clock::columns(&rows)
    }

    fn bank(&self) -> &Bank {
        &self.bank
    }

    fn derived(&self, name: &str) -> Option<Value> {
        self.gains.derived(name)
    }

    fn stimulate(&self, noise: &mut [Complex64], rng: &mut Rng) {
        clock::symbols(noise, self.periods[0], rng);
        if matches!(self.detector, Detector::Msk | Detector::Gmsk) {
            // They lock only to a constant envelope, so a short burst must do.
            noise.iter_mut().skip(200).for_each(|x| *x = Complex64::ZERO);
        }
    }
}

//! Symbol synchronization with a choice of detectors.

use std::f64::consts::FRAC_1_SQRT_2;
use std::sync::Arc;

use clradio_runtime::feedback::{self, Bank, Between, Handover, Pair, Ports, Real, State, Step};
use clradio_runtime::spec::{
    Declaration, Effect, Engines, Form, Letter, Method, Recipe, Spec, Stock, arg, example, params,
    refuse,
};
use clradio_runtime::stream::{Placing, Shape};
use fastrand::Rng;
use num_complex::Complex64;
use num_integer::Integer;

use super::carrier::{self, Gains};
use super::clock::{self, Pace};
use super::detector::{self, Detector, Signal, Symbol};
use super::polyphase_clock::{MAX_ARMS, MAX_TAPS, matched_bank};
use crate::filter::mmse;
use crate::modulation::decoder::nearest;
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
        /// The mean period in samples, as the loop has it. 0 starts the loop again at the expected one.
        period: f64 = between(0.0, f64::MAX).or(0).settable().by_name(),
        like_gnuradio: bool = feedback::like_gnuradio(
            "Whether it acts as GNU Radio's block: each time is rounded to one of `phases` \
             filters, the periods are float32, and `timing` moves the clock exactly as a tag does there.",
        ),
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
        Method::action(name, doc, [arg::of(form, "estimate")], |block, [estimate]| {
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
            |_, settings| Ok([settings, vec![("period", 0.into())]].concat()),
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
        .fix("like_gnuradio", true)
        .fix("outputs", 4)
        .outputs_from(1)
        .adjusted(|name, settings| {
            let kind = settings.extract_if(.., |(name, _)| *name == "interp_type").last();
            let has_taps = !settings.contains(&("taps", Value::List(Vec::new())));
            match kind.and_then(|(_, kind)| Datum::from(kind).integer()) {
                Some(0) => settings.retain(|(name, _)| !["taps", "phases"].contains(name)),
                Some(1) => settings.retain(|(name, _)| *name != "taps"),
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
    expected: f64,
    /// The first mean period, and its least and most.
    periods: [f64; 3],
    /// Whether the parameter `period` asks for a new start.
    restarts: bool,
    per_symbol: usize,
    /// The inputs by which the loop is behind, so that it can look ahead for samples and for tags.
    lag: f64,
    /// The inputs from a filter's centre to its newest sample.
    centre: f64,
    /// In inputs from a tag's item, the time of a symbol's newest input. And then the period.
    estimate: Option<[f64; 2]>,
    like_gnuradio: bool,
    pace: Pace,
    bank: Bank,
}

// The states, after the two of `Pace`.
/// The outputs since a symbol.
const COUNT: usize = 2;
/// Whether the detector has had a symbol since the start or since an estimate.
const BEGUN: usize = 3;
const MEAN: usize = 4;
const PERIOD: usize = 5;
const ERROR: usize = 6;
const DETECTOR: usize = 7;
/// Two estimates that wait: a time from the next step's input, and a period, which is 0 for none.
const ESTIMATES: usize = DETECTOR + Detector::STATES;

fn recipe(params: &Params) -> Result<Arc<dyn Recipe>> {
    let Params {
        samples_per_symbol: expected, outputs_per_symbol: per_symbol, kind, outputs, ..
    } = *params;
    let (detector, points) = (Detector::named(params.detector), params.points.clone());
    if detector.decides() && points.is_empty() {
        return Err(refuse!(params.points, "are needed for the detector {}", params.detector));
    }
    let like_gnuradio = params.like_gnuradio;
    let bank = match (params.taps.is_empty(), like_gnuradio) {
        (true, true) => mmse::bank(kind, params.phases.next_power_of_two().min(mmse::ARMS)),
        (true, false) => mmse::bank(kind, mmse::ARMS),
        (false, _) => matched_bank(kind, &params.taps, params.phases),
    };
    let bank = bank.taking(if like_gnuradio { Between::Nearest } else { Between::Interpolate });
    let centre = match params.taps.len() {
        length if length > 0 && !like_gnuradio => (length - 1) as f64 / 2.0 / params.phases as f64,
        _ => (bank.taps / 2) as f64,
    };
    let round = |value| clock::rounded(like_gnuradio, value);
    let (expected, deviation) = (round(expected), round(params.max_deviation));
    let least = round(expected - deviation).max(expected / 8.0);
    let most = round(expected + deviation).min(clock::LARGEST_JUMP * expected);
    let for_samples = if detector == Detector::EarlyLate { expected.ceil() } else { 0.0 };
    // Stock moves its clock from the last step that lies two inputs before the estimate.
    let for_tags = (1.5 * most.min(2.0 * expected) / per_symbol as f64 + 3.0 - centre).ceil();
    let estimate = match params.timing[..] {
        [] => None,
        [offset, ref period @ ..] if offset.abs() <= 1.0 && period.iter().all(|it| *it > 0.0) => {
            Some([offset + centre, *period.first().unwrap_or(&expected)])
        }
        _ => {
            return Err(refuse!(
                params.timing,
                "must be a number from -1 to 1, and then any period"
            ));
        }
    };
    feedback::recipe(Sync {
        kind,
        outputs,
        detector,
        points,
        gains: gains(params).unless(params.block, &params.gains)?,
        expected,
        periods: [if params.period > 0.0 { params.period } else { expected }, least, most],
        restarts: params.period == 0.0,
        per_symbol,
        lag: for_samples.max(if like_gnuradio { for_tags } else { 0.0 }),
        centre,
        estimate,
        like_gnuradio,
        pace: Pace::new(least.min(expected / 2.0) / per_symbol as f64, expected),
        bank,
    })
}

/// The poles of the analogue loop, moved to the symbol rate.
fn gains(params: &Params) -> Gains {
    let (decay, damping) = (params.damping * params.loop_bw, params.damping);
    let swing = params.loop_bw * Complex64::from(damping * damping - 1.0).sqrt();
    let [upper, lower] = [swing, -swing].map(|swing| (swing - decay).exp());
    let exact = [1.0 - upper * lower, (1.0 - upper) * (1.0 - lower)];

    // The textbook's form of the same gains. In float32 its difference leaves β only a few digits.
    let (decay, scale) =
        (damping as f32 * params.loop_bw as f32, 2.0 / params.detector_gain as f32);
    let (radius, sinh) = ((-decay).exp(), decay.sinh());
    let cosine = (swing.re as f32).cosh() * (swing.im as f32).cos();
    let stock = [scale * radius * sinh, scale * (1.0 - radius * (sinh + cosine))];
    let [alpha, beta] = match params.like_gnuradio && stock.iter().all(|gain| gain.is_finite()) {
        true => stock.map(f64::from),
        false => exact.map(|gain| gain.re / params.detector_gain),
    };
    Gains { alpha, beta }
}

impl Sync {
    /// The time of the first symbol's newest input.
    fn first(&self) -> f64 {
        self.estimate
            .map_or((self.bank.taps - 1) as f64 + self.expected.fract(), |[time, _]| time.max(0.0))
    }

    #[inline(always)]
    fn corrected<R: Real>(&self, period: R, change: R) -> R {
        clock::rounded(self.like_gnuradio, period + change.finite_or(R::zero()))
    }

    /// Those that stock makes for each symbol.
    fn interpolations(&self) -> usize {
        self.per_symbol.lcm(&self.detector.inputs_per_symbol())
    }

    /// Takes the next estimate if it is due before the step ends. Returns the step, and whether the
    /// jump starts from the output at `time`.
    ///
    /// Stock interpolates at even steps, for the detector and for the outputs. From the last of those that
    /// lies two inputs before an estimate it jumps to the estimate, but is off by what that step would
    /// have added to the fraction of an input.
    #[inline(always)]
    fn follow_estimate<R: Real>(&self, states: &mut [R], time: R, step: R) -> (R, R::Flag) {
        let waits = |states: &[R]| states[ESTIMATES + 1].is_positive();
        let pop = |states: &mut [R], flag| {
            for n in ESTIMATES..ESTIMATES + 2 {
                states[n] = R::pick(flag, states[n + 2], states[n]);
                states[n + 2] = R::pick(flag, R::zero(), states[n + 2]);
            }
        };
        let last_start = |states: &[R]| states[ESTIMATES].floor() - R::whole(2);
        let is_stale =
            waits(states) & !states[BEGUN].is_positive() & last_start(states).below(time.floor());
        pop(states, is_stale);
        let is_due = waits(states) & last_start(states).below((time + step).floor());
        let tick = states[PERIOD].times((self.interpolations() as f64).recip());
        let ticks = || {
            (-((time - last_start(states) - R::whole(1)) / tick).floor() - R::whole(1))
                .at_least(R::zero())
        };
        let ticks = R::when(is_due, ticks, R::zero());
        let from = time + tick.times(ticks);
        let slip =
            || ((from + tick).floor() - from.floor() - tick).times(f64::from(self.like_gnuradio));
        let to = R::when(is_due, || states[ESTIMATES] + slip(), time);
        states[MEAN] = R::pick(is_due, states[ESTIMATES + 1], states[MEAN]);
        states[PERIOD] = R::pick(is_due, to - from, states[PERIOD]);
        states[BEGUN] = R::of(!is_due);
        for n in [COUNT].into_iter().chain(ERROR..ESTIMATES) {
            states[n] = R::pick(is_due, R::zero(), states[n]);
        }
        pop(states, is_due);
        (R::pick(is_due, to - time, step), is_due & !ticks.is_positive())
    }
}

struct Around<'a, R: Real, P> {
    block: &'a Sync,
    ports: &'a P,
    back: R,
    period: R,
    /// Otherwise the detector has zeros for all earlier samples.
    has_begun: R::Flag,
}

impl<R: Real, P: Ports<R>> Signal<R> for Around<'_, R, P> {
    #[inline(always)]
    fn at(&self, back: f64) -> Pair<R> {
        let y = self.ports.filtered(0, self.back + self.period.times(back));
        if back > 0.0 { y.or_zero(self.has_begun) } else { y }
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
        let history = self.bank.taps as f64 + self.lag + 0.75 * clock::LARGEST_JUMP * self.expected;
        self.pace.shape(self.kind, self.outputs, history, Placing::default())
    }

    fn states(&self) -> Vec<State> {
        let mut states = vec![State::ZERO; ESTIMATES + 4];
        let period =
            self.estimate.filter(|_| self.restarts).map_or(self.periods[0], |[_, period]| period);
        states[0] = State::of(self.first().fract());
        states[MEAN] = State::named("period", period);
        states[PERIOD] = State::of(period);
        states
    }

    fn wait(&self) -> usize {
        (self.first() + self.lag) as usize
    }

    fn take_over(&self, previous: &Self, mut handover: Handover<'_>) {
        let (is_set, states) = (|name| handover.set.contains(&name), &mut *handover.states);
        if let Some([time, period]) = self.estimate.filter(|_| is_set("timing")) {
            // A third estimate takes the place of the oldest.
            if states[ESTIMATES + 3] > 0.0 {
                states.copy_within(ESTIMATES + 2.., ESTIMATES);
            }
            let place = ESTIMATES + 2 * usize::from(states[ESTIMATES + 1] > 0.0);
            states[place..][..2].copy_from_slice(&[time - *handover.wait as f64, period]);
        }
        if self.expected != previous.expected || (is_set("period") && self.restarts) {
            states[COUNT..].fill(0.0);
            states[MEAN..=PERIOD].fill(self.expected);
            let fraction = Pace::time(states).rem_euclid(1.0);
            self.pace
                .shift(&mut handover, self.lag - previous.lag + self.expected.fract() - fraction);
        }
    }

    #[inline(always)]
    fn step<R: Real>(&self, states: &mut [R], ports: &mut impl Ports<R>) {
        let (time, is_symbol) = (Pace::time(states) - self.lag, !states[COUNT].is_positive());
        let (y, has_begun) = (ports.filtered(0, -time), states[BEGUN].is_positive());
        let signal = Around { block: self, ports, back: -time, period: states[PERIOD], has_begun };
        let mut next: [R; 3 + Detector::STATES] = std::array::from_fn(|n| states[MEAN + n]);
        let error = self
            .detector
            .error(y, self.kind.is_complex(), &signal, &mut next[3..])
            .finite_or(R::zero());
        let mean = self
            .corrected(states[MEAN], error * self.gains.beta)
            .at_least(self.periods[1])
            .at_most(self.periods[2]);
        let period = self.corrected(mean, error * self.gains.alpha);
        let period = R::pick(period.is_positive(), period, mean);
        next[..3].copy_from_slice(&[
            mean,
            period.at_most(clock::LARGEST_JUMP * self.expected),
            error,
        ]);
        for (n, next) in next.into_iter().enumerate() {
            states[MEAN + n] = R::pick(is_symbol, next, states[MEAN + n]);
        }
        let count = states[COUNT] + R::whole(1);
        states[COUNT] = R::pick(count.below(self.per_symbol as f64), count, R::zero());
        ports.give_as(self.kind, y);
        (1..4).for_each(|port| ports.give(port, [states[ERROR + 1 - port]]));

        let usual = states[PERIOD].times((self.per_symbol as f64).recip());
        let (step, jumps) = self.follow_estimate(states, time, usual);
        // Stock rounds the time halfway to the next output, and takes its filter to be an input shorter.
        let delay = self.centre - if self.like_gnuradio { 1.5 } else { 0.0 };
        let mut reach = (time + R::pick(jumps, step, usual).times(0.5) - delay).floor();
        // If it interpolates between its outputs, it leaves out the output from which it jumps.
        if self.like_gnuradio && self.interpolations() > self.per_symbol {
            ports.keep(!jumps);
            reach = R::pick(jumps, R::whole(-1 << 30), reach);
        }
        ports.reach(reach);
        let passed = self.pace.advance(states, step, ports);
        for n in [ESTIMATES, ESTIMATES + 2] {
            states[n] = R::when(states[n + 1].is_positive(), || states[n] - passed, R::zero());
        }
    }

    fn definition(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let (x, mut rows) = (&inputs[0], Vec::new());
        let (mut time, mut mean, mut period) = (self.first(), self.periods[0], self.periods[0]);
        let mut symbols = vec![Symbol::default(); 2];
        while time + self.lag < x.len() as f64 {
            let mut quarters =
                [0.0, 0.25, 0.5, 0.75].map(|back| self.bank.at(0, x, time - back * period));
            if rows.is_empty() {
                quarters[1..].fill(Complex64::ZERO);
            }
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
            period = Some(mean + self.gains.alpha * error).filter(|it| *it > 0.0).unwrap_or(mean);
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

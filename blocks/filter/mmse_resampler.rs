//! Resampling by interpolation alone.

use std::sync::Arc;

use clradio_runtime::feedback::{self, Bank, Between, Ports, Real, State, Step};
use clradio_runtime::spec::{
    Declaration, Effect, GrcPorts, Letter, Recipe, Spec, Stock, arg, example, params, refuse,
};
use clradio_runtime::stream::{Placing, Rate, Shape};
use num_complex::Complex64;

use super::convolution::Convolution;
use super::mmse;
use super::polyphase::Polyphase;
use crate::sync::clock::{LONGEST_SYMBOL, Pace, SHORTEST_STEP, TIE};
use crate::{Item, Result, SampleType};

/// The ticks between two of the filter's taps.
const TICKS: u64 = 1 << 30;

params! {
    struct Params {
        /// Inputs for each output.
        ratio: f64 = between(1e-5, LONGEST_SYMBOL).settable(),
        /// Where between two inputs the next output lies.
        phase: f64 = between(0.0, 1.0).or(0).settable(),
        /// With 2, the second one gives the ratio, from 1/64 up.
        inputs: usize = count(1, 2).or(1),
        /// Whether to round as GNU Radio does: `ratio` and `phase` to float32, and each output's
        /// time to 1/128 of an input.
        rounded: bool = flag().or(false).by_name(),
        kind: SampleType = sample_type(),
        vlen: usize = vlen(),
    }
}

pub(crate) fn spec() -> Spec {
    Declaration::<Params> {
        name: "mmse_resampler",
        doc: "y[m] = x(3 + phase + m · ratio), by the best filter of eight taps for a signal \
              within a quarter of the sample rate. It removes nothing that would alias.",
        stock: Letter::BOTH.map(stock).into(),
        recipe,
        example: |rng| {
            let inputs = rng.usize(1..=2);
            vec![
                ("ratio", (3.0 * example::real(rng)).exp2().into()),
                ("phase", rng.f64().into()),
                ("inputs", inputs.into()),
                // With a second input, float32 would decide some times between two filters.
                ("rounded", (rng.bool() && inputs == 1).into()),
                ("type", example::sample_type(rng).into()),
                ("vlen", example::pick(rng, &[1, 1, 3][..5 - 2 * inputs]).into()),
            ]
        },
    }
    .effect_by(|params| {
        if params.inputs == 1 { Effect::Resamples(params.ratio.recip()) } else { Effect::Unknown }
    })
}

fn stock(letter: Letter) -> Stock {
    let arguments = [
        arg::real("phase_shift").sets("phase").starts("0"),
        arg::real("resamp_ratio").sets("ratio"),
    ];
    (letter.stock("mmse_resampler_", arguments).accessors(&["resamp_ratio"]))
        .reads(&[("mu", "phase")])
        .sets(&[("set_mu", "mu", "phase")])
        .fix("inputs", 2)
        .fix("rounded", true)
        .inputs(1, 2)
        .grc_ports(
            [GrcPorts::scalar(), GrcPorts::scalar().typed("float").optional()],
            [GrcPorts::scalar()],
        )
        .listens("msg_in", |stock, block, message| {
            let mut known = message
                .commands()?
                .into_iter()
                .filter(|(key, _)| ["resamp_ratio", "mu"].contains(key));
            known.try_for_each(|(key, value)| {
                stock.call(block, &format!("set_{key}"), std::slice::from_ref(value)).map(drop)
            })
        })
}

fn recipe(params: &Params) -> Result<Arc<dyn Recipe>> {
    let Params { rounded, kind, vlen, .. } = *params;
    let [ratio, phase] =
        [params.ratio, params.phase].map(|x| if rounded { f64::from(x as f32) } else { x });
    if params.inputs == 2 {
        if vlen > 1 {
            return Err(refuse!(params.vlen, "must be 1 with an input for the ratio"));
        }
        return feedback::recipe(Steered {
            kind,
            phase,
            pace: Pace::forward(),
            bank: mmse::bank(kind, mmse::ARMS).taking(if rounded {
                Between::Nearest
            } else {
                Between::Interpolate
            }),
        });
    }
    let (up, taps) =
        (mmse::ARMS as u64 * TICKS, mmse::response().into_iter().map(Into::into).collect());
    let ticks = |inputs: f64| (inputs * up as f64).round() as u64;
    let rate =
        Rate::in_ticks(up, ticks(ratio)).first_at(ticks((mmse::TAPS - 1) as f64 + phase) as i64);
    let bank = Polyphase::new(Convolution::of(taps, kind), vlen, mmse::ARMS, rate);
    Ok(Arc::new(Polyphase { rounds: rounded, ..bank }))
}

/// With a ratio that comes as a stream, each output's time depends on the one before.
struct Steered {
    kind: SampleType,
    phase: f64,
    pace: Pace,
    bank: Bank,
}

impl Step for Steered {
    const IS_PACED: bool = true;

    fn shape(&self) -> Shape {
        let mut shape = self.pace.shape(self.kind, 1, (mmse::TAPS - 1) as f64, Placing::default());
        shape.inputs.push(Item::REAL);
        shape
    }

    fn states(&self) -> Vec<State> {
        vec![State::named("phase", self.phase), State::ZERO]
    }

    fn wait(&self) -> usize {
        mmse::TAPS - 1
    }

    #[inline(always)]
    fn step<R: Real>(&self, states: &mut [R], ports: &mut impl Ports<R>) {
        ports.give_as(self.kind, ports.filtered(0, -states[0]));
        let ratio = ports.second(SampleType::Real).re.finite_or(R::whole(1));
        // GNU Radio divides a tag's offset by the ratio, so the first output stands for input 0.
        let first = (mmse::TAPS - 1) as f64 + self.phase;
        ports.reach((states[0] + ratio.within(LONGEST_SYMBOL) * 0.5 - (first + TIE)).floor());
        self.pace.advance(states, ratio, ports);
    }

    fn definition(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let next = |time: &f64| {
            let ratio = inputs[1].get((*time as usize) + 1 - mmse::TAPS)?.re;
            Some(time + ratio.max(SHORTEST_STEP))
        };
        let times = std::iter::successors(Some((mmse::TAPS - 1) as f64 + self.phase), next);
        let due = times.take_while(|time| *time < inputs[0].len() as f64);
        vec![due.map(|time| self.bank.at(0, &inputs[0], time)).collect()]
    }

    fn bank(&self) -> &Bank {
        &self.bank
    }
}

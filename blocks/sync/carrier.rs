//! The second-order loop that follows a carrier, and its stock methods.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use clradio_runtime::feedback::{Ports, Real, State};
use clradio_runtime::spec::field::{self, Field};
use clradio_runtime::spec::{Argument, Method, Stock, arg, refusal};
use clradio_runtime::stream::Shape;

use crate::{Item, Result, SampleType, Value};

pub(super) fn loop_bw() -> Field<f64> {
    field::between(0.0, f64::MAX).doc("The loop's bandwidth, in radians per sample.").settable()
}

pub(super) fn damping() -> Field<f64> {
    field::between(0.0, f64::MAX).doc("The damping factor.").settable().or(FRAC_1_SQRT_2)
}

pub(super) fn gains() -> Field<Vec<f64>> {
    let doc = "α and β, in place of those that bandwidth and damping give.";
    field::reals(0, 2).doc(doc).or_none().settable()
}

pub(super) fn phase() -> Field<f64> {
    field::real().doc("The loop's phase, in radians.").or(0).settable()
}

pub(super) fn frequency() -> Field<f64> {
    field::real().doc("The loop's frequency, in radians per sample.").or(0).settable()
}

pub(super) fn min_freq() -> Field<f64> {
    field::real().doc("The lowest frequency.").or(-1).settable()
}

pub(super) fn max_freq() -> Field<f64> {
    field::real().doc("The highest frequency.").or(1).settable()
}

pub(super) fn outputs() -> Field<usize> {
    field::count(1, 4).doc("The number of outputs.").or(1)
}

/// One port of some type, and then real outputs up to so many.
pub(super) fn shape(item: Item, outputs: usize) -> Shape {
    let further = vec![Item::new(SampleType::Real, item.vlen); outputs - 1];
    Shape::of(vec![item], [vec![item], further].concat())
}

/// α for the phase, and β for the frequency.
#[derive(Clone, Copy)]
pub(super) struct Gains {
    pub alpha: f64,
    pub beta: f64,
}

impl Gains {
    pub fn of(bandwidth: f64, damping: f64) -> Self {
        let scale = 4.0 * bandwidth / (1.0 + 2.0 * damping * bandwidth + bandwidth * bandwidth);
        Self { alpha: scale * damping, beta: scale * bandwidth }
    }

    /// Unless the parameter `gains` has others.
    pub fn unless(self, block: &str, given: &[f64]) -> Result<Self> {
        match *given {
            [] => Ok(self),
            [alpha, beta] if alpha >= 0.0 && beta >= 0.0 => Ok(Self { alpha, beta }),
            _ => Err(refusal(block, "gains", "must be two numbers from 0 up, or none")),
        }
    }

    pub fn derived(self, name: &str) -> Option<Value> {
        let values = [("alpha", self.alpha), ("beta", self.beta)];
        values.into_iter().find(|(known, _)| *known == name).map(|(_, value)| value.into())
    }
}

pub(super) struct Carrier {
    pub gains: Gains,
    pub limits: (f64, f64),
    pub frequency: f64,
    pub phase: f64,
}

impl Carrier {
    pub const PHASE: usize = 1;

    pub fn states(&self) -> Vec<State> {
        let named = [("frequency", self.frequency), ("phase", self.phase), ("error", 0.0)];
        named.map(|(name, first)| State::named(name, first)).into()
    }

    /// Follows an error, and gives the three states to any further outputs.
    #[inline(always)]
    pub fn follow<R: Real>(&self, error: R, states: &mut [R], ports: &mut impl Ports<R>) {
        self.advance(error, states);
        (0..3).for_each(|index| ports.give(1 + index, [states[index]]));
    }

    /// Takes one step on an error.
    #[inline(always)]
    pub fn advance<R: Real>(&self, error: R, states: &mut [R]) {
        let error = error.finite_or(R::zero());
        let frequency = states[0] + error * self.gains.beta;
        states[1] = (states[1] + frequency + error * self.gains.alpha).within_a_turn();
        // As stock does, also where a program has swapped the limits.
        let highest: R = self.limits.1.into();
        states[0] = R::pick(frequency.above(highest), highest, frequency.at_least(self.limits.0));
        states[2] = error;
    }

    /// The frequency and the phase after an error, for definitions.
    pub fn after(&self, [frequency, phase]: [f64; 2], error: f64) -> [f64; 2] {
        let unlimited = frequency + self.gains.beta * error;
        let phase = (phase + unlimited + self.gains.alpha * error) % TAU;
        [limited(unlimited, self.limits), phase]
    }
}

fn limited(frequency: f64, (lowest, highest): (f64, f64)) -> f64 {
    if frequency > highest { highest } else { frequency.max(lowest) }
}

/// Adds those of GNU Radio's control loop.
pub(super) fn with_methods(stock: Stock) -> Stock {
    let getters = [
        ("get_alpha", "alpha"),
        ("get_beta", "beta"),
        ("get_damping_factor", "damping"),
        ("get_frequency", "frequency"),
        ("get_loop_bandwidth", "loop_bw"),
        ("get_max_freq", "max_freq"),
        ("get_min_freq", "min_freq"),
        ("get_phase", "phase"),
    ];
    stock.reads(&getters).methods(gain_setters()).methods(state_setters())
}

/// For a block with the parameters `loop_bw`, `damping` and `gains`.
pub(super) fn gain_setters() -> [Method; 5] {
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
                let limits = (block.real("min_freq")?, block.real("max_freq")?);
                Ok(vec![("frequency", limited(block.real("frequency")?, limits).into())])
            },
        ),
    ]
}

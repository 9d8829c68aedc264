//! The squelch for a sub-audible tone (CTCSS).

use std::f64::consts::TAU;
use std::sync::Arc;

use fastrand::Rng;
use num_complex::Complex64;

use super::gate::{self, Gate};
use crate::feedback::{self, Pair, Ports, Real, State, Step};
use crate::spec::{
    Declaration, Effect, Engines, Form, Method, Recipe, Spec, Stock, arg, example, params,
};
use crate::stream::Shape;
use crate::{Item, Result, SampleType, Value};

/// Those of EIA RS-220, in tenths of a hertz.
const TONES: [u16; 38] = [
    670, 719, 744, 770, 797, 825, 854, 885, 915, 948, 974, 1000, 1035, 1072, 1109, 1148, 1188,
    1230, 1273, 1318, 1365, 1413, 1462, 1514, 1567, 1622, 1679, 1738, 1799, 1862, 1928, 2035, 2107,
    2181, 2257, 2336, 2418, 2503,
];

params! {
    struct Params {
        /// The input's rate in hertz.
        sample_rate: f64 = positive(),
        /// The tone, in hertz.
        frequency: f64 = real().settable(),
        /// Half the amplitude from which the tone counts.
        level: f64 = real().or(0.01).settable(),
        /// The samples for each decision. 0 means a tenth of a second.
        length: usize = count(0, 1 << 24).or(0),
        ramp: usize = gate::ramp(),
        gate: bool = gate::drops(),
        vlen: usize = vlen(),
    }
}

pub(crate) fn spec() -> Spec {
    let arguments = [
        arg::int("rate").sets("sample_rate").starts("samp_rate"),
        arg::real("freq").sets("frequency").starts("100.0"),
        arg::real("level").starts("0.01"),
        arg::int("len").sets("length").starts("0"),
        arg::int("ramp").starts("0"),
        arg::flag("gate").starts("False"),
        arg::vlen().ours(),
    ];
    let range = "Return the least and the most level for a slider, and its step.";
    let stock = Stock::new("ctcss_squelch_ff", arguments)
        .accessors(&["frequency", "level", "ramp", "gate"])
        .methods([
            Method::getter("len", Form::Int, "length_in_use"),
            Method::getter("unmuted", Form::Flag, "unmuted"),
            Method::reading("squelch_range", range, Form::Reals, |_| {
                Ok(Value::from([0.0, 1.0, 0.01]))
            }),
        ]);
    Declaration::<Params> {
        name: "tone_squelch",
        doc: "Passes real samples while the latest whole stretch of `length` holds a tone, which \
              is at least at `level` and as strong as its neighbours. Those are the next CTCSS \
              tones, or else 2% away. Fades and tags are as in `power_squelch`.",
        stock: vec![stock],
        recipe,
        example: |rng| {
            let own = vec![
                ("sample_rate", 2000.into()),
                ("frequency", example::pick(rng, &[67.0, 100.0, 159.8]).into()),
                ("level", 0.1.into()),
                ("length", example::pick(rng, &[0, 77]).into()),
            ];
            [own, gate::example(rng)].concat()
        },
    }
    .on(Engines::Loop)
    .effect(Effect::Keeps)
}

struct Squelch {
    /// exp(jω) of the tone, and of its neighbours.
    turns: [Complex64; 3],
    length: usize,
    level: f64,
    gate: Gate,
}

fn recipe(params: &Params) -> Result<Arc<dyn Recipe>> {
    let Params { sample_rate, frequency, level, ramp, gate, vlen, block, .. } = *params;
    let place = TONES.iter().position(|tone| (f64::from(*tone) - 10.0 * frequency).abs() < 1e-3);
    let neighbour = |side: isize| {
        let tone = place.and_then(|place| TONES.get(place.checked_add_signed(side)?));
        tone.map_or(frequency * (1.0 + 0.02 * side as f64), |tone| f64::from(*tone) / 10.0)
    };
    let tenth = (sample_rate / 10.0).clamp(1.0, (1 << 24).into()) as usize;
    feedback::recipe(Squelch {
        turns: [frequency, neighbour(-1), neighbour(1)]
            .map(|f| Complex64::cis(TAU * (f % sample_rate) / sample_rate)),
        length: if params.length > 0 { params.length } else { tenth },
        level,
        gate: Gate::new(block, Item::new(SampleType::Real, vlen), ramp, gate, true)?,
    })
}

impl Step for Squelch {
    fn shape(&self) -> Shape {
        self.gate.shape()
    }

    /// The gate's, the samples so far, the latest decision, and two for each of Goertzel's resonators.
    fn states(&self) -> Vec<State> {
        vec![State::ZERO; 10]
    }

    #[inline(always)]
    fn step<R: Real>(&self, states: &mut [R], ports: &mut impl Ports<R>) {
        let (x, count) = (ports.sample().re.finite_or(R::zero()), states[2] + R::whole(1));
        let goes_on = count.below(self.length as f64);
        let mut powers = [R::zero(); 3];
        for (index, turn) in self.turns.iter().enumerate() {
            let (last, before) = (states[4 + 2 * index], states[5 + 2 * index]);
            let now = last.times(2.0 * turn.re) + (x - before);
            let power = || Pair::new(now - last.times(turn.re), last * turn.im).power();
            powers[index] = R::when(!goes_on, power, R::zero());
            Pair::new(now, last).or_zero(goes_on).swap(&mut states[4 + 2 * index..]);
        }
        let least = (self.level.max(0.0) * self.length as f64).powi(2);
        let is_weak = powers[0].below(least) | powers[0].below(powers[1].at_least(powers[2]));
        states[2] = R::pick(goes_on, count, R::zero());
        states[3] = R::pick(goes_on, states[3], R::of(!is_weak));
        self.gate.pass(states[3].is_positive(), states, ports);
    }

    fn definition(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let decide = |stretch: &[Complex64]| {
            let [tone, below, above] = self.turns.map(|turn| {
                let terms = stretch.iter().zip(0..).map(|(x, n)| x * turn.powi(n));
                terms.sum::<Complex64>().norm() / self.length as f64
            });
            tone >= self.level.max(below).max(above)
        };
        let decisions: Vec<_> = inputs[0].chunks(self.length).map(decide).collect();
        let latest =
            |n: usize| ((n + 1) / self.length).checked_sub(1).is_some_and(|k| decisions[k]);
        vec![self.gate.definition(&inputs[0], &Vec::from_iter((0..inputs[0].len()).map(latest)))]
    }

    fn flag(&self, states: &[f64]) -> Option<(&'static str, bool)> {
        Gate::unmuted(states)
    }

    fn may_tag(&self, states: &[f64]) -> bool {
        self.gate.may_tag(states)
    }

    fn derived(&self, name: &str) -> Option<Value> {
        (name == "length_in_use").then(|| self.length.into())
    }

    /// The tone comes and goes.
    fn stimulate(&self, noise: &mut [Complex64], rng: &mut Rng) {
        for stretch in noise.chunks_mut(3 * self.length / 2) {
            let amplitude = f64::from(rng.bool());
            stretch
                .iter_mut()
                .zip(0..)
                .for_each(|(x, n)| *x += amplitude * self.turns[0].powi(n).re);
        }
    }
}

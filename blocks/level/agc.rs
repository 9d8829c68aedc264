//! Automatic gain control by feedback.

use clradio_runtime::feedback::{self, Ports, Real, State, Step};
use clradio_runtime::spec::field::{self, Field};
use clradio_runtime::spec::{
    Argument, Declaration, Effect, Engines, Letter, Method, Spec, Stock, arg, example, params,
};
use clradio_runtime::stream::Shape;
use num_complex::Complex64;

use crate::{Item, SampleType};

/// With no limit, a gain still stays where its products are finite.
const HIGHEST_GAIN: f64 = 1e18;

params! {
    struct Params {
        /// r while the output is far too loud: by more than g, or for real samples off by that much.
        attack_rate: f64 = between(0.0, f64::MAX).or(0.1).settable(),
        /// r at other times.
        decay_rate: f64 = between(0.0, f64::MAX).or(0.01).settable(),
        reference: f64 = reference(),
        gain: f64 = gain(),
        max_gain: f64 = max_gain(),
        kind: SampleType = sample_type(),
        vlen: usize = vlen(),
        like_gnuradio: bool = feedback::like_gnuradio(
            "Whether g may pass the gain that would have been right, as in GNU Radio.",
        ),
        /// With `like_gnuradio`, what g becomes if it falls below 0. 0 means the gain that would have
        /// been right.
        restart_gain: f64 = between(0.0, f64::MAX).or(0).by_name(),
    }
}

pub(super) fn reference() -> Field<f64> {
    field::between(0.0, f64::MAX).doc("The magnitude that the output should have.").or(1).settable()
}

pub(super) fn gain() -> Field<f64> {
    field::between(0.0, f64::MAX)
        .doc("g. Of a vector, it reads and sets the first.")
        .or(1)
        .settable()
}

pub(super) fn max_gain() -> Field<f64> {
    field::real().doc("The highest gain. 0 means none.").or(65_536).settable()
}

pub(super) fn limit(max_gain: f64) -> f64 {
    if max_gain > 0.0 { max_gain } else { HIGHEST_GAIN }
}

/// A stock constructor, with some arguments before those that all have and some after them.
pub(super) fn stock(stem: &str, letter: Letter, rates: &[Argument], more: &[Argument]) -> Stock {
    let levels = [arg::real("reference").or(1.0), arg::real("gain").or(1.0)];
    let last = [arg::real("max_gain").or(65_536).or_since(7, 0), arg::vlen().ours()];
    let name = format!("{stem}{0}{0}", letter.letter);
    Stock::new(name, [rates, &levels, more, &last].concat())
        .fix("like_gnuradio", true)
        .accessors(&["reference", "gain", "max_gain"])
}

pub(super) fn with_two_rates(stem: &str, letter: Letter, more: &[Argument]) -> Stock {
    let rates = [arg::real("attack_rate").or(0.1), arg::real("decay_rate").or(0.01)];
    let stock = stock(stem, letter, &rates, more).accessors(&["attack_rate", "decay_rate"]);
    stock.keyword("set_attack_rate", "rate").keyword("set_decay_rate", "rate")
}

pub(crate) fn spec() -> Spec {
    let plain = |letter: Letter| {
        let rate = arg::real("rate").or(1e-4).sets("decay_rate").translated(|rate| {
            let rate = rate.value().unwrap_or(f64::NAN.into());
            Ok(vec![("attack_rate", rate.clone()), ("decay_rate", rate)])
        });
        let stock =
            stock("agc_", letter, std::slice::from_ref(&rate), &[]).fix("type", letter.name);
        stock.reads(&[("rate", "decay_rate")]).methods([Method::setter("set_rate", rate)])
    };
    let twofold = |letter: Letter| {
        with_two_rates("agc2_", letter, &[]).fix("type", letter.name).fix("restart_gain", 1e-4)
    };
    Declaration::<Params> {
        name: "agc",
        doc: "y[n] = g · x[n], and then g grows by r · (reference − |y[n]|), but never past the \
              gain that would have been right. Each sample of a vector has its own gain.",
        stock: [Letter::BOTH.map(plain), Letter::BOTH.map(twofold)].concat(),
        recipe: |params| {
            let Params { attack_rate: attack, decay_rate: decay, reference, gain, .. } = *params;
            let (item, limit) = (Item::new(params.kind, params.vlen), limit(params.max_gain));
            let restart = params.like_gnuradio.then_some(params.restart_gain);
            feedback::recipe(Agc { item, attack, decay, reference, gain, limit, restart })
        },
        example: |rng| {
            let decay = 1.0 / example::size(rng, 100_000) as f64;
            vec![
                ("attack_rate", example::pick(rng, &[decay, 0.1, 2.0]).into()),
                ("decay_rate", decay.into()),
                ("reference", (0.1 + rng.f64()).into()),
                ("max_gain", example::pick(rng, &[0.0, 0.9, 65_536.0]).into()),
                ("type", example::sample_type(rng).into()),
                example::vlen(rng),
            ]
        },
    }
    .on(Engines::Loop)
    .effect(Effect::Keeps)
}

struct Agc {
    item: Item,
    attack: f64,
    decay: f64,
    reference: f64,
    gain: f64,
    limit: f64,
    /// The `restart_gain` of a loop that may overshoot.
    restart: Option<f64>,
}

impl Agc {
    /// Unless the loop may overshoot, a rate that takes the gain no further than is right.
    #[inline(always)]
    fn limited<R: Real>(&self, rate: R, magnitude: R) -> R {
        match self.restart {
            Some(_) => rate,
            None => {
                R::when((rate * magnitude).above(R::whole(1)), || R::whole(1) / magnitude, rate)
            }
        }
    }
}

impl Step for Agc {
    fn shape(&self) -> Shape {
        Shape::new(self.item, self.item)
    }

    fn states(&self) -> Vec<State> {
        vec![State::named("gain", self.gain)]
    }

    #[inline(always)]
    fn step<R: Real>(&self, states: &mut [R], ports: &mut impl Ports<R>) {
        let (x, gain, kind) = (ports.sample(), states[0], self.item.sample_type);
        ports.give_as(kind, x * gain);
        let magnitude = if kind.is_complex() { x.power().sqrt() } else { x.re.abs() };
        // Such a sample leaves the gain as it is.
        let (usable, magnitude) = (R::of(magnitude.is_finite()), magnitude.finite_or(R::zero()));
        let excess = gain * magnitude - self.reference;
        let is_far = if kind.is_complex() { excess } else { excess.abs() }.above(gain.rough());
        let decay = self.limited(usable * self.decay, magnitude);
        let rate = match self.attack == self.decay {
            true => decay,
            false => R::pick(is_far, self.limited(usable * self.attack, magnitude), decay),
        };
        // The limits are tried beside the exact sum, since after it they would lengthen the step.
        let (next, limit) = (gain.rough() - rate * excess, R::from(self.limit).rough());
        let lowest = || match self.restart {
            None => R::zero(),
            // A negative gain would invert the signal, and usually grows without bound.
            Some(0.0) => (R::from(self.reference) / magnitude).finite_or(R::zero()).at_most(limit),
            Some(restart) => R::from(restart).rough().at_most(limit),
        };
        let is_usable = !next.below(R::zero()) & next.is_finite();
        let stopped = R::when(!is_usable, lowest, limit);
        states[0] = R::pick(is_usable & next.below(limit), gain - rate * excess, stopped);
    }

    fn definition(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let step = |gain: &mut f64, x: &Complex64| {
            let (y, right) = (x * *gain, self.reference / x.norm());
            let error = self.reference - y.norm();
            let is_far = -error > *gain || (error > *gain && !self.item.sample_type.is_complex());
            let next = *gain + error * if is_far { self.attack } else { self.decay };
            *gain = match self.restart {
                None if error > 0.0 => next.min(right),
                None => next.max(right),
                Some(_) if next >= 0.0 => next,
                Some(restart) => {
                    if restart > 0.0 {
                        restart
                    } else {
                        right
                    }
                }
            }
            .min(self.limit);
            Some(y)
        };
        vec![inputs[0].iter().scan(self.gain, step).collect()]
    }
}

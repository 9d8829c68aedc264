//! Automatic gain control by feedback.

use num_complex::Complex64;

use crate::feedback::{self, Ports, Real, State, Step};
use crate::spec::field::{self, Field};
use crate::spec::{
    Argument, Declaration, Effect, Engines, Letter, Method, Spec, Stock, arg, example, params,
};
use crate::stream::Shape;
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
    let last = [arg::real("max_gain").or(65_536), arg::vlen().ours()];
    let name = format!("{stem}{0}{0}", letter.letter);
    Stock::new(name, [rates, &levels, more, &last].concat()).accessors(&[
        "reference",
        "gain",
        "max_gain",
    ])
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
    let twofold = |letter: Letter| with_two_rates("agc2_", letter, &[]).fix("type", letter.name);
    Declaration::<Params> {
        name: "agc",
        doc: "y[n] = g · x[n], and then g grows by r · (reference − |y[n]|), but never past the \
              gain that would have been right. Each sample of a vector has its own gain.",
        stock: [Letter::BOTH.map(plain), Letter::BOTH.map(twofold)].concat(),
        recipe: |params| {
            let Params { attack_rate: attack, decay_rate: decay, reference, gain, .. } = *params;
            let (item, limit) = (Item::new(params.kind, params.vlen), limit(params.max_gain));
            feedback::recipe(Agc { item, attack, decay, reference, gain, limit })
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
        let limited = |rate: f64| {
            let rate = usable * rate;
            R::when((rate * magnitude).above(R::whole(1)), || R::whole(1) / magnitude, rate)
        };
        let excess = gain * magnitude - self.reference;
        let is_far = if kind.is_complex() { excess } else { excess.abs() }.above(gain.rough());
        let rate = match self.attack == self.decay {
            true => limited(self.decay),
            false => R::pick(is_far, limited(self.attack), limited(self.decay)),
        };
        // The limits are tried beside the exact sum, since after it they would lengthen the step.
        let (next, limit) = (gain.rough() - rate * excess, R::from(self.limit).rough());
        let stopped = R::pick(next.is_positive(), limit, R::zero());
        states[0] = R::pick(next.is_positive() & next.below(limit), gain - rate * excess, stopped);
    }

    fn definition(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let step = |gain: &mut f64, x: &Complex64| {
            let (y, right) = (x * *gain, self.reference / x.norm());
            let error = self.reference - y.norm();
            let is_far = -error > *gain || (error > *gain && !self.item.sample_type.is_complex());
            let next = *gain + error * if is_far { self.attack } else { self.decay };
            *gain = if error > 0.0 { next.min(right) } else { next.max(right) }.min(self.limit);
            Some(y)
        };
        vec![inputs[0].iter().scan(self.gain, step).collect()]
    }
}

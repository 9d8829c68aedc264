//! The `clradio` command with three more blocks, one of each kind. It uses only the crate `clradio`.
//!
//! `own_blocks check` tests them, and `own_blocks run FLOWGRAPH RECORDING` runs a file that names them.

use std::process::ExitCode;

use clradio::SampleType::Real as Float;
use clradio::declare::{self, *};
use clradio::{Block, Item};

static SOFT_LIMIT: Op = Op {
    name: "soft_limit",
    source: "float soft_limit(float x, float limit) { return x / (1.0f + fabs(x) / limit); }\n",
    output: Float,
    native: |inputs, output| zip(inputs, output, |x: f32, limit: f32| x / (1.0 + x.abs() / limit)),
};

params! {
    pub(crate) struct Limiter {
        /// The level that the output approaches.
        limit: f64 = between(1e-6, 1e6).settable(),
    }
}

pub(crate) fn soft_limiter() -> Declaration<Limiter> {
    Declaration {
        name: "soft_limiter",
        doc: "y = x / (1 + |x| / limit), for real samples.",
        stock: Vec::new(),
        recipe: |&Limiter { limit, .. }| {
            let formula = Formula::Input(0, Float).zip(&SOFT_LIMIT, Formula::real(limit));
            let definition = move |x: &[Complex64], _| x[0] / (1.0 + x[0].re.abs() / limit);
            Elementwise::new(vec![Item::REAL]).output(Float, formula, definition).done()
        },
        example: |rng| vec![("limit", (0.1 + rng.f64()).into())],
    }
}

params! {
    struct Follower {
        /// The part of the envelope that is lost in each sample.
        release: f64 = between(0.0, 1.0).or(0.01).settable(),
    }
}

/// A peak follower with its `release`.
struct Envelope(f64);

impl Step for Envelope {
    fn shape(&self) -> Shape {
        Shape::new(Item::COMPLEX, Item::REAL)
    }

    fn states(&self) -> Vec<State> {
        vec![State::named("level", 0.0)]
    }

    #[inline(always)]
    fn step<R: Real>(&self, states: &mut [R], ports: &mut impl Ports<R>) {
        let magnitude = ports.sample().power().sqrt().finite_or(R::zero());
        states[0] = (states[0] - states[0] * self.0).at_least(magnitude);
        ports.give(0, [states[0]]);
    }

    fn definition(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let follow = |level: &mut f64, x: &Complex64| {
            *level = x.norm().max(*level * (1.0 - self.0));
            Some(Complex64::from(*level))
        };
        vec![inputs[0].iter().scan(0.0, follow).collect()]
    }
}

fn envelope() -> Spec {
    Declaration::<Follower> {
        name: "envelope",
        doc: "Follows the peaks of the magnitude.",
        stock: Vec::new(),
        recipe: |params| feedback(Envelope(params.release)),
        example: |rng| vec![("release", (0.1 * rng.f64()).into())],
    }
    .on(Engines::Loop)
}

fn limited_magnitude() -> Declaration<Limiter> {
    Declaration {
        name: "limited_magnitude",
        doc: "The magnitude, through a soft limiter.",
        stock: Vec::new(),
        recipe: |params| {
            let mut all = Composite::new(vec![Item::COMPLEX], Rate::leading(1, 1), 0);
            let magnitude = all.block(Block::builder("magnitude"), &[all.input(0)])?;
            let limiter = Block::builder("soft_limiter").set("limit", params.limit);
            let limited = all.block(limiter, &[magnitude])?;
            let output = all.tune(limited);
            all.done(vec![output])
        },
        example: |rng| vec![("limit", (0.1 + rng.f64()).into())],
    }
}

pub(crate) fn register() -> clradio::Result<()> {
    declare::register(soft_limiter())?;
    declare::register(envelope())?;
    declare::register(limited_magnitude())
}

fn main() -> clradio::Result<ExitCode> {
    register()?;
    Ok(declare::command())
}

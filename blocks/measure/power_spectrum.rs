//! The averaged power spectrum.

use std::sync::Arc;

use crate::SampleType::Real;
use crate::design::Window;
use crate::fft::block::MAX_SIZE;
use crate::math::integrate;
use crate::region::Composite;
use crate::reshape::pick;
use crate::spec::{
    Declaration, Effect, Letter, Recipe, Sockets, Spec, Stock, arg, example, params, refuse,
};
use crate::stream::Rate;
use crate::{Block, Item, Result, SampleType};

params! {
    struct Params {
        /// N.
        size: usize = count(1, MAX_SIZE),
        /// N weights. With none, Blackman-Harris.
        window: Vec<f64> = reals(0, MAX_SIZE).or_none().settable(),
        /// The fraction of a frame that the next one shares.
        overlap: f64 = between(0.0, 0.99).or(0),
        /// The frames in each output.
        averages: usize = count(1, 1 << 30).or(1),
        /// Whether a bin is the frames' mean, or holds their largest.
        mode: &'static str = choice(&["mean", "max"]).or("mean"),
        /// Whether to give 10 · log₁₀ of the power.
        decibels: bool = flag().or(true),
        kind: SampleType = sample_type(),
    }
}

pub(crate) fn spec() -> Spec {
    let stock = |Letter { letter, name, .. }| {
        let arguments = [
            arg::int("size").starts("1024"),
            arg::reals("window").or_empty(),
            arg::real("overlap").or(0.0),
            arg::int("averages").or(1),
            arg::text("mode").or("mean"),
            arg::flag("decibels").or(true),
        ];
        Stock::new(format!("power_spectrum_{letter}f"), arguments)
            .fix("type", name)
            .accessors(&["window"])
            .drawn([Sockets::scalar()], [Sockets::of("size")])
    };
    Declaration::<Params> {
        name: "power_spectrum",
        doc: "Vectors of N powers, with 0 Hz at index ⌊N/2⌋. A complex tone of amplitude 1 on \
              a bin reads 1, or 0 dB.",
        stock: Letter::BOTH.map(stock).into(),
        recipe,
        example: |rng| {
            let averages = example::size(rng, 20);
            vec![
                ("size", example::pick(rng, &[64, 100, 257]).into()),
                ("overlap", example::pick(rng, &[0.0, 0.5, 0.9]).into()),
                ("averages", averages.into()),
                ("mode", example::pick(rng, &["mean", "max"]).into()),
                // One frame's nulls have no meaningful logarithm.
                ("decibels", (averages > 3).into()),
                ("type", example::sample_type(rng).into()),
            ]
        },
    }
    .effect_by(|params| Effect::Powers { decibels: params.decibels })
}

fn recipe(params: &Params) -> Result<Arc<dyn Recipe>> {
    let (kind, size, averages) = (params.kind, params.size, params.averages);
    let window = match params.window.clone() {
        weights if weights.is_empty() => Window::BlackmanHarris.weights(size)?,
        weights if weights.len() == size => weights,
        weights => {
            return Err(refuse!(
                params.window,
                "must have 0 or {size} values, not {}",
                weights.len()
            ));
        }
    };
    let mean = params.mode == "mean";
    let gain = window.iter().sum::<f64>() * if mean { (averages as f64).sqrt() } else { 1.0 };
    if gain.abs() < 1e-20 {
        return Err(refuse!(params.window, "must not sum to 0"));
    }
    let window: Vec<_> = window.into_iter().map(|weight| weight / gain).collect();
    let hop = ((size as f64 * (1.0 - params.overlap)).round() as usize).max(1);
    let rate = Rate::leading(1, hop).first_at(size as i64 - 1).summed(averages);

    let mut block = Composite::new(vec![Item::new(kind, 1)], rate, size - hop);
    let input = [block.input(0)];
    let frames = if hop == size {
        block.block(Block::builder("stream_to_vector").set("length", size), &input)?
    } else {
        block.part(pick::frames(kind, size, hop), &input)
    };
    let fft = Block::builder("fft").set("size", size).set("window", window).set("shift", true);
    let bins = block.block(fft, &[frames])?;
    block.tune(bins);
    let mut power = block.block(Block::builder("magnitude_squared"), &[bins])?;
    if averages > 1 && mean {
        power = block.block(Block::builder("integrate").set("decimation", averages), &[power])?;
    } else if averages > 1 {
        power = block.part(integrate::maximum(Item::new(Real, size), averages), &[power]);
    }
    if params.decibels {
        power = block.block(Block::builder("log10").set("n", 10), &[power])?;
    }
    block.done(vec![power])
}

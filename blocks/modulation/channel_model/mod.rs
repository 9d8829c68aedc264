//! A radio channel, for simulations: a clock error, multipath, a frequency offset and noise.

mod noise;

use std::f64::consts::{FRAC_1_SQRT_2, TAU};
use std::sync::Arc;

use clradio_runtime::composite::Composite;
use clradio_runtime::feedback;
use clradio_runtime::spec::{Declaration, Form, Method, Recipe, Spec, Stock, arg, example, params};
use num_complex::Complex64;

use self::noise::Noise;
use crate::{Datum, Item, Result, Value, builder};

params! {
    struct Params {
        /// The noise's RMS value. Its samples are drawn from a table of 16,384.
        noise_voltage: f64 = between(-1e30, 1e30).or(0).settable(),
        /// In cycles per sample.
        frequency_offset: f64 = between(-1e9, 1e9).or(0).tunable(),
        /// Inputs for each output.
        epsilon: f64 = between(1e-3, 1e3).or(1).settable(),
        /// The impulse response of the paths.
        taps: Vec<Complex64> = numbers(1, 1 << 20).in_stock(numbers(0, 1 << 20)).or([1]).settable(),
        /// Each whole number gives other noise.
        noise_seed: f64 = between(-9e18, 1.8e19).or(0),
        like_gnuradio: bool = feedback::like_gnuradio(
            "Whether the resampler rounds its times, and a setter of the noise draws a new table, \
             as in GNU Radio.",
        ),
    }
}

pub(crate) fn spec() -> Spec {
    Declaration::<Params> {
        name: "channel_model",
        doc: "Resamples as `mmse_resampler` does, filters, shifts the frequency, and adds Gaussian \
              noise.",
        stock: vec![stock()],
        recipe,
        example: |rng| {
            let taps = example::size(rng, 20);
            vec![
                ("noise_voltage", rng.f64().into()),
                ("frequency_offset", (0.5 * example::real(rng)).into()),
                ("epsilon", (1.0 + 0.1 * example::real(rng)).into()),
                ("taps", example::noise(rng, "complex", taps).into()),
                ("noise_seed", rng.i32(..).into()),
            ]
        },
    }
    .into()
}

fn stock() -> Stock {
    let epsilon = arg::real("epsilon").or(1.0);
    let arguments = [
        arg::real("noise_voltage").or(0.0),
        arg::real("frequency_offset").or(0.0),
        epsilon.clone(),
        arg::of(Form::Complexes, "taps").or(Datum::from(Value::from([1]))),
        arg::real("noise_seed").or(0.0),
        arg::flag("block_tags").or(false).extra("Whether tags are dropped."),
    ];
    let part = "Return the RMS value of the noise's real part, as the stock block does.";
    let methods = [
        Method::setter("set_timing_offset", epsilon),
        Method::reading("noise_voltage", part, Form::Real, |block| {
            Ok(block.real("noise_voltage")? * FRAC_1_SQRT_2)
        }),
        Method::reading(
            "taps",
            "Return the latest `taps`, at least two.",
            Form::Complexes,
            |block| {
                let mut taps = block.numbers("taps")?;
                taps.resize(taps.len().max(2), Complex64::ZERO);
                Ok(Value::from(taps))
            },
        ),
    ];
    Stock::new("channel_model", arguments)
        .fix("like_gnuradio", true)
        .accessors(&["noise_voltage", "frequency_offset", "taps"])
        .reads(&[("timing_offset", "epsilon")])
        .methods(methods)
        .drops_tags_with("block_tags")
}

fn recipe(params: &Params) -> Result<Arc<dyn Recipe>> {
    let Params { noise_voltage: voltage, epsilon, like_gnuradio, .. } = *params;
    let taps = if params.taps.is_empty() { &[Complex64::ZERO] } else { &params.taps[..] };
    let resampler = builder("mmse_resampler").set("ratio", epsilon).set("rounded", like_gnuradio);
    let resampler = resampler.build()?;
    let history = resampler.shape.history + (taps.len() as f64 * epsilon).ceil() as usize;
    let mut parts = Composite::new(vec![Item::COMPLEX], resampler.shape.rate, history);
    let resampled = parts.part(resampler.recipe, &[parts.input(0)]);
    let filtered = parts.block(builder("fir_filter").set("taps", taps), &[resampled])?;
    let rotator = builder("rotator").set("phase_inc", TAU * params.frequency_offset);
    let shifted = parts.block(rotator, &[filtered])?;
    let noise = Noise { voltage, seed: params.noise_seed as i128 as u64, refills: like_gnuradio };
    let noisy = parts.part(Arc::new(noise), &[shifted]);
    for part in [resampled, filtered, shifted, noisy] {
        parts.tune(part);
    }
    parts.done(vec![noisy])
}

//! The tuner bank: many receivers on one wide stream. [`plan`] has the method.

mod bank;
mod engine;
mod framing;
mod gain;
mod native;
mod opencl;
mod phases;
mod plan;
mod ramp;
mod siblings;
mod transpose;

use std::sync::Arc;

use clradio_runtime::composite::Composite;
use clradio_runtime::spec::{
    Declaration, Effect, Form, GrcPorts, Letter, MAX_PORTS, Method, Recipe, RunningBlock, Settings,
    Spec, Stock, arg, example, params, refuse,
};
use fastrand::Rng;
use num_complex::Complex64;
pub(super) use siblings::shared_work;

use self::bank::{Bank, Taps};
use super::convolution::MAX_TAPS;
use crate::modulation::oscillator;
use crate::{Datum, Error, Item, Result, SampleType};

const MAX_RECEIVERS: usize = 1 << 16;
const TYPES: &[&str] = &["complex", "real", "cu8", "cs8", "cs16"];
/// A designed filter is so many periods of its bandwidth long. With the default bandwidth, its stop
/// band then starts just below half of the output's rate.
const PERIODS: f64 = 32.0;
const DEFAULT_SHARE: f64 = 0.8;

params! {
    struct Params {
        /// h, the impulse response, at the input's rate. With none, a low pass of `bandwidth` is
        /// designed.
        taps: Vec<Complex64> = numbers(0, MAX_TAPS).or_none().settable(),
        /// For each receiver, the frequency that moves to 0 Hz.
        frequencies: Vec<f64> = reals(1, MAX_RECEIVERS).tunable().by_name(),
        /// The input's rate, in the unit of the frequencies.
        sample_rate: f64 = positive().by_name(),
        /// D, the inputs for each output.
        decimation: usize = count(1, framing::MAX_DECIMATION).by_name(),
        /// Without taps, the width of a channel at −6 dB. The filter is flat over 77% of that, and
        /// 105 dB down outside 123%. 0 means 80% of the output's rate.
        bandwidth: f64 = between(0.0, f64::MAX).or(0).settable().by_name(),
        /// Whether one output has all receivers as a vector, or each has its own.
        vector_output: bool = flag().or(true).by_name(),
        kind: SampleType = type_among(TYPES).or("complex"),
    }
}

pub(crate) fn spec() -> Spec {
    Declaration::<Params> {
        name: "tuner_bank",
        doc: "Many receivers on one stream, which share one FFT. Channel k is what \
              `translating_fir_filter` gives for `frequencies[k]`. It is fastest with taps that \
              are 105 dB down outside the output's band. Integers are scaled as by `to_complex`.",
        stock: Letter::BOTH.map(stock).into(),
        recipe,
        example,
    }
    .with_warning(|params| {
        let warning = |(k, f): (usize, &f64)| {
            oscillator::warning(&format!("frequencies[{k}]"), *f, params.sample_rate)
        };
        params
            .frequencies
            .iter()
            .enumerate()
            .filter(|(_, f)| f.abs() > params.sample_rate / 2.0)
            .find_map(warning)
    })
    .effect_by(|params: &Params| {
        Effect::Receivers(params.frequencies.iter().map(|f| f / params.sample_rate).collect())
    })
}

fn stock(input: Letter) -> Stock {
    let arguments = [
        arg::of(Form::Complexes, "taps").starts("[]"),
        arg::reals("frequencies").starts("[0, 1000]"),
        arg::sample_rate("sample_rate"),
        arg::int("decimation"),
        arg::real("bandwidth").or(0.0),
        arg::flag("vector_output").or(true),
    ];
    let doc = "Retune one receiver, from any thread, from the next sample on. They count from 0.";
    let outputs = GrcPorts::of("len(frequencies) if vector_output else 1")
        .times("1 if vector_output else len(frequencies)");
    Stock::new(format!("tuner_bank_{}c", input.letter), arguments)
        .fix("type", input.name)
        .accessors(&["taps", "frequencies", "bandwidth"])
        .methods([Method::action(
            "set_frequency",
            doc,
            [arg::int("receiver"), arg::real("frequency")],
            retune,
        )])
        .listens("freq", |stock, block, message| {
            let value = |key| {
                message
                    .command(key)?
                    .cloned()
                    .ok_or_else(|| Error::invalid(format!("it has no {key}")))
            };
            stock.call(block, "set_frequency", &[value("receiver")?, value("freq")?]).map(drop)
        })
        .grc_ports([GrcPorts::scalar()], [outputs])
}

fn retune(block: &dyn RunningBlock, [receiver, frequency]: [Datum; 2]) -> Result<()> {
    block.set_all(vec![(
        &format!("frequencies[{receiver}]"),
        frequency.real().unwrap_or(f64::NAN).into(),
    )])
}

fn recipe(params: &Params) -> Result<Arc<dyn Recipe>> {
    let (count, floats) =
        (params.frequencies.len(), matches!(params.kind, SampleType::Real | SampleType::Complex));
    if !params.vector_output && count > MAX_PORTS {
        return Err(refuse!(
            params.vector_output,
            "is needed for over {MAX_PORTS} receivers, such as {count}"
        ));
    }
    let bank = Arc::new(Bank {
        taps: taps(params)?,
        frequencies: params.frequencies.clone(),
        sample_rate: params.sample_rate,
        decimation: params.decimation,
        input: if floats { params.kind } else { SampleType::Complex },
    });
    if floats && params.vector_output {
        return Ok(bank);
    }
    let shape = bank.shape();
    let mut block = Composite::new(vec![Item::new(params.kind, 1)], shape.rate, shape.history);
    let mut wire = block.input(0);
    if !floats {
        wire = block.block(crate::builder("to_complex"), &[wire])?;
    }
    wire = block.part(bank, &[wire]);
    block.tune(wire);
    crate::reshape::streams::end_composite(block, wire, params.vector_output)
}

fn taps(params: &Params) -> Result<Taps> {
    if !params.taps.is_empty() {
        return Ok(Taps::Given(params.taps.clone()));
    }
    let (rate, default) = (params.sample_rate, DEFAULT_SHARE / params.decimation as f64);
    let width = if params.bandwidth > 0.0 { params.bandwidth / rate } else { default };
    let least = PERIODS / (MAX_TAPS - 2) as f64;
    if !(least..=1.0).contains(&width) {
        let (least, asked) = (least * rate, width * rate);
        return Err(refuse!(
            params.bandwidth,
            "must be from {least} to {rate} at this sample_rate, not {asked}"
        ));
    }
    Ok(Taps::LowPass { length: (PERIODS / width).round() as usize | 1, cutoff: width / 2.0 })
}

fn example(rng: &mut Rng) -> Settings {
    let decimation = example::pick(rng, &[1, 2, 5, 17, 40, 300]);
    let designed = decimation <= 40 && rng.bool();
    let length = if designed { 0 } else { example::size(rng, (20 * decimation).min(900)) };
    let kind = example::sample_type(rng);
    let frequencies: Vec<_> =
        (0..example::size(rng, 20)).map(|_| 1.2e6 * example::real(rng)).collect();
    vec![
        ("taps", example::noise(rng, kind, length).into()),
        ("frequencies", frequencies.into()),
        ("sample_rate", 2.4e6.into()),
        ("decimation", decimation.into()),
        ("bandwidth", (example::pick(rng, &[0.0, 0.0, 1.0]) * 2.4e6 / decimation as f64).into()),
        ("vector_output", rng.bool().into()),
        ("type", example::pick(rng, &[&TYPES[..2], TYPES].concat()).into()),
    ]
}

//! The frequency-translating FIR filter.

use std::sync::Arc;

use clradio_runtime::composite::Composite;
use clradio_runtime::spec::{
    Declaration, Effect, Letter, Recipe, Spec, Stock, arg, example, params, refuse,
};
use num_complex::Complex64;

use super::convolution::{self, Convolution};
use super::fir;
use crate::modulation::oscillator;
use crate::{Item, Result, SampleType};

params! {
    struct Params {
        taps: Vec<Complex64> = convolution::taps(),
        decimation: usize = convolution::decimation(),
        /// The type of the input samples. Integers are not scaled.
        kind: SampleType = type_among(&["real", "complex", "s16"]).or("complex"),
        taps_type: &'static str = convolution::taps_type(),
        /// f, the frequency that moves to 0 Hz.
        center_freq: f64 = real().tunable(),
        /// fs, the input's rate in the unit of f. With 1, f is in cycles per sample.
        sample_rate: f64 = real(),
        /// Without it, c is 0.
        centred: bool = flag().or(true).by_name(),
        vlen: usize = vlen(),
    }
}

pub(crate) fn spec() -> Spec {
    let (c, f) = (Letter::C, Letter::F);
    let s = Letter { letter: 's', name: "s16", ..f };
    let stock = |types: (Letter, Letter)| {
        let arguments = [
            arg::int("decimation"),
            arg::of(types.1.list, "taps"),
            arg::real("center_freq").starts("0"),
            arg::sample_rate("sampling_freq"),
            arg::vlen().ours(),
        ];
        fir::stock("freq_xlating_fir_filter", types, Some(c), arguments)
            .accessors(&["center_freq"])
            .announces("center_freq", "freq")
            .listens("freq", |stock, block, message| match message.command("freq")? {
                Some(freq) => {
                    stock.call(block, "set_center_freq", std::slice::from_ref(freq)).map(drop)
                }
                None => Ok(()),
            })
    };
    Declaration::<Params> {
        name: "translating_fir_filter",
        doc: "y[m] = Σ h[k] · u[mD − k], where u[n] = x[n] · exp(−j2π(n + c)f/fs), and c is \
              the filter's centre, (taps − 1)/2. Each sample of a vector is filtered alone.",
        stock: [&[(c, c), (c, f), (f, c), (f, f), (s, c), (s, f)].map(stock)[..], &[by_fft()]]
            .concat(),
        recipe,
        example: |rng| {
            let mut tuning = vec![
                ("center_freq", (2e6 * example::real(rng)).into()),
                ("sample_rate", 2.4e6.into()),
            ];
            let (filter, centred) = (fir::example_on_vectors(rng), rng.bool());
            tuning.extend((rng.usize(..4) == 0).then(|| ("type", "s16".into())));
            [filter, tuning, vec![("centred", centred.into())]].concat()
        },
    }
    .with_warning(warning)
    .effect_by(|params: &Params| match params.vlen {
        1 => Effect::Tunes(params.center_freq / params.sample_rate),
        _ => Effect::Unknown,
    })
}

fn by_fft() -> Stock {
    let arguments = [
        arg::int("decim").sets("decimation"),
        arg::of(Letter::C.list, "taps"),
        arg::real("center_freq").starts("0"),
        arg::sample_rate("samp_rate"),
        arg::nthreads().ours(),
    ];
    let stock = fir::stock("freq_xlating_fft_filter", (Letter::C, Letter::C), None, arguments);
    stock.fix("centred", false).accessors(&["center_freq", "nthreads"]).resuming()
}

fn warning(params: &Params) -> Option<String> {
    let (decimation, rate) = (params.decimation, params.sample_rate);
    // Given in GNU Radio's order, the tuning lands in `sample_rate`, and the rate in `decimation`.
    if decimation > params.taps.len().max(1000) && decimation as f64 > rate.abs() {
        return Some(format!(
            "decimation is {decimation}, which is more than sample_rate {rate} and than the number \
             of taps; are the arguments in the right order?"
        ));
    }
    oscillator::warning("center_freq", params.center_freq, rate)
        .or_else(|| convolution::warning(&params.taps))
}

fn recipe(params: &Params) -> Result<Arc<dyn Recipe>> {
    let (frequency, sample_rate) = (params.center_freq, params.sample_rate);
    if sample_rate == 0.0 {
        return Err(refuse!(params.sample_rate, "must not be 0"));
    }
    let kind = if params.kind == SampleType::S16 { SampleType::Real } else { params.kind };
    let filter = Convolution::new(convolution::or_zero(&params.taps), params.taps_type, kind)
        .decimating(params.decimation)
        .mixing(frequency, sample_rate)
        .centred(params.centred)
        .for_vectors(params.vlen);
    if kind == params.kind {
        return Ok(filter);
    }
    let (shape, item) = (filter.shape(), Item::new(params.kind, params.vlen));
    let mut parts = Composite::new(vec![item], shape.rate, shape.history);
    let samples = parts.block(crate::builder("to_real"), &[parts.input(0)])?;
    let output = parts.part(filter, &[samples]);
    parts.tune(output);
    parts.done(vec![output])
}

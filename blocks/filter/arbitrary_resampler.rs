//! Resampling by any ratio.

use std::sync::Arc;

use num_complex::Complex64;

use super::convolution::{self, Convolution};
use super::pfb;
use super::polyphase::Polyphase;
use super::resampler;
use crate::spec::{Declaration, Effect, Letter, Recipe, Spec, Stock, arg, example, params, refuse};
use crate::stream::Rate;
use crate::{Result, SampleType};

/// An input lasts up to 2³⁷ ticks, so that the times of a whole launch fit 64 bits.
const TICK_BITS: u32 = 37;

params! {
    struct Params {
        /// Outputs for each input.
        rate: f64 = between(1e-5, 1e5).settable(),
        /// The filter, at `phases` times the input's rate. With none, a Kaiser low pass of gain 1
        /// is designed.
        taps: Vec<Complex64> = convolution::optional_taps(),
        /// The filters in the bank.
        phases: usize = count(1, 1 << 16).or(32),
        kind: SampleType = sample_type(),
        taps_type: &'static str = convolution::taps_type(),
        vlen: usize = vlen(),
    }
}

pub(crate) fn spec() -> Spec {
    let stock = |(letters, letter): (&str, Letter)| {
        let arguments = [
            arg::real("rate"),
            pfb::designed_taps(&["rate", "flt_size", "atten"]),
            arg::int("flt_size").sets("phases").or(32),
            pfb::attenuation(),
            arg::vlen().ours(),
        ];
        Stock::new(format!("pfb.arb_resampler_{letters}"), arguments)
            .fix("type", letter.name)
            .fix("taps_type", "real")
            .accessors(&["rate", "taps"])
            .methods([pfb::bank("phases")])
    };
    Declaration::<Params> {
        name: "arbitrary_resampler",
        doc: "Multiplies the sample rate by `rate`, with a filter bank that is interpolated \
              between its phases.",
        stock: [("ccf", Letter::C), ("fff", Letter::F)].map(stock).into(),
        recipe,
        example: |rng| {
            let (phases, rate) = (example::pick(rng, &[7, 32]), (4.0 * example::real(rng)).exp2());
            [
                resampler::example(rng, phases),
                vec![("phases", phases.into()), ("rate", rate.into())],
            ]
            .concat()
        },
    }
    .effect_by(|params| Effect::Resamples(params.rate))
}

fn recipe(params: &Params) -> Result<Arc<dyn Recipe>> {
    let (phases, ratio, mut filter) =
        (params.phases, params.rate, Convolution::new(&params.taps, params.taps_type, params.kind));
    if filter.length() == 0 {
        let taps = resampler::default_taps(phases, ratio, 0.4);
        filter = filter
            .with_taps(taps.map_err(|why| refuse!(params.taps, "cannot be designed: {why}"))?);
    }
    let bits = TICK_BITS - phases.next_power_of_two().ilog2();
    let up = (phases as u64) << bits;
    // The first output has the phase of the middle tap, which makes the delay a whole number of inputs.
    let first = ((filter.length() / 2 % phases) as i64) << bits;
    let rate = Rate::in_ticks(up, (up as f64 / ratio).round() as u64).first_at(first);
    Ok(Arc::new(Polyphase::new(filter, params.vlen, phases, rate)))
}

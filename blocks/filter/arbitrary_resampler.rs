//! Resampling by any ratio.

use std::sync::Arc;

use super::convolution::{self, Convolution};
use super::pfb;
use super::polyphase::Polyphase;
use super::resampler;
use crate::Result;
use crate::spec::{Engines, Letter, Param, Params, Recipe, Spec, Stock, arg, example};
use crate::stream::Rate;

/// An input lasts up to 2³⁷ ticks, so that the times of a whole launch fit 64 bits.
const TICK_BITS: u32 = 37;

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
    Spec {
        name: "arbitrary_resampler",
        doc: "Multiplies the sample rate by `rate`, with a filter bank that is interpolated between its phases.",
        params: vec![
            Param::between("rate", 1e-5, 1e5, "Outputs for each input.").settable(),
            resampler::optional_taps(
                "The filter, at `phases` times the input's rate. With none, a Kaiser low pass of gain 1 is designed.",
            ),
            Param::count("phases", 1, 1 << 16, "The filters in the bank.").or(32),
            Param::sample_type(),
            convolution::taps_type(),
            Param::vlen(),
        ],
        stock: [("ccf", Letter::C), ("fff", Letter::F)].map(stock).into(),
        engines: Engines::Both,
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
}

fn recipe(params: &Params) -> Result<Arc<dyn Recipe>> {
    let (phases, ratio, mut filter) =
        (params.count("phases"), params.real("rate"), Convolution::new(params)?);
    if filter.length() == 0 {
        filter = filter.with_taps(resampler::default_taps(params, phases, ratio, 0.4)?);
    }
    let bits = TICK_BITS - phases.next_power_of_two().ilog2();
    let up = (phases as u64) << bits;
    // The first output has the phase of the middle tap, which makes the delay a whole number of inputs.
    let first = ((filter.length() / 2 % phases) as i64) << bits;
    let rate = Rate::in_ticks(up, (up as f64 / ratio).round() as u64).first_at(first);
    Ok(Arc::new(Polyphase::new(filter, params.count("vlen"), phases, rate)))
}

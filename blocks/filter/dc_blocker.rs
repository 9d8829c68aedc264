//! The linear-phase DC blocker.

use std::sync::Arc;

use num_complex::Complex64;

use super::convolution::{Convolution, MAX_TAPS};
use crate::Result;
use crate::spec::{Engines, Form, Letter, Method, Param, Params, Recipe, Spec, arg, example};

pub(crate) fn spec() -> Spec {
    let stock = |letter: Letter| {
        let arguments = [
            arg::int("D").starts("32").sets("length"),
            arg::flag("long_form").or(true),
            arg::vlen().ours(),
        ];
        let delay =
            Method::reading("group_delay", "Return the delay in items.", Form::Int, |block| {
                Ok((block.real("length")? - 1.0) * (1.0 + block.real("long_form")?))
            });
        letter.stock("dc_blocker_", arguments).methods([delay])
    };
    Spec {
        name: "dc_blocker",
        doc: "Subtracts from the delayed input its mean over D items, taken twice in a row, or four times in the long form.",
        params: vec![
            Param::count("length", 1, MAX_TAPS / 4, "D. A larger one makes a narrower notch.")
                .or(32),
            Param::flag(
                "long_form",
                "The long form is flatter, and delays by 2D − 2 items in place of D − 1.",
            )
            .or(true),
            Param::sample_type(),
            Param::vlen(),
        ],
        stock: Letter::BOTH.map(stock).into(),
        engines: Engines::Both,
        recipe,
        example: |rng| {
            vec![
                ("length", (1 + example::size(rng, 100)).into()),
                ("long_form", rng.bool().into()),
                ("type", example::sample_type(rng).into()),
            ]
        },
    }
}

fn recipe(params: &Params) -> Result<Arc<dyn Recipe>> {
    let (length, mut taps) = (params.count("length"), vec![-1.0]);
    for _ in 0..if params.flag("long_form") { 4 } else { 2 } {
        let (mut sum, at) = (0.0, |n: usize| taps.get(n).copied().unwrap_or(0.0));
        let mean = |n: usize| {
            sum += at(n) - n.checked_sub(length).map_or(0.0, at);
            sum / length as f64
        };
        taps = (0..taps.len() + length - 1).map(mean).collect();
    }
    let middle = taps.len() / 2;
    taps[middle] += 1.0;
    let taps = taps.into_iter().map(Complex64::from).collect();
    Ok(Convolution::of(taps, params.sample_type()).for_vectors(params.count("vlen")))
}

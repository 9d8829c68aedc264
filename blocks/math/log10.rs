//! Decibels.

use wide::f32x8;

use super::arithmetic::{ADD, MULTIPLY};
use super::elementwise::Elementwise;
use super::simd::map_wide;
use crate::Item;
use crate::SampleType::Real;
use crate::block::{Param, Spec, Stock, example};
use crate::stream::{Formula, Op};

static LOG10: Op = Op {
    name: "floored_log10",
    source: include_str!("log10.cl"),
    output: Real,
    native: |x, y| {
        map_wide(x, y, |a: [f32; 8]| {
            f32x8::from_array(a.map(|a| if a < f32::MIN_POSITIVE { f32::MIN_POSITIVE } else { a }))
                .log10()
        });
    },
};

pub(crate) fn spec() -> Spec {
    Spec {
        name: "log10",
        doc: "y = n · log₁₀(x) + k. An x below 1.18e-38, the smallest normal float, counts as that.",
        params: vec![
            Param::real("n", "The factor: 10 for power in decibels, 20 for amplitude.")
                .or(1)
                .settable(),
            Param::real("k", "The offset.").or(0).settable(),
            Param::vlen(),
        ],
        stock: vec![Stock::new("nlog10_ff", "n: float = 1.0, vlen: int = 1, k: float = 0.0")],
        design: |params| {
            let (n, k) = (params.real("n"), params.real("k"));
            let formula = Formula::Input(0, Real)
                .map(&LOG10)
                .zip(MULTIPLY.on(Real), Formula::real(n))
                .zip(ADD.on(Real), Formula::real(k));
            Elementwise::new(vec![Item::new(Real, params.count("vlen"))])
                .output(Real, formula, move |x, _| {
                    (n * x[0].re.max(f32::MIN_POSITIVE.into()).log10() + k).into()
                })
                .done()
        },
        example: |rng| {
            vec![
                ("n", (20.0 * example::real(rng)).into()),
                ("k", example::real(rng).into()),
                example::vlen(rng),
            ]
        },
    }
}

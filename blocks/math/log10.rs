//! Decibels.

use wide::f32x8;

use super::arithmetic::{ADD, DIVIDE, MULTIPLY};
use super::elementwise::Elementwise;
use super::polar::ABSOLUTE;
use super::simd::{map, map_wide};
use crate::Item;
use crate::SampleType::Real;
use crate::block::{Param, Params, Settings, Spec, Stock, example};
use crate::stream::{Formula, Op};

static FLOOR: Op = Op {
    name: "floored",
    source: include_str!("log10.cl"),
    output: Real,
    native: |x, y| map(x, y, |a: f32| if a < f32::MIN_POSITIVE { f32::MIN_POSITIVE } else { a }),
};

static LOG10: Op = Op {
    name: "log10",
    source: "",
    output: Real,
    native: |x, y| map_wide(x, y, |a: [f32; 8]| f32x8::from_array(a).log10()),
};

pub(crate) fn spec() -> Spec {
    Spec {
        name: "log10",
        doc: "y = n · log₁₀(x) + k",
        params: Decibels::params(1),
        stock: vec![Stock::new("nlog10_ff", "n: float = 1.0, vlen: int = 1, k: float = 0.0")],
        design: |params| {
            let scale = Decibels::new(params);
            Elementwise::new(vec![Item::new(Real, params.count("vlen"))])
                .output(Real, scale.formula(Formula::Input(0, Real)), move |x, _| {
                    scale.exact(x[0].re).into()
                })
                .done()
        },
        example,
    }
}

pub(crate) fn snr() -> Spec {
    let absolute = Param::flag("absolute", "Whether to drop the result's sign.").or(false);
    let stock = Stock::new("snr_ff", "n: float = 10.0, k: float = 0.0, vlen: int = 1");
    Spec {
        name: "snr",
        doc: "y = n · log₁₀(x₀ / x₁) + k: the ratio of a signal's power to the noise's, in decibels.",
        params: [Decibels::params(10), vec![absolute]].concat(),
        stock: vec![stock.accessors(&["n", "k"])],
        design: |params| {
            let (scale, absolute) = (Decibels::new(params), params.flag("absolute"));
            let ratio = Formula::Input(0, Real).zip(DIVIDE.on(Real), Formula::Input(1, Real));
            let signed = scale.formula(ratio);
            Elementwise::new(vec![Item::new(Real, params.count("vlen")); 2])
                .output(Real, if absolute { signed.map(&ABSOLUTE) } else { signed }, move |x, _| {
                    let signed = scale.exact(x[0].re / x[1].re);
                    (if absolute { signed.abs() } else { signed }).into()
                })
                .done()
        },
        example: |rng| [example(rng), vec![("absolute", rng.bool().into())]].concat(),
    }
}

#[derive(Clone, Copy)]
struct Decibels {
    n: f64,
    k: f64,
    floor: bool,
}

impl Decibels {
    fn params(n: i32) -> Vec<Param> {
        vec![
            Param::real("n", "The factor: 10 for power in decibels, 20 for amplitude.")
                .or(n)
                .settable(),
            Param::real("k", "The offset.").or(0).settable(),
            Param::flag(
                "floor",
                "Whether a value below 1.18e-38, the smallest normal float, counts as that.",
            )
            .or(true),
            Param::vlen(),
        ]
    }

    fn new(params: &Params) -> Self {
        Self { n: params.real("n"), k: params.real("k"), floor: params.flag("floor") }
    }

    fn formula(self, x: Formula) -> Formula {
        let logarithm = if self.floor { x.map(&FLOOR) } else { x }.map(&LOG10);
        logarithm
            .zip(MULTIPLY.on(Real), Formula::real(self.n))
            .zip(ADD.on(Real), Formula::real(self.k))
    }

    fn exact(self, x: f64) -> f64 {
        self.n * if self.floor { x.max(f32::MIN_POSITIVE.into()) } else { x }.log10() + self.k
    }
}

fn example(rng: &mut fastrand::Rng) -> Settings {
    vec![
        ("n", (20.0 * example::real(rng)).into()),
        ("k", example::real(rng).into()),
        example::vlen(rng),
    ]
}

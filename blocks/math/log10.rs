//! Decibels.

use clradio_device::native::exponentials::log10;
use clradio_device::native::simd::map;
use clradio_runtime::fusion::{Formula, Op};
use clradio_runtime::spec::field::{self, Field};
use clradio_runtime::spec::{Declaration, Effect, Settings, Spec, Stock, arg, example, params};

use super::arithmetic::{ADD, DIVIDE, MULTIPLY};
use super::elementwise::Elementwise;
use super::polar::ABSOLUTE;
use crate::Item;
use crate::SampleType::Real;

static FLOOR: Op = Op {
    name: "floored",
    source: include_str!("log10.cl"),
    output: Real,
    native: |x, y| map(x, y, |a: f32| if a < f32::MIN_POSITIVE { f32::MIN_POSITIVE } else { a }),
};

static LOG10: Op = Op { name: "log10", source: "", output: Real, native: |x, y| map(x, y, log10) };

params! {
    struct Params {
        n: f64 = factor().or(1),
        k: f64 = offset(),
        floor: bool = floor(),
        vlen: usize = vlen(),
    }
}

pub(crate) fn spec() -> Spec {
    Declaration::<Params> {
        name: "log10",
        doc: "y = n · log₁₀(x) + k",
        stock: vec![Stock::new(
            "nlog10_ff",
            [arg::real("n").or(1.0), arg::vlen(), arg::real("k").or(0.0)],
        )],
        recipe: |params| {
            let scale = Decibels { n: params.n, k: params.k, floor: params.floor };
            Elementwise::new(vec![Item::new(Real, params.vlen)])
                .output(Real, scale.formula(Formula::Input(0, Real)), move |x, _| {
                    scale.exact(x[0].re).into()
                })
                .done()
        },
        example,
    }
    .effect(Effect::Decibels)
}

params! {
    struct Snr {
        n: f64 = factor().or(10),
        k: f64 = offset(),
        floor: bool = floor(),
        vlen: usize = vlen(),
        /// Whether to drop the result's sign.
        absolute: bool = flag().or(false),
    }
}

pub(crate) fn snr() -> Spec {
    let stock =
        Stock::new("snr_ff", [arg::real("n").or(10.0), arg::real("k").or(0.0), arg::vlen()]);
    Declaration::<Snr> {
        name: "snr",
        doc: "y = n · log₁₀(x₀ / x₁) + k: the ratio of a signal's power to the noise's, in \
              decibels.",
        stock: vec![stock.accessors(&["n", "k"])],
        recipe: |params| {
            let (scale, absolute) =
                (Decibels { n: params.n, k: params.k, floor: params.floor }, params.absolute);
            let ratio = Formula::Input(0, Real).zip(DIVIDE.on(Real), Formula::Input(1, Real));
            let signed = scale.formula(ratio);
            Elementwise::new(vec![Item::new(Real, params.vlen); 2])
                .output(Real, if absolute { signed.map(&ABSOLUTE) } else { signed }, move |x, _| {
                    let signed = scale.exact(x[0].re / x[1].re);
                    (if absolute { signed.abs() } else { signed }).into()
                })
                .done()
        },
        example: |rng| [example(rng), vec![("absolute", rng.bool().into())]].concat(),
    }
    .effect(Effect::Decibels)
}

fn factor() -> Field<f64> {
    field::real()
        .doc("The factor: 10 for power in decibels, 20 for amplitude.")
        .any_float_in_stock()
        .settable()
}

fn offset() -> Field<f64> {
    field::real().doc("The offset.").or(0).any_float_in_stock().settable()
}

fn floor() -> Field<bool> {
    let doc = "Whether a value below 1.18e-38, the smallest normal float, counts as that.";
    field::flag().doc(doc).or(true)
}

#[derive(Clone, Copy)]
struct Decibels {
    n: f64,
    k: f64,
    floor: bool,
}

impl Decibels {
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

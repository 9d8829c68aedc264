//! Decibels.

use std::f32::consts::{FRAC_1_SQRT_2, LOG10_2, LOG10_E};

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

/// It has no branch, so that the compiler vectorises it.
#[inline(always)]
fn log10(x: f32) -> f32 {
    let (normal, shift) = if x < f32::MIN_POSITIVE { (x * 16_777_216.0, 24) } else { (x, 0) };
    // x = m · 2^exponent, with m between √½ and √2.
    let exponent = normal.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i32 >> 23;
    let m = f32::from_bits(normal.to_bits().wrapping_sub((exponent << 23) as u32));
    // ln m = 2 · artanh(s), by its series.
    let s = (m - 1.0) / (m + 1.0);
    let series = [7.0, 5.0, 3.0, 1.0].into_iter().fold(1.0 / 9.0, |sum, n| sum * (s * s) + 1.0 / n);
    let value = (exponent - shift) as f32 * LOG10_2 + 2.0 * LOG10_E * s * series;
    let special = if x == 0.0 {
        f32::NEG_INFINITY
    } else if x < 0.0 {
        f32::NAN
    } else {
        x
    };
    if (x > 0.0) & (x < f32::INFINITY) { value } else { special }
}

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

#[cfg(test)]
mod tests {
    #[test]
    fn the_logarithm_is_right_across_all_floats() {
        let special = [0.0, -0.0, 1.0, f32::INFINITY, f32::NEG_INFINITY, f32::MAX];
        for x in (0..=u32::MAX).step_by(997).map(f32::from_bits).chain(special) {
            let (got, exact) = (f64::from(super::log10(x)), f64::from(x).log10());
            let close = got == exact || (got - exact).abs() <= 3e-7 * exact.abs().min(50.0);
            assert!(close || got.is_nan() && exact.is_nan(), "{x:e}: {got} for {exact}");
        }
    }
}

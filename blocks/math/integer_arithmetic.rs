//! Blocks whose input and output are both integers.

use clradio_device::native::simd::{map, zip};
use clradio_runtime::fusion::{Formula, Op};
use clradio_runtime::spec::{Declaration, Effect, Spec, Stock, arg, example, params, refuse};
use num_complex::{Complex32, Complex64};

use super::elementwise::Elementwise;
use crate::Item;
use crate::SampleType::{self, Complex, S8, S16, S32};

const fn op(name: &'static str, output: SampleType, native: fn([&[u8]; 2], &mut [u8])) -> Op {
    Op { name, source: include_str!("integer_arithmetic.cl"), output, native }
}

/// Joins the upper and the lower 16 bits.
fn factor(k: Complex32) -> i32 {
    (k.re as i32) << 16 | k.im as i32
}

static MULTIPLY_S16: Op = op("multiply_s16", S16, |x, y| {
    zip(x, y, |a: i16, k: Complex32| a.wrapping_mul(factor(k) as i16))
});
static MULTIPLY_S32: Op =
    op("multiply_s32", S32, |x, y| zip(x, y, |a: i32, k: Complex32| a.wrapping_mul(factor(k))));
static WIDEN: Op = op("widen_s8", S16, |x, y| map(x, y, |a: i8| i16::from(a) << 8));
static NARROW: Op = op("narrow_s16", S8, |x, y| map(x, y, |a: i16| (a >> 8) as i8));

params! {
    struct Multiplying {
        /// The factor, within the range of the samples' type.
        k: i64 = whole(i32::MIN.into(), i32::MAX.into()).settable(),
        kind: SampleType = type_among(&["s16", "s32"]),
        vlen: usize = vlen(),
    }
}

pub(crate) fn multiply() -> Spec {
    let stock = |(name, kind)| {
        Stock::new(name, [arg::int("k"), arg::vlen()]).fix("type", kind).accessors(&["k"])
    };
    Declaration::<Multiplying> {
        name: "multiply_integers",
        doc: "y = x · k, for integers. A product beyond the type's range wraps around.",
        stock: [("multiply_const_ii", "s32"), ("multiply_const_ss", "s16")].map(stock).into(),
        recipe: |params| {
            let Multiplying { k, kind, vlen, .. } = *params;
            let half = 1_i64 << (8 * kind.bytes() - 1);
            if !(-half..half).contains(&k) {
                return Err(refuse!(params.k, "must be from {} to {}, not {k}", -half, half - 1));
            }
            let bits = Complex64::new((k >> 16 & 0xffff) as f64, (k & 0xffff) as f64);
            let op = if kind == S16 { &MULTIPLY_S16 } else { &MULTIPLY_S32 };
            let formula = Formula::Input(0, kind).zip(op, Formula::constant(&[bits], Complex));
            let wrapped = move |x: f64| ((x as i64 * k + half).rem_euclid(2 * half) - half) as f64;
            Elementwise::new(vec![Item::new(kind, vlen)])
                .output(kind, formula, move |x, _| wrapped(x[0].re).into())
                .done()
        },
        example: |rng| {
            let (kind, k) =
                if rng.bool() { ("s16", rng.i16(..).into()) } else { ("s32", rng.i32(..)) };
            vec![("k", k.into()), ("type", kind.into()), example::vlen(rng)]
        },
    }
    .effect(Effect::Keeps)
}

params! {
    struct Resizing {
        /// The type of the input samples. The output has the other type.
        kind: SampleType = type_among(&["s8", "s16"]),
        vlen: usize = vlen(),
    }
}

pub(crate) fn resize() -> Spec {
    let stock = |(name, kind)| Stock::new(name, [arg::vlen()]).fix("type", kind);
    Declaration::<Resizing> {
        name: "resize_integers",
        doc: "Converts between 8 and 16 bits at the same full scale: y = 256 · x for s8, and \
              x/256, rounded down, for s16.",
        stock: [("char_to_short", "s8"), ("short_to_char", "s16")].map(stock).into(),
        recipe: |&Resizing { kind, vlen, .. }| {
            let (op, scale) = if kind == S8 { (&WIDEN, 256.0) } else { (&NARROW, 1.0 / 256.0) };
            Elementwise::new(vec![Item::new(kind, vlen)])
                .output(op.output, Formula::Input(0, kind).map(op), move |x, _| {
                    (x[0].re * scale).floor().into()
                })
                .done()
        },
        example: |rng| {
            vec![("type", example::pick(rng, &["s8", "s16"]).into()), example::vlen(rng)]
        },
    }
    .effect(Effect::Keeps)
}

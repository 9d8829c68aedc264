//! The complex conjugate, alone and in a product.

use num_complex::Complex32;

use super::arithmetic::MULTIPLY;
use super::elementwise::Elementwise;
use crate::Item;
use crate::SampleType::Complex;
use crate::fusion::{Formula, Op};
use crate::native::simd::map;
use crate::spec::{Engines, Param, Spec, Stock, arg, example};

static CONJUGATE: Op = Op {
    name: "complex_conjugate",
    // The prelude defines it.
    source: "",
    output: Complex,
    native: |x, y| map(x, y, |a: Complex32| a.conj()),
};

/// x₀ · conj(x₁)
pub(crate) fn product_with_conjugate() -> Formula {
    Formula::Input(0, Complex).zip(MULTIPLY.on(Complex), Formula::Input(1, Complex).map(&CONJUGATE))
}

pub(crate) fn conjugate() -> Spec {
    Spec {
        name: "conjugate",
        doc: "y = conj(x)",
        params: vec![Param::vlen()],
        stock: vec![Stock::new("conjugate_cc", [])],
        engines: Engines::Both,
        recipe: |params| {
            Elementwise::new(vec![Item::new(Complex, params.count("vlen"))])
                .output(Complex, Formula::Input(0, Complex).map(&CONJUGATE), |x, _| x[0].conj())
                .done()
        },
        example: |rng| vec![example::vlen(rng)],
    }
}

pub(crate) fn multiply_conjugate() -> Spec {
    Spec {
        name: "multiply_conjugate",
        doc: "y = x₀ · conj(x₁)",
        params: vec![Param::vlen()],
        stock: vec![Stock::new("multiply_conjugate_cc", [arg::vlen()])],
        engines: Engines::Both,
        recipe: |params| {
            Elementwise::new(vec![Item::new(Complex, params.count("vlen")); 2])
                .output(Complex, product_with_conjugate(), |x, _| x[0] * x[1].conj())
                .done()
        },
        example: |rng| vec![example::vlen(rng)],
    }
}

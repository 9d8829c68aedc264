//! Magnitude and argument.

use std::sync::Arc;

use num_complex::{Complex32, Complex64};
use wide::f32x8;

use super::elementwise::Elementwise;
use super::simd::{map, map_wide};
use crate::SampleType::{Complex, Real};
use crate::block::{Design, Param, Params, Spec, Stock, example};
use crate::stream::{Formula, Op};
use crate::{Item, Result};

const SOURCE: &str = include_str!("polar.cl");

static MAGNITUDE: Op = Op {
    name: "magnitude",
    source: SOURCE,
    output: Real,
    native: |x, y| map(x, y, |a: Complex32| a.norm_sqr().sqrt()),
};

static MAGNITUDE_SQUARED: Op = Op {
    name: "magnitude_squared",
    source: SOURCE,
    output: Real,
    native: |x, y| map(x, y, |a: Complex32| a.norm_sqr()),
};

pub(crate) static ARGUMENT: Op = Op {
    name: "argument",
    source: SOURCE,
    output: Real,
    native: |x, y| {
        map_wide(x, y, |a: [Complex32; 8]| {
            let (re, im) = (
                f32x8::from_array(a.map(|a| a.re + 0.0)),
                f32x8::from_array(a.map(|a| a.im + 0.0)),
            );
            (re.is_nan() | im.is_nan()).select(f32x8::splat(f32::NAN), im.atan2(re))
        });
    },
};

/// The angle in (−π, π]. Adding zero clears the sign of a zero, so that silence has the angle 0.
pub(crate) fn angle(x: Complex64) -> f64 {
    (x.im + 0.0).atan2(x.re + 0.0)
}

pub(crate) fn magnitude() -> Spec {
    spec("magnitude", "y = |x|", "complex_to_mag", |params| {
        design(params, &[(&MAGNITUDE, Complex64::norm)])
    })
}

pub(crate) fn magnitude_squared() -> Spec {
    spec("magnitude_squared", "y = |x|²", "complex_to_mag_squared", |params| {
        design(params, &[(&MAGNITUDE_SQUARED, |x| x.norm_sqr())])
    })
}

pub(crate) fn argument() -> Spec {
    spec(
        "argument",
        "y = arg(x), from −π to π. The argument of 0 is 0.",
        "complex_to_arg",
        |params| design(params, &[(&ARGUMENT, angle)]),
    )
}

pub(crate) fn magnitude_and_argument() -> Spec {
    spec("magnitude_and_argument", "y₀ = |x| and y₁ = arg(x)", "complex_to_magphase", |params| {
        design(params, &[(&MAGNITUDE, Complex64::norm), (&ARGUMENT, angle)])
    })
}

fn spec(
    name: &'static str,
    doc: &'static str,
    stock: &str,
    design: fn(&Params) -> Result<Arc<dyn Design>>,
) -> Spec {
    let stock = vec![Stock::new(stock, "vlen: int = 1")];
    Spec {
        name,
        doc,
        params: vec![Param::vlen()],
        stock,
        design,
        example: |rng| vec![example::vlen(rng)],
    }
}

/// An operation with its definition in float64.
type Part = (&'static Op, fn(Complex64) -> f64);

fn design(params: &Params, parts: &[Part]) -> Result<Arc<dyn Design>> {
    let mut block = Elementwise::new(vec![Item::new(Complex, params.count("vlen"))]);
    for &(op, exact) in parts {
        block =
            block.output(Real, Formula::Input(0, Complex).map(op), move |x, _| exact(x[0]).into());
    }
    block.done()
}

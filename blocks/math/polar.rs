//! Magnitude and argument.

use clradio_device::native::simd::{map, zip};
use clradio_device::native::trigonometry;
use clradio_runtime::fusion::{Formula, Op};
use clradio_runtime::spec::Spec;
use num_complex::{Complex32, Complex64};

use super::elementwise::Elementwise;
use super::parts::recipe;
use crate::Item;
use crate::SampleType::{Complex, Real};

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
    native: |x, y| map(x, y, trigonometry::angle),
};

static FROM_POLAR: Op = Op {
    name: "from_polar",
    source: SOURCE,
    output: Complex,
    native: |x, y| zip(x, y, from_polar),
};

#[inline(always)]
fn from_polar(magnitude: f32, angle: f32) -> Complex32 {
    magnitude * trigonometry::phasor(angle)
}

pub(super) static ABSOLUTE: Op =
    Op { name: "fabs", source: "", output: Real, native: |x, y| map(x, y, f32::abs) };

/// The angle in (−π, π]. Adding zero clears the sign of a zero, so that silence has the angle 0.
pub(crate) fn angle(x: Complex64) -> f64 {
    (x.im + 0.0).atan2(x.re + 0.0)
}

pub(crate) fn magnitude() -> Spec {
    Spec::of_vlen("magnitude", "y = |x|", "complex_to_mag", |vlen| {
        recipe(vlen, &[(&MAGNITUDE, Complex64::norm)])
    })
}

pub(crate) fn magnitude_squared() -> Spec {
    Spec::of_vlen("magnitude_squared", "y = |x|²", "complex_to_mag_squared", |vlen| {
        recipe(vlen, &[(&MAGNITUDE_SQUARED, |x| x.norm_sqr())])
    })
}

pub(crate) fn argument() -> Spec {
    let doc = "y = arg(x), from −π to π. The argument of 0 is 0.";
    Spec::of_vlen("argument", doc, "complex_to_arg", |vlen| recipe(vlen, &[(&ARGUMENT, angle)]))
}

pub(crate) fn magnitude_and_argument() -> Spec {
    let doc = "y₀ = |x| and y₁ = arg(x)";
    Spec::of_vlen("magnitude_and_argument", doc, "complex_to_magphase", |vlen| {
        recipe(vlen, &[(&MAGNITUDE, Complex64::norm), (&ARGUMENT, angle)])
    })
}

pub(crate) fn from_magnitude_and_argument() -> Spec {
    let doc = "y = x₀ · exp(j · x₁)";
    Spec::of_vlen("from_magnitude_and_argument", doc, "magphase_to_complex", |vlen| {
        let formula = Formula::Input(0, Real).zip(&FROM_POLAR, Formula::Input(1, Real));
        Elementwise::new(vec![Item::new(Real, vlen); 2])
            .output(Complex, formula, |x, _| Complex64::from_polar(x[0].re, x[1].re))
            .done()
    })
}

pub(crate) fn absolute() -> Spec {
    Spec::of_vlen("absolute", "y = |x|, of real samples.", "abs_ff", |vlen| {
        Elementwise::new(vec![Item::new(Real, vlen)])
            .output(Real, Formula::Input(0, Real).map(&ABSOLUTE), |x, _| x[0].norm().into())
            .done()
    })
}

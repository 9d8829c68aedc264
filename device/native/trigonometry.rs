//! Angles and phasors, to the accuracy of a float. They have no branch and no call, so the compiler
//! vectorises a loop over them, and every instruction set gives the same bits.

use std::f32::consts::{FRAC_PI_2, PI};
use std::f64;
use std::ops::{Add, Mul};

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, u32x16};
use num_complex::Complex32;

/// The argument, from −π to π. Zeros count as positive, so the argument of 0 is 0.
#[inline(always)]
pub fn angle(Complex32 { re, im }: Complex32) -> f32 {
    let is_steep = im.abs() > re.abs();
    let (small, large) = if is_steep { (re.abs(), im.abs()) } else { (im.abs(), re.abs()) };
    // Two zeros, or two infinities, have no quotient.
    let x = if small == large { f32::from(large > 0.0) } else { small / large };
    // Abramowitz and Stegun, 4.4.49. Sums of pairs shorten the delay in a feedback loop.
    let (x2, x4) = (x * x, (x * x) * (x * x));
    let low = (-0.333_331_46 + 0.199_935_51 * x2) + (-0.142_089 + 0.106_562_64 * x2) * x4;
    let high = (-0.075_289_64 + 0.042_909_615 * x2) + (-0.016_165_737 + 0.002_866_225_7 * x2) * x4;
    let octant = x + (x * x2) * (low + high * (x4 * x4));
    let quadrant = if is_steep { FRAC_PI_2 - octant } else { octant };
    let half = if re < 0.0 { PI - quadrant } else { quadrant };
    if im < 0.0 { -half } else { half }
}

/// As C's `atan2`, for which the signs of zeros count.
#[inline(always)]
pub fn atan2(im: f32, re: f32) -> f32 {
    let is_backward = (im == 0.0) & (re == 0.0) & re.is_sign_negative();
    let half = angle(Complex32::new(re, im.abs()));
    if is_backward { PI } else { half }.copysign(im)
}

/// A sum with this is rounded to a whole number, which its lowest bits hold.
pub const ROUNDER: f64 = (3_u64 << 51) as f64;
/// A huge angle has lost its phase, but its phasor must still have the length 1.
const LARGEST_REST: f32 = 0.8;
const SINE: [f32; 4] = [-1.0 / 6.0, 1.0 / 120.0, -1.0 / 5040.0, 1.0 / 362_880.0];
const COSINE: [f32; 4] = [-0.5, 1.0 / 24.0, -1.0 / 720.0, 1.0 / 40_320.0];

/// The cosine and the sine of an angle within ±π/4.
#[inline(always)]
fn cos_sin<T>(x: T) -> [T; 2]
where
    T: Copy + Add<Output = T> + Mul<Output = T> + Add<f32, Output = T> + Mul<f32, Output = T>,
{
    let x2 = x * x;
    let cos = ((x2 * COSINE[3] + COSINE[2]) * x2 + COSINE[1]) * x2 + COSINE[0];
    let sin = ((x2 * SINE[3] + SINE[2]) * x2 + SINE[1]) * x2 + SINE[0];
    [x2 * cos + 1.0, x + (x * x2) * sin]
}

/// exp(j · angle)
#[inline(always)]
pub fn phasor(angle: f32) -> Complex32 {
    let quarters = f64::from(angle) * f64::consts::FRAC_2_PI;
    let rounded = quarters + ROUNDER;
    let rest = ((quarters - (rounded - ROUNDER)) * f64::consts::FRAC_PI_2) as f32;
    let [cos, sin] = cos_sin(rest.clamp(-LARGEST_REST, LARGEST_REST));
    let quadrant = rounded.to_bits() as u32;
    let (re, im) = if quadrant & 1 == 0 { (cos, sin) } else { (-sin, cos) };
    if quadrant & 2 == 0 { Complex32::new(re, im) } else { Complex32::new(-re, -im) }
}

/// The real and the imaginary parts of eight such phasors. In a feedback loop's step the compiler
/// would not vectorise them by itself.
#[inline(always)]
pub fn phasors<S: Simd>(simd: S, angles: f32x8<S>) -> [f32x8<S>; 2] {
    let (low, high) = angles.widen();
    let quarters = low.combine(high) * f64::consts::FRAC_2_PI;
    let rounded = quarters + ROUNDER;
    let (low, high) = ((quarters - (rounded - ROUNDER)) * f64::consts::FRAC_PI_2).split();
    let (rest, limit) = (low.narrow(high), f32x8::splat(simd, LARGEST_REST));
    let [cos, sin] = cos_sin(rest.abs().simd_gt(limit).select(limit.copysign(rest), rest));
    let (low, high) = rounded.bitcast::<u32x16<S>>().split();
    let quadrant = low.unzip_low(high);
    let (is_even, is_first_half) = ((quadrant & 1).simd_eq(0), (quadrant & 2).simd_eq(0));
    let (re, im) = (is_even.select(cos, -sin), is_even.select(sin, cos));
    [is_first_half.select(re, -re), is_first_half.select(im, -im)]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbers() -> impl Iterator<Item = f32> + Clone {
        let special = [0.0, 1.0, 1e-45, f32::MAX, f32::INFINITY, f32::NAN];
        let usual = (-200..200).map(|n| 1.09_f32.powi(n));
        special.into_iter().chain(usual).flat_map(|x| [x, -x])
    }

    #[test]
    fn angles_are_those_of_float64() {
        for (re, im) in numbers().flat_map(|re| numbers().map(move |im| (re, im))) {
            let exact = (f64::from(im) + 0.0).atan2(f64::from(re) + 0.0);
            let got = f64::from(angle(Complex32::new(re, im)));
            let is_near = (got - exact).abs() <= 2.5e-7 * exact.abs() + 2e-45;
            assert!(is_near || (got.is_nan() && exact.is_nan()), "{got} for {re}, {im}");
        }
    }

    #[test]
    fn eight_phasors_have_the_bits_of_single_ones() {
        let bits = |x: f32| (!x.is_nan()).then(|| x.to_bits());
        for x in Vec::from_iter(numbers()).chunks_exact(8) {
            let [re, im]: [[f32; 8]; 2] = crate::vectorized!(simd => {
                phasors(simd, f32x8::from_slice(simd, x)).map(Into::into)
            });
            for (n, one) in x.iter().map(|x| phasor(*x)).enumerate() {
                assert_eq!([re[n], im[n]].map(bits), [one.re, one.im].map(bits), "{}", x[n]);
            }
        }
    }

    #[test]
    fn phasors_are_those_of_float64() {
        for x in numbers() {
            let ((sin, cos), got) = (f64::from(x).sin_cos(), phasor(x));
            let errors =
                [f64::from(got.re) - cos, (f64::from(got.im) - sin) / f64::from(x.abs().min(1.0))];
            match x.abs() {
                0.0 => assert_eq!(got, Complex32::ONE),
                ..1e8 => assert!(errors.iter().all(|error| error.abs() < 2e-7), "{got} for {x}"),
                ..f32::INFINITY => assert!((got.norm() - 1.0).abs() < 1e-6, "{got} for {x}"),
                _ => assert!(got.re.is_nan() && got.im.is_nan(), "{got} for {x}"),
            }
        }
    }
}

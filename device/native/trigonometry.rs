//! Angles and phasors, to the accuracy of a float. They have no branch and no call, so the compiler
//! vectorises a loop over them, and every instruction set gives the same bits.

use std::f32::consts::{FRAC_PI_2, PI};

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

/// exp(j · angle)
#[inline(always)]
pub fn phasor(angle: f32) -> Complex32 {
    use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};
    /// A sum with this is rounded to a whole number, which its lowest bits hold.
    const ROUNDER: f64 = (3_u64 << 51) as f64;
    let quarters = f64::from(angle) * FRAC_2_PI;
    let rounded = quarters + ROUNDER;
    // A huge angle has lost its phase, but its phasor must still have the length 1.
    let x = (((quarters - (rounded - ROUNDER)) * FRAC_PI_2) as f32).clamp(-0.8, 0.8);
    let (x2, quadrant) = (x * x, rounded.to_bits() as u32);
    let series = |terms: [f32; 4]| ((terms[3] * x2 + terms[2]) * x2 + terms[1]) * x2 + terms[0];
    let sin = x + (x * x2) * series([-1.0 / 6.0, 1.0 / 120.0, -1.0 / 5040.0, 1.0 / 362_880.0]);
    let cos = 1.0 + x2 * series([-0.5, 1.0 / 24.0, -1.0 / 720.0, 1.0 / 40_320.0]);
    let (re, im) = if quadrant & 1 == 0 { (cos, sin) } else { (-sin, cos) };
    if quadrant & 2 == 0 { Complex32::new(re, im) } else { Complex32::new(-re, -im) }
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

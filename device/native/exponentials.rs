//! Logarithms, exponentials and powers, to the accuracy of a float. They have no branch and no call,
//! so the compiler vectorises a loop over them.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, LOG10_2, LOG10_E};
use std::f64;

use super::trigonometry::ROUNDER;

/// The natural logarithm.
#[inline(always)]
pub fn ln(x: f32) -> f32 {
    logarithm(x, LN_2, 1.0)
}

/// The logarithm to base 2.
#[inline(always)]
pub fn log2(x: f32) -> f32 {
    logarithm(x, 1.0, LOG2_E)
}

/// The logarithm to base 10.
#[inline(always)]
pub fn log10(x: f32) -> f32 {
    logarithm(x, LOG10_2, LOG10_E)
}

/// The logarithm to the base that gives `of_two` for 2 and `of_e` for e.
#[inline(always)]
fn logarithm(x: f32, of_two: f32, of_e: f32) -> f32 {
    let (normal, shift) = if x < f32::MIN_POSITIVE { (x * 16_777_216.0, 24) } else { (x, 0) };
    // x = m · 2^exponent, with m between √½ and √2.
    let exponent = normal.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i32 >> 23;
    let m = f32::from_bits(normal.to_bits().wrapping_sub((exponent << 23) as u32));
    // ln m = 2 · artanh(s), by its series.
    let s = (m - 1.0) / (m + 1.0);
    let series = [7.0, 5.0, 3.0, 1.0].into_iter().fold(1.0 / 9.0, |sum, n| sum * (s * s) + 1.0 / n);
    let value = (exponent - shift) as f32 * of_two + 2.0 * of_e * s * series;
    if (x > 0.0) & (x < f32::INFINITY) { value } else { special_logarithm(x) }
}

/// The logarithm of 0, a negative number, infinity or NaN.
#[inline(always)]
fn special_logarithm(x: f32) -> f32 {
    if x == 0.0 {
        f32::NEG_INFINITY
    } else if x < 0.0 {
        f32::NAN
    } else {
        x
    }
}

/// The same in float64, for an argument in the range of a float.
#[inline(always)]
fn fine_ln(x: f64) -> f64 {
    let exponent = x.to_bits().wrapping_sub(f64::consts::FRAC_1_SQRT_2.to_bits()) as i64 >> 52;
    let m = f64::from_bits(x.to_bits().wrapping_sub((exponent << 52) as u64));
    let s = (m - 1.0) / (m + 1.0);
    let terms = [11.0, 9.0, 7.0, 5.0, 3.0, 1.0].into_iter();
    let series = terms.fold(1.0 / 13.0, |sum, n| sum * (s * s) + 1.0 / n);
    let value = f64::from(exponent as i32) * f64::consts::LN_2 + 2.0 * s * series;
    if (x > 0.0) & (x < f64::INFINITY) { value } else { special_logarithm(x as f32).into() }
}

/// ln(1 + x)
#[inline(always)]
pub fn log1p(x: f32) -> f32 {
    let value = fine_ln(1.0 + f64::from(x)) as f32;
    if x.abs() < 1e-8 { x } else { value }
}

/// A power of two and a small number p, such that e^x is that power times 1 + p.
#[inline(always)]
fn exponential(x: f64) -> (f64, f64) {
    // Beyond these limits a float is 0 or infinite.
    let x = x.clamp(-110.0, 100.0);
    let rounded = x * f64::consts::LOG2_E + ROUNDER;
    let rest = x - (rounded - ROUNDER) * f64::consts::LN_2;
    let factorials = [40_320.0, 5040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0].into_iter();
    let series = factorials.fold(1.0 / 362_880.0, |sum, factorial| sum * rest + 1.0 / factorial);
    (f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52), series * rest)
}

/// e^x
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    let (scale, small) = exponential(x.into());
    (scale * small + scale) as f32
}

/// e^x − 1
#[inline(always)]
pub fn expm1(x: f32) -> f32 {
    let (scale, small) = exponential(x.into());
    (scale * small + (scale - 1.0)) as f32
}

/// a^b, with the special cases of C's `pow`.
#[inline(always)]
pub fn pow(a: f32, b: f32) -> f32 {
    let (scale, small) = exponential(f64::from(b) * fine_ln(a.abs().into()));
    let size = if (b == 0.0) | (a.abs() == 1.0) { 1.0 } else { (scale * small + scale) as f32 };
    let (is_whole, is_even) = (b.floor() == b, (0.5 * b).floor() == 0.5 * b);
    let signed = if is_whole & !is_even { size.copysign(a) } else { size };
    if !is_whole & (a < 0.0) & a.is_finite() { f32::NAN } else { signed }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn floats(step: usize) -> impl Iterator<Item = f32> {
        let special = [0.0, 0.5, 1.0, 2.0, 3.0, f32::INFINITY, f32::MAX, f32::NAN];
        (0..=u32::MAX).step_by(step).map(f32::from_bits).chain(special).chain(special.map(|x| -x))
    }

    fn is_close(got: f32, exact: f64) -> bool {
        let is_near = (f64::from(got) - exact).abs() <= 3e-7 * exact.abs() + 2e-45;
        is_near && exact.is_finite() || got == exact as f32 || got.is_nan() && exact.is_nan()
    }

    #[test]
    fn each_function_is_right_across_all_floats() {
        type Both = (fn(f32) -> f32, fn(f64) -> f64);
        let all: [Both; 6] = [
            (ln, f64::ln),
            (log2, f64::log2),
            (log10, f64::log10),
            (log1p, f64::ln_1p),
            (exp, f64::exp),
            (expm1, f64::exp_m1),
        ];
        for (index, (ours, exact)) in all.into_iter().enumerate() {
            for x in floats(997) {
                assert!(
                    is_close(ours(x), exact(x.into())),
                    "function {index} of {x:e}: {}",
                    ours(x)
                );
            }
        }
    }

    #[test]
    fn powers_are_right_across_all_floats() {
        for (a, b) in floats(4_000_037).flat_map(|a| floats(3_000_017).map(move |b| (a, b))) {
            assert!(is_close(pow(a, b), f64::from(a).powf(b.into())), "{a:e}^{b:e}: {}", pow(a, b));
        }
    }
}

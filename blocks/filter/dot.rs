//! One output of a filter on the native engine.
//!
//! Samples are taken as plain floats. Each part of an output, real or imaginary, is then the dot
//! product of a window with one row of weights.

use num_complex::Complex64;

use super::convolution::Convolution;

const LANES: usize = 8;
/// Floats that are summed in f32 before joining the total, which keeps long filters accurate.
const BLOCK: usize = 8192;

/// One row for real taps, and two for complex ones.
pub(super) struct Rows(Vec<Vec<f32>>);

impl Rows {
    /// `taps` start with the one for the oldest sample.
    pub fn new(taps: &[Complex64], complex: bool, block: &Convolution) -> Self {
        let row = |weights: fn(f32, f32) -> [f32; 2]| -> Vec<f32> {
            let pairs = taps.iter().map(|tap| weights(tap.re as f32, tap.im as f32));
            pairs.flat_map(|pair| pair.into_iter().take(block.input.floats())).collect()
        };
        Self(if complex || block.input != block.output {
            vec![row(|re, im| [re, -im]), row(|re, im| [im, re])]
        } else {
            vec![row(|re, _| [re, re])]
        })
    }

    /// Fills the one or two floats of the output whose window starts `x`.
    #[inline(always)]
    pub fn apply(&self, x: &[f32], output: &mut [f32]) {
        let window = &x[..self.0[0].len()];
        let [even, odd] = dot(window, &self.0[0]);
        match (output, self.0.get(1)) {
            ([re, im], Some(second)) => (*re, *im) = (even + odd, dot(window, second).iter().sum()),
            ([re, im], None) => (*re, *im) = (even, odd),
            (output, _) => output[0] = even + odd,
        }
    }
}

/// The sums of the products at even and at odd indices.
#[inline(always)]
pub(crate) fn dot(x: &[f32], weights: &[f32]) -> [f32; 2] {
    let mut total = [0.0; 2];
    for (x, weights) in x.chunks(BLOCK).zip(weights.chunks(BLOCK)) {
        let (x, weights) = (x.as_chunks::<{ 4 * LANES }>(), weights.as_chunks::<{ 4 * LANES }>());
        let wide = products(x.0, weights.0, [0.0; 4 * LANES]);
        let narrow = std::array::from_fn(|i| {
            (wide[i] + wide[i + LANES]) + (wide[i + 2 * LANES] + wide[i + 3 * LANES])
        });
        let (x, weights) = (x.1.as_chunks::<LANES>(), weights.1.as_chunks::<LANES>());
        let sums = products(x.0, weights.0, narrow);
        for (parity, total) in total.iter_mut().enumerate() {
            *total += (sums[parity] + sums[parity + 4]) + (sums[parity + 2] + sums[parity + 6]);
        }
        for (i, (x, weight)) in x.1.iter().zip(weights.1).enumerate() {
            total[i % 2] += x * weight;
        }
    }
    total
}

#[inline(always)]
fn products<const N: usize>(x: &[[f32; N]], weights: &[[f32; N]], mut sums: [f32; N]) -> [f32; N] {
    for (x, weights) in x.iter().zip(weights) {
        sums = std::array::from_fn(|i| sums[i] + x[i] * weights[i]);
    }
    sums
}

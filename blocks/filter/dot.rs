//! One output of a filter on the native engine.
//!
//! Samples are taken as plain floats. Each part of an output, real or imaginary, is then the dot
//! product of a window with one row of weights.

use num_complex::Complex64;

use super::convolution::Convolution;

const LANES: usize = 8;
/// Outputs with the same weights are computed so many at once.
pub(super) const TOGETHER: usize = 8;
/// Floats that are summed in f32 before joining the total, which keeps long filters accurate.
const BLOCK: usize = 8192;

/// One row for real taps, and two for complex ones.
pub(super) struct Rows(Vec<Row>);

struct Row {
    weights: Vec<f32>,
    /// For a window's last lanes: the weights past the last whole lanes, after zeros.
    rest: [f32; LANES],
}

impl Rows {
    /// `taps` start with the one for the oldest sample.
    pub fn new(taps: &[Complex64], complex: bool, block: &Convolution) -> Self {
        let row = |weights: fn(f32, f32) -> [f32; 2]| -> Row {
            let pairs = taps.iter().map(|tap| weights(tap.re as f32, tap.im as f32));
            let weights: Vec<_> =
                pairs.flat_map(|pair| pair.into_iter().take(block.input.floats())).collect();
            let (mut rest, over) = ([0.0; LANES], weights.as_chunks::<LANES>().1);
            rest[LANES - over.len()..].copy_from_slice(over);
            Row { weights, rest }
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
        let window = &x[..self.0[0].weights.len()];
        let second = self.0.get(1).map(|row| dot(window, &row.weights));
        finish(dot(window, &self.0[0].weights), second, output);
    }

    /// The same for [`TOGETHER`] outputs of `width` floats, whose windows are `strides.0` apart in
    /// `x`, and which are `strides.1` apart in `y`.
    #[inline(always)]
    pub fn apply_together(&self, x: &[f32], y: &mut [f32], strides: (usize, usize), width: usize) {
        if !(LANES..=BLOCK / 4).contains(&self.0[0].weights.len()) {
            for n in 0..TOGETHER {
                self.apply(&x[n * strides.0..], &mut y[n * strides.1..][..width]);
            }
            return;
        }
        let first = self.0[0].dots(x, strides.0);
        let second = self.0.get(1).map(|row| row.dots(x, strides.0));
        for n in 0..TOGETHER {
            finish(first[n], second.as_ref().map(|sums| sums[n]), &mut y[n * strides.1..][..width]);
        }
    }
}

#[inline(always)]
fn finish([even, odd]: [f32; 2], second: Option<[f32; 2]>, output: &mut [f32]) {
    match (output, second) {
        ([re, im], Some([a, b])) => (*re, *im) = (even + odd, a + b),
        ([re, im], None) => (*re, *im) = (even, odd),
        (output, _) => output[0] = even + odd,
    }
}

impl Row {
    /// Like [`dot`], for windows that are `stride` apart. Each weight is loaded once for all.
    #[inline(always)]
    fn dots(&self, x: &[f32], stride: usize) -> [[f32; 2]; TOGETHER] {
        let lanes = lane_sums(x, stride, &self.weights, &self.rest);
        let mut sums = [[0.0; 2]; TOGETHER];
        for (sum, lanes) in sums.iter_mut().zip(&lanes) {
            *sum = [0, 1].map(|i| (lanes[i] + lanes[i + 4]) + (lanes[i + 2] + lanes[i + 6]));
        }
        sums
    }
}

/// A function of its own, or the compiler would narrow its vectors to suit the sums that follow.
#[multiversion::multiversion(targets("x86_64+avx2+fma"))]
#[inline(never)]
fn lane_sums(
    x: &[f32],
    stride: usize,
    weights: &[f32],
    rest: &[f32; LANES],
) -> [[f32; LANES]; TOGETHER] {
    let (length, weights) = (weights.len(), weights.as_chunks::<LANES>().0);
    let (mut sums, mut windows) = ([[0.0; LANES]; TOGETHER], [weights; TOGETHER]);
    for n in 0..TOGETHER {
        let window = &x[n * stride..][..length];
        windows[n] = &window.as_chunks().0[..weights.len()];
        if length % LANES > 0 {
            let last = &window[length - LANES..][..LANES];
            sums[n] = std::array::from_fn(|i| last[i] * rest[i]);
        }
    }
    for k in 0..weights.len() {
        for n in 0..TOGETHER {
            let (x, weights, before) = (windows[n][k], weights[k], sums[n]);
            sums[n] = std::array::from_fn(|i| before[i] + x[i] * weights[i]);
        }
    }
    sums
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

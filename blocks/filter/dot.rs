//! One output of a filter on the native engine.
//!
//! Samples are taken as plain floats. Each part of an output, real or imaginary, is then the dot
//! product of a window with one row of weights.

use num_complex::Complex64;

use super::convolution::Convolution;
use crate::native::dot::{BLOCK, LANES, dot};

/// Outputs with the same weights are computed so many at once.
pub(super) const TOGETHER: usize = 8;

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

    /// The floats in a window.
    pub fn floats(&self) -> usize {
        self.0[0].weights.len()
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
        match &self.0[..] {
            [first, second] => {
                // As many sums as fit the registers.
                const HALF: usize = TOGETHER / 2;
                for start in [0, HALF] {
                    let sums =
                        lane_sums::<2, HALF>(&x[start * strides.0..], strides.0, [first, second]);
                    for (n, [re, im]) in (start..).zip(&sums) {
                        finish(fold(re), Some(fold(im)), &mut y[n * strides.1..][..width]);
                    }
                }
            }
            rows => {
                for (n, [sums]) in
                    lane_sums::<1, TOGETHER>(x, strides.0, [&rows[0]]).iter().enumerate()
                {
                    finish(fold(sums), None, &mut y[n * strides.1..][..width]);
                }
            }
        }
    }
}

/// The sums of the even and of the odd lanes.
#[inline(always)]
fn fold(lanes: &[f32; LANES]) -> [f32; 2] {
    let half = |i: usize| (lanes[i] + lanes[i + 4]) + (lanes[i + 2] + lanes[i + 6]);
    [half(0), half(1)]
}

#[inline(always)]
fn finish([even, odd]: [f32; 2], second: Option<[f32; 2]>, output: &mut [f32]) {
    match (output, second) {
        ([re, im], Some([a, b])) => (*re, *im) = (even + odd, a + b),
        ([re, im], None) => (*re, *im) = (even, odd),
        (output, _) => output[0] = even + odd,
    }
}

/// The products of `R` rows with `N` windows that are `stride` apart, summed in each lane. Each
/// weight is loaded once for all windows, and each sample once for all rows.
///
/// A function of its own, or the compiler would narrow its vectors to suit the sums that follow.
#[multiversion::multiversion(targets("x86_64+avx2+fma"))]
#[inline(never)]
fn lane_sums<const R: usize, const N: usize>(
    x: &[f32],
    stride: usize,
    rows: [&Row; R],
) -> [[[f32; LANES]; R]; N] {
    // Without the instruction, `mul_add` is a slow function.
    let fused =
        multiversion::target::target_cfg_f!(any(target_feature = "fma", target_arch = "aarch64"));
    let (length, first) = (rows[0].weights.len(), rows[0].weights.as_chunks::<LANES>().0);
    let (mut sums, mut windows, mut weights) = ([[[0.0; LANES]; R]; N], [first; N], [first; R]);
    for r in 0..R {
        weights[r] = &rows[r].weights.as_chunks().0[..first.len()];
    }
    for n in 0..N {
        windows[n] = &x[n * stride..][..length].as_chunks().0[..first.len()];
    }
    let add = |sum: [f32; LANES], x: [f32; LANES], w: [f32; LANES]| -> [f32; LANES] {
        std::array::from_fn(
            |i| if fused { x[i].mul_add(w[i], sum[i]) } else { sum[i] + x[i] * w[i] },
        )
    };
    for k in 0..first.len() {
        for n in 0..N {
            for r in 0..R {
                sums[n][r] = add(sums[n][r], windows[n][k], weights[r][k]);
            }
        }
    }
    if length % LANES > 0 {
        for n in 0..N {
            let last = x[n * stride + length - LANES..].as_chunks().0[0];
            for r in 0..R {
                sums[n][r] = add(sums[n][r], last, rows[r].rest);
            }
        }
    }
    sums
}

//! One output of a filter on the native engine.
//!
//! Samples are taken as plain floats. Each part of an output, real or imaginary, is then the dot
//! product of a window with one row of weights.

use std::ops::Range;

use clradio_device::native::dot::LANES;
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f32x16, f64x4, f64x8};
use num_complex::Complex64;

use super::convolution::Convolution;

/// Outputs with the same weights are computed so many at once.
pub(super) const TOGETHER: usize = 8;

/// The floats in the widest vector.
const WIDE: usize = 2 * LANES;
/// A window is summed in parts of so many vectors, which keeps long filters accurate.
const PART: usize = 512;

/// One row for real taps, and two for complex ones.
pub(super) struct Rows(Vec<Row>);

struct Row {
    weights: Vec<f32>,
    /// For a window's last vector of 8 or of 16: the weights past the whole ones, after zeros.
    rests: [[f32; WIDE]; 2],
}

impl Row {
    /// For a window that fills no vector: the sums of the products at even and at odd indices.
    #[inline(always)]
    fn sums(&self, window: &[f32]) -> [f32; 2] {
        let product = |i: usize| window.get(i).zip(self.weights.get(i)).map_or(0.0, |(x, w)| x * w);
        [0, 1].map(|i| product(i) + product(i + 2) + product(i + 4) + product(i + 6))
    }
}

impl Rows {
    /// `taps` start with the one for the oldest sample.
    pub fn new(taps: &[Complex64], complex: bool, block: &Convolution) -> Self {
        let row = |weights: fn(f32, f32) -> [f32; 2]| -> Row {
            let pairs = taps.iter().map(|tap| weights(tap.re as f32, tap.im as f32));
            let weights: Vec<_> =
                pairs.flat_map(|pair| pair.into_iter().take(block.input.floats())).collect();
            let rest = |lanes: usize| {
                let (mut rest, over) = ([0.0; WIDE], weights.chunks_exact(lanes).remainder());
                rest[lanes - over.len()..lanes].copy_from_slice(over);
                rest
            };
            Row { rests: [LANES, WIDE].map(rest), weights }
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

    #[inline(always)]
    fn apply_short(&self, x: &[f32], output: &mut [f32]) {
        let window = &x[..self.0[0].weights.len()];
        let second = self.0.get(1).map(|row| row.sums(window));
        finish(self.0[0].sums(window), second, output);
    }

    /// Fills the one or two floats of the output whose window starts `x`. It rounds exactly as
    /// [`apply_together`](Self::apply_together) does, so that no cut changes an output.
    #[inline(always)]
    pub fn apply_alone<S: Simd>(&self, simd: S, x: &[f32], output: &mut [f32]) {
        match &self.0[..] {
            _ if !self.is_vectorised() => self.apply_short(x, output),
            [first, second] => {
                let [re, im, ..] = eight_sums::<S, 2, 1>(simd, x, 0, [first, second]);
                finish(re, Some(im), output);
            }
            rows => finish(eight_sums::<S, 1, 1>(simd, x, 0, [&rows[0]])[0], None, output),
        }
    }

    fn is_vectorised(&self) -> bool {
        self.floats() >= LANES
    }

    /// The same for [`TOGETHER`] outputs of `width` floats, whose windows are `strides.0` apart in
    /// `x`, and which are `strides.1` apart in `y`.
    #[inline(always)]
    pub fn apply_together<S: Simd>(
        &self,
        simd: S,
        x: &[f32],
        y: &mut [f32],
        strides: (usize, usize),
        width: usize,
    ) {
        const HALF: usize = TOGETHER / 2;
        match &self.0[..] {
            _ if !self.is_vectorised() => {
                for n in 0..TOGETHER {
                    self.apply_short(&x[n * strides.0..], &mut y[n * strides.1..][..width]);
                }
            }
            // As many sums as fit the registers.
            [first, second] => {
                for start in [0, HALF] {
                    let sums = eight_sums::<S, 2, HALF>(
                        simd,
                        &x[start * strides.0..],
                        strides.0,
                        [first, second],
                    );
                    for (n, [re, im]) in (start..).zip(sums.as_chunks().0) {
                        finish(*re, Some(*im), &mut y[n * strides.1..][..width]);
                    }
                }
            }
            rows => {
                let sums = eight_sums::<S, 1, TOGETHER>(simd, x, strides.0, [&rows[0]]);
                for (n, sums) in sums.into_iter().enumerate() {
                    finish(sums, None, &mut y[n * strides.1..][..width]);
                }
            }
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

/// The products of `N` windows that are `stride` apart with `R` rows, of which there are up to eight. Each
/// is the sum at the even places, and that at the odd ones.
#[inline(always)]
fn eight_sums<S: Simd, const R: usize, const N: usize>(
    simd: S,
    x: &[f32],
    stride: usize,
    rows: [&Row; R],
) -> [[f32; 2]; 8] {
    if S::f32s::LEN == WIDE && rows[0].weights.len() >= WIDE {
        in_vectors::<S, f32x16<S>, f64x8<S>, WIDE, R, N>(simd, x, stride, rows)
    } else {
        in_vectors::<S, f32x8<S>, f64x4<S>, LANES, R, N>(simd, x, stride, rows)
    }
}

/// Each weight is loaded once for all windows, and each sample once for all rows. `P` is a `V` of
/// `L` floats, taken in pairs.
#[inline(always)]
fn in_vectors<S: Simd, V, P, const L: usize, const R: usize, const N: usize>(
    simd: S,
    x: &[f32],
    stride: usize,
    rows: [&Row; R],
) -> [[f32; 2]; 8]
where
    V: SimdFloat<S, Element = f32>,
    P: SimdFloat<S, ByteVector = V::ByteVector>,
{
    let length = rows[0].weights.len();
    let from = |first: usize| first..(length / L).min(first + PART);
    let mut sums = sum_products::<S, V, L, R, N>(simd, (x, stride), rows, from(0));
    for first in (1..(length / L).div_ceil(PART)).map(|part| part * PART) {
        let part = sum_products::<S, V, L, R, N>(simd, (x, stride), rows, from(first));
        for (sum, part) in sums.iter_mut().zip(part) {
            *sum += part;
        }
    }
    if !length.is_multiple_of(L) {
        for (i, sum) in sums[..R * N].iter_mut().enumerate() {
            let last = V::from_slice(simd, &x[i / R * stride + length - L..][..L]);
            *sum = last.mul_add(V::from_slice(simd, &rows[i % R].rests[L / WIDE][..L]), *sum);
        }
    }
    // Each round halves the pairs that a sum has, and so the vectors that all of them fill.
    let mut totals = [[0.0; 2]; 8];
    #[inline(always)]
    fn halve<S: Simd, V: SimdFloat<S>, P: SimdFloat<S, ByteVector = V::ByteVector>>(
        sums: &mut [V; 8],
        count: usize,
    ) {
        for i in 0..count {
            let (a, b) = sums[2 * i].bitcast::<P>().deinterleave(sums[2 * i + 1].bitcast::<P>());
            sums[i] = a.bitcast::<V>() + b.bitcast::<V>();
        }
    }
    halve::<S, V, P>(&mut sums, 4);
    halve::<S, V, P>(&mut sums, 2);
    halve::<S, V, P>(&mut sums, L / WIDE);
    for (totals, sums) in totals.as_flattened_mut().chunks_exact_mut(L).zip(sums) {
        sums.store_slice(totals);
    }
    totals
}

/// For each window and row, the sum of the products of some whole `vectors`.
#[inline(always)]
fn sum_products<S: Simd, V, const L: usize, const R: usize, const N: usize>(
    simd: S,
    (x, stride): (&[f32], usize),
    rows: [&Row; R],
    vectors: Range<usize>,
) -> [V; 8]
where
    V: SimdFloat<S, Element = f32>,
{
    let (start, count, mut sums) = (vectors.start * L, vectors.len(), [V::splat(simd, 0.0); 8]);
    let none: &[[f32; L]] = &[];
    let (mut windows, mut weights) = ([none; N], [none; R]);
    for r in 0..R {
        weights[r] = &rows[r].weights[start..].as_chunks().0[..count];
    }
    for n in 0..N {
        windows[n] = &x[n * stride + start..].as_chunks().0[..count];
    }
    for k in 0..count {
        for (i, sum) in sums[..R * N].iter_mut().enumerate() {
            *sum = V::from_slice(simd, &windows[i / R][k])
                .mul_add(V::from_slice(simd, &weights[i % R][k]), *sum);
        }
    }
    sums
}

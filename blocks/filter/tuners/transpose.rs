//! Stores the outputs of some receivers side by side, on the native engine.

use std::ops::Range;

use bytemuck::{cast, cast_slice};
use clradio_device::native::threads;
use fearless_simd::f64x4;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use num_complex::Complex32;

/// The samples in a line of the cache.
pub(super) const LINE: usize = 8;

/// Stores the lines of a tile as some columns of `y`. With `streams`, each row's first column starts
/// a line of the cache, and whole ones go straight to memory.
#[simd]
pub(super) fn store<S: Simd>(
    simd: S,
    (tile, pitch): (&[Complex32], usize),
    y: &mut [&mut [Complex32]],
    columns: Range<usize>,
    streams: bool,
) {
    /// The processor can't foresee stores that lie so far apart.
    const AHEAD: usize = 16;
    // Squares of four by four take a quarter of the stores, so that more lines can be on their way.
    let (tile, whole) =
        (cast_slice::<_, f64>(tile), (y.len() / 4 * 4, columns.len() / LINE * LINE));
    threads::with_streaming_stores(|stores| {
        for m in (0..whole.0).step_by(4) {
            for y in y.iter().skip(m + AHEAD).take(if streams { 0 } else { 4 }) {
                threads::prefetch(cast_slice(&y[columns.clone()]));
            }
            for k in (0..whole.1).step_by(LINE) {
                let line = |i: usize| f64x4::from_slice(simd, &tile[(k + i) * pitch + m..][..4]);
                let left = transposed([line(0), line(1), line(2), line(3)]);
                let right = transposed([line(4), line(5), line(6), line(7)]);
                for (row, y) in y[m..m + 4].iter_mut().enumerate() {
                    let place = &mut y[columns.start + k..].as_chunks_mut::<LINE>().0[0];
                    match streams {
                        // SAFETY: each line is stored once, and nothing in this closure reads it.
                        true => unsafe { stores.store(place, cast([left[row], right[row]])) },
                        false => *place = cast([left[row], right[row]]),
                    }
                }
            }
        }
    });
    for (m, y) in y.iter_mut().enumerate() {
        for k in if m < whole.0 { whole.1 } else { 0 }..columns.len() {
            y[columns.start + k] = cast(tile[k * pitch + m]);
        }
    }
}

#[inline(always)]
pub(super) fn transposed<S: Simd>([a, b, c, d]: [f64x4<S>; 4]) -> [[f64; 4]; 4] {
    let (even, odd) = (a.interleave(c), b.interleave(d));
    let (low, high) = (even.0.interleave(odd.0), even.1.interleave(odd.1));
    [low.0.into(), low.1.into(), high.0.into(), high.1.into()]
}

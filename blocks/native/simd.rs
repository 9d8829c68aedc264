//! The loops of the native element-wise operations, compiled for each instruction set.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use multiversion::multiversion;
use num_complex::Complex32;
use wide::f32x8;

/// Evaluates an expression with the processor's best instruction set.
macro_rules! vectorized {
    ($simd:pat => $work:expr) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), $simd => $work)
    };
}
pub(crate) use vectorized;

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2+fma"))]
pub(crate) fn map<A: Pod, Y: Pod>(operands: [&[u8]; 2], output: &mut [u8], f: impl Fn(A) -> Y) {
    for (y, a) in cast_slice_mut(output).iter_mut().zip(cast_slice(operands[0])) {
        *y = f(*a);
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2+fma"))]
pub(crate) fn zip<A: Pod, B: Pod, Y: Pod>(
    operands: [&[u8]; 2],
    output: &mut [u8],
    f: impl Fn(A, B) -> Y,
) {
    let pairs = cast_slice(operands[0]).iter().zip(cast_slice(operands[1]));
    for (y, (a, b)) in cast_slice_mut(output).iter_mut().zip(pairs) {
        *y = f(*a, *b);
    }
}

/// Like [`map`], eight at a time, for functions that the compiler can't vectorise. The last few are
/// padded, so that a value doesn't depend on where the stream was cut.
#[multiversion(targets("x86_64+avx2+fma"))]
pub(crate) fn map_wide<A: Pod>(
    operands: [&[u8]; 2],
    output: &mut [u8],
    f: impl Fn([A; 8]) -> f32x8,
) {
    let (inputs, last_inputs) = cast_slice::<u8, A>(operands[0]).as_chunks::<8>();
    let (outputs, last_outputs) = cast_slice_mut::<u8, f32>(output).as_chunks_mut::<8>();
    for (y, a) in outputs.iter_mut().zip(inputs) {
        *y = f(*a).to_array();
    }
    if !last_inputs.is_empty() {
        let padded = std::array::from_fn(|i| last_inputs[i % last_inputs.len()]);
        last_outputs.copy_from_slice(&f(padded).to_array()[..last_inputs.len()]);
    }
}

/// Like [`map_wide`], for a function of two reals that gives the parts of a complex sample.
#[multiversion(targets("x86_64+avx2+fma"))]
pub(crate) fn zip_wide(
    operands: [&[u8]; 2],
    output: &mut [u8],
    f: impl Fn(f32x8, f32x8) -> [f32x8; 2],
) {
    let load = |a: &[f32]| {
        f32x8::from_array(a.try_into().unwrap_or_else(|_| std::array::from_fn(|i| a[i % a.len()])))
    };
    let pairs = cast_slice(operands[0]).chunks(8).zip(cast_slice(operands[1]).chunks(8));
    for (y, (a, b)) in cast_slice_mut::<u8, [f32; 2]>(output).chunks_mut(8).zip(pairs) {
        let [re, im] = f(load(a), load(b)).map(f32x8::to_array);
        y.iter_mut().zip(re).zip(im).for_each(|((y, re), im)| *y = [re, im]);
    }
}

/// y = a · b, for as many as there are of `a`. The compiler would part real and imaginary halves
/// first, which takes three times as long.
pub(crate) fn products(a: &[Complex32], b: &[Complex32], y: &mut [Complex32]) {
    let done = products_in_vectors::<false>(a, b, y);
    (done..a.len()).for_each(|n| y[n] = a[n] * b[n]);
}

/// y += a · b, likewise.
pub(crate) fn add_products(a: &[Complex32], b: &[Complex32], y: &mut [Complex32]) {
    let done = products_in_vectors::<true>(a, b, y);
    (done..a.len()).for_each(|n| y[n] += a[n] * b[n]);
}

/// Returns how many it has done.
#[cfg(target_arch = "x86_64")]
fn products_in_vectors<const ADD: bool>(
    a: &[Complex32],
    b: &[Complex32],
    y: &mut [Complex32],
) -> usize {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    macro_rules! multiply {
        ($name:ident, $features:literal, $lanes:literal, $swap:ident, $re:ident, $im:ident, $mul:ident, $fused:ident, $add:ident) => {
            #[target_feature(enable = $features)]
            fn $name<const ADD: bool>(
                a: &[Complex32],
                b: &[Complex32],
                y: &mut [Complex32],
            ) -> usize {
                let pairs = a.as_chunks::<$lanes>().0.iter().zip(b.as_chunks::<$lanes>().0);
                for (y, (a, b)) in y.as_chunks_mut::<$lanes>().0.iter_mut().zip(pairs) {
                    let (a, b) = (cast(*a), cast(*b));
                    let product = $fused(a, $re(b), $mul($swap::<0b1011_0001>(a), $im(b)));
                    *y = cast(if ADD { $add(cast(*y), product) } else { product });
                }
                a.len() / $lanes * $lanes
            }
        };
    }
    multiply! { by_eights, "avx512f", 8, _mm512_permute_ps, _mm512_moveldup_ps, _mm512_movehdup_ps,
    _mm512_mul_ps, _mm512_fmaddsub_ps, _mm512_add_ps }
    multiply! { by_fours, "avx,fma", 4, _mm256_permute_ps, _mm256_moveldup_ps, _mm256_movehdup_ps,
    _mm256_mul_ps, _mm256_fmaddsub_ps, _mm256_add_ps }

    if is_x86_feature_detected!("avx512f") {
        // SAFETY: the processor has these instructions.
        unsafe { by_eights::<ADD>(a, b, y) }
    } else if is_x86_feature_detected!("avx") && is_x86_feature_detected!("fma") {
        // SAFETY: as above.
        unsafe { by_fours::<ADD>(a, b, y) }
    } else {
        0
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn products_in_vectors<const ADD: bool>(
    _: &[Complex32],
    _: &[Complex32],
    _: &mut [Complex32],
) -> usize {
    0
}

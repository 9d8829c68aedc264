//! The loops of the native element-wise operations, compiled for each instruction set.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use num_complex::Complex32;

pub use super::level::level;

/// Evaluates an expression with the instruction set of the [`level`] in use.
#[macro_export]
macro_rules! vectorized {
    ($simd:pat => $work:expr) => {
        fearless_simd::dispatch!($crate::native::simd::level(), $simd => $work)
    };
}
pub use vectorized;

/// Like [`vectorized`], for scalar code that is inlined into the expression. Such code gains
/// nothing from the other levels, so it is compiled only twice.
#[macro_export]
macro_rules! up_to_avx2 {
    ($work:expr) => {
        $crate::native::simd::call_up_to_avx2(
            #[inline(always)]
            || $work,
        )
    };
}
pub use up_to_avx2;

#[doc(hidden)]
#[inline(always)]
pub fn call_up_to_avx2<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    if let Some(avx2) = level().as_avx2() {
        return avx2.vectorize(work);
    }
    work()
}

/// The floats in one vector of the [`level`] in use.
pub fn lanes() -> usize {
    fn of<S: Simd>(_: S) -> usize {
        S::f32s::LEN
    }
    vectorized!(simd => of(simd))
}

/// Applies `f` to each element of the first operand.
pub fn map<A: Pod, Y: Pod>(operands: [&[u8]; 2], output: &mut [u8], f: impl Fn(A) -> Y) {
    #[simd]
    fn each<S: Simd, A: Pod, Y>(_: S, a: &[A], y: &mut [Y], f: impl Fn(A) -> Y) {
        for (y, a) in y.iter_mut().zip(a) {
            *y = f(*a);
        }
    }
    let (a, y) = (cast_slice(operands[0]), cast_slice_mut(output));
    vectorized!(simd => each(simd, a, y, f))
}

/// Applies `f` to each pair of elements of the two operands.
pub fn zip<A: Pod, B: Pod, Y: Pod>(operands: [&[u8]; 2], output: &mut [u8], f: impl Fn(A, B) -> Y) {
    #[simd]
    fn each<S: Simd, A: Pod, B: Pod, Y>(
        _: S,
        a: &[A],
        b: &[B],
        y: &mut [Y],
        f: impl Fn(A, B) -> Y,
    ) {
        for (y, (a, b)) in y.iter_mut().zip(a.iter().zip(b)) {
            *y = f(*a, *b);
        }
    }
    let (a, b, y) = (cast_slice(operands[0]), cast_slice(operands[1]), cast_slice_mut(output));
    vectorized!(simd => each(simd, a, b, y, f))
}

/// y = a · b over the length of `a`, rounded like the scalar product. The compiler's own code would
/// deinterleave real and imaginary parts first, which takes three times as long.
pub fn products(a: &[Complex32], b: &[Complex32], y: &mut [Complex32]) {
    vectorized!(simd => multiply::<_, false>(simd, a, b, y))
}

/// y += a · b, likewise.
pub fn add_products(a: &[Complex32], b: &[Complex32], y: &mut [Complex32]) {
    vectorized!(simd => multiply::<_, true>(simd, a, b, y))
}

#[simd]
fn multiply<S: Simd, const ADD: bool>(
    simd: S,
    a: &[Complex32],
    b: &[Complex32],
    y: &mut [Complex32],
) {
    let (each, signs) = (S::f32s::LEN / 2, S::f32s::from_fn(simd, |n| [-1.0, 1.0][n % 2]));
    let pairs = a.chunks_exact(each).zip(b.chunks_exact(each));
    for (y, (a, b)) in y.chunks_exact_mut(each).zip(pairs) {
        let (a, b) =
            (S::f32s::from_slice(simd, cast_slice(a)), S::f32s::from_slice(simd, cast_slice(b)));
        let crossed = pick::<S, 1, 0>(simd, a) * (pick::<S, 1, 1>(simd, b) * signs);
        let product = a * pick::<S, 0, 0>(simd, b) + crossed;
        if ADD { product + S::f32s::from_slice(simd, cast_slice(y)) } else { product }
            .store_slice(cast_slice_mut(y));
    }
    for n in a.len() / each * each..a.len() {
        y[n] = if ADD { a[n] * b[n] + y[n] } else { a[n] * b[n] };
    }
}

/// Shuffles each complex sample to its parts `RE` and `IM`, where 0 is real and 1 is imaginary.
#[inline(always)]
fn pick<S: Simd, const RE: usize, const IM: usize>(simd: S, x: S::f32s) -> S::f32s {
    let byte = |n: usize| (n % 16 / 8 * 8 + [RE, IM][n / 4 % 2] * 4 + n % 4) as u8;
    x.swizzle_dyn_within_blocks(<S::f32s as Bytes>::Bytes::from_fn(simd, byte))
}

//! Dot products that the compiler vectorises.

/// The floats in one vector of partial sums.
pub const LANES: usize = 8;
/// Floats per partial sum. Summing in blocks keeps long filters accurate.
const BLOCK: usize = 8192;

/// The sums of the products at even and at odd indices.
#[inline(always)]
pub fn dot(x: &[f32], weights: &[f32]) -> [f32; 2] {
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

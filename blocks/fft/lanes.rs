//! Many inverse transforms at once on the native engine, one in each lane of a vector.
//!
//! It serves the lengths of satellite codes, whose factor 31 RustFFT takes a point at a time. By Good
//! and Thomas, a size of coprime factors is an array with an axis for each, and needs no turns between
//! them. Both the bins and the results are then in an order of their own.

use std::array::from_fn;

use bytemuck::{Pod, Zeroable};
use num_complex::Complex32;

use super::root;
use crate::item::narrow;
use crate::native::simd::mul_add;

pub(crate) const LANES: usize = 16;
/// Each has its arm in [`Axis::transform`].
const FACTORS: [usize; 9] = [31, 16, 11, 8, 7, 5, 4, 3, 2];

/// One point of each transform.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Points {
    pub re: [f32; LANES],
    pub im: [f32; LANES],
}

impl Points {
    #[inline(always)]
    fn zip(&self, other: &Self, f: impl Fn(f32, f32) -> f32) -> Self {
        let each = |a: &[f32; LANES], b: &[f32; LANES]| from_fn(|n| f(a[n], b[n]));
        Self { re: each(&self.re, &other.re), im: each(&self.im, &other.im) }
    }

    #[inline(always)]
    fn times_j(&self) -> Self {
        Self { re: from_fn(|n| -self.im[n]), im: self.re }
    }

    #[inline(always)]
    fn times<const FUSED: bool>(&self, factor: Complex32) -> Self {
        self.zip(&self.times_j(), |x, turned| mul_add::<FUSED>(x, factor.re, turned * factor.im))
    }
}

struct Axis {
    length: usize,
    stride: usize,
    /// For each k and then each n, up to half the length: exp(j2π · kn/length).
    roots: Vec<Complex32>,
}

impl Axis {
    #[inline(always)]
    fn transform<const FUSED: bool>(&self, points: &mut [Points]) {
        macro_rules! by_length {
            ($($n:literal)*) => {
                match self.length {
                    $($n => self.butterflies::<$n, { $n / 2 + 1 }, FUSED>(points),)*
                    _ => unreachable!("an axis has one of the FACTORS"),
                }
            };
        }
        by_length!(31 16 11 8 7 5 4 3 2)
    }

    /// The points n and N − n share a cosine and a sine, and so do the results k and N − k.
    #[inline(always)]
    fn butterflies<const N: usize, const HALF: usize, const FUSED: bool>(&self, all: &mut [Points]) {
        let (roots, stride) = (self.roots.as_chunks::<HALF>().0, self.stride);
        let (mut sums, mut differences) = ([Points::zeroed(); HALF], [Points::zeroed(); HALF]);
        for block in all.chunks_exact_mut(N * stride) {
            for column in 0..stride {
                let at = |n: usize| column + n * stride;
                for n in 0..HALF {
                    let (a, b) = (&block[at(n)], &block[at((N - n) % N)]);
                    sums[n] = if 2 * n % N == 0 { *a } else { a.zip(b, |a, b| a + b) };
                    differences[n] = a.zip(b, |a, b| a - b);
                }
                for (k, roots) in roots[..HALF].iter().enumerate() {
                    let (mut even, mut odd) = (sums[0], Points::zeroed());
                    for n in 1..HALF {
                        even = sums[n].zip(&even, |x, y| mul_add::<FUSED>(x, roots[n].re, y));
                        odd = differences[n].zip(&odd, |x, y| mul_add::<FUSED>(x, roots[n].im, y));
                    }
                    block[at((N - k) % N)] = even.zip(&odd.times_j(), |a, b| a - b);
                    block[at(k)] = even.zip(&odd.times_j(), |a, b| a + b);
                }
            }
        }
    }
}

pub(crate) struct Inverse {
    /// The outermost first.
    axes: Vec<Axis>,
    /// The bin that goes to each place.
    pub bins: Vec<u32>,
    /// The place of each result.
    pub places: Vec<u32>,
}

impl Inverse {
    /// If the size is a product of some [`FACTORS`].
    pub fn new(size: usize) -> Option<Self> {
        let (mut axes, mut stride) = (Vec::new(), size);
        for length in FACTORS {
            if stride.is_multiple_of(length) && num_integer::gcd(length, size / length) == 1 {
                stride /= length;
                let half = 0..=length / 2;
                let pairs = half.clone().flat_map(|k| half.clone().map(move |n| k * n));
                let roots = pairs.map(|kn| narrow(root(kn, length).conj())).collect();
                axes.push(Axis { length, stride, roots });
            }
        }
        (stride == 1 && size > 1).then_some(())?;
        let table = |term: &dyn Fn(usize, &Axis) -> usize| {
            let entry = |n| axes.iter().map(|axis| term(n, axis)).sum::<usize>() % size;
            (0..size).map(|n| entry(n) as u32).collect()
        };
        let bins = table(&|place, axis| place / axis.stride % axis.length * (size / axis.length));
        let places = table(&|result, axis| result % axis.length * axis.stride);
        Some(Self { axes, bins, places })
    }

    /// Transforms one `spectrum` times each lane's `factors`, which are in the order of the places.
    #[inline(always)]
    pub fn of_products<const FUSED: bool>(
        &self,
        spectrum: &[Complex32],
        factors: &[Points],
        results: &mut [Points],
    ) {
        // The inner axes are done while their points are in the nearest cache.
        let inner = self.axes[0].stride;
        let parts = factors.chunks(inner).zip(self.bins.chunks(inner));
        for (points, (factors, bins)) in results.chunks_mut(inner).zip(parts) {
            for ((point, factors), bin) in points.iter_mut().zip(factors).zip(bins) {
                *point = factors.times::<FUSED>(spectrum[*bin as usize]);
            }
            for axis in &self.axes[1..] {
                axis.transform::<FUSED>(points);
            }
        }
        self.axes[0].transform::<FUSED>(results);
    }
}

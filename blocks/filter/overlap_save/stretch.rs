//! The samples of one frame on the native engine, and what they say of its results.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use clradio_device::native::dot::dot;
use clradio_device::native::simd::vectorized;
use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use num_complex::Complex32;
use rustfft::Fft;

/// One channel's samples for a frame, from the items on both sides of the seam.
#[derive(Clone, Copy)]
pub(in crate::filter) struct Stretch<'a> {
    pub parts: [&'a [f32]; 2],
    /// The floats in an item, and in a sample.
    pub floats: (usize, usize),
    pub channel: usize,
}

/// What loading a frame has shown.
#[derive(Clone, Copy, Default)]
pub(in crate::filter) struct Loaded {
    pub finite: bool,
    /// The RMS of its finite samples.
    pub level: f32,
}

impl Stretch<'_> {
    /// So many items from `first` on, as far as there are any.
    pub fn within(self, first: usize, items: usize) -> Self {
        let (start, end, seam) =
            (first * self.floats.0, (first + items) * self.floats.0, self.parts[0].len());
        let cut = |part: usize, from: usize| {
            let at = |float: usize| float.saturating_sub(from).min(self.parts[part].len());
            &self.parts[part][at(start)..at(end)]
        };
        Self { parts: [cut(0, 0), cut(1, seam)], ..self }
    }

    pub(super) fn len(self) -> usize {
        (self.parts[0].len() + self.parts[1].len()) / self.floats.0
    }

    pub(super) fn sample(self, n: usize) -> Complex32 {
        let (at, [before, x]) = (n * self.floats.0 + self.channel * self.floats.1, self.parts);
        let floats = if at < before.len() { &before[at..] } else { &x[at - before.len()..] };
        Complex32::new(floats[0], if self.floats.1 == 2 { floats[1] } else { 0.0 })
    }

    /// Fills a frame with its scaled samples, and then with zeros. Returns their energy.
    fn load(self, scale: f32, frame: &mut [Complex32]) -> f32 {
        let mut total = 0.0;
        let (known, padding) = frame.split_at_mut(self.len());
        let (before, rest) = known.split_at_mut(self.parts[0].len() / self.floats.0);
        for (points, x) in [before, rest].into_iter().zip(self.parts) {
            let items = x.chunks_exact(self.floats.0);
            match self.floats {
                (2, 2) => {
                    total += vectorized!(simd => scaled(simd, x, scale, cast_slice_mut(points)))
                }
                (1, 1) => {
                    points.iter_mut().zip(x).for_each(|(point, x)| *point = (scale * x).into())
                }
                (_, 1) => points
                    .iter_mut()
                    .zip(items)
                    .for_each(|(point, x)| *point = (scale * x[self.channel]).into()),
                _ => points.iter_mut().zip(items).for_each(|(point, x)| {
                    *point = scale * cast_slice::<_, Complex32>(x)[self.channel]
                }),
            }
        }
        padding.fill(Complex32::ZERO);
        if self.floats == (2, 2) {
            total
        } else {
            vectorized!(simd => energy(simd, cast_slice(known)))
        }
    }

    /// Transforms its scaled samples, with zeros for any that are not finite.
    pub fn transform(
        self,
        scale: f32,
        fft: &dyn Fft<f32>,
        [frame, bins, scratch]: [&mut [Complex32]; 3],
    ) -> Loaded {
        self.process(scale, frame, |frame| {
            fft.process_outofplace_with_scratch(frame, bins, scratch);
            // The first bin is the sum of all samples.
            bins[0].is_finite()
        })
    }

    /// The same for any `work` on the frame that tells whether its samples were finite.
    pub fn process(
        self,
        scale: f32,
        frame: &mut [Complex32],
        mut work: impl FnMut(&mut [Complex32]) -> bool,
    ) -> Loaded {
        let mut total = self.load(scale, frame);
        let finite = work(frame);
        if !finite {
            self.load(scale, frame);
            frame.iter_mut().filter(|x| !x.is_finite()).for_each(|x| *x = Complex32::ZERO);
            total = vectorized!(simd => energy(simd, cast_slice(frame)));
            work(frame);
        }
        Loaded { finite, level: (total / frame.len() as f32).sqrt() / scale }
    }

    /// Calls `fill` for the windows of `length` that are all zeros, or unless all is `finite` have a
    /// sample that is not, with their result. Window n starts at sample n.
    pub fn mend(self, length: usize, finite: bool, mut fill: impl FnMut(Range<usize>, Complex32)) {
        let (is_zero, mut probe) = (|n: &usize| self.sample(*n) == Complex32::ZERO, length - 1);
        while probe < self.len() {
            let end = probe + (probe..self.len()).take_while(is_zero).count();
            if end > probe {
                let start = probe - (0..probe).rev().take_while(is_zero).count();
                fill(start..(end + 1).saturating_sub(length).max(start), Complex32::ZERO);
            }
            probe = end + length;
        }
        let (windows, mut done) = ((self.len() + 1).saturating_sub(length), 0);
        for n in (0..if finite { 0 } else { self.len() }).filter(|n| !self.sample(*n).is_finite()) {
            let end = windows.min(n + 1);
            fill((n + 1).saturating_sub(length).max(done)..end, Complex32::new(f32::NAN, f32::NAN));
            done = end;
        }
    }
}

/// Returns the energy of `y`.
#[simd]
fn scaled<S: Simd>(simd: S, x: &[f32], scale: f32, y: &mut [f32]) -> f32 {
    let ((x, last_x), (y, last_y)) = (x.as_chunks::<32>(), y.as_chunks_mut::<32>());
    // With two sums, no addition waits for the one before.
    let mut sums = [f32x16::splat(simd, 0.0); 2];
    for (y, x) in y.iter_mut().zip(x) {
        for ((y, x), sum) in y.chunks_exact_mut(16).zip(x.chunks_exact(16)).zip(&mut sums) {
            let scaled = f32x16::from_slice(simd, x) * scale;
            scaled.store_slice(y);
            *sum = scaled.mul_add(scaled, *sum);
        }
    }
    last_y.iter_mut().zip(last_x).for_each(|(y, x)| *y = scale * x);
    (sums[0] + sums[1]).reduce_sum() + last_y.iter().map(|y| y * y).sum::<f32>()
}

#[simd]
fn energy<S: Simd>(_: S, x: &[f32]) -> f32 {
    dot(x, x).iter().sum()
}

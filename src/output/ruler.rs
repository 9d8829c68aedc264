//! The axes of a picture: where each sample of a vector is drawn, and where round values lie.

use crate::flowgraph::{Frequencies, Stream};

pub(super) const PIXELS: usize = 1024;
/// Closer labels would run into each other.
const LABEL_PIXELS: i32 = 72;

/// The horizontal axis. The samples that fall on one pixel share a column.
#[derive(Clone)]
pub(super) struct Ruler {
    pub title: String,
    /// For each sample of a vector.
    pub column_of: Vec<u16>,
    /// The middle of each column, in pixels and from left to right.
    pub middles: Vec<f64>,
    /// How far a column reaches to each side of that.
    pub reach: f64,
    /// In the title's unit.
    ends: (f64, f64),
    edges: Option<(f64, f64)>,
    counts: bool,
    /// As in [`Frequencies`], in the title's unit.
    recording: Option<(f64, f64)>,
}

impl Ruler {
    pub fn new(stream: &Stream) -> Self {
        let known = stream.frequencies();
        let counts = known.is_none();
        let Frequencies { places, width, in_hertz, edges, recording } =
            known.unwrap_or_else(|| {
                let places = (0..stream.item.vlen).map(|index| index as f64).collect();
                Frequencies { places, width: 1.0, in_hertz: false, edges: None, recording: None }
            });
        let left = places.iter().copied().fold(f64::MAX, f64::min) - width / 2.0;
        let right = places.iter().copied().fold(f64::MIN, f64::max) + width / 2.0;
        let (size, title) = match left.abs().max(right.abs()) {
            _ if counts => (1.0, "Index in the vector"),
            _ if !in_hertz => (1.0, "Frequency (cycles per sample)"),
            1e6.. => (1e6, "Frequency (MHz)"),
            1e3.. => (1e3, "Frequency (kHz)"),
            _ => (1.0, "Frequency (Hz)"),
        };

        let scale = PIXELS as f64 / (right - left);
        let pixel = |place: f64| (((place - left) * scale) as usize).min(PIXELS - 1);
        let mut found = [None; PIXELS];
        for &place in &places {
            let narrow = pixel(place) as f64 + 0.5;
            found[pixel(place)] =
                Some(if width * scale > 1.0 { (place - left) * scale } else { narrow });
        }
        let used: Vec<_> = (0..PIXELS).filter(|x| found[*x].is_some()).collect();
        let column = |place: &f64| used.partition_point(|x| *x < pixel(*place)) as u16;
        Self {
            title: title.into(),
            column_of: places.iter().map(column).collect(),
            middles: found.into_iter().flatten().collect(),
            reach: (width * scale).max(1.0) / 2.0 + 1e-3,
            ends: (left / size, right / size),
            edges: edges.map(|(low, high)| (low / size, high / size)),
            counts,
            recording: recording.map(|(center, unit)| (center / size, unit / size)),
        }
    }

    /// The nearest to a frequency in cycles per sample of the recording.
    pub fn pixel_of(&self, cycles: f64) -> Option<i32> {
        let (center, unit) = self.recording?;
        Some((fraction(center + cycles * unit, self.ends) * (PIXELS - 1) as f64) as i32)
    }

    /// The column that a pixel shows. Between the channels of a map there is none.
    pub fn column_at(&self, x: usize) -> Option<usize> {
        let distance = |column: usize| (self.middles[column] - (x as f64 + 0.5)).abs();
        let nearest = (0..self.middles.len()).min_by(|a, b| distance(*a).total_cmp(&distance(*b)));
        nearest.filter(|column| distance(*column) <= self.reach)
    }

    /// Past an edge of a band that has been mixed, the labels go on from the other edge.
    pub fn ticks(&self) -> Vec<(i32, String)> {
        let ((left, right), pixels) = (self.ends, PIXELS as u32);
        let Some((low, high)) = self.edges else {
            let count = if self.counts { self.column_of.len().min(10) } else { 10 };
            return ticks(self.ends, pixels, count);
        };
        let within = |turn: f64| {
            let all = round_values((left + turn, right + turn), pixels, 10).into_iter();
            all.filter(|(value, ..)| (low..high).contains(value)).map(|(_, x, label)| (x, label))
        };
        let mut ticks: Vec<_> =
            [high - low, 0.0, low - high].into_iter().flat_map(within).collect();
        ticks.dedup_by(|next, kept| next.0 - kept.0 < LABEL_PIXELS);
        ticks
    }
}

pub(super) fn fraction(value: f64, (low, high): (f64, f64)) -> f64 {
    ((value - low) / (high - low)).clamp(0.0, 1.0)
}

/// About `count` round values along an axis, each with its pixel.
pub(super) fn ticks(ends: (f64, f64), pixels: u32, count: usize) -> Vec<(i32, String)> {
    round_values(ends, pixels, count).into_iter().map(|(_, x, label)| (x, label)).collect()
}

fn round_values(ends: (f64, f64), pixels: u32, count: usize) -> Vec<(f64, i32, String)> {
    let (low, high) = (ends.0.min(ends.1), ends.0.max(ends.1));
    let rough = (high - low) / count as f64;
    let decade = 10_f64.powf(rough.log10().floor());
    // A span of ten steps may be a hair more by rounding.
    let fits = |factor: &f64| factor * decade >= rough * (1.0 - 1e-9);
    let step = decade * [1.0, 2.0, 5.0].into_iter().find(fits).unwrap_or(10.0);
    let digits = (-step.log10().floor()).clamp(0.0, 12.0) as usize;
    let pixel = |value| (fraction(value, ends) * f64::from(pixels - 1)).round() as i32;
    (0..=count)
        .map(|index| ((low / step).ceil() + index as f64) * step)
        .filter(|value| *value <= high)
        .map(|value| (value, pixel(value), format!("{value:.digits$}")))
        .collect()
}

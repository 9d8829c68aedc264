//! Draws the largest that each cell of some delay-Doppler maps has been.

use std::ops::Range;

use anyhow::{Result, ensure};
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::Rectangle;

use super::canvas::Canvas;
use super::ruler::{fraction, ticks};
use crate::flowgraph::{Map, Stream};

const PANEL: Rectangle = Rectangle::new(Point::new(80, 28), Size::new(1024, 740));
/// In kilometres a second.
const LIGHT: f64 = 299_792.458;

#[derive(Clone)]
pub(super) struct Levels {
    map: Map,
    cells: Vec<f32>,
    /// The values that have come.
    count: u64,
}

impl Levels {
    pub fn new(map: Map) -> Self {
        Self { cells: vec![f32::MIN; map.dopplers.len() * map.columns], map, count: 0 }
    }

    pub fn write(&mut self, bytes: &[u8]) {
        for value in bytes.as_chunks().0 {
            let at = (self.count % self.cells.len() as u64) as usize;
            self.cells[at] = self.cells[at].max(f32::from_ne_bytes(*value).min(f32::MAX));
            self.count += 1;
        }
    }

    pub fn draw(&self, stream: &Stream) -> Result<Canvas> {
        ensure!(
            self.count > 0,
            "the recording is too short for one map: lower the flowgraph's length with --set"
        );
        let Map { dopplers, columns, step } = &self.map;
        let decibels = |level: &f32| match f64::from(*level) {
            level if stream.decibels => level.max(-300.0),
            power => 10.0 * power.max(1e-30).log10(),
        };
        let cells: Vec<_> = self.cells.iter().map(decibels).collect();
        let mut sorted = cells.clone();
        sorted.sort_by(f64::total_cmp);
        let high = sorted[sorted.len() - 1];
        let levels = (sorted[sorted.len() / 2].clamp(high - 140.0, high - 10.0), high);

        let (mut canvas, rows, size) = (Canvas::new(), dopplers.len(), PANEL.size);
        let under = |pixel: usize, pixels: u32, count: usize| -> Range<usize> {
            pixel * count / pixels as usize..((pixel + 1) * count).div_ceil(pixels as usize)
        };
        canvas.paint(PANEL, |x, y| {
            let lines = under(y, size.height, rows).map(|row| &cells[(rows - 1 - row) * columns..]);
            let shown = lines.flat_map(|line| &line[under(x, size.width, *columns)]);
            shown.map(|level| fraction(*level, levels)).reduce(f64::max)
        });
        let (unit, across, down) = match stream.origin.rate {
            Some(rate) => (step * LIGHT / rate, "Extra path (km)", "Doppler shift (Hz)"),
            None => (*step, "Delay (samples)", "Doppler shift (cycles per million samples)"),
        };
        let ends = (-0.5 * unit, (*columns as f64 - 0.5) * unit);
        canvas.across(PANEL, &ticks(ends, size.width, 10), across);
        let half = dopplers.get(1).map_or(stream.share, |next| next - dopplers[0]) / 2.0;
        let unit = stream.origin.rate.unwrap_or(1e6);
        canvas.down(PANEL, ((dopplers[rows - 1] + half) * unit, (dopplers[0] - half) * unit), down);
        canvas.scale(PANEL, levels);
        Ok(canvas)
    }
}

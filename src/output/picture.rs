//! Draws a spectrum above a waterfall, with a box around each burst.

use anyhow::{Result, ensure};
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::Rectangle;
use embedded_graphics::text::Alignment;

use super::canvas::Canvas;
use super::ruler::{PIXELS, Ruler, fraction, ticks};
use super::waterfall::Waterfall;
use crate::flowgraph::{Mark, Stream};

const SPECTRUM: Rectangle = Rectangle::new(Point::new(80, 28), Size::new(1024, 200));
const WATERFALL: Rectangle = Rectangle::new(Point::new(80, 256), Size::new(1024, 512));
const GRID: Rgb888 = Rgb888::new(225, 225, 225);
const MEAN: Rgb888 = Rgb888::new(31, 90, 180);
const PEAK: Rgb888 = Rgb888::new(240, 150, 60);
const BURST: Rgb888 = Rgb888::new(255, 40, 40);

pub(super) fn draw(waterfall: &Waterfall, stream: &Stream, marks: &[Mark]) -> Result<Canvas> {
    ensure!(!waterfall.rows.is_empty(), "the recording is too short for one row of the picture");
    let mut canvas = Canvas::new();
    let decibels = |power: f64| 10.0 * power.max(1e-30).log10();
    let rows: Vec<Vec<f64>> = waterfall
        .rows
        .iter()
        .map(|(sums, count)| sums.iter().map(|sum| decibels(sum / *count as f64)).collect())
        .collect();
    let spectra = waterfall.rows.iter().map(|(_, count)| *count as f64).sum::<f64>();
    let columns = 0..waterfall.columns();
    let mean: Vec<_> = columns
        .clone()
        .map(|c| decibels(waterfall.rows.iter().map(|(sums, _)| sums[c]).sum::<f64>() / spectra))
        .collect();
    let peak: Vec<_> =
        columns.map(|c| rows.iter().map(|row| row[c]).fold(f64::MIN, f64::max)).collect();
    let (mut all, high) = (rows.concat(), peak.iter().copied().fold(f64::MIN, f64::max) + 3.0);
    let twentieth = all.len() / 20;
    let low = *all.select_nth_unstable_by(twentieth, f64::total_cmp).1;
    let levels = (low.clamp(high - 140.0, high - 20.0) - 3.0, high);

    let ruler = &waterfall.ruler;
    ruler.ticks().iter().for_each(|(x, _)| canvas.line(SPECTRUM, (*x, 0), (*x, 199), GRID));
    canvas.across(WATERFALL, &ruler.ticks(), &ruler.title);
    for (y, label) in ticks((levels.1, levels.0), SPECTRUM.size.height, 5) {
        canvas.line(SPECTRUM, (0, y), (1023, y), GRID);
        canvas.label(
            &label,
            SPECTRUM.top_left + Point::new(-8, y + 4),
            Alignment::Right,
            Rgb888::BLACK,
        );
    }
    canvas.title("Power (dB)", Point::new(52, 18), Rgb888::BLACK);
    for (trace, colour, name, x) in [(&peak, PEAK, "peak", 1080), (&mean, MEAN, "mean", 1030)] {
        let heights = trace.iter().map(|level| (199.0 * (1.0 - fraction(*level, levels))) as i32);
        draw_trace(&mut canvas, ruler, &heights.collect::<Vec<_>>(), colour);
        canvas.title(name, Point::new(x, 18), colour);
    }

    let shown: Vec<_> = (0..PIXELS).map(|x| ruler.column_at(x)).collect();
    canvas.paint(WATERFALL, |x, y| {
        let (column, within) =
            (shown[x]?, y * rows.len() / 512..((y + 1) * rows.len()).div_ceil(512));
        Some(rows[within].iter().map(|row| fraction(row[column], levels)).fold(0.0, f64::max))
    });
    let (rate, name) = stream.rate.map_or((1.0, "Time (spectra)"), |rate| (rate, "Time (s)"));
    let first = stream.origin.skipped as f64 * stream.share;
    canvas.down(WATERFALL, (first / rate, (first + spectra) / rate), name);
    canvas.scale(WATERFALL, levels);
    canvas.outline(SPECTRUM, Rgb888::BLACK);
    for Mark { time, band, .. } in marks {
        let y = |sample: f64| Some(511.0 * fraction(stream.item_at(sample)?, (0.0, spectra)));
        let corners = || {
            let band = band.clone()?;
            let corner = |x, sample| Some(Point::new(ruler.pixel_of(x)?, y(sample)? as i32));
            Some([corner(band.start, time.start)?, corner(band.end, time.end)?])
        };
        if let Some([a, b]) = corners().map(|all| all.map(|it| it + WATERFALL.top_left)) {
            canvas.outline(Rectangle::with_corners(a, b), BURST);
        }
    }
    Ok(canvas)
}

/// A line through the columns, which is broken where they don't touch.
fn draw_trace(canvas: &mut Canvas, ruler: &Ruler, heights: &[i32], colour: Rgb888) {
    let Ruler { middles, reach, .. } = ruler;
    let point = |x: f64, column: usize| ((x as i32).clamp(0, PIXELS as i32 - 1), heights[column]);
    for (column, &x) in middles.iter().enumerate() {
        for (side, other) in [(-reach, column.wrapping_sub(1)), (*reach, column + 1)] {
            let end = match middles.get(other).filter(|next| (*next - x).abs() <= 2.0 * reach) {
                Some(next) => point(*next, other),
                None => point(x + side, column),
            };
            canvas.line(SPECTRUM, point(x, column), end, colour);
        }
    }
}

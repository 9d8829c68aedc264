//! Draws a spectrum above a waterfall, as a PNG.

use std::convert::Infallible;
use std::io::Write;

use anyhow::{Result, ensure};
use embedded_graphics::mono_font::{MonoTextStyle, ascii::FONT_8X13};
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::{Line, PrimitiveStyle, Rectangle};
use embedded_graphics::text::{Alignment, Text};

use super::ruler::{PIXELS, Ruler, fraction, ticks};
use super::waterfall::Waterfall;
use crate::flowgraph::Stream;

const SIZE: Size = Size::new(1200, 820);
const SPECTRUM: Rectangle = Rectangle::new(Point::new(80, 28), Size::new(1024, 200));
const WATERFALL: Rectangle = Rectangle::new(Point::new(80, 256), Size::new(1024, 512));
const SCALE: Rectangle = Rectangle::new(Point::new(1120, 256), Size::new(16, 512));
const GRID: Rgb888 = Rgb888::new(225, 225, 225);
const MEAN: Rgb888 = Rgb888::new(31, 90, 180);
const PEAK: Rgb888 = Rgb888::new(240, 150, 60);

pub(super) fn write(waterfall: &Waterfall, stream: &Stream, file: impl Write) -> Result<()> {
    ensure!(
        !waterfall.rows.is_empty(),
        "the recording is too short for one spectrum: lower the flowgraph's averaging or size with --set"
    );
    let mut canvas = Canvas(vec![255; (3 * SIZE.width * SIZE.height) as usize]);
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
    let mut sorted = rows.concat();
    sorted.sort_by(f64::total_cmp);
    let high = sorted[sorted.len() - 1] + 3.0;
    let levels = (sorted[sorted.len() / 20].clamp(high - 140.0, high - 20.0) - 3.0, high);

    let ruler = &waterfall.ruler;
    for (x, label) in ruler.ticks() {
        canvas.line(SPECTRUM, (x, 0), (x, 199), GRID);
        canvas.line(WATERFALL, (x, 512), (x, 516), Rgb888::BLACK);
        canvas.label(
            &label,
            WATERFALL.top_left + Point::new(x, 530),
            Alignment::Center,
            Rgb888::BLACK,
        );
    }
    canvas.title(&ruler.title, Point::new(592, 808), Rgb888::BLACK);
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
        canvas.trace(ruler, &heights.collect::<Vec<_>>(), colour);
        canvas.title(name, Point::new(x, 18), colour);
    }

    let shown: Vec<_> = (0..PIXELS).map(|x| ruler.column_at(x)).collect();
    canvas.paint(WATERFALL, |x, y| {
        let (column, within) =
            (shown[x]?, y * rows.len() / 512..((y + 1) * rows.len()).div_ceil(512));
        Some(rows[within].iter().map(|row| fraction(row[column], levels)).fold(0.0, f64::max))
    });
    let (duration, name) =
        stream.rate.map_or((spectra, "Time (spectra)"), |rate| (spectra / rate, "Time (s)"));
    for (y, label) in ticks((0.0, duration), WATERFALL.size.height, 8) {
        canvas.line(WATERFALL, (-5, y), (-1, y), Rgb888::BLACK);
        canvas.label(
            &label,
            WATERFALL.top_left + Point::new(-8, y + 4),
            Alignment::Right,
            Rgb888::BLACK,
        );
    }
    canvas.title(name, Point::new(60, 246), Rgb888::BLACK);
    canvas.paint(SCALE, |_, y| Some(1.0 - y as f64 / 511.0));
    for (y, label) in ticks((levels.1, levels.0), SCALE.size.height, 8) {
        canvas.label(
            &label,
            SCALE.top_left + Point::new(22, y + 4),
            Alignment::Left,
            Rgb888::BLACK,
        );
    }
    canvas.title("dB", Point::new(1128, 246), Rgb888::BLACK);
    let Ok(()) =
        SPECTRUM.into_styled(PrimitiveStyle::with_stroke(Rgb888::BLACK, 1)).draw(&mut canvas);

    let mut encoder = png::Encoder::new(file, SIZE.width, SIZE.height);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&canvas.0)?;
    Ok(writer.finish()?)
}

/// Red, green and blue for each pixel.
struct Canvas(Vec<u8>);

impl Canvas {
    fn line(&mut self, panel: Rectangle, from: (i32, i32), to: (i32, i32), colour: Rgb888) {
        let line = Line::new(panel.top_left + Point::from(from), panel.top_left + Point::from(to));
        let Ok(()) = line.into_styled(PrimitiveStyle::with_stroke(colour, 1)).draw(self);
    }

    /// A line through the columns, which is broken where they don't touch.
    fn trace(&mut self, ruler: &Ruler, heights: &[i32], colour: Rgb888) {
        let Ruler { middles, reach, .. } = ruler;
        let point =
            |x: f64, column: usize| ((x as i32).clamp(0, PIXELS as i32 - 1), heights[column]);
        for (column, &x) in middles.iter().enumerate() {
            for (side, other) in [(-reach, column.wrapping_sub(1)), (*reach, column + 1)] {
                let end = match middles.get(other).filter(|next| (*next - x).abs() <= 2.0 * reach) {
                    Some(next) => point(*next, other),
                    None => point(x + side, column),
                };
                self.line(SPECTRUM, point(x, column), end, colour);
            }
        }
    }

    fn label(&mut self, text: &str, place: Point, alignment: Alignment, colour: Rgb888) {
        let Ok(_) =
            Text::with_alignment(text, place, MonoTextStyle::new(&FONT_8X13, colour), alignment)
                .draw(self);
    }

    fn title(&mut self, text: &str, place: Point, colour: Rgb888) {
        self.label(text, place, Alignment::Center, colour);
    }

    /// `level` runs from 0 to 1. Where there is none, the panel stays blank.
    fn paint(&mut self, panel: Rectangle, level: impl Fn(usize, usize) -> Option<f64>) {
        let Ok(()) = self.draw_iter(panel.points().filter_map(|point| {
            let within = point - panel.top_left;
            let colour =
                colorous::VIRIDIS.eval_continuous(level(within.x as usize, within.y as usize)?);
            Some(Pixel(point, Rgb888::new(colour.r, colour.g, colour.b)))
        }));
    }
}

impl OriginDimensions for Canvas {
    fn size(&self) -> Size {
        SIZE
    }
}

impl DrawTarget for Canvas {
    type Color = Rgb888;
    type Error = Infallible;

    fn draw_iter<I: IntoIterator<Item = Pixel<Rgb888>>>(
        &mut self,
        pixels: I,
    ) -> Result<(), Infallible> {
        let area = self.bounding_box();
        for Pixel(point, colour) in pixels.into_iter().filter(|pixel| area.contains(pixel.0)) {
            let index = 3 * (point.y as usize * SIZE.width as usize + point.x as usize);
            self.0[index..index + 3].copy_from_slice(&[colour.r(), colour.g(), colour.b()]);
        }
        Ok(())
    }
}

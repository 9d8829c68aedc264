//! Draws a spectrum above a waterfall, as a PNG.

use std::convert::Infallible;
use std::io::Write;

use anyhow::{Result, ensure};
use embedded_graphics::mono_font::{MonoTextStyle, ascii::FONT_8X13};
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::{Line, PrimitiveStyle, Rectangle};
use embedded_graphics::text::{Alignment, Text};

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

    let (frequencies, unit) = frequency_axis(stream);
    for (x, label) in ticks(frequencies, SPECTRUM.size.width, 10) {
        canvas.line(SPECTRUM, (x, 0), (x, 199), GRID);
        canvas.line(WATERFALL, (x, 512), (x, 516), Rgb888::BLACK);
        canvas.label(
            &label,
            WATERFALL.top_left + Point::new(x, 530),
            Alignment::Center,
            Rgb888::BLACK,
        );
    }
    canvas.title(&format!("Frequency ({unit})"), Point::new(592, 808), Rgb888::BLACK);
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
        let point = |c: usize| {
            (
                ((2 * c + 1) * 512 / trace.len()) as i32,
                (199.0 * (1.0 - fraction(trace[c], levels))) as i32,
            )
        };
        (1..trace.len()).for_each(|c| canvas.line(SPECTRUM, point(c - 1), point(c), colour));
        canvas.title(name, Point::new(x, 18), colour);
    }

    canvas.paint(WATERFALL, |x, y| {
        let within = y * rows.len() / 512..((y + 1) * rows.len()).div_ceil(512);
        rows[within]
            .iter()
            .map(|row| fraction(row[x * row.len() / 1024], levels))
            .fold(0.0, f64::max)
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
    canvas.paint(SCALE, |_, y| 1.0 - y as f64 / 511.0);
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

/// The frequencies at the two edges, and their unit.
fn frequency_axis(stream: &Stream) -> ((f64, f64), &'static str) {
    let bins = stream.item.vlen as f64;
    let left = -(if stream.centred { (bins / 2.0).floor() } else { 0.0 } + 0.5) / bins;
    let Some(span) = stream.span else { return ((left, left + 1.0), "cycles per sample") };
    let center = stream.center.unwrap_or(0.0);
    let units = [(1e6, "MHz"), (1e3, "kHz")];
    let (size, unit) = units
        .into_iter()
        .find(|(size, _)| center.abs() + span / 2.0 >= *size)
        .unwrap_or((1.0, "Hz"));
    (((center + left * span) / size, (center + (left + 1.0) * span) / size), unit)
}

fn fraction(value: f64, (low, high): (f64, f64)) -> f64 {
    ((value - low) / (high - low)).clamp(0.0, 1.0)
}

/// About `count` round values along an axis, each with its pixel.
fn ticks(ends: (f64, f64), pixels: u32, count: usize) -> Vec<(i32, String)> {
    let (low, high) = (ends.0.min(ends.1), ends.0.max(ends.1));
    let rough = (high - low) / count as f64;
    let decade = 10_f64.powf(rough.log10().floor());
    let step = decade
        * [1.0, 2.0, 5.0].into_iter().find(|factor| factor * decade >= rough).unwrap_or(10.0);
    let digits = (-step.log10().floor()).clamp(0.0, 12.0) as usize;
    let values = (0..=count)
        .map(|index| ((low / step).ceil() + index as f64) * step)
        .filter(|value| *value <= high);
    values
        .map(|value| {
            (
                (fraction(value, ends) * f64::from(pixels - 1)).round() as i32,
                format!("{value:.digits$}"),
            )
        })
        .collect()
}

/// Red, green and blue for each pixel.
struct Canvas(Vec<u8>);

impl Canvas {
    fn line(&mut self, panel: Rectangle, from: (i32, i32), to: (i32, i32), colour: Rgb888) {
        let line = Line::new(panel.top_left + Point::from(from), panel.top_left + Point::from(to));
        let Ok(()) = line.into_styled(PrimitiveStyle::with_stroke(colour, 1)).draw(self);
    }

    fn label(&mut self, text: &str, place: Point, alignment: Alignment, colour: Rgb888) {
        let Ok(_) =
            Text::with_alignment(text, place, MonoTextStyle::new(&FONT_8X13, colour), alignment)
                .draw(self);
    }

    fn title(&mut self, text: &str, place: Point, colour: Rgb888) {
        self.label(text, place, Alignment::Center, colour);
    }

    /// `level` runs from 0 to 1.
    fn paint(&mut self, panel: Rectangle, level: impl Fn(usize, usize) -> f64) {
        let Ok(()) = self.draw_iter(panel.points().map(|point| {
            let within = point - panel.top_left;
            let colour =
                colorous::VIRIDIS.eval_continuous(level(within.x as usize, within.y as usize));
            Pixel(point, Rgb888::new(colour.r, colour.g, colour.b))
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

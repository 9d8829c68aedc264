//! What is known of a stream, besides its samples.

use anyhow::{Context, Result, ensure};

use crate::{Block, Item, SampleType, Value};

#[derive(Clone, Copy)]
pub(crate) struct Stream {
    pub item: Item,
    /// Items per second.
    pub rate: Option<f64>,
    /// Items for each sample of the recording.
    pub share: f64,
    /// The radio frequency that is at 0 Hz.
    pub center: Option<f64>,
    /// For vectors, the rate of the samples that they were made from: a spectrum's width.
    pub span: Option<f64>,
    pub decibels: bool,
    /// For a spectrum, whether 0 Hz is in its middle.
    pub centred: bool,
}

impl Stream {
    pub fn new(sample_type: SampleType, rate: Option<f64>, center: Option<f64>) -> Self {
        Self {
            item: Item::new(sample_type, 1),
            rate,
            share: 1.0,
            center,
            span: rate,
            decibels: false,
            centred: false,
        }
    }

    pub fn rate_for(self, what: &str) -> Result<f64> {
        self.rate.with_context(|| format!("{what} needs the recording's sample rate: give --rate"))
    }

    /// What a block gets from two of its inputs, which it takes in step.
    pub fn beside(self, other: Self) -> Result<Self> {
        ensure!(
            (self.share / other.share - 1.0).abs() < 1e-9,
            "its inputs have different rates: {} and {} items for each sample of the recording",
            self.share,
            other.share
        );
        Ok(Self { center: self.center.filter(|_| self.center == other.center), ..self })
    }

    /// One output of a block that this stream feeds.
    pub fn through(self, block: &Block, output: usize) -> Self {
        let ((up, down), item) = (block.rate(), block.outputs()[output]);
        let number = |name| if let Ok(Value::Number(x)) = block.get(name) { x.re } else { 0.0 };
        let flag = |name| block.get(name).is_ok_and(|value| *value == true.into());
        let scaled = |rate: f64| match block.kind() {
            "arbitrary_resampler" => rate * number("rate"),
            _ => rate * up as f64 / down as f64,
        };
        let rate = self.rate.map(scaled);
        // In cycles per input sample.
        let shift = match block.kind() {
            "translating_fir_filter" => number("center_freq") / number("sample_rate"),
            "rotator" => -number("phase_inc") / std::f64::consts::TAU,
            _ => 0.0,
        };
        let shifted = self
            .center
            .and_then(|center| Some(center + if shift == 0.0 { 0.0 } else { shift * self.rate? }));
        let demodulated = item.vlen == 1 && item.sample_type == SampleType::Real;
        Self {
            item,
            rate,
            share: scaled(self.share),
            center: shifted
                .filter(|_| !demodulated && (block.kind() != "channelizer" || item.vlen > 1)),
            span: if item.vlen == 1 { rate } else { self.span },
            decibels: self.decibels || flag("decibels") || block.kind() == "log10",
            centred: block.kind() == "power_spectrum"
                || flag("shift")
                || (self.centred && item.vlen > 1),
        }
    }
}

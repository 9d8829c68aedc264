//! The closing line of a run.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::note;
use crate::Device;
use crate::flowgraph::Stream;
use crate::radio::Losses;

pub(super) struct Report<'a> {
    pub device: &'a Device,
    pub samples: u64,
    pub seconds: f64,
    /// One at least.
    pub written: Vec<Written<'a>>,
    /// If the flowgraph looks for any.
    pub bursts: Option<usize>,
    /// If the input is a radio.
    pub radio: Option<Losses>,
}

pub(super) struct Written<'a> {
    /// `None` if the run keeps nothing.
    pub path: Option<PathBuf>,
    pub stream: &'a Stream,
    pub bytes: u64,
}

impl Report<'_> {
    pub fn print(&self, as_json: bool) -> Result<()> {
        let (device, Self { samples, seconds, written, .. }) = (self.device.name(), self);
        let speed = *samples as f64 / seconds;
        if !as_json {
            let bursts = self.bursts.map(|count| format!("{count} burst(s)"));
            let outputs =
                Vec::from_iter(written.iter().map(Written::text).chain(bursts)).join(", ");
            note(&format!("{device}: {samples} samples in at {:.1} MS/s, {outputs}", speed / 1e6));
            return Ok(());
        }
        let outputs: Vec<_> = written.iter().map(Written::json).collect();
        let mut line = json!({
            "device": device, "samples": samples, "seconds": seconds, "samples_per_second": speed,
            "output": outputs[0], "outputs": outputs,
        });
        if let Some(count) = self.bursts {
            line["bursts"] = count.into();
        }
        if let Some(losses) = self.radio {
            line["radio"] = json!(losses);
        }
        if written.iter().any(|output| output.path.as_deref() == Some(Path::new("-"))) {
            note(&line.to_string());
            return Ok(());
        }
        Ok(std::io::stdout().write_all(format!("{line}\n").as_bytes())?)
    }
}

impl Written<'_> {
    fn samples(&self) -> u64 {
        self.bytes / self.stream.item.sample_type.bytes() as u64
    }

    fn json(&self) -> Value {
        let Stream { item, rate, .. } = self.stream;
        json!({
            "path": self.path.as_ref().map(|path| path.to_string_lossy()),
            "type": item.sample_type.name(), "vlen": item.vlen, "samples": self.samples(),
            "rate": rate, "frequency": self.stream.center(),
        })
    }

    fn text(&self) -> String {
        let Stream { item, rate, share, .. } = *self.stream;
        let rate = match rate {
            Some(rate) if item.vlen > 1 => format!("{} vectors/s", rounded(rate)),
            Some(rate @ 1e6..) => format!("{} MS/s", rounded(rate / 1e6)),
            Some(rate @ 1e3..) => format!("{} kS/s", rounded(rate / 1e3)),
            Some(rate) => format!("{} S/s", rounded(rate)),
            None if share == 1.0 => "the input's rate".into(),
            None if share < 1.0 => format!("1/{} of the input's rate", rounded(1.0 / share)),
            None => format!("{} times the input's rate", rounded(share)),
        };
        let vectors =
            if item.vlen > 1 { format!(" in vectors of {}", item.vlen) } else { "".into() };
        let path = self.path.as_ref();
        let place = path.map_or("give -o to keep them".into(), |path| path.display().to_string());
        format!(
            "{} {} samples out{vectors} at {rate} ({place})",
            self.samples(),
            item.sample_type.name()
        )
    }
}

/// To seven digits.
fn rounded(value: f64) -> f64 {
    format!("{value:.6e}").parse().unwrap_or(value)
}

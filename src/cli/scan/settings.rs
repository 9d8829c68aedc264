//! The options that say what a scan listens for. `serve --scan` takes them too.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clradio_blocks::receive::{Frames, Mode, Squelching};
use jiff::Timestamp;

use crate::cli::band::Band;
use crate::cli::inputs::within;
use crate::cli::warn;
use crate::scan::{self, Channel, Defaults, Stretch};
use crate::text;

#[derive(clap::Args)]
pub(in crate::cli) struct Settings {
    /// A list's file, frequencies such as 145.5M,146.52M, a range such as 144M..146M/12.5k, or auto
    #[arg(long, value_name = "LIST", default_value = "auto")]
    channels: String,
    /// For channels that have none: NFM, AM, USB, LSB, CW, WFM, Flat or IQ [default: by the band]
    #[arg(long, value_parser = scan::mode)]
    mode: Option<(Mode, Option<f64>)>,
    /// For channels that have none, the filter's width, such as 12k [default: by the mode]
    #[arg(long, value_name = "HZ", value_parser = |it: &str| within(text::number(it), 100.0, 3.2e6, "hertz"))]
    bandwidth: Option<f64>,
    /// The ratio of signal to noise from which a squelch opens, in decibels
    #[arg(long, value_name = "DB", default_value_t = Squelching::USUAL.threshold, allow_negative_numbers = true,
          value_parser = |it: &str| within(text::number(it), -10.0, 150.0, "decibels above the noise"))]
    squelch: f64,
    /// The seconds for which a transmission may pause
    #[arg(long, value_name = "TIME", default_value_t = Squelching::USUAL.hang, allow_hyphen_values = true,
          value_parser = |it: &str| within(text::seconds(it), 0.0, 60.0, "seconds"))]
    hang: f64,
    /// WFM's time constant: 75us in the Americas, and 50us elsewhere
    #[arg(long, value_name = "TIME", default_value = "75us",
          value_parser = |it: &str| within(text::seconds(it), 1e-6, 1e-3, "seconds, such as 50us"))]
    deemphasis: f64,
    /// When the recording began, such as 2024-05-04T12:30:00Z [default: from SigMF, or a live pipe's clock]
    #[arg(long)]
    pub time: Option<Timestamp>,
}

/// A scan that is about to start.
pub(in crate::cli) struct Plan {
    pub start: (Frames, Stretch),
    /// With no list, the channels are to be found.
    pub channels: (Option<Vec<Channel>>, Defaults),
    pub folder: PathBuf,
}

impl Settings {
    /// Reads the list, and changes no file.
    pub fn plan(&self, &Band { frames, stretch, .. }: &Band, folder: &Path) -> Result<Plan> {
        let squelch = Squelching { threshold: self.squelch, hang: self.hang };
        let defaults = Defaults {
            mode: self.mode,
            width: self.bandwidth,
            squelch,
            deemphasis: self.deemphasis,
        };
        let list = Some(&self.channels).filter(|list| !list.eq_ignore_ascii_case("auto"));
        let read = list.map(|list| scan::read_list(list, frames, stretch.center, defaults));
        let (channels, warnings) = read.transpose()?.unzip();
        warnings.iter().flatten().for_each(|warning| warn(warning));
        Ok(Plan { start: (frames, stretch), channels: (channels, defaults), folder: folder.into() })
    }
}

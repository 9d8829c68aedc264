//! `clradio tune`

mod search;

use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use search::Search;
use serde_json::json;

use super::setup::Setup;
use crate::Device;

#[derive(clap::Args)]
pub(super) struct Options {
    /// auto, gpu, cpu, an index such as 1:0, or part of a name
    #[arg(long, value_name = "D", default_value = "auto")]
    device: String,
    /// About how long to search. A driver that is slow to compile leaves some candidates for a second run
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..=86_400))]
    seconds: u64,
    /// Forget the device's tuning
    #[arg(long, conflicts_with = "seconds")]
    reset: bool,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

pub(super) fn run(options: &Options) -> Result<()> {
    let (mut device, mut out) = (Device::open(&options.device)?.named().untuned(), io::stdout());
    let mut outcome = search::Outcome::default();
    if !device.is_native() && !options.reset {
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} {msg:22}")?;
        let (bar, time) =
            (ProgressBar::new(0).with_style(style), Duration::from_secs(options.seconds));
        (device, outcome) = Search::new(device, &bar)?.run(time)?;
    }
    if !device.is_native() {
        device.save_tuning()?;
    }
    if options.json {
        return Ok(writeln!(out, "{:#}", Setup::of(&device).report(json!(outcome))?)?);
    }
    let (name, changes) = (device.name(), device.tuning_changes());
    let changes = Vec::from_iter(changes.iter().map(|(name, value)| format!("{name} {value}")));
    match changes.join(", ") {
        _ if device.is_native() => writeln!(out, "The native engine needs no tuning.")?,
        all if all.is_empty() => writeln!(out, "{name} has the usual values.")?,
        all => writeln!(out, "{name} now has {all}.")?,
    }
    for (workload, gain) in &outcome.gains {
        writeln!(out, "{workload:20}{gain:5.2} times as fast")?;
    }
    outcome.faults.iter().for_each(|fault| super::warn(fault));
    if outcome.untried > 0 {
        writeln!(
            out,
            "{} candidates were left untried: run it again, or give more --seconds.",
            outcome.untried
        )?;
    }
    Ok(())
}

//! `clradio run`

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, bail};

use super::note;
use crate::flowgraph::Flowgraph;
use crate::output::Output;
use crate::recording::{Format, Recording};
use crate::{Device, Graph, Item};

/// The most that is read from the recording at once.
const READ_BYTES: usize = 4 << 20;

#[derive(clap::Args)]
pub(super) struct Options {
    /// The flowgraph, a TOML file
    flowgraph: PathBuf,
    /// The recording: raw IQ samples
    input: PathBuf,
    /// Where to write raw samples: a .f32 file if they are real, .cf32 if complex [default: nowhere]
    #[arg(short, long)]
    output: Option<PathBuf>,
    /// auto, gpu, cpu, native, an index such as 1:0, or part of a name
    #[arg(long, value_name = "D", default_value = "auto")]
    device: String,
    /// The recording's sample format [default: from its extension]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// The recording's sample rate, for flowgraphs with frequencies in hertz
    #[arg(long, value_name = "HZ", value_parser = rate, allow_negative_numbers = true)]
    rate: Option<f64>,
}

fn rate(text: &str) -> Result<f64> {
    let units = [(['k', 'K'], 1e3), (['M', 'M'], 1e6), (['G', 'G'], 1e9)];
    let scaled =
        units.into_iter().find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, unit)));
    let (number, unit) = scaled.unwrap_or((text, 1.0));
    match number.parse().map(|number: f64| number * unit) {
        Ok(rate) if rate > 0.0 && rate.is_finite() => Ok(rate),
        _ => bail!("it must be a number above 0, such as 2400000, 2.4e6 or 2.4M"),
    }
}

pub(super) fn run(options: &Options) -> Result<()> {
    let flowgraph = Flowgraph::load(&options.flowgraph)?;
    let mut recording = Recording::open(&options.input, options.format)?;
    let item = Item::new(recording.format.sample_type(), 1);
    let blocks = flowgraph.blocks(item, options.rate)?;
    let result = blocks.last().map_or(item, |block| block.outputs()[0]).sample_type;
    let sources = [options.input.as_path(), options.flowgraph.as_path()];
    let mut output = Output::create(options.output.as_deref(), result, &sources)?;

    let device = Device::open(&options.device)?;
    let mut graph = Graph::new(&device);
    let first = graph.input(item)?;
    let last = blocks
        .iter()
        .try_fold(first, |port, block| graph.add(block, &[port]).map(|node| node.output(0)))?;
    graph.output(last)?;

    let start = Instant::now();
    let (mut buffer, mut results) = (vec![0; READ_BYTES], Vec::new());
    let (mut read, mut written, mut ended) = (0, 0, false);
    while !ended {
        let bytes = recording.read(&mut buffer)?;
        ended = bytes.is_empty();
        graph.write(first, bytes)?;
        results.clear();
        if ended { graph.read(last, &mut results) } else { graph.read_ready(last, &mut results) }?;
        output.write(&results)?;
        read += bytes.len() as u64;
        written += results.len() as u64;
    }
    output.finish()?;

    let (samples, extra) = (read / item.bytes() as u64, read % item.bytes() as u64);
    if extra > 0 {
        note(&format!(
            "warning: {} ends {extra} byte(s) into a sample, which is left out",
            options.input.display()
        ));
    }
    let (results, speed) =
        (written / result.bytes() as u64, samples as f64 / start.elapsed().as_secs_f64() / 1e6);
    let kept = if options.output.is_some() { "" } else { " (give -o to keep them)" };
    note(&format!(
        "{}: {samples} samples in at {speed:.1} MS/s, {results} {} samples out{kept}",
        device.name(),
        result.name()
    ));
    Ok(())
}

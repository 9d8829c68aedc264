//! `clradio run`

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use clradio_blocks::Exchange;
use indicatif::{ProgressBar, ProgressStyle};

use super::pump::{Event, pump};
use super::report::{Report, Written};
use super::{signals, warn};
use crate::flowgraph::{Description, Flowgraph, Source, Stream};
use crate::output::{self, Output};
use crate::recording::{self, Facts, Format, Recording, extension};
use crate::{Block, Device, Graph, SampleType, text};

#[derive(clap::Args)]
pub(super) struct Options {
    /// The flowgraph, a TOML file
    flowgraph: PathBuf,
    /// The recording: raw IQ, SigMF, WAV or .npy, or - for raw IQ on the standard input
    input: PathBuf,
    /// Where the last block's output goes: .f32, .cf32, .cu8, .cs8, .cs16, .sigmf-meta, .npy, .wav,
    /// .png, FOLDER/ for a WAV file of each channel, or - for the standard output. BLOCK=FILE takes another block's. It can be repeated
    #[arg(short, long)]
    output: Vec<PathBuf>,
    /// auto, gpu, cpu, native, an index such as 1:0, or part of a name
    #[arg(long, value_name = "D", default_value = "auto")]
    device: String,
    /// The recording's sample format, such as cu8, cs8, cs16 or cf32 [default: from the file]
    #[arg(long)]
    format: Option<Format>,
    /// The recording's sample rate, such as 2.4M [default: from the file]
    #[arg(long, value_name = "HZ", value_parser = rate, allow_negative_numbers = true)]
    rate: Option<f64>,
    /// The recording's centre frequency [default: from the file]
    #[arg(long, value_name = "HZ", value_parser = frequency, allow_hyphen_values = true)]
    frequency: Option<f64>,
    /// Which of a recording's interleaved channels to read, from 0
    #[arg(long, value_name = "N")]
    channel: Option<usize>,
    /// Which of an archive's recordings to read
    #[arg(long, value_name = "NAME")]
    recording: Option<String>,
    /// Change a variable, or BLOCK.PARAMETER. It can be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<String>,
    /// Print the closing line as JSON, on the standard output unless the samples go there
    #[arg(long)]
    json: bool,
}

fn rate(text: &str) -> Result<f64> {
    text::number(text)
        .filter(|rate| *rate > 0.0)
        .context("it must be a number above 0, such as 2400000, 2.4e6 or 2.4M")
}

fn frequency(text: &str) -> Result<f64> {
    text::number(text).context("it must be a number, such as 433920000 or 433.92M")
}

pub(super) fn run(options: &Options) -> Result<()> {
    signals::handle();
    let description = Description::load(&options.flowgraph, &options.set)?;
    let facts = Facts {
        format: options.format,
        sample_rate: options.rate,
        center_frequency: options.frequency,
    };
    let choices = recording::Options {
        facts,
        channel: options.channel,
        recording: options.recording.clone(),
    };
    let mut recording = Recording::open(&options.input, &choices)?;
    let piped = recording.remaining().is_none();
    if piped {
        recording.end_when(signals::end_input());
    }
    recording.take_warnings().iter().for_each(|warning| warn(warning));
    let input =
        Stream::new(recording.sample_type(), recording.sample_rate, recording.center_frequency);
    let mut flowgraph = Flowgraph::new(&description, input)?;
    flowgraph.warnings.iter().for_each(|warning| warn(warning));
    let (mut outputs, mut sources) = open_outputs(options, &mut flowgraph, &recording)?;
    sources.extend(sources.is_empty().then_some(flowgraph.last()));

    let device = Device::open(&options.device)?;
    let mut graph = Graph::new(&device);
    let (first, ports) = flowgraph.build(&mut graph, &sources)?;
    let mut exchange = Exchange::new(graph, &[first], &ports)?;
    let (bar, start) = (progress_bar(recording.remaining())?, Instant::now());
    let (mut samples, mut bytes) = (0, vec![0_u64; sources.len()]);
    let keeps_files = outputs.iter().any(|(output, _)| !output.files().is_empty());
    let warnings = pump(recording, &mut exchange, |event| match event {
        Event::Read(more) => {
            samples += more;
            bar.set_position(samples);
            Ok(())
        }
        Event::Result(index, results) => {
            bytes[index] += results.len() as u64;
            outputs.iter_mut().filter(|(_, source)| *source == index).try_for_each(|(output, _)| {
                match output.write(results) {
                    // Ctrl-C also ends the program that reads our output.
                    Err(_) if piped && keeps_files && output.hang_up() && signals::came() => Ok(()),
                    written => written,
                }
            })
        }
    });
    bar.finish_and_clear();
    let files: Vec<_> = outputs.iter().flat_map(|(output, _)| output.files()).collect();
    if let (Err(error), Some(file)) = (&warnings, files.first()) {
        // Even a closed pipe is then a failure.
        bail!("{error:#}; so {} is not written", file.display());
    }
    warnings?.iter().for_each(|warning| warn(warning));
    if let Some(file) = files.iter().find(|file| samples == 0 && piped && file.exists()) {
        bail!("no samples came, so {} stays as it was", file.display());
    }
    let written = |path: Option<&Path>, index: usize| {
        let stream = flowgraph.stream(sources[index]);
        Written { path: path.map(Path::to_owned), stream, bytes: bytes[index] }
    };
    let mut targets: Vec<_> =
        outputs.iter().map(|(output, at)| (Some(output.path()), *at)).collect();
    targets.extend(targets.is_empty().then_some((None, 0)));
    for (path, index) in targets.iter().filter(|(_, index)| bytes[*index] == 0) {
        let name = path.map_or("the flowgraph".into(), |path| format!("-o {}", path.display()));
        warn(&format!("{name} has no output: {}", flowgraph.why_empty(sources[*index], samples)));
    }
    let written = targets.into_iter().map(|(path, index)| written(path, index)).collect();
    finish(outputs.into_iter().map(|(output, _)| output), piped)?;
    let seconds = start.elapsed().as_secs_f64();
    Report { device: &device, samples, seconds, written }.print(options.json)
}

/// Either all outputs get their names or none, unless the samples are `unrepeatable`.
fn finish(outputs: impl Iterator<Item = Output>, unrepeatable: bool) -> Result<()> {
    let (mut complete, mut outcome) = (Vec::new(), Ok(()));
    for mut output in outputs {
        match output.complete() {
            Ok(()) => complete.push(output),
            Err(error) if unrepeatable => outcome = outcome.and(Err(error)),
            Err(error) => return Err(error),
        }
    }
    output::publish(complete).and(outcome)
}

/// An output, with an index into the streams that are brought back.
type Target = (Output, usize);

fn open_outputs(
    options: &Options,
    flowgraph: &mut Flowgraph,
    recording: &Recording,
) -> Result<(Vec<Target>, Vec<Source>)> {
    let protected = [&recording.files[..], std::slice::from_ref(&options.flowgraph)].concat();
    let (mut outputs, mut sources, mut paths) = (Vec::new(), Vec::new(), Vec::new());
    for argument in &options.output {
        let named = argument
            .to_str()
            .and_then(|text| text.split_once('='))
            .filter(|(name, _)| !name.contains('/'));
        let (mut source, path) = match named {
            Some((name, path)) => (
                flowgraph
                    .find(name)
                    .context("-o takes BLOCK=FILE; put ./ before a file's name with a =")?,
                Path::new(path),
            ),
            None => (flowgraph.last(), argument.as_path()),
        };
        ensure!(!paths.contains(&path), "two outputs go to {}", path.display());
        paths.push(path);
        let item = flowgraph.stream(source).item;
        if extension(path) == "png" {
            source = spectra(flowgraph, source, recording)?;
        } else if let Some(integers) =
            output::integers(path).filter(|_| item == crate::Item::COMPLEX)
        {
            source = flowgraph.append(
                Block::builder("from_complex").set("output_type", integers.name()),
                source,
            )?;
        }
        sources.extend((!sources.contains(&source)).then_some(source));
        let index = sources.iter().position(|known| *known == source).unwrap_or(0);
        let output = Output::create(path, flowgraph.stream(source), &protected)?;
        let earlier: Vec<_> =
            outputs.iter().flat_map(|(other, _): &Target| other.files()).collect();
        if let Some(file) = output.files().iter().find(|file| earlier.contains(file)) {
            bail!("two outputs go to {}", file.display());
        }
        output.warning().inspect(|warning| warn(warning));
        outputs.push((output, index));
    }
    Ok((outputs, sources))
}

/// What a picture of a stream shows: its own vectors, or else its power spectrum.
fn spectra(flowgraph: &mut Flowgraph, source: Source, recording: &Recording) -> Result<Source> {
    let stream = flowgraph.stream(source);
    match (stream.item.vlen, stream.item.sample_type) {
        (1, _) => {
            // A few thousand rows are plenty, and the device can average the rest.
            let averages = (recording.remaining().unwrap_or(0) as f64 * stream.share / 2e6)
                .clamp(1.0, 1e6)
                .floor();
            let spectrum = Block::builder("power_spectrum").set("size", 1024).set("overlap", 0.5);
            flowgraph.append(spectrum.set("averages", averages), source)
        }
        (_, SampleType::Real) => Ok(source),
        _ => flowgraph.append(Block::builder("magnitude_squared"), source),
    }
}

/// It shows only on a terminal.
fn progress_bar(samples: Option<u64>) -> Result<ProgressBar> {
    let (bar, template) = match samples {
        Some(samples) => (ProgressBar::new(samples), "{wide_bar} {percent:>3}%, {eta} left"),
        None => (ProgressBar::new_spinner(), "{spinner} {human_pos} samples"),
    };
    Ok(bar.with_style(ProgressStyle::with_template(template)?))
}

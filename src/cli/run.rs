//! `clradio run`

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use super::inputs::{self, Inputs};
use super::pump::{Event, pump};
use super::report::{Report, Written};
use super::{signals, warn};
use crate::flowgraph::{Description, Flowgraph, Source};
use crate::output::{self, History, Output};
use crate::recording::extension;
use crate::{Block, Device, SampleType};

pub(super) const EXAMPLES: &str = "\
Examples:
  clradio run spectrum capture.cu8 -o spectrum.png
  clradio run spectrum capture.sigmf-meta --start 1:30 --duration 10 -o spectrum.png
  clradio run bursts capture.sigmf-meta -o found.sigmf-meta -o found.png
  clradio run range_doppler surveillance=a.cf32 reference=b.cf32 --rate 2M -o map.png
  clradio run fm capture.cu8 --set fir_filter.taps=taps.csv -o audio.f32
  rtl_sdr - | clradio run broadcast_fm - --format cu8 --rate 2.4M -o audio.wav";

#[derive(clap::Args)]
pub(super) struct Options {
    /// A TOML file, or spectrum, bursts, range_doppler, broadcast_fm, fm, scanner or magnitude
    flowgraph: PathBuf,
    #[command(flatten)]
    inputs: inputs::Options,
    /// Where the last block's output goes: .f32, .cf32, .cu8, .cs8, .cs16, .sigmf-meta, .npy, .wav,
    /// .png, FOLDER/ for a WAV file of each channel, or - for the standard output. BLOCK=FILE takes another block's. It can be repeated
    #[arg(short, long)]
    output: Vec<PathBuf>,
    /// auto, gpu, cpu, native, an index such as 1:0, or part of a name
    #[arg(long, value_name = "D", default_value = "auto")]
    device: String,
    /// Change a variable, or BLOCK.PARAMETER. It can be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<String>,
    /// Print the closing line as JSON, on the standard output unless the samples go there
    #[arg(long)]
    json: bool,
}

pub(super) fn run(options: &Options) -> Result<()> {
    signals::handle();
    let description = Description::load(&options.flowgraph, &options.set)?;
    let mut inputs = Inputs::open(&options.inputs)?;
    let (piped, sigmf) = (inputs.remaining().is_none(), inputs.recordings[0].sigmf.take());
    let mut flowgraph = Flowgraph::new(&description, inputs.streams.clone())?;
    flowgraph.warnings.iter().for_each(|warning| warn(warning));
    let (mut outputs, mut sources) = open_outputs(options, &mut flowgraph, &inputs)?;
    sources.extend(sources.is_empty().then_some(flowgraph.last()));

    let device = Device::open(&options.device)?;
    let (mut exchange, nodes) = flowgraph.build(&device, &sources)?;
    let (bar, start) = (progress_bar(inputs.remaining())?, Instant::now());
    let (mut samples, mut bytes) = (0, vec![0_u64; sources.len()]);
    let keeps_files = outputs.iter().any(|(output, _)| !output.files().is_empty());
    let warnings = pump(inputs.recordings, &mut exchange, |event| match event {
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
    let marks = flowgraph.marks(&mut exchange, &nodes)?;
    let history = History { sigmf: sigmf.as_deref(), marks: marks.as_deref().unwrap_or_default() };
    finish(outputs.into_iter().map(|(output, _)| output), &history, piped)?;
    let seconds = start.elapsed().as_secs_f64();
    Report { device: &device, samples, seconds, written, bursts: marks.map(|all| all.len()) }
        .print(options.json)
}

/// Either all outputs get their names or none, unless the samples are `unrepeatable`.
fn finish(
    outputs: impl Iterator<Item = Output>,
    history: &History<'_>,
    unrepeatable: bool,
) -> Result<()> {
    let (mut complete, mut outcome) = (Vec::new(), Ok(()));
    for mut output in outputs {
        match output.complete(history) {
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
    inputs: &Inputs,
) -> Result<(Vec<Target>, Vec<Source>)> {
    let files = inputs.recordings.iter().flat_map(|recording| &recording.files);
    let protected: Vec<_> = files.chain(&flowgraph.files).cloned().collect();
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
            source = spectra(flowgraph, source, inputs.remaining())?;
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
fn spectra(flowgraph: &mut Flowgraph, source: Source, samples: Option<u64>) -> Result<Source> {
    let stream = flowgraph.stream(source);
    match (stream.item.vlen, stream.item.sample_type) {
        (1, _) => {
            // A few thousand rows are plenty, and the device can average the rest.
            let averages =
                (samples.unwrap_or(0) as f64 * stream.share / 2e6).clamp(1.0, 1e6).floor();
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

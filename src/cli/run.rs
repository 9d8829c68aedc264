//! `clradio run`

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use clradio_runtime::Calls;
use indicatif::{ProgressBar, ProgressStyle};

use super::inputs::{self, Inputs};
use super::pump::{Event, pump};
use super::report::{Report, Written};
use super::targets::{self, index_in};
use super::writer::{self, Writer};
use super::{signals, warn};
use crate::Device;
use crate::flowgraph::{Description, Flowgraph};
use crate::output::History;

pub(super) const EXAMPLES: &str = "\
Examples:
  clradio run spectrum capture.cu8 -o spectrum.png
  clradio run spectrum capture.sigmf-meta --start 1:30 --duration 10 -o spectrum.png
  clradio run bursts capture.sigmf-meta -o found.sigmf-meta -o found.png
  clradio run range_doppler surveillance=a.cf32 reference=b.cf32 --rate 2M -o map.png
  clradio run fm capture.cu8 --set fir_filter.taps=taps.csv -o audio.f32
  clradio run spectrum soapy:driver=rtlsdr --rate 2.4M --frequency 100M --duration 5 -o spectrum.png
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
    let radio = inputs.recordings[0].radio.clone();
    ensure!(
        radio.is_some() || options.inputs.ppm.is_none(),
        "--ppm is for a radio, or for scan and serve"
    );
    let mut flowgraph = Flowgraph::new(&description, inputs.streams.clone())?;
    let (targets, mut sources) = targets::open(&options.output, &mut flowgraph, &inputs)?;
    sources.extend(sources.is_empty().then_some(flowgraph.last()));

    // Some streams are brought back only for what the host works out from them.
    let row = |(index, source): (usize, &_)| Some((index, flowgraph.last_row(*source)?));
    let mut last_rows = Vec::from_iter(sources.iter().enumerate().filter_map(row));
    let has_notes =
        targets.iter().any(|it| it.0.has_notes()) && (sigmf.is_some() || radio.is_some());
    radio.iter().filter(|_| has_notes).for_each(|radio| radio.keep_captures());
    let mut gates =
        if has_notes || flowgraph.has_detectors() { flowgraph.watch_gates()? } else { Vec::new() };
    for source in last_rows.iter().map(|it| it.1.source).chain(gates.iter().map(|it| it.source)) {
        index_in(&mut sources, source);
    }
    flowgraph.warnings.iter().for_each(|warning| warn(warning));

    let (mut pipeline, nodes) = flowgraph.build(&Device::open(&options.device)?, &sources)?;
    let is_short = |samples: &u64| *samples < pipeline.device().batch_bytes() as u64;
    let calls = inputs.remaining().filter(is_short).map(|samples| Calls::Of(samples as usize));
    pipeline.graph().place(calls.or(Some(Calls::Stream)))?;
    let device = pipeline.device().clone();
    let history = History { sigmf, radio, detectors: Mutex::new(flowgraph.detectors(&nodes)) };
    let (bar, start) = (progress_bar(inputs.remaining())?, Instant::now());
    let (mut writer, mut samples) = (Writer::new(&targets, sources.len(), &history, piped), 0);
    let pumped = std::thread::scope(|scope| {
        let (_alive, running) = crossbeam_channel::bounded(0);
        for (output, _) in targets.iter().filter(|(output, _)| output.needs_saving()) {
            let (history, running) = (&history, running.clone());
            let save = move || writer::keep_saving(output, history, &running);
            std::thread::Builder::new().spawn_scoped(scope, save)?;
        }
        pump(inputs.recordings, &mut pipeline, |event| {
            match event {
                Event::Read(0, _) => {}
                Event::Read(more, pipeline) => {
                    samples += more;
                    bar.set_position(samples);
                    history.detectors().update(pipeline)?;
                    writer.begin();
                }
                Event::Result(_, []) => {}
                Event::Result(index, bytes) => {
                    let source = sources[index];
                    let rows = last_rows.iter_mut().filter(|(_, row)| row.source == source);
                    rows.for_each(|(_, row)| row.take(bytes));
                    let mut gates = gates.iter_mut().filter(|gate| gate.source == source);
                    gates.try_for_each(|gate| gate.take(bytes))?;
                    writer.write(index, bytes);
                }
            }
            writer.check()
        })
    });
    bar.finish_and_clear();
    let warnings = match pumped {
        Ok(warnings) => warnings,
        Err(error) => {
            // Live files and folders keep what has come.
            let kept = targets.into_iter().filter(|it| samples > 0 && it.0.needs_saving());
            _ = writer::finish(kept.collect(), &history, true);
            return Err(error);
        }
    };
    warnings.iter().for_each(|warning| warn(warning));
    let mut files = targets.iter().flat_map(|(output, _)| &output.files);
    if let Some(file) = files.find(|file| samples == 0 && piped && file.exists()) {
        bail!("no samples came, so {} stays as it was", file.display());
    }
    writer.begin();
    for (index, row) in &last_rows {
        writer.write(*index, &row.finish()?);
    }

    let mut kept = Vec::from_iter(targets.iter().map(|(it, at)| (Some(it.path.as_path()), *at)));
    kept.extend(kept.is_empty().then_some((None, 0)));
    for (path, index) in kept.iter().filter(|(_, index)| writer.bytes[*index] == 0) {
        let name = path.map_or("the flowgraph".into(), |path| format!("-o {}", path.display()));
        warn(&format!("{name} has no output: {}", flowgraph.why_empty(sources[*index], samples)));
    }
    let written = |(path, index): (Option<&Path>, usize)| {
        let stream = flowgraph.stream(sources[index]);
        Written { path: path.map(Path::to_owned), stream, bytes: writer.bytes[index] }
    };
    let written = kept.into_iter().map(written).collect();
    writer::finish(targets, &history, piped)?;
    let (seconds, bursts) = (start.elapsed().as_secs_f64(), history.marks().map(|all| all.len()));
    history.radio.iter().filter_map(|radio| radio.summary()).for_each(|losses| warn(&losses));
    let radio = history.radio.as_ref().map(|radio| radio.losses());
    Report { device: &device, samples, seconds, written, bursts, radio }.print(options.json)
}

/// It shows only on a terminal.
fn progress_bar(samples: Option<u64>) -> Result<ProgressBar> {
    let (bar, template) = match samples {
        Some(samples) => (ProgressBar::new(samples), "{wide_bar} {percent:>3}%, {eta} left"),
        None => (ProgressBar::new_spinner(), "{spinner} {human_pos} samples"),
    };
    Ok(bar.with_style(ProgressStyle::with_template(template)?))
}

//! `clradio scan`

mod status;
mod summary;

use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use clradio_blocks::receive::{Frames, Mode, Squelching};
use crossbeam_channel::RecvTimeoutError;
use jiff::Timestamp;

use self::status::Status;
use super::inputs::{self, Inputs, within};
use super::{signals, warn};
use crate::output::Transmissions;
use crate::scan::{self, Defaults, Mix, Scanner, Source, Timeline};
use crate::{Device, text};

/// How often the files and the terminal are brought up to date.
const SAVING: Duration = Duration::from_millis(200);

pub(super) const EXAMPLES: &str = "\
Examples:
  clradio scan capture.sigmf-meta --channels list.csv -o heard/
  clradio scan capture.cu8 --rate 2.4M --frequency 145M --channels 144M..146M/12.5k -o heard/
  rtl_sdr -f 146M -s 2.4M - | clradio scan - --format cu8 --rate 2.4M --frequency 146M \\
      --channels auto -o heard/ --mix - | aplay";

#[derive(clap::Args)]
#[command(mut_arg("input", |input| input.help("The recording: raw IQ, SigMF, WAV or .npy, or - for the standard input. A radio is soapy:driver=NAME or rtl_tcp://HOST:PORT")))]
pub(super) struct Options {
    #[command(flatten)]
    inputs: inputs::Options,
    /// A list's file, frequencies such as 145.5M,146.52M, a range such as 144M..146M/12.5k, or auto
    #[arg(long, value_name = "LIST", default_value = "auto")]
    channels: String,
    /// The folder for the transmissions and their log
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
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
    time: Option<Timestamp>,
    /// Also write all that is open to the standard output, as one WAV stream
    #[arg(long, value_name = "-", value_parser = ["-"], hide_possible_values = true)]
    mix: Option<String>,
    /// auto, gpu, cpu, native, an index such as 1:0, or part of a name
    #[arg(long, value_name = "D", default_value = "auto")]
    device: String,
    /// Print the summary as JSON, on the standard output unless the mix goes there
    #[arg(long)]
    json: bool,
}

/// How a scan has gone so far.
#[derive(Default)]
struct Progress {
    /// Those that were heard, and those that were dropped.
    samples: u64,
    lost: u64,
    /// The time that the scan has worked, and not waited for its input.
    busy: Duration,
    /// The first failure to write a file.
    failure: Option<Error>,
}

pub(super) fn run(options: &Options) -> Result<()> {
    signals::handle();
    let Inputs { mut recordings, streams } = Inputs::open(&options.inputs)?;
    ensure!(recordings.len() == 1, "a scan takes one recording, not {}", recordings.len());
    let (mut recording, stream) = (recordings.remove(0), &streams[0].1);
    // A radio that we have opened is corrected already.
    let factor =
        1.0 + options.inputs.ppm.filter(|_| recording.radio.is_none()).unwrap_or(0.0) * 1e-6;
    let frames = Frames::new(recording.keep_integers(), stream.rate_for("a scan")? * factor)?;
    let center = recording.center_frequency.or(frames.is_real().then_some(0.0));
    let center = center.context("a scan needs the recording's centre: give --frequency")?;
    let timeline = Timeline::new(
        recording.sigmf.take().as_deref(),
        options.time,
        center,
        (frames.sample_rate, factor),
    );
    let (stretch, _) = timeline.from(stream.origin.skipped);

    let squelch = Squelching { threshold: options.squelch, hang: options.hang };
    let defaults = Defaults {
        mode: options.mode,
        width: options.bandwidth,
        squelch,
        deemphasis: options.deemphasis,
    };
    let list = Some(&options.channels).filter(|list| !list.eq_ignore_ascii_case("auto"));
    let (channels, warnings) = list
        .map(|list| scan::read_list(list, frames, stretch.center, defaults))
        .transpose()?
        .unzip();
    warnings.iter().flatten().for_each(|warning| warn(warning));

    // The reader starts first, since a radio doesn't wait for the kernels to be built.
    let mut status = Status::new(recording.remaining())?;
    let mut source =
        Source::start(recording, frames, (timeline, stretch.first), signals::end_input())?;
    let mix = options.mix.as_ref().map(|_| Mix::new(source.is_live.clone())).transpose()?;
    let device = Device::open(&options.device)?;
    let outputs = (Transmissions::create(&options.output)?, mix);
    let mut scanner = Scanner::new((frames, stretch), (channels, defaults), outputs, &device)?;

    let mut progress = Progress::default();
    let heard = listen(&mut source, &mut scanner, &mut status, &mut progress);
    let ended = scanner.end_stretch();
    status.clear();
    if progress.samples == 0 {
        return heard.and(Err(anyhow!("no samples came")));
    }
    let (device, records) = (scanner.records.device.clone(), &mut scanner.records);
    if records.finite == 0 && records.not_finite > 0 {
        bail!("the samples are not finite, or far too large: check --format");
    }
    let picture = records.picture.save(&records.files.folder().join("band.png"));
    let printed = summary::print(
        records,
        (&progress, source.radio.as_deref()),
        picture.as_ref().ok().and_then(Option::as_deref),
        &device,
        options,
    );
    records.mix.take().into_iter().for_each(Mix::finish);
    let failure = progress.failure.or(records.files.failure.take());
    heard.and(ended).and(failure.map_or(Ok(()), Err)).and(picture).and(printed)
}

/// Scans until the input ends. A file that can't be written ends the scan, unless the input is live.
fn listen(
    source: &mut Source,
    scanner: &mut Scanner,
    status: &mut Status,
    progress: &mut Progress,
) -> Result<()> {
    let (frames, mut saved) = (scanner.records.frames, Instant::now());
    loop {
        let batch = source.next(SAVING.saturating_sub(saved.elapsed()));
        let (start, is_live) = (Instant::now(), source.is_live.load(Ordering::SeqCst));
        match batch {
            Ok(batch) => {
                if batch.lost > 0 && source.radio.is_none() {
                    let [lost, at] = [batch.lost, batch.stretch.first - batch.lost]
                        .map(|n| n as f64 / frames.sample_rate);
                    status.warn(&format!("the input came faster than it was scanned: {lost:.2} s are lost from {at:.2} s on"));
                }
                progress.lost += batch.lost;
                progress.samples += (batch.samples.len() / frames.sample_type.bytes()) as u64;
                let was_finite = scanner.records.not_finite == 0;
                scanner.write(batch.stretch, &batch.samples)?;
                if was_finite && scanner.records.not_finite > 0 {
                    status.warn("some samples are not finite, and nothing is heard around them");
                }
                source.reuse(batch);
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
        if saved.elapsed() >= SAVING {
            scanner.records.files.save();
            status.show(&scanner.records, progress, is_live.then(|| source.backlog()));
            saved = Instant::now();
        }
        progress.busy += start.elapsed();
        if let Some(error) =
            scanner.records.files.failure.take().filter(|_| progress.failure.is_none())
        {
            if !is_live {
                return Err(error);
            }
            status.warn(&format!("{error:#}; the scan goes on"));
            progress.failure = Some(error);
        }
    }
    source.finish().map(|warnings| warnings.iter().for_each(|warning| status.warn(warning)))
}

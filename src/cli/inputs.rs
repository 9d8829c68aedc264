//! The recordings or the radio of a run, and the stretch of them that is read.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};

use super::{note, signals, warn};
use crate::flowgraph::Stream;
use crate::radio::{Address, Gain, Radio, Settings};
use crate::recording::{self, Facts, Format, Recording};
use crate::text;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Options {
    /// The recording: raw IQ, SigMF, WAV or .npy, or - for the standard input. Several are
    /// given as NAME=FILE, with the names that the flowgraph reads. A radio is soapy:driver=NAME or
    /// rtl_tcp://HOST:PORT
    #[arg(required = true)]
    input: Vec<PathBuf>,
    /// The recording's sample format, such as cu8, cs8, cs16 or cf32 [default: from the file]
    #[arg(long)]
    format: Option<Format>,
    /// The sample rate, such as 2.4M [default: from the file or the radio]
    #[arg(long, value_name = "HZ", value_parser = rate, allow_negative_numbers = true)]
    rate: Option<f64>,
    /// The centre frequency [default: from the file or the radio]
    #[arg(long, value_name = "HZ", value_parser = frequency, allow_hyphen_values = true)]
    frequency: Option<f64>,
    /// A radio's gain: auto, decibels, or stages such as LNA=24,VGA=20 [default: the radio's own]
    #[arg(long, value_name = "DB", allow_negative_numbers = true)]
    gain: Option<Gain>,
    /// A radio's antenna, by SoapySDR's name for it
    #[arg(long, value_name = "NAME")]
    antenna: Option<String>,
    /// The parts per million by which the radio's clock is fast, as rtl_sdr's -p takes them
    #[arg(long, allow_negative_numbers = true,
          value_parser = |it: &str| within(text::number(it), -1e3, 1e3, "parts per million"))]
    pub ppm: Option<f64>,
    /// Where to begin: in seconds, as in 1.5, 200ms or 1:30, or as in 4096samples
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    start: Option<Time>,
    /// How much to read, in the same way [default: all]
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    duration: Option<Time>,
    /// Which of a recording's interleaved channels, or of a radio's, to read, from 0. Once, or for each recording
    #[arg(long, value_name = "N")]
    channel: Vec<usize>,
    /// Which of an archive's recordings to read. Once, or for each recording
    #[arg(long, value_name = "NAME")]
    recording: Vec<String>,
}

pub(super) fn within(number: Option<f64>, least: f64, most: f64, unit: &str) -> Result<f64> {
    number
        .filter(|x| (least..=most).contains(x))
        .with_context(|| format!("it must be from {least} to {most} {unit}"))
}

fn rate(text: &str) -> Result<f64> {
    text::number(text)
        .filter(|rate| *rate > 0.0)
        .context("it must be a number above 0, such as 2400000, 2.4e6 or 2.4M")
}

fn frequency(text: &str) -> Result<f64> {
    text::number(text).context("it must be a number, such as 433920000 or 433.92M")
}

#[derive(Clone, Copy)]
enum Time {
    Seconds(f64),
    Samples(f64),
}

impl FromStr for Time {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let sixties = |text: &str| {
            text.split(':').try_fold(0.0, |all, part| Some(60.0 * all + text::seconds(part)?))
        };
        let time = match (text.strip_suffix("samples"), text.strip_suffix("min")) {
            _ if text.starts_with('-') => None,
            (Some(count), _) => text::number(count).map(Self::Samples),
            (_, Some(minutes)) => sixties(&format!("{minutes}:0")).map(Self::Seconds),
            _ => sixties(text).map(Self::Seconds),
        };
        time.ok_or("it must be a time from 0 up, such as 1.5, 200ms, 2min, 1:30 or 4096samples")
    }
}

impl Time {
    fn samples(self, option: &str, rate: Option<f64>) -> Result<u64> {
        Ok(match (self, rate) {
            (Self::Samples(count), _) => count.round() as u64,
            (Self::Seconds(seconds), Some(rate)) => (seconds * rate).round() as u64,
            (Self::Seconds(_), None) => bail!(
                "{option} needs the recording's sample rate: give --rate, or a count such as 4096samples"
            ),
        })
    }
}

impl Options {
    fn open_radio(&self, name: &str, address: Address) -> Result<Recording> {
        ensure!(self.input.len() == 1, "a radio must be the only input, since it may lose samples");
        ensure!(
            self.start.is_none() && self.recording.is_empty(),
            "--start and --recording are not for a radio"
        );
        let settings = Settings {
            rate: self.rate,
            frequency: self.frequency,
            sample_type: self.format.map(Format::sample_type),
            gain: self.gain.clone(),
            antenna: self.antenna.clone(),
            ppm: self.ppm,
            channel: for_each("--channel", &self.channel, 0, 1)?.unwrap_or(0),
        };
        let radio = Radio::open(name, address, settings, warn)?;
        note(&format!("{name}: {}, from {}", radio.tuning.stream(), radio.tuning.hardware));
        Recording::of_radio(radio)
    }
}

/// Open recordings of one rate, at their start.
pub(super) struct Inputs {
    pub recordings: Vec<Recording>,
    /// Each with its name.
    pub streams: Vec<(String, Stream)>,
}

impl Inputs {
    pub fn open(options: &Options) -> Result<Self> {
        let named: Vec<_> = options.input.iter().map(|argument| name_and_path(argument)).collect();
        for (index, (name, path)) in named.iter().enumerate() {
            let earlier = &named[..index];
            ensure!(
                earlier.iter().all(|other| other.0 != *name),
                "two recordings are called {name:?}: give each as NAME=FILE"
            );
            ensure!(
                *path != Path::new("-") || earlier.iter().all(|other| other.1 != *path),
                "the standard input can be only one of the recordings"
            );
        }
        let (format, sample_rate, center_frequency) =
            (options.format, options.rate, options.frequency);
        let open = |index: usize| {
            let text = named[index].1.to_string_lossy();
            if let Some(address) = Address::of(&text) {
                return options.open_radio(&text, address);
            }
            ensure!(
                options.gain.is_none() && options.antenna.is_none(),
                "--gain and --antenna are for a radio, and {text} is none"
            );
            let choices = recording::Options {
                facts: Facts { format, sample_rate, center_frequency },
                channel: for_each("--channel", &options.channel, index, named.len())?,
                recording: for_each("--recording", &options.recording, index, named.len())?,
            };
            Recording::open(named[index].1, &choices)
        };
        // To open a pipe is to wait for its first bytes, and their writer may wait for another pipe.
        let mut recordings = std::thread::scope(|scope| {
            let spawn =
                |index| std::thread::Builder::new().spawn_scoped(scope, move || open(index));
            let threads = Vec::from_iter((0..named.len()).map(spawn)).into_iter();
            let opened =
                threads.map(|it| it?.join().ok().context("a recording could not be opened")?);
            opened.collect::<Result<Vec<_>>>()
        })?;
        let mut rates = recordings.iter().filter_map(|recording| recording.sample_rate);
        let rate = rates.next();
        if let Some((a, b)) = rate.zip(rates.find(|other| Some(*other) != rate)) {
            bail!("the recordings must have one sample rate, not {a} and {b}");
        }
        let start = options.start.map_or(Ok(0), |time| time.samples("--start", rate))?;
        let most = options.duration.map(|time| time.samples("--duration", rate)).transpose()?;
        ensure!(most != Some(0), "--duration is less than a sample");
        let mut streams = Vec::new();
        for (recording, (name, path)) in recordings.iter_mut().zip(named) {
            match recording.remaining() {
                None => recording.end_when(signals::end_input()),
                Some(all) if start > 0 && start >= all => {
                    let time =
                        rate.map_or("".into(), |rate| format!(" or {} s", all as f64 / rate));
                    bail!("--start is past the end of {}, at {all} samples{time}", path.display())
                }
                Some(_) => {}
            }
            recording.skip(start);
            recording.limit(most.unwrap_or(u64::MAX));
            recording.take_warnings().iter().for_each(|warning| warn(warning));
            let stream =
                Stream::new(recording.sample_type(), rate, recording.center_frequency, start);
            streams.push((name.into(), stream));
        }
        let lengths = || recordings.iter().filter_map(Recording::remaining);
        if let Some(least) = lengths().min().filter(|least| lengths().any(|other| other > *least)) {
            warn(&format!("the recordings differ in length, and all end after {least} samples"));
        }
        Ok(Self { recordings, streams })
    }

    /// The samples that will be read, if that is known.
    pub fn remaining(&self) -> Option<u64> {
        self.recordings.iter().map(Recording::remaining).min()?
    }
}

/// A file's own name may have a `=`.
fn name_and_path(argument: &Path) -> (&str, &Path) {
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
    };
    match argument.to_str().and_then(|text| text.split_once('=')) {
        Some((name, path)) if is_name(name) && !argument.exists() => (name, Path::new(path)),
        _ => ("input", argument),
    }
}

fn for_each<T: Clone>(option: &str, values: &[T], index: usize, count: usize) -> Result<Option<T>> {
    let given = values.len();
    ensure!(
        given < 2 || given == count,
        "{option} is given {given} times, for {count} recording(s)"
    );
    Ok(values.get(index.min(given.saturating_sub(1))).cloned())
}

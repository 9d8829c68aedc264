//! `clradio scan`

mod settings;
mod status;
mod summary;

use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, anyhow, bail};
use crossbeam_channel::RecvTimeoutError;

pub(super) use self::settings::{Plan, Settings};
use self::status::Status;
use super::band::{self, Band};
use super::{inputs, signals};
use crate::Device;
use crate::scan::{Batch, Mix, Scanner, Sharer, Source, Writer};

/// How often the files and the terminal are brought up to date.
const SAVING: Duration = Duration::from_millis(200);

pub(super) const EXAMPLES: &str = "\
Examples:
  clradio scan capture.sigmf-meta --channels list.csv -o heard/
  clradio scan capture.cu8 --rate 2.4M --frequency 145M --channels 144M..146M/12.5k -o heard/
  rtl_sdr -f 146M -s 2.4M - | clradio scan - --format cu8 --rate 2.4M --frequency 146M \\
      --channels auto -o heard/ --mix - | aplay";

#[derive(clap::Args)]
#[command(mut_arg("input", |input| input.help(band::HELP)))]
pub(super) struct Options {
    #[command(flatten)]
    inputs: inputs::Options,
    /// The folder for the transmissions and their log
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    #[command(flatten)]
    settings: Settings,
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
    /// Whether too much waited for the disk after the latest step.
    is_disk_behind: bool,
}

pub(super) fn run(options: &Options) -> Result<()> {
    signals::handle();
    let band = Band::open(&options.inputs, "a scan", options.settings.time)?;
    let (plan, status) =
        (options.settings.plan(&band, &options.output)?, Status::new(band.remaining())?);
    // The reader starts first, since a radio doesn't wait for the kernels to be built.
    let mut source = band.start()?;
    let mix = options.mix.as_ref().map(|_| Mix::new(source.is_live.clone())).transpose()?;
    let mut scan = Scan::new(plan, mix, Some(status), &Device::open(&options.device)?, &())?;
    let heard = scan.listen(&mut source);
    scan.finish(heard, &source, &mut (), options.json)
}

/// A scanner, with the care of its files and of the terminal.
pub(super) struct Scan {
    scanner: Scanner,
    status: Status,
    progress: Progress,
    saved: Instant,
}

impl Scan {
    /// With no `status`, it shows only warnings.
    pub fn new(
        Plan { start, channels, folder }: Plan,
        mix: Option<Mix>,
        status: Option<Status>,
        device: &Device,
        sharer: &dyn Sharer,
    ) -> Result<Self> {
        let outputs = (Writer::new(&folder, sharer.receivers() == 0)?, mix);
        let scanner = Scanner::new(start, channels, outputs, device, sharer)?;
        let status = status.unwrap_or_else(Status::hidden);
        Ok(Self { scanner, status, progress: Progress::default(), saved: Instant::now() })
    }

    pub fn device(&self) -> &Device {
        &self.scanner.records.device
    }

    /// Scans until the input ends.
    fn listen(&mut self, source: &mut Source) -> Result<()> {
        loop {
            let batch = match source.next(SAVING.saturating_sub(self.saved.elapsed())) {
                Err(RecvTimeoutError::Disconnected) => break,
                batch => batch.ok(),
            };
            self.step(batch.as_ref(), source, &mut ())?;
            batch.into_iter().for_each(|batch| source.reuse(batch));
        }
        source.finish().map(|warnings| warnings.iter().for_each(|it| self.status.warn(it)))
    }

    /// Hears a batch if one has come, and saves the files when that is due. A file that can't be
    /// written is an error, unless the input is live or shared.
    pub fn step(
        &mut self,
        batch: Option<&Batch>,
        source: &Source,
        sharer: &mut dyn Sharer,
    ) -> Result<()> {
        let Self { scanner, status, progress, saved } = self;
        let (start, is_live) = (Instant::now(), source.is_live.load(Ordering::SeqCst));
        if let Some(batch) = batch {
            source.loss_before(batch).inspect(|loss| status.warn(loss));
            progress.lost += batch.lost;
            progress.samples +=
                (batch.samples.len() / scanner.records.frames.sample_type.bytes()) as u64;
            let was_finite = scanner.records.not_finite == 0;
            scanner.write(batch.stretch, &batch.samples, sharer)?;
            if was_finite && scanner.records.not_finite > 0 {
                status.warn("some samples are not finite, and nothing is heard around them");
            }
        }
        if saved.elapsed() >= SAVING {
            scanner.records.files.save();
            status.show(&scanner.records, progress, is_live.then(|| source.backlog()));
            *saved = Instant::now();
        }
        progress.busy += start.elapsed();
        let is_behind = scanner.records.files.is_full();
        if !std::mem::replace(&mut progress.is_disk_behind, is_behind) && is_behind {
            status.warn("the disk is too slow, and nothing is recorded until it has caught up");
        }
        if let Some(error) = scanner.records.files.failure().filter(|_| progress.failure.is_none())
        {
            if !is_live && sharer.receivers() == 0 {
                return Err(error);
            }
            status.warn(&format!("{error:#}; the scan goes on"));
            progress.failure = Some(error);
        }
        Ok(())
    }

    /// Completes the files and prints the summary, after the steps have ended with `heard`.
    pub fn finish(
        self,
        heard: Result<()>,
        source: &Source,
        sharer: &mut dyn Sharer,
        as_json: bool,
    ) -> Result<()> {
        let Self { mut scanner, status, progress, .. } = self;
        let ended = scanner.end_stretch(sharer);
        sharer.close();
        let list = scanner.records.files.wait();
        status.clear();
        if progress.samples == 0 {
            return heard.and(Err(anyhow!("no samples came")));
        }
        let records = &mut scanner.records;
        if records.finite == 0 && records.not_finite > 0 {
            bail!("the samples are not finite, or far too large: check --format");
        }
        let picture = records.picture.save(&records.files.folder().join("band.png"));
        let drawn = picture.as_ref().ok().and_then(Option::as_deref);
        let others = [drawn, list.as_deref()];
        let printed =
            summary::print(records, (&progress, source.radio.as_deref()), others, as_json);
        records.mix.take().into_iter().for_each(Mix::finish);
        let failure = progress.failure.or(records.files.failure());
        heard.and(ended).and(failure.map_or(Ok(()), Err)).and(picture).and(printed)
    }
}

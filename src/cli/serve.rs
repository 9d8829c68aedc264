//! `clradio serve`

use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clradio_blocks::receive::Frames;
use crossbeam_channel::RecvTimeoutError;
use serde_json::json;

use super::band::{self, Band};
use super::inputs::{self, within};
use super::scan::{self, Scan};
use super::{note, notes, signals, warn};
use crate::scan::{Batch, Sharer, Source};
use crate::serve::{Limits, RATES, Receivers, Server, Totals};
use crate::{Device, text};

/// The longest that the sockets go untried.
const POLLING: Duration = Duration::from_millis(40);
/// From when an input that gives nothing is replaced by silence.
const OUTAGE: Duration = Duration::from_secs(1);
/// The most by which a file that is late catches up.
const CATCHING_UP: Duration = Duration::from_millis(500);
/// When the log first shows the load, and how often from then on.
const REPORTS: (Duration, Duration) = (Duration::from_secs(10), Duration::from_secs(60));

pub(super) const EXAMPLES: &str = "\
Examples:
  clradio serve soapy:driver=rtlsdr --rate 2.4M --frequency 433.5M --gain 30
  clradio serve soapy:driver=airspy --rate 10M --frequency 435M --scan heard/ --channels list.csv
  clradio serve capture.sigmf-meta --loop --listen 127.0.0.1:1235";

#[derive(clap::Args)]
#[command(mut_arg("input", |input| input.help(band::HELP)), mut_group("Settings", |all| all.requires("scan")))]
pub(super) struct Options {
    #[command(flatten)]
    inputs: inputs::Options,
    /// Where clients connect. The protocol has no password, so all who can reach it can listen
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:1234")]
    listen: String,
    /// Play a file again and again
    #[arg(long = "loop")]
    repeats: bool,
    /// The most clients at a time
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = clap::value_parser!(u16).range(1..=4096))]
    max_clients: u16,
    /// The most that all clients' rates may add up to
    #[arg(long, value_name = "HZ", default_value = "32M",
          value_parser = |it: &str| within(text::number(it), RATES.0, 1e9, "samples a second"))]
    total_rate: f64,
    /// auto, gpu, cpu, native, an index such as 1:0, or part of a name
    #[arg(long, value_name = "D", default_value = "auto")]
    device: String,
    /// Print the summary as JSON, on the standard output
    #[arg(long)]
    json: bool,
    /// Also scan the input, and save the transmissions and their log in this folder
    #[arg(long, value_name = "DIR")]
    scan: Option<PathBuf>,
    #[command(flatten, next_help_heading = "With --scan")]
    settings: scan::Settings,
}

/// What has the bank.
enum Engine {
    Alone(Box<Receivers>),
    Scanning(Box<Scan>),
}

/// The seconds of input so far, and the time that was spent on them.
#[derive(Clone, Copy, Default)]
struct Work {
    seconds: f64,
    busy: Duration,
}

impl Work {
    fn load_since(self, earlier: Self) -> f64 {
        (self.busy - earlier.busy).as_secs_f64() / (self.seconds - earlier.seconds).max(1e-3)
    }
}

pub(super) fn run(options: &Options) -> Result<()> {
    signals::handle();
    notes::without_waiting(|| start(options))?
}

fn start(options: &Options) -> Result<()> {
    let mut band = Band::open(&options.inputs, "a server", options.settings.time)?;
    if options.repeats {
        band.repeat()?;
    }
    let (frames, stretch) = (band.frames, band.stretch);
    let plan =
        options.scan.as_ref().map(|folder| options.settings.plan(&band, folder)).transpose()?;
    let limits = Limits { clients: options.max_clients.into(), total_rate: options.total_rate };
    let mut server = Server::bind(&options.listen, limits, (frames, stretch), note)?;
    let (mut source, device) = (band.start()?, Device::open(&options.device)?);
    let mut engine = match plan {
        Some(plan) => Engine::Scanning(Scan::new(plan, None, None, &device, &server)?.into()),
        None => Engine::Alone(Receivers::new(&server, stretch, &device)?.into()),
    };
    let device = match &engine {
        Engine::Alone(receivers) => receivers.device.name().to_owned(),
        Engine::Scanning(scan) => scan.device().name().to_owned(),
    };
    let address = server.address()?;
    if !address.ip().is_loopback() {
        warn(&format!("rtl_tcp has no password: all who can reach {address} can listen"));
    }
    let [low, high] =
        [frames.band().start, frames.band().end].map(|it| (stretch.center + it).round() / 1e6);
    note(&format!("{device}: serving {low} to {high} MHz on {address}"));

    let mut work = Work::default();
    let served = serve((&mut source, frames), &mut engine, &mut server, &mut work);
    let ended = match engine {
        Engine::Alone(mut receivers) => {
            source.radio.iter().filter_map(|radio| radio.summary()).for_each(|it| warn(&it));
            let ended = served.and_then(|()| receivers.feed(None, &mut server));
            server.close();
            ended
        }
        Engine::Scanning(scan) => scan.finish(served, &source, &mut server, options.json),
    };
    ended?;
    ensure!(work.seconds > 0.0, "no samples came");
    let (Totals { served, refused }, seconds) = (server.totals, work.seconds);
    let load = work.load_since(Work::default());
    if !options.json {
        note(&format!(
            "{device}: {served} client(s) served and {refused} refused, from {seconds:.1} s of input at a load of {:.1}%",
            100.0 * load
        ));
        return Ok(());
    }
    let mut line = json!({"device": device, "served": served, "refused": refused, "seconds": seconds, "load": load});
    if let Some(radio) = &source.radio {
        line["radio"] = json!(radio.losses());
    }
    Ok(writeln!(std::io::stdout(), "{line}")?)
}

/// Serves until the input ends.
fn serve(
    (source, frames): (&mut Source, Frames),
    engine: &mut Engine,
    server: &mut Server,
    work: &mut Work,
) -> Result<()> {
    // When a file's next samples are due, and how far an outage has been filled.
    let (mut due, mut filled) = (Instant::now(), Instant::now());
    let (mut report, mut reported) = (Instant::now() + REPORTS.0, *work);
    // Only waits for the input count, so that a pause of the whole process is no outage.
    let mut waited = Duration::ZERO;
    loop {
        let is_live = source.is_live.load(SeqCst);
        let early = due.saturating_duration_since(Instant::now());
        std::thread::sleep(early.min(POLLING));
        let batch = match (early <= POLLING).then(|| source.next(POLLING)) {
            Some(Ok(batch)) => Some(batch),
            None | Some(Err(RecvTimeoutError::Timeout)) => None,
            Some(Err(RecvTimeoutError::Disconnected)) => break,
        };
        let start = Instant::now();
        server.poll();
        match (&mut *engine, &batch) {
            (Engine::Scanning(scan), batch) => scan.step(batch.as_ref(), source, server)?,
            (Engine::Alone(receivers), Some(batch @ Batch { stretch, samples, .. })) => {
                source.loss_before(batch).inspect(|loss| warn(loss));
                receivers.write(*stretch, samples, server)?;
            }
            (Engine::Alone(_), None) => {}
        }
        if let Some(batch) = batch {
            server.pass(&batch.samples);
            let seconds =
                (batch.samples.len() / frames.sample_type.bytes()) as f64 / frames.sample_rate;
            if !is_live {
                let earliest = start.checked_sub(CATCHING_UP).unwrap_or(start);
                due = due.max(earliest) + Duration::from_secs_f64(seconds);
            }
            (work.seconds, filled, waited) =
                (work.seconds + seconds, Instant::now(), Duration::ZERO);
            source.reuse(batch);
        } else if source.radio.is_some() && work.seconds > 0.0 {
            waited += POLLING;
            if waited > OUTAGE {
                let step = start.saturating_duration_since(filled).min(4 * POLLING);
                server.fill(step.as_secs_f64());
                filled += step;
            }
        }
        work.busy += start.elapsed();
        if start >= report {
            let ((clients, rate), load) = (server.demand(), 100.0 * work.load_since(reported));
            let load = if work.seconds > reported.seconds {
                format!("load {load:.0}%")
            } else {
                "no input".into()
            };
            note(&format!("{clients} client(s) take {} MS/s, {load}", rate / 1e6));
            (report, reported) = (start + REPORTS.1, *work);
        }
    }
    source.finish().map(|warnings| warnings.iter().for_each(|warning| warn(warning)))
}

//! A live radio as an input, through SoapySDR or rtl_tcp. docs/radios.md describes it.
//!
//! A thread of its own reads the radio, so that the driver never waits for us. Its samples come in
//! blocks, each with the number of samples that are missing before it.

mod log;
mod reader;
mod remote;
mod soapy;

use std::io::{self, Read};
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use anyhow::{Context, Error, Result};
use crossbeam_channel::{Receiver, RecvTimeoutError};
use jiff::Timestamp;

pub(crate) use self::log::{Log, Losses};
use self::reader::Reader;
pub(crate) use self::soapy::find;
use crate::{SampleType, text};

/// The longest that a driver is asked to wait for samples, and that a flag goes unseen.
const POLLING: Duration = Duration::from_millis(100);
/// The time that a driver has to close.
const CLOSING: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub(crate) enum Address {
    /// SoapySDR's arguments, such as `driver=rtlsdr,serial=1`.
    Soapy(String),
    /// A host, with or without a port.
    RtlTcp(String),
}

impl Address {
    /// It is `None` for a file's name.
    pub fn of(text: &str) -> Option<Self> {
        let soapy = text.strip_prefix("soapy:").map(|it| Self::Soapy(it.into()));
        soapy.or_else(|| text.strip_prefix("rtl_tcp://").map(|it| Self::RtlTcp(it.into())))
    }

    fn open(&self, settings: &Settings) -> Result<(Box<dyn Driver>, Tuning)> {
        match self {
            Self::Soapy(arguments) => soapy::open(arguments, settings),
            Self::RtlTcp(host) => remote::open(host, settings),
        }
    }
}

/// In decibels.
#[derive(Clone, Debug)]
pub(crate) enum Gain {
    Automatic,
    Total(f64),
    /// For amplifiers that are named.
    Stages(Vec<(String, f64)>),
}

impl FromStr for Gain {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let decibels = |text: &str| {
            text::number(text.trim().trim_end_matches("dB")).filter(|it| it.abs() <= 200.0)
        };
        let stage = |part: &str| {
            part.split_once('=').and_then(|(name, it)| Some((name.trim().into(), decibels(it)?)))
        };
        let automatic = text.eq_ignore_ascii_case("auto").then_some(Self::Automatic);
        let stages = || text.split(',').map(stage).collect::<Option<_>>().map(Self::Stages);
        let gain = automatic.or(decibels(text).map(Self::Total)).or_else(stages);
        gain.context("it must be auto, up to 200 decibels such as 30, or such as LNA=24,VGA=20")
    }
}

/// What the user asks of a radio. It keeps its own setting where there is none.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub rate: Option<f64>,
    pub frequency: Option<f64>,
    pub sample_type: Option<SampleType>,
    pub gain: Option<Gain>,
    pub antenna: Option<String>,
    pub ppm: Option<f64>,
    pub channel: usize,
}

/// What a radio reports back.
#[derive(Clone, Debug)]
pub(crate) struct Tuning {
    pub rate: f64,
    pub frequency: f64,
    pub sample_type: SampleType,
    /// The hardware, with its gain and antenna where those are known.
    pub hardware: String,
    pub warning: Option<String>,
}

impl Tuning {
    pub fn stream(&self) -> String {
        let (rate, frequency) = (self.rate.round() / 1e6, self.frequency.round() / 1e6);
        format!("{} at {rate} MS/s and {frequency} MHz", self.sample_type.name())
    }
}

/// What one read of a driver gives.
enum Reading {
    /// Whole samples, and the first one's time in nanoseconds if the radio counts it.
    Samples { bytes: usize, time: Option<i64> },
    /// The driver has dropped samples.
    Overrun,
    /// Nothing came within [`POLLING`].
    Nothing,
}

/// An open radio.
trait Driver: Send {
    /// After an error the radio must be opened again.
    fn read(&mut self, buffer: &mut [u8]) -> Result<Reading>;
}

/// Samples that follow each other with no gap.
#[derive(Default)]
struct Block {
    samples: Vec<u8>,
    /// The samples that are missing just before these, and whether the clock has told that number.
    lost: u64,
    is_estimate: bool,
    /// The time of the input's sample 0, by the clock.
    epoch: Option<Timestamp>,
}

/// A radio that runs. No read crosses a gap.
pub(crate) struct Radio {
    pub tuning: Tuning,
    pub log: Arc<Log>,
    /// Once this is set, the input ends with the samples that wait.
    pub end: Option<&'static AtomicBool>,
    blocks: Receiver<Block>,
    /// The present block, and its bytes that have been read.
    block: (Block, usize),
    stop: Arc<AtomicBool>,
}

impl Radio {
    /// `warn` is told of each loss as it happens, on the radio's thread.
    pub fn open(name: &str, address: Address, settings: Settings, warn: fn(&str)) -> Result<Self> {
        let (driver, tuning) =
            address.open(&settings).with_context(|| format!("cannot open {name}"))?;
        let (log, stop) = (Arc::new(Log::new(name, &tuning)), Arc::new(AtomicBool::new(false)));
        let (sender, blocks) = crossbeam_channel::unbounded();
        let reader = Reader::new(tuning.clone(), log.clone(), (sender, stop.clone()), warn);
        std::thread::Builder::new().spawn(move || reader.run(driver, &address, &settings))?;
        Ok(Self { tuning, log, end: None, blocks, block: Default::default(), stop })
    }

    /// Waits for the next samples, and returns how many are missing before them.
    pub fn gap(&mut self) -> u64 {
        while self.block.1 == self.block.0.samples.len() {
            let is_ending = self.end.is_some_and(|end| end.load(SeqCst));
            self.stop.fetch_or(is_ending, SeqCst);
            match self.blocks.recv_timeout(POLLING) {
                Ok(block) => self.block = (block, 0),
                Err(RecvTimeoutError::Timeout) if !is_ending => {}
                Err(_) => break,
            }
        }
        if self.block.1 == 0 { self.block.0.lost } else { 0 }
    }
}

impl Read for Radio {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.gap();
        let mut filled = 0;
        loop {
            let (block, done) = &mut self.block;
            let count = (&block.samples[*done..]).read(&mut buffer[filled..])?;
            if *done == 0 && count > 0 {
                self.log.take(block);
            }
            (*done, filled) = (*done + count, filled + count);
            // A reader that is behind gets all that waits, and so catches up in larger batches.
            if filled == buffer.len() || self.blocks.is_empty() || self.gap() > 0 {
                return Ok(filled);
            }
        }
    }
}

impl Drop for Radio {
    /// Lets the driver close, since some crash if the process ends while they run.
    fn drop(&mut self) {
        self.stop.store(true, SeqCst);
        while self.blocks.recv_timeout(CLOSING).is_ok() {}
    }
}

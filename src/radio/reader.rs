//! The thread that reads a radio. It measures each gap, and opens the radio again when that fails.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use crossbeam_channel::Sender;

use super::{Address, Block, Driver, Log, POLLING, Reading, Settings, Tuning};
use crate::clock::Clock;

/// The samples that may wait to be read: in seconds, and at most in bytes.
const QUEUE: (f64, usize) = (3.0, 512 << 20);
/// The seconds of samples that are gathered for a block.
const BLOCK: f64 = 0.005;
/// The most bytes in one read.
const BUFFER: usize = 1 << 20;
/// A radio that sends nothing for so long is lost.
const SILENCE: Duration = Duration::from_secs(5);
/// The pause before each try to open it again.
const RETRY: Duration = Duration::from_millis(500);
/// The least time between two warnings of an overrun.
const WARNINGS: Duration = Duration::from_secs(1);
/// In seconds: a smaller jump of the radio's time is jitter, and one that is so much larger than the
/// clock allows means that the time was set.
const JUMPS: (f64, f64) = (1e-3, 10.0);

/// Why samples are missing.
#[derive(Clone, Copy, PartialEq)]
enum Cause {
    Overrun,
    Disconnection,
}

pub(super) struct Reader {
    tuning: Tuning,
    log: Arc<Log>,
    sender: Sender<Block>,
    stop: Arc<AtomicBool>,
    warn: fn(&str),
    warned: Option<Instant>,
    clock: Clock,
    /// The samples so far, with those that are missing.
    position: u64,
    /// The radio's time at the previous read, and that read's samples.
    previous: Option<(i64, usize)>,
    /// It is set from a loss until the next samples tell its length.
    cause: Option<Cause>,
    block: Block,
    /// Whether the previous block found the queue full.
    is_dropping: bool,
}

impl Reader {
    pub fn new(
        tuning: Tuning,
        log: Arc<Log>,
        (sender, stop): (Sender<Block>, Arc<AtomicBool>),
        warn: fn(&str),
    ) -> Self {
        let (warned, position, previous, cause, block, is_dropping) = Default::default();
        let clock = Clock::new();
        Self {
            tuning,
            log,
            sender,
            stop,
            warn,
            warned,
            clock,
            position,
            previous,
            cause,
            block,
            is_dropping,
        }
    }

    pub fn run(mut self, mut driver: Box<dyn Driver>, address: &Address, settings: &Settings) {
        loop {
            let outcome = self.stream(&mut *driver);
            self.send();
            drop(driver);
            let Err(error) = outcome else { return };
            if self.cause.replace(Cause::Disconnection) != Some(Cause::Disconnection) {
                self.log.state().losses.disconnections += 1;
                self.tell(&format!("{error:#}; trying to open it again"));
            }
            self.previous = None;
            let Some(again) = self.reopen(address, settings) else { return };
            driver = again;
        }
    }

    fn tell(&self, warning: &str) {
        (self.warn)(&format!("{}: {warning}", self.log.name));
    }

    /// Tries until the radio gives the stream that it gave before, or the input is stopped.
    fn reopen(&self, address: &Address, settings: &Settings) -> Option<Box<dyn Driver>> {
        let mut told = String::new();
        loop {
            std::thread::sleep(RETRY);
            if self.stop.load(SeqCst) {
                return None;
            }
            let opened = address.open(settings).and_then(|(driver, tuning)| {
                let (old, new) = (self.tuning.stream(), tuning.stream());
                ensure!(old == new, "it now gives {new}, and not {old}");
                Ok(driver)
            });
            match opened.map_err(|error| format!("{error:#}")) {
                Ok(driver) => return Some(driver),
                Err(problem) if problem == told => {}
                Err(problem) => {
                    self.tell(&format!("{problem}; still trying"));
                    told = problem;
                }
            }
        }
    }

    /// Reads until the input is stopped, or the radio fails.
    fn stream(&mut self, driver: &mut dyn Driver) -> Result<()> {
        // Drivers write the samples as numbers, so the buffer is aligned for any of those.
        let mut buffer = vec![0_u64; BUFFER / size_of::<u64>()];
        let (buffer, mut heard) = (bytemuck::cast_slice_mut(&mut buffer), Instant::now());
        while !self.stop.load(SeqCst) {
            match driver.read(buffer)? {
                Reading::Samples { bytes: bytes @ 1.., time } => {
                    self.take(&buffer[..bytes], time);
                    heard = Instant::now();
                }
                _ if heard.elapsed() > SILENCE => {
                    bail!("no samples have come for {} s", SILENCE.as_secs())
                }
                Reading::Overrun => _ = self.cause.get_or_insert(Cause::Overrun),
                _ => {
                    self.send();
                    // Some drivers return at once.
                    std::thread::sleep(POLLING / 100);
                }
            }
        }
        Ok(())
    }

    fn take(&mut self, samples: &[u8], time: Option<i64>) {
        let (rate, size) = (self.tuning.rate, self.tuning.sample_type.bytes());
        let (count, cause) = (samples.len() / size, self.cause.take());
        let gap = self.gap(cause, count, time).filter(|_| self.position > 0);
        if let Some((lost, is_estimate)) = gap {
            self.send();
            let about = if is_estimate { "about " } else { "" };
            let loss = format!(
                "{about}{:.3} s are lost from {:.3} s on",
                lost as f64 / rate,
                self.position as f64 / rate
            );
            match cause {
                Some(Cause::Disconnection) => self.tell(&format!("it is back, and {loss}")),
                _ => self.overrun(&loss),
            }
            self.block.lost += lost;
            self.block.is_estimate |= is_estimate;
            self.position += lost;
        }
        self.previous = time.map(|time| (time, count));
        self.position += count as u64;
        self.clock.ahead(self.position as f64 / rate);
        self.block.samples.extend_from_slice(samples);
        if (self.block.samples.len() / size) as f64 >= BLOCK * rate {
            self.send();
        }
    }

    /// The samples that are missing before these `count`, and whether that is the clock's estimate.
    fn gap(&self, cause: Option<Cause>, count: usize, time: Option<i64>) -> Option<(u64, bool)> {
        let rate = self.tuning.rate;
        let by_clock = self.clock.missing((self.position + count as u64) as f64 / rate);
        let jump = time.zip(self.previous).map(|(time, (earlier, samples))| {
            time.saturating_sub(earlier) as f64 * 1e-9 - samples as f64 / rate
        });
        let least = if cause.is_some() { 0.0 } else { JUMPS.0 }.max(0.5 / rate);
        let by_radio = jump.filter(|jump| (least..by_clock + JUMPS.1).contains(jump));
        let seconds = by_radio.or(cause.map(|_| by_clock))?;
        Some((((seconds * rate).round() as u64).max(1), by_radio.is_none()))
    }

    fn overrun(&mut self, loss: &str) {
        let count = {
            let overruns = &mut self.log.state().losses.overruns;
            *overruns += 1;
            *overruns
        };
        if self.warned.is_none_or(|warned| warned.elapsed() >= WARNINGS) {
            self.tell(&format!("overrun {count}: {loss}"));
            self.warned = Some(Instant::now());
        }
    }

    /// Queues the block, or drops it. After a drop the queue must first half empty, so that the gaps
    /// are few.
    fn send(&mut self) {
        let (bytes, size) = (self.block.samples.len(), self.tuning.sample_type.bytes());
        if bytes == 0 {
            return;
        }
        let most = ((QUEUE.0 * self.tuning.rate) as usize).saturating_mul(size).min(QUEUE.1);
        let is_full = self.log.state().waiting > most >> usize::from(self.is_dropping);
        if is_full {
            if !self.is_dropping {
                self.overrun("the samples come faster than they are used, so some are dropped");
            }
            self.block.lost += (bytes / size) as u64;
            self.block.samples.clear();
        } else {
            self.log.state().waiting += bytes;
            _ = self
                .sender
                .send(Block { epoch: self.clock.epoch(), ..std::mem::take(&mut self.block) });
        }
        self.is_dropping = is_full;
    }
}

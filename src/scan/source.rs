//! Reads a scan's input on a thread of its own.
//!
//! A radio can't wait. If the scan falls behind a live pipe, the reader drops samples itself, since
//! only then is their number known. A radio that we have opened does that in its own queue. Any other
//! input waits, and loses nothing.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use clradio_blocks::receive::Frames;
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use jiff::Timestamp;

use super::{Stretch, Timeline};
use crate::clock::Clock;
use crate::radio;
use crate::recording::Recording;

/// A pipe's samples that may wait for the scan: in seconds, and at most in bytes.
const QUEUE: (f64, usize) = (3.0, 512 << 20);
/// A pipe that gets so many seconds ahead of the clock is no radio, but a file.
const AHEAD: f64 = 1.0;
/// The time in which a file would have got so far ahead.
const TRIAL: Duration = Duration::from_millis(300);

/// Up to a hop of samples.
pub(crate) struct Batch {
    pub stretch: Stretch,
    pub samples: Vec<u8>,
    /// The samples that were dropped just before these.
    pub lost: u64,
}

pub(crate) struct Source {
    /// Whether the input is a radio, as far as is known.
    pub is_live: Arc<AtomicBool>,
    /// What has happened to the radio, if we have opened one.
    pub radio: Option<Arc<radio::Log>>,
    frames: Frames,
    /// Each with the time of the input's sample 0, by the clock.
    batches: Receiver<(Batch, Option<Timestamp>)>,
    spare: Sender<Vec<u8>>,
    reader: Option<JoinHandle<Result<Vec<String>>>>,
    started: Instant,
}

impl Source {
    /// The recording is at its sample `first`. It ends early once `end` is raised.
    pub fn start(
        recording: Recording,
        frames: Frames,
        (timeline, first): (Timeline, u64),
        end: &'static AtomicBool,
    ) -> Result<Self> {
        let (is_endless, radio) = (recording.remaining().is_none(), recording.radio.clone());
        let bytes = frames.hop() * frames.sample_type.bytes();
        let length = if is_endless && radio.is_none() {
            ((QUEUE.0 / frames.seconds()) as usize).min(QUEUE.1 / bytes).max(2)
        } else {
            2
        };
        let ((sender, batches), (spare, spares)) =
            (crossbeam_channel::bounded(length), crossbeam_channel::bounded(2));
        let is_live = Arc::new(AtomicBool::new(is_endless));
        let reader =
            Reader { recording, frames, timeline, is_live: is_live.clone(), sender, spares };
        // It is not joined after an error, since it may be waiting for a pipe.
        let reader = std::thread::Builder::new().spawn(move || reader.run(first, end))?;
        Ok(Self {
            is_live,
            radio,
            frames,
            batches,
            spare,
            reader: Some(reader),
            started: Instant::now(),
        })
    }

    /// The next batch, `Timeout` if none comes within `limit`, or `Disconnected` at the end.
    pub fn next(&mut self, limit: Duration) -> Result<Batch, RecvTimeoutError> {
        // The first transmission's time depends on whether the pipe is a radio.
        while self.radio.is_none() && self.is_live.load(SeqCst) && self.started.elapsed() < TRIAL {
            std::thread::sleep(TRIAL / 30);
        }
        let (mut batch, by_clock) = self.batches.recv_timeout(limit)?;
        batch.stretch.epoch =
            batch.stretch.epoch.or(by_clock.filter(|_| self.is_live.load(SeqCst)));
        Ok(batch)
    }

    /// A warning, if the reader has dropped samples of a pipe just before this batch.
    pub fn loss_before(&self, batch: &Batch) -> Option<String> {
        let [lost, at] = [batch.lost, batch.stretch.first - batch.lost]
            .map(|n| n as f64 / self.frames.sample_rate);
        (batch.lost > 0 && self.radio.is_none()).then(|| {
            format!(
                "the input came faster than it was used: {lost:.2} s are lost from {at:.2} s on"
            )
        })
    }

    /// Takes a batch's memory back.
    pub fn reuse(&self, batch: Batch) {
        _ = self.spare.try_send(batch.samples);
    }

    /// The seconds of input that wait.
    pub fn backlog(&self) -> f64 {
        let queued = self.radio.as_ref().map_or(0.0, |radio| radio.backlog());
        queued + self.batches.len() as f64 * self.frames.seconds()
    }

    /// After the last batch: the recording's warnings, or why it could not be read.
    pub fn finish(&mut self) -> Result<Vec<String>> {
        let ended = self.reader.take().map(JoinHandle::join).transpose();
        ended.map_err(|_| anyhow!("the recording could not be read"))?.unwrap_or(Ok(Vec::new()))
    }
}

struct Reader {
    recording: Recording,
    frames: Frames,
    timeline: Timeline,
    is_live: Arc<AtomicBool>,
    sender: Sender<(Batch, Option<Timestamp>)>,
    spares: Receiver<Vec<u8>>,
}

impl Reader {
    fn run(mut self, first: u64, end: &AtomicBool) -> Result<Vec<String>> {
        let Frames { sample_type, sample_rate, .. } = self.frames;
        let (is_pipe, mut clock) = (self.recording.remaining().is_none(), Clock::new());
        let ((mut stretch, mut limit), mut position, mut lost) =
            (self.timeline.from(first), first, 0);
        while is_pipe || !end.load(SeqCst) {
            if let gap @ 1.. = self.recording.gap() {
                (position, lost) = (position + gap, lost + gap);
                (stretch, limit) = self.timeline.from(position);
            }
            let mut samples = self.spares.try_recv().unwrap_or_default();
            let wanted = (limit - position).min(self.frames.hop() as u64) as usize;
            samples.resize(wanted * sample_type.bytes(), 0);
            let count = self.recording.fill(&mut samples)? / sample_type.bytes();
            samples.truncate(count * sample_type.bytes());
            position += count as u64;
            let is_last = count < wanted && self.recording.gap() == 0;
            let (epoch, may_drop) = match &self.recording.radio {
                Some(radio) => (radio.epoch(), false),
                None => {
                    // A short file ends before it can get far ahead.
                    let is_short = is_last && clock.elapsed() < TRIAL;
                    let is_live = clock.ahead(position as f64 / sample_rate) < AHEAD && !is_short;
                    (clock.epoch(), self.is_live.fetch_and(is_live, SeqCst) && is_live)
                }
            };

            let batch = (Batch { stretch, samples, lost }, epoch);
            // A scan that takes a batch in the time that it lasts keeps up. After a loss the queue
            // must first half empty, so that the losses are few.
            let is_sent = match may_drop && !is_last {
                true if lost > 0 && self.sender.len() > self.sender.capacity().unwrap_or(0) / 2 => {
                    false
                }
                true => self
                    .sender
                    .send_timeout(batch, Duration::from_secs_f64(self.frames.seconds()))
                    .is_ok(),
                false if self.sender.send(batch).is_ok() && !is_last => true,
                false => break,
            };
            lost = if is_sent { 0 } else { lost + count as u64 };
            if !is_sent || position == limit {
                (stretch, limit) = self.timeline.from(position);
            }
        }
        Ok(self.recording.take_warnings())
    }
}

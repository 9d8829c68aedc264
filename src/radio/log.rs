//! What has happened to a radio's stream: its losses, and the time of each stretch between them.

use std::sync::{Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::{Block, Tuning};
use crate::clock::later;

#[derive(Clone, Copy, Default, Serialize)]
pub(crate) struct Losses {
    /// The times that the driver, or our own queue, has dropped samples.
    pub overruns: u64,
    pub disconnections: u64,
    /// The samples that are missing between those that were read.
    pub lost_samples: u64,
}

/// The radio's thread and its reader both write it.
pub(crate) struct Log {
    pub name: String,
    tuning: Tuning,
    state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    pub losses: Losses,
    /// The bytes in the queue.
    pub waiting: usize,
    /// The samples that have left the queue.
    taken: u64,
    /// The time of sample 0: as the latest block has it, and as the latest capture has it.
    epochs: [Option<Timestamp>; 2],
    /// The first sample and the time of each stretch, if those are kept.
    captures: Option<Vec<(u64, Option<Timestamp>)>>,
}

impl Log {
    pub(super) fn new(name: &str, tuning: &Tuning) -> Self {
        Self { name: name.into(), tuning: tuning.clone(), state: Mutex::default() }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes that a block's samples are the next to be read.
    pub(super) fn take(&self, block: &Block) {
        let State { losses, waiting, taken, epochs, captures } = &mut *self.state();
        losses.lost_samples += block.lost;
        // Across a gap of known length, the count of samples is a better clock than their arrival.
        *epochs = [block.epoch, epochs[1].filter(|_| !block.is_estimate).or(block.epoch)];
        if let Some(captures) = captures.as_mut().filter(|_| *taken == 0 || block.lost > 0) {
            let seconds = (*taken + losses.lost_samples) as f64 / self.tuning.rate;
            captures.push((*taken, epochs[1].and_then(|epoch| later(epoch, seconds))));
        }
        *taken += (block.samples.len() / self.tuning.sample_type.bytes()) as u64;
        *waiting -= block.samples.len();
    }

    pub fn losses(&self) -> Losses {
        self.state().losses
    }

    /// The seconds of samples that wait to be read.
    pub fn backlog(&self) -> f64 {
        (self.state().waiting / self.tuning.sample_type.bytes()) as f64 / self.tuning.rate
    }

    /// The time of sample 0, if the lost samples count too.
    pub fn epoch(&self) -> Option<Timestamp> {
        self.state().epochs[0]
    }

    /// Makes it remember each gap, for [`sigmf`](Self::sigmf).
    pub fn keep_captures(&self) {
        self.state().captures = Some(Vec::new());
    }

    /// The metadata that a SigMF recording of the samples so far would have.
    pub fn sigmf(&self) -> String {
        let captures = self.state().captures.clone().unwrap_or_default();
        let captures = Vec::from_iter(captures.into_iter().map(|(start, time)| {
            json!({"core:sample_start": start, "core:frequency": self.tuning.frequency,
                   "core:datetime": time.map(|time| time.to_string())})
        }));
        json!({"global": {"core:hw": self.tuning.hardware}, "captures": captures}).to_string()
    }

    /// A line for the end of a run, if anything was lost.
    pub fn summary(&self) -> Option<String> {
        let Losses { overruns, disconnections, lost_samples } = self.losses();
        let (name, seconds) = (&self.name, lost_samples as f64 / self.tuning.rate);
        (overruns + disconnections > 0).then(|| {
            format!("{name}: {overruns} overrun(s) and {disconnections} lost connection(s) left gaps of {seconds:.3} s in all")
        })
    }
}

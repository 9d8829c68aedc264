//! Hands a run's results to its outputs, so that a fault of one costs no other its recording.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use crossbeam_channel::{Receiver, RecvTimeoutError};

use super::targets::Target;
use super::{note, warn};
use crate::output::{self, History, Output};

/// How often live files are brought up to date.
const SAVING: Duration = Duration::from_millis(250);

/// Saves an output again and again, until `running` is closed.
pub(super) fn keep_saving(output: &Output, history: &History, running: &Receiver<()>) {
    let mut pause = SAVING;
    while running.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        let start = Instant::now();
        output.save(history);
        // On a slow machine, pictures must leave the stream most of the time.
        pause = SAVING.max(2 * start.elapsed());
    }
}

pub(super) struct Writer<'a> {
    targets: &'a [Target],
    history: &'a History,
    /// Whether the samples come from a pipe, and so can't be read again.
    is_live: bool,
    has_begun: bool,
    /// For each target, whether its failure has been told.
    told: Vec<bool>,
    /// For each stream.
    pub bytes: Vec<u64>,
}

impl<'a> Writer<'a> {
    pub fn new(targets: &'a [Target], streams: usize, history: &'a History, is_live: bool) -> Self {
        let (told, bytes) = (vec![false; targets.len()], vec![0; streams]);
        Self { targets, history, is_live, has_begun: false, told, bytes }
    }

    /// Opens the outputs, the first time that it is called. Until then no file has changed.
    pub fn begin(&mut self) {
        if std::mem::replace(&mut self.has_begun, true) {
            return;
        }
        for (output, _) in self.targets {
            match output.begin(self.history) {
                Ok(moved) => moved.iter().for_each(|(old, new)| {
                    note(&format!("the earlier {} is now {}", old.display(), new.display()));
                }),
                Err(error) => output.fail(error),
            }
        }
    }

    /// Takes the next bytes of a stream.
    pub fn write(&mut self, stream: usize, bytes: &[u8]) {
        self.bytes[stream] += bytes.len() as u64;
        // Files come first, since the reader of a pipe may keep us waiting.
        for is_pipe in [false, true] {
            let own = |it: &&Target| it.1 == stream && it.0.files.is_empty() == is_pipe;
            self.targets.iter().filter(own).for_each(|(output, _)| output.write(bytes));
        }
    }

    /// Fails if the run must end: when no output is left, or a file fails that can be made again.
    pub fn check(&mut self) -> Result<()> {
        let failures = Vec::from_iter(self.targets.iter().map(|(output, _)| output.failure()));
        let any_works = failures.is_empty() || failures.iter().any(Option::is_none);
        let fault = failures.iter().flatten().find(|(_, is_hang_up)| !is_hang_up);
        match fault {
            Some((message, _)) if !any_works || !self.is_live => bail!("{message}"),
            None if !any_works => bail!(std::io::Error::from(std::io::ErrorKind::BrokenPipe)),
            _ => {}
        }
        for (failure, told) in failures.iter().zip(&mut self.told) {
            if let Some((message, _)) = failure.as_ref().filter(|_| !*told) {
                warn(&format!("{message}; the other outputs go on"));
                *told = true;
            }
        }
        Ok(())
    }
}

/// Completes the outputs. Unless they are live, all of them get their names or none.
pub(super) fn finish(targets: Vec<Target>, history: &History, is_live: bool) -> Result<()> {
    let completed = targets.into_iter().map(|(output, _)| output.complete(history));
    if is_live {
        return completed.map(|files| output::publish(files?)).fold(Ok(()), Result::and);
    }
    let all = Vec::from_iter(completed).into_iter().collect::<Result<Vec<_>>>()?;
    output::publish(all.into_iter().flatten())
}

//! The command's lines on the standard error.

use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use crossbeam_channel::Sender;

/// The lines that may wait for the standard error.
const MOST_WAITING: usize = 4096;

/// While [`without_waiting`] runs: its queue, and the lines that have just found that full.
static QUEUE: Mutex<Option<(Sender<String>, u64)>> = Mutex::new(None);

fn queue() -> MutexGuard<'static, Option<(Sender<String>, u64)>> {
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Unlike `eprintln!`, it doesn't panic if the standard error is closed.
fn write(line: &str) {
    _ = writeln!(io::stderr(), "{line}");
}

fn left_out(lines: u64) -> String {
    format!("warning: {lines} line(s) are left out, since the log could not be written in time")
}

pub(super) fn warn(warning: &str) {
    note(&format!("warning: {warning}"));
}

pub(super) fn note(line: &str) {
    if let Some((sender, dropped)) = &mut *queue() {
        let text =
            if *dropped > 0 { format!("{}\n{line}", left_out(*dropped)) } else { line.into() };
        *dropped = if sender.try_send(text).is_ok() { 0 } else { *dropped + 1 };
        return;
    }
    write(line);
}

/// While `work` runs, a thread writes the lines, so that a log that stalls holds up no other thread.
pub(super) fn without_waiting<T>(work: impl FnOnce() -> T) -> Result<T> {
    let (sender, lines) = crossbeam_channel::bounded::<String>(MOST_WAITING);
    let writer =
        std::thread::Builder::new().spawn(move || lines.iter().for_each(|it| write(&it)))?;
    *queue() = Some((sender, 0));
    let outcome = work();
    let dropped = queue().take().map_or(0, |(_, dropped)| dropped);
    _ = writer.join();
    if dropped > 0 {
        write(&left_out(dropped));
    }
    Ok(outcome)
}

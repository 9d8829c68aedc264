//! Keeps a program from taking a failed run for a success.
//!
//! GNU Radio's scheduler has no way to return a block's error. So a process that exits without
//! having asked for the error exits with status 1.

use std::sync::Once;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use clradio_device::{Error, os};

static UNSEEN: AtomicUsize = AtomicUsize::new(0);

/// The error with which a block ended its run.
pub(super) struct Failure {
    error: Error,
    seen: bool,
}

impl Failure {
    pub fn new(error: Error) -> Self {
        UNSEEN.fetch_add(1, Ordering::SeqCst);
        register_exit_handler();
        Self { error, seen: false }
    }

    /// Returns the error, which then no longer changes the exit status.
    pub fn see(&mut self) -> Error {
        if !std::mem::replace(&mut self.seen, true) {
            UNSEEN.fetch_sub(1, Ordering::SeqCst);
        }
        self.error.clone()
    }
}

fn register_exit_handler() {
    /// The process that had the failure. A child that is forked later keeps its own exit status.
    static PROCESS: AtomicU32 = AtomicU32::new(0);
    static REGISTERED: Once = Once::new();

    extern "C" fn at_exit() {
        if UNSEEN.load(Ordering::SeqCst) > 0 && PROCESS.load(Ordering::SeqCst) == std::process::id()
        {
            os::exit_now(1);
        }
    }

    PROCESS.store(std::process::id(), Ordering::SeqCst);
    REGISTERED.call_once(|| os::at_exit(at_exit));
}

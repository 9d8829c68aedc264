//! What Ctrl-C, TERM and HUP do to a run.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use clradio_device::os;

use crate::output;

/// Signals this soon after the first are taken as the same: `timeout` and a closing terminal
/// each send two.
const ECHO: Duration = Duration::from_secs(1);

static LIVE: AtomicBool = AtomicBool::new(false);
static CAME: AtomicBool = AtomicBool::new(false);

/// From now on, a signal ends the process and leaves no unfinished file.
pub(super) fn handle() {
    let mut first = None;
    let handler = move || {
        if !LIVE.load(SeqCst) || first.get_or_insert_with(Instant::now).elapsed() > ECHO {
            output::abandon(130);
        }
        CAME.store(true, SeqCst);
    };
    // It fails only where a handler is in place already.
    os::start_command(|| _ = ctrlc::set_handler(handler));
}

/// From now on, the first signal only raises this flag.
pub(super) fn end_input() -> &'static AtomicBool {
    LIVE.store(true, SeqCst);
    &CAME
}

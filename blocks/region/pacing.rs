//! When a scheduled block should wait for more input rather than go on with what it has.

use std::time::{Duration, Instant};

/// The longest that a block holds a sample back.
const PATIENCE: Duration = Duration::from_millis(5);
/// A scheduler can't interrupt a sleep with new input, so sleeps start this short and double.
const FIRST_SLEEP: Duration = Duration::from_micros(250);

#[derive(Default)]
pub(super) struct Pacing {
    last_batch: Option<Instant>,
    /// The most items that were ever on offer, which the input's buffer is thus known to hold.
    most_seen: usize,
    /// The output that is being held back, and since when.
    holding: Option<(u64, Instant)>,
}

impl Pacing {
    /// How long to let a trickle grow towards `batch` items, since a call costs the same for few.
    ///
    /// The wait never fills more than half of the buffer that is known, so it can't stall the source.
    pub fn gather(&mut self, available: usize, batch: usize) -> Option<Duration> {
        self.most_seen = self.most_seen.max(available);
        let (wanted, elapsed) = (batch.min(self.most_seen) / 2, self.last_batch?.elapsed());
        let due = elapsed.mul_f64((wanted as f64 / available.max(1) as f64).min(1e3)).min(PATIENCE);
        due.checked_sub(elapsed).filter(|sleep| *sleep >= FIRST_SLEEP)
    }

    /// How long to go on holding an output for the inputs whose tags belong on it.
    pub fn hold(&mut self, output: u64) -> Option<Duration> {
        self.holding.take_if(|(held, _)| *held != output);
        let held = self.holding.get_or_insert_with(|| (output, Instant::now())).1.elapsed();
        PATIENCE.checked_sub(held).map(|left| held.max(FIRST_SLEEP).min(left))
    }

    pub fn took_batch(&mut self) {
        self.last_batch = Some(Instant::now());
    }
}

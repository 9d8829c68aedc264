//! Relates a live input's samples to the clock. Samples never come early, so the least delay is the
//! truest.

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};

/// A radio that stays so many seconds behind the clock, for so long, has dropped samples itself.
const BEHIND: (f64, f64) = (0.25, 2.0);

pub(crate) fn later(time: Timestamp, seconds: f64) -> Option<Timestamp> {
    time.checked_add(SignedDuration::try_from_secs_f64(seconds).ok()?).ok()
}

pub(crate) struct Clock {
    start: (Instant, Timestamp),
    /// In seconds from the start: when the input's sample 0 came.
    zero: f64,
    /// Since when samples have come later than that, and the earliest `zero` that they allow.
    late: Option<(f64, f64)>,
}

impl Clock {
    pub fn new() -> Self {
        Self { start: (Instant::now(), Timestamp::now()), zero: f64::INFINITY, late: None }
    }

    pub fn elapsed(&self) -> Duration {
        self.start.0.elapsed()
    }

    /// Notes that so many seconds of the input have come. Returns how far that is ahead of the clock.
    pub fn ahead(&mut self, seconds: f64) -> f64 {
        let now = self.elapsed().as_secs_f64();
        let (zero, (since, least)) = (now - seconds, self.late.unwrap_or((now, f64::INFINITY)));
        self.late = (zero > self.zero + BEHIND.0).then_some((since, least.min(zero)));
        self.zero = self.zero.min(zero);
        if let Some((_, least)) = self.late.take_if(|_| now - since > BEHIND.1) {
            self.zero = least;
        }
        // A radio's clock may be a little fast.
        seconds - now * 1.01
    }

    /// The seconds that should have come by now, beyond these.
    pub fn missing(&self, seconds: f64) -> f64 {
        (self.elapsed().as_secs_f64() - self.zero - seconds).max(0.0)
    }

    /// The time of the input's sample 0.
    pub fn epoch(&self) -> Option<Timestamp> {
        later(self.start.1, self.zero)
    }
}

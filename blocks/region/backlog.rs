//! How much of a large output ring to fill.
//!
//! A ring that suits a GPU holds over a minute of audio, and a setter would be heard that much
//! later. So a block stays only a little ahead of its reader, at whatever rate that reads.

use std::time::{Duration, Instant};

/// How far ahead of the reader to stay, in seconds.
const LEAD: f64 = 0.02;
/// The seconds over which its rate is averaged. Were they no more than `LEAD`, each block of a chain
/// would double a burst for the one before.
const MEMORY: f64 = 0.16;
/// A reader that doesn't read may be waiting for more. It is offered so many items more each second,
/// which a reader that was merely slow soon makes up for.
const TRICKLE: f64 = 50e3;
/// After so many seconds the offer doubles every `DOUBLING`, so that nothing stays stuck.
const STUCK: f64 = 1.0;
/// A reader that took more items each second than this is no sound card, and gets less patience.
const UNPACED: f64 = 1e6;
const DOUBLING: f64 = 0.05;
const SLEEPS: (Duration, Duration) = (Duration::from_micros(100), Duration::from_millis(5));

pub(super) struct Backlog {
    /// Items that may always wait in the ring.
    floor: f64,
    /// Whether the reader takes any number of items, so that more would not help it.
    takes_any: bool,
    /// The items that the reader has lately taken in `LEAD` seconds.
    recent: f64,
    taken: u64,
    /// When the stream began, and when the reader last took some.
    times: Option<(Instant, Instant)>,
    /// Since when the ring has been as full as allowed, and how full that was.
    stall: Option<(Instant, f64)>,
}

impl Backlog {
    pub fn new() -> Self {
        Self { floor: 1.0, takes_any: true, recent: 0.0, taken: 0, times: None, stall: None }
    }

    pub fn add_reader(&mut self, floor: usize, takes_any: bool) {
        self.floor = self.floor.max(floor as f64);
        self.takes_any &= takes_any;
    }

    /// The items that may be made, beyond those `given`, of which `queued` are still in the ring.
    /// With too few, how long to sleep.
    pub fn room(&mut self, given: u64, queued: usize, now: Instant) -> Result<usize, Duration> {
        self.note(given.saturating_sub(queued as u64), now);
        if let Some((since, level)) = self.stall {
            // The time that the reader should need for what it has.
            let rate = self.rate();
            let expected = if rate > 0.0 { 2.0 * level / rate } else { 0.0 };
            let grace = expected.min(STUCK) + if self.takes_any { 2.0 * STUCK } else { 0.0 };
            let stuck = if rate > UNPACED { STUCK / 4.0 } else { STUCK };
            let late = (now - since).as_secs_f64() - grace;
            if late > 0.0 {
                let haste = ((late - stuck) / DOUBLING).clamp(0.0, 40.0).exp2();
                self.floor = self.floor.max(level + TRICKLE * late * haste);
            }
        }
        let allowed = self.floor + self.recent;
        let room = allowed - queued as f64;
        if room >= (allowed / 4.0).max(1.0) {
            return Ok(room as usize);
        }
        let (since, _) = self.stall.get_or_insert((now, queued as f64));
        Err((now - *since).clamp(SLEEPS.0, SLEEPS.1))
    }

    /// In items per second. A young stream has not filled the average's memory yet.
    fn rate(&self) -> f64 {
        let age = self.times.map_or(0.0, |(start, last)| (last - start).as_secs_f64() / MEMORY);
        self.recent / LEAD / -(-age.max(1e-9)).exp_m1()
    }

    fn note(&mut self, taken: u64, now: Instant) {
        let (start, last) = *self.times.get_or_insert((now, now));
        if taken > self.taken {
            let age = ((now - last).as_secs_f64() / MEMORY).max(1e-9);
            let fresh = (taken - self.taken) as f64 * (LEAD / MEMORY) * -(-age).exp_m1() / age;
            self.recent = self.recent * (-age).exp() + fresh;
            (self.taken, self.times, self.stall) = (taken, Some((start, now)), None);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs ten seconds in steps of a millisecond. `read` gets the step and the items in the ring,
    /// and says how many it takes. Returns the items taken, and the most that ever waited.
    fn simulate(mut read: impl FnMut(u64, u64) -> u64) -> (u64, u64) {
        let (mut backlog, start) = (Backlog::new(), Instant::now());
        backlog.add_reader(4096, false);
        let (mut given, mut taken, mut most) = (0, 0, 0);
        for step in 0..10_000 {
            let (now, queued) = (start + Duration::from_millis(step), given - taken);
            let room = backlog.room(given, queued as usize, now).unwrap_or(0) as u64;
            given += room.min((4 << 20) - queued);
            most = most.max(given - taken);
            taken += read(step, given - taken).min(given - taken);
        }
        (taken, most)
    }

    #[test]
    fn a_paced_reader_is_never_starved_and_never_far_behind() {
        let (taken, most) = simulate(|_, _| 48);
        assert!(taken == 480_000 && most < 9600, "{taken} {most}");
    }

    #[test]
    fn a_reader_that_takes_all_and_then_sleeps_does_not_run_away() {
        let mut busy = None;
        let (taken, most) = simulate(|step, queued| {
            let (until, items) = *busy.get_or_insert((step + queued / 48, queued));
            busy.take_if(|_| step >= until).map_or(0, |_| items)
        });
        assert!(taken > 450_000 && most < 14_400, "{taken} {most}");
    }

    #[test]
    fn a_fast_reader_gets_the_whole_ring_even_if_it_needs_much_at_once() {
        for group in [1, 1 << 20] {
            let (taken, _) = simulate(|_, queued| queued / group * group);
            assert!(taken > 8000 * (4 << 20), "{taken}");
        }
    }
}

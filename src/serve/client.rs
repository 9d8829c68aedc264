//! One client, from its connection to its samples, and what the log says of it.

use std::time::{Duration, Instant};

use super::connection::Connection;
use super::level::Level;
use super::wishes::{Setting, Wishes};

/// The time that a new client has to choose its frequency and rate, before it gets the defaults.
const CHOOSING: Duration = Duration::from_secs(1);
/// The least time between two lines about one client.
const LINES: Duration = Duration::from_secs(1);
/// Unsigned bytes have no zero. A constant beside it is silent in every mode.
const SILENCE: u8 = 128;

pub(super) struct Client {
    name: String,
    pub connection: Connection,
    pub wishes: Wishes,
    /// It is `None` until the samples begin.
    pub setting: Option<Setting>,
    /// Whether the bank still has a receiver of an earlier frequency or rate, or of an earlier client.
    pub is_retuned: bool,
    /// The seconds of samples that it was too slow for.
    pub lost: f64,
    level: Level,
    connected: Instant,
    /// The setting and the loss that the log knows, and when it was told.
    told: (Option<Setting>, f64, Option<Instant>),
}

impl Client {
    pub fn new(name: String, connection: Connection) -> Self {
        let (wishes, setting, lost, told) = Default::default();
        let (level, connected) = (Level::new(None), Instant::now());
        Self { name, connection, wishes, setting, is_retuned: true, lost, level, connected, told }
    }

    pub fn has_chosen(&self) -> bool {
        self.wishes.frequency.and(self.wishes.rate).is_some() || self.connected.elapsed() > CHOOSING
    }

    pub fn rate(&self) -> f64 {
        self.setting.map_or(0.0, |setting| setting.rate)
    }

    /// Whether it gets the input's own samples.
    pub fn takes_all(&self) -> bool {
        self.setting.is_some_and(|setting| setting.is_whole)
    }

    pub fn set(&mut self, new: Setting) {
        let old = self.setting.replace(new);
        self.is_retuned |= old.is_none_or(|old| (old.offset, old.rate) != (new.offset, new.rate));
        if old != Some(new) {
            self.connection.set_rate(new.rate);
            self.settle();
        }
    }

    /// Makes the gain start afresh.
    pub fn settle(&mut self) {
        self.level = self.setting.map_or(Level::new(None), |setting| setting.level());
    }

    /// Sends so many samples: those of `floats`, or else silence. `bytes` is scratch memory.
    pub fn give(&mut self, samples: usize, floats: Option<&[f32]>, bytes: &mut Vec<u8>) {
        let seconds = samples as f64 / self.rate();
        if let Err(dropped) = self.connection.make_room(samples, self.rate()) {
            self.lost += dropped as f64 / self.rate();
            return;
        }
        bytes.clear();
        bytes.resize(2 * samples, SILENCE);
        floats.inspect(|floats| self.level.round(floats, seconds as f32, bytes));
        self.connection.push(bytes);
        // The next poll meets the same error, and ends the connection.
        _ = self.connection.send();
    }

    /// Logs what has changed, but not too often unless it is the last chance.
    pub fn report(&mut self, is_last: bool, log: fn(&str)) {
        let (setting, lost, when) = &mut self.told;
        if !is_last && when.is_some_and(|when| when.elapsed() < LINES) {
            return;
        }
        if let Some(new) = self.setting.filter(|new| *setting != Some(*new)) {
            log(&format!("{}: {new}", self.name));
            (*setting, *when) = (Some(new), Some(Instant::now()));
        }
        if *lost == 0.0 && self.lost > 0.0 {
            log(&format!("{}: it reads too slowly, and loses samples", self.name));
            *lost = self.lost;
        }
    }

    pub fn leave(mut self, reason: &str, log: fn(&str)) {
        self.report(true, log);
        let (name, seconds, lost) = (&self.name, self.connected.elapsed().as_secs_f64(), self.lost);
        log(&format!("{name}: left after {seconds:.1} s, with {lost:.1} s lost: {reason}"));
    }
}

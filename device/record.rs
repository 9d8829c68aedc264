//! Measured rates, which are kept on disk and measured again at growing intervals.
//!
//! Other work only ever lowers a rate. So the better of the latest two measurements counts, and one
//! that was taken while the machine was busy is soon replaced.

use std::time::{SystemTime, UNIX_EPOCH};

use super::cache::Entry;
use super::info::Info;

/// The seconds from the first measurement to the second. Each later interval is four times as long.
const FIRST_INTERVAL: f64 = 600.0;
const LONGEST_INTERVAL: f64 = 90.0 * 86_400.0;
/// So many processes in a row measure again, if the machine seems busy.
const RETRIES: f64 = 3.0;

pub(super) struct Record {
    entry: Entry,
    /// When the next measurement is due in Unix time, the number of measurements, the latest rates,
    /// and the rates before those.
    numbers: Vec<f64>,
}

impl Record {
    /// The record of `count` rates.
    pub fn load(info: &Info, subject: &str, count: usize) -> Self {
        let entry = Entry::new(info, subject);
        let kept = entry.read().map(|bytes| bytemuck::pod_collect_to_vec(&bytes));
        let numbers = kept.filter(|numbers| numbers.len() == 2 + 2 * count);
        Self { entry, numbers: numbers.unwrap_or_else(|| vec![0.0; 2 + 2 * count]) }
    }

    pub fn is_due(&self) -> bool {
        !(0.0..=LONGEST_INTERVAL).contains(&(self.numbers[0] - now()))
    }

    pub fn rates(&self) -> Vec<f64> {
        let (latest, earlier) = self.numbers[2..].split_at(self.numbers.len() / 2 - 1);
        latest.iter().zip(earlier).map(|(latest, earlier)| latest.max(*earlier)).collect()
    }

    pub fn add(&mut self, rates: &[f64], seemed_busy: bool) {
        let count = self.numbers[1];
        let interval = (FIRST_INTERVAL * 4_f64.powf(count)).min(LONGEST_INTERVAL);
        let due = if seemed_busy && count < RETRIES { 0.0 } else { now() + interval };
        self.numbers = [&[due, count + 1.0], rates, &self.numbers[2..][..rates.len()]].concat();
        // A cache that can't be written only costs time.
        let _ = self.entry.write(bytemuck::cast_slice(&self.numbers));
    }
}

fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

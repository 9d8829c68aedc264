//! Bursts that were already on while the floor was learnt, as in a triggered capture.
//!
//! Such a signal first counts as its bins' noise. It is known for a burst once it ends, when the
//! floor of those bins falls by the threshold.

use super::floor::{Floor, tells};
use super::patch::Patch;
use super::tracker::Rules;

/// The spectra within which a floor must fall after the signal's end. A slower fall is a drift of
/// the noise.
const LONGEST_FALL: u32 = 1024;
/// A bin with this share of its first level still holds the signal.
const STILL_ON: f32 = 0.5;
/// A floor that has come to less than this share since the last check is falling.
const FALLING: f32 = 0.65;
/// Bins with less than this share of the strongest bin's power don't tell when a burst ended.
const WEAK: f32 = 0.1;

#[derive(Clone)]
pub(super) struct Opening {
    /// The first spectrum from which the floor was learnt.
    first: u64,
    /// Each bin's power in those spectra, or 0 once its floor has fallen.
    levels: Vec<f32>,
    /// For each bin, the spectra since it last held the signal.
    quiet: Vec<u32>,
    /// Each bin's floor at the latest check, and whether it was falling then.
    floors: Vec<(f32, bool)>,
    /// For each bin whose signal has ended but is in no burst yet, the signal's power and the
    /// spectrum after its last.
    ended: Vec<Option<(f32, u64)>>,
}

impl Opening {
    pub fn new(first: u64, spectra: &[f32], size: usize, floor: &Floor) -> Self {
        // The floor is too high for a steady carrier, and the mean for a bin with short bursts.
        let level = |bin: usize| {
            let powers = spectra.iter().skip(bin).step_by(size).filter(|power| tells(**power));
            (powers.clone().sum::<f32>() / powers.count().max(1) as f32).min(floor.of(bin))
        };
        let levels = (0..size).map(level).collect();
        Self {
            first,
            levels,
            quiet: vec![0; size],
            floors: vec![(0.0, false); size],
            ended: vec![None; size],
        }
    }

    pub fn follow(&mut self, powers: &[f32]) {
        for ((quiet, level), power) in self.quiet.iter_mut().zip(&self.levels).zip(powers) {
            *quiet = if *power > STILL_ON * level { 0 } else { quiet.wrapping_add(1) };
        }
    }

    /// Notes the bins whose floor has fallen `ratio` times, before the spectrum `next`.
    pub fn check(&mut self, floor: &Floor, ratio: f32, next: u64) {
        for (bin, level) in self.levels.iter_mut().enumerate() {
            self.floors[bin] = (floor.of(bin), floor.of(bin) < FALLING * self.floors[bin].0);
            if *level > ratio * floor.of(bin) {
                let (power, quiet) = (std::mem::take(level), self.quiet[bin]);
                self.ended[bin] = (quiet < LONGEST_FALL).then(|| (power, next - u64::from(quiet)));
            }
        }
    }

    /// Takes the bursts of which every bin has settled, or with `all` those of any bin that has ended.
    pub fn take(&mut self, floor: &Floor, rules: &Rules, all: bool) -> Vec<Patch> {
        let Rules { size, first_bin, ratio, gap, .. } = *rules;
        let bins = Vec::from_iter((first_bin..size).filter(|bin| self.ended[*bin].is_some()));
        let mut patches = Vec::new();
        for run in bins.chunk_by(|a, b| b - a <= gap + 1) {
            let near = run[0].saturating_sub(gap + 1)..size.min(run[run.len() - 1] + gap + 2);
            let lowest = near.clone().map(|bin| floor.of(bin)).fold(f32::MAX, f32::min);
            // Beside these bins the signal may still be on, or not yet be known to have ended.
            let is_unsettled =
                |bin: usize| self.floors[bin].1 || floor.of(bin) > ratio / 2.0 * lowest;
            if !all && near.clone().any(is_unsettled) {
                continue;
            }
            let own = Vec::from_iter(run.iter().flat_map(|&n| Some((n, self.ended[n].take()?))));
            // The signal's faint edges may fall by the threshold later, and are no burst of their own.
            let has_fallen = |bin: &usize| self.levels[*bin] * STILL_ON > floor.of(*bin);
            let low = (0..near.start).rev().take_while(has_fallen).last().unwrap_or(near.start);
            let high = (near.end..size).take_while(has_fallen).last().unwrap_or(near.end - 1);
            self.levels[low..=high].fill(0.0);
            let strongest = own.iter().map(|(_, (power, _))| *power).fold(0.0, f32::max);
            let strong = own.iter().filter(|(_, (power, _))| *power >= WEAK * strongest);
            let end = strong.map(|(_, (_, end))| *end).max().unwrap_or(self.first);
            let powers = own.into_iter().map(|(bin, (power, _))| (bin, power - floor.of(bin)));
            patches.push(Patch::steady(self.first..end, powers));
        }
        patches
    }
}

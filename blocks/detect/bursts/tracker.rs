//! Follows bursts from spectrum to spectrum.
//!
//! A burst is a connected patch of cells above half the threshold, which stays above the whole for a while.

use std::collections::BTreeMap;
use std::ops::Range;

use super::floor::{Floor, LEARNING, tells};
use super::patch::Patch;
use crate::stream::{Burst, Findings};

/// A signal with this many times the power may be what causes another, by distortion.
const SPUR: f32 = 300.0;

#[derive(Clone, Copy)]
pub(super) struct Rules {
    pub size: usize,
    /// Those before it are not searched.
    pub first_bin: usize,
    pub averages: usize,
    /// The samples from one spectrum to the next, and in each.
    pub step: u64,
    pub reach: u64,
    pub ratio: f32,
    /// In spectra.
    pub pause: u64,
    pub gap: usize,
    pub sample_rate: f64,
}

#[derive(Clone)]
pub(super) struct Tracker {
    pub rules: Rules,
    /// Until it has one, the spectra are `gathered`.
    floor: Option<Floor>,
    gathered: Vec<f32>,
    /// The number of the next spectrum.
    row: u64,
    /// The last of those that were gathered.
    learned: u64,
    /// For each bin, the patch that last had it, and in which spectrum.
    owners: Vec<Option<(u64, u64)>>,
    patches: BTreeMap<u64, Patch>,
    begun: u64,
    /// Each with the sample at which it was known to have ended.
    ended: Vec<(u64, Burst)>,
}

impl Tracker {
    pub fn new(rules: Rules) -> Self {
        let (floor, gathered, row, learned, patches, begun, ended) = Default::default();
        let owners = vec![None; rules.size];
        Self { rules, floor, gathered, row, learned, owners, patches, begun, ended }
    }

    pub fn take(&mut self, spectra: &[f32]) {
        for powers in spectra.chunks_exact(self.rules.size) {
            if self.floor.is_some() {
                self.follow(powers);
            } else if self.gathered.is_empty() && !powers.iter().copied().any(tells) {
                self.row += 1;
            } else {
                self.gathered.extend(powers);
                if self.gathered.len() == LEARNING * self.rules.size {
                    self.learn();
                }
            }
        }
    }

    /// Since the last call, for a run that began at the sample `first`.
    pub fn findings(&mut self, first: u64) -> Findings {
        if self.floor.is_none() && !self.gathered.is_empty() {
            let mut early = self.clone();
            early.learn();
            let Findings { ended, ongoing } = early.findings(0);
            let ongoing = ended.into_iter().map(|(_, burst)| burst).chain(ongoing).collect();
            return Findings { ended: Vec::new(), ongoing };
        }
        let burst = |patch: &Patch| patch.burst(&self.rules, self.floor.as_ref()?);
        Findings {
            ongoing: self.patches.values().filter_map(burst).collect(),
            ended: self.ended.drain(..).map(|(at, burst)| (at - first, burst)).collect(),
        }
    }

    fn learn(&mut self) {
        let spectra = std::mem::take(&mut self.gathered);
        self.floor = Some(Floor::new(&spectra, self.rules.size, self.rules.averages, self.row > 0));
        self.learned = self.row + LEARNING as u64 - 1;
        self.take(&spectra);
    }

    fn follow(&mut self, powers: &[f32]) {
        let (Some(mut floor), rules, row) = (self.floor.take(), self.rules, self.row) else {
            return;
        };
        if floor.follow(powers, rules.ratio / 2.0) {
            let level = |bin: &usize| powers[*bin] / (rules.ratio * floor.of(*bin));
            let is_loud = |bin: &usize| level(bin) > 0.5 && tells(powers[*bin]);
            let loud: Vec<_> = (rules.first_bin..rules.size).filter(is_loud).collect();
            let power = |bins: &[usize]| bins.iter().map(|bin| powers[*bin]).fold(0.0, f32::max);
            let spur = power(&loud) / SPUR;
            for run in loud.chunk_by(|a, b| b - a <= rules.gap + 1) {
                let bins = run.iter().map(|&bin| (bin, powers[bin] - floor.of(bin)));
                let largest = run.iter().map(level).fold(0.0, f32::max);
                let patch = self.patch_at(run[0]..run[run.len() - 1] + 1);
                patch.add(row, bins, largest, power(run) < spur);
            }
        }
        let now = row.max(self.learned) * rules.step + rules.reach - 1;
        let over = self.patches.extract_if(.., |_, patch| patch.end() + rules.pause <= row);
        self.ended.extend(over.filter_map(|(_, patch)| Some((now, patch.burst(&rules, &floor)?))));
        (self.floor, self.row) = (Some(floor), row + 1);
    }

    /// The one that gets some bins of this spectrum. All that they touch become one.
    fn patch_at(&mut self, bins: Range<usize>) -> &mut Patch {
        let (Rules { gap, pause, size, .. }, row) = (self.rules, self.row);
        let near = bins.start.saturating_sub(gap + 1)..size.min(bins.end + gap + 1);
        let mut own = None;
        for bin in near {
            let owner = self.owners[bin].filter(|(_, seen)| seen + pause + 1 >= row);
            let Some((other, _)) = owner.filter(|(it, _)| self.patches.contains_key(it)) else {
                continue;
            };
            own = Some(own.map_or(other, |own| self.join(own, other)));
        }
        let own = own.unwrap_or(self.begun);
        self.begun += u64::from(own == self.begun);
        self.owners[bins].fill(Some((own, row)));
        self.patches.entry(own).or_default()
    }

    /// The older of two takes in the other.
    fn join(&mut self, a: u64, b: u64) -> u64 {
        let (older, younger) = (a.min(b), a.max(b));
        if a != b
            && let Some(other) = self.patches.remove(&younger)
            && let Some(patch) = self.patches.get_mut(&older)
        {
            patch.absorb(&other);
            let owners = self.owners[other.bins()].iter_mut().flatten();
            owners.filter(|(owner, _)| *owner == younger).for_each(|(owner, _)| *owner = older);
        }
        older
    }
}

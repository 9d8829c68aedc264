//! The inputs and outputs of all lanes.
//!
//! The lanes' buffers all start on a page, and so compete for one set of the cache. Loops that take
//! one item in each step therefore work on a tile, which is filled and emptied lane by lane.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f32x16};

use super::Token;
use super::number::{Flags, Lanes, token};
use crate::SampleType;
use crate::feedback::native::{Host, LINE_SUMS};
use crate::feedback::{LANES, Pair, Ports};

/// The most steps in a tile.
pub(super) const TILE: usize = 128;

/// The real and the imaginary parts of each lane's sample.
type Parts = [[f32; LANES]; 2];

/// The samples of some steps.
pub(super) struct Tile {
    /// The history and then each step's input, with one complex sample for each lane.
    x: Vec<[[f32; 2]; LANES]>,
    /// Each port's outputs.
    y: Vec<[Parts; TILE]>,
    /// For each step, a bit for each lane whose outputs are kept.
    kept: [u8; TILE],
    /// The steps that have been passed on to the hosts.
    done: usize,
}

impl Tile {
    pub fn new(Host { history, outputs, .. }: &Host<'_>) -> Self {
        let y = vec![[Parts::default(); TILE]; outputs.len()];
        Self { x: vec![Default::default(); history + TILE], y, kept: [u8::MAX; TILE], done: 0 }
    }

    /// Loads the input of the next `steps`.
    pub fn fill(&mut self, hosts: &[Host<'_>; LANES], steps: usize) {
        self.done = 0;
        for (lane, host) in hosts.iter().enumerate() {
            let (x, places) = (&host.x[host.position * host.floats..], self.x.iter_mut());
            let places = places.take(host.history + steps).map(|all| &mut all[lane]);
            match host.floats {
                2 => places.zip(x.as_chunks().0).for_each(|(place, x)| *place = *x),
                _ => places.zip(x).for_each(|(place, x)| *place = [*x, 0.0]),
            }
        }
    }

    /// Stores the outputs of the steps before `end`, and moves the hosts on to that step.
    #[inline(never)]
    pub fn flush(&mut self, hosts: &mut [Host<'_>; LANES], end: usize) {
        let steps = std::mem::replace(&mut self.done, end)..end;
        let kept = &self.kept[steps.clone()];
        let in_all = kept.iter().fold(u8::MAX, |all, bits| all & bits);
        for (lane, host) in hosts.iter_mut().enumerate() {
            let is_kept = |bits: &u8| bits >> lane & 1 == 1;
            for ((y, tile), item) in host.y.iter_mut().zip(&self.y).zip(host.outputs) {
                let (all, kind) = (tile[steps.clone()].iter(), item.sample_type);
                if is_kept(&in_all) {
                    store(all, lane, kind, y, host.made);
                } else {
                    let some = all.zip(kept).filter(|(_, bits)| is_kept(bits));
                    store(some.map(|(parts, _)| parts), lane, kind, y, host.made);
                }
            }
            host.position += kept.len();
            host.made += kept.iter().map(|bits| usize::from(is_kept(bits))).sum::<usize>();
        }
    }
}

/// Stores one lane's samples in `y`, from item `first` on. A spare lane's `y` is empty.
#[inline(always)]
fn store<'a>(
    all: impl Iterator<Item = &'a Parts>,
    lane: usize,
    kind: SampleType,
    y: &mut [f32],
    first: usize,
) {
    let y = y.get_mut(first * if kind.is_complex() { 2 } else { 1 }..).unwrap_or_default();
    if kind.is_complex() {
        y.as_chunks_mut().0.iter_mut().zip(all).for_each(|(y, [re, im])| *y = [re[lane], im[lane]]);
    } else {
        y.iter_mut().zip(all).for_each(|(y, [re, _])| *y = re[lane]);
    }
}

/// A paced loop's lanes each go their own way, so they don't use the tile.
pub(super) struct Wide<'h, 'a> {
    pub hosts: &'h mut [Host<'a>; LANES],
    /// The lanes that are not spare.
    pub count: usize,
    pub is_paced: bool,
    pub tile: &'h mut Tile,
    /// The present step in the tile.
    pub step: usize,
    /// The real and imaginary parts in the delay lines, stored twice as in a [`Host`].
    pub line: &'h mut [[f32x8<Token>; 2]],
    pub head: usize,
}

impl<'a> Wide<'_, 'a> {
    /// The hosts, moved on to the present step.
    #[inline(always)]
    fn present(&mut self) -> &mut [Host<'a>; LANES] {
        if !self.is_paced {
            self.tile.flush(self.hosts, self.step);
        }
        self.hosts
    }

    /// A lane's input item at the present step.
    #[inline(always)]
    fn position(&self, lane: usize) -> usize {
        self.hosts[lane].position + if self.is_paced { 0 } else { self.step - self.tile.done }
    }

    /// Sums in the order of the host's own delay line.
    #[inline(always)]
    fn filter_line(&self, row: usize) -> Pair<Lanes> {
        let taps = self.line.len() / 2;
        let line = &self.line[self.head..][..taps];
        let weights = &self.hosts[0].bank.rows.as_chunks::<2>().0[row * taps..][..taps];
        let body = (taps - 1) / LINE_SUMS * LINE_SUMS;
        let mut sums = [[f32x8::splat(token(), 0.0); 2]; LINE_SUMS];
        let groups = line[..body].as_chunks::<LINE_SUMS>().0;
        for (x, weights) in groups.iter().zip(weights.as_chunks::<LINE_SUMS>().0) {
            for k in 0..LINE_SUMS {
                sums[k][0] += x[k][0] * weights[k][0];
                sums[k][1] += x[k][1] * weights[k][0];
            }
        }
        let mut re = (sums[0][0] + sums[2][0]) + (sums[1][0] + sums[3][0]);
        let mut im = (sums[0][1] + sums[2][1]) + (sums[1][1] + sums[3][1]);
        for (x, weight) in line[body..].iter().zip(&weights[body..]) {
            (re, im) = (re + x[0] * weight[0], im + x[1] * weight[0]);
        }
        Pair::new(Lanes::widened(re), Lanes::widened(im))
    }
}

impl Ports<Lanes> for Wide<'_, '_> {
    #[inline(always)]
    fn sample(&self) -> Pair<Lanes> {
        self.earlier(0)
    }

    #[inline(always)]
    fn earlier(&self, items: usize) -> Pair<Lanes> {
        if self.is_paced {
            return Lanes::pairs(|lane| self.hosts[lane].earlier(items));
        }
        let x = &self.tile.x[self.hosts[0].history + self.step - items];
        let (low, high) = f32x16::from_slice(token(), x.as_flattened()).split();
        let (re, im) = low.deinterleave(high);
        Pair::new(Lanes::widened(re), Lanes::widened(im))
    }

    #[inline(always)]
    fn second(&self, kind: SampleType) -> Pair<Lanes> {
        Lanes::pairs(|lane| self.hosts[lane].second_at(self.position(lane), kind))
    }

    #[inline(always)]
    fn filtered(&self, filter: usize, back: Lanes) -> Pair<Lanes> {
        let (back, mut all) = (back.values(), [Pair::new(0.0, 0.0); LANES]);
        for lane in 0..self.count {
            all[lane] = self.hosts[lane].filtered_at(self.position(lane), filter, back[lane]);
        }
        Lanes::pairs(|lane| all[if lane < self.count { lane } else { 0 }])
    }

    #[inline(always)]
    fn filter_delay_line(&mut self, sample: Pair<Lanes>) -> [Pair<Lanes>; 2] {
        let (taps, sample) = (self.line.len() / 2, [sample.re.narrowed(), sample.im.narrowed()]);
        (self.line[self.head], self.line[self.head + taps]) = (sample, sample);
        self.head = if self.head + 1 == taps { 0 } else { self.head + 1 };
        [self.filter_line(0), self.filter_line(1)]
    }

    #[inline(always)]
    fn give<const N: usize>(&mut self, port: usize, parts: [Lanes; N]) {
        let Some(tile) = self.tile.y.get_mut(port) else { return };
        let floats = &mut tile[self.step];
        floats.iter_mut().zip(parts).for_each(|(floats, part)| *floats = part.narrowed().into());
        for (lane, host) in self.hosts.iter_mut().enumerate().filter(|_| self.is_paced) {
            if let Some(item) = host.y[port].as_chunks_mut::<N>().0.get_mut(host.made) {
                (0..N).for_each(|part| item[part] = floats[part][lane]);
            }
        }
    }

    #[inline(always)]
    fn give_byte(&mut self, value: Lanes) {
        self.present().iter_mut().zip(value.values()).for_each(|(host, it)| host.give_byte(it));
    }

    #[inline(always)]
    fn keep(&mut self, flag: Flags) {
        let bits = flag.0.to_bitmask();
        if self.is_paced {
            self.hosts.iter_mut().zip(0..).for_each(|(host, n)| host.keep(bits >> n & 1 == 1));
        } else {
            self.tile.kept[self.step] = bits as u8;
        }
    }

    #[inline(always)]
    fn mark(&mut self, flag: Flags, key: &'static str, back: i64) {
        if let bits @ 1.. = flag.0.to_bitmask() {
            for (host, n) in self.present().iter_mut().zip(0..) {
                host.mark(bits >> n & 1 == 1, key, back);
            }
        }
    }

    #[inline(always)]
    fn reach(&mut self, items: Lanes) {
        self.present().iter_mut().zip(items.values()).for_each(|(host, items)| host.reach(items));
    }

    #[inline(always)]
    fn advance(&mut self, items: Lanes) {
        self.hosts.iter_mut().zip(items.values()).for_each(|(host, items)| host.advance(items));
    }
}

//! Makes one list of the bursts that two detectors of different sizes have found in one stream.
//!
//! Few bins time short bursts well, but join narrow signals that are near in frequency, and find a faint
//! narrow signal only in fragments. Many bins part narrow signals, but join short bursts that are near
//! in time. So each signal is taken from the detector that resolves it.

use crate::Burst;

/// A burst of fewer of the fine detector's spectra is short.
const SHORT: f64 = 8.0;
/// The fine detector's spectra by which the two detectors may disagree on a time.
const SLACK: f64 = 3.0;
/// In bins: how far a tone leaks to each side, which is also the least that a
/// tone well above the threshold fills, and the most that any tone fills.
const LEAK: f64 = 2.5;
const TONE: f64 = 6.0;
/// A faint burst that comes and goes with one of so many times its energy is that one's spur.
const SPUR: f64 = 100.0;

/// One detector's parameters and bursts.
#[derive(Clone)]
pub(super) struct Found {
    pub size: f64,
    pub averages: f64,
    pub threshold: f64,
    pub rate: f64,
    pub bursts: Vec<Burst>,
}

impl Found {
    /// A signal that is on from the start is found only when it ends. Until then, the peaks of its
    /// modulation were bursts of their own, which this removes.
    pub fn without_early_peaks(mut self) -> Self {
        let (first, bin) = (self.size * self.averages / 2.0, self.rate / self.size);
        let early =
            Vec::from_iter(self.bursts.iter().filter(|it| it.start as f64 <= first).copied());
        self.bursts.retain(|own| {
            !early.iter().any(|whole| {
                let reach = (own.frequency - whole.frequency).abs() + own.bandwidth / 2.0;
                own.length < whole.length
                    && end(own) <= end(whole) + first as u64
                    && reach < whole.bandwidth / 2.0 + TONE * bin
            })
        });
        self
    }
}

fn end(burst: &Burst) -> u64 {
    burst.start + burst.length
}

/// Relative to the noise.
fn energy(burst: &Burst) -> f64 {
    10_f64.powf(burst.snr / 10.0) * burst.bandwidth * burst.length as f64
}

/// For each burst of either list, the indices of those in the other that it overlaps, or misses
/// by less than `margin` in frequency. Frequencies repeat at the `rate`.
fn overlaps(lists: [&[Burst]; 2], margin: f64, rate: f64) -> [Vec<Vec<usize>>; 2] {
    let indices = |side: usize| (0..lists[side].len()).map(move |index| (side, index));
    let mut order = Vec::from_iter(indices(0).chain(indices(1)));
    order.sort_by_key(|&(side, index)| lists[side][index].start);
    let mut all = lists.map(|list| vec![Vec::new(); list.len()]);
    let mut begun = [Vec::<usize>::new(), Vec::new()];
    for (side, index) in order {
        let (own, others) = (&lists[side][index], lists[1 - side]);
        begun[1 - side].retain(|other| end(&others[*other]) > own.start);
        for &other in &begun[1 - side] {
            let Burst { frequency, bandwidth, .. } = others[other];
            let distance = (frequency - own.frequency).abs();
            if 2.0 * distance.min(rate - distance) < bandwidth + own.bandwidth + 2.0 * margin {
                all[side][index].push(other);
                all[1 - side][other].push(index);
            }
        }
        begun[side].push(index);
    }
    all
}

/// `fine` has at least as many bins as `coarse`.
pub(super) fn combine(mut coarse: Found, fine: Found) -> Found {
    for burst in &mut coarse.bursts {
        burst.frequency *= fine.rate / coarse.rate;
        burst.bandwidth *= fine.rate / coarse.rate;
    }
    let (bin, spectrum) = (fine.rate / coarse.size, fine.size * fine.averages / 2.0);
    let is_short = |burst: &Burst| (burst.length as f64) < SHORT * spectrum;
    let is_wide = |burst: &Burst| burst.bandwidth > TONE * bin;
    let slack = (SLACK * spectrum) as u64;
    let [of_coarse, of_fine] = overlaps([&coarse.bursts, &fine.bursts], LEAK * bin, fine.rate);

    // Whether the coarse bursts that overlap a fine one tell more than it does.
    let is_outdone = |(own, parts): (&Burst, &Vec<usize>)| {
        let parts = Vec::from_iter(parts.iter().map(|index| &coarse.bursts[*index]));
        let sticks_out = |part: &&Burst| {
            !is_short(part) && (part.start + slack < own.start || end(part) > end(own) + slack)
        };
        let joins_others = parts.iter().any(sticks_out) && own.snr > fine.threshold - 5.0;
        let whole = Vec::from_iter(parts.iter().filter(|part| part.bandwidth > LEAK * bin));
        let only_blurs = matches!(whole[..], [part]
            if !is_short(own) && !is_wide(part) && part.bandwidth > 2.0 * own.bandwidth);
        // The fragments of a faint and narrow signal explain none of it.
        let explained = |part: &&Burst| match part.bandwidth > LEAK * bin {
            true if is_wide(part) => energy(part) * (own.bandwidth / part.bandwidth).min(1.0),
            true if part.snr >= coarse.threshold => energy(part),
            _ => 0.0,
        };
        let is_explained = own.bandwidth > LEAK * bin
            || 3.0 * parts.iter().map(explained).sum::<f64>() >= energy(own)
            || parts.iter().any(|part| is_wide(part) && part.length + slack >= own.length);
        is_explained && !joins_others && !only_blurs
    };
    let outdone = Vec::from_iter(fine.bursts.iter().zip(&of_fine).map(is_outdone));
    // A short and wide burst may cross narrow signals. It then has more power than they do.
    let power = |burst: &Burst| energy(burst) / burst.length as f64;
    let is_kept = |(own, others): (&Burst, &Vec<usize>)| {
        let others = others.iter().filter(|it| !outdone[**it]).map(|it| &fine.bursts[*it]);
        let crosses = |other: &Burst| is_short(own) && own.bandwidth > other.bandwidth + TONE * bin;
        others.clone().all(crosses) && power(own) > 4.0 * others.map(power).sum::<f64>()
    };
    let kept = Vec::from_iter(coarse.bursts.iter().zip(&of_coarse).map(is_kept));

    let mut all =
        Vec::from_iter(coarse.bursts.iter().zip(&kept).filter(|it| *it.1).map(|it| *it.0));
    // No signal may be dropped from both lists.
    let is_replaced = |index: usize| {
        let vote =
            |part: &usize| energy(&coarse.bursts[*part]) * if kept[*part] { 1.0 } else { -1.0 };
        outdone[index] && of_fine[index].iter().map(vote).sum::<f64>() > 0.0
    };
    let rest = (0..fine.bursts.len()).filter(|index| !is_replaced(*index));
    let rest = Vec::from_iter(rest.map(|index| fine.bursts[index]));
    let mut long = Vec::from_iter(all.iter().chain(&rest).filter(|it| !is_short(it)).copied());
    long.sort_by_key(|burst| burst.start);
    let is_spur = |own: &Burst| {
        let slack = slack.max(own.length / 100);
        let near = long[long.partition_point(|other| other.start + slack < own.start)..].iter();
        let mut near = near.take_while(|other| other.start <= own.start + slack);
        own.snr < fine.threshold + 10.0
            && near.any(|it| end(it).abs_diff(end(own)) <= slack && energy(it) > SPUR * energy(own))
    };
    all.extend(rest.iter().filter(|burst| !is_spur(burst)));
    Found { bursts: all, ..fine.clone() }
}

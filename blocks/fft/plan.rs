//! How a transform is split to fit a device. A plan is plain data.

use clradio_device::{Knob, Limits, Tuning};

/// The points in a work item's registers, for each part of a stage.
pub(super) const POINTS: usize = 16;
const PRIMES: [usize; 11] = [31, 29, 23, 19, 17, 13, 11, 7, 5, 3, 2];
/// In a strided stage, a group takes at least 32 bytes of each row, and if it can a whole cache line.
const MIN_COLUMNS: usize = 4;
const GOOD_COLUMNS: usize = 16;
const LARGEST_RADIX: usize = 32;
/// With fewer work items, a split stage would need too many registers.
const MIN_SPLIT_GROUP: usize = 16;

pub(crate) type Planner = fn(usize, Limits, &Tuning) -> Option<Vec<Stage>>;

/// One trip through global memory, which does transforms of `length` points in local memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Stage {
    pub length: usize,
    /// The product of the lengths of the stages before.
    pub done: usize,
    /// The butterflies of each pass. They multiply to `length`.
    pub radices: Vec<usize>,
    /// Work items for each transform.
    pub threads: usize,
    /// Transforms in a group.
    pub columns: usize,
    /// Those in which the points pass through local memory. With 2 the real and the imaginary parts
    /// take turns, and with 4 each half of those.
    pub parts: usize,
}

impl Stage {
    pub fn halves(&self) -> usize {
        self.parts.div_ceil(2)
    }

    /// Of what passes at a time for each point.
    pub fn cell_bytes(&self) -> usize {
        if self.parts > 1 { size_of::<f32>() } else { size_of::<[f32; 2]>() }
    }

    /// One of several is `strided`.
    fn new(
        length: usize,
        done: usize,
        strided: bool,
        limits: Limits,
        tuning: &Tuning,
    ) -> Option<Self> {
        let (wanted, whole) =
            (if strided { GOOD_COLUMNS } else { 1 }, 1 << capacity(limits).ilog2());
        let needed = if length.is_power_of_two() { length * wanted / whole } else { 1 };
        let parts = needed.clamp(1, largest_single(limits, tuning) / whole);
        // One butterfly has no halves.
        let parts = if length <= LARGEST_RADIX { parts.min(2) } else { parts };
        let room = (capacity(limits).max(whole * parts) / length).max(1);
        let points = if parts > 1 { whole * parts } else { length } / limits.group;
        let points = points.min(LARGEST_RADIX);
        let largest =
            factors(length)?.into_iter().fold(tuning[Knob::FftRadix].max(points), usize::max);
        let radices = radices(length, largest)?;
        // An item has butterflies in each half.
        let butterflies = length / radices[0] / parts.div_ceil(2);
        let most = (limits.group >> room.min(wanted).ilog2()).max(1);
        let threads = butterflies.div_ceil(butterflies.div_ceil(most));
        let columns = (limits.group / threads).min(room);
        let columns = if strided { 1 << columns.ilog2() } else { columns };
        Some(Self { length, done, radices, threads, columns, parts })
    }
}

/// The points that a group can hold, with padding of up to one in eight.
pub(crate) fn capacity(limits: Limits) -> usize {
    (limits.local_bytes.saturating_sub(64) / 9).min(limits.group * POINTS).max(POINTS * MIN_COLUMNS)
}

/// The largest power of two that one stage can take, if need be in parts.
pub(crate) fn largest_single(limits: Limits, tuning: &Tuning) -> usize {
    let whole = 1 << capacity(limits).ilog2();
    whole * if limits.group >= MIN_SPLIT_GROUP { tuning[Knob::FftPoints] / POINTS } else { 1 }
}

/// Whether the size has no prime factor above 31.
pub(crate) fn is_smooth(size: usize) -> bool {
    factors(size).is_some()
}

/// `None` unless the size is smooth, and its factors fit.
pub(crate) fn stages(size: usize, limits: Limits, tuning: &Tuning) -> Option<Vec<Stage>> {
    let primes = factors(size)?;
    let fits = |length: usize, columns: usize| {
        let in_parts = if length.is_power_of_two() { largest_single(limits, tuning) } else { 0 };
        length * columns <= capacity(limits).max(in_parts)
    };
    let split = |columns: usize| {
        let mut splits = (2..=primes.len()).map(|count| balance(&primes, count));
        splits.find(|lengths| lengths.iter().all(|length| fits(*length, columns)))
    };
    let mut lengths = match fits(size, 1) {
        true => vec![size],
        false => split(tuning[Knob::FftColumns]).or_else(|| split(MIN_COLUMNS))?,
    };
    // A large prime's butterfly needs the most registers, and the first stage has no roots to hold.
    lengths.sort_by_key(|length| PRIMES.iter().all(|prime| *prime <= POINTS || length % prime > 0));
    let mut done = 1;
    let stage = |&length: &usize| {
        done *= length;
        Stage::new(length, done / length, length < size, limits, tuning)
    };
    lengths.iter().map(stage).collect()
}

/// The same, but that twice the largest single stage is one too, which loads each point twice.
pub(crate) fn rereading(size: usize, limits: Limits, tuning: &Tuning) -> Option<Vec<Stage>> {
    match size == 2 * largest_single(limits, tuning) {
        true => Some(vec![Stage::new(size / 2, 2, false, limits, tuning)?]),
        false => stages(size, limits, tuning),
    }
}

/// The same, but that a group with one column has a power of two of work items. Those then hold
/// fewer points, and sums beside them, and spread evenly over a GPU's schedulers.
pub(crate) fn summing(size: usize, limits: Limits, tuning: &Tuning) -> Option<Vec<Stage>> {
    let mut stages = stages(size, limits, tuning)?;
    // Few registers don't hold the sums beside a large prime's butterfly, so that gets its own stage.
    if let ([_], Some(&prime)) = (&stages[..], factors(size)?.first())
        && tuning[Knob::FftPoints] <= POINTS
        && (POINTS + 1..size).contains(&prime)
    {
        let stage = |length, done| Stage::new(length, done, true, limits, tuning);
        let mut last = stage(size / prime, prime)?;
        last.threads = last.threads.next_power_of_two().min(limits.group / last.columns);
        stages = vec![stage(prime, 1)?, last];
    }
    let alone = stages.iter_mut().filter(|stage| stage.columns == 1);
    alone.for_each(|stage| stage.threads = stage.threads.next_power_of_two());
    Some(stages)
}

/// Largest first.
fn factors(mut size: usize) -> Option<Vec<usize>> {
    let mut factors = Vec::new();
    for prime in PRIMES {
        while size.is_multiple_of(prime) {
            factors.push(prime);
            size /= prime;
        }
    }
    (size == 1).then_some(factors)
}

/// Deals the primes into `count` products of about one size.
fn balance(primes: &[usize], count: usize) -> Vec<usize> {
    let mut products = vec![1; count];
    for prime in primes {
        products.sort_unstable();
        products[0] *= prime;
    }
    products
}

/// The fewest radices up to `largest`, as even as they can be, largest first.
fn radices(length: usize, largest: usize) -> Option<Vec<usize>> {
    if length <= largest {
        return Some(vec![length]);
    }
    let divisors = (2..=largest).filter(|radix| length.is_multiple_of(*radix));
    let choices =
        divisors.filter_map(|radix| Some([vec![radix], radices(length / radix, radix)?].concat()));
    choices.min_by_key(|choice| (choice.len(), choice.iter().sum::<usize>()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limits(group: usize, local_kib: usize) -> Limits {
        Limits { group, local_bytes: local_kib << 10, largest_buffer: 1 << 30 }
    }

    #[test]
    fn every_plan_fits_its_device_and_multiplies_to_its_size() {
        let large = [
            65536,
            1 << 20,
            1 << 22,
            1 << 23,
            3_usize.pow(13),
            13_usize.pow(5),
            4_084_080 / 17,
            4_000_000,
        ];
        let (usual, all) =
            (Tuning::USUAL, [(512, 48), (256, 48), (256, 32), (64, 16), (16, 2), (16, 1), (1, 1)]);
        let other = usual.with(Knob::FftColumns, 16);
        let tunings = [
            usual,
            usual.with(Knob::FftPoints, 64),
            other.with(Knob::FftRadix, 8).with(Knob::FftPoints, 16),
            other.with(Knob::FftRadix, 32).with(Knob::FftPoints, 64),
        ];
        let all = all.map(|(group, local)| tunings.map(|tuning| (limits(group, local), tuning)));
        for (limits, tuning) in all.concat() {
            for size in (1..5000).chain(large).filter(|size| factors(*size).is_some()) {
                let Some(stages) = stages(size, limits, &tuning) else {
                    assert!(limits.local_bytes == 1024 && factors(size).unwrap()[0] > 13);
                    continue;
                };
                assert_eq!(stages.iter().map(|stage| stage.length).product::<usize>(), size);
                for Stage { length, radices, threads, columns, parts, .. } in stages {
                    assert_eq!(radices.iter().product::<usize>(), length);
                    assert!((1..=limits.group).contains(&(threads * columns)), "{size}");
                    let padded = columns * length * 9 / parts;
                    assert!(radices.len() == 1 || padded <= limits.local_bytes, "{size}");
                    let halves = |radix: &usize| length.is_multiple_of(2 * radix * threads);
                    assert!(parts < 4 || radices.iter().all(halves), "{size}");
                }
            }
        }
    }

    #[test]
    fn common_sizes_take_few_passes() {
        let radices = |size| {
            stages(size, limits(256, 48), &Tuning::USUAL)
                .unwrap()
                .into_iter()
                .map(|stage| stage.radices)
                .collect::<Vec<_>>()
        };
        assert_eq!(radices(4096), [[16, 16, 16]]);
        assert_eq!(radices(8192).len(), 1);
        assert_eq!(radices(1000), [[10, 10, 10]]);
        assert_eq!(radices(4092), [[31, 12, 11]]);
        assert_eq!(radices(65536), [[16, 16], [16, 16]]);
        assert_eq!(radices(1 << 20), [[32, 32], [32, 32]]);
        assert_eq!(stages(1009, limits(256, 48), &Tuning::USUAL), None);
    }
}

//! How a transform is split to fit a device. A plan is plain data.

use crate::device::{Knob, Limits, Tuning};

/// The points that a work item's registers hold, or half of those in a split stage.
const POINTS: usize = 16;
const PRIMES: [usize; 11] = [31, 29, 23, 19, 17, 13, 11, 7, 5, 3, 2];
/// In a strided stage, a group takes at least 32 bytes of each row.
const MIN_COLUMNS: usize = 4;
/// With fewer work items, a split stage would need too many registers.
const MIN_SPLIT_GROUP: usize = 16;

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
    /// Whether real and imaginary parts take turns in local memory, which can't hold both.
    pub split: bool,
}

/// The points that a group can hold, with padding of up to one in eight.
pub(crate) fn capacity(limits: Limits) -> usize {
    (limits.local_bytes.saturating_sub(64) / 9).min(limits.group * POINTS).max(POINTS * MIN_COLUMNS)
}

/// The largest power of two that one stage can take, if need be by splitting.
pub(crate) fn largest_single(limits: Limits) -> usize {
    let whole = 1 << capacity(limits).ilog2();
    whole * if limits.group >= MIN_SPLIT_GROUP { 2 } else { 1 }
}

/// Whether the size has no prime factor above 31.
pub(crate) fn is_smooth(size: usize) -> bool {
    factors(size).is_some()
}

/// `None` unless the size is smooth, and its factors fit.
pub(crate) fn stages(size: usize, limits: Limits, tuning: &Tuning) -> Option<Vec<Stage>> {
    let (primes, capacity) = (factors(size)?, capacity(limits));
    let (lengths, min_columns) = if size <= capacity || size == largest_single(limits) {
        (vec![size], 1)
    } else {
        let split = |columns: usize| {
            let mut splits = (2..=primes.len()).map(|count| balance(&primes, count));
            let fits = |lengths: &Vec<usize>| lengths.iter().all(|n| n * columns <= capacity);
            Some((splits.find(fits)?, columns))
        };
        split(tuning[Knob::FftColumns]).or_else(|| split(MIN_COLUMNS))?
    };
    let mut done = 1;
    let stage = |length: usize| {
        let split = length > capacity;
        let own = primes.iter().copied().filter(|prime| length.is_multiple_of(*prime));
        let least = if split { length / limits.group } else { 0 };
        let largest = own.fold(tuning[Knob::FftRadix].max(least), usize::max);
        let radices = radices(length, largest).unwrap_or_default();
        let butterflies = length / radices[0];
        let threads =
            butterflies.div_ceil(butterflies.div_ceil((limits.group / min_columns).max(1)));
        let columns = (limits.group / threads).min(capacity / length).max(1);
        done *= length;
        Stage { length, done: done / length, radices, threads, columns, split }
    };
    Some(lengths.into_iter().map(stage).collect())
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
        let (usual, all) = (Tuning::USUAL, [(512, 48), (256, 48), (256, 32), (64, 16), (1, 1)]);
        let other = usual.with(Knob::FftColumns, 16);
        let tunings = [usual, other.with(Knob::FftRadix, 8), other.with(Knob::FftRadix, 32)];
        let all = all.map(|(group, local)| tunings.map(|tuning| (limits(group, local), tuning)));
        for (limits, tuning) in all.concat() {
            for size in (1..5000).chain(large).filter(|size| factors(*size).is_some()) {
                let Some(stages) = stages(size, limits, &tuning) else {
                    assert!(limits.group == 1 && factors(size).unwrap()[0] > 13);
                    continue;
                };
                assert_eq!(stages.iter().map(|stage| stage.length).product::<usize>(), size);
                for Stage { length, radices, threads, columns, split, .. } in stages {
                    assert_eq!(radices.iter().product::<usize>(), length);
                    assert!((1..=limits.group).contains(&(threads * columns)), "{size}");
                    let padded = (length + length / 16) | 1;
                    assert!(
                        radices.len() == 1
                            || columns * padded * (8 >> u8::from(split)) <= limits.local_bytes,
                        "{size}"
                    );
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
        assert_eq!(stages(1009, limits(256, 48), &Tuning::USUAL), None);
    }
}

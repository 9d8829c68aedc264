//! The frames of a bank's input, and which decimations can share them.

use std::collections::BTreeSet;

use num_integer::lcm;

use crate::fft::plan::is_smooth;

/// With it, and the most taps, a frame is at most [`LONGEST_FRAME`].
pub(super) const MAX_DECIMATION: usize = 1 << 20;
const LONGEST_FRAME: usize = 1 << 22;
/// With more filters of one decimation, their transform is a small part of their work. Frames that
/// also suit another decimation would cost them more than it saves.
const MOST_TO_JOIN: usize = 16;
/// The largest common multiple of decimations that share their frames.
const LONGEST_PERIOD: usize = 1 << 13;

#[derive(Clone, Copy)]
pub(super) struct Framing {
    /// N, a multiple of each decimation.
    pub size: usize,
    /// The samples in a window.
    pub length: usize,
    /// The samples from one frame to the next.
    pub hop: usize,
    /// Whether there are several decimations. The first window of each may then start later than
    /// the frame, by less than that decimation.
    pub is_joint: bool,
}

impl Framing {
    /// A frame is at least six windows long, so that little of it is overlap, and long enough to pay for
    /// its receivers' rows. A longer one would leave the cache, and cost a short batch more.
    pub fn new(decimations: &[usize], length: usize) -> Self {
        let period = decimations.iter().copied().fold(1, lcm);
        let within = |samples: usize| 1_usize << (samples / period).max(1).ilog2();
        let (is_joint, largest) = (decimations.len() > 1, decimations.iter().max().unwrap_or(&1));
        let least = if is_joint { within(64 * largest).max(16) } else { within(1 << 17).min(128) };
        let periods = (6 * length).div_ceil(period).next_power_of_two().max(least);
        let size = period * periods.min(within(LONGEST_FRAME));
        let hop = (size - length + if is_joint { 1 } else { period }) / period * period;
        Self { size, length, hop, is_joint }
    }
}

/// A filter's decimation, and the samples in its window.
pub(super) type Extent = (usize, usize);

/// The decimations of some filters, in order, and the frames that suit them all.
pub(super) fn framing(filters: &[Extent]) -> (Vec<usize>, Framing) {
    let decimations = Vec::from_iter(BTreeSet::from_iter(filters.iter().map(|it| it.0)));
    let framing = Framing::new(&decimations, filters.iter().map(|it| it.1).max().unwrap_or(1));
    (decimations, framing)
}

/// Whether filters, in the order of their decimations, gain by one frame for all.
fn suit_each_other(filters: &[Extent]) -> bool {
    let (least, largest) = (filters[0].0, filters[filters.len() - 1].0);
    let period = filters.iter().map(|it| it.0).fold(1, lcm);
    // A short batch costs each filter a whole frame.
    let points = |filters: &[Extent]| filters.len() * framing(filters).1.size;
    period <= LONGEST_PERIOD.min(8 * largest).min(64 * least)
        && is_smooth(period)
        && points(filters) <= 2 * filters.chunk_by(|a, b| a.0 == b.0).map(points).sum::<usize>()
}

/// For each filter, the least decimation with which it shares its frames.
pub(super) fn families(filters: &[Extent]) -> Vec<usize> {
    let (mut sorted, mut families) = (filters.to_vec(), Vec::<Vec<Extent>>::new());
    sorted.sort_unstable();
    for alike in sorted.chunk_by(|a, b| a.0 == b.0).filter(|it| it.len() <= MOST_TO_JOIN) {
        match families.iter_mut().find(|family| suit_each_other(&[family, alike].concat())) {
            Some(family) => family.extend(alike),
            None => families.push(alike.to_vec()),
        }
    }
    let label =
        |own: &Extent| families.iter().find(|it| it.contains(own)).map_or(own.0, |it| it[0].0);
    filters.iter().map(label).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::filter::convolution::MAX_TAPS;

    #[test]
    fn a_frame_is_at_least_two_filters_long_and_fits_a_transform() {
        let single = [1, 3, 400, 65_537, MAX_DECIMATION - 1, MAX_DECIMATION].map(|it| vec![it]);
        for decimations in single.into_iter().chain([vec![1, 2], vec![128, LONGEST_PERIOD]]) {
            for length in [1, 2, 401, 16_001, MAX_TAPS] {
                let Framing { size, hop, .. } = Framing::new(&decimations, length);
                assert!((2 * length..=LONGEST_FRAME).contains(&size), "{length}, {decimations:?}");
                assert!(hop > 0 && decimations.iter().all(|it| hop % it == 0 && size % it == 0));
            }
        }
    }

    #[test]
    fn decimations_share_frames_if_their_common_multiple_is_near_them() {
        let of = |all: &[usize]| families(&Vec::from_iter(all.iter().map(|it| (*it, 8 * it + 1))));
        assert_eq!(of(&[320, 32, 200, 160, 32, 83]), [32, 32, 32, 32, 32, 83]);
        assert_eq!(of(&[2, 4000, 2000]), [2, 2000, 2000]);
        assert_eq!(of(&[19, 20]), [19, 20]);
        assert_eq!(of(&[&[20; 17][..], &[10, 40]].concat())[16..], [20, 10, 10]);
    }

    #[test]
    fn one_filter_does_not_lengthen_the_frames_of_many() {
        for other in [(2048, 1001), (64, 400_001), (320, 2561)] {
            assert_eq!(families(&[&[(32, 257); 12][..], &[other]].concat())[12], other.0);
        }
    }
}

//! The frames of a bank's input, and which decimations can share them.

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

/// For each filter's decimation, the least one with which it shares its frames.
pub(super) fn families(decimations: &[usize]) -> Vec<usize> {
    let (mut sorted, mut labels) = (decimations.to_vec(), std::collections::HashMap::new());
    sorted.sort_unstable();
    // The least decimation and the period of each family that others may join.
    let mut open = Vec::<(usize, usize)>::new();
    for alike in sorted.chunk_by(PartialEq::eq).filter(|it| it.len() <= MOST_TO_JOIN) {
        let own = alike[0];
        let suits = |(least, period): &&mut (usize, usize)| {
            let period = lcm(*period, own);
            is_smooth(period) && period <= LONGEST_PERIOD.min(8 * own).min(64 * least)
        };
        match open.iter_mut().find(suits) {
            Some((least, period)) => {
                *period = lcm(*period, own);
                labels.insert(own, *least);
            }
            None => open.push((own, own)),
        }
    }
    decimations.iter().map(|own| *labels.get(own).unwrap_or(own)).collect()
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
        assert_eq!(families(&[320, 32, 200, 160, 32, 83]), [32, 32, 32, 32, 32, 83]);
        assert_eq!(families(&[2, 4000, 19, 20, 2000]), [2, 2000, 19, 20, 2000]);
        assert_eq!(families(&[&[20; 17][..], &[10, 40]].concat())[16..], [20, 10, 10]);
    }
}

//! Runs equal loops side by side on the CPU, one in each lane of a vector.
//!
//! A step is a long chain of operations that wait for each other, so eight lanes take little longer
//! than one. Every lane gets the very bits that its loop would get alone.

mod number;
mod ports;

use clradio_device::native::level::level;
use fearless_simd::f32x8;
use fearless_simd::prelude::*;

use self::number::Lanes;
use self::ports::{TILE, Tile, Wide};
use super::native::{FEW, Host};
use super::{LANES, Real, Step};

#[cfg(target_arch = "aarch64")]
type Token = fearless_simd::Neon;
#[cfg(target_arch = "x86_64")]
type Token = fearless_simd::Avx2;

/// Advances up to [`LANES`] loops of single channels, until one of them has no further step. Without
/// AVX2 or NEON it does nothing.
pub(super) fn run<S: Step>(step: &S, hosts: &mut Vec<Host<'_>>, states: &mut [&mut [f64]]) {
    #[cfg(target_arch = "aarch64")]
    let token = level().as_neon();
    #[cfg(target_arch = "x86_64")]
    let token = level().as_avx2();
    let (Some(token), count) = (token, hosts.len()) else { return };
    // A spare lane repeats the first loop, and writes nothing.
    let spare = Vec::from_iter((count..LANES).map(|_| hosts[0].without_outputs()));
    hosts.extend(spare);
    let own = |lane: usize| if lane < count { lane } else { 0 };
    let mut few = [[0.0; LANES]; FEW];
    for (n, state) in few.iter_mut().enumerate().take(states[0].len()) {
        *state = std::array::from_fn(|lane| states[own(lane)][n]);
    }
    let taps = if S::HAS_LINE { step.bank().taps } else { 0 };
    let sample = |k: usize, part: usize| -> f32x8<Token> {
        let each = |lane| hosts[own(lane)].lines[2 * (hosts[own(lane)].head + k % taps) + part];
        f32x8::from_fn(token, each)
    };
    let mut line = Vec::from_iter((0..2 * taps).map(|k| [sample(k, 0), sample(k, 1)]));
    let Ok(all) = <&mut [Host<'_>; LANES]>::try_from(&mut hosts[..]) else { return };
    let (tile, lines) = (&mut Tile::new(&all[0]), &mut line[..]);
    let head = token.vectorize(
        #[inline(always)]
        || {
            let is_paced = S::IS_PACED;
            let wide = Wide { hosts: all, count, is_paced, tile, step: 0, line: lines, head: 0 };
            advance(step, wide, &mut few)
        },
    );
    hosts.truncate(count);
    for (lane, (host, states)) in hosts.iter_mut().zip(states).enumerate() {
        states.iter_mut().zip(&few).for_each(|(state, all)| *state = all[lane]);
        for (k, sample) in host.lines.chunks_exact_mut(2).enumerate() {
            sample.copy_from_slice(&line[head + k % taps].map(|part| part[lane]));
        }
        host.head = 0;
    }
}

/// Returns the head of the delay line.
#[inline(always)]
fn advance<S: Step>(step: &S, mut wide: Wide<'_, '_>, few: &mut [[f64; LANES]; FEW]) -> usize {
    let mut states = [Lanes::zero(); FEW];
    states.iter_mut().zip(&*few).for_each(|(state, values)| *state = Lanes::new(*values));
    while let steps @ 1.. = wide.hosts.iter().map(Host::steps_left).min().unwrap_or(0) {
        if S::IS_PACED {
            step.step(&mut states, &mut wide);
            wide.hosts.iter_mut().for_each(Host::move_on);
            continue;
        }
        let steps = steps.min(TILE);
        wide.tile.fill(wide.hosts, steps);
        for present in 0..steps {
            wide.step = present;
            step.step(&mut states, &mut wide);
        }
        wide.tile.flush(wide.hosts, steps);
    }
    few.iter_mut().zip(states).for_each(|(values, state)| *values = state.values());
    wide.head
}

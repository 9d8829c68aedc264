//! Filters behind valves share a bank, and give what they would alone.

use std::ops::Range;
use std::sync::atomic::Ordering;

use clradio::design::{Window, windowed_sinc};
use clradio::{Block, Complex32, Device};

use crate::common::{Complex64, assert_close, block, engines, noise, widen};
use crate::method::{assert_each_is_right, loud_and_faint, tapering};
use crate::siblings::{Receivers, frequency, low_pass, tuned, tuner};

const COUNT: usize = 12;
/// Blocks that serve as a valve, and their parameters for that.
const SWITCHES: [(&str, &str); 2] = [("valve", "open"), ("selector", "enabled")];

/// The input items for which a receiver's valve is closed. The first receiver's never is.
fn closed(receiver: usize) -> [Range<usize>; 2] {
    [0..101 * receiver, 50_000..50_000 + 7 * receiver]
}

fn passed(x: &[Complex32], receiver: usize) -> Vec<Complex32> {
    let is_open = |n: &usize| !closed(receiver).iter().any(|range| range.contains(n));
    (0..x.len()).filter(is_open).map(|n| x[n]).collect()
}

/// Runs each filter behind a valve, and checks that all of them have shared a run at the end.
fn run(device: &Device, filters: &[Block], x: &[Complex32]) -> Vec<Vec<Complex32>> {
    let switch = |receiver: usize| SWITCHES[receiver % 2];
    let chain = |(n, filter): (usize, &Block)| vec![block(switch(n).0, []), filter.clone()];
    let chains = Vec::from_iter(filters.iter().enumerate().map(chain));
    let mut receivers = Receivers::new(device, &chains);
    let ranges = (0..COUNT).flat_map(closed);
    let edges = ranges.flat_map(|range| [range.start, range.end]);
    let mut cuts = Vec::from_iter(edges.chain([9000, 58_000, 90_001, 90_002, 90_020, x.len()]));
    cuts.sort_unstable();
    for cut in cuts.windows(2) {
        for (receiver, controls) in receivers.controls.iter().enumerate() {
            let open = !closed(receiver).iter().any(|range| range.contains(&cut[0]));
            controls[0].set(switch(receiver).1, open).unwrap();
            controls[1].sibling_status().merged.store(false, Ordering::Relaxed);
        }
        receivers.run(&x[cut[0]..cut[1]]);
    }
    for controls in &receivers.controls {
        assert!(controls[1].sibling_status().merged.load(Ordering::Relaxed), "{device:?}");
    }
    receivers.results
}

#[test]
fn translating_filters_whose_valves_opened_at_different_items_are_right() {
    let x = noise(1, 140_000);
    // The first taps need one fold of the bank, and the others all.
    let (good, poor) =
        (windowed_sinc(1201, 0.01, Window::Kaiser(11.0)).unwrap(), low_pass(401, 0.02));
    for (taps, decimations) in [(&good, [24; 3]), (&poor, [24; 3]), (&poor, [24, 16, 12])] {
        let filters =
            Vec::from_iter((0..COUNT).map(|n| tuner(taps, frequency(n), decimations[n % 3])));
        let expected = |n| tuned(&passed(&x, n), taps, frequency(n), decimations[n % 3]);
        let expected = Vec::from_iter((0..COUNT).map(expected));
        for device in &engines()[..2] {
            run(device, &filters, &x).iter().zip(&expected).for_each(|(y, it)| assert_close(y, it));
        }
    }
}

#[test]
fn band_pass_filters_join_the_bank_and_keep_their_zeros_and_nans() {
    let mut x = noise(2, 140_000);
    x[100_000..100_700].fill(Complex32::ZERO);
    x[120_003].im = f32::NAN;
    let band_pass = |n: usize| {
        let turn = |k: usize| Complex64::cis(std::f64::consts::TAU * frequency(n) * k as f64);
        let taps = low_pass(300 + n % 3, 0.02).into_iter().enumerate();
        Vec::from_iter(taps.map(|(k, tap)| tap * turn(k)))
    };
    let filter =
        |n| block("fir_filter", [("taps", band_pass(n).into()), ("decimation", 23.into())]);
    for device in &engines()[..2] {
        for (n, y) in run(device, &Vec::from_iter((0..COUNT).map(filter)), &x).iter().enumerate() {
            let (x, taps) = (widen(&passed(&x, n)), band_pass(n));
            let output = |n: usize| x[..=n].iter().rev().zip(&taps).map(|(x, h)| x * h).sum();
            let expected: Vec<Complex64> = (0..x.len()).step_by(23).map(output).collect();
            let kinds = |y: &[Complex64]| {
                Vec::from_iter(y.iter().map(|y| (y.is_finite(), *y == Complex64::ZERO)))
            };
            assert_eq!(kinds(&widen(y)), kinds(&expected));
            let (y, expected): (Vec<Complex32>, Vec<_>) =
                y.iter().zip(expected).filter(|(y, _)| y.is_finite()).unzip();
            assert_close(&y, &expected);
        }
    }
}

#[test]
fn faint_outputs_are_right_behind_valves() {
    let (x, taps) = ([noise(1, 91_000), loud_and_faint(6000)].concat(), tapering(401));
    let frequency = |n: usize| 0.0005 * (n + 1) as f64;
    let filters = Vec::from_iter((0..COUNT).map(|n| tuner(&taps, frequency(n), 10)));
    for device in &engines()[..2] {
        for (n, y) in run(device, &filters, &x).iter().enumerate().step_by(5) {
            let x = passed(&x, n);
            assert_each_is_right(y, &tuned(&x, &taps, frequency(n), 10), (&x, &taps, 10));
        }
    }
}

//! Many threads on one device.

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use clradio::{Block, Complex32, Device, Transfer};

use crate::common::{
    Chain, Complex64, assert_close, block, convolve, engines, noise, opencl, private_devices, widen,
};

/// One of four kinds of block, with parameters that no other thread has, and what it should give.
fn job(index: usize, x: &[Complex64]) -> (Block, Vec<Complex64>) {
    let taps = |count: usize| (0..count).map(|k| ((k + index) as f64).sin()).collect::<Vec<_>>();
    let filter =
        |taps: Vec<f64>| (block("fir_filter", [("taps", taps[..].into())]), convolve(x, &taps));
    match index % 4 {
        0 => {
            let k = Complex64::new(index as f64, 1.0);
            (block("multiply_const", [("k", k.into())]), x.iter().map(|x| x * k).collect())
        }
        1 => filter(taps(index)),
        2 => filter(taps(200 + index)),
        _ => {
            let sums = x.chunks_exact(index).map(|group| group.iter().sum()).collect();
            (block("integrate", [("decimation", index.into())]), sums)
        }
    }
}

pub fn crowd(open: impl Fn(usize) -> Device + Sync) {
    let start = Barrier::new(32);
    std::thread::scope(|scope| {
        for index in 0..32 {
            let (start, open) = (&start, &open);
            scope.spawn(move || {
                let x = noise(index as u64, 100_000);
                let (block, expected) = job(index, &widen(&x));
                start.wait();
                let mut chain = Chain::new(&open(index), &[block]);
                let mut y = Vec::<Complex32>::new();
                for piece in x.chunks(1000 + 211 * index) {
                    chain.graph.write(chain.input, piece).unwrap();
                    chain.graph.read_ready(chain.output, &mut y).unwrap();
                }
                chain.graph.read(chain.output, &mut y).unwrap();
                assert_close(&y, &expected);
            });
        }
    });
}

#[test]
fn thirty_two_blocks_on_thirty_two_threads() {
    crowd(|index| opencl().with_transfer([Transfer::Mapped, Transfer::Staged][index / 4 % 2]));
}

#[test]
fn thirty_two_threads_within_a_tight_budget() {
    for device in private_devices() {
        device.set_memory_budget(16 << 20);
        crowd(|_| device.clone());
        assert!(device.statistics().peak_bytes <= 16 << 20);
    }
}

#[test]
fn a_setter_on_another_thread_loses_no_sample() {
    for device in engines() {
        let mut chain = Chain::new(&device, &[block("fir_filter", [("taps", [1.0].into())])]);
        let (control, done) = (chain.controls[0].clone(), AtomicBool::new(false));
        let ramp: Vec<_> = (1..=500).map(|n| Complex32::from(n as f32)).collect();
        let (mut last, mut changes, mut right, start) = (1.0, 0, true, Instant::now());
        std::thread::scope(|scope| {
            scope.spawn(|| {
                for gain in [2.0, 1.0].into_iter().cycle() {
                    control.set("taps", [gain]).unwrap();
                    if done.load(Ordering::Relaxed) {
                        break;
                    }
                }
            });
            while changes < 20 && right && start.elapsed().as_secs() < 120 {
                let y = chain.run::<_, Complex32>(&ramp);
                let gains = Vec::from_iter(y.iter().zip(&ramp).map(|(y, x)| (y.re / x.re).round()));
                right = y.len() == ramp.len() && gains.iter().all(|it| [1.0, 2.0].contains(it));
                let gain = gains.last().copied().unwrap_or(last);
                changes += usize::from(std::mem::replace(&mut last, gain) != gain);
            }
            done.store(true, Ordering::Relaxed);
        });
        assert_eq!((changes, right), (20, true));
    }
}

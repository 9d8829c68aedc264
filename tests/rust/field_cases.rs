//! Faults that users met in other software.

use std::f64::consts::TAU;

use clradio::design::{Window, windowed_sinc};
use clradio::{Block, Complex, Complex32, Value};

use crate::common::{Chain, Complex64, block, convolve, engines, noise, widen};

fn translating(taps: Value, center_freq: f64) -> Block {
    block(
        "translating_fir_filter",
        [("taps", taps), ("center_freq", center_freq.into()), ("sample_rate", 1e6.into())],
    )
}

#[test]
fn a_mixer_does_not_drift_in_a_hundred_million_samples() {
    let ones = vec![Complex32::ONE; 1_000_000];
    for device in &engines()[..2] {
        let mut chain = Chain::new(device, &[translating([1.0].into(), -100e3)]);
        (0..100).for_each(|_| drop(chain.run::<_, Complex32>(&ones)));
        let y: Vec<Complex32> = chain.run(&ones[..2]);
        assert!(y[0].arg().abs() < 1e-5 && (f64::from(y[1].arg()) - TAU / 10.0).abs() < 1e-5);
    }
}

#[test]
fn retuning_makes_no_phase_jump() {
    let (taps, ones) = (windowed_sinc(101, 0.1, Window::Hamming).unwrap(), [Complex32::ONE; 5000]);
    for device in engines() {
        let mut chain = Chain::new(&device, &[translating(taps[..].into(), 10e3)]);
        let mut y: Vec<Complex32> = chain.run(&ones);
        chain.controls[0].set("center_freq", 11e3).unwrap();
        y.extend(chain.run::<_, Complex32>(&ones));
        let steps: Vec<f32> = y[101..].windows(2).map(|y| (y[1] * y[0].conj()).arg()).collect();
        assert!(steps.iter().all(|step| (-0.0701..-0.0618).contains(step)));
        assert!((steps[0] + 0.0628).abs() < 1e-3 && (steps[9000] + 0.0691).abs() < 1e-3);
    }
}

#[test]
fn a_filter_is_continuous_from_call_to_call() {
    let taps = windowed_sinc(241, 0.05, Window::Hamming).unwrap();
    let tone = (0..17_000).map(|n| Complex64::cis(TAU * 0.01 * f64::from(n)));
    let x: Vec<_> = tone.map(|x| Complex32::new(x.re as f32, x.im as f32)).collect();
    let expected = convolve(&widen(&x), &taps);
    for device in engines() {
        for length in [1, 240, 241, 8191, 8192] {
            let x = &x[..x.len().min(1000 * length)];
            let mut chain =
                Chain::new(&device, &[block("fir_filter", [("taps", taps[..].into())])]);
            let y: Vec<Complex32> = x.chunks(length).flat_map(|piece| chain.run(piece)).collect();
            assert_eq!(y.len(), x.len());
            assert!(widen(&y).iter().zip(&expected).all(|(y, exact)| (y - exact).norm() < 1e-5));
        }
    }
}

#[test]
fn large_and_odd_transforms_of_ones() {
    for device in engines() {
        for size in [4097, 8192, 65_536] {
            let mut chain = Chain::new(&device, &[block("fft", [("size", size.into())])]);
            let y: Vec<Complex32> = chain.run(&vec![Complex32::ONE; 3 * size]);
            assert_eq!(y.len(), 3 * size);
            let exact = |n: usize| if n.is_multiple_of(size) { 1.0 } else { 0.0 };
            assert!(y.iter().zip(0..).all(|(y, n)| (y / size as f32 - exact(n)).norm() < 1e-5));
        }
    }
}

#[test]
fn the_zero_of_cu8_leaves_no_spike() {
    for device in engines() {
        let mut chain = Chain::new(&device, &[block("to_complex", [("type", "cu8".into())])]);
        let y: Vec<Complex32> = chain.run(&[Complex::new(127_u8, 0), Complex::new(128, 255)]);
        assert_eq!((y[0] + y[1], y[1].im), (Complex32::ZERO, 1.0));
    }
}

#[test]
fn a_moving_average_has_the_same_bits_however_it_is_cut() {
    let (x, average) = (
        noise(1, 1_000_000),
        block("moving_average", [("length", 48.into()), ("scale", 0.5.into())]),
    );
    for device in engines() {
        let whole: Vec<Complex32> = Chain::new(&device, std::slice::from_ref(&average)).run(&x);
        for length in [1, 7, 4096] {
            let mut chain = Chain::new(&device, std::slice::from_ref(&average));
            let y: Vec<Complex32> =
                x.chunks(length).take(500).flat_map(|piece| chain.run(piece)).collect();
            assert!(y == whole[..x.len().min(500 * length)]);
        }
    }
}

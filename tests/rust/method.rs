//! The form that computes a filter doesn't show in its output.

use clradio::design::{Window, windowed_sinc};
use clradio::{Block, Complex32, Device, SampleType, Value};

use crate::common::{
    Chain, Complex64, assert_close, block, convolve, engines, native, noise, widen,
};
use crate::forms::taps;

fn low_pass(kind: &str) -> Block {
    let taps = windowed_sinc(255, 0.1, Window::Hamming).unwrap();
    let mut filter = Block::builder(kind).set("taps", &taps[..]);
    if kind != "fir_filter" {
        filter = filter.set("center_freq", 0.01).set("sample_rate", 1);
    }
    filter.build().unwrap()
}

#[test]
fn silence_around_a_burst_demodulates_to_zeros() {
    let mut x = vec![Complex32::ZERO; 40_000];
    (20_000..22_000).for_each(|n| x[n] = Complex32::cis(0.05 * n as f32));
    for device in engines() {
        for filter in ["fir_filter", "translating_fir_filter"].map(low_pass) {
            let blocks = [filter, block("quadrature_demod", [("gain", 1.into())])];
            let y: Vec<f32> = Chain::new(&device, &blocks).run(&x);
            assert!(y[..20_000].iter().chain(&y[22_254..]).all(|y| *y == 0.0) && y[21_000] != 0.0);
        }
    }
}

/// Equal terms round alike, so their errors add up, where those of noise would cancel.
#[test]
fn long_direct_sums_on_the_native_engine_keep_a_constant_right() {
    for length in [2047, 2048, 2049, 4100, 100_003, 1 << 20] {
        let (decimation, tap) = (length / 4 + 1, 0.7 / length as f64);
        let taps = ("taps", vec![tap; length].into());
        let filter = block("fir_filter", [taps, ("decimation", decimation.into())]);
        let x = vec![Complex32::new(0.3, -1.1); 13 * decimation];
        let y = run(&native(), &filter, &x, &mut fastrand::Rng::with_seed(0));
        let sum = |m: usize| widen(&x[..1])[0] * tap * length.min(m * decimation + 1) as f64;
        assert_close(&y, &Vec::from_iter((0..13).map(sum)));
    }
}

#[test]
fn one_nan_spoils_only_the_outputs_that_see_it() {
    let mut x = noise(1, 40_000);
    x[30_000].re = f32::NAN;
    for device in engines() {
        let y: Vec<Complex32> = Chain::new(&device, &[low_pass("fir_filter")]).run(&x);
        assert!((0..y.len()).filter(|n| !y[*n].is_finite()).eq(30_000..=30_254));
    }
}

/// A block, the items in each output's window, and the newest of those for output m.
type Case = (Block, usize, Box<dyn Fn(usize) -> usize>);

fn every_form() -> Vec<Case> {
    let fir = |length: usize, down: usize, vlen: usize, kind: &str| -> Case {
        let sizes = [("decimation", down.into()), ("vlen", vlen.into())];
        let filter = block(
            "fir_filter",
            [("taps", taps(length)), ("type", kind.into()), sizes[0].clone(), sizes[1].clone()],
        );
        (filter, length, Box::new(move |m| m * down))
    };
    let with = |kind, params: Vec<(&str, Value)>| {
        params
            .into_iter()
            .fold(Block::builder(kind), |block, (name, value)| block.set(name, value))
            .build()
            .unwrap()
    };
    let translating = |length: usize, down: usize| -> Case {
        let params = vec![
            ("taps", taps(length)),
            ("decimation", down.into()),
            ("center_freq", 0.1.into()),
            ("sample_rate", 1.into()),
        ];
        (with("translating_fir_filter", params), length, Box::new(move |m| m * down))
    };
    let resampler = |up: usize, down: usize, depth: usize| -> Case {
        let params = vec![
            ("taps", taps(up * depth)),
            ("interpolation", up.into()),
            ("decimation", down.into()),
        ];
        (with("resampler", params), depth, Box::new(move |m| m * down / up))
    };
    vec![
        fir(1, 3, 1, "complex"),
        fir(13, 1, 1, "real"),
        fir(31, 4, 1, "complex"),
        fir(256, 1, 1, "complex"),
        fir(700, 3, 1, "real"),
        fir(2000, 500, 1, "complex"),
        fir(5000, 1, 1, "complex"),
        fir(9, 2, 3, "complex"),
        fir(600, 2, 3, "complex"),
        fir(600, 1, 2, "real"),
        translating(257, 8),
        translating(301, 2),
        resampler(3, 2, 30),
        resampler(147, 160, 32),
        resampler(6, 40, 20),
        (with("hilbert", vec![("length", 301.into())]), 301, Box::new(|m| m)),
        (with("dc_blocker", vec![("length", 64.into())]), 253, Box::new(|m| m)),
        (
            with("moving_average", vec![("length", 100.into()), ("scale", 1.into())]),
            100,
            Box::new(|m| m),
        ),
    ]
}

/// Runs a block on pieces of random lengths, with the real parts alone if it takes real samples.
fn run(device: &Device, block: &Block, x: &[Complex32], rng: &mut fastrand::Rng) -> Vec<Complex32> {
    let (mut chain, vlen) =
        (Chain::new(device, std::slice::from_ref(block)), block.inputs()[0].vlen);
    let real =
        [block.inputs()[0], block.outputs()[0]].map(|item| item.sample_type == SampleType::Real);
    let mut piece = |x: &[Complex32]| -> Vec<Complex32> {
        let parts: Vec<f32> = x.iter().map(|x| x.re).collect();
        match real {
            [true, true] => chain.run::<_, f32>(&parts).into_iter().map(Complex32::from).collect(),
            [true, false] => chain.run(&parts),
            _ => chain.run(x),
        }
    };
    x.chunks(vlen * rng.usize(500..30_000)).flat_map(&mut piece).collect()
}

#[test]
fn in_every_form_zeros_give_zero_and_finite_windows_stay_finite() {
    for (seed, (block, length, newest)) in every_form().into_iter().enumerate() {
        let (mut rng, vlen) = (fastrand::Rng::with_seed(seed as u64), block.inputs()[0].vlen);
        let items = 30_000 + 12 * length;
        let mut clean = noise(1, items * vlen);
        // Gaps that are one too short, just long enough, and longer, each in one channel.
        for (index, gap) in [length - 1, length, length + 1, 2 * length + 3].into_iter().enumerate()
        {
            let (start, channel) = (index * items / 5 + rng.usize(..1000), rng.usize(..vlen));
            (start..start + gap).for_each(|n| clean[n * vlen + channel] = Complex32::ZERO);
        }
        let (mut x, mut loud) = (clean.clone(), clean.clone());
        for wrong in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
            let at = rng.usize(x.len() / 2..x.len());
            (x[at].re, clean[at]) = (wrong, Complex32::ZERO);
        }
        (1000..1010).for_each(|n| loud[n * vlen].re = 1e37);
        for device in &engines()[..2] {
            let [y, expected, y_loud] =
                [&x, &clean, &loud].map(|x| run(device, &block, x, &mut rng));
            let mut kept = (Vec::new(), Vec::new());
            for (index, (y, expected)) in y.iter().zip(&expected).enumerate() {
                let (last, channel) = (newest(index / vlen), index % vlen);
                let mut window =
                    ((last + 1).saturating_sub(length)..=last).map(|n| x[n * vlen + channel]);
                let finite = window.clone().all(Complex32::is_finite);
                assert!(y.is_finite() == finite, "{block:?} on {device:?} at {index}");
                assert!(
                    *y == Complex32::ZERO || !window.all(|x| x == Complex32::ZERO),
                    "{block:?} on {device:?} at {index}"
                );
                kept.extend(finite.then_some((*y, *expected)));
            }
            assert_close(&kept.0, &widen(&kept.1));
            assert!(y_loud.iter().all(|y| y.is_finite()), "{block:?} on {device:?}");
        }
    }
}

/// Loud, faint and silent stretches, from the first sample on. Each is longer than any of the filters.
pub fn loud_and_faint(stretch: usize) -> Vec<Complex32> {
    let levels = [1.0, 0.0, 1.0, 1e-5, 1.0, 1e-20, 30.0, 0.0];
    let sample = |n: usize| Complex32::cis(2.0 * (0.005 * n as f32).sin()) * levels[n / stretch];
    (0..levels.len() * stretch).map(sample).collect()
}

/// Its first taps are under a millionth of its largest.
pub fn tapering(length: usize) -> Vec<f64> {
    windowed_sinc(length, 0.0103, Window::Kaiser(14.0)).unwrap()
}

/// Each output must be near its own true value: within 1e-3 of what the magnitudes of its terms add up to.
#[track_caller]
pub fn assert_each_is_right(
    y: &[Complex32],
    expected: &[Complex64],
    (x, taps, decimation): (&[Complex32], &[f64], usize),
) {
    let magnitudes: Vec<_> = widen(x).iter().map(|x| x.l1_norm()).collect();
    assert_eq!(y.len(), expected.len());
    for (m, (y, expected)) in widen(y).iter().zip(expected).enumerate() {
        let terms = magnitudes[..=m * decimation].iter().rev().zip(taps);
        let bound = 1e-3 * terms.map(|(x, tap)| x * tap.abs()).sum::<f64>();
        assert!((y - expected).norm() <= bound, "output {m} is {y:e}, and not {expected:e}");
    }
}

/// For a filter's taps, decimation, channels and sample type.
pub fn check_faint_outputs(
    device: &Device,
    (taps, down, vlen, kind): (&[f64], usize, usize, &str),
) {
    let mut x = loud_and_faint(taps.len() * 3 / 2 + 100);
    x.iter_mut().filter(|_| kind == "real").for_each(|x| x.im = 0.0);
    let expected = Vec::from_iter(convolve(&widen(&x), taps).into_iter().step_by(down));
    // Other channels are loud throughout.
    let item = |x: &Complex32| [vec![Complex32::ONE; vlen - 1], vec![*x]].concat();
    let all: Vec<_> = x.iter().flat_map(item).collect();
    let [a, b] = [("decimation", down.into()), ("vlen", vlen.into())];
    let filter = block("fir_filter", [("taps", taps.into()), ("type", kind.into()), a, b]);
    let y = run(device, &filter, &all, &mut fastrand::Rng::with_seed(taps.len() as u64));
    let y: Vec<_> = y.into_iter().skip(vlen - 1).step_by(vlen).collect();
    assert_each_is_right(&y, &expected, (&x, taps, down));
}

#[test]
fn a_faint_output_is_its_true_value_and_not_the_rounding_of_its_frame() {
    let mut echo = vec![0.0; 256];
    (echo[20], echo[200]) = (1.0, 1e-7);
    for device in &engines()[..2] {
        check_faint_outputs(device, (&echo, 1, 1, "complex"));
        check_faint_outputs(device, (&tapering(256), 1, 1, "complex"));
        check_faint_outputs(device, (&tapering(700), 3, 1, "real"));
        check_faint_outputs(device, (&tapering(600), 2, 3, "complex"));
        check_faint_outputs(device, (&tapering(5000), 1, 1, "complex"));
    }
}

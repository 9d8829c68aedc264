//! Blocks that merge give what they would alone.

use std::sync::atomic::Ordering;

use clradio::design::{Window, windowed_sinc};
use clradio::{Block, Complex32, Control, Device, Graph, Port, Value};
use clradio_blocks::conformance;
use clradio_runtime::spec::Engines;

use crate::common::{
    Complex64, adopt, application_context, assert_close, block, engines, native, noise,
    private_devices, widen,
};
use crate::drivers::Child;
use crate::method::{assert_each_is_right, loud_and_faint, tapering};

/// Some chains on one input.
pub struct Receivers {
    graph: Graph,
    input: Port,
    outputs: Vec<Port>,
    /// Of each chain's blocks.
    pub controls: Vec<Vec<Control>>,
    pub results: Vec<Vec<Complex32>>,
}

impl Receivers {
    pub fn new(device: &Device, chains: &[Vec<Block>]) -> Self {
        let mut graph = Graph::new(device);
        let input = graph.input(chains[0][0].inputs()[0]).unwrap();
        let (mut outputs, mut controls) = (Vec::new(), vec![Vec::new(); chains.len()]);
        for (chain, controls) in chains.iter().zip(&mut controls) {
            let end = chain.iter().fold(input, |port, block| {
                let node = graph.add(block, &[port]).unwrap();
                controls.push(graph.control(node).unwrap());
                node.output(0)
            });
            outputs.push(graph.output(end).unwrap());
        }
        Self { graph, input, outputs, controls, results: vec![Vec::new(); chains.len()] }
    }

    pub fn run(&mut self, x: &[Complex32]) {
        self.graph.write(self.input, x).unwrap();
        for (output, result) in self.outputs.iter().zip(&mut self.results) {
            self.graph.read(*output, result).unwrap();
        }
    }
}

pub fn low_pass(length: usize, cutoff: f64) -> Vec<f64> {
    windowed_sinc(length, cutoff, Window::Hamming).unwrap()
}

pub fn tuner(taps: &[f64], frequency: f64, decimation: usize) -> Block {
    let tuning = [("center_freq", frequency.into()), ("sample_rate", 1.into())];
    let [a, b] = tuning;
    block(
        "translating_fir_filter",
        [("taps", taps.into()), ("decimation", decimation.into()), a, b],
    )
}

pub fn tuned(x: &[Complex32], taps: &[f64], frequency: f64, decimation: usize) -> Vec<Complex64> {
    let centre = (taps.len() - 1) as f64 / 2.0;
    let turn = |n: usize| Complex64::cis(-std::f64::consts::TAU * frequency * (n as f64 + centre));
    let u: Vec<_> = widen(x).into_iter().enumerate().map(|(n, x)| x * turn(n)).collect();
    let output = |n: usize| u[..=n].iter().rev().zip(taps).map(|(u, h)| u * h).sum();
    (0..u.len()).step_by(decimation).map(output).collect()
}

pub fn frequency(receiver: usize) -> f64 {
    0.0371 * receiver as f64 - 0.49
}

#[test]
fn filters_on_one_stream_are_right_whatever_their_taps_and_cuts() {
    let good = windowed_sinc(801, 0.02, Window::Kaiser(11.0)).unwrap();
    let all = [low_pass(401, 0.02), good, low_pass(150, 0.3), vec![1.0; 7]];
    let x = noise(1, 150_000);
    for decimation in [20, 19] {
        let case = |n: usize| (&all[n % 4][..], frequency(n), decimation + usize::from(n == 9));
        let cases: Vec<_> = (0..16).map(case).collect();
        let chains: Vec<_> = cases.iter().map(|(h, f, d)| vec![tuner(h, *f, *d)]).collect();
        for device in engines() {
            let (mut receivers, mut rest) = (Receivers::new(&device, &chains), &x[..]);
            for length in [40_000, 1, 0, 17, 50_001, 3000, 56_981] {
                receivers.run(rest.split_off(..length).unwrap());
            }
            for (y, (taps, frequency, decimation)) in receivers.results.iter().zip(&cases) {
                assert_close(y, &tuned(&x, taps, *frequency, *decimation));
            }
        }
    }
}

#[test]
fn filters_of_different_decimations_share_a_run_and_keep_their_zeros_nans_and_faint_outputs() {
    let mut x = [noise(1, 100_000), loud_and_faint(6000)].concat();
    x[20_000..22_000].fill(Complex32::ZERO);
    x[60_003].im = f32::NAN;
    let good = windowed_sinc(1501, 0.005, Window::Kaiser(11.0)).unwrap();
    let all = [(tapering(401), 8), (good, 40), (low_pass(900, 0.01), 50), (tapering(1001), 8)];
    let frequency = |n: usize| 0.0005 * (n + 1) as f64;
    let chain = |n: usize| vec![tuner(&all[n % 4].0, frequency(n), all[n % 4].1)];
    let kinds =
        |y: &[Complex64]| Vec::from_iter(y.iter().map(|y| (y.is_finite(), y.norm() == 0.0)));
    // On OpenCL, only several filters of a decimation pay for their bank's launches.
    for (device, count) in engines().iter().zip([4, 24]) {
        let chains = Vec::from_iter((0..count).map(chain));
        let (mut receivers, mut rest) = (Receivers::new(device, &chains), &x[..]);
        for length in [15_003, 1, 17, 44_000, 3000, 20_011] {
            receivers.run(rest.split_off(..length).unwrap());
        }
        let merged = Vec::from_iter(receivers.controls.iter().map(|it| it[0].clone()));
        merged.iter().for_each(|it| it.sibling_status().merged.store(false, Ordering::Relaxed));
        receivers.run(rest);
        assert!(merged.iter().all(|it| it.sibling_status().merged.load(Ordering::Relaxed)));
        for (n, (y, (taps, decimation))) in receivers.results.iter().zip(&all).enumerate() {
            let expected = tuned(&x, taps, frequency(n), *decimation);
            assert_eq!(kinds(&widen(y)), kinds(&expected));
            let finite = |y: &Complex32| if y.is_finite() { *y } else { Complex32::ZERO };
            let [x, y] = [&x, y].map(|all| Vec::from_iter(all.iter().map(finite)));
            let expected = expected.iter().map(|it| if it.is_finite() { *it } else { 0.0.into() });
            let expected = Vec::from_iter(expected);
            assert_close(&y, &expected);
            assert_each_is_right(&y, &expected, (&x, taps, *decimation));
        }
    }
}

fn scanner(count: usize) -> Vec<Vec<Block>> {
    let own_taps = |n: usize| low_pass(101 + n % 3, 0.08 + 0.001 * n as f64);
    let chain = |n: usize| {
        vec![
            tuner(&low_pass(401, 0.01), frequency(n), 40),
            block("fir_filter", [("taps", own_taps(n).into()), ("decimation", 5.into())]),
            block("rotator", [("phase_inc", (0.1 * n as f64).into())]),
            block("one_pole", [("alpha", 0.3.into())]),
        ]
    };
    (0..count).map(chain).collect()
}

#[test]
fn the_launches_do_not_grow_with_the_receivers() {
    // On a slow or busy device, a long launch would be cut into slices.
    Child::default().with("CLRADIO_LAUNCH_MICROSECONDS", 1 << 30).pass("", count_launches);
}

fn count_launches() {
    for device in private_devices() {
        // The shorter batch leaves the later filters less than they keep.
        for samples in [400_000, 20_000] {
            let launches = [8, 24].map(|count| {
                let (mut receivers, x) =
                    (Receivers::new(&device, &scanner(count)), noise(1, samples));
                receivers.run(&x);
                let before = device.statistics().launches;
                receivers.run(&x);
                device.statistics().launches - before
            });
            assert!(launches[0] == launches[1] && launches[0] < 24, "{launches:?}");
        }
    }
}

#[test]
fn a_setter_changes_its_own_receiver_alone_and_as_it_would_with_no_siblings() {
    let (chains, x) = (scanner(8), noise(2, 600_000));
    let changes: [(usize, usize, &str, Value); 5] = [
        (2, 0, "center_freq", 0.123.into()),
        (5, 0, "taps", low_pass(3001, 0.005).into()),
        (6, 0, "taps", low_pass(90, 0.02).into()),
        (3, 1, "taps", low_pass(31, 0.1).into()),
        (2, 0, "center_freq", (-0.4).into()),
    ];
    let run = |device: &Device, first: usize, chains: &[Vec<Block>]| {
        let mut receivers = Receivers::new(device, chains);
        for (piece, change) in x.chunks(100_000).zip(changes.iter().map(Some).chain([None])) {
            receivers.run(piece);
            if let Some((receiver, stage, name, value)) = change
                && let Some(controls) = receivers.controls.get(receiver.wrapping_sub(first))
            {
                controls[*stage].set(name, value.clone()).unwrap();
            }
        }
        receivers.results
    };
    for device in engines() {
        for (n, y) in run(&device, 0, &chains).iter().enumerate() {
            assert_close(y, &widen(&run(&device, n, &chains[n..=n])[0]));
        }
    }
}

#[test]
fn setters_on_all_siblings_leave_no_program_for_the_stream_to_build() {
    let device = adopt(&application_context());
    let programs = || device.statistics().programs_built + device.statistics().programs_loaded;
    let (mut receivers, x) = (Receivers::new(&device, &scanner(6)), noise(1, 20_000));
    receivers.run(&x);
    for controls in &receivers.controls {
        controls[0].set("center_freq", 0.2).unwrap();
        controls[1].set("taps", low_pass(900, 0.1)).unwrap();
    }
    let built = programs();
    receivers.run(&x);
    assert_eq!(programs(), built);
}

#[test]
fn zeros_and_a_nan_reach_as_far_as_each_siblings_own_taps() {
    let (lengths, mut x) = ([401, 100, 401, 250, 100, 401], noise(1, 100_000));
    x[20_000..20_700].fill(Complex32::ZERO);
    x[60_003].im = f32::NAN;
    let chain = |(n, length)| vec![tuner(&vec![0.1; length], frequency(n), 10)];
    let chains: Vec<_> = lengths.into_iter().enumerate().map(chain).collect();
    for device in engines() {
        let mut receivers = Receivers::new(&device, &chains);
        receivers.run(&x);
        for (y, length) in receivers.results.iter().zip(lengths) {
            let newest = |test: fn(Complex32) -> bool| {
                Vec::from_iter((0..y.len()).filter(|m| test(y[*m])).map(|m| 10 * m))
            };
            let tenths =
                |from: usize, to| Vec::from_iter((from.next_multiple_of(10)..to).step_by(10));
            assert_eq!(newest(|y| y == Complex32::ZERO), tenths(20_000 + length - 1, 20_700));
            assert_eq!(newest(|y| !y.is_finite()), tenths(60_003, 60_003 + length));
        }
    }
}

#[test]
fn faint_outputs_are_right_alone_and_in_a_bank() {
    let (x, all) = (loud_and_faint(12_000), [tapering(401), tapering(250)]);
    for count in [1, 6] {
        // The signal lies in each one's pass band.
        let cases: Vec<_> = (0..count).map(|n| (&all[n % 2], 0.001 * (n + 1) as f64)).collect();
        let decimation = if count > 1 { 10 } else { 2 };
        let chains: Vec<_> = cases.iter().map(|(h, f)| vec![tuner(h, *f, decimation)]).collect();
        for device in &engines()[..2] {
            let mut receivers = Receivers::new(device, &chains);
            x.chunks(50_001).for_each(|piece| receivers.run(piece));
            for (y, (taps, frequency)) in receivers.results.iter().zip(&cases) {
                let expected = tuned(&x, taps, *frequency, decimation);
                assert_each_is_right(y, &expected, (&x, taps, decimation));
            }
        }
    }
}

#[test]
fn every_block_is_right_among_siblings_and_shares_its_launches() {
    let device = adopt(&application_context());
    let check =
        |spec| conformance::check_siblings(&conformance::example(spec, 3).ok()?, &device).err();
    let failures: Vec<_> = crate::common::sample(crate::common::chosen_blocks(), 0, 2)
        .into_iter()
        .filter_map(check)
        .map(|e| e.to_string())
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn loops_in_lanes_on_the_native_engine_give_the_bits_and_tags_that_they_do_alone() {
    let loops = crate::common::chosen_blocks().into_iter();
    for spec in loops.filter(|spec| spec.engines() == Engines::Loop) {
        for seed in 0..6 {
            let mut settings = (spec.example)(&mut fastrand::Rng::with_seed(seed));
            settings.retain(|(name, _)| *name != "vlen");
            let all = settings.into_iter();
            let builder =
                all.fold(Block::builder(spec.name), |it, (name, value)| it.set(name, value));
            // The stock constructors' steps have further branches.
            let like_stock = builder.clone().set("like_gnuradio", seed % 2 == 1).build();
            let block = like_stock.or_else(|_| builder.build()).unwrap();
            conformance::check_lanes(&block, &native()).unwrap();
        }
    }
}

#[test]
fn loops_on_the_cpu_share_their_transfers() {
    let commands = [8, 24].map(|count| {
        let (device, mut chains) = (adopt(&application_context()), scanner(count));
        chains.iter_mut().for_each(|chain| chain.insert(2, block("agc", [])));
        let (mut receivers, x) = (Receivers::new(&device, &chains), noise(1, 100_000));
        receivers.run(&x);
        let before = device.statistics().launches;
        receivers.run(&x);
        let mut alone = Receivers::new(&native(), &chains[count - 1..]);
        alone.run(&x.repeat(2));
        assert_close(&receivers.results[count - 1], &widen(&alone.results[0]));
        device.statistics().launches - before
    });
    // The blocks behind the loops merge only if their input has come in one upload.
    assert!(commands[1] < commands[0] + 8, "{commands:?}");
}

#[test]
fn a_discrete_card_keeps_32_loops_unless_a_loop_of_the_graph_filters() {
    Child::imitating("geforce").pass("", || {
        for (count, with_fll, stay) in [(31, false, false), (32, false, true), (32, true, false)] {
            let mut chains = vec![vec![block("agc", [])]; count];
            let fll =
                [("samples_per_symbol", 4.0), ("rolloff", 0.3), ("length", 9.0), ("loop_bw", 0.01)];
            chains.extend(
                with_fll.then(|| vec![block("band_edge_fll", fll.map(|(k, v)| (k, v.into())))]),
            );
            let mut receivers = Receivers::new(&crate::common::opencl(), &chains);
            let (mut alone, x) = (Receivers::new(&native(), &chains[..1]), noise(1, 2000));
            receivers.run(&x);
            alone.run(&x);
            assert_close(&receivers.results[count - 1], &widen(&alone.results[0]));
            let on_host = receivers.controls[0][0].sibling_status().on_host.load(Ordering::Relaxed);
            assert_eq!(on_host, !stay, "{count} loops, with an FLL: {with_fll}");
        }
    });
}

#[test]
fn many_siblings_keep_within_a_small_budget() {
    let (device, x) = (adopt(&application_context()), noise(1, 70_000));
    device.set_memory_budget(16 << 20);
    let chain = |n| {
        let sum = block("integrate", [("decimation", 1000.into())]);
        vec![tuner(&low_pass(9, 0.1), frequency(n), 1), sum]
    };
    let mut receivers = Receivers::new(&device, &Vec::from_iter((0..100).map(chain)));
    receivers.run(&x);
    let expected = tuned(&x, &low_pass(9, 0.1), frequency(99), 1);
    let sums: Vec<Complex64> = expected.chunks(1000).map(|group| group.iter().sum()).collect();
    assert_close(&receivers.results[99], &sums);
}

#[test]
fn filters_whose_bank_would_not_fit_run_alone() {
    let (device, x) = (adopt(&application_context()), noise(1, 50_000));
    device.set_memory_budget(16 << 20);
    let chains = Vec::from_iter((0..5).map(|n| vec![tuner(&[0.5; 201], frequency(n), 1_000_003)]));
    let mut receivers = Receivers::new(&device, &chains);
    receivers.run(&x);
    assert_close(&receivers.results[4], &tuned(&x, &[0.5; 201], frequency(4), 1_000_003));
}

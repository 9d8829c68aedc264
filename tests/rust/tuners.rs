//! The tuner bank, beyond what every block promises.

use bytemuck::{cast_slice, pod_collect_to_vec};
use clradio::design::{Window, windowed_sinc};
use clradio::{Block, Complex32, Graph, Item, Value};
use clradio_blocks::conformance::check_block;
use clradio_runtime::{Input, Output, Pipeline};

use crate::common::{
    Chain, adopt, application_context, assert_close, block, engines, native, noise, opencl, widen,
};

fn bank(taps: Value, frequencies: &[f64], decimation: usize) -> Block {
    let (rate, decimation) = (("sample_rate", 1.into()), ("decimation", decimation.into()));
    block("tuner_bank", [("taps", taps), ("frequencies", frequencies.into()), rate, decimation])
}

fn column(y: &[Complex32], receiver: usize, count: usize) -> Vec<Complex32> {
    y.iter().copied().skip(receiver).step_by(count).collect()
}

#[test]
fn each_kind_of_plan() {
    let kaiser =
        |length, cutoff| windowed_sinc(length, cutoff, Window::Kaiser(11.0)).unwrap().into();
    // One fold, two, all and very many; a transform of one point, of several stages, and Bluestein's.
    let cases: [(Value, usize); 7] = [
        (kaiser(2001, 0.008), 50),
        (kaiser(801, 0.012), 50),
        (vec![1.0; 33].into(), 8),
        ([1, -2, 3].into(), 20_000),
        ([1, 2].into(), 140_000),
        (kaiser(3001, 0.1), 1),
        (kaiser(1001, 0.002), 101),
    ];
    for (device, every) in engines().iter().zip([1, 2]) {
        for (taps, decimation) in crate::common::sample(cases.clone(), 0, every) {
            check_block(&bank(taps, &[0.0, 0.5, -0.31415], decimation), device, 1).unwrap();
        }
    }
}

#[test]
fn a_large_output_is_the_same_wherever_its_memory_starts() -> clradio::Result<()> {
    let frequencies: Vec<_> = (0..136).map(|k| f64::from(k) / 137.0 - 0.5).collect();
    let taps = windowed_sinc(41, 0.1, Window::Hamming)?;
    let (block, x) = (bank(taps.into(), &frequencies, 2), noise(1, 6000));
    let exact = widen(&Chain::new(&opencl(), std::slice::from_ref(&block)).run::<_, Complex32>(&x));
    for start in [0, 1, 4, 8, 40] {
        let mut graph = Graph::new(&native());
        let input = graph.input(Item::COMPLEX)?;
        let output = graph.add(&block, &[input])?.output(0);
        let mut pipeline = Pipeline::new(graph, &[input], &[output])?;
        let bytes = pipeline.plan(&[size_of_val(&x[..])], 0)?[0];
        let mut memory = vec![7_u8; bytes + 128];
        let start = start + memory.as_ptr().align_offset(64);
        let (input, output) = (cast_slice(&x), &mut memory[start..][..bytes]);
        pipeline.run(
            vec![Input::Host(input, None)],
            0,
            vec![Output::Host(output, None)],
            &mut || true,
        )?;
        assert_close::<Complex32>(&pod_collect_to_vec(&memory[start..][..bytes]), &exact);
        assert!(memory[..start].iter().chain(&memory[start + bytes..]).all(|byte| *byte == 7));
    }
    Ok(())
}

#[test]
fn the_most_receivers() {
    let frequencies: Vec<_> = (0..65_536).map(|k| f64::from(k) / 65_537.0 - 0.5).collect();
    let (taps, x) = (windowed_sinc(41, 0.1, Window::Hamming).unwrap(), noise(1, 300));
    for device in &engines()[..2] {
        let y = Chain::new(device, &[bank(taps[..].into(), &frequencies, 4)]).run(&x);
        for k in [0, 12_345, 65_535] {
            let few = Chain::new(device, &[bank(taps[..].into(), &frequencies[k..=k], 4)])
                .run::<_, Complex32>(&x);
            assert_close(&column(&y, k, 65_536), &widen(&few));
        }
    }
}

#[test]
fn one_receiver_retunes_as_a_translating_filter_does_and_the_others_go_on() {
    let (taps, x) = (windowed_sinc(401, 0.02, Window::Hamming).unwrap(), noise(1, 30_000));
    let frequencies = [0.1, -0.2, 0.3];
    for device in [engines()[0].clone(), adopt(&application_context())] {
        let run = |block: Block, name: Option<&str>| {
            let (mut chain, mut y) = (Chain::new(&device, &[block]), Vec::<Complex32>::new());
            for (piece, frequency) in x.chunks(10_001).zip([0.0123, -0.45, 0.0]) {
                y.extend(chain.run::<_, Complex32>(piece));
                name.into_iter().for_each(|name| chain.controls[0].set(name, frequency).unwrap());
            }
            y
        };
        let y = run(bank(taps[..].into(), &frequencies, 10), Some("frequencies[1]"));
        for (k, frequency) in frequencies.into_iter().enumerate() {
            let alone = Block::builder("translating_fir_filter").set("taps", &taps[..]);
            let alone =
                alone.set("center_freq", frequency).set("sample_rate", 1).set("decimation", 10);
            let expected = run(alone.build().unwrap(), (k == 1).then_some("center_freq"));
            assert_close(&column(&y, k, 3), &widen(&expected));
        }
    }
}

#[test]
fn a_wrong_receiver_is_refused_and_changes_nothing() {
    let chain = Chain::new(&engines()[0], &[bank([1].into(), &[0.1, 0.2], 2)]);
    for (name, value, message) in [
        ("frequencies[2]", 0.into(), "frequencies[2] is not among the 2"),
        ("frequencies[-1]", 0.into(), "is not among the 2"),
        ("frequencies[0]", f64::NAN.into(), "NaN at index 0"),
        ("frequencies[0]", Value::from([1, 2]), "must be a number"),
        ("decimation[0]", 1.into(), "is in no list"),
        ("frequencies", [0].into(), "would change a port"),
    ] {
        let error = chain.controls[0].set(name, value).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    assert_eq!(chain.controls[0].get("frequencies").unwrap(), [0.1, 0.2].into());
}

#[test]
fn the_designed_filter_has_its_bandwidth() {
    let offsets = [0.0, 0.385, 0.5, 0.615, 0.7, 3.0];
    let bank = Block::builder("tuner_bank").set("sample_rate", 1e6).set("decimation", 20);
    let bank = bank.set("bandwidth", 1e4).set("frequencies", offsets.map(|x| 1e4 * x));
    let y = Chain::new(&engines()[0], &[bank.build().unwrap()]).run(&vec![Complex32::ONE; 20_000]);
    let decibels: Vec<_> =
        y[y.len() - 6..].iter().map(|y: &Complex32| 20.0 * y.norm().log10()).collect();
    assert!(decibels[..2].iter().all(|level| level.abs() < 0.01), "{decibels:?}");
    assert!((decibels[2] + 6.02).abs() < 0.05, "{decibels:?}");
    assert!(decibels[3..].iter().all(|level| *level < -105.0), "{decibels:?}");
}

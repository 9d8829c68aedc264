//! Blocks joined together.

use clradio::{Block, Complex32, ErrorKind, Graph, Item, SampleType};

use crate::common::{
    Chain, Complex64, assert_close, block, convolve, engines, native, noise, opencl,
    private_devices, widen,
};

#[test]
fn element_wise_blocks_fuse_into_one_launch() {
    for device in private_devices() {
        let blocks = [
            block("multiply_const", [("k", Complex32::new(0.5, 2.0).into())]),
            block("add_const", [("k", 3.into())]),
            block("conjugate", []),
            block("magnitude_squared", []),
            block("log10", [("n", 10.into())]),
        ];
        let (x, before) = (noise(1, 10_000), device.statistics());
        let y: Vec<f32> = Chain::new(&device, &blocks).run(&x);
        let level = |x: &Complex64| 10.0 * (x * Complex64::new(0.5, 2.0) + 3.0).norm_sqr().log10();
        assert_close(&y, &widen(&x).iter().map(|x| level(x).into()).collect::<Vec<_>>());
        let after = device.statistics();
        assert_eq!(after.launches - before.launches, 1);
        assert_eq!((after.uploaded_bytes, after.downloaded_bytes), (80_000, 40_000));
    }
}

#[test]
fn a_very_long_run_of_element_wise_blocks() {
    for device in engines() {
        let blocks = vec![block("add_const", [("k", 1.into())]); 300];
        let y: Vec<Complex32> = Chain::new(&device, &blocks).run(&[Complex32::I; 100]);
        assert_eq!(y, [Complex32::new(300.0, 1.0); 100]);
    }
}

#[test]
fn branches_part_and_join() {
    let taps = [0.5, -0.25, 0.125];
    for device in engines() {
        let mut graph = Graph::new(&device);
        let input = graph.input(Item::COMPLEX).unwrap();
        let mut add = |block: Block, ports: &[_]| graph.add(&block, ports).unwrap().output(0);
        let doubled = add(block("multiply_const", [("k", 2.into())]), &[input]);
        let filtered = add(block("fir_filter", [("taps", taps.into())]), &[doubled]);
        let joined = add(block("subtract", [("inputs", 3.into())]), &[filtered, doubled, input]);
        let outputs = [doubled, joined].map(|port| graph.output(port).unwrap());

        let x = noise(2, 30_000);
        x.chunks(777).for_each(|piece| graph.write(input, piece).unwrap());
        let twice: Vec<_> = widen(&x).iter().map(|x| 2.0 * x).collect();
        let rest = convolve(&twice, &taps).into_iter().zip(&twice).map(|(y, x)| y - 1.5 * x);
        for (port, expected) in outputs.into_iter().zip([twice.clone(), rest.collect()]) {
            let mut y = Vec::<Complex32>::new();
            graph.read(port, &mut y).unwrap();
            assert_close(&y, &expected);
        }
    }
}

#[test]
fn blocks_on_different_devices_connect() {
    let [first, second] = private_devices();
    let mut graph = Graph::new(&opencl());
    let input = graph.input(Item::COMPLEX).unwrap();
    let delay = block("fir_filter", [("taps", [0.0, 1.0].into())]);
    let last = [&first, &native(), &second]
        .into_iter()
        .fold(input, |port, device| graph.add_on(device, &delay, &[port]).unwrap().output(0));
    graph.output(last).unwrap();
    let (x, mut y) = (noise(3, 5000), Vec::<Complex32>::new());
    graph.write(input, &x).unwrap();
    graph.read(last, &mut y).unwrap();
    assert_close(&y, &convolve(&widen(&x), &[0.0, 0.0, 0.0, 1.0]));
    assert_eq!(second.statistics().uploaded_bytes, 40_000);
}

#[test]
fn vectors_are_regrouped_without_a_launch() {
    let [device, _] = private_devices();
    let blocks = [
        block("stream_to_vector", [("length", 147.into())]),
        block("vector_to_stream", [("length", 49.into()), ("output_vlen", 3.into())]),
    ];
    let (x, before) = (noise(4, 1000), device.statistics().launches);
    assert_eq!(Chain::new(&device, &blocks).run::<_, Complex32>(&x), x[..882]);
    assert_eq!(device.statistics().launches, before);
}

#[test]
fn longer_taps_meet_the_samples_that_came_before() {
    let (x, taps) = (noise(5, 6000), [0.01; 700]);
    for device in engines() {
        let mut chain = Chain::new(&device, &[block("fir_filter", [("taps", [1.0].into())])]);
        chain.run::<_, Complex32>(&x[..3000]);
        chain.controls[0].set("taps", taps).unwrap();
        assert_close(&chain.run::<_, Complex32>(&x[3000..]), &convolve(&widen(&x), &taps)[3000..]);
    }
}

#[test]
fn a_mistake_is_named_and_changes_nothing() {
    fn refused<T: std::fmt::Debug>(outcome: clradio::Result<T>, words: &str) {
        let error = outcome.unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(words), "{error}");
    }
    refused(Block::builder("fir_filtre").build(), "the nearest is \"fir_filter\"");
    refused(Block::builder("fft").set("sise", 8).build(), "the nearest is \"size\"");
    refused(
        Block::builder("fft").set("size", 0).build(),
        "fft: size must be a whole number from 1",
    );

    let mut graph = Graph::new(&native());
    let input = graph.input(Item::COMPLEX).unwrap();
    refused(graph.input(Item::new(SampleType::Real, 0)), "an item must have 1 to");
    refused(graph.add(&block("log10", []), &[input]), "takes real samples, not complex");
    refused(graph.add(&block("add", []), &[input]), "takes 2 input(s), not 1");
    refused(Graph::new(&native()).output(input), "another graph");
    let node = graph.add(&block("multiply_const", [("k", 2.into())]), &[input]).unwrap();
    refused(graph.output(node.output(1)), "no output 1");
    let (output, control) = (graph.output(node.output(0)).unwrap(), graph.control(node).unwrap());
    refused(control.set("vlen", 2), "cannot change");
    refused(control.set("k", [1.0, 2.0]), "would change a port");
    refused(graph.write(input, &[1.0_f32]), "carries complex samples");
    refused(graph.write(output, &[Complex32::ONE]), "only an input");

    let mut y = Vec::<Complex32>::new();
    graph.write(input, &[Complex32::I]).unwrap();
    refused(graph.input(Item::REAL), "once it has been written to");
    graph.read(output, &mut y).unwrap();
    assert_eq!(y, [Complex32::new(0.0, 2.0)]);
}

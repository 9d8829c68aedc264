//! No parameter makes a launch so long that a driver would reset the device.

use clradio::{Block, Complex32, Device, Graph};

use super::Child;
use crate::common::{assert_close, block, native, noise, opencl, sample, widen};
use crate::forms::taps;

/// Blocks that give each work item or group the most to do, with the items for each input.
fn heavy() -> Vec<(Block, usize)> {
    let envelope = |length: usize, lag: usize| {
        block("envelope_correlator", [("length", length.into()), ("max_lag", lag.into())])
    };
    let deep = taps(1 << 20);
    let slow = "kernel void run(global float2 *x, global float2 *y) {
        float2 v = x[get_global_id(0)];
        for (int i = 0; i < 20000; i++) v = 0.999f * v + 0.001f;
        y[get_global_id(0)] = v;
    }";
    let visibilities = [
        ("antennas", 256.into()),
        ("channels", 32.into()),
        ("integration", 1024.into()),
        ("vector_input", true.into()),
    ];
    vec![
        (envelope(8192, 4096), 20 * 8192),
        (envelope(1 << 22, 128), 1 << 22),
        (block("fir_filter", [("taps", taps(8192)), ("vlen", 2.into())]), 1 << 19),
        (block("fir_filter", [("taps", deep.clone())]), 1 << 20),
        (block("resampler", [("taps", deep.clone()), ("interpolation", 2.into())]), 2048),
        (
            block(
                "arbitrary_resampler",
                [("taps", deep.clone()), ("rate", 1.1.into()), ("phases", 1.into())],
            ),
            1024,
        ),
        (block("channelizer", [("taps", deep), ("channels", 2.into())]), 4096),
        (block("correlator", [("size", (1 << 22).into())]), 1 << 22),
        (block("x_engine", visibilities), 1024),
        (block("integrate", [("decimation", (1 << 24).into())]), 1 << 24),
        (block("agc", [("vlen", 8.into())]), 1 << 20),
        (block("feedforward_agc", [("length", 16_384.into())]), 1 << 17),
        (block("synthesizer", [("taps", taps(1 << 20)), ("channels", 2.into())]), 1024),
        (block("custom_kernel", [("source", slow.into())]), 1 << 17),
    ]
}

/// The first output's floats, from noise on every input.
fn run(block: &Block, items: usize, device: &Device) -> Vec<f32> {
    let mut graph = Graph::new(device);
    let inputs: Vec<_> = block.inputs().iter().map(|item| graph.input(*item).unwrap()).collect();
    let output = graph.add(block, &inputs).unwrap().output(0);
    graph.output(output).unwrap();
    for (seed, (input, item)) in inputs.iter().zip(block.inputs()).enumerate() {
        graph.write(*input, &noise(seed as u64, items * item.vlen)).unwrap();
    }
    if block.outputs()[0].sample_type == clradio::SampleType::Real {
        let mut y = Vec::new();
        return graph.read(output, &mut y).map(|()| y).unwrap();
    }
    let mut y = Vec::<Complex32>::new();
    graph.read(output, &mut y).unwrap();
    bytemuck::cast_slice(&y).into()
}

#[test]
fn the_heaviest_blocks_keep_their_launches_short_and_their_results() {
    // Windows allows two seconds. The aim is 50 ms.
    let text = Child::strict().with("STRICT_WATCHDOG", 1500).pass("", || {
        for (block, items) in sample(heavy(), 1, 3) {
            eprintln!("{}", block.kind());
            let y = run(&block, items, &opencl());
            assert!(!y.is_empty());
            if block.kind() != "custom_kernel" {
                assert_close(&y, &widen(&run(&block, items, &native())));
            }
        }
    });
    text.inspect(|text| println!("{text}"));
}

//! A setter builds what it needs on its own thread, and leaves nothing to the stream's.

use clradio::{Block, Device, Value};

use crate::common::{Chain, adopt, application_context, block};

fn programs(device: &Device) -> u64 {
    device.statistics().programs_built + device.statistics().programs_loaded
}

fn weights(length: usize) -> Value {
    vec![0.5; length].into()
}

#[test]
fn the_run_after_a_setter_needs_no_new_program() {
    let sizes = |lengths: &[usize]| lengths.iter().copied().map(weights).collect::<Vec<_>>();
    let counts = |counts: &[usize]| counts.iter().map(|count| (*count).into()).collect::<Vec<_>>();
    let filter = |vlen: usize| block("fir_filter", [("taps", weights(3)), ("vlen", vlen.into())]);
    let mean = block("moving_average", [("length", 2.into()), ("scale", 1.into())]);
    let tuned = [("taps", weights(3)), ("center_freq", 0.into()), ("sample_rate", 1.into())];
    let cases: Vec<(Block, &str, Vec<Value>)> = vec![
        (block("fft", [("size", 64.into())]), "window", sizes(&[64, 0])),
        (block("power_spectrum", [("size", 32.into())]), "window", sizes(&[32])),
        (filter(1), "taps", sizes(&[60, 500])),
        (filter(2), "taps", sizes(&[60])),
        (block("translating_fir_filter", tuned), "center_freq", vec![0.1.into()]),
        (block("resampler", [("interpolation", 2.into())]), "taps", sizes(&[9])),
        (block("arbitrary_resampler", [("rate", 1.into())]), "rate", vec![0.7.into()]),
        (block("channelizer", [("channels", 4.into())]), "taps", sizes(&[9])),
        (block("channelizer", [("channels", 2.into())]), "channel_map", vec![[1, 0].into()]),
        (mean, "length", counts(&[5, 1000])),
        (block("keep_one_in_n", [("n", 1.into())]), "n", counts(&[2, 1])),
        (block("delay", [("delay", 0.into())]), "delay", counts(&[7, 3])),
        (block("to_complex", [("type", "cs16".into())]), "swap", vec![true.into()]),
    ];
    for (subject, param, values) in cases {
        // No other case's programs may help, and its neighbours fuse with it where they can.
        let device = adopt(&application_context());
        let neighbour = |kind, item| Block::builder(kind).fed_with(item).set("k", 2).build().ok();
        let before = neighbour("multiply_const", subject.inputs()[0]);
        let (place, after) = (before.iter().len(), neighbour("add_const", subject.outputs()[0]));
        let blocks: Vec<_> = [before, Some(subject), after].into_iter().flatten().collect();
        let (mut chain, bytes) = (Chain::new(&device, &blocks), vec![0_u8; 1 << 15]);
        chain.run::<u8, u8>(&bytes);
        for value in values {
            chain.controls[place].set(param, value).unwrap();
            let built = programs(&device);
            assert!(!chain.run::<u8, u8>(&bytes).is_empty());
            assert_eq!(programs(&device), built, "{param} of {}", blocks[place].kind());
        }
    }
}

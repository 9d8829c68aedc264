//! Blocks that between them reach each form of the kernels that have several.

use clradio::{Block, Value};

use crate::common::block;

pub fn taps(length: usize) -> Value {
    (1..=length).map(|k| ((k * k) as f64).sin()).collect::<Vec<_>>().into()
}

pub fn fir(length: usize, decimation: usize) -> Block {
    block("fir_filter", [("taps", taps(length)), ("decimation", decimation.into())])
}

pub fn fft(size: usize) -> Block {
    block("fft", [("size", size.into()), ("shift", true.into())])
}

pub fn of_every_kernel() -> Vec<Block> {
    let resampler = |up: usize, down: usize, length| {
        block(
            "resampler",
            [("interpolation", up.into()), ("decimation", down.into()), ("taps", taps(length))],
        )
    };
    let channelizer = |channels: usize, length| {
        block("channelizer", [("channels", channels.into()), ("taps", taps(length))])
    };
    let tuning = [("center_freq", 0.1.into()), ("sample_rate", 1.into())];
    let translating =
        [("taps", taps(257)), ("decimation", 8.into()), tuning[0].clone(), tuning[1].clone()];
    let others = [
        block("translating_fir_filter", translating),
        resampler(147, 160, 4704),
        resampler(2, 1, 31),
        resampler(4, 10, 510),
        channelizer(64, 1024),
        channelizer(6, 20),
        channelizer(3, 3300),
        resampler(2, 300, 9000),
        block("fir_filter", [("taps", taps(400)), ("decimation", 2.into()), ("vlen", 3.into())]),
        block("envelope_correlator", [("length", 17_000.into()), ("max_lag", 2.into())]),
        block("power_spectrum", [("size", 1024.into()), ("averages", 8.into())]),
        block(
            "x_engine",
            [
                ("antennas", 20.into()),
                ("polarizations", 2.into()),
                ("channels", 4.into()),
                ("integration", 20.into()),
            ],
        ),
    ];
    let filters =
        [(31, 1), (256, 1), (4097, 1), (2000, 500)].map(|(length, down)| fir(length, down));
    [&[13, 1000, 1001, 1009, 4096, 8192, 1 << 14, 1 << 15].map(fft)[..], &filters, &others].concat()
}

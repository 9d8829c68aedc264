//! What the benchmark runs. docs/performance.md describes each.

use anyhow::{Context, Result};
use clradio_blocks::suggest;

use crate::design::{Window, windowed_sinc};
use crate::{Block, BlockBuilder, Complex32, Item, SampleType};

/// Those that run when none is named.
pub(super) const USUAL: [&str; 8] =
    ["multiply", "math", "spectrum", "fm", "fir256", "fir4097", "resampler", "channelizer"];
const OTHERS: [&str; 3] = ["spectrum_cs8", "x_engine", "fft4096"];

/// A workload's blocks, in a row. `fft` takes any size after its name.
pub(super) fn blocks(name: &str) -> Result<Vec<Block>> {
    let (block, taps) =
        (Block::builder, |length, cutoff| windowed_sinc(length, cutoff, Window::Hamming));
    let multiply = block("multiply_const").set("k", Complex32::new(0.6, 0.8));
    let decibels = block("log10").set("n", 10);
    let spectrum = [
        block("stream_to_vector").set("length", 4096),
        block("fft")
            .set("size", 4096)
            .set("window", Window::BlackmanHarris.weights(4096)?)
            .set("shift", true),
        block("magnitude_squared"),
        block("integrate").set("decimation", 64),
        decibels.clone(),
    ];
    let builders = match name {
        "multiply" => vec![multiply],
        "math" => vec![
            multiply,
            block("add_const").set("k", 0.1),
            block("conjugate"),
            block("magnitude_squared"),
            decibels,
        ],
        "spectrum" => spectrum.into(),
        "spectrum_cs8" => {
            return in_a_row(
                Item::new(SampleType::Cs8, 1),
                [&[block("to_complex")], &spectrum[..]].concat(),
            );
        }
        "fm" => vec![
            block("translating_fir_filter")
                .set("taps", taps(257, 0.05)?)
                .set("decimation", 8)
                .set("center_freq", 0.1)
                .set("sample_rate", 1),
            block("quadrature_demod"),
            block("fir_filter").set("taps", taps(127, 0.08)?).set("decimation", 5),
        ],
        "fir256" => vec![block("fir_filter").set("taps", taps(256, 0.1)?)],
        "fir4097" => vec![block("fir_filter").set("taps", taps(4097, 0.1)?)],
        "resampler" => vec![
            block("resampler")
                .set("interpolation", 147)
                .set("decimation", 160)
                .set("taps", taps(4704, 0.003)?),
        ],
        "channelizer" => {
            vec![block("channelizer").set("channels", 64).set("taps", taps(1024, 0.5 / 64.0)?)]
        }
        "x_engine" => {
            let engine =
                block("x_engine").set("antennas", 64).set("polarizations", 2).set("channels", 256);
            vec![engine.set("integration", 1024).set("vector_input", true)]
        }
        _ => {
            let size = name.strip_prefix("fft").and_then(|size| size.parse::<usize>().ok());
            let missing = || {
                format!(
                    "there is no workload {name:?}{}",
                    suggest(name, USUAL.into_iter().chain(OTHERS))
                )
            };
            vec![block("fft").set("size", size.with_context(missing)?)]
        }
    };
    in_a_row(Item::COMPLEX, builders)
}

fn in_a_row(mut item: Item, builders: Vec<BlockBuilder>) -> Result<Vec<Block>> {
    let build = |builder: BlockBuilder| {
        builder.fed_with(item).build().inspect(|block| item = block.outputs()[0])
    };
    Ok(builders.into_iter().map(build).collect::<Result<_, _>>()?)
}

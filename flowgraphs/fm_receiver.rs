//! An FM station and its receiver as two FutureSDR blocks, with the samples staying on the device.

use clradio::design::{Window, low_pass};
use clradio::futuresdr::{GraphBlock, Reader, Writer};
use clradio::{Block, Complex32, Device};
use futuresdr::blocks::{Head, VectorSink};
use futuresdr::prelude::*;
use futuresdr::runtime::buffer::DefaultCpuWriter;

const RATE: f64 = 1.92e6;
const STATION: f64 = 400e3;
/// Radians per sample at the full deviation of 75 kHz.
const SWING: f64 = std::f64::consts::TAU * 75e3 / RATE;

fn main() -> Result<()> {
    futuresdr::runtime::config::set("ctrlport_enable", false);
    futuresdr::runtime::config::set("log_level", "warn");
    let device = Device::open("auto")?;
    let station = [
        Block::builder("signal_source")
            .set("type", "real")
            .set("frequency", 1000)
            .set("sample_rate", RATE)
            .build()?,
        Block::builder("frequency_modulator").set("sensitivity", SWING).build()?,
        Block::builder("rotator")
            .set("phase_inc", std::f64::consts::TAU * STATION / RATE)
            .build()?,
    ];
    let tuner = Block::builder("translating_fir_filter")
        .set("center_freq", STATION)
        .set("sample_rate", RATE);
    let audio = Block::builder("fir_filter").set("type", "real").set("decimation", 5);
    let receiver = [
        tuner
            .set("taps", low_pass(1.0, RATE, 100e3, 20e3, Window::Hamming)?)
            .set("decimation", 8)
            .build()?,
        Block::builder("quadrature_demod").set("gain", 1.0 / (8.0 * SWING)).build()?,
        audio.set("taps", low_pass(1.0, RATE / 8.0, 16e3, 4e3, Window::Hamming)?).build()?,
    ];

    let station = GraphBlock::<Reader<f32>, Writer<Complex32>>::chain(&device, &station)?;
    let receiver =
        GraphBlock::<Reader<Complex32>, DefaultCpuWriter<f32>>::chain(&device, &receiver)?;
    let (second, sink) = (Head::<f32>::new(48_000), VectorSink::<f32>::new(48_000));
    let mut flowgraph = Flowgraph::new();
    connect!(flowgraph, station > receiver > second > sink);
    let flowgraph = Runtime::new().run(flowgraph)?;

    let peak = flowgraph.block(&sink)?.items()[1000..].iter().fold(0.0, |peak, x| x.max(peak));
    println!("{}: one second of audio, with a peak of {peak:.2}", device.name());
    Ok(())
}

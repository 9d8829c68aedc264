//! A power spectrum between stock FutureSDR blocks, which write and read the pool's memory.

use clradio::futuresdr::{GraphBlock, Reader, Writer};
use clradio::{Block, Complex32, Device};
use futuresdr::blocks::{VectorSink, VectorSource};
use futuresdr::prelude::*;

const BINS: usize = 65_536;

fn main() -> Result<()> {
    futuresdr::runtime::config::set("ctrlport_enable", false);
    futuresdr::runtime::config::set("log_level", "warn");
    let device = Device::open("auto")?;
    let tone = (0..16 * BINS).map(|n| Complex32::cis(std::f32::consts::TAU * (n % 8) as f32 / 8.0));
    let spectrum =
        Block::builder("power_spectrum").set("size", BINS).set("averages", 16).build()?;

    let source = VectorSource::<Complex32, Writer<Complex32>>::new(tone.collect());
    let spectrum = GraphBlock::<Reader<Complex32>, Writer<f32>>::chain(&device, &[spectrum])?;
    let sink = VectorSink::<f32, Reader<f32>>::new(BINS);
    let mut flowgraph = Flowgraph::new();
    connect!(flowgraph, source > spectrum > sink);
    let flowgraph = Runtime::new().run(flowgraph)?;

    let sink = flowgraph.block(&sink)?;
    if let Some((bin, level)) = sink.items().iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1)) {
        let cycles = bin as f64 / BINS as f64 - 0.5;
        println!(
            "{}: the peak is at {cycles} cycles per sample, with {level:.1} dB",
            device.name()
        );
    }
    Ok(())
}

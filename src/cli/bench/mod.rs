//! `clradio bench`

mod measure;
mod workloads;

use std::io::{self, Write};

use anyhow::{Context, Result, anyhow, ensure};
use clradio_blocks::conformance::{TOLERANCE, check_block};
use serde::Serialize;
use serde_json::json;

use measure::{Bench, Place, Rate};

use crate::{Block, Device, Value};

/// A smaller gain over the native engine is not worth a move.
const WORTHWHILE: f64 = 1.2;

#[derive(clap::Args)]
pub(super) struct Options {
    /// multiply, math, spectrum, fm, fir256, fir4097, resampler or channelizer [default: those].
    /// Also tuners, or with a count as in tuners128, spectrum_cs8, x_engine, and fft with any size, such as fft4096
    #[arg(value_name = "WORKLOAD")]
    workloads: Vec<String>,
    /// auto, gpu, cpu, native, an index such as 1:0, or part of a name
    #[arg(long, value_name = "D", default_value = "auto")]
    device: String,
    /// Print a JSON object, with rates in samples per second
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Row {
    workload: String,
    on_device: Rate,
    host_to_host: Rate,
    native: Rate,
}

pub(super) fn run(options: &Options) -> Result<()> {
    let names = if options.workloads.is_empty() {
        workloads::USUAL.map(String::from).into()
    } else {
        options.workloads.clone()
    };
    let chains = names.iter().map(|name| workloads::blocks(name)).collect::<Result<Vec<_>>>()?;
    let devices = [Device::open(&options.device)?, Device::open("native")?];
    let (mut bench, mut native, name) =
        (Bench::new(&devices[0])?, Bench::new(&devices[1])?, devices[0].name());
    let mut out = io::stdout();
    let mut show = |line: String| if options.json { Ok(()) } else { writeln!(out, "{line}") };
    let cell = |rate: Rate| format!("{:>12.0} ±{:>2.0}%", rate.median / 1e6, 50.0 * rate.spread);

    let copy = bench.measure(&[Block::builder("conjugate").build()?], Place::Device)?;
    let link = bench.measure(&[Block::builder("delay").set("delay", 0).build()?], Place::Pool)?;
    show(format!("{name}, in millions of input samples per second"))?;
    show(format!(
        "{:14}{:>17}{:>17}{:>17}",
        "workload", "on the device", "host to host", "native engine"
    ))?;
    show(format!("{:14}{}{}", "(a copy)", cell(copy), cell(link)))?;
    let mut rows = Vec::new();
    for (workload, blocks) in names.into_iter().zip(chains) {
        verify(&blocks, &devices[0], [&mut bench, &mut native])
            .with_context(|| format!("{workload} is wrong on {name}"))?;
        let (on_device, host_to_host) =
            (bench.measure(&blocks, Place::Device)?, bench.measure(&blocks, Place::Pool)?);
        let row = Row {
            workload,
            on_device,
            host_to_host,
            native: native.measure(&blocks, Place::Pool)?,
        };
        show(format!(
            "{:14}{}{}{}",
            row.workload,
            cell(row.on_device),
            cell(row.host_to_host),
            cell(row.native)
        ))?;
        rows.push(row);
    }

    let gains =
        |row: &&Row| name != "native" && row.host_to_host.median > WORTHWHILE * row.native.median;
    let worth: Vec<_> = rows.iter().filter(gains).map(|row| row.workload.as_str()).collect();
    show(match &worth[..] {
        _ if name == "native" => "No OpenCL device was measured: name one with --device.".into(),
        [] => format!("None of these is worth moving to {name}."),
        worth => format!("Worth moving to {name}: {}.", worth.join(", ")),
    })?;
    if options.json {
        writeln!(
            out,
            "{:#}",
            json!({"device": name, "copy": copy, "link": link, "workloads": rows, "worth_moving": worth})
        )?;
    }
    Ok(())
}

/// Holds each block to its float64 definition. One for which that would take minutes is held to the
/// native engine instead.
fn verify(blocks: &[Block], device: &Device, [bench, native]: [&mut Bench; 2]) -> Result<()> {
    for block in blocks {
        if block.kind() == "tuner_bank" {
            verify_bank(block, [bench, native])?;
            continue;
        }
        let bytes = block.inputs()[0].bytes() * block.rate().1.div_ceil(block.rate().0);
        if bytes <= 1 << 24 {
            check_block(block, device, 0).map_err(|problem| anyhow!("{problem}"))?;
            continue;
        }
        let alone = std::slice::from_ref(block);
        compare(&bench.output(alone, bytes)?, &native.output(alone, bytes)?)
            .context("it differs from the native engine")?;
    }
    Ok(())
}

/// Holds some of a bank's receivers to a translating filter each, on the native engine.
fn verify_bank(bank: &Block, [bench, native]: [&mut Bench; 2]) -> Result<()> {
    const BYTES: usize = 4 << 20;
    let Value::List(frequencies) = bank.get("frequencies")? else { return Ok(()) };
    let (all, count) = (bench.output(std::slice::from_ref(bank), BYTES)?, frequencies.len());
    for receiver in (0..count).rev().step_by(count / 24 + 1) {
        let mut alone =
            Block::builder("translating_fir_filter").set("center_freq", frequencies[receiver]);
        for name in ["taps", "sample_rate", "decimation"] {
            alone = alone.set(name, bank.get(name)?.clone());
        }
        let got: Vec<_> = all.chunks(2).skip(receiver).step_by(count).flatten().copied().collect();
        compare(&got, &native.output(&[alone.build()?], BYTES)?)
            .with_context(|| format!("receiver {receiver} differs from a translating filter"))?;
    }
    Ok(())
}

fn compare(got: &[f32], expected: &[f32]) -> Result<()> {
    let power = |values: &mut dyn Iterator<Item = f32>| {
        values.map(|value| f64::from(value).powi(2)).sum::<f64>()
    };
    let error = power(&mut got.iter().zip(expected).map(|(a, b)| a - b));
    let error = (error / power(&mut expected.iter().copied())).sqrt();
    ensure!(got.len() == expected.len() && error <= TOLERANCE, "the error is {error:.1e}");
    Ok(())
}

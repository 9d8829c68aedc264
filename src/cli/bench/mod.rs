//! `clradio bench`

pub(super) mod measure;
pub(super) mod verify;
pub(super) mod workloads;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clradio_runtime::Block;
use measure::{Bench, Place, Rate};
use serde::Serialize;
use serde_json::json;

use super::setup::Setup;
use crate::{Device, flowgraph};

/// A smaller gain over the native engine is not worth a move.
const WORTHWHILE: f64 = 1.2;

#[derive(clap::Args)]
pub(super) struct Options {
    /// multiply, math, spectrum, fm, fir256, fir4097, resampler or channelizer [default: those].
    /// Also tuners, or with a count as in tuners128, spectrum_cs8, x_engine, and fft or fir with any size, such as fft4096
    #[arg(value_name = "WORKLOAD")]
    workloads: Vec<String>,
    /// Time one kind of block, such as agc
    #[arg(long, value_name = "KIND")]
    block: Option<String>,
    /// One of its parameters, as in a flowgraph file. It can be repeated
    #[arg(long, value_name = "NAME=VALUE", requires = "block")]
    set: Vec<String>,
    /// auto, gpu, cpu, native, an index such as 1:0, or part of a name
    #[arg(long, value_name = "D", default_value = "auto")]
    device: String,
    /// Print a JSON object, with rates in samples per second
    #[arg(long)]
    json: bool,
    /// Write that object to a file, to send with a report. It names the machine's parts, and nothing else of it
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

#[derive(Serialize)]
struct Row {
    workload: String,
    on_device: Rate,
    /// Of the bytes per second of a copy on the device.
    share: f64,
    host_to_host: Rate,
    native: Rate,
}

fn chains(options: &Options) -> Result<Vec<(String, Vec<Block>)>> {
    let usual = workloads::USUAL
        .into_iter()
        .filter(|_| options.workloads.is_empty() && options.block.is_none());
    let names = options.workloads.iter().map(String::as_str).chain(usual);
    let named = names.map(|name| Ok((name.into(), workloads::blocks(name)?)));
    let alone =
        |kind: &String| Ok((kind.clone(), vec![flowgraph::lone_block(kind, &options.set)?]));
    named.chain(options.block.iter().map(alone)).collect()
}

pub(super) fn run(options: &Options) -> Result<()> {
    let (chains, mut out) = (chains(options)?, io::stdout());
    let (device, host) = (Device::open(&options.device)?.named(), Device::open("native")?);
    let (mut bench, mut native, name) = (Bench::new(&device)?, Bench::new(&host)?, device.name());
    let mut show = |line: String| if options.json { Ok(()) } else { writeln!(out, "{line}") };
    let cell = |rate: Rate| format!("{:>12.0} ±{:>2.0}%", rate.median / 1e6, 50.0 * rate.spread);

    let copy =
        bench.measure(&device, &[clradio_blocks::builder("conjugate").build()?], Place::Device)?;
    let link = bench.measure(
        &device,
        &[clradio_blocks::builder("delay").set("delay", 0).build()?],
        Place::Pool,
    )?;
    show(format!("{name}, in millions of input samples per second"))?;
    let titles = ["on the device", "of its memory", "host to host", "native engine"];
    show(format!("{:18}{}", "workload", titles.map(|title| format!("{title:>17}")).concat()))?;
    show(format!("{:18}{}{:17}{}", "(a copy)", cell(copy), "", cell(link)))?;
    let mut rows = Vec::new();
    for (workload, blocks) in chains {
        verify::verify(&blocks, &device, &host)
            .with_context(|| format!("cannot time {workload} on {name}"))?;
        let on_device = bench.measure(&device, &blocks, Place::Device)?;
        let share = on_device.bytes_per_second / copy.bytes_per_second;
        let host_to_host = bench.measure(&device, &blocks, Place::Pool)?;
        let native = if device.is_native() {
            host_to_host
        } else {
            native.measure(&host, &blocks, Place::Pool)?
        };
        let (resident, others) = (cell(on_device), cell(host_to_host) + &cell(native));
        show(format!("{workload:18}{resident}{:16.0}%{others}", 100.0 * share))?;
        rows.push(Row { workload, on_device, share, host_to_host, native });
    }

    let gains = |row: &&Row| row.host_to_host.median > WORTHWHILE * row.native.median;
    let worth: Vec<_> = rows.iter().filter(gains).map(|row| row.workload.as_str()).collect();
    show(match &worth[..] {
        _ if device.is_native() => "No OpenCL device was measured: name one with --device.".into(),
        [] => format!("None of these is worth moving to {name}."),
        worth => format!("Worth moving to {name}: {}.", worth.join(", ")),
    })?;
    let results = json!({"copy": copy, "link": link, "workloads": rows, "set": options.set, "worth_moving": worth});
    let report = format!("{:#}\n", Setup::of(&device).report(results)?);
    if options.json {
        out.write_all(report.as_bytes())?;
    }
    let write = |path: &PathBuf| {
        std::fs::write(path, report).with_context(|| format!("cannot write {}", path.display()))
    };
    options.report.as_ref().map_or(Ok(()), write)
}

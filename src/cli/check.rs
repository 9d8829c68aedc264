//! `clradio check`

use std::io::{self, Write};

use anyhow::{Result, ensure};
use clradio_blocks::conformance::{
    TOLERANCE, Verdict, check, check_block, check_siblings, example,
};
use clradio_blocks::with_registered;
use clradio_runtime::Spec;
use serde::Serialize;
use serde_json::json;

use super::setup::Setup;
use crate::Device;

/// The random cases of each block.
const SEEDS: u64 = 2;
const THREADS: usize = 16;
/// In local memory whole, in halves, and in two stages. Random cases seldom reach these.
const FFT_SIZES: [usize; 3] = [4096, 8192, 16_384];

#[derive(clap::Args)]
pub(super) struct Options {
    /// auto, gpu, cpu, native, an index such as 1:0, or part of a name
    #[arg(long, value_name = "D", default_value = "auto")]
    device: String,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Row {
    test: String,
    /// The worst relative RMS error. There is none if nothing could run on this device.
    error: Option<f64>,
    failure: Option<String>,
}

impl Row {
    fn of<'a>(test: &str, device: &Device, cases: impl Iterator<Item = (&'a Spec, u64)>) -> Self {
        Self::from(test, cases.map(|(spec, seed)| check(spec, device, seed)))
    }

    fn from(test: &str, outcomes: impl Iterator<Item = Verdict<Option<f64>>>) -> Self {
        outcomes.fold(Self::new(test), |row, outcome| match outcome {
            Ok(error) => row.and(Self { error, ..Self::new("") }),
            Err(failure) => row.and(Self { failure: Some(failure.to_string()), ..Self::new("") }),
        })
    }

    fn new(test: &str) -> Self {
        Self { test: test.into(), error: None, failure: None }
    }

    fn and(self, other: Self) -> Self {
        let error = self.error.into_iter().chain(other.error).reduce(f64::max);
        Self { error, failure: self.failure.or(other.failure), ..self }
    }

    fn line(&self) -> String {
        let verdict = match (&self.failure, self.error) {
            (Some(failure), _) => format!("FAILED: {failure}"),
            (None, Some(error)) => format!("ok       {error:.1e}"),
            (None, None) => "skipped  it needs OpenCL".into(),
        };
        format!("{:30}{verdict}", self.test)
    }
}

pub(super) fn run(options: &Options) -> Result<()> {
    let (device, mut out) = (Device::open(&options.device)?.named(), io::stdout());
    let setup = Setup::of(&device);
    let mut show = |line: &str| if options.json { Ok(()) } else { writeln!(out, "{line}") };
    show(&setup.to_string())?;
    show(&format!("{:30}result   error against float64, at most {TOLERANCE:e}", "test"))?;
    let mut rows = Vec::new();
    for spec in with_registered() {
        rows.push(Row::of(spec.name, &device, (0..SEEDS).map(|seed| (spec, seed))));
        show(&rows[rows.len() - 1].line())?;
    }
    let fft =
        |size| check_block(&clradio_blocks::builder("fft").set("size", size).build()?, &device, 0);
    rows.push(Row::from("each kind of FFT", FFT_SIZES.into_iter().map(|size| fft(size).map(Some))));
    show(&rows[rows.len() - 1].line())?;
    let merged = with_registered().map(|spec| check_siblings(&example(spec, 0)?, &device));
    rows.push(Row::from("siblings in one launch", merged));
    show(&rows[rows.len() - 1].line())?;
    rows.push(crowd(&device)?);
    show(&rows[rows.len() - 1].line())?;

    let failed = rows.iter().filter(|row| row.failure.is_some()).count();
    if options.json {
        let report = setup.report(json!({"passed": failed == 0, "tests": rows}))?;
        writeln!(out, "{report:#}")?;
    }
    ensure!(failed == 0, "{failed} of {} tests failed on {}", rows.len(), device.name());
    Ok(())
}

/// The same cases again, all at once on the shared pool.
fn crowd(device: &Device) -> Result<Row> {
    let cases = with_registered().flat_map(|spec| (0..SEEDS).map(move |seed| (spec, seed)));
    std::thread::scope(|scope| {
        let start = |first| {
            let share = cases.clone().skip(first).step_by(THREADS);
            std::thread::Builder::new().spawn_scoped(scope, move || Row::of("", device, share))
        };
        let threads = (0..THREADS).map(start).collect::<io::Result<Vec<_>>>()?;
        let lost = |_| Row { failure: Some("a thread panicked".into()), ..Row::new("") };
        let rows = threads.into_iter().map(|thread| thread.join().unwrap_or_else(lost));
        Ok(rows.fold(Row::new(&format!("{THREADS} threads on one pool")), Row::and))
    })
}

//! The `clradio` command.

mod band;
mod bench;
mod blocks;
mod check;
mod devices;
mod inputs;
mod notes;
mod pump;
mod report;
mod run;
mod scan;
mod serve;
mod setup;
mod signals;
mod targets;
mod tune;
mod writer;

use std::ffi::OsString;

use clap::Parser;

use self::notes::{note, warn};

/// Streaming math, FFT and filter blocks for software radio, on OpenCL.
#[derive(Parser)]
#[command(name = "clradio", bin_name = "clradio", version)]
enum Command {
    /// List the devices, why any was skipped, and the radios
    Devices(devices::Options),
    /// List the blocks and their parameters
    Blocks(blocks::Options),
    /// Run a flowgraph on a recording or a radio
    #[command(after_help = run::EXAMPLES)]
    Run(Box<run::Options>),
    /// Hear a whole band, and save each transmission in a file of its own
    #[command(after_help = scan::EXAMPLES)]
    Scan(Box<scan::Options>),
    /// Share a radio over rtl_tcp, with a receiver for each client
    #[command(after_help = serve::EXAMPLES)]
    Serve(Box<serve::Options>),
    /// Test every block on a device, and then many threads at once
    Check(check::Options),
    /// Measure the reference workloads on a device
    Bench(bench::Options),
    /// Find the kernels' sizes that suit a device, and keep them for later runs
    Tune(tune::Options),
    /// Run a GNU Radio program with clradio's blocks in place of stock ones
    Accelerate(InPython),
    /// Convert a GNU Radio Companion flowgraph to clradio's blocks, or back
    Convert(InPython),
    /// Build the C++ block for GNU Radio, and add the blocks to Companion
    InstallGr(InPython),
    /// Only add the blocks to GNU Radio Companion
    InstallGrc(InPython),
}

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
struct InPython {
    #[arg(allow_hyphen_values = true)]
    options: Vec<OsString>,
}

/// Runs the command, whose own name comes first in `arguments`, and returns its exit status.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let outcome = match Command::try_parse_from(arguments) {
        Ok(Command::Devices(options)) => devices::list(&options),
        Ok(Command::Blocks(options)) => blocks::list(&options),
        Ok(Command::Check(options)) => check::run(&options),
        Ok(Command::Bench(options)) => bench::run(&options),
        Ok(Command::Tune(options)) => tune::run(&options),
        Ok(Command::Run(options)) => run::run(&options),
        Ok(Command::Scan(options)) => scan::run(&options),
        Ok(Command::Serve(options)) => serve::run(&options),
        // The wheel's launcher takes these commands before they get here.
        Ok(
            Command::Accelerate(_)
            | Command::Convert(_)
            | Command::InstallGr(_)
            | Command::InstallGrc(_),
        ) => Err(anyhow::anyhow!(
            "the GNU Radio blocks are in the Python package: install it, run `python3 -m clradio install-gr`, and use its command"
        )),
        Err(usage) => {
            let _ = usage.print();
            return if usage.use_stderr() { 2 } else { 0 };
        }
    };
    match outcome {
        Ok(()) => 0,
        // The reader has seen enough, as `head` does.
        Err(error) if crate::output::is_hang_up(&error) => 0,
        Err(error) => {
            note(&format!("error: {error:#}"));
            1
        }
    }
}

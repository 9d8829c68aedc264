//! `clradio devices`

mod hardware;

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;

use crate::{Device, Listing, devices, radio};

#[derive(clap::Args)]
pub(super) struct Options {
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    /// List only the radios. The JSON array otherwise has only the devices
    #[arg(long)]
    radios: bool,
}

pub(super) fn list(options: &Options) -> Result<()> {
    let out = &mut io::stdout().lock();
    match (options.json, options.radios) {
        (true, true) => Ok(writeln!(out, "{}", serde_json::to_string_pretty(&radio::find()?)?)?),
        (true, false) => Ok(writeln!(out, "{}", serde_json::to_string_pretty(&devices())?)?),
        (false, true) => list_radios(out),
        (false, false) => {
            list_devices(out)?;
            writeln!(out)?;
            list_radios(out)
        }
    }
}

fn list_radios(out: &mut impl Write) -> Result<()> {
    match radio::find() {
        Err(error) => writeln!(out, "No radios are listed: {error:#}")?,
        Ok(radios) if radios.is_empty() => writeln!(out, "SoapySDR finds no radio.")?,
        Ok(radios) => {
            let width = radios.iter().map(|radio| radio.input.chars().count()).max().unwrap_or(0);
            writeln!(out, "{:width$}  NAME", "RADIO")?;
            for radio in radios {
                writeln!(out, "{:width$}  {}", radio.input, radio.name)?;
            }
        }
    }
    Ok(())
}

fn list_devices(out: &mut impl Write) -> Result<()> {
    let (usable, skipped): (Vec<_>, Vec<_>) =
        devices().into_iter().partition(|listing| listing.problem.is_none());
    let width = usable.iter().map(|listing| listing.name.chars().count()).max().unwrap_or(0);
    writeln!(out, "{:8}{:13}{:width$}  DRIVER", "DEVICE", "TYPE", "NAME")?;
    for Listing { id, kind, name, driver, .. } in &usable {
        writeln!(out, "{id:8}{kind:13}{name:width$}  {driver}")?;
    }
    for Listing { id, name, problem, .. } in skipped {
        writeln!(
            out,
            "skipped {}: {}",
            format!("{id} {name}").trim(),
            problem.unwrap_or_default()
        )?;
    }
    let is_gpu = |it: Device| usable.iter().any(|own| own.kind == "gpu" && own.name == it.name());
    let open = |file: &Path| File::options().read(true).write(true).open(file).map(drop);
    for gpu in hardware::gpus(Path::new("/sys/bus/pci/devices")) {
        if !Device::open(gpu.maker()).is_ok_and(is_gpu) {
            writeln!(out, "\nThe {} GPU can't be used. {}", gpu.maker(), gpu.remedy(open))?;
        }
    }
    Ok(())
}

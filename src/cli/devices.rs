//! `clradio devices`

use std::io::{self, Write};

use anyhow::Result;

use crate::{Listing, devices};

const PACKAGES: &str = "
No GPU can be used. On Debian and Ubuntu, install ocl-icd-libopencl1 and its driver:
  Intel    intel-opencl-icd
  AMD      rocm-opencl-icd, or mesa-opencl-icd with RUSTICL_ENABLE=radeonsi
  NVIDIA   nvidia-opencl-icd (on Ubuntu, the driver's libnvidia-compute package)";

#[derive(clap::Args)]
pub(super) struct Options {
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

pub(super) fn list(options: &Options) -> Result<()> {
    let (listings, mut out) = (devices(), io::stdout().lock());
    if options.json {
        return Ok(writeln!(out, "{}", serde_json::to_string_pretty(&listings)?)?);
    }
    let (usable, skipped): (Vec<_>, Vec<_>) =
        listings.into_iter().partition(|listing| listing.problem.is_none());
    let lacks_gpu = usable.iter().all(|listing| listing.kind != "gpu");
    let width = usable.iter().map(|listing| listing.name.chars().count()).max().unwrap_or(0);
    writeln!(out, "{:8}{:13}{:width$}  DRIVER", "DEVICE", "TYPE", "NAME")?;
    for Listing { id, kind, name, driver, .. } in usable {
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
    if lacks_gpu {
        writeln!(out, "{PACKAGES}")?;
    }
    Ok(())
}

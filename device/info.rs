//! What a driver says about a device.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use opencl3::device::{CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU, Device};
use opencl3::error_codes::{ClError, error_text};
use opencl3::platform::Platform;

use crate::{Error, ErrorKind, Result, native};

/// The limits that kernels must fit.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Work items in a group: a power of two.
    pub group: usize,
    /// Local memory of a group, in bytes.
    pub local_bytes: usize,
    /// The largest single buffer, in bytes.
    pub largest_buffer: usize,
}

/// Who made a device, whatever its driver calls them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Maker {
    Amd,
    Intel,
    Nvidia,
}

impl Maker {
    /// Some drivers don't give the PCI vendor id.
    fn of(id: u32, vendor: &str) -> Option<Self> {
        let says = |name| vendor.to_lowercase().starts_with(name);
        match id {
            _ if id == 0x1002 || says("amd") || says("advanced micro") => Some(Self::Amd),
            _ if id == 0x8086 || says("intel") => Some(Self::Intel),
            _ if id == 0x10de || says("nvidia") || says("nouveau") => Some(Self::Nvidia),
            _ => None,
        }
    }

    /// What people call any of their GPUs.
    pub fn names(self) -> &'static [&'static str] {
        match self {
            Self::Amd => &["amd", "radeon"],
            Self::Intel => &["intel"],
            Self::Nvidia => &["nvidia"],
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Info {
    pub device: Device,
    pub name: String,
    pub vendor: String,
    pub maker: Option<Maker>,
    pub platform: String,
    pub version: String,
    pub driver: String,
    pub kind: &'static str,
    pub unified: bool,
    /// Whether staging is faster in spite of unified memory, once that has been measured.
    pub maps_are_slow: Arc<OnceLock<bool>>,
    /// The bytes that buffers can take, as far as is known.
    pub memory: usize,
    /// Compute units. Drivers count them differently, so they only tell two cards of one name
    /// apart.
    pub units: u32,
    /// In steps per second, once [`speed`](super::speed) has measured or loaded it.
    pub speed: Arc<OnceLock<f64>>,
    pub limits: Limits,
    /// The process that started the driver.
    pub process: u32,
}

impl Info {
    pub fn query(device: Device) -> Result<Self> {
        Self::ask(device).map_err(|ClError(status)| {
            Error::new(ErrorKind::Driver, failure("clGetDeviceInfo", status))
        })
    }

    fn ask(device: Device) -> opencl3::Result<Self> {
        let bytes = |count: u64| usize::try_from(count).unwrap_or(usize::MAX);
        let kind = match device.dev_type()? {
            bits if bits & CL_DEVICE_TYPE_GPU != 0 => "gpu",
            bits if bits & CL_DEVICE_TYPE_CPU != 0 => "cpu",
            _ => "accelerator",
        };
        let row = device.max_work_item_sizes()?.first().copied().unwrap_or(1);
        let group = device.max_work_group_size()?.min(row).max(1);
        let (mut name, vendor) = (device.name()?.trim().to_owned(), device.vendor()?);
        // AMD's own drivers name the chip, such as gfx1030.
        let is_amds_driver = device.extensions()?.contains("cl_amd_device_attribute_query");
        if is_amds_driver
            && let Some(board) =
                device.board_name_amd().ok().filter(|board| !board.trim().is_empty())
        {
            name = format!("{} ({name})", board.trim());
        }
        // The query is deprecated, so a new driver may refuse it.
        let unified = device.host_unified_memory().unwrap_or(kind == "cpu");
        let mut memory = bytes(device.global_mem_size()?);
        // For an APU those drivers report only what the firmware has set aside, and then go on in the
        // host's memory. Older releases don't call that unified, but no card of theirs is so small.
        if is_amds_driver && (unified || memory <= 1 << 30) {
            memory = memory.max(native::memory() / 2);
        }
        Ok(Self {
            device,
            name,
            maker: Maker::of(device.vendor_id()?, &vendor),
            vendor,
            platform: Platform::new(device.platform()?).name()?,
            version: device.version()?,
            driver: device.driver_version()?,
            kind,
            process: std::process::id(),
            unified,
            maps_are_slow: Arc::default(),
            memory,
            units: device.max_compute_units()?,
            speed: Arc::default(),
            limits: Limits {
                group: 1 << group.ilog2(),
                local_bytes: bytes(device.local_mem_size()?),
                // Kernels address a buffer with 32-bit offsets.
                largest_buffer: bytes(device.max_mem_alloc_size()?.min(1 << 31)),
            },
        })
    }

    /// Whether the device has nothing past OpenCL 1.1.
    pub fn is_before_1_2(&self) -> bool {
        ["OpenCL 1.0", "OpenCL 1.1"].iter().any(|old| self.version.starts_with(old))
    }

    /// Whether its driver watches an event that has a callback from a thread that doesn't sleep. A
    /// queue with a low throttle hint would help only where Intel's driver can wait in the kernel.
    pub fn spins_for_callbacks(&self) -> bool {
        matches!(self.maker, Some(Maker::Intel | Maker::Nvidia)) && self.kind == "gpu"
    }

    /// How long a wait polls before its first sleep. NVIDIA's cards often finish a batch in less
    /// time than the shortest sleep takes.
    pub fn busy_wait(&self) -> Duration {
        Duration::from_micros(if self.maker == Some(Maker::Nvidia) { 250 } else { 0 })
    }

    /// A driver's fault, with the device and driver that a bug report needs.
    pub fn fault(&self, what: &str) -> Error {
        let message = format!("{what} on {} (driver {})", self.name, self.driver);
        Error::new(ErrorKind::Driver, message)
    }

    pub fn forked(&self) -> Error {
        Error::invalid(format!(
            "{} cannot be used after a fork: start a new process, or fork before opening a device",
            self.name
        ))
    }

    pub fn error(&self, call: &str, status: i32) -> Error {
        self.fault(&failure(call, status))
    }
}

/// Describes a failed call. Drivers return statuses that no specification lists.
pub(super) fn failure(call: &str, status: i32) -> String {
    match error_text(status) {
        "UNKNOWN_ERROR" => format!("{call} failed with the unlisted status {status}"),
        name => format!("{call} failed with {name} ({status})"),
    }
}

#[cfg(test)]
mod tests {
    use super::failure;

    #[test]
    fn a_failure_names_its_call_and_any_status() {
        assert_eq!(failure("clFlush", -5), "clFlush failed with CL_OUT_OF_RESOURCES (-5)");
        assert_eq!(failure("clFlush", -9999), "clFlush failed with the unlisted status -9999");
    }
}

//! The devices that are imitated. `STRICT_DEVICE` names one for each device of the driver below.

use std::ptr::null_mut;
use std::sync::LazyLock;

use opencl_sys::*;

use crate::{Raw, below};

const MIB: usize = 1 << 20;
const AMD: (&str, u32) = ("Advanced Micro Devices, Inc.", 0x1002);
const INTEL: (&str, u32) = ("Intel(R) Corporation", 0x8086);
const NVIDIA: (&str, u32) = ("NVIDIA Corporation", 0x10de);

#[derive(Clone, Copy)]
pub struct Device {
    pub name: &'static str,
    /// The product, where the name is only the chip's.
    pub board: Option<&'static str>,
    /// With its PCI id.
    pub vendor: (&'static str, u32),
    pub kind: u64,
    pub units: u32,
    /// How many more times each kernel runs, to take time.
    pub repeats: usize,
    /// Whether it skips every launch but the self-test's, so that it seems faster than the CPU below.
    pub skips_work: bool,
    /// Whether a map copies through a shadow buffer, which takes time.
    pub shadows_maps: bool,
    /// OpenCL 1.1, with memory that is found only at its first use.
    pub old: bool,
    pub unified: bool,
    /// What it reports, and what each kernel may have.
    pub group: (usize, usize),
    /// What it reports, and how much of that a kernel can have for itself.
    pub local_bytes: (usize, usize),
    /// What it reports, and what it has.
    pub memory: (usize, usize),
}

/// A discrete card under ROCm, whose larger local memory calls for other kernels.
const RADEON: Device = Device {
    name: "gfx1030",
    board: Some("AMD Radeon RX 6800 XT"),
    vendor: AMD,
    kind: CL_DEVICE_TYPE_GPU,
    // Half of what it has.
    units: 36,
    repeats: 0,
    skips_work: false,
    shadows_maps: false,
    old: false,
    unified: false,
    group: (256, 256),
    local_bytes: (64 << 10, 64 << 10),
    memory: (2048 * MIB, 2048 * MIB),
};

impl Device {
    pub fn spins_for_callbacks(&self) -> bool {
        [INTEL, NVIDIA].contains(&self.vendor) && self.kind == CL_DEVICE_TYPE_GPU
    }
}

const OTHER: Device = Device { board: None, ..RADEON };

fn named(name: &str) -> Device {
    match name {
        "radeon" => RADEON,
        // The same card under Mesa.
        "navi" => Device {
            name: "NAVI21 (navi21, LLVM 15.0.6)",
            vendor: ("AMD", 0x1002),
            units: 72,
            repeats: 30,
            ..OTHER
        },
        // An AMD APU under Mesa Clover, whose desktop has taken most of the memory.
        "clover" => Device {
            name: "Imitated Clover",
            old: true,
            local_bytes: (32 << 10, 32 << 10),
            memory: (2048 * MIB, 256 * MIB),
            ..OTHER
        },
        "small" => Device {
            name: "Imitated small GPU",
            unified: true,
            group: (64, 64),
            local_bytes: (16 << 10, 16 << 10),
            memory: (64 * MIB, 64 * MIB),
            ..OTHER
        },
        "cramped" => Device {
            name: "Imitated cramped GPU",
            vendor: INTEL,
            unified: true,
            group: (256, 64),
            local_bytes: (64 << 10, 16 << 10),
            ..OTHER
        },
        // It counts execution units.
        "arc" => Device {
            name: "Intel(R) Arc(TM) A380 Graphics",
            vendor: INTEL,
            units: 128,
            repeats: 30,
            ..OTHER
        },
        // An APU under ROCm, which reports only the memory that the firmware has set aside.
        "apu" => Device {
            name: "gfx90c",
            board: Some("AMD Radeon Graphics"),
            unified: true,
            memory: (512 * MIB, 2047 * MIB),
            ..RADEON
        },
        "meteor" => Device {
            name: "Intel(R) Meteor Lake Graphics",
            vendor: INTEL,
            unified: true,
            shadows_maps: true,
            ..OTHER
        },
        "slow" => Device { name: "Imitated slow GPU", repeats: 100, ..OTHER },
        "middling" => Device { name: "Imitated middling GPU", repeats: 10, ..OTHER },
        "instant" => Device { name: "Imitated instant GPU", skips_work: true, ..OTHER },
        "geforce" => Device { name: "GeForce RTX 3080", vendor: NVIDIA, units: 68, ..OTHER },
        "ryzen" => Device {
            name: "pthread-AMD Ryzen 7 5800H with Radeon Graphics",
            vendor: ("AuthenticAMD", 0x1022),
            kind: CL_DEVICE_TYPE_CPU,
            unified: true,
            ..OTHER
        },
        other => panic!("there is no imitation of {other:?}"),
    }
}

static ALL: LazyLock<Vec<Device>> = LazyLock::new(|| {
    std::env::var("STRICT_DEVICE").unwrap_or_default().split_whitespace().map(named).collect()
});

/// Its memory and its version stand for all.
pub fn first() -> Option<&'static Device> {
    ALL.first()
}

pub unsafe fn of(id: Raw) -> Option<&'static Device> {
    if ALL.len() < 2 {
        return first();
    }
    let (mut platform, mut ids): (Raw, _) = (null_mut(), vec![null_mut(); ALL.len()]);
    below!(clGetDeviceInfo(
        id,
        CL_DEVICE_PLATFORM,
        size_of::<Raw>(),
        (&raw mut platform).cast(),
        null_mut()
    ));
    below!(clGetDeviceIDs(
        platform,
        CL_DEVICE_TYPE_ALL,
        ids.len() as u32,
        ids.as_mut_ptr(),
        null_mut()
    ));
    ALL.get(ids.iter().position(|other| *other == id)?)
}

pub unsafe fn behind(queue: Raw) -> Option<&'static Device> {
    let mut id: Raw = null_mut();
    below!(clGetCommandQueueInfo(
        queue,
        CL_QUEUE_DEVICE,
        size_of::<Raw>(),
        (&raw mut id).cast(),
        null_mut()
    ));
    of(id)
}

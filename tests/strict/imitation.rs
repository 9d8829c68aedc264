//! Devices that nobody here has: what they report, and what they refuse.

use std::mem::offset_of;
use std::ptr::null_mut;
use std::sync::LazyLock;

use opencl_sys::*;

use crate::ledger::{Command, LEDGER, Ledger};
use crate::{Dispatch, ENTRIES, Raw, answer, below, broken, fault};

const MIB: usize = 1 << 20;

pub struct Device {
    name: &'static str,
    /// OpenCL 1.1, with memory that is found only at its first use.
    old: bool,
    unified: bool,
    group: usize,
    local_bytes: usize,
    /// What it reports, and what it has.
    memory: (usize, usize),
}

pub static DEVICE: LazyLock<Option<Device>> = LazyLock::new(|| {
    Some(match std::env::var("STRICT_DEVICE").ok()?.as_str() {
        // Mesa Clover on an AMD APU, whose desktop has taken most of the memory.
        "clover" => Device {
            name: "Imitated Clover",
            old: true,
            unified: false,
            group: 256,
            local_bytes: 32 << 10,
            memory: (2048 * MIB, 256 * MIB),
        },
        // A discrete card under ROCm, whose larger local memory calls for other kernels.
        "radeon" => Device {
            name: "Imitated Radeon",
            old: false,
            unified: false,
            group: 256,
            local_bytes: 64 << 10,
            memory: (2048 * MIB, 2048 * MIB),
        },
        "small" => Device {
            name: "Imitated small GPU",
            old: false,
            unified: true,
            group: 64,
            local_bytes: 16 << 10,
            memory: (64 * MIB, 64 * MIB),
        },
        other => panic!("there is no imitation of {other:?}"),
    })
});

pub fn is_old() -> bool {
    DEVICE.as_ref().is_some_and(|device| device.old)
}

pub fn allocates_late() -> bool {
    is_old()
}

pub unsafe fn install(table: &mut Dispatch) {
    table.clGetDeviceInfo = Some(device_info);
    if is_old() {
        // On a real one, these entries are missing. A caller's arguments do no harm.
        let entries = (&raw mut *table).cast::<extern "C" fn() -> i32>();
        let first = offset_of!(Dispatch, clCreateSubDevices) / size_of::<usize>();
        (first..ENTRIES).for_each(|index| entries.add(index).write(refuse_newer));
    }
}

pub extern "C" fn refuse_newer() -> i32 {
    broken("a call needed more than OpenCL 1.1");
    CL_INVALID_OPERATION
}

unsafe extern "C" fn device_info(
    id: Raw,
    name: u32,
    room: usize,
    value: Raw,
    size: *mut usize,
) -> i32 {
    if let Some(status) = fault::status("clGetDeviceInfo") {
        return status;
    }
    let text = |text: &str| format!("{text}\0").into_bytes();
    let (long, int) = (|n: usize| (n as u64).to_ne_bytes().into(), |n: u32| n.to_ne_bytes().into());
    let bytes = match (DEVICE.as_ref(), name) {
        (Some(device), CL_DEVICE_NAME) => text(device.name),
        (Some(device), CL_DEVICE_VERSION) if device.old => text("OpenCL 1.1 Mesa"),
        (Some(device), CL_DEVICE_OPENCL_C_VERSION) if device.old => text("OpenCL C 1.1"),
        (Some(device), CL_DEVICE_LINKER_AVAILABLE..) if device.old => return refuse_newer(),
        (Some(_), CL_DEVICE_TYPE) => long(CL_DEVICE_TYPE_GPU as usize),
        (Some(_), CL_DEVICE_QUEUE_PROPERTIES) => long(0),
        (Some(_), CL_DEVICE_MEM_BASE_ADDR_ALIGN) => int(8 * 4096),
        (Some(device), CL_DEVICE_HOST_UNIFIED_MEMORY) => int(device.unified.into()),
        (Some(device), CL_DEVICE_MAX_WORK_GROUP_SIZE) => long(device.group),
        (Some(device), CL_DEVICE_MAX_WORK_ITEM_SIZES) => device.group.to_ne_bytes().repeat(3),
        (Some(device), CL_DEVICE_LOCAL_MEM_SIZE) => long(device.local_bytes),
        (Some(device), CL_DEVICE_GLOBAL_MEM_SIZE) => long(device.memory.0),
        (Some(device), CL_DEVICE_MAX_MEM_ALLOC_SIZE) => long(device.memory.0 / 4),
        _ => return below!(clGetDeviceInfo(id, name, room, value, size)),
    };
    answer(&bytes, room, value, size)
}

fn has_room(ledger: &Ledger, bytes: usize) -> bool {
    let used = || ledger.buffers.values().filter(|b| b.allocated).map(|b| b.bytes).sum::<usize>();
    DEVICE.as_ref().is_none_or(|device| used() + bytes <= device.memory.1)
}

pub fn refuses_buffer(flags: u64, bytes: usize) -> Option<i32> {
    let device = DEVICE.as_ref()?;
    if device.old && flags >= CL_MEM_HOST_WRITE_ONLY {
        return Some(refuse_newer());
    }
    if bytes > device.memory.0 / 4 {
        return Some(CL_INVALID_BUFFER_SIZE);
    }
    (!allocates_late() && !has_room(&LEDGER.lock(), bytes))
        .then_some(CL_MEM_OBJECT_ALLOCATION_FAILURE)
}

/// Finds memory for the buffers that a command is the first to use, or gives a status.
pub fn allocate(command: &Command) -> Option<i32> {
    let mut ledger = LEDGER.lock();
    for (buffer, _) in &command.buffers {
        if ledger.buffers.get(buffer).is_some_and(|b| !b.allocated && !has_room(&ledger, b.bytes)) {
            return Some(CL_MEM_OBJECT_ALLOCATION_FAILURE);
        }
        ledger.buffers.entry(*buffer).and_modify(|buffer| buffer.allocated = true);
    }
    None
}

pub unsafe fn refuses_launch(kernel: Raw, group: *const usize) -> Option<i32> {
    let (device, mut local) = (DEVICE.as_ref()?, 0_u64);
    let place = (&raw mut local).cast();
    below!(clGetKernelWorkGroupInfo(
        kernel,
        null_mut(),
        CL_KERNEL_LOCAL_MEM_SIZE,
        8,
        place,
        null_mut()
    ));
    if group.as_ref().is_some_and(|group| *group > device.group) {
        return Some(CL_INVALID_WORK_GROUP_SIZE);
    }
    (local as usize > device.local_bytes).then_some(CL_OUT_OF_RESOURCES)
}

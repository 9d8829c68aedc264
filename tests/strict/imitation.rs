//! Devices that nobody here has: what they report, and what they refuse.

use std::collections::BTreeMap;
use std::mem::offset_of;
use std::ptr::null_mut;
use std::time::Duration;

use opencl_sys::*;
use parking_lot::Mutex;

use crate::ledger::{Command, LEDGER, Ledger};
use crate::{Dispatch, ENTRIES, Raw, answer, below, broken, devices, fault};

const CL_DEVICE_BOARD_NAME_AMD: u32 = 0x4038;

pub fn is_old() -> bool {
    devices::first().is_some_and(|device| device.old)
}

pub fn allocates_late() -> bool {
    is_old()
}

pub unsafe fn install(table: &mut Dispatch) {
    table.clGetDeviceInfo = Some(device_info);
    table.clGetKernelWorkGroupInfo = Some(kernel_info);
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
    let bytes = match (devices::of(id), name) {
        (Some(device), CL_DEVICE_NAME) => text(device.name),
        (Some(device), CL_DEVICE_VENDOR) => text(device.vendor.0),
        (Some(device), CL_DEVICE_VENDOR_ID) => int(device.vendor.1),
        (Some(device), CL_DEVICE_EXTENSIONS) if device.board.is_some() => {
            text("cl_amd_device_attribute_query")
        }
        (Some(device), CL_DEVICE_BOARD_NAME_AMD) if device.board.is_some() => {
            text(device.board.unwrap_or_default())
        }
        (Some(device), CL_DEVICE_MAX_COMPUTE_UNITS) => int(device.units),
        (Some(device), CL_DEVICE_VERSION) if device.old => text("OpenCL 1.1 Mesa"),
        (Some(device), CL_DEVICE_OPENCL_C_VERSION) if device.old => text("OpenCL C 1.1"),
        (Some(device), CL_DEVICE_LINKER_AVAILABLE..) if device.old => return refuse_newer(),
        (Some(device), CL_DEVICE_TYPE) => long(device.kind as usize),
        (Some(_), CL_DEVICE_QUEUE_PROPERTIES) => long(0),
        (Some(_), CL_DEVICE_MEM_BASE_ADDR_ALIGN) => int(8 * 4096),
        (Some(device), CL_DEVICE_HOST_UNIFIED_MEMORY) => int(device.unified.into()),
        (Some(device), CL_DEVICE_MAX_WORK_GROUP_SIZE) => long(device.group.0),
        (Some(device), CL_DEVICE_MAX_WORK_ITEM_SIZES) => device.group.0.to_ne_bytes().repeat(3),
        (Some(device), CL_DEVICE_LOCAL_MEM_SIZE) => long(device.local_bytes.0),
        (Some(device), CL_DEVICE_GLOBAL_MEM_SIZE) => long(device.memory.0),
        (Some(device), CL_DEVICE_MAX_MEM_ALLOC_SIZE) => long(device.memory.0 / 4),
        _ => return below!(clGetDeviceInfo(id, name, room, value, size)),
    };
    answer(&bytes, room, value, size)
}

fn has_room(ledger: &Ledger, bytes: usize) -> bool {
    let used = || ledger.buffers.values().filter(|b| b.allocated).map(|b| b.bytes).sum::<usize>();
    devices::first().is_none_or(|device| used() + bytes <= device.memory.1)
}

pub fn refuses_buffer(flags: u64, bytes: usize) -> Option<i32> {
    let device = devices::first()?;
    if device.old && flags >= CL_MEM_HOST_WRITE_ONLY {
        return Some(refuse_newer());
    }
    if bytes > device.memory.0 / 4 {
        return Some(CL_INVALID_BUFFER_SIZE);
    }
    (!allocates_late() && !has_room(&LEDGER.lock(), bytes))
        .then_some(CL_MEM_OBJECT_ALLOCATION_FAILURE)
}

/// Takes the time of a slow copy. A buffer that stays mapped, or that is only tried out, breaks no rule.
pub fn map_through_shadow(buffer: Raw) {
    static MAPS: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());
    if *MAPS.lock().entry(buffer.addr()).and_modify(|count| *count += 1).or_default() == 40 {
        broken("a stream went through maps that copy");
    }
    std::thread::sleep(Duration::from_millis(50));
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

unsafe extern "C" fn kernel_info(
    kernel: Raw,
    id: Raw,
    name: u32,
    room: usize,
    value: Raw,
    size: *mut usize,
) -> i32 {
    if let Some(status) = fault::status("clGetKernelWorkGroupInfo") {
        return status;
    }
    let bytes = match (devices::of(id), name) {
        (Some(device), CL_KERNEL_WORK_GROUP_SIZE) => device.group.1.to_ne_bytes().to_vec(),
        (Some(device), CL_KERNEL_LOCAL_MEM_SIZE) => {
            let (reported, own) = device.local_bytes;
            (local_bytes(kernel) + (reported - own) as u64).to_ne_bytes().to_vec()
        }
        _ => return below!(clGetKernelWorkGroupInfo(kernel, id, name, room, value, size)),
    };
    answer(&bytes, room, value, size)
}

unsafe fn local_bytes(kernel: Raw) -> u64 {
    let mut local = 0_u64;
    let place = (&raw mut local).cast();
    below!(clGetKernelWorkGroupInfo(
        kernel,
        null_mut(),
        CL_KERNEL_LOCAL_MEM_SIZE,
        8,
        place,
        null_mut()
    ));
    local
}

pub unsafe fn refuses_launch(queue: Raw, kernel: Raw, group: *const usize) -> Option<i32> {
    let device = devices::behind(queue)?;
    if group.as_ref().is_some_and(|group| *group > device.group.1) {
        return Some(CL_INVALID_WORK_GROUP_SIZE);
    }
    (local_bytes(kernel) > device.local_bytes.1 as u64).then_some(CL_OUT_OF_RESOURCES)
}

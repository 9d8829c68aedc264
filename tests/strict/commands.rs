//! The calls that queue a command.

use std::ffi::c_void;
use std::ptr::null_mut;

use opencl_sys::*;

use crate::fault::Fault;
use crate::ledger::{Command, LEDGER};
use crate::{Dispatch, Raw, below, devices, fault, imitation, put, watchdog};

pub unsafe fn install(table: &mut Dispatch) {
    table.clEnqueueReadBuffer = Some(read);
    table.clEnqueueWriteBuffer = Some(write);
    table.clEnqueueCopyBuffer = Some(copy);
    table.clEnqueueMapBuffer = Some(map);
    table.clEnqueueUnmapMemObject = Some(unmap);
    table.clEnqueueNDRangeKernel = Some(launch);
}

/// What every such call takes.
struct Order {
    queue: Raw,
    blocking: bool,
    count: u32,
    after: *const Raw,
    event: *mut Raw,
}

unsafe fn submit(
    call: &'static str,
    Order { queue, blocking, count, after, event }: Order,
    command: Command,
    enqueue: impl FnOnce(*mut Raw) -> i32,
) -> i32 {
    if let Some(status) = fault::status(call).or_else(|| imitation::allocate(&command)) {
        return status;
    }
    let listed: Vec<_> = (0..count as usize).map(|index| after.add(index).read().addr()).collect();
    let fault = fault::ending(call).or_else(|| LEDGER.lock().spread_to(queue.addr(), &listed));
    let mut own = null_mut();
    let status = match fault {
        Some(_) if !command.maps => {
            below!(clEnqueueMarkerWithWaitList(queue, count, after, &mut own))
        }
        _ => enqueue(&mut own),
    };
    if status != CL_SUCCESS {
        return status;
    }
    if let Some(Fault::Spreading(_)) = fault {
        below!(clFinish(queue));
    }
    let mut ledger = LEDGER.lock();
    let record = ledger.queued(Command { queue: queue.addr(), ..command }, &listed, fault);
    if blocking {
        ledger.finished(queue.addr());
    }
    if event.is_null() {
        return below!(clReleaseEvent(own));
    }
    ledger.created(call, own.addr());
    ledger.events.insert(own.addr(), record);
    event.write(own);
    CL_SUCCESS
}

fn using(buffers: &[(Raw, bool)]) -> Command {
    let buffers = buffers.iter().map(|(buffer, writes)| (buffer.addr(), *writes)).collect();
    Command { buffers, ..Command::default() }
}

macro_rules! transfer {
    ($name:ident, $call:ident, $pointer:ty, $uploads:expr) => {
        unsafe extern "C" fn $name(
            queue: Raw,
            buffer: Raw,
            blocking: u32,
            offset: usize,
            bytes: usize,
            host: $pointer,
            count: u32,
            after: *const Raw,
            event: *mut Raw,
        ) -> i32 {
            let (start, order) = (
                host.expose_provenance(),
                Order { queue, blocking: blocking != 0, count, after, event },
            );
            let command = Command {
                host: Some((start..start + bytes, $uploads)),
                ..using(&[(buffer, $uploads)])
            };
            submit(stringify!($call), order, command, |event| {
                below!($call(queue, buffer, blocking, offset, bytes, host, count, after, event))
            })
        }
    };
}

transfer!(read, clEnqueueReadBuffer, Raw, false);
transfer!(write, clEnqueueWriteBuffer, *const c_void, true);

unsafe extern "C" fn copy(
    queue: Raw,
    from: Raw,
    to: Raw,
    start: usize,
    end: usize,
    bytes: usize,
    count: u32,
    after: *const Raw,
    event: *mut Raw,
) -> i32 {
    let order = Order { queue, blocking: false, count, after, event };
    submit("clEnqueueCopyBuffer", order, using(&[(from, false), (to, true)]), |event| {
        below!(clEnqueueCopyBuffer(queue, from, to, start, end, bytes, count, after, event))
    })
}

unsafe extern "C" fn map(
    queue: Raw,
    buffer: Raw,
    blocking: u32,
    flags: u64,
    offset: usize,
    bytes: usize,
    count: u32,
    after: *const Raw,
    event: *mut Raw,
    status: *mut i32,
) -> Raw {
    if imitation::is_old() && flags & !(CL_MAP_READ | CL_MAP_WRITE) != 0 {
        put(status, imitation::refuse_newer());
        return null_mut();
    }
    if devices::behind(queue).is_some_and(|device| device.shadows_maps) {
        imitation::map_through_shadow(buffer);
    }
    let (order, mut start) =
        (Order { queue, blocking: blocking != 0, count, after, event }, null_mut());
    let command = Command { maps: true, ..using(&[(buffer, true)]) };
    let outcome = submit("clEnqueueMapBuffer", order, command, |event| {
        let mut status = 0;
        start = below!(clEnqueueMapBuffer(
            queue,
            buffer,
            blocking,
            flags,
            offset,
            bytes,
            count,
            after,
            event,
            &mut status
        ));
        status
    });
    if let Some(record) = LEDGER.lock().buffers.get_mut(&buffer.addr()) {
        record.maps.extend((outcome == CL_SUCCESS).then(|| start.addr()..start.addr() + bytes));
    }
    put(status, outcome);
    start
}

unsafe extern "C" fn unmap(
    queue: Raw,
    buffer: Raw,
    start: Raw,
    count: u32,
    after: *const Raw,
    event: *mut Raw,
) -> i32 {
    let order = Order { queue, blocking: false, count, after, event };
    let command = Command { maps: true, ..using(&[(buffer, true)]) };
    submit("clEnqueueUnmapMemObject", order, command, |event| {
        LEDGER.lock().unmapped(buffer.addr(), start.addr());
        below!(clEnqueueUnmapMemObject(queue, buffer, start, count, after, event))
    })
}

unsafe extern "C" fn launch(
    queue: Raw,
    kernel: Raw,
    dimensions: u32,
    offset: *const usize,
    global: *const usize,
    group: *const usize,
    count: u32,
    after: *const Raw,
    event: *mut Raw,
) -> i32 {
    if let Some(status) = imitation::refuses_launch(queue, kernel, group) {
        return status;
    }
    let arguments = LEDGER.lock().arguments.get(&kernel.addr()).cloned().unwrap_or_default();
    let command = Command { buffers: arguments.into_values().collect(), ..Command::default() };
    let order = Order { queue, blocking: false, count, after, event };
    submit("clEnqueueNDRangeKernel", order, command, |event| {
        let enqueue = |event| {
            below!(clEnqueueNDRangeKernel(
                queue, kernel, dimensions, offset, global, group, count, after, event
            ))
        };
        if devices::behind(queue).is_some_and(|device| device.skips_work) && *global != 4 * *group {
            return below!(clEnqueueMarkerWithWaitList(queue, count, after, event));
        }
        (0..devices::behind(queue).map_or(0, |device| device.repeats))
            .for_each(|_| _ = enqueue(null_mut()));
        let status = enqueue(event);
        if status == CL_SUCCESS {
            watchdog::time(*event);
        }
        status
    })
}

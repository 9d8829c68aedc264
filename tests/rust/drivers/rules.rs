//! The strict layer's rules: a control trips each, and clradio trips none.

use std::ffi::c_void;
use std::ptr::null_mut;

use clradio::{Complex32, Device, Graph, Item, Transfer};
use clradio_device::Pinned;
use clradio_runtime::{Input, Output, Pipeline};
use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::event::Event;
use opencl3::kernel::Kernel;
use opencl3::memory::*;
use opencl3::program::Program;

use super::Child;
use crate::common::{Chain, application_context, assert_close, block, noise, opencl, widen};

const BYTES: usize = 8192;

/// An application that calls OpenCL by itself.
struct Naive {
    context: Context,
    queues: [CommandQueue; 2],
    buffers: [Buffer<u8>; 2],
    /// Pinned, and mapped at `host`.
    staging: Buffer<u8>,
    host: *mut u8,
}

impl Naive {
    unsafe fn new() -> Self {
        let context = application_context();
        let queues = [(); 2].map(|()| CommandQueue::create_default(&context, 0).unwrap());
        // SAFETY: no host pointer is given, and the map is waited for.
        unsafe {
            let buffer = |flags| Buffer::create(&context, flags, BYTES, null_mut()).unwrap();
            let (buffers, staging) = ([buffer(0), buffer(0)], buffer(CL_MEM_ALLOC_HOST_PTR));
            let mut host = null_mut();
            queues[0]
                .enqueue_map_buffer(&staging, 1, CL_MAP_WRITE, 0, BYTES, &mut host, &[])
                .unwrap();
            Self { context, queues, buffers, staging, host: host.cast() }
        }
    }

    /// Starts to write 64 bytes of staging to a buffer, on a queue.
    unsafe fn upload(&mut self, queue: usize, buffer: usize, offset: usize) -> Event {
        // SAFETY: the bytes lie in the map.
        unsafe {
            let source = std::slice::from_raw_parts(self.host.add(offset), 64);
            self.queues[queue]
                .enqueue_write_buffer(&mut self.buffers[buffer], 0, 0, source, &[])
                .unwrap()
        }
    }

    fn kernel(&self, source: &str) -> Kernel {
        let program = Program::create_and_build_from_source(&self.context, source, "").unwrap();
        Kernel::create(&program, "run").unwrap()
    }

    unsafe fn launch(
        &self,
        kernel: &Kernel,
        buffer: &Buffer<u8>,
        group: usize,
    ) -> opencl3::Result<Event> {
        // SAFETY: the kernels here touch only a buffer's first bytes.
        unsafe {
            kernel.set_arg(0, &buffer.get())?;
            self.queues[0].enqueue_nd_range_kernel(kernel.get(), 1, null_mut(), &group, &group, &[])
        }
    }
}

impl Drop for Naive {
    fn drop(&mut self) {
        self.queues.iter().for_each(|queue| queue.finish().unwrap());
    }
}

const STORE: &str = "kernel void run(global int *y) { *y = 1; }";

type Misuse = fn(&mut Naive);

#[test]
fn a_control_trips_each_rule() {
    // SAFETY: each breaks a rule of ours, but nothing that PoCL minds.
    let controls: [(&str, Misuse); 11] = unsafe {
        [
            ("no rule was broken", |app| drop([app.upload(0, 0, 0), app.upload(1, 1, 4096)])),
            ("a host pointer came from outside the pool", |app| {
                app.queues[0]
                    .enqueue_write_buffer(&mut app.buffers[0], 1, 0, &[0; 64], &[])
                    .unwrap();
            }),
            ("a buffer was made with USE_HOST_PTR", |app| {
                Buffer::<u8>::create(&app.context, CL_MEM_USE_HOST_PTR, 64, app.host.cast())
                    .unwrap();
            }),
            ("two transfers in flight shared a page", |app| {
                drop([app.upload(0, 0, 0), app.upload(1, 1, 64)]);
            }),
            ("a buffer was reused before its event", |app| {
                drop([app.upload(0, 0, 0), app.upload(1, 0, 4096)]);
            }),
            ("the source of an upload was reused before its event", |app| {
                app.upload(0, 0, 0);
                *app.host ^= 1;
            }),
            ("a buffer was released before its event", |app| {
                app.upload(0, 0, 0);
                app.buffers[0] = Buffer::create(&app.context, 0, BYTES, null_mut()).unwrap();
            }),
            ("a command used a mapped buffer", |app| {
                app.launch(&app.kernel(STORE), &app.staging, 1).unwrap();
            }),
            ("a map would have blocked its thread", |app| {
                app.upload(0, 0, 0);
                app.queues[0]
                    .enqueue_map_buffer(
                        &app.buffers[1],
                        0,
                        CL_MAP_READ,
                        0,
                        64,
                        &mut null_mut(),
                        &[],
                    )
                    .unwrap();
            }),
            ("there was a wait on an unflushed queue", |app| app.upload(0, 0, 0).wait().unwrap()),
            ("an object from clCreateKernel was leaked", |app| std::mem::forget(app.kernel(STORE))),
        ]
    };
    for (index, (rule, control)) in controls.into_iter().enumerate() {
        // SAFETY: as above.
        let body = || control(&mut unsafe { Naive::new() });
        if let Some(ending) = Child::strict().run(rule, body) {
            let verdicts: Vec<_> =
                ending.text.lines().filter_map(|l| l.strip_prefix("strict: ")).collect();
            assert_eq!((verdicts, ending.success), (vec![rule], index == 0), "{}", ending.text);
        }
    }
}

#[test]
fn the_imitations_refuse_what_their_devices_would() {
    // SAFETY: the buffers have no host pointer.
    let buffer = |app: &Naive, mib: usize| unsafe {
        Buffer::<u8>::create(&app.context, 0, mib << 20, null_mut())
    };
    // SAFETY: every launch here is harmless, were it to run.
    Child::imitating("small").pass("small", || unsafe {
        let app = Naive::new();
        let hungry = "kernel void run(global int *y) { local int t[5000]; t[*y & 1] = 1; barrier(1); *y = t[y[1] & 1]; }";
        let status = |source, group| app.launch(&app.kernel(source), &app.buffers[0], group).unwrap_err().0;
        assert_eq!([status(STORE, 128), status(hungry, 1)], [-54, -5]);
        assert_eq!([(); 4].map(|()| buffer(&app, 16)).iter().flatten().count(), 3);
    });
    // SAFETY: as above.
    let ending = Child::strict().with("STRICT_WATCHDOG", 1).run("watchdog", || unsafe {
        let app = Naive::new();
        let slow = "kernel void run(volatile global int *y) { for (int i = 0; i < 1 << 26; i++) *y += i; }";
        app.launch(&app.kernel(slow), &app.buffers[0], 1).unwrap();
    });
    assert!(ending.is_none_or(|e| !e.success && e.text.contains("would have reset the device")));
    // SAFETY: as above.
    let ending = Child::imitating("arc").run("callback", || unsafe {
        extern "C" fn ignore(_: *mut c_void, _: i32, _: *mut c_void) {}
        Naive::new().upload(0, 0, 0).set_callback(0, ignore, null_mut()).unwrap();
    });
    assert!(ending.is_none_or(|e| !e.success && e.text.contains("made the driver spin")));
    // SAFETY: as above.
    let ending = Child::imitating("clover").run("clover", || unsafe {
        let mut app = Naive::new();
        assert!(CommandQueue::create_default(&app.context, CL_QUEUE_PROFILING_ENABLE).is_err());
        let large = buffer(&app, 300).unwrap();
        assert_eq!(
            app.queues[0]
                .enqueue_copy_buffer(&large, &mut app.buffers[0], 0, 0, 64, &[])
                .unwrap_err()
                .0,
            -4
        );
        assert!(app.queues[0].enqueue_marker_with_wait_list(&[]).is_err());
    });
    assert!(
        ending
            .is_none_or(|e| e.text.contains("1 passed") && e.text.contains("more than OpenCL 1.1"))
    );
}

#[test]
fn many_threads_break_no_rule() {
    Child::strict().pass("", || {
        crate::threads::crowd(|index| {
            opencl().with_transfer([Transfer::Mapped, Transfer::Staged][index / 4 % 2])
        });
    });
}

#[test]
fn transfers_of_a_users_pool_memory_share_no_page() {
    Child::strict().pass("", || {
        let (device, x) = (opencl().with_transfer(Transfer::Staged), noise(1, 300_000));
        device.set_memory_budget(16 << 20);
        let [mut from, to] = [(); 2].map(|()| Pinned::new(&device, 8 * x.len()).unwrap());
        from.bytes_mut().copy_from_slice(bytemuck::cast_slice(&x));
        let mut graph = Graph::new(&device);
        let input = graph.input(Item::COMPLEX).unwrap();
        let node = graph.add(&block("keep_one_in_n", [("n", 3.into())]), &[input]).unwrap();
        let mut pipeline = Pipeline::new(graph, &[input], &[node.output(0)]).unwrap();
        // SAFETY: nothing else uses either.
        let (source, target) =
            unsafe { (&from.memory().as_ref()[24..], &mut to.memory().as_mut()[8..]) };
        let target = &mut target[..pipeline.plan(&[source.len()], 0).unwrap()[0]];
        let (inputs, outputs) =
            (vec![Input::Host(source, Some(&from))], vec![Output::Host(target, Some(&to))]);
        pipeline.run(inputs, 0, outputs, &mut || true).unwrap();
        let expected: Vec<_> = x[5..].iter().step_by(3).copied().collect();
        assert_close(bytemuck::cast_slice::<_, Complex32>(target), &widen(&expected));
    });
}

#[test]
fn where_maps_copy_a_stream_is_staged() {
    let stream = || {
        let (x, blocks) = (noise(1, 1000), [block("conjugate", [])]);
        let mut chain = Chain::new(&opencl(), &blocks);
        let expected = Vec::from_iter(x.iter().map(Complex32::conj));
        (0..100).for_each(|_| assert_eq!(chain.run::<_, Complex32>(&x), expected));
    };
    let child = Child::imitating("meteor").with("CLRADIO_CACHE_DIR", "/dev/null");
    child.pass("measured", stream);
    let forced = child.with("CLRADIO_TRANSFER", "mapped").run("forced", stream);
    assert!(forced.is_none_or(|it| !it.success && it.text.contains("through maps that copy")));
}

#[test]
fn an_apu_has_more_memory_than_amds_driver_reports() {
    let lease = || {
        let device = Device::open("gpu").unwrap();
        (0..6).map(|_| device.lease(64 << 20)).collect::<clradio::Result<Vec<_>>>().map(drop)
    };
    Child::imitating("apu").pass("by default", || {
        assert_eq!(Device::open("gpu").unwrap().batch_bytes(), 8 << 20);
        lease().unwrap();
    });
    let reported = Child::imitating("apu").with("CLRADIO_MEMORY_MIB", 256);
    reported.pass("half of the report", || assert!(lease().is_err()));
    // Another driver's report is the truth.
    Child::imitating("small").pass("small", || assert_eq!(opencl().memory_budget(), 32 << 20));
}

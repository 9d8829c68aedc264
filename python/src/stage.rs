//! The Rust side of a GNU Radio block.

use std::cell::Cell;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicBool, Ordering};

use clradio::{Block, Control};
use parking_lot::Mutex;
use pyo3::ffi::{PyGILState_Ensure, PyGILState_Release, PyGILState_STATE};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};

use crate::device::Device;
use crate::raise;
use crate::value::{builder, settings, to_python};

/// The GIL is released before the stage is locked for anything slow.
#[pyclass(frozen, module = "clradio._core")]
pub(crate) struct Stage {
    stage: Mutex<clradio_blocks::Stage>,
    block: Block,
    control: Control,
    /// Whether the block must be called even with no input.
    busy: AtomicBool,
}

/// Keeps this thread's Python state between calls, or stops doing so. GNU Radio would otherwise make
/// and destroy it for every call, which maps and unmaps memory, and so interrupts every other thread.
#[pyfunction]
pub(crate) fn keep_thread_state(_py: Python<'_>, keep: bool) {
    thread_local!(static KEPT: Cell<bool> = const { Cell::new(false) });
    // SAFETY: the GIL is held before and after, so these only count users of the state, in pairs.
    unsafe {
        match (KEPT.replace(keep), keep) {
            (false, true) => _ = PyGILState_Ensure(),
            (true, false) => PyGILState_Release(PyGILState_STATE::PyGILState_LOCKED),
            _ => {}
        }
    }
}

/// A stretch of one of GNU Radio's rings.
struct Ring {
    start: NonNull<u8>,
    items: usize,
}

// SAFETY: the ring is plain memory, lent to this thread's call.
unsafe impl Send for Ring {}

impl Ring {
    fn new(capsule: &Bound<'_, PyCapsule>, items: usize) -> PyResult<Self> {
        Ok(Self { start: capsule.pointer_checked(None)?.cast(), items })
    }

    fn bytes(&self, item_bytes: usize) -> *mut [u8] {
        ptr::slice_from_raw_parts_mut(self.start.as_ptr(), self.items * item_bytes)
    }
}

#[pymethods]
impl Stage {
    #[new]
    fn new(
        py: Python<'_>,
        kind: &str,
        params: &Bound<'_, PyDict>,
        device: &Device,
    ) -> PyResult<Self> {
        let builder = builder(kind, params)?;
        let made = py.detach(|| {
            let block = builder.build()?;
            let stage = clradio_blocks::Stage::new(&block, &device.0)?;
            Ok(Self {
                control: stage.control(),
                stage: Mutex::new(stage),
                block,
                busy: AtomicBool::new(false),
            })
        });
        made.map_err(raise)
    }

    fn get<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, &py.detach(|| self.control.get(name)).map_err(raise)?)
    }

    #[pyo3(signature = (**params))]
    fn set(&self, py: Python<'_>, params: Option<&Bound<'_, PyDict>>) -> PyResult<()> {
        let values = settings(self.block.kind(), params)?;
        let values = values.iter().map(|(name, value)| (name.as_str(), value.clone())).collect();
        py.detach(|| self.control.set_all(values)).map_err(raise)
    }

    fn rate(&self) -> (usize, usize) {
        self.block.rate()
    }

    fn item_bytes(&self) -> [Vec<usize>; 2] {
        self.stage.lock().item_bytes()
    }

    fn half_ring(&self) -> usize {
        self.stage.lock().half_ring()
    }

    fn restart(&self, py: Python<'_>, inputs: usize, outputs: usize) -> PyResult<()> {
        py.detach(|| self.stage.lock().restart(inputs, outputs)).map_err(raise)
    }

    fn unlink(&self, py: Python<'_>) -> PyResult<()> {
        self.busy.store(false, Ordering::Relaxed);
        py.detach(|| self.stage.lock().unlink()).map_err(raise)
    }

    fn link(&self, output: usize, reader: &Self, input: usize) -> PyResult<bool> {
        if ptr::eq(self, reader) {
            return Ok(false);
        }
        self.stage.lock().link(output, &mut reader.stage.lock(), input).map_err(raise)
    }

    fn keep_on_device(&self, output: usize) -> PyResult<()> {
        self.stage.lock().keep_on_device(output).map_err(raise)
    }

    fn allow_backlog(&self, items: usize) {
        self.stage.lock().allow_backlog(items);
    }

    /// Whether it has outputs still to give.
    fn is_busy(&self) -> bool {
        self.busy.load(Ordering::Relaxed)
    }

    fn reads_rings(&self) -> bool {
        self.stage.lock().reads_rings()
    }

    fn tag_offset(&self, input: u64) -> u64 {
        self.stage.lock().tag_offset(input)
    }

    /// Makes the scheduler call the block at once.
    fn demand_call(&self) {
        self.busy.store(true, Ordering::Relaxed);
    }

    /// Takes the arguments of GNU Radio's `handle_general_work`, and no others. Then come the items
    /// that wait in the fullest output ring, and the most to take.
    fn work(
        &self,
        py: Python<'_>,
        space: usize,
        available: Vec<usize>,
        inputs: Vec<Bound<'_, PyCapsule>>,
        outputs: Vec<Bound<'_, PyCapsule>>,
        limits: (usize, usize),
    ) -> PyResult<(usize, usize, bool)> {
        let inputs = inputs.iter().zip(available).map(|(ring, items)| Ring::new(ring, items));
        let inputs = inputs.collect::<PyResult<Vec<_>>>()?;
        let outputs =
            outputs.iter().map(|ring| Ring::new(ring, space)).collect::<PyResult<Vec<_>>>()?;
        let progress = py.detach(move || {
            let mut stage = self.stage.lock();
            let [input_bytes, output_bytes] = stage.item_bytes();
            // SAFETY: for this call, the scheduler keeps writers off so many items of each input.
            let inputs: Vec<_> = inputs
                .iter()
                .zip(input_bytes)
                .map(|(ring, size)| unsafe { &*ring.bytes(size) })
                .collect();
            // SAFETY: likewise it keeps everyone off so many items of each output.
            let mut outputs: Vec<_> = outputs
                .iter()
                .zip(output_bytes)
                .map(|(ring, size)| unsafe { &mut *ring.bytes(size) })
                .collect();
            let progress = stage.work(&inputs, &mut outputs, limits.0, limits.1);
            self.busy.store(progress.is_err() || stage.owed() > 0, Ordering::Relaxed);
            progress
        });
        progress
            .map(|progress| (progress.consumed, progress.produced, progress.place_tags))
            .map_err(raise)
    }
}

//! Graphs and their buffers, for the NumPy interface.
//!
//! The limited API of Python 3.9 has no buffer protocol, so the package passes each array as its
//! address and size, and holds on to it for the call.

use std::time::{Duration, Instant};

use clradio::{Graph, Item, Port};
use clradio_runtime::{Calls, Input, Output};
use parking_lot::Mutex;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::catalogue::{Ports, ports};
use crate::device::Device;
use crate::plan::{Node, Plan, Wire, plan};
use crate::value::{settings, to_python};
use crate::{datum, raise};

/// How often a long call checks for Ctrl-C.
const LOOK: Duration = Duration::from_millis(50);

/// Bytes on a device.
#[pyclass(frozen, module = "clradio._core")]
pub(crate) struct DeviceBytes(clradio_runtime::DeviceArray);

/// Pool memory that stays with the host.
#[pyclass(frozen, module = "clradio._core")]
pub(crate) struct Pinned(clradio_device::Pinned);

/// An array's address and bytes, and the pool memory that it lies in, if any.
#[derive(FromPyObject)]
pub(crate) struct Memory(usize, usize, Option<Py<Pinned>>);

impl Memory {
    fn pointer(&self) -> *mut [u8] {
        let start = if self.1 == 0 {
            std::ptr::dangling_mut()
        } else {
            std::ptr::with_exposed_provenance_mut(self.0)
        };
        std::ptr::slice_from_raw_parts_mut(start, self.1)
    }

    fn read(&self) -> &[u8] {
        // SAFETY: the package passes only contiguous arrays that it keeps alive.
        unsafe { &*self.pointer() }
    }

    pub(crate) fn write(&mut self) -> &mut [u8] {
        self.write_pinned().0
    }

    fn write_pinned(&mut self) -> (&mut [u8], Option<&clradio_device::Pinned>) {
        // SAFETY: as above, and the package passes no output that overlaps another array of the
        // call. The slice borrows `self` mutably, so only one exists at a time.
        (unsafe { &mut *self.pointer() }, self.pinned())
    }

    fn pinned(&self) -> Option<&clradio_device::Pinned> {
        self.2.as_ref().map(|pinned| &pinned.get().0)
    }
}

#[pymethods]
impl DeviceBytes {
    #[new]
    fn new(py: Python<'_>, device: &Device, memory: Memory) -> PyResult<Self> {
        py.detach(|| clradio_runtime::DeviceArray::upload(&device.0, memory.read()))
            .map(Self)
            .map_err(raise)
    }

    fn bytes(&self) -> usize {
        self.0.bytes()
    }

    fn wait(&self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| self.0.wait()).map_err(raise)
    }

    /// A strided selection of elements of `size` bytes. Each axis is a length and a stride.
    fn strided_copy(
        &self,
        py: Python<'_>,
        size: usize,
        first: usize,
        axes: Vec<(usize, isize)>,
    ) -> PyResult<Self> {
        py.detach(|| self.0.strided_copy(size, first, &axes)).map(Self).map_err(raise)
    }

    fn followed_by(&self, other: &Self) -> PyResult<Self> {
        let mut both = self.0.clone();
        both.append(&other.0).map(|()| Self(both)).map_err(raise)
    }

    /// Copies the bytes to a host array of the same size.
    fn download(&self, py: Python<'_>, mut memory: Memory) -> PyResult<()> {
        let download = || {
            let (mut rest, mut target) = (self.0.clone(), memory.write());
            while rest.bytes() > 0 {
                for part in rest.split_to(8 << 20).download()? {
                    clradio_device::native::threads::copy(
                        part.wait()?,
                        target.split_off_mut(..part.bytes()).unwrap_or_default(),
                    );
                }
            }
            Ok(())
        };
        py.detach(download).map_err(raise)
    }
}

#[pymethods]
impl Pinned {
    #[new]
    fn new(py: Python<'_>, device: &Device, bytes: usize) -> PyResult<Self> {
        py.detach(|| clradio_device::Pinned::new(&device.0, bytes)).map(Self).map_err(raise)
    }

    fn address(&self) -> usize {
        self.0.memory().expose_provenance().get()
    }
}

enum Source {
    Device(Py<DeviceBytes>),
    Host(Memory),
}

/// A derived conversion would build an exception for each variant that doesn't fit, in every call.
impl FromPyObject<'_, '_> for Source {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        match object.cast::<DeviceBytes>() {
            Ok(array) => Ok(Self::Device(array.to_owned().unbind())),
            Err(_) => object.extract().map(Self::Host),
        }
    }
}

type Burst = (u64, u64, f64, f64, f64);

#[pyclass(frozen, module = "clradio._core")]
pub(crate) struct Pipeline {
    pipeline: Mutex<clradio_runtime::Pipeline>,
    /// The control of each block that Python added, without the implicit `stream_to_vector`s.
    controls: Vec<clradio::Control>,
    nodes: Vec<clradio::NodeId>,
    /// Where device arrays come from and go to, even if `auto` has moved the graph.
    device: clradio::Device,
}

fn assemble(
    device: &clradio::Device,
    items: &[Item],
    plan: &Plan,
    outputs: &[Wire],
) -> clradio::Result<Pipeline> {
    let (mut graph, mut controls, mut nodes) =
        (Graph::without_warnings(device), Vec::new(), Vec::<clradio::NodeId>::new());
    let inputs =
        items.iter().map(|item| graph.input(*item)).collect::<clradio::Result<Vec<_>>>()?;
    let port = |nodes: &[clradio::NodeId], (node, index): Wire| -> Port {
        inputs.get(node).copied().unwrap_or_else(|| nodes[node - inputs.len()].output(index))
    };
    for (block, wires) in plan {
        let grouped = wires.iter().map(|(wire, grouping)| match grouping {
            Some(grouping) => {
                graph.add(grouping, &[port(&nodes, *wire)]).map(|node| node.output(0))
            }
            None => Ok(port(&nodes, *wire)),
        });
        let ports = grouped.collect::<clradio::Result<Vec<_>>>()?;
        nodes.push(graph.add(block, &ports)?);
        controls.push(graph.control(nodes[nodes.len() - 1])?);
    }
    let outputs: Vec<_> = outputs.iter().map(|wire| port(&nodes, *wire)).collect();
    Ok(Pipeline {
        pipeline: Mutex::new(clradio_runtime::Pipeline::new(graph, &inputs, &outputs)?),
        controls,
        nodes,
        device: device.clone(),
    })
}

#[pymethods]
impl Pipeline {
    #[new]
    fn new(
        py: Python<'_>,
        device: &Device,
        inputs: Vec<(String, usize)>,
        nodes: Vec<Node<'_>>,
        outputs: Vec<Wire>,
    ) -> PyResult<Self> {
        let (items, plan) = plan(inputs, nodes)?;
        py.detach(|| assemble(&device.0, &items, &plan, &outputs)).map_err(raise)
    }

    fn items(&self) -> PyResult<[Ports; 2]> {
        Ok(self.lock()?.items().map(|items| ports(&items)))
    }

    fn get<'py>(&self, py: Python<'py>, node: usize, name: &str) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, &py.detach(|| self.controls[node].get(name)).map_err(raise)?)
    }

    /// With no item, the change acts on the next.
    #[pyo3(signature = (node, params, item = None))]
    fn set(
        &self,
        py: Python<'_>,
        node: usize,
        params: &Bound<'_, PyDict>,
        item: Option<u64>,
    ) -> PyResult<()> {
        let values = settings(self.controls[node].kind(), Some(params))?;
        let values = values.iter().map(|(name, value)| (name.as_str(), value.clone())).collect();
        py.detach(|| self.controls[node].set_when(item, values)).map_err(raise)
    }

    fn read_at(&self, node: usize, item: u64, name: &str, every: Option<u64>) -> PyResult<()> {
        self.controls[node].read_at(item, name, every).map_err(raise)
    }

    fn subscribe(&self, node: usize) -> PyResult<()> {
        self.lock()?.graph().subscribe(self.nodes[node]).map_err(raise)
    }

    /// Each message's offset, key and value.
    fn messages<'py>(
        &self,
        py: Python<'py>,
        node: usize,
    ) -> PyResult<Vec<(u64, String, Bound<'py, PyAny>)>> {
        let all = self.lock()?.graph().messages(self.nodes[node]).map_err(raise)?;
        all.into_iter()
            .map(|it| Ok((it.offset, it.key, datum::to_python(py, &it.value)?)))
            .collect()
    }

    /// Whether an output holds samples that the last run had no room for.
    fn has_rest(&self) -> PyResult<bool> {
        let mut pipeline = self.lock()?;
        let runner = pipeline.runner();
        Ok((0..runner.outputs().len()).any(|output| runner.available(output) > 0))
    }

    fn plan(&self, bytes: Vec<usize>, generated: usize) -> PyResult<Vec<usize>> {
        self.lock()?.plan(&bytes, generated).map_err(raise)
    }

    /// Lets `auto` choose for calls of so many items, rather than for the first call's.
    fn place(&self, py: Python<'_>, items: usize) -> PyResult<()> {
        py.detach(|| self.lock()?.graph().place(Some(Calls::Of(items))).map_err(raise))
    }

    /// Runs what was planned, and gives each output's bytes. Without `outputs`, the results stay
    /// on the device.
    fn run(
        &self,
        py: Python<'_>,
        inputs: Vec<Source>,
        generated: usize,
        mut outputs: Option<Vec<Memory>>,
    ) -> PyResult<(Vec<usize>, Vec<DeviceBytes>)> {
        let (mut interruption, mut looked) = (None, Instant::now());
        let outcome = py.detach(|| {
            let mut pipeline = self.lock()?;
            let count = if outputs.is_some() { 0 } else { pipeline.items()[1].len() };
            let mut arrays = vec![clradio_runtime::DeviceArray::new(pipeline.device()); count];
            if inputs.iter().any(|source| matches!(source, Source::Device(_))) {
                pipeline.graph().place(None).map_err(raise)?;
            }
            let inputs = inputs.iter().map(|source| match source {
                Source::Device(array) => match array.get().0.clone() {
                    array if array.is_on(&self.device) => {
                        array.moved_to(pipeline.device()).map(Input::Device)
                    }
                    array => Ok(Input::Device(array)),
                },
                Source::Host(memory) => Ok(Input::Host(memory.read(), memory.pinned())),
            });
            let inputs = inputs.collect::<clradio::Result<_>>().map_err(raise)?;
            let on_host = outputs.iter_mut().flatten().map(Memory::write_pinned);
            let on_host = on_host.map(|(bytes, pinned)| Output::Host(bytes, pinned));
            let outputs = on_host.chain(arrays.iter_mut().map(Output::Device)).collect();
            let mut go_on = || {
                if looked.elapsed() > LOOK {
                    (interruption, looked) =
                        (Python::attach(|py| py.check_signals()).err(), Instant::now());
                }
                interruption.is_none()
            };
            let made = pipeline.run(inputs, generated, outputs, &mut go_on).map_err(raise)?;
            let arrays =
                arrays.into_iter().map(|array| array.moved_to(&self.device).map(DeviceBytes));
            Ok((
                made.iter().map(|it| it.bytes).collect(),
                arrays.collect::<clradio::Result<_>>().map_err(raise)?,
            ))
        });
        interruption.map_or(outcome, Err)
    }

    fn bursts(&self, node: usize, and_ongoing: bool) -> PyResult<Vec<Burst>> {
        let mut pipeline = self.lock()?;
        let mut all = pipeline.graph().bursts(self.nodes[node]).map_err(raise)?;
        if and_ongoing {
            all.extend(pipeline.graph().ongoing_bursts(self.nodes[node]).map_err(raise)?);
        }
        Ok(all.iter().map(|it| (it.start, it.length, it.frequency, it.bandwidth, it.snr)).collect())
    }

    fn delay(&self) -> PyResult<f64> {
        self.lock()?.delay().map_err(raise)
    }

    fn rewind(&self) -> PyResult<bool> {
        Ok(self.lock()?.rewind())
    }

    fn reach(&self) -> PyResult<u64> {
        self.lock()?.reach().map_err(raise)
    }

    fn skip(&self, py: Python<'_>, items: u64) -> PyResult<Vec<u64>> {
        py.detach(|| self.lock()?.skip(items).map_err(raise))
    }
}

impl Pipeline {
    /// The package admits one thread at a time, so only a signal handler can find this locked.
    fn lock(&self) -> PyResult<parking_lot::MutexGuard<'_, clradio_runtime::Pipeline>> {
        self.pipeline
            .try_lock()
            .ok_or_else(|| PyRuntimeError::new_err("the graph is in the middle of a call"))
    }
}

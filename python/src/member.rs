//! Python bindings for the Rust side of a GNU Radio block.

use std::ptr::NonNull;
use std::sync::Arc;

use clradio_gr::region::{self, Alignment};
use clradio_runtime::spec::{Argument, Form};
use clradio_runtime::{Block, Datum, Spec, Stock};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};

use crate::catalogue::{Ports, ports};
use crate::device::Device;
use crate::plan::{Node, Wire, plan};
use crate::value::{builder, from_python, settings, to_python};
use crate::{datum, raise};

#[pyclass(frozen, module = "clradio._core")]
pub(crate) struct Member {
    pub core: Arc<region::Member>,
    declared: Option<(&'static Spec, &'static Stock)>,
}

/// A device, or its name.
#[derive(FromPyObject)]
pub(crate) enum Place {
    Opened(Py<Device>),
    Named(String),
}

impl Place {
    fn open(&self, spec: &Spec) -> clradio::Result<clradio::Device> {
        match self {
            Self::Opened(device) => Ok(device.get().0.clone()),
            Self::Named(name) => region::Member::open(spec, name),
        }
    }
}

fn arguments(
    spec: &Spec,
    declared: &[Argument],
    values: &[Bound<'_, PyAny>],
) -> PyResult<Vec<Datum>> {
    let one = |(argument, value): (&Argument, &Bound<'_, PyAny>)| {
        let flat = |value: &Bound<'_, PyAny>| {
            from_python(spec.name, argument.param, value).map(Datum::from)
        };
        match argument.form {
            _ if value.is_none() && argument.takes_nothing() => Ok(Datum::Nothing),
            Form::RealRows | Form::ComplexRows | Form::Decisions => {
                value.try_iter()?.map(|row| flat(&row?)).collect::<PyResult<_>>().map(Datum::List)
            }
            _ => flat(value),
        }
    };
    declared.iter().zip(values).map(one).collect()
}

#[pymethods]
impl Member {
    /// Makes any kind of block, without stock methods.
    #[new]
    fn new(
        py: Python<'_>,
        kind: &str,
        params: &Bound<'_, PyDict>,
        device: Place,
    ) -> PyResult<Self> {
        let builder = builder(kind, params)?;
        let made = py.detach(|| {
            let device = device.open(clradio_blocks::spec_named(kind)?)?;
            region::Member::new(&builder.build()?, &device)
        });
        Ok(Self { core: made.map_err(raise)?, declared: None })
    }

    #[staticmethod]
    fn stock(
        py: Python<'_>,
        name: &str,
        values: Vec<Bound<'_, PyAny>>,
        device: Place,
    ) -> PyResult<Self> {
        let (spec, stock) = region::Member::constructor(name).map_err(raise)?;
        let values = arguments(spec, &stock.arguments, &values)?;
        let made = py.detach(|| region::Member::stock(name, &values, &device.open(spec)?));
        Ok(Self { core: made.map_err(raise)?, declared: Some((spec, stock)) })
    }

    /// Checks a stock constructor's arguments without opening a device.
    #[staticmethod]
    fn check(name: &str, values: Vec<Bound<'_, PyAny>>) -> PyResult<()> {
        let (spec, stock) = region::Member::constructor(name).map_err(raise)?;
        stock.block(spec, &arguments(spec, &stock.arguments, &values)?).map(drop).map_err(raise)
    }

    /// The address of a new handle, which exactly one C++ block must take ownership of.
    fn handle(&self) -> usize {
        Box::into_raw(clradio_gr::Handle::new(self.core.clone())).expose_provenance()
    }

    /// For the inputs and for the outputs: the fewest ports, the most ports, and the item sizes.
    fn ports(&self) -> [(usize, usize, Vec<usize>); 2] {
        self.core.ports().clone().map(|ports| (ports.fewest, ports.most, ports.sizes))
    }

    fn number(&self) -> u64 {
        self.core.number()
    }

    fn rate(&self) -> (usize, usize) {
        self.core.rate()
    }

    fn message_ports(&self) -> [Vec<&'static str>; 2] {
        self.core.message_ports()
    }

    fn tag_policy(&self) -> Option<u32> {
        self.core.tag_policy()
    }

    fn device(&self) -> Device {
        Device(self.core.device())
    }

    fn failure(&self) -> Option<PyErr> {
        self.core.failure().map(raise)
    }

    fn get<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, &py.detach(|| self.core.control().get(name)).map_err(raise)?)
    }

    #[pyo3(signature = (**params))]
    fn set(&self, py: Python<'_>, params: Option<&Bound<'_, PyDict>>) -> PyResult<()> {
        let control = self.core.control();
        let values = settings(py.detach(|| control.kind()), params)?;
        let values = values.iter().map(|(name, value)| (name.as_str(), value.clone())).collect();
        py.detach(|| control.set_all(values)).map_err(raise)
    }

    fn call<'py>(
        &self,
        py: Python<'py>,
        name: &str,
        values: Vec<Bound<'_, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let declared = self.declared.and_then(|(spec, stock)| {
            Some((spec, stock.methods.iter().find(|method| method.name == name)?))
        });
        let (spec, method) =
            declared.ok_or_else(|| PyTypeError::new_err(format!("there is no method {name}")))?;
        let values = match arguments(spec, &method.arguments, &values) {
            // A setter that returns a flag reports a wrong value with `False`, not an exception.
            Err(error)
                if method.result == Some(Form::Flag)
                    && !error.is_instance_of::<PyTypeError>(py) =>
            {
                log::warn!("{}", error.value(py));
                return datum::to_python(py, &false.into());
            }
            values => values?,
        };
        datum::to_python(py, &py.detach(|| self.core.call(name, &values)).map_err(raise)?)
    }

    fn handle_message(&self, py: Python<'_>, port: &str, message: &Bound<'_, PyAny>) {
        let message = datum::from_python(message);
        py.detach(|| self.core.handle_message(port, &message));
    }

    fn set_from_tags(&self, name: &str, key: &str) -> PyResult<()> {
        self.core.set_from_tags(name, key).map_err(raise)
    }

    /// Has a function called with the value of each tag `key`.
    fn follow_tags(&self, key: &str, setter: Py<PyAny>) -> PyResult<()> {
        let call = move |_: &region::Member, value: Datum| {
            let outcome = Python::attach(|py| setter.call1(py, (datum::to_python(py, &value)?,)));
            outcome.map(drop).map_err(|error| clradio::Error::invalid(error.to_string()))
        };
        self.core.follow_tags(key, Arc::new(call)).map_err(raise)
    }

    fn set_tag_policy(&self, policy: u32) {
        self.core.set_tag_policy(policy.into());
    }

    fn align(&self, synchronizes: bool, antennas: usize) {
        self.core.align(Alignment { synchronizes, antennas });
    }

    fn first_number(&self) -> Option<u64> {
        self.core.first_number()
    }
}

/// A member, its outputs, and its inputs. A further member may group an input into vectors.
type Part = (Member, Ports, Vec<(Wire, Option<Member>)>);

/// Makes a member for each block of a graph. Also gives the graph's inputs.
#[pyfunction]
pub(crate) fn gr_members(
    py: Python<'_>,
    inputs: Vec<(String, usize)>,
    nodes: Vec<Node<'_>>,
    device: Place,
) -> PyResult<(Ports, Vec<Part>)> {
    let (items, plan) = plan(inputs, nodes)?;
    let member = |block: &Block| -> clradio::Result<Member> {
        Ok(Member {
            core: region::Member::new(block, &device.open(block.spec())?)?,
            declared: None,
        })
    };
    let part = |(block, inputs): &(Block, Vec<(Wire, Option<Block>)>)| {
        let inputs =
            inputs.iter().map(|(wire, it)| Ok((*wire, it.as_ref().map(member).transpose()?)));
        Ok((member(block)?, ports(block.outputs()), inputs.collect::<clradio::Result<_>>()?))
    };
    let parts = py.detach(|| plan.iter().map(part).collect::<clradio::Result<_>>());
    Ok((ports(&items), parts.map_err(raise)?))
}

/// The C table, for the C++ block.
#[pyfunction]
pub(crate) fn gr_table(py: Python<'_>) -> PyResult<Bound<'_, PyCapsule>> {
    let table = NonNull::from(clradio_gr::clradio_core()).cast();
    // SAFETY: the table is static, and the call gives a new reference or an error.
    unsafe {
        let capsule = pyo3::ffi::PyCapsule_New(table.as_ptr(), std::ptr::null(), None);
        Ok(Bound::from_owned_ptr_or_err(py, capsule)?.cast_into_unchecked())
    }
}

/// The C++ block's files, each with its path.
#[pyfunction]
pub(crate) fn gr_sources() -> Vec<(&'static str, &'static str)> {
    clradio_gr::MODULE_SOURCES.into()
}

#[pyfunction]
pub(crate) fn gr_report(py: Python<'_>, numbers: Vec<u64>) -> String {
    py.detach(|| region::report(&region::members(&numbers)))
}

#[pyfunction]
pub(crate) fn gr_failures(numbers: Vec<u64>) -> Vec<PyErr> {
    region::members(&numbers).iter().filter_map(|member| member.failure().map(raise)).collect()
}

#[pyfunction]
pub(crate) fn gr_halt(py: Python<'_>) {
    py.detach(region::halt_all);
}

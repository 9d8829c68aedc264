//! The blocks' declarations, from which Python makes its classes.

use std::collections::HashMap;

use clradio::Item;
use clradio_blocks::registry;
use clradio_runtime::Datum;
use clradio_runtime::spec::{self, Engines, Form, Supplied};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::traced::{self, Trace};
use crate::value::{builder, to_python};
use crate::{datum, raise};

/// One kind of block.
#[pyclass(frozen, get_all, module = "clradio._core")]
pub(crate) struct Spec {
    /// What the core's functions take as the kind. Two traced functions may have one `name`.
    key: String,
    name: &'static str,
    doc: &'static str,
    engines: &'static str,
    params: Vec<Py<Param>>,
    constructors: Vec<Py<Constructor>>,
}

#[pyclass(frozen, get_all, module = "clradio._core")]
pub(crate) struct Param {
    name: &'static str,
    doc: &'static str,
    annotation: &'static str,
    /// `None` if it is required.
    default: Option<Py<PyAny>>,
    settable: bool,
    by_name: bool,
    axes: Vec<&'static str>,
    range: Option<(f64, f64)>,
    choices: Vec<&'static str>,
}

/// One constructor in GNU Radio.
#[pyclass(frozen, get_all, module = "clradio._core")]
pub(crate) struct Constructor {
    name: String,
    fixed: HashMap<&'static str, Py<PyAny>>,
    inputs: Option<(usize, usize)>,
    min_outputs: Option<usize>,
    max_outputs: Option<usize>,
    message_ports: Vec<&'static str>,
    arguments: Vec<Py<Argument>>,
    methods: Vec<Py<Method>>,
    /// Each method that changes just one argument, with that argument.
    callbacks: Vec<(String, Vec<&'static str>)>,
    /// For GRC's inputs and outputs: the vector length, the number, the type, and whether optional.
    sockets: Option<[Vec<GrcPorts>; 2]>,
}

type GrcPorts = (String, String, Option<String>, bool);

#[pymethods]
impl Constructor {
    /// Its inputs and outputs with the arguments' starting values.
    fn typical_ports(&self) -> PyResult<(Ports, Ports)> {
        let mut all = registry().iter().flat_map(|spec| spec.stock.iter().map(move |s| (spec, s)));
        let (spec, stock) = all.find(|(_, stock)| stock.name == self.name).expect("it is listed");
        let block = stock.typical(spec).map_err(raise)?;
        Ok((ports(block.inputs()), ports(block.outputs())))
    }
}

#[pyclass(frozen, get_all, module = "clradio._core")]
pub(crate) struct Argument {
    name: &'static str,
    form: &'static str,
    /// The form's type in a signature.
    annotation: &'static str,
    required: bool,
    default: Py<PyAny>,
    /// For a required argument, its initial value in GRC.
    starting: &'static str,
    param: &'static str,
    ours: bool,
    doc: Option<&'static str>,
    /// What GNU Radio supplies, and from which arguments.
    supplied: Option<(&'static str, Vec<&'static str>)>,
}

#[pyclass(frozen, get_all, module = "clradio._core")]
pub(crate) struct Method {
    name: String,
    doc: String,
    arguments: Vec<Py<Argument>>,
    result: Option<&'static str>,
}

/// A form's name, and its Python type in a signature.
fn spelling(form: Form) -> (&'static str, &'static str) {
    match form {
        Form::Flag => ("flag", "bool"),
        Form::Int => ("int", "int"),
        Form::Real => ("real", "float"),
        Form::Complex => ("complex", "complex"),
        Form::Text => ("text", "str"),
        Form::Source => ("source", "str"),
        Form::Names => ("names", "str"),
        Form::Ints => ("ints", "list[int]"),
        Form::Reals => ("reals", "list[float]"),
        Form::Doubles => ("doubles", "list[float]"),
        Form::Constellation => ("constellation", "digital.constellation"),
        Form::Decisions => ("decisions", "digital.constellation"),
        Form::Detector => ("detector", "int"),
        Form::Interpolator => ("interpolator", "int"),
        Form::Coding => ("coding", "int"),
        Form::Complexes => ("complexes", "list[complex]"),
        Form::RealRows => ("real_rows", "list[list[float]]"),
        Form::ComplexRows => ("complex_rows", "list[list[complex]]"),
        Form::Waveform => ("waveform", "int"),
        Form::Window => ("window", "int"),
        Form::TagPolicy => ("tag_policy", "int"),
    }
}

fn arguments(py: Python<'_>, all: &[spec::Argument]) -> PyResult<Vec<Py<Argument>>> {
    let one = |argument: &spec::Argument| {
        let argument = Argument {
            name: argument.name,
            form: spelling(argument.form).0,
            annotation: spelling(argument.form).1,
            required: argument.default.is_none(),
            default: datum::to_python(py, argument.default.as_ref().unwrap_or(&Datum::Nothing))?
                .unbind(),
            starting: argument.starting(),
            param: argument.param,
            ours: argument.ours,
            doc: argument.doc,
            supplied: argument.supplied.map(|supplied| match supplied {
                Supplied::Taps(from) => ("taps", from.into()),
                Supplied::Weights(length, param) => ("weights", vec![length, param]),
            }),
        };
        Py::new(py, argument)
    };
    all.iter().map(one).collect()
}

fn method(py: Python<'_>, method: &spec::Method) -> PyResult<Py<Method>> {
    let method = Method {
        name: method.name.clone(),
        doc: method.doc.clone(),
        arguments: arguments(py, &method.arguments)?,
        result: method.result.map(|form| spelling(form).0),
    };
    Py::new(py, method)
}

fn param(py: Python<'_>, param: &clradio_runtime::Param) -> PyResult<Py<Param>> {
    let default = param.default.as_ref().map(|value| to_python(py, value).map(Bound::unbind));
    let param = Param {
        name: param.name,
        doc: param.doc,
        annotation: spelling(param.form()).1,
        default: default.transpose()?,
        settable: param.settable,
        by_name: param.by_name,
        axes: param.axes.into(),
        range: param.range(),
        choices: param.choices().into(),
    };
    Py::new(py, param)
}

fn sockets(side: Vec<spec::GrcPorts>) -> Vec<GrcPorts> {
    side.into_iter().map(|each| (each.vlen, each.number, each.dtype, each.optional)).collect()
}

fn constructor(py: Python<'_>, stock: &clradio_runtime::Stock) -> PyResult<Py<Constructor>> {
    let fixed = stock.fixed.iter().map(|(name, value)| Ok((*name, to_python(py, value)?.unbind())));
    let constructor = Constructor {
        name: stock.name.clone(),
        fixed: fixed.collect::<PyResult<_>>()?,
        inputs: stock.inputs,
        min_outputs: stock.min_outputs,
        max_outputs: stock.max_outputs,
        message_ports: stock.message_ports().collect(),
        callbacks: stock
            .callbacks()
            .into_iter()
            .map(|(method, argument)| (method.into(), argument))
            .collect(),
        sockets: stock.sockets.clone().map(|sides| sides.map(sockets)),
        arguments: arguments(py, &stock.arguments)?,
        methods: stock.methods.iter().map(|each| method(py, each)).collect::<PyResult<_>>()?,
    };
    Py::new(py, constructor)
}

/// The constructors have the defaults of GNU Radio 3.10.`release`.
#[pyfunction]
#[pyo3(signature = (release = 0))]
pub(crate) fn catalogue(py: Python<'_>, release: u32) -> PyResult<Vec<Spec>> {
    registry().iter().map(|each| spec(py, each.name.into(), each, release)).collect()
}

/// Makes the kind of block for a Python function's trace.
#[pyfunction]
pub(crate) fn declare(py: Python<'_>, trace: Trace) -> PyResult<Spec> {
    let key = traced::declare(trace)?;
    spec(py, key.clone(), traced::find(&key).map_err(raise)?, 0)
}

fn spec(py: Python<'_>, key: String, spec: &clradio_runtime::Spec, release: u32) -> PyResult<Spec> {
    let constructors = spec.stock.iter().map(|each| constructor(py, &each.in_release(release)));
    Ok(Spec {
        key,
        name: spec.name,
        doc: spec.doc,
        engines: match spec.engines() {
            Engines::Both => "both",
            Engines::Loop => "loop",
            Engines::OpenCl => "opencl",
        },
        params: spec.params.iter().map(|each| param(py, each)).collect::<PyResult<_>>()?,
        constructors: constructors.collect::<PyResult<_>>()?,
    })
}

/// The type and vector length of each port.
pub(crate) type Ports = Vec<(&'static str, usize)>;

pub(crate) fn ports(items: &[Item]) -> Ports {
    items.iter().map(|item| (item.sample_type.name(), item.vlen)).collect()
}

/// Checks a block's parameters without a device, and returns its inputs, outputs and any warning.
#[pyfunction]
pub(crate) fn describe(
    kind: &str,
    params: &Bound<'_, PyDict>,
) -> PyResult<(Ports, Ports, Option<String>)> {
    let block = builder(kind, params)?.build().map_err(raise)?;
    Ok((ports(block.inputs()), ports(block.outputs()), block.warning()))
}

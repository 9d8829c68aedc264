//! The blocks' declarations, from which Python makes its classes.

use std::collections::HashMap;

use clradio::Item;
use clradio_blocks::registry;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::raise;
use crate::value::{builder, to_python};

/// One kind of block.
#[pyclass(frozen, get_all, module = "clradio._core")]
pub(crate) struct Spec {
    name: &'static str,
    doc: &'static str,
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
    range: Option<(f64, f64)>,
    choices: Vec<&'static str>,
}

/// One constructor in GNU Radio.
#[pyclass(frozen, get_all, module = "clradio._core")]
pub(crate) struct Constructor {
    name: String,
    signature: String,
    fixed: HashMap<&'static str, Py<PyAny>>,
    renamed: HashMap<&'static str, &'static str>,
    accessors: Vec<&'static str>,
    reporting: Vec<&'static str>,
    inputs: Option<(usize, usize)>,
    min_outputs: Option<usize>,
}

fn param(py: Python<'_>, param: &clradio_blocks::Param) -> PyResult<Py<Param>> {
    let default = param.default.as_ref().map(|value| to_python(py, value).map(Bound::unbind));
    let param = Param {
        name: param.name,
        doc: param.doc,
        annotation: param.python_type(),
        default: default.transpose()?,
        settable: param.settable,
        range: param.range(),
        choices: param.choices().into(),
    };
    Py::new(py, param)
}

fn constructor(py: Python<'_>, stock: &clradio_blocks::Stock) -> PyResult<Py<Constructor>> {
    let fixed = stock.fixed.iter().map(|(name, value)| Ok((*name, to_python(py, value)?.unbind())));
    let constructor = Constructor {
        name: stock.name.clone(),
        signature: stock.signature.clone(),
        fixed: fixed.collect::<PyResult<_>>()?,
        renamed: stock.renamed.iter().copied().collect(),
        accessors: stock.accessors.clone(),
        reporting: stock.reporting.clone(),
        inputs: stock.inputs,
        min_outputs: stock.min_outputs,
    };
    Py::new(py, constructor)
}

#[pyfunction]
pub(crate) fn catalogue(py: Python<'_>) -> PyResult<Vec<Spec>> {
    let spec = |spec: &clradio_blocks::Spec| {
        Ok(Spec {
            name: spec.name,
            doc: spec.doc,
            params: spec.params.iter().map(|each| param(py, each)).collect::<PyResult<_>>()?,
            constructors: spec
                .stock
                .iter()
                .map(|each| constructor(py, each))
                .collect::<PyResult<_>>()?,
        })
    };
    registry().iter().map(spec).collect()
}

/// The type and vector length of each port.
pub(crate) type Ports = Vec<(&'static str, usize)>;

pub(crate) fn ports(items: &[Item]) -> Ports {
    items.iter().map(|item| (item.sample_type.name(), item.vlen)).collect()
}

/// Checks a block's parameters on no device, and returns its inputs and outputs.
#[pyfunction]
pub(crate) fn describe(kind: &str, params: &Bound<'_, PyDict>) -> PyResult<(Ports, Ports)> {
    let block = builder(kind, params)?.build().map_err(raise)?;
    Ok((ports(block.inputs()), ports(block.outputs())))
}

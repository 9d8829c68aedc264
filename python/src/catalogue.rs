//! The blocks' declarations, from which Python makes its classes.

use std::collections::HashMap;

use clradio_blocks::{Spec, Stock, registry};
use pyo3::prelude::*;

use crate::value::to_python;

/// One stock constructor.
#[pyclass(frozen, get_all, module = "clradio._core")]
pub(crate) struct Constructor {
    name: String,
    kind: &'static str,
    doc: &'static str,
    signature: String,
    /// The block's parameters, each with what it means.
    params: HashMap<&'static str, &'static str>,
    fixed: HashMap<&'static str, Py<PyAny>>,
    renamed: HashMap<&'static str, &'static str>,
    accessors: Vec<&'static str>,
    reporting: Vec<&'static str>,
    min_inputs: Option<usize>,
}

fn constructor(py: Python<'_>, spec: &Spec, stock: &Stock) -> PyResult<Constructor> {
    let fixed = stock.fixed.iter().map(|(name, value)| Ok((*name, to_python(py, value)?.unbind())));
    Ok(Constructor {
        name: stock.name.clone(),
        kind: spec.name,
        doc: spec.doc,
        signature: stock.signature.clone(),
        params: spec.params.iter().map(|param| (param.name, param.doc)).collect(),
        fixed: fixed.collect::<PyResult<_>>()?,
        renamed: stock.renamed.iter().copied().collect(),
        accessors: stock.accessors.clone(),
        reporting: stock.reporting.clone(),
        min_inputs: stock.min_inputs,
    })
}

#[pyfunction]
pub(crate) fn catalogue(py: Python<'_>) -> PyResult<Vec<Constructor>> {
    registry()
        .iter()
        .flat_map(|spec| spec.stock.iter().map(move |stock| constructor(py, spec, stock)))
        .collect()
}

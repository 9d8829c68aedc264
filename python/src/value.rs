//! Parameter values, to and from Python.

use clradio::Value;
use clradio_runtime::BlockBuilder;
use num_complex::Complex64;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::traced::find;

pub(crate) fn settings(
    kind: &str,
    params: Option<&Bound<'_, PyDict>>,
) -> PyResult<Vec<(String, Value)>> {
    let setting = |(name, value): (Bound<'_, PyAny>, Bound<'_, PyAny>)| {
        let name: String = name.extract()?;
        let is_table = value.hasattr("ravel")?
            && find(kind).and_then(|it| it.param(&name)).is_ok_and(|it| !it.axes.is_empty());
        let flat = if is_table { value.call_method0("ravel")? } else { value };
        let value = from_python(kind, &name, &flat)?;
        Ok((name, value))
    };
    params.into_iter().flatten().map(setting).collect()
}

pub(crate) fn builder(kind: &str, params: &Bound<'_, PyDict>) -> PyResult<BlockBuilder> {
    let set = |builder: BlockBuilder, (name, value): (String, Value)| builder.set(&name, value);
    Ok(settings(kind, Some(params))?.into_iter().fold(BlockBuilder::new(find(kind)), set))
}

/// Takes flags, text, numbers and sequences of numbers, NumPy's included. A list of names becomes
/// text with commas.
pub(crate) fn from_python(block: &str, name: &str, object: &Bound<'_, PyAny>) -> PyResult<Value> {
    let (spec, block) = (find(block), block.split('#').next().unwrap_or(block));
    let number = |object: &Bound<'_, PyAny>| {
        object.extract::<Complex64>().map_err(|_| {
            let kind = object.get_type().name().map(|name| name.to_string()).unwrap_or_default();
            PyTypeError::new_err(format!("{block}: {name} cannot take a value of type {kind}"))
        })
    };
    if let Ok(flag) = object.extract::<bool>() {
        Ok(flag.into())
    } else if let Ok(text) = object.extract::<String>() {
        Ok(text.into())
    } else if object.get_item(0).is_ok_and(|first| first.is_instance_of::<PyString>()) {
        let names = object.try_iter()?.map(|name| name?.extract::<String>());
        Ok(names.collect::<PyResult<Vec<_>>>()?.join(",").into())
    } else if let Ok(length) = object.len() {
        let param = spec.and_then(|spec| spec.param(name));
        if let Ok(Err(problem)) = param.map(|param| param.check_length(length)) {
            return Err(PyValueError::new_err(format!("{block}: {name} {problem}")));
        }
        if let Some(numbers) = array_of_numbers(object) {
            return Ok(numbers.into());
        }
        let flat = |element: Bound<'_, PyAny>| match number(&element) {
            Err(_) if element.len().is_ok() => {
                Err(PyTypeError::new_err(format!("{block}: {name} must be a flat list of numbers")))
            }
            outcome => outcome,
        };
        Ok(object.try_iter()?.map(|element| flat(element?)).collect::<PyResult<Vec<_>>>()?.into())
    } else {
        Ok(number(object)?.into())
    }
}

/// Converts a flat NumPy array in bulk. Element by element, long taps would make setters slow.
fn array_of_numbers(object: &Bound<'_, PyAny>) -> Option<Vec<Complex64>> {
    let kind: char = object.getattr("dtype").ok()?.getattr("kind").ok()?.extract().ok()?;
    let dimensions: usize = object.getattr("ndim").ok()?.extract().ok()?;
    if dimensions != 1 || !"iufc".contains(kind) {
        return None;
    }
    let bytes =
        object.call_method1("astype", ("complex128",)).ok()?.call_method0("tobytes").ok()?;
    Some(bytemuck::pod_collect_to_vec(bytes.extract::<&[u8]>().ok()?))
}

/// A number with no imaginary part becomes a `float`.
pub(crate) fn to_python<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    let number = |x: &Complex64| {
        if x.im == 0.0 { x.re.into_bound_py_any(py) } else { x.into_bound_py_any(py) }
    };
    match value {
        Value::Flag(flag) => flag.into_bound_py_any(py),
        Value::Number(x) => number(x),
        Value::List(list) => {
            list.iter().map(number).collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
        }
        Value::Text(text) => text.into_bound_py_any(py),
        other => other.to_string().into_bound_py_any(py),
    }
}

//! Devices in Python.

use std::time::Duration;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pythonize::pythonize;

use crate::raise;

/// An OpenCL device or the native engine, which any number of blocks share.
///
/// The name is "auto", "gpu", "cpu", "native", an index such as "1:0", or part of a device's name.
#[pyclass(frozen, module = "clradio")]
pub(crate) struct Device(pub clradio::Device);

#[pymethods]
impl Device {
    #[new]
    #[pyo3(signature = (name = "auto"))]
    fn new(py: Python<'_>, name: &str) -> PyResult<Self> {
        py.detach(|| clradio::Device::open(name)).map(Self).map_err(raise)
    }

    /// The driver's name for the device, or "native".
    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    /// The most bytes that the device's pool may hold. Set it before making blocks.
    #[getter]
    fn memory_budget(&self) -> usize {
        self.0.memory_budget()
    }

    #[setter]
    fn set_memory_budget(&self, py: Python<'_>, bytes: usize) {
        py.detach(|| self.0.set_memory_budget(bytes));
    }

    /// Sets how long any user of the device waits for one of its commands before giving an error.
    fn set_deadline(&self, seconds: f64) -> PyResult<()> {
        if seconds.is_nan() || seconds <= 0.0 {
            return Err(PyValueError::new_err(format!(
                "a deadline must be above 0, not {seconds}"
            )));
        }
        self.0.set_deadline(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
        Ok(())
    }

    /// Counters of what the device has done since its context was opened, as a dict.
    fn statistics<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, &self.0.statistics())?)
    }

    fn __repr__(&self) -> String {
        format!("clradio.{:?}", self.0)
    }
}

/// Lists the devices and what was skipped, as dicts with id, name, kind, driver and problem.
#[pyfunction]
pub(crate) fn devices(py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
    Ok(pythonize(py, &py.detach(clradio::devices))?)
}

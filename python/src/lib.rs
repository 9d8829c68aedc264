//! `clradio._core`, the native half of the Python package.

mod catalogue;
mod datum;
mod design;
mod device;
mod logger;
mod member;
mod pipeline;
mod plan;
mod recording;
mod standalone;
mod traced;
mod value;

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

pyo3::create_exception!(
    clradio,
    DeviceError,
    PyRuntimeError,
    "A device is missing, out of memory or failing."
);

fn raise(error: clradio::Error) -> PyErr {
    match error.kind() {
        clradio::ErrorKind::Invalid => PyValueError::new_err(error.to_string()),
        _ => DeviceError::new_err(error.to_string()),
    }
}

/// Runs the `clradio` command and returns its exit status.
#[pyfunction]
fn main(py: Python<'_>, arguments: Vec<std::ffi::OsString>) -> u8 {
    py.detach(|| clradio::cli::main(arguments))
}

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("DeviceError", module.py().get_type::<DeviceError>())?;
    module.add_class::<device::Device>()?;
    module.add_class::<pipeline::DeviceBytes>()?;
    module.add_class::<pipeline::Pipeline>()?;
    module.add_class::<pipeline::Pinned>()?;
    module.add_class::<recording::Reader>()?;
    module.add_class::<member::Member>()?;
    module.add_class::<standalone::Standalone>()?;
    module.add_function(wrap_pyfunction!(device::devices, module)?)?;
    module.add_function(wrap_pyfunction!(catalogue::catalogue, module)?)?;
    module.add_function(wrap_pyfunction!(catalogue::describe, module)?)?;
    module.add_function(wrap_pyfunction!(catalogue::declare, module)?)?;
    module.add_function(wrap_pyfunction!(design::taps, module)?)?;
    module.add_function(wrap_pyfunction!(logger::log_to, module)?)?;
    module.add_function(wrap_pyfunction!(member::gr_failures, module)?)?;
    module.add_function(wrap_pyfunction!(member::gr_halt, module)?)?;
    module.add_function(wrap_pyfunction!(member::gr_members, module)?)?;
    module.add_function(wrap_pyfunction!(member::gr_report, module)?)?;
    module.add_function(wrap_pyfunction!(member::gr_sources, module)?)?;
    module.add_function(wrap_pyfunction!(member::gr_table, module)?)?;
    module.add_function(wrap_pyfunction!(recording::read_channels, module)?)?;
    module.add_function(wrap_pyfunction!(main, module)?)
}

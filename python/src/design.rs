//! Filter design, for `clradio.design`.

use clradio::design::{self, Window};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::raise;

/// Calls the named design with its numbers, in order.
#[pyfunction]
#[pyo3(name = "design")]
pub(crate) fn taps(
    name: &str,
    numbers: Vec<f64>,
    window: &Bound<'_, PyAny>,
    beta: f64,
) -> PyResult<Vec<f64>> {
    let window = match window.extract::<String>()?.as_str() {
        "kaiser" => Window::Kaiser(beta),
        _ => pythonize::depythonize(window)
            .map_err(|error| PyValueError::new_err(format!("window: {error}")))?,
    };
    let taps = match (name, &numbers[..]) {
        ("window", &[length]) => window.weights(length as usize),
        ("low_pass", &[gain, rate, cutoff, width]) => {
            design::low_pass(gain, rate, cutoff, width, window)
        }
        ("high_pass", &[gain, rate, cutoff, width]) => {
            design::high_pass(gain, rate, cutoff, width, window)
        }
        ("band_pass", &[gain, rate, low, high, width]) => {
            design::band_pass(gain, rate, low, high, width, window)
        }
        ("band_reject", &[gain, rate, low, high, width]) => {
            design::band_reject(gain, rate, low, high, width, window)
        }
        ("root_raised_cosine", &[gain, rate, symbols, alpha, length]) => {
            design::root_raised_cosine(gain, rate, symbols, alpha, length as usize)
        }
        _ => return Err(PyValueError::new_err(format!("there is no design {name:?}"))),
    };
    taps.map_err(raise)
}

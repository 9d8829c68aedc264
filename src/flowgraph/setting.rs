//! The forms that a parameter's value takes in a flowgraph file.

use anyhow::{Result, bail};
use num_complex::Complex64;
use serde::Deserialize;

use super::Stream;
use crate::Value;
use crate::design::{Window, windowed_sinc};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Parts {
    re: f64,
    im: f64,
}

#[derive(Deserialize)]
#[serde(tag = "design", rename_all = "snake_case", deny_unknown_fields)]
enum Taps {
    LowPass {
        length: usize,
        cutoff: Option<f64>,
        cutoff_hz: Option<f64>,
        #[serde(default)]
        window: Window,
    },
}

pub(super) fn value(name: &str, value: &toml::Value, stream: Stream) -> Result<Value> {
    Ok(match value {
        toml::Value::Boolean(flag) => (*flag).into(),
        toml::Value::String(_) if name == "window" => {
            Window::deserialize(value.clone())?.weights(stream.item.vlen)?.into()
        }
        toml::Value::String(text) => text.as_str().into(),
        toml::Value::Array(values) => values.iter().map(number).collect::<Result<Vec<_>>>()?.into(),
        toml::Value::Table(table) if !table.contains_key("re") => {
            taps(Taps::deserialize(value.clone())?, stream)?.into()
        }
        _ => number(value)?.into(),
    })
}

fn number(value: &toml::Value) -> Result<Complex64> {
    match value {
        toml::Value::Integer(number) => Ok((*number as f64).into()),
        toml::Value::Float(number) => Ok(number.into()),
        toml::Value::Table(_) => {
            Ok(Parts::deserialize(value.clone()).map(|Parts { re, im }| Complex64::new(re, im))?)
        }
        _ => bail!("{value} is not a number"),
    }
}

fn taps(design: Taps, stream: Stream) -> Result<Vec<f64>> {
    let Taps::LowPass { length, cutoff, cutoff_hz, window } = design;
    let cutoff = match (cutoff, cutoff_hz) {
        (Some(cutoff), None) => cutoff,
        (None, Some(hertz)) => hertz / stream.rate_for("cutoff_hz")?,
        _ => bail!("give either cutoff, in cycles per sample, or cutoff_hz"),
    };
    Ok(windowed_sinc(length, cutoff, window)?)
}

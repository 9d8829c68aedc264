//! The forms that a parameter's value takes in a flowgraph file.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use clradio_runtime::spec::{Form, Settings};
use clradio_runtime::{BlockBuilder, Param, suggest};
use num_complex::Complex64;
use num_integer::Integer;
use serde::Deserialize;

use super::table::Table;
use super::{Description, Stream};
use crate::design::{self, Window};
use crate::{Value, text};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Parts {
    re: f64,
    im: f64,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Kind {
    LowPass,
    HighPass,
    BandPass,
    BandReject,
    RootRaisedCosine,
}

/// Its frequencies have one unit by now.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Taps {
    design: Kind,
    length: Option<f64>,
    cutoff: Option<f64>,
    low: Option<f64>,
    high: Option<f64>,
    transition: Option<f64>,
    symbol_rate: Option<f64>,
    alpha: Option<f64>,
    gain: Option<f64>,
    #[serde(default)]
    window: Window,
}

/// Replaces each `"$name"` by its variable, and each number in quotes by the number.
pub(super) fn resolve(
    value: &toml::Value,
    variables: &BTreeMap<String, toml::Value>,
) -> Result<toml::Value> {
    Ok(match value {
        toml::Value::String(text) => match text.strip_prefix('$') {
            Some(name) => {
                let missing = || {
                    format!(
                        "there is no variable {name:?}{}",
                        suggest(name, variables.keys().map(String::as_str))
                    )
                };
                resolve(variables.get(name).with_context(missing)?, &BTreeMap::new())?
            }
            None => match text::value(text) {
                Some(Complex64 { re, im: 0.0 }) => re.into(),
                Some(Complex64 { re, im }) => BTreeMap::from([("re", re), ("im", im)]).into(),
                None => value.clone(),
            },
        },
        toml::Value::Array(values) => {
            values.iter().map(|value| resolve(value, variables)).collect::<Result<Vec<_>>>()?.into()
        }
        toml::Value::Table(table) => {
            let entries =
                table.iter().map(|(key, value)| Ok((key.clone(), resolve(value, variables)?)));
            entries.collect::<Result<toml::Table>>()?.into()
        }
        _ => value.clone(),
    })
}

/// A parameter's value, and its shape if it is a table. `size` is the length of a window that is
/// given by name.
pub(super) fn value(
    param: &Param,
    value: &toml::Value,
    (stream, size): (&Stream, usize),
    file: &Description,
) -> Result<(Value, Vec<usize>)> {
    let takes_list = matches!(param.form(), Form::Reals | Form::Complexes);
    let is_file = |name: &str| takes_list && (name.contains('.') || file.locate(name).is_file());
    let of_table = |Table { values, shape }| Ok((values.into(), shape));
    let value = match value {
        toml::Value::Boolean(flag) => (*flag).into(),
        toml::Value::String(text) if text::is_milli_or_mega(text) => {
            let digits = text.trim_end_matches('m').trim();
            bail!("{text} could be milli or mega: write {digits}e-3 or {digits}M")
        }
        toml::Value::String(name) if is_file(name) => {
            return of_table(Table::read(&file.locate(name), param.axes.is_empty())?);
        }
        toml::Value::String(_) | toml::Value::Table(_) if param.name == "window" => {
            Window::deserialize(as_words(value))?.weights(size)?.into()
        }
        toml::Value::String(text) if param.choices().contains(&&*text::word(text)) => {
            text::word(text).into()
        }
        toml::Value::String(text) if param.form() == Form::Flag => {
            text::word(text).parse::<bool>().map_or(text.as_str().into(), Value::from)
        }
        toml::Value::String(text) => text.as_str().into(),
        toml::Value::Array(values) => return of_table(table(values, param.axes.len())?),
        toml::Value::Table(table) if !table.contains_key("re") => taps(table, stream)?.into(),
        _ => number(value)?.into(),
    };
    Ok((value, Vec::new()))
}

/// The parameters for a `formula`'s setting, if that has a form of its own.
pub(super) fn of_formula(key: &str, value: &toml::Value) -> Result<Option<Settings>> {
    Ok(match (key, value) {
        ("expression", toml::Value::String(text)) => {
            Some(vec![("expression", text.as_str().into())])
        }
        ("parameters", toml::Value::Table(named)) => {
            let values = named.values().map(number).collect::<Result<Vec<_>>>()?;
            let names = Vec::from_iter(named.keys().map(String::as_str)).join(",");
            Some(vec![("names", names.into()), ("parameters", values.into())])
        }
        _ => None,
    })
}

/// Lists within lists, up to so many deep.
fn table(values: &[toml::Value], axes: usize) -> Result<Table> {
    match values.iter().map(toml::Value::as_array).collect::<Option<Vec<_>>>() {
        Some(rows) if axes > 1 && !rows.is_empty() => {
            Table::stack(rows.iter().map(|row| table(row, axes - 1)).collect::<Result<_>>()?)
        }
        _ => Ok(Table::list(values.iter().map(number).collect::<Result<_>>()?)),
    }
}

/// With its names as clradio spells them.
fn as_words(value: &toml::Value) -> toml::Value {
    match value {
        toml::Value::String(name) => text::word(name).into(),
        toml::Value::Table(table) => {
            let entries = table.iter().map(|(key, value)| (text::word(key), as_words(value)));
            toml::Table::from_iter(entries).into()
        }
        _ => value.clone(),
    }
}

pub(super) fn number(value: &toml::Value) -> Result<Complex64> {
    match value {
        toml::Value::Integer(number) => Ok((*number as f64).into()),
        toml::Value::Float(number) => Ok(number.into()),
        toml::Value::Table(_) => {
            Ok(Parts::deserialize(value.clone()).map(|Parts { re, im }| Complex64::new(re, im))?)
        }
        _ => bail!("{value} is not a number"),
    }
}

fn taps(table: &toml::Table, stream: &Stream) -> Result<Vec<f64>> {
    const KEYS: &str = "design length alpha gain window cutoff low high transition symbol_rate \
                        cutoff_hz low_hz high_hz transition_hz symbol_rate_hz";
    const DESIGNS: &str = "low_pass high_pass band_pass band_reject root_raised_cosine";
    let known = |what: &str, name: &str, names: &str| {
        let names = names.split(' ');
        ensure!(
            names.clone().any(|one| one == name),
            "there is no {what} {name:?}{}",
            suggest(name, names)
        );
        Ok(())
    };
    let table = toml::Table::deserialize(as_words(&table.clone().into()))?;
    if let Some(name) = table.get("design").and_then(toml::Value::as_str) {
        known("design", name, DESIGNS)?;
    }
    table.keys().try_for_each(|key| known("setting", key, KEYS))?;
    let hertz = table.keys().find(|key| key.ends_with("_hz"));
    let rate = hertz.map_or(Ok(1.0), |key| stream.rate_for(key))?;
    let designed = |unit: f64| {
        let mut plain = toml::Table::new();
        for (key, value) in &table {
            let (name, value) = match key.strip_suffix("_hz") {
                Some(name) => (name, (number(value)?.re / (rate / unit)).into()),
                None if KEYS.contains(&format!("{key}_hz")) => {
                    (&**key, (number(value)?.re * unit).into())
                }
                None => (key.as_str(), value.clone()),
            };
            ensure!(plain.insert(name.into(), value).is_none(), "give either {name} or {name}_hz");
        }
        design(Taps::deserialize(plain)?, unit)
    };
    // A fault is told in the user's unit.
    designed(1.0).map_err(|error| designed(rate).err().unwrap_or(error))
}

fn design(taps: Taps, rate: f64) -> Result<Vec<f64>> {
    let need =
        |value: Option<f64>, name: &str| value.with_context(|| format!("this design needs {name}"));
    let (gain, window, width) = (
        taps.gain.unwrap_or(1.0),
        taps.window,
        need(taps.transition, "transition or transition_hz"),
    );
    let (cutoff, low, high) = (
        need(taps.cutoff, "cutoff or cutoff_hz"),
        need(taps.low, "low or low_hz"),
        need(taps.high, "high or high_hz"),
    );
    let designed = match (taps.design, taps.length.map(|length| length as usize)) {
        (Kind::RootRaisedCosine, _) => {
            let (symbols, length) = (
                need(taps.symbol_rate, "symbol_rate or symbol_rate_hz")?,
                need(taps.length, "length")?,
            );
            design::root_raised_cosine(
                gain,
                rate,
                symbols,
                need(taps.alpha, "alpha")?,
                length as usize,
            )
        }
        (Kind::LowPass, Some(length)) if width.is_err() => {
            let (cutoff, most) = (cutoff?, rate / 2.0);
            ensure!(
                cutoff > 0.0 && cutoff <= most,
                "a cutoff must be above 0 and at most {most}, half the sample rate, not {cutoff}"
            );
            design::windowed_sinc(length, cutoff / rate, window)
                .map(|taps| taps.into_iter().map(|tap| gain * tap).collect())
        }
        (_, Some(_)) => bail!("this design takes its length from its transition"),
        (Kind::LowPass, _) => design::low_pass(gain, rate, cutoff?, width?, window),
        (Kind::HighPass, _) => design::high_pass(gain, rate, cutoff?, width?, window),
        (Kind::BandPass, _) => design::band_pass(gain, rate, low?, high?, width?, window),
        (Kind::BandReject, _) => design::band_reject(gain, rate, low?, high?, width?, window),
    };
    designed.context(if rate == 1.0 { "in cycles per sample" } else { "in hertz" })
}

/// A burst detector's size for bins of about `width` hertz, if the stream's rate is known.
pub(super) fn bins(width: f64, stream: &Stream) -> Result<Option<f64>> {
    ensure!(width > 0.0, "bin_width must be above 0");
    Ok(stream.rate.map(|rate| (rate / width).log2().round().clamp(6.0, 16.0).exp2()))
}

/// Sets the parameters that bring a stream's rate to `wanted`, or for a decimator to at least that.
pub(super) fn output_rate(
    builder: BlockBuilder,
    kind: &str,
    wanted: f64,
    stream: &Stream,
) -> Result<BlockBuilder> {
    let rate = stream.rate_for("output_rate")?;
    ensure!(wanted > 0.0, "output_rate must be above 0");
    Ok(match kind {
        "fir_filter" | "translating_fir_filter" | "tuner_bank" | "integrate" => {
            builder.set("decimation", (rate / wanted).floor().max(1.0))
        }
        "arbitrary_resampler" => builder.set("rate", wanted / rate),
        "resampler" => {
            ensure!(
                rate.fract() == 0.0 && wanted.fract() == 0.0,
                "{rate} to {wanted} is no ratio of whole numbers: use arbitrary_resampler"
            );
            let common = (rate as u64).gcd(&(wanted as u64)) as f64;
            builder.set("interpolation", wanted / common).set("decimation", rate / common)
        }
        _ => bail!("only filters and resamplers take output_rate"),
    })
}

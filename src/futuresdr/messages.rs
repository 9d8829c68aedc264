//! The message ports, which reach the blocks' getters and setters, and send their messages.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use clradio_blocks::with_registered;
use clradio_runtime::Pipeline;
use futuresdr::runtime::Pmt;
use num_complex::{Complex32, Complex64};

use crate::{Control, Datum, Error, Message, Result, Value};

/// The one message output.
pub(super) const OUTPUT: &str = "messages";

/// The message inputs: `set`, and every settable parameter of any block. FutureSDR declares ports
/// per Rust type, so all instances have the same list.
pub(super) fn ports() -> &'static [&'static str] {
    static KNOWN: Mutex<&[&str]> = Mutex::new(&[]);
    let settable = with_registered().flat_map(|spec| &spec.params).filter(|param| param.settable);
    let names = BTreeSet::from_iter(settable.map(|param| param.name).chain(["set"]));
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    // The list grows when another crate registers a block.
    if names.len() > known.len() {
        *known = Vec::from_iter(names).leak();
    }
    *known
}

/// Handles a message. This can block for as long as a kernel takes to build.
pub(super) fn handle(controls: &[Control], port: &str, message: Pmt) -> Result<Pmt> {
    let first_with = |name: &str| {
        // A block that only derives or measures a value of that name comes second.
        let has = |control: &&Control| control.block().get(name).is_ok();
        (controls.iter().find(has).or_else(|| controls.iter().find(|it| it.get(name).is_ok())))
            .ok_or_else(|| Error::invalid(format!("no block here has the parameter {name:?}")))
    };
    match (port, message) {
        (_, Pmt::Finished) => {}
        ("set", Pmt::MapStrPmt(mut map)) => {
            let control = match map.remove("block").as_ref().map(number).transpose()? {
                Some(index) => controls
                    .get(index.re as usize)
                    .filter(|_| index.re >= 0.0 && index.re.fract() == 0.0)
                    .ok_or_else(|| Error::invalid(format!("there is no block {}", index.re)))?,
                None => {
                    let read = if let Some(Pmt::String(name)) = map.get("read") {
                        Some(name)
                    } else {
                        None
                    };
                    let set =
                        map.keys().filter(|key| !["at", "read", "every"].contains(&key.as_str()));
                    first_with(set.min().or(read).map_or("", String::as_str))?
                }
            };
            let entries = map.iter().map(|(name, pmt)| Ok((name.as_str(), datum(pmt)?)));
            control.send(&Datum::dictionary(entries.collect::<Result<Vec<_>>>()?))?;
        }
        ("set", _) => return Err(Error::invalid("the port `set` takes a MapStrPmt")),
        (name, Pmt::Null) => return Ok(pmt(first_with(name)?.get(name)?)),
        (name, message) => first_with(name)?.set(name, value(&message)?)?,
    }
    Ok(Pmt::Ok)
}

/// Takes the messages that a pipeline's blocks have sent.
pub(super) fn take(pipeline: &mut Pipeline) -> Vec<Pmt> {
    let map = |(block, Message { key, offset, value, .. })| {
        let entries = [
            ("block", Pmt::Usize(block)),
            ("key", Pmt::String(key)),
            ("offset", Pmt::U64(offset)),
            ("value", from_datum(value)),
        ];
        Pmt::MapStrPmt(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
    };
    pipeline.messages().into_iter().map(map).collect()
}

/// Converts a PMT. A `U64` keeps all its bits, which a float would not.
fn datum(pmt: &Pmt) -> Result<Datum> {
    if let Pmt::U64(count) = pmt {
        Ok(Datum::Integer((*count).into()))
    } else {
        value(pmt).map(Datum::from)
    }
}

fn from_datum(datum: Datum) -> Pmt {
    match (datum.commands(), &datum) {
        (Ok(entries), _) => {
            let entry = |(key, value): (&str, &Datum)| (key.into(), from_datum(value.clone()));
            Pmt::MapStrPmt(entries.into_iter().map(entry).collect())
        }
        (_, Datum::Integer(count @ 0..)) => Pmt::U64(*count as u64),
        _ => datum.value().map_or(Pmt::Null, pmt),
    }
}

fn number(pmt: &Pmt) -> Result<Complex64> {
    Ok(Complex64::from(match *pmt {
        Pmt::F32(x) => x.into(),
        Pmt::F64(x) => x,
        Pmt::U32(x) => x.into(),
        Pmt::U64(x) => x as f64,
        Pmt::Usize(x) => x as f64,
        Pmt::Isize(x) => x as f64,
        _ => return Err(Error::invalid(format!("{:?} is no value of a parameter", pmt.kind()))),
    }))
}

fn value(pmt: &Pmt) -> Result<Value> {
    Ok(match pmt {
        Pmt::Bool(flag) => (*flag).into(),
        Pmt::String(text) => text.as_str().into(),
        Pmt::VecF32(list) => list[..].into(),
        Pmt::VecCF32(list) => list[..].into(),
        Pmt::VecU64(list) => list.iter().map(|x| *x as f64).collect::<Vec<_>>().into(),
        Pmt::VecPmt(list) => list.iter().map(number).collect::<Result<Vec<_>>>()?.into(),
        _ => number(pmt)?.into(),
    })
}

fn pmt(value: Value) -> Pmt {
    match value {
        Value::Flag(flag) => Pmt::Bool(flag),
        Value::Number(x) if x.im != 0.0 => pmt(vec![x].into()),
        Value::Number(x) => Pmt::F64(x.re),
        Value::List(list) if list.iter().all(|x| x.im == 0.0) => {
            Pmt::VecF32(list.iter().map(|x| x.re as f32).collect())
        }
        Value::List(list) => {
            Pmt::VecCF32(list.iter().map(|x| Complex32::new(x.re as f32, x.im as f32)).collect())
        }
        Value::Text(text) => Pmt::String(text),
        _ => Pmt::Null,
    }
}

//! The stock constructors and their methods, on no device.

use std::cell::RefCell;

use clradio::Result;
use clradio_blocks::registry;
use clradio_runtime::spec::*;
use clradio_runtime::{Datum, Value};

type Timed = (Option<u64>, &'static str, Value, Option<&'static str>);

/// A block that runs nowhere.
struct Still {
    stock: &'static Stock,
    block: RefCell<Block>,
    extras: RefCell<Vec<(&'static str, Datum)>>,
    timed: RefCell<Vec<Timed>>,
}

impl RunningBlock for Still {
    fn get(&self, name: &str) -> Result<Value> {
        self.block.borrow().read(name)
    }

    fn set_all(&self, values: Vec<(&str, Value)>) -> Result<()> {
        let changed = self.block.borrow().retuned(values)?;
        self.block.replace(changed);
        Ok(())
    }

    fn set_at(
        &self,
        item: Option<u64>,
        name: &'static str,
        value: Value,
        key: Option<&'static str>,
    ) {
        self.timed.borrow_mut().push((item, name, value, key));
    }

    fn extra(&self, name: &str) -> Datum {
        self.extras.borrow().iter().find(|extra| extra.0 == name).unwrap().1.clone()
    }

    fn set_extra(&self, name: &str, value: Datum) {
        self.extras.borrow_mut().iter_mut().find(|extra| extra.0 == name).unwrap().1 = value;
    }
}

impl Still {
    /// The arguments after `given` have their defaults.
    fn new(name: &str, given: &[Datum]) -> Result<Self> {
        let (spec, stock) = constructors().find(|(_, stock)| stock.name == name).unwrap();
        let defaults = stock.arguments[given.len()..].iter().flat_map(|each| each.default.clone());
        let (block, extras) = stock.block(spec, &[given, &Vec::from_iter(defaults)].concat())?;
        Ok(Self { stock, block: block.into(), extras: extras.into(), timed: RefCell::default() })
    }

    fn call(&self, name: &str, values: &[Datum]) -> Datum {
        self.stock.call(self, name, values).unwrap()
    }

    fn handle_message(&self, message: Datum) -> std::result::Result<(), String> {
        let port = self.stock.message_ports().next().unwrap_or("none");
        self.stock.handle_message(self, port, &message).map_err(|error| error.to_string())
    }
}

fn constructors() -> impl Iterator<Item = (&'static Spec, &'static Stock)> {
    registry().iter().flat_map(|spec| spec.stock.iter().map(move |stock| (spec, stock)))
}

fn reals(values: &[f64]) -> Datum {
    Value::from(values).into()
}

fn rows(rows: &[&[f64]]) -> Datum {
    Datum::List(rows.iter().map(|row| reals(row)).collect())
}

fn pair(key: &str, value: impl Into<Datum>) -> Datum {
    Datum::Pair(Box::new([key.into(), value.into()]))
}

#[test]
fn every_constructor_and_method_takes_typical_values_and_survives_any() {
    let odd = [
        Datum::Nothing,
        Datum::Integer(i128::MIN),
        Datum::Integer(i128::MAX),
        f64::NAN.into(),
        "text".into(),
        reals(&[]),
        rows(&[&[]]),
        rows(&[&[1.0], &[1.0, 2.0]]),
        pair("freq", Datum::Nothing),
        Datum::List(vec![pair("inc", 1), pair("offset", f64::INFINITY)]),
    ];
    for (spec, stock) in constructors() {
        for each in &stock.arguments {
            // One that is no parameter is a extra, or is worked into others, and describes itself.
            let is_param = spec.param(each.param).is_ok();
            assert!(if is_param { !each.extra } else { each.doc.is_some() }, "{}", each.name);
        }
        assert!(stock.arguments.is_sorted_by_key(|each| (each.ours, each.default.is_some())));
        let values: Vec<_> = stock.arguments.iter().map(Argument::typical).collect();
        let block = Still::new(&stock.name, &values).unwrap();
        for getter in stock.methods.iter().filter(|method| method.arguments.is_empty()) {
            let result = block.call(&getter.name, &[]);
            assert_eq!(
                getter.result.map_or(Some(Datum::Nothing), |form| form.conform(&result)),
                Some(result)
            );
        }
        for datum in &odd {
            for port in stock.message_ports() {
                let _ = stock.handle_message(&block, port, datum);
            }
            for index in 0..values.len() {
                let mut values = values.clone();
                values[index] = datum.clone();
                let _ = stock.block(spec, &values);
            }
            for method in &stock.methods {
                let _ =
                    stock.call(&block, &method.name, &vec![datum.clone(); method.arguments.len()]);
                assert!(stock.call(&block, &method.name, &odd).is_err());
            }
        }
    }
}

#[test]
fn arguments_are_taken_leniently_and_results_have_their_form() -> Result<()> {
    let fft =
        Still::new("fft_vcc", &[2.0.into(), 1.into(), Datum::List(vec![1.into(), true.into()])])?;
    assert_eq!(fft.call("window", &[]), reals(&[1.0, 1.0]));
    assert_eq!(fft.call("set_window", &[reals(&[1.0; 3])]), false.into());
    assert_eq!(fft.call("set_window", &[reals(&[2.0; 2])]), true.into());
    fft.call("set_nthreads", &[3.0.into()]);
    assert_eq!(fft.call("nthreads", &[]), 3.into());

    let gain = Still::new("multiply_const_ff", &[2.into()])?;
    assert_eq!(gain.call("k", &[]), 2.0.into());
    let error = gain.stock.call(&gain, "set_k", &[reals(&[1.0, 2.0])]).unwrap_err();
    assert_eq!(error.to_string(), "multiply_const_ff: k must be one float, not a list");
    Ok(())
}

#[test]
fn banks_give_their_taps_by_phase() -> Result<()> {
    let bank = Still::new("pfb.channelizer_ccf", &[2.into(), reals(&[1.0, 2.0, 3.0])])?;
    assert_eq!(bank.call("taps", &[]), rows(&[&[1.0, 3.0], &[2.0, 0.0]]));
    bank.call("set_channel_map", &[reals(&[1.0, 0.0])]);
    bank.call("set_channel_map", &[Datum::Nothing]);
    assert_eq!(bank.call("channel_map", &[]), reals(&[1.0, 0.0]));
    assert!(Still::new("interp_fir_filter_fff", &[2.into(), reals(&[])]).is_err());
    Still::new("rational_resampler_fff", &[2.into(), 3.into(), 1.into(), 9.into()]).map(drop)
}

#[test]
fn a_matrix_keeps_its_shape_and_routes_tags() -> Result<()> {
    let matrix = Still::new("multiply_matrix_ff", &[rows(&[&[1.0, 0.0]])])?;
    assert_eq!(matrix.call("set_A", &[rows(&[&[1.0], &[2.0]])]), false.into());
    assert_eq!(matrix.handle_message(rows(&[&[0.0, 3.0]])), Ok(()));
    assert_eq!(matrix.call("get_A", &[]), rows(&[&[0.0, 3.0]]));
    let routes = |input| matrix.stock.routes_tags.unwrap()(&matrix.block.borrow(), input, 0);
    assert_eq!([0, 1, 2].map(routes), [false, true, false]);
    Ok(())
}

#[test]
fn messages_steer_oscillators_and_delays() -> Result<()> {
    let source = Still::new("sig_source_c", &[8.into(), 103.into(), 1.into(), 1.into()])?;
    let outcome = source.handle_message(Datum::List(vec![pair("freq", 2), pair("pitch", 3)]));
    assert_eq!(outcome.unwrap_err(), "it knows freq, ampl, phase, offset, but not pitch");
    assert_eq!(
        ["frequency", "waveform"].map(|name| source.call(name, &[])),
        [2.0.into(), 103.into()]
    );

    let rotator = Still::new("rotator_cc", &[0.into(), true.into()])?;
    assert_eq!(rotator.handle_message(pair("offset", 5)).unwrap_err(), "it has no inc");
    assert_eq!(
        rotator.handle_message(Datum::List(vec![pair("offset", 5), pair("inc", 0.5)])),
        Ok(())
    );
    assert_eq!(rotator.timed.take(), [(Some(5), "phase_inc", 0.5.into(), Some("rot_phase_inc"))]);

    let delay = Still::new("delay", &[4.into(), 0.into()])?;
    assert_eq!((delay.handle_message(pair("any", 7)), delay.call("dly", &[])), (Ok(()), 7.into()));
    Ok(())
}

#[test]
fn the_costas_loop_has_the_stock_controls() -> Result<()> {
    let costas = Still::new("costas_loop_cc", &[0.1.into(), 4.into()])?;
    let [alpha, beta] = ["get_alpha", "get_beta"].map(|name| costas.call(name, &[]));
    costas.call("set_alpha", &[0.5.into()]);
    assert_eq!(["get_alpha", "get_beta"].map(|name| costas.call(name, &[])), [0.5.into(), beta]);
    costas.call("update_gains", &[]);
    assert_eq!(costas.call("get_alpha", &[]), alpha);
    costas.call("set_frequency", &[2.into()]);
    assert_eq!(costas.call("get_frequency", &[]), (-1.0).into());
    assert_eq!((costas.handle_message(20.into()), costas.get("noise")?), (Ok(()), 100.0.into()));
    Ok(())
}

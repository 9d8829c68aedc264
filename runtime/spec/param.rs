//! A parameter's declaration and its checks.

use num_complex::Complex64;

use super::Form;
use crate::item::{MAX_ITEM_BYTES, narrow};
use crate::{Error, Item, Value};

/// The most inputs or outputs of one block.
pub const MAX_PORTS: usize = 4096;

#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    Flag,
    Count { min: i64, max: i64 },
    Real { min: f64, max: f64 },
    Text,
    Choice(&'static [&'static str]),
    List { min: usize, max: usize, complex: bool },
}

/// The declaration of one parameter.
#[derive(Clone, Debug)]
pub struct Param {
    /// Its name in Rust and in flowgraph files.
    pub name: &'static str,
    /// What it means.
    pub doc: &'static str,
    /// Its value when none is given. Without one, it is required.
    pub default: Option<Value>,
    /// Whether it can change while the block runs.
    pub settable: bool,
    /// Whether a language with positional arguments takes it only by its name.
    pub by_name: bool,
    /// For a list that may be given as a table: for each axis, the parameter that its length sets,
    /// or an empty name. A table may omit the leading axes.
    pub axes: &'static [&'static str],
    /// Whether the parameter drives a phase that continues through a setter, and so differs from
    /// the phase of a new block.
    pub drives_phase: bool,
    /// The name of a parameter that, if it is `real`, forbids complex values here.
    pub(super) real_with: Option<&'static str>,
    pub(super) kind: Kind,
    /// The wider range that applies under a stock constructor, if any.
    pub(super) stock_kind: Option<Kind>,
    /// Whether infinities and NaN are accepted under a stock constructor.
    pub(super) any_float_in_stock: bool,
}

impl Param {
    pub(super) fn of(kind: Kind) -> Self {
        let (settable, drives_phase, real_with, stock_kind) = (false, false, None, None);
        Self {
            name: "",
            doc: "",
            default: None,
            settable,
            by_name: false,
            axes: &[],
            drives_phase,
            real_with,
            kind,
            stock_kind,
            any_float_in_stock: false,
        }
    }

    /// The same as [`check`](Self::check), for a block that a stock constructor has made.
    pub(super) fn check_for_stock(&self, value: Value) -> Result<Value, String> {
        let wider = Self { kind: self.stock_kind.unwrap_or(self.kind), ..self.clone() };
        wider.check_numbers(value, self.any_float_in_stock)
    }

    /// The least and greatest allowed value, if the parameter is one number.
    pub fn range(&self) -> Option<(f64, f64)> {
        match self.kind {
            Kind::Count { min, max } => Some((min as f64, max as f64)),
            Kind::Real { min, max } => Some((min, max)),
            _ => None,
        }
    }

    /// Checks a list's length against the maximum, before its values are read or computed.
    pub fn check_length(&self, length: usize) -> Result<(), String> {
        match self.kind {
            Kind::List { max, .. } if length <= max => Ok(()),
            _ => Err(format!("must be {}, not a list of {length}", self.allowed())),
        }
    }

    /// The allowed words of a choice. It is empty for other parameters.
    pub fn choices(&self) -> &'static [&'static str] {
        if let Kind::Choice(choices) = self.kind { choices } else { &[] }
    }

    /// The type of its values.
    pub fn form(&self) -> Form {
        match self.kind {
            Kind::Flag => Form::Flag,
            Kind::Count { .. } => Form::Int,
            Kind::Real { .. } => Form::Real,
            Kind::Text | Kind::Choice(_) => Form::Text,
            Kind::List { max: 1, .. } => Form::Complex,
            Kind::List { complex: true, .. } => Form::Complexes,
            Kind::List { complex: false, .. } => Form::Reals,
        }
    }

    /// The allowed values, in words.
    pub fn allowed(&self) -> String {
        match self.kind {
            Kind::Flag => "true or false".into(),
            Kind::Count { min, max } => format!("a whole number from {min} to {max}"),
            Kind::Real { min: f64::MIN, .. } => "a finite real number".into(),
            Kind::Real { min: f64::MIN_POSITIVE, .. } => "a finite number above 0".into(),
            Kind::Real { min, max: f64::MAX } => format!("a finite number from {min} up"),
            Kind::Real { min, max } => format!("a number from {min} to {max}"),
            Kind::Text => "text".into(),
            Kind::List { min: 1, max: 1, .. } => "a finite real or complex number".into(),
            Kind::Choice(choices) => format!("one of {}", choices.join(", ")),
            Kind::List { min, max, complex } => {
                let count = if min == max { min.to_string() } else { format!("{min} to {max}") };
                format!(
                    "{count} finite {} numbers",
                    if complex { "real or complex" } else { "real" }
                )
            }
        }
    }

    /// Returns the value in the form that its field expects, or what is wrong with it.
    pub(super) fn check(&self, value: Value) -> Result<Value, String> {
        self.check_numbers(value, false)
    }

    fn check_numbers(&self, value: Value, any_float: bool) -> Result<Value, String> {
        // Blocks compute in f32, so a value must be finite there.
        let fits = |x: &Complex64, complex: bool| {
            (any_float || narrow(*x).is_finite()) && (complex || x.im == 0.0)
        };
        let value = match (self.kind, value) {
            (Kind::List { .. }, Value::Flag(flag)) => Value::List(vec![f64::from(flag).into()]),
            (Kind::Real { .. }, Value::Flag(flag)) => f64::from(flag).into(),
            (Kind::List { .. }, Value::Number(number)) => Value::List(vec![number]),
            (Kind::Flag, Value::Number(x)) if x == 0.0.into() || x == 1.0.into() => {
                Value::Flag(x.re == 1.0)
            }
            (_, value) => value,
        };
        let mut found = value.to_string();
        let valid = match (self.kind, &value) {
            (Kind::Flag, Value::Flag(_)) => true,
            (Kind::Count { min, max }, Value::Number(x)) => {
                fits(x, false) && x.re.fract() == 0.0 && (min as f64..=max as f64).contains(&x.re)
            }
            (Kind::Real { min, max }, Value::Number(x)) => {
                fits(x, false) && (any_float || (min..=max).contains(&x.re))
            }
            (Kind::Text, Value::Text(_)) => true,
            (Kind::Choice(choices), Value::Text(text)) => choices.contains(&text.as_str()),
            (Kind::List { min, max, complex }, Value::List(list)) => {
                match list.iter().position(|x| !fits(x, complex)) {
                    Some(index) => {
                        found = format!("{} at index {index}", Value::Number(list[index]));
                        false
                    }
                    None => (min..=max).contains(&list.len()),
                }
            }
            _ => false,
        };
        if valid { Ok(value) } else { Err(format!("must be {}, not {found}", self.allowed())) }
    }
}

/// Refuses an item that is larger than [`MAX_ITEM_BYTES`], with the block's name in the error.
pub fn check_size(block: &str, item: Item) -> Result<(), Error> {
    if item.bytes() > MAX_ITEM_BYTES {
        let problem = format!("must keep within {MAX_ITEM_BYTES} bytes, which {item} exceed");
        return Err(refusal(block, "an item", &problem));
    }
    Ok(())
}

/// An error about one parameter.
pub fn refusal(block: &str, name: &str, problem: &str) -> Error {
    Error::invalid(format!("{block}: {name} {problem}"))
}

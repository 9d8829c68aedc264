//! Parameters: their declarations, their checks, and a block's checked values.

use std::collections::BTreeMap;

use num_complex::Complex64;

use super::Form;
use crate::item::{MAX_ITEM_BYTES, narrow};
use crate::{Error, Item, SampleType, Value};

/// The most inputs or outputs of one block.
pub(crate) const MAX_PORTS: usize = 4096;

#[derive(Clone, Copy, Debug)]
enum Kind {
    Flag,
    Count { min: usize, max: usize },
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
    kind: Kind,
}

impl Param {
    fn new(name: &'static str, kind: Kind, doc: &'static str) -> Self {
        Self { name, doc, default: None, settable: false, kind }
    }

    pub(crate) fn flag(name: &'static str, doc: &'static str) -> Self {
        Self::new(name, Kind::Flag, doc)
    }

    pub(crate) fn count(name: &'static str, min: usize, max: usize, doc: &'static str) -> Self {
        Self::new(name, Kind::Count { min, max }, doc)
    }

    pub(crate) fn real(name: &'static str, doc: &'static str) -> Self {
        Self::between(name, f64::MIN, f64::MAX, doc)
    }

    pub(crate) fn between(name: &'static str, min: f64, max: f64, doc: &'static str) -> Self {
        Self::new(name, Kind::Real { min, max }, doc)
    }

    pub(crate) fn positive(name: &'static str, doc: &'static str) -> Self {
        Self::between(name, f64::MIN_POSITIVE, f64::MAX, doc)
    }

    pub(crate) fn text(name: &'static str, doc: &'static str) -> Self {
        Self::new(name, Kind::Text, doc)
    }

    pub(crate) fn choice(
        name: &'static str,
        choices: &'static [&'static str],
        doc: &'static str,
    ) -> Self {
        Self::new(name, Kind::Choice(choices), doc)
    }

    pub(crate) fn reals(name: &'static str, min: usize, max: usize, doc: &'static str) -> Self {
        Self::new(name, Kind::List { min, max, complex: false }, doc)
    }

    pub(crate) fn numbers(name: &'static str, min: usize, max: usize, doc: &'static str) -> Self {
        Self::new(name, Kind::List { min, max, complex: true }, doc)
    }

    /// The `type` of blocks that take real or complex samples.
    pub(crate) fn sample_type() -> Self {
        Self::choice("type", &["real", "complex"], "The type of the input samples.").or("complex")
    }

    pub(crate) fn vlen() -> Self {
        Self::count("vlen", 1, MAX_ITEM_BYTES, "The samples in an item.").or(1)
    }

    pub(crate) fn or(self, default: impl Into<Value>) -> Self {
        Self { default: Some(default.into()), ..self }
    }

    pub(crate) fn settable(self) -> Self {
        Self { settable: true, ..self }
    }

    /// The `type` of blocks that only move samples.
    pub(crate) fn any_type() -> Self {
        Self::choice("type", SampleType::NAMES, "The type of the samples.").or("complex")
    }

    /// The least and the most that it can be, if it is one number.
    pub fn range(&self) -> Option<(f64, f64)> {
        match self.kind {
            Kind::Count { min, max } => Some((min as f64, max as f64)),
            Kind::Real { min, max } => Some((min, max)),
            _ => None,
        }
    }

    /// Refuses a list of so many values before anyone reads them.
    pub fn check_length(&self, length: usize) -> Result<(), String> {
        match self.kind {
            Kind::List { max, .. } if length <= max => Ok(()),
            _ => Err(format!("must be {}, not a list of {length}", self.allowed())),
        }
    }

    /// The words that it can be, if it is one of a few.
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

    /// What it accepts, in words.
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
                format!(
                    "{min} to {max} finite {} numbers",
                    if complex { "real or complex" } else { "real" }
                )
            }
        }
    }

    /// Returns the value in the form that [`Params`] expects, or what is wrong with it.
    pub(super) fn check(&self, value: Value) -> Result<Value, String> {
        // Blocks compute in f32, so a value must be finite there.
        let fits =
            |x: &Complex64, complex: bool| narrow(*x).is_finite() && (complex || x.im == 0.0);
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
                fits(x, false) && (min..=max).contains(&x.re)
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

/// The checked values of all of a block's parameters.
///
/// Asking for one that the block did not declare, or as another kind, is a bug in the block, which
/// the conformance test meets at once.
#[derive(Clone, Debug)]
pub(crate) struct Params {
    pub(super) block: &'static str,
    pub(super) values: BTreeMap<&'static str, Value>,
}

impl Params {
    pub fn flag(&self, name: &str) -> bool {
        let Value::Flag(flag) = self.values[name] else { unreachable!("{name} is a flag") };
        flag
    }

    pub fn real(&self, name: &str) -> f64 {
        let Value::Number(number) = self.values[name] else { unreachable!("{name} is a number") };
        number.re
    }

    pub fn count(&self, name: &str) -> usize {
        self.real(name) as usize
    }

    pub fn choice(&self, name: &str) -> &str {
        let Value::Text(text) = &self.values[name] else { unreachable!("{name} is a choice") };
        text
    }

    pub fn list(&self, name: &str) -> &[Complex64] {
        let Value::List(list) = &self.values[name] else { unreachable!("{name} is a list") };
        list
    }

    pub fn reals(&self, name: &str) -> Vec<f64> {
        self.list(name).iter().map(|x| x.re).collect()
    }

    /// A list that must be real if the choice `kind` is.
    pub fn list_of_type(&self, name: &str, kind: &str) -> Result<&[Complex64], Error> {
        match self.list(name).iter().find(|x| x.im != 0.0) {
            Some(x) if self.choice(kind) == "real" => {
                Err(self.refuse(name, &format!("must be real when {kind} is, not {x}")))
            }
            _ => Ok(self.list(name)),
        }
    }

    pub fn sample_type(&self) -> SampleType {
        SampleType::named(self.choice("type")).expect("the choices of `type` are sample types")
    }

    /// The item that `type` and `vlen` describe.
    pub fn item(&self) -> Item {
        Item::new(self.sample_type(), self.count("vlen"))
    }

    pub fn check_size(&self, item: Item) -> Result<(), Error> {
        if item.bytes() > MAX_ITEM_BYTES {
            let problem = format!("must keep within {MAX_ITEM_BYTES} bytes, which {item} exceed");
            return Err(self.refuse("an item", &problem));
        }
        Ok(())
    }

    /// An error about one parameter.
    pub fn refuse(&self, name: &str, problem: &str) -> Error {
        Error::invalid(format!("{}: {name} {problem}", self.block))
    }
}

//! Parameters as the typed fields of a struct, which [`params!`] declares.

use std::marker::PhantomData;

use num_complex::Complex64;

use super::param::{Kind, Param};
use crate::item::MAX_ITEM_BYTES;
use crate::{SampleType, Spec, Value};

/// Declares a block's parameters, in order, and the struct that holds their checked values.
///
/// A field's name and doc comment become the parameter's. The expression after `=` declares the
/// allowed values with this module's functions, and must match the field's type.
#[macro_export]
macro_rules! params {
    ($visibility:vis struct $name:ident {
        $($(#[doc = $doc:literal])* $field:ident: $type:ty = $declared:expr,)*
    }) => {
        $visibility struct $name {
            $($(#[doc = $doc])* $field: $type,)*
            #[allow(dead_code, reason = "only `refuse!` reads it")]
            block: &'static str,
        }

        impl $crate::spec::Fields for $name {
            fn declare() -> Vec<$crate::spec::Param> {
                #[allow(unused_imports, reason = "all fields may be declared elsewhere")]
                use $crate::spec::field::*;
                vec![$(Field::<$type>::param($declared, stringify!($field), concat!($($doc),*))),*]
            }

            fn read(spec: &$crate::Spec, values: &[$crate::Value]) -> Self {
                let mut pairs = spec.params.iter().zip(values);
                Self { $($field: $crate::spec::field::next(&mut pairs),)* block: spec.name }
            }
        }
    };
}

/// An error about one field of a [`params!`] struct, with a formatted description of the problem.
#[macro_export]
macro_rules! refuse {
    ($params:ident.$field:ident, $($problem:tt)*) => {{
        let _ = &$params.$field;
        $crate::spec::refusal($params.block, stringify!($field), &format!($($problem)*))
    }};
}

pub use params;
pub use refuse;

/// What [`params!`] implements.
pub trait Fields: 'static {
    /// The declaration of each field's parameter, in order.
    fn declare() -> Vec<Param>;

    /// Makes the struct from a checked value for each declared parameter.
    fn read(spec: &Spec, values: &[Value]) -> Self;
}

/// The declaration of a parameter whose value is a `T`.
pub struct Field<T>(Param, PhantomData<T>);

impl<T> Field<T> {
    fn new(kind: Kind) -> Self {
        Self(Param::of(kind), PhantomData)
    }

    /// Gives the parameter a default, which makes it optional.
    pub fn or(mut self, default: impl Into<Value>) -> Self {
        self.0.default = Some(default.into());
        self
    }

    /// Lets the parameter change while the block runs.
    pub fn settable(mut self) -> Self {
        self.0.settable = true;
        self
    }

    /// Makes the parameter settable, with no jump in the phase that it drives.
    pub fn tunable(mut self) -> Self {
        self.0.drives_phase = true;
        self.settable()
    }

    /// Makes the parameter keyword-only in languages with positional arguments.
    pub fn by_name(mut self) -> Self {
        self.0.by_name = true;
        self
    }

    /// Sets the documentation, for a declaration that several blocks share.
    pub fn doc(mut self, doc: &'static str) -> Self {
        self.0.doc = doc;
        self
    }

    /// Gives the parameter a name that no Rust field can have, such as `type`.
    pub fn named(mut self, name: &'static str) -> Self {
        self.0.name = name;
        self
    }

    /// Allows only real values when the parameter named `choice` is `real`.
    pub fn real_with(mut self, choice: &'static str) -> Self {
        self.0.real_with = Some(choice);
        self
    }

    /// Under a stock constructor, allows the values of `wider` instead, since GNU Radio does.
    pub fn in_stock(mut self, wider: Self) -> Self {
        self.0.stock_kind = Some(wider.0.kind);
        self
    }

    /// Under a stock constructor, allows any float, even an infinity or a NaN. This is for factors
    /// and offsets, which leave nothing in the block's state.
    pub fn any_float_in_stock(mut self) -> Self {
        self.0.any_float_in_stock = true;
        self
    }

    /// Completes the declaration with the struct field's name and doc comment.
    pub fn param(self, field: &'static str, comment: &'static str) -> Param {
        let mut param = self.0;
        param.name = if param.name.is_empty() { field } else { param.name };
        param.doc = if comment.is_empty() { param.doc } else { comment.trim_start() };
        param
    }
}

impl<T> Field<Vec<T>> {
    /// See [`Param::axes`].
    pub fn table(mut self, axes: &'static [&'static str]) -> Self {
        self.0.axes = axes;
        self
    }

    /// Makes the empty list the default.
    pub fn or_none(self) -> Self {
        self.or([0.0; 0])
    }
}

/// True or false.
pub fn flag() -> Field<bool> {
    Field::new(Kind::Flag)
}

/// A whole number from `min` to `max`, inclusive.
pub fn count(min: usize, max: usize) -> Field<usize> {
    Field::new(Kind::Count { min: min as i64, max: max as i64 })
}

/// A signed whole number from `min` to `max`, inclusive.
pub fn whole(min: i64, max: i64) -> Field<i64> {
    Field::new(Kind::Count { min, max })
}

/// A real number from `min` to `max`, inclusive.
pub fn between(min: f64, max: f64) -> Field<f64> {
    Field::new(Kind::Real { min, max })
}

/// Any finite real number.
pub fn real() -> Field<f64> {
    between(f64::MIN, f64::MAX)
}

/// A finite number above 0.
pub fn positive() -> Field<f64> {
    between(f64::MIN_POSITIVE, f64::MAX)
}

/// One number, which is real if the block's samples are.
pub fn sample() -> Field<Complex64> {
    Field::new(Kind::List { min: 1, max: 1, complex: true }).real_with("type")
}

/// A list of `min` to `max` real numbers.
pub fn reals(min: usize, max: usize) -> Field<Vec<f64>> {
    Field::new(Kind::List { min, max, complex: false })
}

/// A list of `min` to `max` real or complex numbers.
pub fn numbers(min: usize, max: usize) -> Field<Vec<Complex64>> {
    Field::new(Kind::List { min, max, complex: true })
}

/// Any text.
pub fn text() -> Field<String> {
    Field::new(Kind::Text)
}

/// One of a fixed set of words.
pub fn choice(choices: &'static [&'static str]) -> Field<&'static str> {
    Field::new(Kind::Choice(choices))
}

/// A choice among the names of sample types.
pub fn one_of_types(names: &'static [&'static str]) -> Field<SampleType> {
    Field::new(Kind::Choice(names))
}

/// The parameter `type`.
pub fn type_among(names: &'static [&'static str]) -> Field<SampleType> {
    one_of_types(names).doc("The type of the input samples.").named("type")
}

/// The `type` of blocks that take real or complex samples.
pub fn sample_type() -> Field<SampleType> {
    type_among(&["real", "complex"]).or("complex")
}

/// The `type` of blocks that only move samples.
pub fn any_type() -> Field<SampleType> {
    type_among(SampleType::NAMES).doc("The type of the samples.").or("complex")
}

/// The vector length of an item, by default 1.
pub fn vlen() -> Field<usize> {
    count(1, MAX_ITEM_BYTES).doc("The samples in an item.").or(1)
}

/// A Rust type that a [`params!`] field can have.
pub trait Checked: Sized {
    /// Converts a value that `param` has checked. Returns `None` for the wrong kind of value.
    fn from(param: &Param, value: &Value) -> Option<Self>;
}

macro_rules! checked {
    ($param:ident; $($type:ty: $variant:ident($value:ident) => $read:expr;)*) => {$(
        impl Checked for $type {
            fn from($param: &Param, value: &Value) -> Option<Self> {
                if let Value::$variant($value) = value { Some($read) } else { None }
            }
        }
    )*};
}

checked! { _param;
    bool: Flag(flag) => *flag;
    usize: Number(x) => x.re as usize;
    i64: Number(x) => x.re as i64;
    f64: Number(x) => x.re;
    Complex64: List(list) => *list.first()?;
    Vec<f64>: List(list) => list.iter().map(|x| x.re).collect();
    Vec<Complex64>: List(list) => list.clone();
    String: Text(text) => text.clone();
    &'static str: Text(text) => _param.choices().iter().find(|choice| *choice == text)?;
    SampleType: Text(text) => SampleType::named(text)?;
}

/// Reads the next checked value as a field, for [`params!`].
pub fn next<'a, T: Checked>(pairs: &mut impl Iterator<Item = (&'a Param, &'a Value)>) -> T {
    let read = pairs.next().and_then(|(param, value)| T::from(param, value));
    read.expect("a field's declaration has checked its value")
}

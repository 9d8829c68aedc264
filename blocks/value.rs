//! The values that parameters take.

use std::fmt;

use num_complex::{Complex32, Complex64};

use crate::item::widen;

/// The value of a parameter. Flags, numbers, text, and vectors, arrays and slices of numbers all
/// convert into it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// True or false.
    Flag(bool),
    /// A whole, real or complex number.
    Number(Complex64),
    /// Real or complex numbers.
    List(Vec<Complex64>),
    /// One of a parameter's choices.
    Text(String),
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Flag(flag)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

macro_rules! numbers {
    ($($number:ty: $widen:expr;)*) => {$(
        impl From<$number> for Value {
            fn from(number: $number) -> Self {
                Self::Number($widen(number))
            }
        }

        impl From<&[$number]> for Value {
            fn from(numbers: &[$number]) -> Self {
                Self::List(numbers.iter().copied().map($widen).collect())
            }
        }

        impl From<Vec<$number>> for Value {
            fn from(numbers: Vec<$number>) -> Self {
                numbers.as_slice().into()
            }
        }

        impl<const N: usize> From<[$number; N]> for Value {
            fn from(numbers: [$number; N]) -> Self {
                numbers.as_slice().into()
            }
        }
    )*};
}

numbers! {
    i32: |x| Complex64::from(f64::from(x));
    usize: |x| Complex64::from(x as f64);
    f32: |x| Complex64::from(f64::from(x));
    f64: Complex64::from;
    Complex32: widen;
    Complex64: std::convert::identity;
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag(flag) => write!(f, "{flag}"),
            Self::Number(number) if number.im != 0.0 => write!(f, "{number}"),
            Self::Number(number) if number.re.abs() >= 1e15 => write!(f, "{:e}", number.re),
            Self::Number(number) => write!(f, "{}", number.re),
            Self::List(numbers) => write!(f, "a list of {}", numbers.len()),
            Self::Text(text) => write!(f, "{text:?}"),
        }
    }
}

/// A host's value, such as an argument, a message or a tag's, as far as a block can read it.
#[derive(Clone, Debug, PartialEq)]
pub enum Datum {
    /// Nil or none, or something that has no form here.
    Nothing,
    /// True or false.
    Flag(bool),
    /// A whole number.
    Integer(i128),
    /// A real or complex number.
    Number(Complex64),
    /// Text or a symbol.
    Text(String),
    /// A vector of numbers.
    Numbers(Vec<Complex64>),
    /// Any other list or tuple. A dictionary is a list of pairs.
    List(Vec<Datum>),
    /// A key and its value.
    Pair(Box<[Datum; 2]>),
}

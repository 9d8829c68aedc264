//! An expression as its user wrote it.

use std::sync::Arc;

use num_complex::Complex64;

/// The type of a value. A later one can hold most values of an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Type {
    /// True or false. It is stored as a byte.
    Flag,
    /// A Python `int`, as a literal or a parameter. It takes the type of what it meets.
    Loose,
    /// `uint8`
    U8,
    /// `int8`
    S8,
    /// `uint16`. It is stored as an `int32`.
    U16,
    /// `int16`
    S16,
    /// `int32`
    S32,
    /// A float.
    Real,
    /// Two floats.
    Complex,
}

impl Type {
    /// The type with this name in NumPy. `int` is Python's.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "bool" => Self::Flag,
            "int" => Self::Loose,
            "uint8" => Self::U8,
            "int8" => Self::S8,
            "uint16" => Self::U16,
            "int16" => Self::S16,
            "int32" => Self::S32,
            "float32" => Self::Real,
            "complex64" => Self::Complex,
            _ => return None,
        })
    }

    /// The least and the greatest value of an integer type.
    pub(crate) fn range(self) -> Option<(f64, f64)> {
        match self {
            Self::U8 => Some((0.0, 255.0)),
            Self::S8 => Some((-128.0, 127.0)),
            Self::U16 => Some((0.0, 65_535.0)),
            Self::S16 => Some((-32_768.0, 32_767.0)),
            Self::S32 => Some((i32::MIN.into(), i32::MAX.into())),
            _ => None,
        }
    }

    /// The type that holds the values of both, as in NumPy.
    pub(crate) fn with(self, other: Self) -> Self {
        match (self.min(other), self.max(other)) {
            (Self::U8, Self::S8) => Self::S16,
            (Self::S8, Self::U16) | (Self::U16, Self::S16) => Self::S32,
            (_, larger) => larger,
        }
    }

    /// The type of a stream that carries such values.
    pub(crate) fn stored(self) -> Self {
        match self {
            Self::Flag => Self::U8,
            Self::U16 => Self::S32,
            Self::Loose => Self::Real,
            other => other,
        }
    }

    /// The bytes of a stored value.
    pub(crate) fn bytes(self) -> usize {
        match self.stored() {
            Self::U8 | Self::S8 => 1,
            Self::S16 => 2,
            Self::Complex => 8,
            _ => 4,
        }
    }

    /// The real numbers or integers in a value.
    pub fn parts(self) -> usize {
        1 + usize::from(self == Self::Complex)
    }
}

/// One value in an [`Expression`].
#[derive(Clone, Debug)]
pub enum Term {
    /// A sample of an input, and its place in the window from the oldest on.
    Input(usize, usize),
    /// A state before the step.
    State(usize),
    /// One of the numbers in the parameters.
    Parameter(usize, Type),
    /// A number that never changes.
    Literal(Complex64, Type),
    /// A NumPy function of earlier terms. A type's name converts to that type.
    Call(String, Vec<usize>),
}

/// Outputs and next states, as functions of inputs, states and parameters.
#[derive(Clone, Debug, Default)]
pub struct Expression {
    /// Each term with its place in the user's code, for errors.
    pub terms: Vec<(Term, Arc<str>)>,
    /// The term of each output.
    pub outputs: Vec<usize>,
    /// For each state, the type of its first value, and the term of its next value.
    pub states: Vec<(Type, usize)>,
}

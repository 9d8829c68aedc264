//! How an element-wise block says what it computes.

use std::sync::Arc;

use clradio_expression::Call;
use num_complex::{Complex32, Complex64};

use crate::SampleType;
use crate::item::narrow;

/// One element-wise operation, in OpenCL and for the native engine.
pub struct Op {
    /// The OpenCL function.
    pub name: &'static str,
    /// The OpenCL source that defines the function.
    pub source: &'static str,
    /// The type of the result.
    pub output: SampleType,
    /// Fills the output from one or two operands, which have as many elements as the output.
    pub native: fn(operands: [&[u8]; 2], output: &mut [u8]),
}

/// An expression over one element of each input.
#[derive(Clone)]
#[non_exhaustive]
pub enum Formula {
    /// An element of the input with this index, read as this type.
    Input(usize, SampleType),
    /// Real or complex values that repeat along the stream.
    Constant(Arc<[Complex32]>, SampleType),
    /// With more than two operands, the operation is applied from left to right.
    Apply(&'static Op, Vec<Formula>),
    /// A user's function of all the inputs: their types, and that of its result.
    #[doc(hidden)]
    Call(Arc<Call>, Vec<SampleType>, SampleType),
}

impl Formula {
    /// A constant that repeats `values` along the stream, rounded to float32.
    pub fn constant(values: &[Complex64], sample_type: SampleType) -> Self {
        Self::Constant(values.iter().copied().map(narrow).collect(), sample_type)
    }

    /// A real scalar constant.
    pub fn real(value: f64) -> Self {
        Self::constant(&[value.into()], SampleType::Real)
    }

    /// `op(self)`
    pub fn map(self, op: &'static Op) -> Self {
        Self::Apply(op, vec![self])
    }

    /// `op(self, other)`
    pub fn zip(self, op: &'static Op, other: Self) -> Self {
        Self::Apply(op, vec![self, other])
    }

    /// `op(op(self, a), b)` and so on, for `a`, `b` and the rest of `others`.
    pub fn fold(self, op: &'static Op, others: impl ExactSizeIterator<Item = Self>) -> Self {
        if others.len() == 0 {
            self
        } else {
            Self::Apply(op, std::iter::once(self).chain(others).collect())
        }
    }

    /// The number of times that the formula reads any input.
    pub(crate) fn reads(&self) -> usize {
        match self {
            Self::Input(..) => 1,
            Self::Constant(..) => 0,
            Self::Apply(_, operands) => operands.iter().map(Self::reads).sum(),
            Self::Call(_, inputs, _) => inputs.len(),
        }
    }

    /// The type as which the formula reads an input, or `None` if it doesn't read that input.
    pub(crate) fn input_type(&self, port: usize) -> Option<SampleType> {
        match self {
            Self::Input(index, sample_type) => (*index == port).then_some(*sample_type),
            Self::Constant(..) => None,
            Self::Call(_, inputs, _) => inputs.get(port).copied(),
            Self::Apply(_, operands) => {
                operands.iter().find_map(|operand| operand.input_type(port))
            }
        }
    }
}

//! Element-wise work that has been described but not yet done.

use std::sync::Arc;

use clradio_device::Chunk;
use clradio_expression::Call;
use num_complex::Complex32;

use super::{Framer, Op};
use crate::SampleType;

#[derive(Clone)]
pub(super) enum Term {
    Load(Chunk),
    /// The transform of whole frames. A piece has at most one.
    Frames(Arc<dyn Framer>, Chunk),
    Scalar(Complex32),
    /// A repeating vector constant, and the index of the first value to use.
    Table(Chunk, usize),
    /// An operation. `back` is each operand's distance back in the list of terms. A unary operation
    /// has the same distance twice.
    Apply {
        op: &'static Op,
        arity: usize,
        back: [usize; 2],
    },
    /// A user's function, and each operand's distance back.
    Call(Arc<Call>, Arc<[usize]>),
}

impl Term {
    /// Each operand's distance back in the list of terms.
    pub fn operands(&self) -> &[usize] {
        match self {
            Self::Apply { arity, back, .. } => &back[..*arity],
            Self::Call(_, back) => back,
            _ => &[],
        }
    }
}

/// An expression that is still to be evaluated: a list of terms, each of which uses only earlier
/// terms. The last term is the result.
#[derive(Clone)]
pub struct Deferred {
    pub(super) terms: Vec<(Term, SampleType)>,
    pub(super) elements: usize,
    pub(super) output: SampleType,
}

impl Deferred {
    pub(super) fn leaf(term: Term, output: SampleType, elements: usize) -> Self {
        Self { terms: vec![(term, output)], elements, output }
    }

    /// An expression that just reads a chunk's samples.
    pub fn load(chunk: Chunk, sample_type: SampleType) -> Self {
        let elements = chunk.bytes() / sample_type.bytes();
        Self::leaf(Term::Load(chunk), sample_type, elements)
    }

    /// The deferred transform of all whole frames in `input`.
    pub fn transform(framer: &Arc<dyn Framer>, input: Chunk) -> Self {
        let elements = framer.framing().count(input.bytes()) * framer.framing().samples;
        Self::leaf(Term::Frames(framer.clone(), input), SampleType::Complex, elements)
    }

    /// The transform's term, if there is one: its index, the transform and its input.
    pub fn frames(&self) -> Option<(usize, &dyn Framer, &Chunk)> {
        self.terms.iter().enumerate().find_map(|(index, (term, _))| match term {
            Term::Frames(framer, input) => Some((index, framer.as_ref(), input)),
            _ => None,
        })
    }

    pub(super) fn apply(op: &'static Op, operands: Vec<Self>, elements: usize) -> Self {
        let arity = operands.len();
        let second = operands.get(1).map_or(0, |operand| operand.terms.len());
        let mut terms: Vec<_> = operands.into_iter().flat_map(|operand| operand.terms).collect();
        terms.push((Term::Apply { op, arity, back: [second + 1, 1] }, op.output));
        Self { terms, elements, output: op.output }
    }

    pub(super) fn call(call: &Arc<Call>, operands: Vec<Self>, output: SampleType) -> Self {
        let (elements, lengths) = (operands[0].elements, operands.iter().map(|it| it.terms.len()));
        let back = (1..=operands.len()).map(|next| 1 + lengths.clone().skip(next).sum::<usize>());
        let last = (Term::Call(call.clone(), back.collect()), output);
        let terms = operands.into_iter().flat_map(|operand| operand.terms);
        Self { terms: terms.chain([last]).collect(), elements, output }
    }

    /// The number of terms, where a function's constants count as the scalars that would hold them.
    pub(super) fn size(&self) -> usize {
        let each = self.terms.iter().map(|(term, _)| match term {
            Term::Call(call, _) => 1 + call.words.len().div_ceil(2),
            _ => 1,
        });
        each.sum()
    }

    /// The estimated work for each element, in terms.
    pub(super) fn work(&self) -> usize {
        let each = self.terms.iter().map(|(term, _)| match term {
            Term::Call(call, _) => call.function.work().div_ceil(2),
            _ => 1,
        });
        each.sum()
    }

    /// The type of the result.
    pub fn sample_type(&self) -> SampleType {
        self.output
    }

    /// The size of the result.
    pub fn bytes(&self) -> usize {
        self.elements * self.output.bytes()
    }

    /// The chunk itself, if there is nothing to compute.
    pub(super) fn as_chunk(&self) -> Option<&Chunk> {
        match self.terms.as_slice() {
            [(Term::Load(chunk), _)] => Some(chunk),
            _ => None,
        }
    }

    /// A part of the result. Returns `None` if either end would cut an element or an FFT frame.
    pub fn slice(&self, offset: usize, bytes: usize) -> Option<Self> {
        let size = self.output.bytes();
        let length = self.frames().map_or(1, |(_, framer, _)| framer.framing().samples);
        if !offset.is_multiple_of(size * length) || !bytes.is_multiple_of(size * length) {
            return None;
        }
        let (first, elements) = (offset / size, bytes / size);
        let terms = self.terms.iter().map(|(term, kind)| {
            let size = kind.bytes();
            let term = match term {
                Term::Load(chunk) => Term::Load(chunk.slice(first * size, elements * size)),
                Term::Frames(framer, input) => {
                    let frames = framer.framing();
                    let part =
                        input.slice(first / length * frames.hop, frames.bytes(elements / length));
                    Term::Frames(framer.clone(), part)
                }
                Term::Table(table, start) => {
                    Term::Table(table.clone(), (start + first) % (table.bytes() / size))
                }
                other => other.clone(),
            };
            (term, *kind)
        });
        Some(Self { terms: terms.collect(), elements, output: self.output })
    }
}

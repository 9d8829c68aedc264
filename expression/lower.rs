//! Gives an expression its types, and collects the operations of its outputs and states.

use num_complex::Complex64;

use crate::Operation::{IsFinite, Select};
use crate::graph::{Graph, Id, Value};
use crate::number::{Arithmetic, Number, kind};
use crate::{Expression, Kind, Result, Term, Type};

/// The most operations in an expression. OpenCL's compilers take many seconds for so many.
const MOST_OPERATIONS: usize = 20_000;

/// An expression for inputs of known types. It holds no parameter's value.
pub struct Lowered {
    pub(crate) graph: Graph,
    integers: Vec<(Id, Type)>,
    /// The type of each input.
    pub inputs: Vec<Type>,
    pub(crate) outputs: Vec<Number>,
    /// The type of each state.
    pub states: Vec<Type>,
    /// The next value of each real number in the states.
    pub(crate) next: Vec<Id>,
}

impl Lowered {
    /// A state takes the type that holds both its first value and its next.
    pub fn new(expression: &Expression, inputs: &[Type]) -> Result<Self> {
        let mut states = Vec::from_iter(expression.states.iter().map(|state| state.0));
        loop {
            let (mut arithmetic, inputs) = (Arithmetic::default(), inputs.to_vec());
            let (mut terms, mut bytes) = (Vec::new(), Vec::new());
            for (term, place) in &expression.terms {
                let may_be_flag = may_be_flag(term, &inputs, &terms, &bytes);
                bytes.push(may_be_flag.map_err(|problem| format!("{problem} ({place})"))?);
                let value = arithmetic.term(term, &terms, &inputs, &states);
                terms.push(value.map_err(|problem| format!("{problem} ({place})"))?);
                if arithmetic.graph.nodes.len() > MOST_OPERATIONS {
                    return Err(format!("it has more than {MOST_OPERATIONS} operations"));
                }
            }
            let next = Vec::from_iter(expression.states.iter().map(|state| terms[state.1]));
            let wider = Vec::from_iter(states.iter().zip(&next).map(|(of, next)| match next.of {
                Type::Loose if *of == Type::Flag => Type::Real,
                other => of.with(other),
            }));
            if wider != states {
                states = wider;
                continue;
            }
            let next = arithmetic.next_states(&states, next);
            let outputs = expression.outputs.iter().enumerate().map(|(port, term)| {
                // A loop gives bytes only on its first output, and no other integers.
                let of = terms[*term].of.stored();
                let is_real = !states.is_empty() && (port, of) != (0, Type::U8);
                arithmetic.convert(terms[*term], if is_real { of.max(Type::Real) } else { of })
            });
            let outputs = outputs.collect();
            let Arithmetic { graph, integers } = arithmetic;
            return Ok(Self { graph, integers, inputs, outputs, states, next });
        }
    }

    /// The type of each output.
    pub fn outputs(&self) -> Vec<Type> {
        self.outputs.iter().map(|output| output.of).collect()
    }

    /// Whether an output depends on no sample and no state.
    pub fn is_constant(&self, output: usize) -> bool {
        self.outputs[output].parts().all(|id| self.graph.nodes[id].is_constant)
    }

    /// Computes all that depends only on the parameters, for a [`Function`](crate::Function) or a
    /// [`Recurrence`](crate::Recurrence).
    pub fn constants(&self, parameters: &[Complex64]) -> Result<Vec<f64>> {
        let values = self.graph.constants(bytemuck::cast_slice(parameters));
        for (id, of) in &self.integers {
            let (value, (least, most)) = (values[*id], of.range().unwrap_or_default());
            if value.fract() != 0.0 || !(least..=most).contains(&value) {
                return Err(format!(
                    "a parameter gives {value}, but meets integers from {least} to {most}. For \
                     real arithmetic, write its default with a point, as in 2.0"
                ));
            }
        }
        Ok(values)
    }
}

/// Whether a term is an input of bytes, or logic on such, as `bytes` tells of the earlier terms. A flag
/// travels as a byte, so its inverse would be ambiguous.
fn may_be_flag(term: &Term, inputs: &[Type], terms: &[Number], bytes: &[bool]) -> Result<bool> {
    match term {
        Term::Input(port, _) => Ok(inputs[*port] == Type::U8),
        Term::Call(name, operands) if operands.iter().any(|it| bytes[*it]) => match &**name {
            "invert" => {
                Err("~ must know whether these bytes are flags: annotate the input as bool or \
                             np.uint8, or in a formula write bool(x) or uint8(x)"
                    .into())
            }
            _ => Ok(name.starts_with("bitwise")
                && operands.iter().all(|it| bytes[*it] || terms[*it].of == Type::Flag)),
        },
        _ => Ok(false),
    }
}

impl Arithmetic {
    pub fn term(
        &mut self,
        term: &Term,
        terms: &[Number],
        inputs: &[Type],
        states: &[Type],
    ) -> Result<Number> {
        let mut leaf = |of: Type, kind, value: &dyn Fn(usize) -> Value| {
            let re = self.graph.add(value(0), kind);
            let im = if of == Type::Complex {
                self.graph.add(value(1), kind)
            } else {
                self.graph.real(0.0)
            };
            Number { of: if kind == Kind::Real { of.max(Type::Real) } else { of }, re, im }
        };
        Ok(match *term {
            Term::Input(port, offset) => {
                leaf(inputs[port], kind(inputs[port]), &|part| Value::Input { port, offset, part })
            }
            Term::State(index) => {
                let first: usize = states[..index].iter().map(|of| of.parts()).sum();
                let stored = leaf(states[index], Kind::Real, &|part| Value::State(first + part));
                self.convert(stored, states[index])
            }
            Term::Parameter(index, of) => {
                let given = leaf(of, Kind::Real, &|part| Value::Parameter(2 * index + part));
                self.convert(given, of)
            }
            Term::Literal(value, of) => {
                Number { im: self.graph.real(value.im), ..self.literal(of, value.re) }
            }
            Term::Call(ref name, ref operands) => {
                self.call(name, &Vec::from_iter(operands.iter().map(|term| terms[*term])))?
            }
        })
    }

    /// A state keeps its value where the next would be infinite or NaN, which would stay for good.
    fn next_states(&mut self, states: &[Type], next: Vec<Number>) -> Vec<Id> {
        let mut all = Vec::new();
        for (of, next) in states.iter().zip(next) {
            for part in self.convert(next, Type::Real.max(*of)).parts() {
                let earlier = self.graph.add(Value::State(all.len()), Kind::Real);
                let is_finite = self.graph.apply(IsFinite, &[part]);
                let guarded = self.graph.apply(Select, &[is_finite, part, earlier]);
                all.push(if *of < Type::Real { part } else { guarded });
            }
        }
        all
    }
}

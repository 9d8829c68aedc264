//! Gives an expression its types, and turns NumPy's functions into the engines' operations.

use num_complex::Complex64;

use crate::Operation::*;
use crate::definitions::{ALIASES, ANY, COMPLEX, REAL, WHOLE};
use crate::graph::{Graph, Id, Value};
use crate::number::{Arithmetic, Number, kind};
use crate::{Expression, Kind, Operation, Result, Term, Type, parse};

/// The most operations in an expression. OpenCL's compilers take many seconds for so many.
const MOST_OPERATIONS: usize = 20_000;

/// The functions that are one operation on real numbers, with their number of operands.
const OF_REALS: [(&str, Operation, usize); 25] = [
    ("absolute", Abs, 1),
    ("arctan2", Atan2, 2),
    ("copysign", CopySign, 2),
    ("cos", Cos, 1),
    ("divide", Divide, 2),
    ("equal", Equal, 2),
    ("exp", Exp, 1),
    ("expm1", Expm1, 1),
    ("floor", Floor, 1),
    ("isfinite", IsFinite, 1),
    ("less", Below, 2),
    ("less_equal", AtMost, 2),
    ("log", Log, 1),
    ("log10", Log10, 1),
    ("log1p", Log1p, 1),
    ("log2", Log2, 1),
    ("maximum", Maximum, 2),
    ("minimum", Minimum, 2),
    ("negative", Negate, 1),
    ("power", Power, 2),
    ("remainder", Modulo, 2),
    ("rint", Round, 1),
    ("sin", Sin, 1),
    ("sqrt", Sqrt, 1),
    ("subtract", Subtract, 2),
];

/// The same for integers. All have two operands.
const OF_INTEGERS: [(&str, Operation); 10] = [
    ("add", WholeAdd),
    ("subtract", WholeSubtract),
    ("floor_divide", Quotient),
    ("equal", WholeEqual),
    ("less", WholeBelow),
    ("bitwise_and", And),
    ("bitwise_or", Or),
    ("bitwise_xor", Xor),
    ("left_shift", ShiftLeft),
    ("right_shift", ShiftRight),
];

/// Of Python's integers, these functions give such an integer again.
const KEEP_INTEGERS: [&str; 8] =
    ["absolute", "floor_divide", "maximum", "minimum", "negative", "power", "remainder", "sign"];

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
    fn term(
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

    fn call(&mut self, name: &str, given: &[Number]) -> Result<Number> {
        let name = ALIASES.iter().find(|it| it.0 == name).map_or(name, |it| it.1);
        if let Some(result) = self.untyped(name, given)? {
            return Ok(result);
        }
        let of = self.common(given[0], given[given.len() - 1]);
        let is_bitwise = name.contains("bitwise") || name.contains("shift") || name == "invert";
        let result = match of {
            Type::Real | Type::Complex if is_bitwise => {
                let hint =
                    "convert with astype(np.int32), or start a state as np.int32(0) or False";
                let hint = if name == "bitwise_xor" { "a power is written **" } else { hint };
                return Err(format!("{name} takes integers and flags, not real numbers: {hint}"));
            }
            // Python's own integers have no width.
            Type::Loose
                if name == "left_shift"
                    && given.iter().all(|it| self.graph.nodes[it.re].is_constant) =>
            {
                Some(Number { of, ..self.defined(name, "x * 2.0 ** y", given)? })
            }
            Type::Loose if is_bitwise => {
                let result = self.typed(name, Type::S32, given)?;
                let is_constant = |it: &Number| self.graph.nodes[it.re].is_constant;
                result.map(|it| (it, is_constant(&it))).map(|(it, is_constant)| {
                    if is_constant { self.convert(it, Type::Loose) } else { it }
                })
            }
            // Python's `2 ** -1` is real.
            Type::Loose if KEEP_INTEGERS.contains(&name) => {
                let result = self.typed(name, Type::Real, given)?;
                let is_fraction =
                    |it: &Number| self.graph.number(it.re).is_some_and(|it| it.fract() != 0.0);
                result.map(|it| if is_fraction(&it) { it } else { Number { of, ..it } })
            }
            _ => self.typed(name, of, given)?,
        };
        match result {
            Some(result) => Ok(result),
            None if of < Type::Real => {
                self.typed(name, Type::Real, given)?.ok_or_else(|| unknown(name))
            }
            None if of == Type::Complex && names().any(|known| known == name) => {
                Err(format!("{name} takes real numbers: give it abs(x), x.real or x.imag"))
            }
            None => Err(unknown(name)),
        }
    }

    /// The functions whose operands are not first brought to one type.
    fn untyped(&mut self, name: &str, given: &[Number]) -> Result<Option<Number>> {
        if let (Some(to), &[x]) = (Type::named(name), given) {
            return Ok(Some(self.convert(x, to)));
        }
        Ok(Some(match (name, given) {
            (_, []) => return Err(format!("{name} needs an operand")),
            ("real" | "conjugate", &[x]) if x.of != Type::Complex => x,
            ("imag", &[x]) if x.of != Type::Complex => self.literal(x.of, 0.0),
            ("real", &[x]) => self.plain(Type::Real, x.re),
            ("imag", &[x]) => self.plain(Type::Real, x.im),
            ("complex", &[x]) => self.convert(x, Type::Complex),
            ("complex", &[re, im]) if re.of.max(im.of) < Type::Complex => {
                let [re, im] = [re, im].map(|part| self.convert(part, Type::Real).re);
                Number { of: Type::Complex, re, im }
            }
            ("where", &[flag, yes, no]) => {
                let (flag, of) = (self.convert(flag, Type::Flag).re, self.common(yes, no));
                let are_literal = [yes, no].iter().all(|it| self.graph.number(it.re).is_some());
                let of = if of == Type::Loose && are_literal { Type::S32 } else { of };
                let (yes, no) = (self.promote(yes, of)?, self.promote(no, of)?);
                let picked = self.apply(of, Select, &[flag, yes.re, no.re]);
                match of {
                    Type::Complex => {
                        Number { im: self.graph.apply(Select, &[flag, yes.im, no.im]), ..picked }
                    }
                    _ => picked,
                }
            }
            ("diff", &[a, b]) if a.of.max(b.of) == Type::Flag => self.call("logical_xor", given)?,
            ("diff", _) => self.call("subtract", given)?,
            ("clip", &[x, least, most]) => {
                let raised = self.call("maximum", &[x, least])?;
                self.call("minimum", &[raised, most])?
            }
            ("divide", &[a, b]) if a.of == Type::Complex && b.of != Type::Complex => {
                let b = self.convert(b, Type::Real).re;
                let [re, im] = [a.re, a.im].map(|part| self.graph.apply(Divide, &[part, b]));
                Number { re, im, ..a }
            }
            ("power", &[base, exponent]) => match self.small_exponent(exponent) {
                Some(count @ 0..) => {
                    let base = self.promote(base, self.common(base, exponent))?;
                    self.power(base, count.unsigned_abs())
                }
                Some(count) => {
                    let base = self.convert(base, base.of.max(Type::Real));
                    let power = self.power(base, count.unsigned_abs());
                    self.call("reciprocal", &[power])?
                }
                None if exponent.of == Type::Real
                    && self.graph.number(exponent.re) == Some(0.5) =>
                {
                    self.call("sqrt", &[base])?
                }
                None => return Ok(None),
            },
            ("where" | "clip", _) => return Err(miscounted(name, 3, given)),
            ("complex", _) => return Err("complex takes a real and an imaginary part".into()),
            _ if ["real", "imag"].contains(&name) || Type::named(name).is_some() => {
                return Err(miscounted(name, 1, given));
            }
            _ => return Ok(None),
        }))
    }

    /// The function for operands of the type `of`, if there is one.
    fn typed(&mut self, name: &str, of: Type, given: &[Number]) -> Result<Option<Number>> {
        let of_integers = OF_INTEGERS.iter().find(|it| it.0 == name).map(|it| it.1);
        let of_reals = OF_REALS.iter().find(|it| it.0 == name).filter(|_| of == Type::Real);
        let tables = match of {
            Type::Flag | Type::Loose => &[ANY][..],
            Type::Real => &[REAL, ANY],
            Type::Complex => &[COMPLEX, ANY],
            _ => &[WHOLE, ANY],
        };
        let definition = tables.iter().copied().flatten().find(|it| it.0 == name).map(|it| it.1);
        let is_direct = match (name, kind(of)) {
            ("add" | "multiply", _) | ("subtract", Kind::Real) => true,
            ("bitwise_and" | "bitwise_or" | "invert", Kind::Flag) => true,
            ("bitwise_xor", Kind::Flag) => false,
            (_, Kind::Flag) if of_integers.is_some() => return self.typed(name, Type::S8, given),
            (_, Kind::Whole) => of_integers.is_some(),
            _ => of_reals.is_some(),
        };
        if !is_direct && definition.is_none() {
            return Ok(None);
        }
        let x = given.iter().map(|it| self.promote(*it, of)).collect::<Result<Vec<_>>>()?;
        if let Some(text) = definition.filter(|_| !is_direct) {
            return self.defined(name, text, &x).map(Some);
        }
        let count = of_reals.map_or(if name == "invert" { 1 } else { 2 }, |it| it.2);
        if x.len() != count {
            return Err(miscounted(name, count, given));
        }
        let (a, b) = (x[0], x[count - 1]);
        let result =
            |operation: Operation| if operation.kind() == Kind::Flag { Type::Flag } else { of };
        Ok(Some(match (name, kind(of), of_integers, of_reals) {
            ("multiply", ..) | ("bitwise_and", Kind::Flag, ..) => self.product(a, b),
            ("invert", ..) => self.apply(of, Not, &[a.re]),
            (_, Kind::Flag, ..) => self.apply(of, Either, &[a.re, b.re]),
            (_, Kind::Whole, Some(it), _) if result(it) == of => self.whole(of, it, a, b),
            (_, Kind::Whole, Some(it), _) | (_, _, _, Some(&(_, it, _))) => {
                self.apply(result(it), it, &[a.re, b.re][..count])
            }
            _ => self.sum(if name == "add" { Add } else { Subtract }, a, b),
        }))
    }

    fn defined(&mut self, name: &str, text: &str, given: &[Number]) -> Result<Number> {
        let names = [("x".into(), Term::Input(0, 0)), ("y".into(), Term::Input(1, 0))];
        let (definition, mut terms) = (parse(text, &names)?, Vec::new());
        let count =
            1 + usize::from(definition.terms.iter().any(|it| matches!(it.0, Term::Input(1, _))));
        if given.len() != count {
            return Err(miscounted(name, count, given));
        }
        for (term, _) in &definition.terms {
            terms.push(match term {
                Term::Input(port, _) => given[*port],
                _ => self.term(term, &terms, &[], &[])?,
            });
        }
        Ok(terms[definition.outputs[0]])
    }
}

fn miscounted(name: &str, count: usize, given: &[Number]) -> String {
    format!("{name} takes {count} operand(s), not {}", given.len())
}

fn names() -> impl Iterator<Item = &'static str> {
    let defined = [ANY, REAL, COMPLEX, ALIASES].into_iter().flatten().map(|it| it.0);
    let direct = OF_REALS.iter().map(|it| it.0).chain(OF_INTEGERS.iter().map(|it| it.0));
    defined.chain(direct).chain(["real", "imag", "where", "clip", "complex"])
}

fn unknown(name: &str) -> String {
    let nearest = names().min_by_key(|known| strsim::damerau_levenshtein(name, known));
    let nearest = nearest.filter(|known| strsim::damerau_levenshtein(name, known) < 3);
    let hint = nearest.map(|known| format!("; the nearest is {known}")).unwrap_or_default();
    format!("a block has no function {name}{hint}")
}

//! Turns a call of a NumPy function into the engines' operations, by its operands' types.

use crate::Operation::*;
use crate::definitions::{ALIASES, ANY, COMPLEX, REAL, WHOLE};
use crate::number::{Arithmetic, Number, kind};
use crate::{Kind, Operation, Result, Term, Type, parse};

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

impl Arithmetic {
    pub fn call(&mut self, name: &str, given: &[Number]) -> Result<Number> {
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

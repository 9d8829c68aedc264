//! NumPy's types and arithmetic, in terms of the engines' operations.

use crate::Operation::{self, *};
use crate::graph::{Graph, Id};
use crate::{Kind, Result, Type};

/// A literal exponent up to this becomes products, which are faster and more exact than `pow`.
const MOST_PRODUCTS: f64 = 64.0;

/// A typed value. Unless it is complex, `re` is all of it.
#[derive(Clone, Copy)]
pub(crate) struct Number {
    pub of: Type,
    pub re: Id,
    pub im: Id,
}

impl Number {
    pub fn parts(self) -> impl Iterator<Item = Id> {
        [self.re, self.im].into_iter().take(self.of.parts())
    }
}

#[derive(Default)]
pub(crate) struct Arithmetic {
    pub graph: Graph,
    /// The values of parameters that meet integer samples, each with the type that it must fit.
    pub integers: Vec<(Id, Type)>,
}

pub(crate) fn kind(of: Type) -> Kind {
    match of {
        Type::Flag => Kind::Flag,
        Type::Loose | Type::Real | Type::Complex => Kind::Real,
        _ => Kind::Whole,
    }
}

impl Arithmetic {
    /// A number that is not complex.
    pub fn plain(&mut self, of: Type, re: Id) -> Number {
        Number { of, re, im: self.graph.real(0.0) }
    }

    pub fn literal(&mut self, of: Type, value: f64) -> Number {
        let re = self.graph.literal(value, kind(of));
        self.plain(of, re)
    }

    pub fn apply(&mut self, of: Type, operation: Operation, operands: &[Id]) -> Number {
        let re = self.graph.apply(operation, operands);
        self.plain(of, re)
    }

    /// The type in which NumPy would compute with both numbers.
    pub fn common(&self, a: Number, b: Number) -> Type {
        let (loose, other) = if a.of == Type::Loose { (a, b) } else { (b, a) };
        let of = a.of.with(b.of);
        if loose.of != Type::Loose {
            return of;
        }
        match (self.graph.number(loose.re), of.range()) {
            (Some(_), _) if other.of == Type::Flag => Type::S32,
            (Some(value), Some((least, most))) if (least..=most).contains(&value) => of,
            (None, Some(_)) if self.graph.nodes[loose.re].is_constant => of,
            (_, Some(_)) => Type::S32,
            (_, None) => of,
        }
    }

    /// Converts an operand to the type of its operation. A parameter must fit that type.
    pub fn promote(&mut self, x: Number, to: Type) -> Result<Number> {
        if let (Type::Loose, Some((least, most))) = (x.of, to.range()) {
            match self.graph.number(x.re) {
                Some(value) if !(least..=most).contains(&value) => {
                    return Err(format!(
                        "{value} does not fit an int32, the widest integer, which wraps by itself. \
                         The same 32 bits are written {}",
                        value as i64 as i32
                    ));
                }
                None if self.graph.nodes[x.re].is_constant => self.integers.push((x.re, to)),
                _ => {}
            }
        }
        Ok(self.convert(x, to))
    }

    /// As `astype`.
    pub fn convert(&mut self, x: Number, to: Type) -> Number {
        let [zero, one] = [0.0, 1.0].map(|value| self.graph.literal(value, kind(to)));
        match (kind(x.of), kind(to)) {
            _ if x.of == to => x,
            (from, Kind::Flag) => {
                let zero = self.graph.literal(0.0, from);
                let equal = if from == Kind::Real { Equal } else { WholeEqual };
                let mut is_zero = self.graph.apply(equal, &[x.re, zero]);
                if x.of == Type::Complex {
                    let other = self.graph.apply(Equal, &[x.im, zero]);
                    is_zero = self.graph.apply(Both, &[is_zero, other]);
                }
                self.apply(to, Not, &[is_zero])
            }
            (Kind::Flag, _) => self.apply(to, Select, &[x.re, one, zero]),
            (Kind::Real, Kind::Real) => self.plain(to, x.re),
            (Kind::Whole, Kind::Real) => self.apply(to, ToReal, &[x.re]),
            (Kind::Whole, Kind::Whole) if x.of.with(to) == to => self.plain(to, x.re),
            (Kind::Whole, Kind::Whole) => self.wrapped(to, x.re),
            (Kind::Real, Kind::Whole) => {
                let whole = self.graph.apply(ToWhole, &[x.re]);
                self.wrapped(to, whole)
            }
        }
    }

    /// The lowest bits of an int32, as a narrower integer.
    fn wrapped(&mut self, of: Type, id: Id) -> Number {
        let mut with = |operation, id, number: f64| {
            let number = self.graph.literal(number, Kind::Whole);
            self.graph.apply(operation, &[id, number])
        };
        let re = match of {
            Type::U8 => with(And, id, 255.0),
            Type::U16 => with(And, id, 65_535.0),
            Type::S8 | Type::S16 => {
                let spare = if of == Type::S8 { 24.0 } else { 16.0 };
                let raised = with(ShiftLeft, id, spare);
                with(ShiftRight, raised, spare)
            }
            _ => id,
        };
        self.plain(of, re)
    }

    /// An operation on integers of the type `of`.
    pub fn whole(&mut self, of: Type, operation: Operation, a: Number, b: Number) -> Number {
        let result = self.graph.apply(operation, &[a.re, b.re]);
        if matches!(operation, And | Or | Xor | ShiftRight) {
            self.plain(of, result)
        } else {
            self.wrapped(of, result)
        }
    }

    /// A product in complex arithmetic, where a part that is known to be 0 counts for nothing.
    fn part_product(&mut self, a: Id, b: Id) -> Id {
        let zero = [a, b].into_iter().find(|id| self.graph.number(*id) == Some(0.0));
        zero.unwrap_or_else(|| self.graph.apply(Multiply, &[a, b]))
    }

    /// `Add` or `Subtract`, for real or complex numbers of one type.
    pub fn sum(&mut self, operation: Operation, a: Number, b: Number) -> Number {
        let [re, im] = [[a.re, b.re], [a.im, b.im]].map(|it| self.graph.apply(operation, &it));
        Number { of: a.of, re, im }
    }

    /// For numbers of one type.
    pub fn product(&mut self, a: Number, b: Number) -> Number {
        match a.of {
            Type::Flag => self.apply(a.of, Both, &[a.re, b.re]),
            Type::Loose | Type::Real => self.apply(a.of, Multiply, &[a.re, b.re]),
            Type::Complex => {
                let pairs = [(a.re, b.re), (a.im, b.im), (a.re, b.im), (a.im, b.re)];
                let [rr, ii, ri, ir] = pairs.map(|(a, b)| self.part_product(a, b));
                let (re, im) =
                    (self.graph.apply(Subtract, &[rr, ii]), self.graph.apply(Add, &[ri, ir]));
                Number { of: a.of, re, im }
            }
            of => self.whole(of, WholeMultiply, a, b),
        }
    }

    /// The exponent, if it is a literal whole number that is small enough for [`Self::power`].
    pub fn small_exponent(&self, exponent: Number) -> Option<i32> {
        let value = self.graph.number(exponent.re).filter(|_| exponent.of != Type::Complex)?;
        (value.fract() == 0.0 && value.abs() <= MOST_PRODUCTS).then_some(value as i32)
    }

    pub fn power(&mut self, base: Number, exponent: u32) -> Number {
        match exponent {
            0 => self.literal(base.of, 1.0),
            1 => base,
            _ => {
                let root = self.power(base, exponent / 2);
                let square = self.product(root, root);
                if exponent % 2 == 1 { self.product(square, base) } else { square }
            }
        }
    }
}

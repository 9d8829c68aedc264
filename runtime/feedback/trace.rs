//! Runs a step on symbolic values, which records each operation as OpenCL C.

use std::cell::RefCell;
use std::f64::consts::FRAC_1_PI;
use std::fmt::{self, Write};
use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use clradio_expression::{Applied, Kind, Operation};

use super::{Pair, Ports, Real, Step};
use crate::SampleType;

/// A step as code for loop.cl. Parameters are not in the code, so blocks of one kind share a
/// kernel.
#[derive(Default)]
pub(super) struct Trace {
    /// Defines `BEGIN`, `STEP` and `END`.
    pub text: String,
    pub constants: Vec<f64>,
    /// For each `MARK`, the tag's key and how many outputs back the tag goes.
    pub marks: Vec<(&'static str, i64)>,
    /// Whether the step has a `REACH`.
    pub reaches: bool,
    pub statements: usize,
    /// The dot products in a step.
    pub filters: usize,
}

thread_local! {
    static TRACE: RefCell<Trace> = RefCell::default();
}

impl Trace {
    pub fn of(step: &impl Step, states: usize, outputs: usize) -> Self {
        TRACE.take();
        let read = |n| Traced::fine(format_args!("s{n}"));
        let mut values: Vec<_> = (0..states).map(read).collect();
        step.step(&mut values, &mut Tracer { outputs });
        for (n, value) in values.iter().enumerate() {
            statement(format_args!("s{n} = {}", value.as_fine()));
        }
        let mut trace = TRACE.take();
        let each = |count, line: fn(usize) -> String| (0..count).map(line).collect::<String>();
        trace.text = format!(
            "#define BEGIN {}{}\n#define STEP {}\n#define END {}\n",
            each(trace.constants.len(), |n| format!("const Fine k{n} = block->constants[{n}]; ")),
            each(states, |n| format!("Fine s{n} = lane->states[{n}]; ")),
            trace.text,
            each(states, |n| format!("lane->states[{n}] = s{n}; ")),
        );
        trace
    }
}

/// Appends a statement to the trace, and returns its index.
fn statement(code: fmt::Arguments<'_>) -> usize {
    TRACE.with_borrow_mut(|trace| {
        let _ = write!(trace.text, "\\\n    {code}; ");
        trace.statements += 1;
        trace.statements - 1
    })
}

fn variable(kind: &str, value: fmt::Arguments<'_>) -> usize {
    let number = TRACE.with_borrow(|trace| trace.statements);
    statement(format_args!("const {kind} v{number} = {value}"))
}

/// A variable in the kernel. It displays as a float expression, without its rounding error.
#[derive(Clone, Copy)]
struct Traced {
    number: usize,
    is_fine: bool,
}

#[derive(Clone, Copy)]
struct Flag(usize);

impl fmt::Display for Traced {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}{}", self.number, if self.is_fine { ".x" } else { "" })
    }
}

impl Traced {
    fn float(value: fmt::Arguments<'_>) -> Self {
        Self { number: variable("float", value), is_fine: false }
    }

    fn fine(value: fmt::Arguments<'_>) -> Self {
        Self { number: variable("Fine", value), is_fine: true }
    }

    /// The variable as a `Fine` expression, with its rounding error.
    fn as_fine(self) -> String {
        if self.is_fine { format!("v{}", self.number) } else { format!("fine({self})") }
    }

    fn constant(value: f64) -> Self {
        Self::float(format_args!("{}", Self::from(value)))
    }

    fn pair(vector: usize, [re, im]: [char; 2]) -> Pair<Self> {
        let part = |name| Self::float(format_args!("v{vector}.{name}"));
        Pair::new(part(re), part(im))
    }
}

impl From<f64> for Traced {
    fn from(value: f64) -> Self {
        let number = TRACE.with_borrow_mut(|trace| {
            trace.constants.push(value);
            trace.constants.len() - 1
        });
        Self::fine(format_args!("k{number}"))
    }
}

impl Neg for Traced {
    type Output = Self;

    fn neg(self) -> Self {
        let make = if self.is_fine { Self::fine } else { Self::float };
        make(format_args!("-v{}", self.number))
    }
}

macro_rules! operators {
    ($($trait:ident<$other:ty>::$name:ident for $type:ty = |$a:ident, $b:ident| $body:expr;)*) => {$(
        impl $trait<$other> for $type {
            type Output = Self;

            #[allow(clippy::suspicious_arithmetic_impl, reason = "a difference is a sum")]
            fn $name(self, $b: $other) -> Self {
                let $a = self;
                $body
            }
        }
    )*};
}

operators! {
    Add<Self>::add for Traced = |a, b| match a.is_fine || b.is_fine {
        true => Self::fine(format_args!("sum({}, {})", a.as_fine(), b.as_fine())),
        false => Self::float(format_args!("{a} + {b}")),
    };
    Sub<Self>::sub for Traced = |a, b| a + -b;
    Mul<Self>::mul for Traced = |a, b| Self::float(format_args!("{a} * {b}"));
    Div<Self>::div for Traced = |a, b| Self::float(format_args!("{a} / {b}"));
    Add<f64>::add for Traced = |a, b| a + Self::constant(b);
    Sub<f64>::sub for Traced = |a, b| a - Self::constant(b);
    Mul<f64>::mul for Traced = |a, b| a * Self::constant(b);
    BitAnd<Self>::bitand for Flag = |a, b| Self::of(format_args!("v{} & v{}", a.0, b.0));
    BitOr<Self>::bitor for Flag = |a, b| Self::of(format_args!("v{} | v{}", a.0, b.0));
}

impl Flag {
    fn of(value: fmt::Arguments<'_>) -> Self {
        Self(variable("int", value))
    }
}

impl Not for Flag {
    type Output = Self;

    fn not(self) -> Self {
        Self::of(format_args!("!v{}", self.0))
    }
}

impl Real for Traced {
    type Flag = Flag;

    fn whole(number: i32) -> Self {
        Self::float(format_args!("{number}.0f"))
    }

    fn below(self, other: impl Into<Self>) -> Flag {
        Flag::of(format_args!("below({}, {})", self.as_fine(), other.into().as_fine()))
    }

    fn is_finite(self) -> Flag {
        Flag::of(format_args!("isfinite({self}) != 0"))
    }

    fn when(Flag(flag): Flag, yes: impl FnOnce() -> Self, no: Self) -> Self {
        let yes = yes();
        match yes.is_fine || no.is_fine {
            true => Self::fine(format_args!("v{flag} ? {} : {}", yes.as_fine(), no.as_fine())),
            false => Self::float(format_args!("v{flag} ? {yes} : {no}")),
        }
    }

    fn times(self, other: impl Into<Self>) -> Self {
        Self::fine(format_args!("product({}, {})", self.as_fine(), other.into().as_fine()))
    }

    fn single(self) -> Self {
        Self::fine(format_args!("fine({self})"))
    }

    fn abs(self) -> Self {
        Self::float(format_args!("fabs({self})"))
    }

    fn floor(self) -> Self {
        Self::float(format_args!("whole_part({})", self.as_fine()))
    }

    fn sqrt(self) -> Self {
        Self::float(format_args!("sqrt({self})"))
    }

    fn tanh(self) -> Self {
        Self::float(format_args!("tanh({self})"))
    }

    fn phasor(self) -> Pair<Self> {
        let half_turns = self.times(FRAC_1_PI);
        let part = |function| Self::float(format_args!("{function}({half_turns})"));
        Pair::new(part("cospi"), part("sinpi"))
    }

    fn angle(Pair { re, im }: Pair<Self>) -> Self {
        Self::float(format_args!("angle({re}, {im})"))
    }

    fn apply(Applied { operation, kind, is_precise }: Applied, operands: [Self; 3]) -> Self {
        use Operation::*;
        let ([a, b, c], [first, second, _]) = (operands.map(Self::as_fine), operands);
        let flag = first.number;
        let code = match operation {
            Add if is_precise => format!("any_sum({a}, {b})"),
            Subtract if is_precise => format!("any_sum({a}, -{b})"),
            Multiply if is_precise => format!("any_product({a}, {b})"),
            Divide if is_precise => format!("quotient({a}, {b})"),
            Modulo if is_precise => format!("wrapped({a}, {b})"),
            Minimum if is_precise => format!("({second} < {first}) | isnan({second}) ? {b} : {a}"),
            Maximum if is_precise => format!("({first} < {second}) | isnan({second}) ? {b} : {a}"),
            Select if is_precise => format!("v{flag} ? {b} : {c}"),
            Negate if is_precise => format!("-{a}"),
            Abs if is_precise => format!("with_sign({a}, 1.0f)"),
            CopySign if is_precise => format!("with_sign({a}, {second})"),
            Sqrt if is_precise => format!("root({a})"),
            Exp if is_precise => format!("exponential({first})"),
            Round if is_precise => format!("rounded({a})"),
            ToReal if is_precise => format!("from_whole({first})"),
            Floor if is_precise => format!("rounded_down({a})"),
            ToWhole if first.is_fine => format!("to_whole({a})"),
            Sin => format!("sinpi(half_turns({a}))"),
            Cos => format!("cospi(half_turns({a}))"),
            Below if is_precise => format!("below({a}, {b})"),
            AtMost if is_precise => format!("at_most({a}, {b})"),
            Equal if is_precise => format!("at_most({a}, {b}) & at_most({b}, {a})"),
            _ => operation.opencl(operands.map(|operand| operand.to_string())),
        };
        let name = if is_precise && kind == Kind::Real { "Fine" } else { kind.opencl() };
        Self { number: variable(name, format_args!("{code}")), is_fine: name == "Fine" }
    }
}

struct Tracer {
    outputs: usize,
}

impl Tracer {
    fn read(value: fmt::Arguments<'_>) -> Pair<Traced> {
        Traced::pair(variable("float2", value), ['x', 'y'])
    }
}

impl Ports<Traced> for Tracer {
    fn sample(&self) -> Pair<Traced> {
        Self::read(format_args!("sample"))
    }

    fn earlier(&self, items: usize) -> Pair<Traced> {
        Self::read(format_args!("EARLIER({items})"))
    }

    fn second(&self, kind: SampleType) -> Pair<Traced> {
        let part = |part| Traced::float(format_args!("SECOND({}, {part})", kind.floats()));
        Pair::new(part(0), if kind.is_complex() { part(1) } else { Traced::zero() })
    }

    fn filtered(&self, bank: usize, back: Traced) -> Pair<Traced> {
        TRACE.with_borrow_mut(|trace| trace.filters += 2);
        Self::read(format_args!("FILTERED({bank}, {back})"))
    }

    fn filter_delay_line(&mut self, Pair { re, im }: Pair<Traced>) -> [Pair<Traced>; 2] {
        TRACE.with_borrow_mut(|trace| trace.filters += 2);
        let call = format_args!("through_line(lane, READ(float, rows), (float2)({re}, {im}))");
        let sums = variable("float4", call);
        [['x', 'y'], ['z', 'w']].map(|parts| Traced::pair(sums, parts))
    }

    fn give<const N: usize>(&mut self, port: usize, parts: [Traced; N]) {
        for (index, part) in parts.iter().enumerate().filter(|_| port < self.outputs) {
            statement(format_args!("GIVE({port}, {N}, {index}) = {part}"));
        }
    }

    fn give_byte(&mut self, value: Traced) {
        statement(format_args!("GIVE_BYTE = (uchar){value}"));
    }

    fn keep(&mut self, Flag(flag): Flag) {
        statement(format_args!("kept = v{flag}"));
    }

    fn mark(&mut self, Flag(flag): Flag, key: &'static str, back: i64) {
        let site = TRACE.with_borrow_mut(|trace| {
            trace.marks.push((key, back));
            trace.marks.len() - 1
        });
        statement(format_args!("if (v{flag}) MARK({site})"));
    }

    fn reach(&mut self, items: Traced) {
        TRACE.with_borrow_mut(|trace| trace.reaches = true);
        statement(format_args!("REACH(convert_int_sat({items}))"));
    }

    fn advance(&mut self, items: Traced) {
        statement(format_args!("advance = convert_uint_sat({items})"));
    }
}

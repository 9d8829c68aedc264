//! The operations that every engine implements, with their definitions in float64 and in OpenCL.

/// What an operation works on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// A float32, or in a loop on the CPU a float64.
    Real,
    /// An int32, whose arithmetic wraps.
    Whole,
    /// 0 or 1.
    Flag,
}

impl Kind {
    /// Its type in OpenCL.
    pub fn opencl(self) -> &'static str {
        if self == Self::Real { "float" } else { "int" }
    }
}

/// A row has the name, the kind of the result, the operands, the definition and the OpenCL code.
macro_rules! operations {
    ($($name:ident -> $kind:ident, |$($x:ident),*| $exact:expr, $opencl:literal;)*) => {
        /// An operation on up to three numbers. A special case has the result that NumPy gives.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs, reason = "each row is its own definition")]
        pub enum Operation {
            $($name),*
        }

        impl Operation {
            #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
            pub(crate) const ALL: &[Self] = &[$(Self::$name),*];

            /// The kind of the result. That of `Select` is really its operands'.
            pub(crate) fn kind(self) -> Kind {
                match self {
                    $(Self::$name => Kind::$kind),*
                }
            }

            /// The result in float64, which holds any integer and any flag too.
            #[inline]
            pub fn exact(self, operands: [f64; 3]) -> f64 {
                match self {
                    $(Self::$name => {
                        let [$($x,)* ..] = operands;
                        f64::from($exact)
                    })*
                }
            }

            /// The OpenCL expression, which may call a function of [`HELPERS`](crate::HELPERS).
            pub fn opencl(self, operands: [String; 3]) -> String {
                match self {
                    $(Self::$name => {
                        let [$($x,)* ..] = operands;
                        format!($opencl)
                    })*
                }
            }
        }
    };
}

operations! {
    Add -> Real, |a, b| a + b, "{a} + {b}";
    Subtract -> Real, |a, b| a - b, "{a} - {b}";
    Multiply -> Real, |a, b| a * b, "{a} * {b}";
    Divide -> Real, |a, b| a / b, "{a} / {b}";
    Modulo -> Real, |a, b| modulo(a, b), "numpy_modulo({a}, {b})";
    Power -> Real, |a, b| a.powf(b), "pow({a}, {b})";
    Negate -> Real, |a| -a, "-{a}";
    Abs -> Real, |a| a.abs(), "fabs({a})";
    CopySign -> Real, |a, b| a.copysign(b), "copysign({a}, {b})";
    Minimum -> Real, |a, b| if b < a || b.is_nan() { b } else { a }, "({b} < {a}) | isnan({b}) ? {b} : {a}";
    Maximum -> Real, |a, b| if a < b || b.is_nan() { b } else { a }, "({a} < {b}) | isnan({b}) ? {b} : {a}";
    Floor -> Real, |a| a.floor(), "floor({a})";
    Round -> Real, |a| a.round_ties_even(), "rint({a})";
    Sqrt -> Real, |a| a.sqrt(), "sqrt({a})";
    Exp -> Real, |a| a.exp(), "exp({a})";
    Expm1 -> Real, |a| a.exp_m1(), "expm1({a})";
    Log -> Real, |a| a.ln(), "log({a})";
    Log2 -> Real, |a| a.log2(), "log2({a})";
    Log10 -> Real, |a| a.log10(), "log10({a})";
    Log1p -> Real, |a| a.ln_1p(), "log1p({a})";
    Sin -> Real, |a| a.sin(), "sin({a})";
    Cos -> Real, |a| a.cos(), "cos({a})";
    Atan2 -> Real, |a, b| a.atan2(b), "atan2({a}, {b})";
    ToReal -> Real, |a| a, "(float){a}";
    Select -> Real, |flag, a, b| if flag != 0.0 { a } else { b }, "{flag} ? {a} : {b}";

    Below -> Flag, |a, b| a < b, "{a} < {b}";
    AtMost -> Flag, |a, b| a <= b, "{a} <= {b}";
    Equal -> Flag, |a, b| a == b, "{a} == {b}";
    WholeBelow -> Flag, |a, b| a < b, "{a} < {b}";
    WholeEqual -> Flag, |a, b| a == b, "{a} == {b}";
    IsFinite -> Flag, |a| a.abs() <= f32::MAX.into(), "isfinite({a}) != 0";
    Not -> Flag, |a| a == 0.0, "!{a}";
    Both -> Flag, |a, b| a * b, "{a} & {b}";
    Either -> Flag, |a, b| a.max(b), "{a} | {b}";

    ToWhole -> Whole, |a| a as i32, "numpy_whole({a})";
    WholeAdd -> Whole, |a, b| (a as i32).wrapping_add(b as i32), "as_int((uint){a} + (uint){b})";
    WholeSubtract -> Whole, |a, b| (a as i32).wrapping_sub(b as i32), "as_int((uint){a} - (uint){b})";
    WholeMultiply -> Whole, |a, b| (a as i32).wrapping_mul(b as i32), "as_int((uint){a} * (uint){b})";
    Quotient -> Whole, |a, b| quotient(a as i32, b as i32), "numpy_quotient({a}, {b})";
    And -> Whole, |a, b| a as i32 & b as i32, "{a} & {b}";
    Or -> Whole, |a, b| a as i32 | b as i32, "{a} | {b}";
    Xor -> Whole, |a, b| a as i32 ^ b as i32, "{a} ^ {b}";
    ShiftLeft -> Whole, |a, b| shift_left(a as i32, b as i32), "(uint){b} < 32u ? as_int((uint){a} << {b}) : 0";
    ShiftRight -> Whole, |a, b| shift_right(a as i32, b as i32), "{a} >> min((uint){b}, 31u)";
}

/// The remainder with the sign of `b`.
fn modulo(a: f64, b: f64) -> f64 {
    let rest = a % b;
    if rest != 0.0 && (rest < 0.0) != (b < 0.0) { rest + b } else { rest.copysign(b) }
}

/// Rounds down. A division by 0 gives 0.
#[inline(always)]
pub(crate) fn quotient(a: i32, b: i32) -> i32 {
    // A float64 division vectorises, and never rounds a quotient of 32 bits across a whole number.
    let exact = (f64::from(a) / f64::from(b)).floor();
    if b == 0 { 0 } else { exact as i64 as i32 }
}

#[inline(always)]
pub(crate) fn shift_left(a: i32, b: i32) -> i32 {
    a.unbounded_shl(b.cast_unsigned())
}

#[inline(always)]
pub(crate) fn shift_right(a: i32, b: i32) -> i32 {
    a >> b.cast_unsigned().min(31)
}

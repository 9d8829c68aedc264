//! The functions that are defined by other functions, in the language of [`parse`](crate::parse).
//!
//! `x` and `y` are the operands. A part that occurs twice is computed once.

/// For operands of any type, unless `calls.rs` or a later table has the function for their type.
pub(crate) const ANY: &[(&str, &str)] = &[
    ("absolute", "where(x < 0, -x, x)"),
    ("bitwise_xor", "logical_xor(x, y)"),
    ("fmax", "where(isnan(x), y, where(x < y, y, x))"),
    ("fmin", "where(isnan(x), y, where(y < x, y, x))"),
    ("greater", "y < x"),
    ("greater_equal", "y <= x"),
    ("isnan", "x != x"),
    ("logical_and", "bool(x) & bool(y)"),
    ("logical_not", "~bool(x)"),
    ("logical_or", "bool(x) | bool(y)"),
    ("logical_xor", "(bool(x) | bool(y)) & ~(bool(x) & bool(y))"),
    ("maximum", "where(x < y, y, x)"),
    ("minimum", "where(y < x, y, x)"),
    ("not_equal", "~(x == y)"),
    ("positive", "x"),
    ("square", "x * x"),
];

pub(crate) const WHOLE: &[(&str, &str)] = &[
    ("invert", "x - x - x - 1"),
    ("less_equal", "~(y < x)"),
    ("negative", "x - x - x"),
    ("remainder", "where(y == 0, y, x - x // y * y)"),
    ("sign", "where(x < 0, x - x - 1, minimum(x, 1))"),
];

/// Integers and flags become real for these.
pub(crate) const REAL: &[(&str, &str)] = &[
    ("angle", "arctan2(0, x)"),
    ("arccos", "arctan2(sqrt((1 - x) * (1 + x)), x)"),
    ("arccosh", "log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1))"),
    ("arcsin", "arctan2(x, sqrt((1 - x) * (1 + x)))"),
    ("arcsinh", "copysign(log1p(abs(x) + abs(x) / (1 / abs(x) + sqrt(1 + 1 / (x * x)))), x)"),
    ("arctan", "arctan2(x, 1)"),
    ("arctanh", "copysign(log1p(2 * abs(x) / (1 - abs(x))) * 0.5, x)"),
    ("cbrt", "copysign(abs(x) ** (1 / 3), x)"),
    ("ceil", "-floor(-x)"),
    ("cosh", "(exp(x) + exp(-x)) * 0.5"),
    ("deg2rad", "x * (pi / 180)"),
    ("exp2", "2.0 ** x"),
    ("fabs", "abs(x)"),
    ("float_power", "x ** y"),
    ("floor_divide", "where(y == 0, x / y, rint((x - x % y) / y))"),
    ("fmod", "copysign(abs(x) % abs(y), x)"),
    ("heaviside", "where(x == 0, y, maximum(sign(x), 0))"),
    ("hypot", "sqrt(x * x + y * y)"),
    ("isinf", "~isfinite(x) & (x == x)"),
    ("rad2deg", "x * (180 / pi)"),
    ("reciprocal", "1 / x"),
    ("sign", "where(x > 0, 1.0, where(x < 0, -1.0, x))"),
    ("signbit", "copysign(1, x) < 0"),
    ("sinc", "where(x == 0, 1, sin(pi * x) / (pi * x))"),
    ("sinh", "(expm1(x) - expm1(-x)) * 0.5"),
    ("tan", "sin(x) / cos(x)"),
    ("tanh", "copysign(expm1(-2 * abs(x)) / (expm1(-2 * abs(x)) + 2), x)"),
    ("trunc", "copysign(floor(abs(x)), x)"),
];

pub(crate) const COMPLEX: &[(&str, &str)] = &[
    ("absolute", "hypot(real(x), imag(x))"),
    ("angle", "arctan2(imag(x), real(x))"),
    ("conjugate", "complex(real(x), -imag(x))"),
    ("cos", "cosh(1j * x)"),
    ("cosh", "complex(cosh(real(x)) * cos(imag(x)), sinh(real(x)) * sin(imag(x)))"),
    ("divide", "x * conj(y) / abs(y) ** 2"),
    ("equal", "(real(x) == real(y)) & (imag(x) == imag(y))"),
    ("exp", "exp(real(x)) * complex(cos(imag(x)), sin(imag(x)))"),
    ("exp2", "exp(x * log(2))"),
    ("float_power", "x ** y"),
    ("isfinite", "isfinite(real(x)) & isfinite(imag(x))"),
    ("isinf", "isinf(real(x)) | isinf(imag(x))"),
    ("log", "complex(log(abs(x)), angle(x))"),
    ("log10", "log(x) / log(10)"),
    ("log2", "log(x) / log(2)"),
    ("negative", "complex(-real(x), -imag(x))"),
    ("power", "where(x == 0, y == 0, exp(y * log(x)))"),
    ("reciprocal", "1 / x"),
    ("rint", "complex(rint(real(x)), rint(imag(x)))"),
    ("sin", "-1j * sinh(1j * x)"),
    ("sinh", "complex(sinh(real(x)) * cos(imag(x)), cosh(real(x)) * sin(imag(x)))"),
    (
        "sqrt",
        "where(x == 0, 0, where(real(x) < 0, complex(abs(imag(x)), copysign(abs(x) - real(x), imag(x))), \
         complex(abs(x) + real(x), imag(x))) / sqrt(2 * (abs(x) + abs(real(x)))))",
    ),
    ("tan", "-1j * tanh(1j * x)"),
    ("tanh", "complex(tanh(real(x)), tan(imag(x))) / complex(1, tanh(real(x)) * tan(imag(x)))"),
];

/// Other names of functions.
pub(crate) const ALIASES: &[(&str, &str)] = &[
    ("abs", "absolute"),
    ("acos", "arccos"),
    ("arg", "angle"),
    ("asin", "arcsin"),
    ("atan", "arctan"),
    ("atan2", "arctan2"),
    ("conj", "conjugate"),
    ("degrees", "rad2deg"),
    ("float", "float32"),
    ("int", "int32"),
    ("ln", "log"),
    ("max", "maximum"),
    ("min", "minimum"),
    ("mod", "remainder"),
    ("pow", "power"),
    ("radians", "deg2rad"),
    ("round", "rint"),
    ("true_divide", "divide"),
];

//! The numbers with which a loop's step is written.

use std::f64::consts::TAU;
use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use clradio_device::native::trigonometry;
use clradio_expression::Applied;
use num_complex::Complex32;

/// A float64 on the native engine. In a kernel it is a float, but some values also carry their
/// rounding error in a second float: states, numbers made by `from`, and any sum with either.
pub trait Real:
    Copy
    + From<f64>
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f64, Output = Self>
    + Sub<f64, Output = Self>
    + Mul<f64, Output = Self>
{
    /// The result of a comparison.
    type Flag: Copy
        + Not<Output = Self::Flag>
        + BitAnd<Output = Self::Flag>
        + BitOr<Output = Self::Flag>;

    /// A constant that is written into the kernel's source, so no parameter may change it.
    fn whole(number: i32) -> Self;

    /// `self < other`, which is false for a NaN.
    fn below(self, other: impl Into<Self>) -> Self::Flag;

    /// Whether the number is neither infinite nor NaN.
    fn is_finite(self) -> Self::Flag;

    /// `yes()` if the flag is true, and otherwise `no`. A kernel evaluates `yes` in either case.
    fn when(flag: Self::Flag, yes: impl FnOnce() -> Self, no: Self) -> Self;

    /// A product that keeps its rounding error.
    fn times(self, other: impl Into<Self>) -> Self;

    /// The nearest float32.
    fn single(self) -> Self;

    /// The absolute value.
    fn abs(self) -> Self;

    /// The largest whole number that is not greater.
    fn floor(self) -> Self;

    /// The square root.
    fn sqrt(self) -> Self;

    /// The hyperbolic tangent, to the accuracy of a float.
    fn tanh(self) -> Self;

    /// exp(j · self), to the accuracy of a float.
    fn phasor(self) -> Pair<Self>;

    /// The argument of a complex number in radians, to the accuracy of a float. The angle of 0 is
    /// 0.
    fn angle(of: Pair<Self>) -> Self;

    /// An operation of a traced Python function. Its integers and flags have this type too.
    #[doc(hidden)]
    fn apply(applied: Applied, operands: [Self; 3]) -> Self;

    /// The constant 0.
    #[inline(always)]
    fn zero() -> Self {
        Self::whole(0)
    }

    /// `yes` if the flag is true, and otherwise `no`.
    #[inline(always)]
    fn pick(flag: Self::Flag, yes: Self, no: Self) -> Self {
        Self::when(flag, || yes, no)
    }

    /// Drops the rounding error, which saves operations in a kernel's step.
    #[inline(always)]
    fn rough(self) -> Self {
        self * Self::whole(1)
    }

    /// 1 if the flag is true, and otherwise 0.
    #[inline(always)]
    fn of(flag: Self::Flag) -> Self {
        Self::pick(flag, Self::whole(1), Self::zero())
    }

    /// `self > other`, which is false for a NaN.
    #[inline(always)]
    fn above(self, other: impl Into<Self>) -> Self::Flag {
        other.into().below(self)
    }

    /// `self > 0`, which is false for a NaN.
    #[inline(always)]
    fn is_positive(self) -> Self::Flag {
        self.above(Self::zero())
    }

    /// The smaller of `self` and `limit`. A NaN stays.
    #[inline(always)]
    fn at_most(self, limit: impl Into<Self>) -> Self {
        let limit = limit.into();
        Self::pick(self.above(limit), limit, self)
    }

    /// The larger of `self` and `limit`. A NaN stays.
    #[inline(always)]
    fn at_least(self, limit: impl Into<Self>) -> Self {
        let limit = limit.into();
        Self::pick(self.below(limit), limit, self)
    }

    /// Clamps to the range from `-limit` to `limit`.
    #[inline(always)]
    fn within(self, limit: impl Into<Self>) -> Self {
        let limit = limit.into();
        self.at_most(limit).at_least(-limit)
    }

    /// Replaces a NaN or an infinity with `other`, since it would stay in a loop's state for good.
    #[inline(always)]
    fn finite_or(self, other: Self) -> Self {
        Self::pick(self.is_finite(), self, other)
    }

    /// −1 below 0, and otherwise 1.
    #[inline(always)]
    fn sign(self) -> Self {
        Self::pick(self.below(Self::zero()), Self::whole(-1), Self::whole(1))
    }

    /// Wraps an angle to within ±2π, keeping its sign.
    #[inline(always)]
    fn within_a_turn(self) -> Self {
        Self::when(
            self.abs().above(TAU),
            #[inline(always)]
            || self - ((self.abs() * TAU.recip()).floor() * self.sign()).times(TAU),
            self,
        )
    }
}

impl Real for f64 {
    type Flag = bool;

    #[inline(always)]
    fn whole(number: i32) -> Self {
        number.into()
    }

    #[inline(always)]
    fn below(self, other: impl Into<Self>) -> bool {
        self < other.into()
    }

    #[inline(always)]
    fn is_finite(self) -> bool {
        self.is_finite()
    }

    #[inline(always)]
    fn when(flag: bool, yes: impl FnOnce() -> Self, no: Self) -> Self {
        if flag { yes() } else { no }
    }

    #[inline(always)]
    fn times(self, other: impl Into<Self>) -> Self {
        self * other.into()
    }

    #[inline(always)]
    fn single(self) -> Self {
        (self as f32).into()
    }

    #[inline(always)]
    fn abs(self) -> Self {
        self.abs()
    }

    #[inline(always)]
    fn floor(self) -> Self {
        self.floor()
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        self.sqrt()
    }

    #[inline(always)]
    fn tanh(self) -> Self {
        (self as f32).tanh().into()
    }

    #[inline(always)]
    fn phasor(self) -> Pair<Self> {
        let Complex32 { re, im } = trigonometry::phasor(self as f32);
        Pair { re: re.into(), im: im.into() }
    }

    #[inline(always)]
    fn angle(Pair { re, im }: Pair<Self>) -> Self {
        // The C library's atan2 takes several times as long.
        trigonometry::angle(Complex32::new(re as f32, im as f32)).into()
    }

    fn apply(applied: Applied, operands: [Self; 3]) -> Self {
        applied.operation.exact(operands)
    }
}

/// A complex number.
#[derive(Clone, Copy)]
pub struct Pair<R> {
    /// The real part.
    pub re: R,
    /// The imaginary part.
    pub im: R,
}

impl<R: Real> Pair<R> {
    /// `re + j · im`
    #[inline(always)]
    pub fn new(re: R, im: R) -> Self {
        Self { re, im }
    }

    /// Applies a function to the real and the imaginary part.
    #[inline(always)]
    pub fn map(self, each: impl Fn(R) -> R) -> Self {
        Self::new(each(self.re), each(self.im))
    }

    /// `yes` if the flag is true, and otherwise `no`.
    #[inline(always)]
    pub fn pick(flag: R::Flag, yes: Self, no: Self) -> Self {
        Self::new(R::pick(flag, yes.re, no.re), R::pick(flag, yes.im, no.im))
    }

    /// `self` if the flag is true, and otherwise 0.
    #[inline(always)]
    pub fn or_zero(self, flag: R::Flag) -> Self {
        self.map(|part| R::pick(flag, part, R::zero()))
    }

    /// The complex conjugate.
    #[inline(always)]
    pub fn conj(self) -> Self {
        Self::new(self.re, -self.im)
    }

    /// Re(self · conj(other))
    #[inline(always)]
    pub fn dot(self, other: Self) -> R {
        self.re * other.re + self.im * other.im
    }

    /// The squared magnitude.
    #[inline(always)]
    pub fn power(self) -> R {
        self.dot(self)
    }

    /// Stores the number in the first two `states`, and returns the number that they held.
    #[inline(always)]
    pub fn swap(self, states: &mut [R]) -> Self {
        let earlier = Self::new(states[0], states[1]);
        (states[0], states[1]) = (self.re, self.im);
        earlier
    }
}

impl<R: Real> Sub for Pair<R> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self::new(self.re - other.re, self.im - other.im)
    }
}

impl<R: Real> Mul for Pair<R> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self::new(self.re * other.re - self.im * other.im, self.re * other.im + self.im * other.re)
    }
}

impl<R: Real> Mul<R> for Pair<R> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: R) -> Self {
        self.map(|part| part * factor)
    }
}

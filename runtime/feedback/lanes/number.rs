//! A float64 in each lane, which computes exactly as a single one does.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use clradio_device::native::trigonometry;
use clradio_expression::Applied;
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f64x8, mask64x8};
use num_complex::Complex32;

use super::Token;
use crate::feedback::{LANES, Pair, Real};

#[inline(always)]
pub(super) fn token() -> Token {
    // SAFETY: only `advance` gets here, which `run` calls once it has found the instruction set.
    unsafe { Token::assume_supported() }
}

#[derive(Clone, Copy)]
pub(super) struct Lanes(f64x8<Token>);

impl Lanes {
    #[inline(always)]
    pub fn new(values: [f64; LANES]) -> Self {
        Self(f64x8::from_slice(token(), &values))
    }

    #[inline(always)]
    pub fn widened(values: f32x8<Token>) -> Self {
        let (low, high) = values.widen();
        Self(low.combine(high))
    }

    #[inline(always)]
    pub fn of_floats(values: [f32; LANES]) -> Self {
        Self::widened(f32x8::from_slice(token(), &values))
    }

    #[inline(always)]
    pub fn narrowed(self) -> f32x8<Token> {
        let (low, high) = self.0.split();
        low.narrow(high)
    }

    #[inline(always)]
    pub fn values(self) -> [f64; LANES] {
        self.0.into()
    }

    #[inline(always)]
    fn floats(self) -> [f32; LANES] {
        self.narrowed().into()
    }

    /// The complex number that `each` gives for each lane.
    #[inline(always)]
    pub fn pairs(each: impl Fn(usize) -> Pair<f64>) -> Pair<Self> {
        let (mut re, mut im) = ([0.0; LANES], [0.0; LANES]);
        for lane in 0..LANES {
            Pair { re: re[lane], im: im[lane] } = each(lane);
        }
        Pair::new(Self::new(re), Self::new(im))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Flags(pub mask64x8<Token>);

macro_rules! operators {
    ($($trait:ident$(<$other:ty>)?::$name:ident for $type:ty = |$a:ident $(, $b:ident)?| $body:expr;)*) => {$(
        impl $trait$(<$other>)? for $type {
            type Output = Self;

            #[inline(always)]
            fn $name(self $(, $b: $other)?) -> Self {
                let $a = self.0;
                Self($body)
            }
        }
    )*};
}

operators! {
    Neg::neg for Lanes = |a| -a;
    Add<Self>::add for Lanes = |a, b| a + b.0;
    Sub<Self>::sub for Lanes = |a, b| a - b.0;
    Mul<Self>::mul for Lanes = |a, b| a * b.0;
    Div<Self>::div for Lanes = |a, b| a / b.0;
    Add<f64>::add for Lanes = |a, b| a + b;
    Sub<f64>::sub for Lanes = |a, b| a - b;
    Mul<f64>::mul for Lanes = |a, b| a * b;
    Not::not for Flags = |a| !a;
    BitAnd<Self>::bitand for Flags = |a, b| a & b.0;
    BitOr<Self>::bitor for Flags = |a, b| a | b.0;
}

impl From<f64> for Lanes {
    #[inline(always)]
    fn from(value: f64) -> Self {
        Self(f64x8::splat(token(), value))
    }
}

impl Real for Lanes {
    type Flag = Flags;

    #[inline(always)]
    fn whole(number: i32) -> Self {
        f64::from(number).into()
    }

    #[inline(always)]
    fn below(self, other: impl Into<Self>) -> Flags {
        Flags(self.0.simd_lt(other.into().0))
    }

    #[inline(always)]
    fn is_finite(self) -> Flags {
        self.abs().below(f64::INFINITY)
    }

    #[inline(always)]
    fn when(flag: Flags, yes: impl FnOnce() -> Self, no: Self) -> Self {
        if flag.0.any_true() { Self::pick(flag, yes(), no) } else { no }
    }

    #[inline(always)]
    fn pick(flag: Flags, yes: Self, no: Self) -> Self {
        Self(flag.0.select(yes.0, no.0))
    }

    #[inline(always)]
    fn times(self, other: impl Into<Self>) -> Self {
        self * other.into()
    }

    #[inline(always)]
    fn single(self) -> Self {
        Self::widened(self.narrowed())
    }

    #[inline(always)]
    fn abs(self) -> Self {
        Self(self.0.abs())
    }

    #[inline(always)]
    fn floor(self) -> Self {
        Self(self.0.floor())
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(self.0.sqrt())
    }

    #[inline(always)]
    fn tanh(self) -> Self {
        Self::of_floats(self.floats().map(f32::tanh))
    }

    #[inline(always)]
    fn phasor(self) -> Pair<Self> {
        let [re, im] = trigonometry::phasors(token(), self.narrowed());
        Pair::new(Self::widened(re), Self::widened(im))
    }

    #[inline(always)]
    fn angle(Pair { re, im }: Pair<Self>) -> Self {
        let (mut angles, im) = (re.floats(), im.floats());
        for lane in 0..LANES {
            angles[lane] = trigonometry::angle(Complex32::new(angles[lane], im[lane]));
        }
        Self::of_floats(angles)
    }

    fn apply(applied: Applied, operands: [Self; 3]) -> Self {
        let operands = operands.map(Self::values);
        Self::new(std::array::from_fn(|lane| f64::apply(applied, operands.map(|it| it[lane]))))
    }
}

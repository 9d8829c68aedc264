//! The types of the samples and items that streams carry.

use std::fmt;

use bytemuck::pod_read_unaligned;
use num_complex::{Complex, Complex32, Complex64};

/// The largest item, in bytes: 2^24 complex samples.
pub const MAX_ITEM_BYTES: usize = 1 << 27;

/// How one sample is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SampleType {
    /// An `f32`.
    Real,
    /// Two `f32`, I then Q.
    Complex,
    /// Two `u8`, I then Q, with zero at 127.5.
    Cu8,
    /// Two `i8`, I then Q.
    Cs8,
    /// Two `i16`, I then Q.
    Cs16,
    /// An untyped byte. It connects to any other type, if both items have the same size.
    Byte,
    /// An `i8`.
    S8,
    /// An `i16`.
    S16,
    /// An `i32`.
    S32,
}

impl SampleType {
    /// The name of each type, in the order of the variants.
    #[doc(hidden)]
    pub const NAMES: &[&str] =
        &["real", "complex", "cu8", "cs8", "cs16", "byte", "s8", "s16", "s32"];
    const ALL: [Self; 9] = [
        Self::Real,
        Self::Complex,
        Self::Cu8,
        Self::Cs8,
        Self::Cs16,
        Self::Byte,
        Self::S8,
        Self::S16,
        Self::S32,
    ];

    /// The type with this [`name`](Self::name).
    #[doc(hidden)]
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    /// The name that a block's `type` parameter takes.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    /// The size of one sample.
    pub fn bytes(self) -> usize {
        match self {
            Self::Byte | Self::S8 => 1,
            Self::Cu8 | Self::Cs8 | Self::S16 => 2,
            Self::Real | Self::Cs16 | Self::S32 => 4,
            Self::Complex => 8,
        }
    }

    /// The OpenCL C type of one sample.
    #[doc(hidden)]
    pub fn opencl(self) -> &'static str {
        match self {
            Self::Real => "float",
            Self::Complex => "float2",
            Self::Cu8 => "uchar2",
            Self::Cs8 => "char2",
            Self::Cs16 => "short2",
            Self::Byte => "uchar",
            Self::S8 => "char",
            Self::S16 => "short",
            Self::S32 => "int",
        }
    }

    /// The floats in one real or complex sample.
    #[doc(hidden)]
    pub fn floats(self) -> usize {
        self.bytes() / size_of::<f32>()
    }

    /// Whether this is `Complex`. The integer I/Q types are not.
    #[doc(hidden)]
    pub fn is_complex(self) -> bool {
        self == Self::Complex
    }

    /// Whether ports of the two types can be connected.
    #[doc(hidden)]
    pub fn goes_with(self, other: Self) -> bool {
        self == other || self == Self::Byte || other == Self::Byte
    }

    /// Converts raw samples of this type to complex float64, with no scaling.
    #[doc(hidden)]
    pub fn decode(self, bytes: &[u8]) -> Vec<Complex64> {
        fn pair<T: bytemuck::Pod + Into<f64>>(bytes: &[u8]) -> Complex64 {
            let [re, im]: [T; 2] = pod_read_unaligned(bytes);
            Complex64::new(re.into(), im.into())
        }
        let one: fn(&[u8]) -> Complex64 = match self {
            Self::Real => |bytes| widen(Complex32::from(pod_read_unaligned::<f32>(bytes))),
            Self::Complex => pair::<f32>,
            Self::Cu8 => pair::<u8>,
            Self::Cs8 => pair::<i8>,
            Self::Cs16 => pair::<i16>,
            Self::S8 => |bytes| f64::from(bytes[0].cast_signed()).into(),
            Self::S16 => |bytes| f64::from(pod_read_unaligned::<i16>(bytes)).into(),
            Self::S32 => |bytes| f64::from(pod_read_unaligned::<i32>(bytes)).into(),
            Self::Byte => |bytes| f64::from(bytes[0]).into(),
        };
        bytes.chunks_exact(self.bytes()).map(one).collect()
    }
}

/// A Rust type that holds one sample.
pub trait Sample: bytemuck::Pod {
    /// The sample type of the streams that carry this Rust type.
    const TYPE: SampleType;
}

macro_rules! samples {
    ($($rust:ty => $kind:ident),*) => {
        $(impl Sample for $rust { const TYPE: SampleType = SampleType::$kind; })*
    };
}

samples!(f32 => Real, Complex32 => Complex, Complex<u8> => Cu8, Complex<i8> => Cs8, Complex<i16> => Cs16, u8 => Byte);
samples!(i8 => S8, i16 => S16, i32 => S32);

/// The unit of a stream: one sample, or a vector of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Item {
    /// The type of each sample.
    pub sample_type: SampleType,
    /// The samples in an item.
    pub vlen: usize,
}

impl Item {
    /// At least so many items that any block takes, for a trial. They are floats for their alignment.
    #[doc(hidden)]
    pub fn noise(self, items: usize) -> Vec<f32> {
        let (mut rng, words) = (fastrand::Rng::with_seed(0), (items * self.bytes()).div_ceil(4));
        let word = |_| match self.sample_type {
            // A byte may be a bit, or the index of a symbol. In GNU Radio, longer items of bytes
            // are those of a block that takes any type.
            SampleType::Byte if !self.vlen.is_multiple_of(4) => {
                f32::from_bits(rng.u32(..) & 0x0101_0101)
            }
            SampleType::Byte | SampleType::Real | SampleType::Complex => 2.0 * rng.f32() - 1.0,
            _ => f32::from_bits(rng.u32(..)),
        };
        let period = Vec::from_iter((0..words.clamp(1, 100_003)).map(word));
        period.repeat(words.div_ceil(period.len()))
    }

    /// One real sample.
    pub const REAL: Self = Self::new(SampleType::Real, 1);
    /// One complex sample.
    pub const COMPLEX: Self = Self::new(SampleType::Complex, 1);

    /// A vector of `vlen` samples.
    pub const fn new(sample_type: SampleType, vlen: usize) -> Self {
        Self { sample_type, vlen }
    }

    /// The size of one item.
    pub fn bytes(self) -> usize {
        self.sample_type.bytes().saturating_mul(self.vlen)
    }

    pub(crate) fn goes_with(self, other: Self) -> bool {
        self.bytes() == other.bytes() && self.sample_type.goes_with(other.sample_type)
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.vlen {
            1 => write!(f, "{} samples", self.sample_type.name()),
            vlen => write!(f, "vectors of {vlen} {} samples", self.sample_type.name()),
        }
    }
}

/// Converts a complex sample to float64.
pub fn widen(x: Complex32) -> Complex64 {
    Complex64::new(x.re.into(), x.im.into())
}

/// Rounds a complex sample to float32.
pub fn narrow(x: Complex64) -> Complex32 {
    Complex32::new(x.re as f32, x.im as f32)
}

/// Interleaves channels of equal length into vectors with one sample of each channel.
pub fn interleaved(channels: Vec<Vec<Complex64>>) -> Vec<Complex64> {
    (0..channels[0].len()).flat_map(|n| channels.iter().map(move |channel| channel[n])).collect()
}

/// Splits vectors of `vlen` samples into channels. The inverse of [`interleaved`].
pub fn channels(vectors: &[Complex64], vlen: usize) -> impl Iterator<Item = Vec<Complex64>> {
    (0..vlen).map(move |first| vectors.iter().copied().skip(first).step_by(vlen).collect())
}

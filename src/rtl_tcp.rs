//! The rtl_tcp protocol, with no I/O.
//!
//! The server sends a greeting of 12 bytes, and then only samples, as unsigned bytes for I and Q. The
//! client sends commands of 5 bytes: a code, and a big-endian number. No command gets an answer.

use anyhow::{Result, bail};

/// The port that servers and clients use by default.
pub(crate) const PORT: u16 = 1234;
pub(crate) const MAGIC: &[u8; 4] = b"RTL0";
pub(crate) const COMMAND_BYTES: usize = 5;
/// The magic, the tuner's type and the number of its gains. Type 5 is the R820T, which all clients know.
pub(crate) const GREETING: [u8; 12] = [b'R', b'T', b'L', b'0', 0, 0, 0, 5, 0, 0, 0, 29];
/// The R820T's gains in tenths of a decibel. A client may choose one by its index.
const GAINS: [i32; 29] = [
    0, 9, 14, 27, 37, 77, 87, 125, 144, 157, 166, 197, 207, 229, 254, 280, 297, 328, 338, 364, 372,
    386, 402, 421, 434, 439, 445, 480, 496,
];

/// What a client asks of a server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    /// In hertz.
    Frequency(u32),
    /// In samples per second.
    Rate(u32),
    /// Whether the gain is the client's, or else automatic.
    ManualGain(bool),
    /// In tenths of a decibel.
    Gain(i32),
    /// The parts per million by which the radio's clock is fast.
    Ppm(i32),
}

impl Command {
    /// The bytes that a client sends.
    pub fn bytes(self) -> [u8; COMMAND_BYTES] {
        let (code, value) = match self {
            Self::Frequency(hertz) => (1, hertz),
            Self::Rate(rate) => (2, rate),
            Self::ManualGain(is_manual) => (3, is_manual.into()),
            Self::Gain(tenths) => (4, tenths.cast_unsigned()),
            Self::Ppm(ppm) => (5, ppm.cast_unsigned()),
        };
        let [a, b, c, d] = value.to_be_bytes();
        [code, a, b, c, d]
    }

    /// It is `None` for a command that only a dongle's hardware could obey.
    fn from_bytes([code, value @ ..]: [u8; COMMAND_BYTES]) -> Result<Option<Self>> {
        let value = u32::from_be_bytes(value);
        Ok(match code {
            1 => Some(Self::Frequency(value)),
            2 => Some(Self::Rate(value)),
            3 => Some(Self::ManualGain(value != 0)),
            4 => Some(Self::Gain(value.cast_signed())),
            5 => Some(Self::Ppm(value.cast_signed())),
            13 => GAINS.get(value as usize).map(|tenths| Self::Gain(*tenths)),
            // IF gain, test mode, digital AGC, direct sampling, offset tuning, two crystals and the
            // bias tee. 0x40 is the tuner's bandwidth, in forks of librtlsdr.
            6..=12 | 14 | 0x40 => None,
            _ => bail!("{code:#04x} is no rtl_tcp command"),
        })
    }
}

/// Finds the commands in a client's bytes, however those are cut.
#[derive(Default)]
pub struct Parser {
    bytes: [u8; COMMAND_BYTES],
    filled: usize,
}

impl Parser {
    /// Calls `each` for each command that these bytes complete. After an error, nothing tells where
    /// the next command starts.
    pub fn parse(&mut self, bytes: &[u8], mut each: impl FnMut(Command)) -> Result<()> {
        for byte in bytes {
            self.bytes[self.filled] = *byte;
            self.filled = (self.filled + 1) % COMMAND_BYTES;
            if self.filled == 0 {
                Command::from_bytes(self.bytes)?.into_iter().for_each(&mut each);
            }
        }
        Ok(())
    }
}

//! NumPy's array files.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::format::{Format, Number};
use super::pipe::Pipe;
use super::stored::{Bytes, Packing, Stored};
use super::{Contents, Facts};

/// The parser allocates what the length field says, and recurses on brackets.
const MAX_HEADER: u32 = 1024;

/// It leaves the source at the first value.
pub(crate) fn header(source: &mut impl Read) -> Result<NpyHeader> {
    let mut start = [0; 12];
    ensure!(
        source.read_exact(&mut start).is_ok() && start.starts_with(b"\x93NUMPY"),
        "it is not a NumPy array"
    );
    let length = u32::from_le_bytes([start[8], start[9], start[10], start[11]]);
    ensure!(
        length & if start[6] == 1 { 0xFFFF } else { u32::MAX } <= MAX_HEADER,
        "its header is too long for an array of numbers"
    );
    Ok(NpyHeader::from_reader(start.as_slice().chain(source))?)
}

/// Also the bytes that the values take.
fn facts(header: &NpyHeader) -> Result<(Facts, u64)> {
    let DType::Plain(kind) = header.dtype() else { bail!("it holds records, not numbers") };
    let (size, columns) =
        (kind.size_field() as usize, header.shape().iter().skip(1).product::<u64>());
    let (complex, number, width) = match (kind.type_char(), size) {
        (TypeChar::Complex, 8 | 16) => (true, Number::Float, size / 2),
        (TypeChar::Float, 4 | 8) => (columns == 2, Number::Float, size),
        (TypeChar::Int, 1 | 2 | 4) => (columns == 2, Number::Signed, size),
        (TypeChar::Uint, 1 | 2 | 4) => (columns == 2, Number::Unsigned, size),
        _ => bail!("it holds {kind}, which is no type of sample"),
    };
    let big_endian = kind.endianness() == Endianness::Big;
    let format = Format { big_endian, ..Format::new(complex, number, width) };
    let one_row =
        header.shape().len() == 2 && header.shape()[0] == 1 && !(complex && width == size);
    ensure!(
        one_row || columns == 1 || (format.bytes() == 2 * size && header.order() == Order::C),
        "its shape is {:?}, but a recording has one column, or I and Q in C order",
        header.shape()
    );
    let facts = Facts { format: Some(format), ..Facts::default() };
    Ok((facts, header.len().saturating_mul(size as u64)))
}

pub(super) fn open_pipe(mut pipe: Pipe) -> Result<Contents> {
    let (facts, _) = facts(&header(&mut pipe)?)?;
    Ok(Contents::new(facts, Stored::endless(Bytes::Pipe(pipe))))
}

pub(super) fn open(path: &Path) -> Result<Contents> {
    let mut file = File::open(path)?;
    let (facts, bytes) = facts(&header(&mut file)?)?;
    let (first, size_of_file) = (file.stream_position()?, file.metadata()?.len());
    let end = bytes.saturating_add(first);
    let stored = Stored::new(Bytes::open(path, Packing::None)?, Some(first..end.min(size_of_file)));
    let warnings =
        (end > size_of_file).then(|| "it is cut short, and is read as far as it goes".into());
    Ok(Contents { warnings: Vec::from_iter(warnings), ..Contents::new(facts, stored) })
}

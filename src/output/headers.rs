//! What describes the samples in each kind of file. A header's size doesn't depend on their number.

use anyhow::{Context, Result};

use crate::SampleType;
use crate::flowgraph::Stream;

pub(super) fn npy(stream: &Stream, bytes: u64) -> Result<Vec<u8>> {
    let (kind, pair) = match stream.item.sample_type {
        SampleType::Real => ("<f4", ""),
        SampleType::Complex => ("<c8", ""),
        SampleType::Cs8 => ("|i1", " 2,"),
        SampleType::Cs16 => ("<i2", " 2,"),
        SampleType::Cu8 => ("|u1", " 2,"),
        SampleType::S8 => ("|i1", ""),
        SampleType::S16 => ("<i2", ""),
        SampleType::S32 => ("<i4", ""),
        _ => ("|u1", ""),
    };
    let columns =
        if stream.item.vlen > 1 { format!(" {},", stream.item.vlen) } else { String::new() };
    let rows = bytes / stream.item.bytes() as u64;
    let text = format!(
        "{{'descr': '{kind}', 'fortran_order': False, 'shape': ({rows},{columns}{pair}), }}"
    );
    Ok([&b"\x93NUMPY\x01\x00\x76\x00"[..], format!("{text:117}\n").as_bytes()].concat())
}

pub(super) fn wav(stream: &Stream, bytes: u64) -> Result<Vec<u8>> {
    let rate = stream.rate_for("a WAV file")?;
    let coding = match stream.item.sample_type {
        SampleType::Real | SampleType::Complex => (3, 4),
        SampleType::Cs16 | SampleType::S16 => (1, 2),
        SampleType::S32 => (1, 4),
        SampleType::Cu8 => (1, 1),
        other => anyhow::bail!("a WAV file cannot hold {} samples", other.name()),
    };
    let frame =
        u16::try_from(stream.item.bytes()).context("a WAV file cannot have so many channels")?;
    riff(rate, coding, frame, bytes)
}

/// For one channel of 16 bits.
pub(super) fn mono(rate: f64, bytes: u64) -> Result<Vec<u8>> {
    riff(rate, (1, 2), 2, bytes)
}

/// RF64 once the samples pass 4 GiB, for which a small file keeps room in a JUNK chunk.
fn riff(rate: f64, (tag, width): (u16, usize), frame: u16, bytes: u64) -> Result<Vec<u8>> {
    let rate = rate.round();
    anyhow::ensure!(
        (1.0..=u32::MAX.into()).contains(&rate),
        "a WAV file cannot have the rate {rate}"
    );
    let (total, frames) = (bytes + 84, bytes / u64::from(frame));
    let long = total >= u32::MAX.into();
    let size = |value: u64| if long { u32::MAX } else { value as u32 }.to_le_bytes();
    let sizes = if long { [total, bytes, frames] } else { [0; 3] }.map(u64::to_le_bytes).concat();
    let fields: [&[u8]; 19] = [
        if long { b"RF64" } else { b"RIFF" },
        &size(total),
        if long { b"WAVEds64" } else { b"WAVEJUNK" },
        &28_u32.to_le_bytes(),
        &sizes,
        &[0; 4],
        b"fmt ",
        &16_u32.to_le_bytes(),
        &tag.to_le_bytes(),
        &(frame / width as u16).to_le_bytes(),
        &(rate as u32).to_le_bytes(),
        &(rate as u32).saturating_mul(frame.into()).to_le_bytes(),
        &frame.to_le_bytes(),
        &(8 * width as u16).to_le_bytes(),
        b"fact",
        &4_u32.to_le_bytes(),
        &size(frames),
        b"data",
        &size(bytes),
    ];
    Ok(fields.concat())
}

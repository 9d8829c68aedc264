//! A file of samples, whose header is true after every write.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};

use anyhow::Result;

/// Adds samples to a file, and returns the bytes of samples that it then has. `header` gives the
/// header for such a number. After a failure, as on a full disk, the file keeps the whole items of
/// `item_bytes` that it had room for.
pub(super) fn append(
    file: &mut File,
    samples: &[u8],
    item_bytes: usize,
    header: impl Fn(u64) -> Result<Vec<u8>>,
) -> Result<u64> {
    let empty = header(0)?;
    if file.seek(SeekFrom::End(0))? == 0 {
        file.write_all(&empty)?;
    }
    let written = file.write_all(samples);
    let bytes = file.stream_position()?.saturating_sub(empty.len() as u64);
    let whole = bytes - bytes % item_bytes as u64;
    if written.is_err() {
        file.set_len(empty.len() as u64 + whole)?;
    }
    file.rewind()?;
    file.write_all(&header(whole)?)?;
    Ok(written.map(|()| bytes)?)
}

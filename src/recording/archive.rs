//! The files in a SigMF archive: a tar file, perhaps compressed, or a zip file.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use zip::CompressionMethod;

use super::stored::{Bytes, Packing};

const MAX_MEMBERS: usize = 100_000;

/// A file, by itself or in an archive.
#[derive(Clone)]
pub(super) struct Member {
    pub name: PathBuf,
    /// The file that holds it, and where it lies once that is unpacked.
    pub file: PathBuf,
    pub packing: Packing,
    pub range: Range<u64>,
}

pub(super) fn members(path: &Path) -> Result<Vec<Member>> {
    let mut magic = Vec::new();
    File::open(path)?.take(4).read_to_end(&mut magic)?;
    let packing = match magic[..] {
        [b'P', b'K', 3, 4] => return in_zip(path),
        [0x1f, 0x8b, ..] => Packing::Gzip,
        [0xfd, b'7', b'z', b'X'] => Packing::Xz,
        _ => Packing::None,
    };
    match Bytes::open(path, packing)? {
        Bytes::File(file) => {
            let size = file.metadata()?.len();
            in_tar(tar::Archive::new(file).entries_with_seek()?, path, packing, size)
        }
        stream => in_tar(tar::Archive::new(stream).entries()?, path, packing, u64::MAX - 1),
    }
}

fn in_tar<R: Read>(
    entries: tar::Entries<'_, R>,
    path: &Path,
    packing: Packing,
    size: u64,
) -> Result<Vec<Member>> {
    let mut members = Vec::new();
    for entry in entries {
        let entry = entry?;
        ensure!(members.len() < MAX_MEMBERS, "it has more than {MAX_MEMBERS} files");
        ensure!(
            !entry.header().entry_type().is_gnu_sparse(),
            "it has a sparse file: unpack it first"
        );
        let (start, name) = (entry.raw_file_position(), entry.path()?.into_owned());
        let end = start.saturating_add(entry.size());
        ensure!(end <= size, "it is cut short, in {}", name.display());
        members.push(Member { name, file: path.into(), packing, range: start..end });
    }
    Ok(members)
}

fn in_zip(path: &Path) -> Result<Vec<Member>> {
    let mut archive = zip::ZipArchive::new(File::open(path)?)?;
    let count = archive.len();
    ensure!(count <= MAX_MEMBERS, "it has more than {MAX_MEMBERS} files");
    let member = |index| {
        let entry = archive.by_index_raw(index)?;
        let (start, size) = (entry.data_start().unwrap_or(0), entry.size().min(1_u64 << 62));
        let (packing, range) = match entry.compression() {
            _ if entry.encrypted() => bail!("it is encrypted"),
            CompressionMethod::STORE => (Packing::None, start..start + size),
            CompressionMethod::DEFLATE => (Packing::Deflate(start), 0..size),
            other => bail!("it is compressed with {other}: unpack it first"),
        };
        Ok(Member { name: entry.name()?.as_ref().into(), file: path.into(), packing, range })
    };
    (0..count).map(member).collect()
}

//! Knows other kinds of file by their first bytes, so that they aren't taken for raw samples.

/// As many as [`Container::of`] looks at.
pub(super) const START_BYTES: u64 = 512;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Container {
    Wav,
    Npy,
    GnuRadio,
    /// One that can't be read.
    Foreign(&'static str),
}

/// A `?` is any byte. Each mark has 32 bits or more, so samples won't make one by chance.
const MARKS: &[(&[u8], Container)] = &[
    (b"RIFF????WAVE", Container::Wav),
    (b"RF64????WAVE", Container::Wav),
    (b"BW64????WAVE", Container::Wav),
    (b"\x93NUMPY", Container::Npy),
    (b"BLUEEEEI", Container::Foreign("MIDAS Blue")),
    (b"BLUEIEEE", Container::Foreign("MIDAS Blue")),
    (b"MATLAB ", Container::Foreign("MATLAB")),
    (b"# Created by Octave", Container::Foreign("GNU Octave")),
    (b"Octave-1-", Container::Foreign("GNU Octave")),
    (b"\x89HDF\r\n\x1a\n", Container::Foreign("HDF5")),
    (b"SIMPLE  =", Container::Foreign("FITS")),
    (b"\x0c\0\0\0HEADER_START", Container::Foreign("SIGPROC")),
    (b"TDSm", Container::Foreign("TDMS")),
    (b"{TYPE:", Container::Foreign("Rohde & Schwarz waveform")),
    (b"ZIQ_", Container::Foreign("SatDump ZIQ")),
    (b"<?xml", Container::Foreign("XML")),
    (b"\xd4\xc3\xb2\xa1", Container::Foreign("pcap")),
    (b"\xa1\xb2\xc3\xd4", Container::Foreign("pcap")),
    (b"\x4d\x3c\xb2\xa1", Container::Foreign("pcap")),
    (b"\n\r\r\n????\x4d\x3c\x2b\x1a", Container::Foreign("pcapng")),
    (b"RIFX????WAVE", Container::Foreign("big-endian WAV")),
    (b"riff\x2e\x91\xcf\x11", Container::Foreign("Wave64")),
    (b"FORM????AIF", Container::Foreign("AIFF")),
    (b".snd\0", Container::Foreign("Sun AU")),
    (b"caff\0\x01", Container::Foreign("CAF")),
    (b"fLaC", Container::Foreign("FLAC")),
    (b"OggS\0", Container::Foreign("Ogg")),
    (b"\x89PNG\r\n", Container::Foreign("PNG")),
    (b"PK\x03\x04", Container::Foreign("zip")),
    (b"7z\xbc\xaf\x27\x1c", Container::Foreign("7z")),
    (b"\xfd7zXZ\0", Container::Foreign("xz")),
    (b"\x28\xb5\x2f\xfd", Container::Foreign("Zstandard")),
    (b"\x04\x22\x4d\x18", Container::Foreign("LZ4")),
    (b"BZh?1AY&SY", Container::Foreign("bzip2")),
];

impl Container {
    pub fn of(start: &[u8]) -> Option<Self> {
        let fits = |mark: &[u8]| mark.len() <= start.len() && agree(mark, start);
        if let Some((_, container)) = MARKS.iter().find(|(mark, _)| fits(mark)) {
            return Some(*container);
        }
        Some(match start {
            _ if super::gnuradio::is_header(start) => Self::GnuRadio,
            [0x1f, 0x8b, 8, ..32, _, _, _, _, 0 | 2 | 4, ..20 | 255, ..] => Self::Foreign("gzip"),
            _ if start.get(257..262) == Some(b"ustar") => Self::Foreign("tar"),
            _ if is_matlab_4(start) => Self::Foreign("MATLAB"),
            _ if is_sdriq(start) => Self::Foreign("SDRangel"),
            _ => return None,
        })
    }

    /// Whether further bytes could make these the start of a mark.
    pub fn may_follow(start: &[u8]) -> bool {
        MARKS.iter().any(|(mark, _)| start.len() < mark.len() && agree(mark, start))
    }
}

fn agree(mark: &[u8], start: &[u8]) -> bool {
    mark.iter().zip(start).all(|(a, b)| *a == b'?' || a == b)
}

/// Version 4 has no mark, only a matrix's type, rows, columns, complexity and name.
fn is_matlab_4(start: &[u8]) -> bool {
    let word = |index: usize| start.as_chunks().0.get(index).copied().map(u32::from_le_bytes);
    let [Some(..=52), Some(1..), Some(1..), Some(..=1), Some(length @ 2..=64)] =
        [0, 1, 2, 3, 4].map(word)
    else {
        return false;
    };
    let Some([name @ .., 0]) = start.get(20..20 + length as usize) else { return false };
    name[0].is_ascii_alphabetic() && name.iter().all(|c| c.is_ascii_alphanumeric() || *c == b'_')
}

/// Its header of 32 bytes ends with the CRC of the rest.
fn is_sdriq(start: &[u8]) -> bool {
    start.first_chunk::<32>().is_some_and(|header| {
        let mut crc = flate2::Crc::new();
        crc.update(&header[..28]);
        header[28..] == crc.sum().to_le_bytes()
    })
}

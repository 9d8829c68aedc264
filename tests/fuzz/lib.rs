//! What the fuzz targets share. Any error is a pass: only a panic, a hang or a huge allocation fails.

use std::path::{Path, PathBuf};

use clradio::recording::{Options, Recording};

/// Writes a file in a folder of this process's own.
pub fn save(name: &str, bytes: &[u8]) -> PathBuf {
    let folder = std::env::temp_dir().join(format!("clradio-fuzz-{}", std::process::id()));
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join(name), bytes).unwrap();
    folder.join(name)
}

/// Reads the start of a recording, which may unpack to any size.
pub fn read(path: &Path) {
    let options = Options { channel: Some(0), ..Options::default() };
    if let Ok(mut recording) = Recording::open(path, &options) {
        let (promised, size) = (recording.remaining(), recording.sample_type().bytes());
        if let Ok(bytes) = recording.fill(&mut [0; 1 << 14]) {
            assert!(promised.is_none_or(|samples| (bytes / size) as u64 <= samples));
        }
    }
}

//! A file that gets its name only once it is complete.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, ensure};
use tempfile::TempPath;

static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// While it is held, no file is made, named or removed on another thread.
fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Ends the process, and leaves no unfinished file behind.
pub(crate) fn abandon(status: i32) -> ! {
    let unfinished = unfinished();
    unfinished.iter().for_each(|path| drop(fs::remove_file(path)));
    std::process::exit(status)
}

pub(crate) struct Partial {
    hidden: TempPath,
    path: PathBuf,
}

impl Partial {
    /// `path` is the name that the file will get, and must be absolute.
    pub(super) fn create(path: &Path) -> Result<(Self, File)> {
        let mut unfinished = unfinished();
        unfinished.retain(|path| path.exists());
        // Made like any other file, not with a temporary one's private permissions.
        let (file, hidden) = tempfile::Builder::new()
            .prefix(".clradio-")
            .suffix(".partial")
            .make_in(path.parent().context("it is no file name")?, |path| File::create_new(path))?
            .into_parts();
        unfinished.push(hidden.to_path_buf());
        if let Ok(existing) = fs::metadata(path) {
            ensure!(
                existing.is_file() && !existing.permissions().readonly(),
                "it is read-only, or no file"
            );
            file.set_permissions(existing.permissions())?;
        }
        Ok((Self { hidden, path: path.into() }, file))
    }

    pub(super) fn with_contents(path: &Path, contents: &[u8]) -> Result<Self> {
        let (partial, mut file) = Self::create(path)?;
        file.write_all(contents)?;
        Ok(partial)
    }
}

/// Gives complete files their names. A signal finds all of them named, or none.
pub(crate) fn publish(files: impl IntoIterator<Item = Partial>) -> Result<()> {
    let _unfinished = unfinished();
    files.into_iter().try_for_each(|Partial { hidden, path }| {
        let named = hidden.persist(&path).map_err(|failure| failure.error);
        named.with_context(|| format!("cannot write {}", path.display()))
    })
}

//! A file that gets its name only once it is complete.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// While it is held, no file is made, named or removed on another thread.
pub(super) fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Ends the process, and leaves no unfinished file behind.
pub(crate) fn abandon(status: i32) -> ! {
    let unfinished = unfinished();
    unfinished.iter().for_each(|path| drop(fs::remove_file(path)));
    std::process::exit(status)
}

/// With `()`, it keeps no file open.
pub(super) struct Partial<F = File> {
    file: NamedTempFile<F>,
    path: PathBuf,
}

impl Partial {
    /// Refuses a name that is one of `sources`.
    pub fn create(path: &Path, sources: &[PathBuf]) -> Result<Self> {
        let is_output = |source: &PathBuf| {
            source.is_file() && same_file::is_same_file(source, path).unwrap_or(false)
        };
        let piped =
            || Some(same_file::Handle::stdin().ok()? == same_file::Handle::from_path(path).ok()?);
        ensure!(
            !sources.iter().any(is_output) && piped() != Some(true),
            "it is an input of this run, and will not be overwritten"
        );
        // Through a link, it is the target that is replaced.
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let (folder, name) = path.parent().zip(path.file_name()).context("it is no file name")?;
        let folder = fs::canonicalize(folder)?;
        let path = folder.join(name);
        let mut unfinished = unfinished();
        // Made like any other file, not with a temporary one's private permissions.
        let file = tempfile::Builder::new()
            .prefix(".clradio-")
            .suffix(".partial")
            .make_in(folder, |path| File::create_new(path))?;
        unfinished.push(file.path().into());
        if let Ok(existing) = fs::metadata(&path) {
            ensure!(
                existing.is_file() && !existing.permissions().readonly(),
                "it is read-only, or no file"
            );
            file.as_file().set_permissions(existing.permissions())?;
        }
        Ok(Self { file, path })
    }

    pub fn file(&mut self) -> &mut File {
        self.file.as_file_mut()
    }

    pub fn closed(self) -> Partial<()> {
        Partial { file: NamedTempFile::from_parts((), self.file.into_temp_path()), path: self.path }
    }
}

impl<F> Partial<F> {
    pub fn reopen(&self) -> std::io::Result<File> {
        File::options().write(true).open(self.file.path())
    }

    /// The name that it will get, spelt in the same way whichever way it was given.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn finish(self) -> Result<()> {
        self.file
            .persist(&self.path)
            .map(drop)
            .map_err(|failure| failure.error)
            .with_context(|| format!("cannot write {}", self.path.display()))
    }
}

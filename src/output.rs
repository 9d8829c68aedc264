//! Writes the result of a run. The file gets its name only once it is complete.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use tempfile::NamedTempFile;

use crate::SampleType;
use crate::recording::extension;

pub(crate) enum Output {
    Nowhere,
    /// A pipe or a device, which a rename would replace.
    Direct(File, PathBuf),
    Partial(NamedTempFile, PathBuf),
}

impl Output {
    /// Refuses a name that misstates the samples' type, or that is one of `sources`.
    pub fn create(path: Option<&Path>, samples: SampleType, sources: &[&Path]) -> Result<Self> {
        let Some(path) = path else { return Ok(Self::Nowhere) };
        let (name, cannot) = (path.display(), || format!("cannot write {}", path.display()));
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return Ok(Self::Direct(File::create(path).with_context(cannot)?, path.into()));
        }
        let is_output = |source: &&Path| {
            source.is_file() && same_file::is_same_file(source, path).unwrap_or(false)
        };
        if sources.iter().any(is_output) {
            bail!("{name} is an input of this run, and will not be overwritten");
        }
        let wanted = if samples == SampleType::Real { "f32" } else { "cf32" };
        if extension(path) != wanted {
            bail!(
                "the flowgraph gives {} samples, so the output's name must end in .{wanted}, unlike {name}",
                samples.name()
            );
        }
        // Through a link, it is the target that is replaced.
        let path = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let folder =
            path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mut builder = tempfile::Builder::new();
        // Made like any other file, not with a temporary one's private permissions.
        let file = builder
            .prefix(".clradio-")
            .suffix(".partial")
            .make_in(folder, |path| File::create_new(path));
        let file = file.with_context(cannot)?;
        if let Some(existing) = existing {
            file.as_file().set_permissions(existing.permissions()).with_context(cannot)?;
        }
        Ok(Self::Partial(file, path))
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let (file, path) = match self {
            Self::Nowhere => return Ok(()),
            Self::Direct(file, path) => (file, path),
            Self::Partial(file, path) => (file.as_file_mut(), path),
        };
        file.write_all(bytes).with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn finish(self) -> Result<()> {
        if let Self::Partial(file, path) = self {
            file.persist(&path).with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }
}

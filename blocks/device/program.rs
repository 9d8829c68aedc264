//! Builds each program once per context, and keeps the binaries on disk.

use std::collections::HashMap;
use std::ffi::CStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, ptr};

use opencl3::program::{
    CL_PROGRAM_BINARIES, CL_PROGRAM_BUILD_LOG, build_program, create_program_with_binary,
    create_program_with_source, get_program_build_info, get_program_info, release_program,
};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use super::Statistics;
use super::driver::{Driver, Handle};
use super::info::Info;
use crate::{Error, Result};

/// No fast-math: it would cost the accuracy that blocks promise.
const OPTIONS: &CStr = c"";

/// A program, once some thread has built it.
type Entry = Arc<Mutex<Option<Arc<Handle>>>>;

#[derive(Default)]
pub(super) struct Programs(Mutex<HashMap<String, Entry>>);

impl Programs {
    /// Threads that want the same program wait for one build. Others go on.
    pub fn get(
        &self,
        driver: &Driver,
        source: &str,
        statistics: &Mutex<Statistics>,
    ) -> Result<Arc<Handle>> {
        driver.check_process()?;
        let entry = self.0.lock().entry(source.to_owned()).or_default().clone();
        let mut entry = entry.lock();
        if let Some(program) = &*entry {
            return Ok(program.clone());
        }
        let path = cache_path(&driver.info, source);
        let program = if let Some(program) = path.as_deref().and_then(|path| load(driver, path)) {
            statistics.lock().programs_loaded += 1;
            program
        } else {
            let program = compile(driver, source)?;
            statistics.lock().programs_built += 1;
            // A cache that can't be written only costs time.
            path.and_then(|path| save(&program, &path));
            program
        };
        Ok(entry.insert(Arc::new(program)).clone())
    }
}

fn compile(driver: &Driver, source: &str) -> Result<Handle> {
    // One string only: with more, cl3 hands the driver a malformed array.
    let created = create_program_with_source(driver.context.raw(), &[source]);
    // SAFETY: the new reference is ours.
    build(driver, unsafe {
        Handle::new(driver.check("clCreateProgramWithSource", created)?, release_program)
    })
}

fn build(driver: &Driver, program: Handle) -> Result<Handle> {
    let device = driver.info.device.id();
    let Err(status) = build_program(program.raw(), &[device], OPTIONS, None, ptr::null_mut())
    else {
        return Ok(program);
    };
    let error = driver.info.error("clBuildProgram", status);
    let log = get_program_build_info(program.raw(), device, CL_PROGRAM_BUILD_LOG).map(String::from);
    Err(match log.unwrap_or_default().trim() {
        "" => error,
        log => Error::new(error.kind(), format!("{error}; the build log is:\n{log}")),
    })
}

fn cache_path(info: &Info, source: &str) -> Option<PathBuf> {
    let folder = match std::env::var_os("CLRADIO_CACHE_DIR") {
        Some(folder) if !folder.is_empty() => folder.into(),
        _ => dirs::cache_dir()?.join("clradio"),
    };
    let Info { platform, name, version, driver, .. } = info;
    let key =
        Sha256::digest(format!("{platform}\0{name}\0{version}\0{driver}\0{OPTIONS:?}\0{source}"));
    Some(folder.join(hex::encode(key)))
}

/// A cache file is the binary's SHA-256, then the binary. Drivers can crash on a damaged one.
fn load(driver: &Driver, path: &Path) -> Option<Handle> {
    let file = fs::read(path).ok()?;
    let (digest, binary) = file.split_at_checked(Sha256::output_size())?;
    if Sha256::digest(binary).as_slice() != digest {
        return None;
    }
    // SAFETY: the device belongs to the context, and the new reference is ours.
    let program = unsafe {
        let raw =
            create_program_with_binary(driver.context.raw(), &[driver.info.device.id()], &[binary]);
        Handle::new(raw.ok()?, release_program)
    };
    build(driver, program).ok()
}

fn save(program: &Handle, path: &Path) -> Option<()> {
    let binaries: Vec<Vec<u8>> = get_program_info(program.raw(), CL_PROGRAM_BINARIES).ok()?.into();
    // An application's context may hold several devices, but only ours was built for.
    let binary = binaries.iter().find(|binary| !binary.is_empty())?;
    let folder = path.parent()?;
    fs::create_dir_all(folder).ok()?;
    let mut file = tempfile::NamedTempFile::new_in(folder).ok()?;
    file.write_all(&Sha256::digest(binary)).and_then(|()| file.write_all(binary)).ok()?;
    file.persist(path).ok().map(drop)
}

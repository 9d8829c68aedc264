//! Writes a scan's files: at once, or on a thread of its own where nobody may wait for the disk.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use anyhow::{Error, Result, anyhow};
use crossbeam_channel::Sender;

use crate::output::Transmissions;

/// The bytes that may wait for the disk, and what a job takes besides its samples.
const MOST_WAITING: usize = 64 << 20;
const JOB_BYTES: usize = 256;

/// With its bytes.
type Job = (Box<dyn FnOnce(&mut Transmissions) + Send>, usize);

pub(crate) struct Writer {
    folder: PathBuf,
    files: Arc<Mutex<Transmissions>>,
    /// The thread, and the queue of its jobs.
    thread: Option<(JoinHandle<()>, Sender<Job>)>,
    waiting: Arc<AtomicUsize>,
    is_full: bool,
}

fn lock(files: &Mutex<Transmissions>) -> MutexGuard<'_, Transmissions> {
    files.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Writer {
    /// Unless it `may_wait` for the disk, it starts a thread.
    pub fn new(folder: &Path, may_wait: bool) -> Result<Self> {
        let files = Transmissions::create(folder)?;
        let (folder, files) = (files.folder().into(), Arc::new(Mutex::new(files)));
        let waiting = Arc::new(AtomicUsize::new(0));
        let start = || {
            let (files, waiting) = (files.clone(), waiting.clone());
            let (sender, jobs) = crossbeam_channel::unbounded::<Job>();
            let thread = std::thread::Builder::new().spawn(move || {
                for (job, bytes) in jobs {
                    job(&mut lock(&files));
                    waiting.fetch_sub(bytes, SeqCst);
                }
            });
            thread.map(|thread| (thread, sender))
        };
        let thread = (!may_wait).then(start).transpose()?;
        Ok(Self { folder, files, thread, waiting, is_full: false })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Runs a job that holds so many bytes, after all earlier jobs.
    pub fn run(&mut self, bytes: usize, job: impl FnOnce(&mut Transmissions) + Send + 'static) {
        let Some((_, sender)) = &self.thread else { return job(&mut lock(&self.files)) };
        let waiting = self.waiting.fetch_add(bytes + JOB_BYTES, SeqCst);
        self.is_full |= waiting > MOST_WAITING;
        // It fails only after a panic, which `wait` reports.
        _ = sender.send((Box::new(job), bytes + JOB_BYTES));
    }

    /// Whether the caller must give it no more samples. The queue must then first half empty, so
    /// that the losses are few.
    pub fn is_full(&mut self) -> bool {
        self.is_full &= self.waiting.load(SeqCst) > MOST_WAITING / 2;
        self.is_full
    }

    pub fn save(&mut self) {
        if !self.is_full() {
            self.run(0, Transmissions::save);
        }
    }

    /// The first failure that has not been taken. While the thread writes, that is left for later.
    pub fn failure(&mut self) -> Option<Error> {
        let files = match self.thread {
            Some(_) => self.files.try_lock().ok(),
            None => Some(lock(&self.files)),
        };
        files?.failure.take()
    }

    /// Waits until all is saved, and returns the path of the list of channels if there is one.
    pub fn wait(&mut self) -> Option<PathBuf> {
        let has_panicked = self.thread.take().is_some_and(|(thread, sender)| {
            drop(sender);
            thread.join().is_err()
        });
        let mut files = lock(&self.files);
        files.save();
        if has_panicked {
            files.failure = Some(anyhow!("the transmissions could not be written"));
        }
        files.list.clone()
    }
}

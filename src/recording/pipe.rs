//! A pipe or a device, whose reading can be ended from another thread.

use std::fs::File;
use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use clradio_device::os;

/// The most that a pipe holds. It ends the reading of a source that is faster than we are.
const BACKLOG: usize = 1 << 20;
/// How often a waiting read looks whether it is to end.
const POLLING: Duration = Duration::from_millis(50);

pub(super) struct Pipe {
    file: File,
    /// Once this is set, the pipe ends with what it holds.
    pub end: Option<&'static AtomicBool>,
    /// The bytes that have been read since.
    late: usize,
    /// Bytes that have been looked at, but not read.
    peeked: Vec<u8>,
}

impl Pipe {
    pub fn new(file: File) -> Self {
        Self { file, end: None, late: 0, peeked: Vec::new() }
    }

    /// Without the buffer of `io::stdin`, in which samples could lie unseen.
    pub fn stdin() -> io::Result<Self> {
        os::standard_input().map(Self::new)
    }

    /// The next bytes, which stay to be read. It waits for more until they are `enough`, or the pipe ends.
    pub fn peek(&mut self, enough: impl Fn(&[u8]) -> bool) -> io::Result<&[u8]> {
        let mut more = [0; 4096];
        while !enough(&self.peeked) {
            match self.receive(&mut more) {
                Ok(0) => break,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                count => self.peeked.extend(&more[..count?]),
            }
        }
        Ok(&self.peeked)
    }

    /// Reads so many bytes, or fewer at the pipe's end.
    pub fn next_bytes(&mut self, count: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.take(count).read_to_end(&mut bytes).map(|_| bytes)
    }

    fn receive(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(end) = self.end else { return self.file.read(buffer) };
        while !end.load(Ordering::SeqCst) {
            if os::wait_for_input(&self.file, POLLING)? {
                return self.file.read(buffer);
            }
        }
        if self.late >= BACKLOG || !os::wait_for_input(&self.file, Duration::ZERO)? {
            return Ok(0);
        }
        self.file.read(buffer).inspect(|count| self.late += count)
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.peeked.is_empty() {
            return self.receive(buffer);
        }
        let count = self.peeked.as_slice().read(buffer)?;
        self.peeked.drain(..count);
        Ok(count)
    }
}

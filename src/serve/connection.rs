//! One client's socket. No call waits for the client, and its memory is bounded.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Instant;

use anyhow::{Result, bail};

use crate::rtl_tcp::{COMMAND_BYTES, Command, GREETING, Parser};

/// The commands that are read in a second. Further ones wait in the socket.
const COMMANDS: usize = 500;
/// The seconds of samples that may wait for the socket.
const QUEUE: f64 = 1.0;

pub(super) struct Connection {
    socket: TcpStream,
    parser: Parser,
    /// The bytes of commands that may be read, and when that was worked out.
    allowance: (f64, Instant),
    queue: VecDeque<u8>,
    /// Whether the latest samples found the queue full.
    pub is_dropping: bool,
}

/// A call that would have to wait has done nothing.
fn unless_busy(outcome: io::Result<usize>) -> Result<Option<usize>> {
    match outcome.as_ref().map_err(io::Error::kind) {
        Ok(0) | Err(ErrorKind::ConnectionReset | ErrorKind::BrokenPipe) => bail!("it has closed"),
        Err(ErrorKind::WouldBlock | ErrorKind::Interrupted) => Ok(None),
        _ => Ok(Some(outcome?)),
    }
}

impl Connection {
    pub fn new(socket: TcpStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        socket.set_nodelay(true)?;
        let (parser, allowance) = (Parser::default(), (f64::MAX, Instant::now()));
        Ok(Self { socket, parser, allowance, queue: GREETING.into(), is_dropping: false })
    }

    /// Calls `each` for the commands that have come. An error ends the connection.
    pub fn receive(&mut self, each: impl FnMut(Command)) -> Result<()> {
        let (mut bytes, now) = ([0; COMMANDS * COMMAND_BYTES], Instant::now());
        let (left, since) = self.allowance;
        let most = bytes.len() as f64;
        let allowed = (left + (now - since).as_secs_f64() * most).min(most);
        let count = match &mut bytes[..allowed as usize] {
            [] => 0,
            room => unless_busy(self.socket.read(room))?.unwrap_or(0),
        };
        self.allowance = (allowed - count as f64, now);
        self.parser.parse(&bytes[..count], each)
    }

    /// Whether so many more samples of this rate may wait. After a refusal the queue must first half
    /// empty, so that the gaps are few.
    pub fn admits(&mut self, samples: usize, rate: f64) -> bool {
        let most = (QUEUE * rate) as usize >> usize::from(self.is_dropping);
        self.is_dropping = self.queue.len() / 2 + samples > most;
        !self.is_dropping
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.queue.extend(bytes);
    }

    /// Writes what the socket takes, and tells whether that was all. An error ends the connection.
    pub fn send(&mut self) -> Result<bool> {
        while !self.queue.is_empty() {
            match unless_busy(self.socket.write(self.queue.as_slices().0))? {
                Some(count) => drop(self.queue.drain(..count)),
                None => return Ok(false),
            }
        }
        Ok(true)
    }
}

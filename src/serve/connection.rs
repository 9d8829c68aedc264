//! One client's socket. No call waits for the client, and its memory is bounded.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Instant;

use anyhow::{Result, bail};
use socket2::SockRef;

use crate::rtl_tcp::{COMMAND_BYTES, Command, GREETING, Parser};

/// The commands that are read in a second. Further ones wait in the socket.
const COMMANDS: usize = 500;
/// The seconds of samples that may wait for the socket.
const QUEUE: f64 = 1.0;
/// The socket's own buffer: in seconds, and at least in bytes.
const SOCKET: (f64, usize) = (0.1, 32 << 10);

pub(super) struct Connection {
    socket: TcpStream,
    parser: Parser,
    /// The bytes of commands that may be read, and when that was worked out.
    allowance: (f64, Instant),
    queue: VecDeque<u8>,
    /// Whether the latest samples found the queue full.
    is_dropping: bool,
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

    /// Sizes the socket's buffer. Left to itself it grows to many seconds, and a client that plays in
    /// real time would stay that late after any pause.
    pub fn set_rate(&mut self, rate: f64) {
        let bytes = ((2.0 * rate * SOCKET.0) as usize).max(SOCKET.1);
        // A system that refuses keeps its own size.
        _ = SockRef::from(&self.socket).set_send_buffer_size(bytes);
    }

    /// Fails with the number of samples that are dropped, if so many more of this rate may not wait.
    /// A full queue is emptied, and takes nothing until the client reads again. So the client loses
    /// one stretch, and goes on with fresh samples.
    pub fn make_room(&mut self, samples: usize, rate: f64) -> Result<(), usize> {
        let waiting = self.queue.len();
        self.is_dropping &= waiting > 0;
        self.is_dropping |= waiting / 2 + samples > (QUEUE * rate) as usize;
        if !self.is_dropping {
            return Ok(());
        }
        // The greeting, or the Q of a sample whose I has been sent, must still go.
        self.queue.truncate(GREETING.len() + waiting % 2);
        Err(samples + (waiting - self.queue.len()) / 2)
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

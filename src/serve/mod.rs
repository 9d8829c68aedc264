//! An rtl_tcp server that gives each client a receiver of one bank. docs/sharing.md describes it.
//!
//! It has no thread. Between two frames, its caller lets it try each socket once, and no socket makes
//! it wait. So a command acts on the next frame, and no client can hold up another.

mod client;
mod connection;
mod level;
mod receivers;
mod whole;
mod wishes;

use std::net::{SocketAddr, TcpListener};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clradio_blocks::receive::{Bank, Clip, Frames, Receiver};

use self::client::Client;
use self::connection::Connection;
pub(crate) use self::receivers::Receivers;
use crate::scan::{Sharer, Stretch};

/// The rates that a client can have. The most is an RTL-SDR's.
pub(crate) const RATES: (f64, f64) = (8e3, 3.2e6);
/// The rate that rtl_tcp starts with, and the one that decoders mostly choose.
const FIRST_RATE: f64 = 2.048e6;
const USUAL_RATE: f64 = 250e3;
/// The connections that are accepted between two frames.
const ARRIVALS: usize = 64;
/// The most seconds of silence that are sent at once, and the pieces that they are queued in.
const FILLING: (f64, f64) = (1.0, 0.05);
/// The time that clients have to take their last samples.
const FAREWELL: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub clients: usize,
    /// The sum of all clients' rates.
    pub total_rate: f64,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Totals {
    pub served: u64,
    pub refused: u64,
}

pub(crate) struct Server {
    pub totals: Totals,
    listener: TcpListener,
    limits: Limits,
    frames: Frames,
    center: f64,
    /// By the index of their receivers.
    clients: Vec<Option<Client>>,
    /// How far clients have been served, in seconds of the input.
    served: f64,
    /// The samples of the present stretch, once it has ended.
    length: u64,
    /// Whether the latest connection could not be served.
    is_refusing: bool,
    bytes: Vec<u8>,
    log: fn(&str),
}

impl Server {
    /// The input starts with this stretch.
    pub fn bind(
        address: &str,
        limits: Limits,
        (frames, stretch): (Frames, Stretch),
        log: fn(&str),
    ) -> Result<Self> {
        let lowest = stretch.center + frames.band().start;
        ensure!(lowest < u32::MAX.into(), "an rtl_tcp client can't ask for more than 4294.967 MHz");
        let listener =
            TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))?;
        listener.set_nonblocking(true)?;
        Ok(Self {
            totals: Totals::default(),
            listener,
            limits,
            frames,
            center: stretch.center,
            clients: Vec::from_iter((0..limits.clients).map(|_| None)),
            served: stretch.first as f64 / frames.sample_rate,
            length: u64::MAX,
            is_refusing: false,
            bytes: Vec::new(),
            log,
        })
    }

    pub fn address(&self) -> Result<SocketAddr> {
        Ok(self.listener.local_addr()?)
    }

    /// The number of clients, and the sum of their rates.
    pub fn demand(&self) -> (usize, f64) {
        self.clients.iter().flatten().fold((0, 0.0), |sum, it| (sum.0 + 1, sum.1 + it.rate()))
    }

    /// The receivers of a server that is half full, for choosing a device.
    fn usual_receivers(&self) -> Vec<Receiver> {
        let count = self.limits.clients.min((self.limits.total_rate / USUAL_RATE) as usize);
        vec![wishes::receiver(0.0, USUAL_RATE, self.frames); count.div_ceil(2)]
    }

    /// Takes new clients and commands, and ends the connections that have failed.
    pub fn poll(&mut self) {
        self.accept();
        let mut total = self.demand().1;
        self.visit(|server, client| {
            let Client { connection, wishes, .. } = client;
            connection.receive(|command| wishes.take(command))?;
            let others = total - client.rate();
            server.apply(client, others)?;
            total = others + client.rate();
            client.report(false, server.log);
            client.connection.send().map(drop)
        });
    }

    /// Calls `each` for each client. An error ends that client's connection.
    fn visit(&mut self, mut each: impl FnMut(&Self, &mut Client) -> Result<()>) {
        let mut clients = std::mem::take(&mut self.clients);
        for place in &mut clients {
            if let Some(Err(reason)) = place.as_mut().map(|client| each(self, client)) {
                place.take().into_iter().for_each(|it| it.leave(&format!("{reason:#}"), self.log));
            }
        }
        self.clients = clients;
    }

    fn accept(&mut self) {
        for _ in 0..ARRIVALS {
            let outcome = match self.listener.accept() {
                Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => return,
                accepted => accepted.map_err(Into::into).and_then(|it| self.admit(it)),
            };
            // One line stands for all refusals until a client is served again.
            if let (Err(error), false) = (&outcome, self.is_refusing) {
                (self.log)(&format!("new connections are refused: {error:#}"));
            }
            self.is_refusing = outcome.is_err();
        }
    }

    fn admit(&mut self, (socket, peer): (std::net::TcpStream, SocketAddr)) -> Result<()> {
        let place = self.clients.iter_mut().find(|place| place.is_none());
        self.totals.refused += u64::from(place.is_none());
        let place = place.with_context(|| format!("--max-clients is {}", self.limits.clients))?;
        let connection = Connection::new(socket)?;
        self.totals.served += 1;
        let name = format!("client {}", self.totals.served);
        (self.log)(&format!("{name}: connected from {peer}"));
        *place = Some(Client::new(name, connection));
        Ok(())
    }

    /// Gives a client what it has asked for, beside others whose rates have this sum. The protocol
    /// can't refuse a rate, and samples of another rate would mislead, so that is an error.
    fn apply(&self, client: &mut Client, others: f64) -> Result<()> {
        if !client.has_chosen() {
            return Ok(());
        }
        let usual_rate = FIRST_RATE.min(self.frames.sample_rate.round());
        let setting = client.wishes.setting(self.frames, self.center, usual_rate);
        let (rate, (least, most), total) = (setting.rate, RATES, self.limits.total_rate);
        ensure!((least..=most).contains(&rate), "the rate {rate} is not from {least} to {most}");
        ensure!(others + rate <= total, "the rate {rate} would exceed the --total-rate of {total}");
        client.set(setting);
        Ok(())
    }

    /// Sends the input's next samples to the clients that take the whole band. The bank has had them,
    /// so any silence before them has been sent.
    pub fn pass(&mut self, samples: &[u8]) {
        let mut floats = None;
        for client in self.clients.iter_mut().flatten().filter(|it| it.takes_all()) {
            let floats =
                floats.get_or_insert_with(|| whole::floats(self.frames.sample_type, samples));
            client.give(floats.len() / 2, Some(floats), &mut self.bytes);
        }
    }

    /// Sends silence in place of so many seconds that the input lacks. That keeps the clients'
    /// times right, and stops them from taking the server for dead.
    pub fn fill(&mut self, seconds: f64) {
        let (start, end) = (self.served, self.served + seconds.min(FILLING.0));
        self.served += seconds;
        for client in self.clients.iter_mut().flatten().filter(|it| it.setting.is_some()) {
            let [first, last, piece] =
                [start, end, FILLING.1].map(|it| (it * client.rate()).round() as u64);
            for done in (first..last).step_by(piece as usize) {
                client.give(piece.min(last - done) as usize, None, &mut self.bytes);
            }
        }
    }
}

impl Sharer for Server {
    fn receivers(&self) -> usize {
        self.limits.clients
    }

    fn prepare(&self, bank: &mut Bank) -> Result<()> {
        // Each power of two in between has an inverse transform of its own.
        let rates = std::iter::successors(Some(RATES.0), |rate| Some(1.9 * rate));
        for rate in rates.take_while(|rate| *rate < RATES.1).chain([RATES.1]) {
            bank.set(0, Some(wishes::receiver(0.0, rate, self.frames)))?;
        }
        bank.prepare()?;
        Ok(bank.set(0, None)?)
    }

    fn begin(&mut self, stretch: Stretch) {
        self.fill((stretch.first as f64 / self.frames.sample_rate - self.served).max(0.0));
        (self.center, self.length) = (stretch.center, u64::MAX);
        self.clients.iter_mut().flatten().for_each(Client::settle);
        self.poll();
    }

    fn end(&mut self, samples: u64) {
        self.length = samples;
    }

    fn tune(&mut self, bank: &mut Bank) -> Result<()> {
        for (index, client) in self.clients.iter_mut().enumerate() {
            // A receiver's filter holds a little of what it heard before.
            if client.as_mut().is_some_and(|client| std::mem::take(&mut client.is_retuned)) {
                bank.set(index, None)?;
            }
            let setting = client.as_ref().and_then(|client| client.setting);
            bank.set(index, setting.and_then(|setting| setting.receiver(self.frames)))?;
        }
        Ok(())
    }

    fn take(&mut self, index: u64, clips: &[Clip], audio: &[f32]) {
        // What a frame holds from before its stretch, or from after it, would make the clients' time fast.
        let [hop, delay] = [self.frames.hop(), self.frames.delay()].map(|count| count as u64);
        let [start, end] = [delay, self.length.saturating_add(delay)]
            .map(|sample| sample.saturating_sub(index * hop).min(hop) as f64 / hop as f64);
        let mut own = vec![None; self.clients.len()];
        clips.iter().for_each(|clip| own[clip.receiver] = Some(&audio[clip.floats.clone()]));
        for (client, floats) in self.clients.iter_mut().zip(own) {
            let client = client.as_mut().filter(|it| it.setting.is_some() && !it.takes_all());
            let Some(client) = client else { continue };
            let all = Bank::outputs_in(self.frames, index, client.rate()) as f64;
            let [first, last] = [start, end].map(|share| (share * all).round() as usize);
            client.give(last - first, floats.map(|it| &it[2 * first..2 * last]), &mut self.bytes);
        }
        self.served += (end - start) * self.frames.seconds();
    }

    /// Lets the clients take what waits for them, and closes their connections.
    fn close(&mut self) {
        let start = Instant::now();
        while self.demand().0 > 0 {
            self.visit(|_, client| {
                // A socket that is closed with unread bytes discards what it has not yet sent.
                client.connection.receive(|_| ())?;
                let is_done = client.connection.send()? || start.elapsed() > FAREWELL;
                ensure!(!is_done, "the input has ended");
                Ok(())
            });
            std::thread::sleep(FAREWELL / 200);
        }
    }
}

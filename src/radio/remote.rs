//! A radio behind an rtl_tcp server.

use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::{Driver, Gain, POLLING, Reading, Settings, Tuning};
use crate::SampleType;
use crate::rtl_tcp::{Command, GREETING, MAGIC, PORT};

/// The time that a server has to accept us, and again to greet us.
const CONNECTING: Duration = Duration::from_secs(5);
/// The seconds at the start that are left out. The server sends before it has obeyed our commands, and
/// nothing marks where it has.
const SETTLING: f64 = 0.25;

struct Remote {
    socket: TcpStream,
    /// The bytes that are still to be left out.
    stale: usize,
    /// An I whose Q has not come.
    half: Option<u8>,
}

pub(super) fn open(host: &str, settings: &Settings) -> Result<(Box<dyn Driver>, Tuning)> {
    let whole = |option: &str, value: Option<f64>| {
        let value = value.with_context(|| format!("rtl_tcp reports no settings: give {option}"))?;
        let fits = (1.0..=u32::MAX.into()).contains(&value.round());
        ensure!(fits, "over rtl_tcp, {option} must be from 1 to {}, not {value}", u32::MAX);
        Ok(value.round() as u32)
    };
    let (rate, frequency) =
        (whole("--rate", settings.rate)?, whole("--frequency", settings.frequency)?);
    ensure!(settings.antenna.is_none(), "rtl_tcp has no choice of antenna");
    ensure!(settings.channel == 0, "rtl_tcp has only the channel 0");
    ensure!(settings.sample_type.is_none_or(|it| it == SampleType::Cu8), "rtl_tcp sends only cu8");
    let mut commands = Vec::from_iter(settings.ppm.map(|ppm| Command::Ppm(ppm.round() as i32)));
    commands.extend([Command::Rate(rate), Command::Frequency(frequency)]);
    match settings.gain {
        None => {}
        Some(Gain::Automatic) => commands.push(Command::ManualGain(false)),
        Some(Gain::Total(decibels)) => commands
            .extend([Command::ManualGain(true), Command::Gain((10.0 * decibels).round() as i32)]),
        Some(Gain::Stages(_)) => bail!("rtl_tcp has one gain: give --gain a number, or auto"),
    }

    let (mut socket, mut greeting) = (connect(host)?, [0; GREETING.len()]);
    socket.set_read_timeout(Some(CONNECTING))?;
    socket.read_exact(&mut greeting).map_err(|error| match error.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut => {
            anyhow!("the server sends no greeting: it may have another client")
        }
        _ => anyhow!("the server has closed the connection: it may have too many clients"),
    })?;
    ensure!(greeting.starts_with(MAGIC), "it is no rtl_tcp server");
    socket.write_all(&Vec::from_iter(commands.into_iter().flat_map(Command::bytes)))?;
    socket.set_read_timeout(Some(POLLING))?;
    let tuning = Tuning {
        rate: rate.into(),
        frequency: frequency.into(),
        sample_type: SampleType::Cu8,
        hardware: "rtl_tcp server".into(),
        warning: (!matches!(rate, 225_001..=300_000 | 900_001..=3_200_000)).then(|| {
            format!("an RTL-SDR can't take {rate} samples a second, and its server would keep another rate without saying so")
        }),
    };
    let stale = (SETTLING * tuning.rate) as usize * SampleType::Cu8.bytes();
    Ok((Box::new(Remote { socket, stale, half: None }), tuning))
}

fn connect(host: &str) -> Result<TcpStream> {
    let host = host.trim_end_matches('/');
    let has_port = host.contains(':') && !host.ends_with(']');
    let named = if has_port { host.into() } else { format!("{host}:{PORT}") };
    let addresses = named.to_socket_addrs().with_context(|| format!("cannot find {named}"))?;
    let attempt = |address: SocketAddr| Ok(TcpStream::connect_timeout(&address, CONNECTING)?);
    let mut outcome = Err(anyhow!("{named} has no address"));
    for address in addresses {
        outcome = outcome.or_else(|_| attempt(address));
    }
    outcome
}

impl Driver for Remote {
    fn read(&mut self, buffer: &mut [u8]) -> Result<Reading> {
        let kept = usize::from(self.half.is_some());
        let room = if self.stale > 0 { self.stale.min(buffer.len()) } else { buffer.len() };
        let count = match self.socket.read(&mut buffer[kept..room]).map_err(|it| (it.kind(), it)) {
            Ok(0) => bail!("the server has closed the connection"),
            Ok(count) => kept + count,
            Err((ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted, _)) => {
                return Ok(Reading::Nothing);
            }
            Err((_, error)) => return Err(error.into()),
        };
        if self.stale > 0 {
            self.stale -= count;
            return Ok(Reading::Nothing);
        }
        buffer[0] = self.half.unwrap_or(buffer[0]);
        self.half = (count % 2 == 1).then(|| buffer[count - 1]);
        Ok(Reading::Samples { bytes: count - count % 2, time: None })
    }
}

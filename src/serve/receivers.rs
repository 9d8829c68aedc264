//! The bank of a server that has no scanner to share one with.

use anyhow::Result;
use clradio_blocks::receive::Bank;
use clradio_device::Chunk;

use super::Server;
use crate::Device;
use crate::scan::{self, Sharer, Stretch};

pub(crate) struct Receivers {
    pub device: Device,
    bank: Bank,
    /// The first sample of the bank's stretch.
    first: u64,
}

impl Receivers {
    pub fn new(server: &Server, stretch: Stretch, device: &Device) -> Result<Self> {
        let device = scan::place(device, server.frames, &server.usual_receivers())?;
        let mut bank = Bank::new(server.frames, false, &device)?;
        server.prepare(&mut bank)?;
        Ok(Self { device, bank, first: stretch.first })
    }

    /// Takes the next samples. If they don't follow the last ones, they start a new stretch.
    pub fn write(&mut self, stretch: Stretch, samples: &[u8], server: &mut Server) -> Result<()> {
        if stretch.first != self.first {
            self.feed(None, server)?;
            (self.bank, self.first) =
                (Bank::new(server.frames, false, &self.device)?, stretch.first);
            server.begin(stretch);
        }
        if samples.is_empty() {
            Ok(())
        } else {
            self.feed(Some(&self.device.upload(samples)?), server)
        }
    }

    /// With `None`, it ends the stretch.
    pub fn feed(&mut self, samples: Option<&Chunk>, server: &mut Server) -> Result<()> {
        scan::feed((&mut self.bank, &self.device), samples, server, &mut |_, _| Ok(()))
    }
}

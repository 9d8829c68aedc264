//! The two ends of an exchange: where its inputs come from, and where its outputs go.

use super::array::DeviceArray;
use super::outbox::Outbox;
use crate::device::{Borrower, Loan, Pinned};
use crate::fusion::Piece;
use crate::{Device, Error, Result};

/// Where an input's bytes are. Those in the given pinned memory need no copy.
pub enum Input<'a> {
    /// On the host.
    Host(&'a [u8], Option<&'a Pinned>),
    /// On the graph's device.
    Device(DeviceArray),
}

/// Where an output's bytes go.
pub enum Output<'a> {
    /// To as many on the host as [`Exchange::plan`] gave.
    Host(&'a mut [u8], Option<&'a Pinned>),
    /// They stay on the device.
    Device(&'a mut DeviceArray),
}

pub(super) struct Feed<'a> {
    input: Input<'a>,
    loan: Option<Loan<'a>>,
    borrower: Borrower<'a>,
}

impl<'a> Feed<'a> {
    /// # Safety
    ///
    /// It is dropped, and no thread is then reading what it gave.
    pub unsafe fn new(input: Input<'a>, device: &Device) -> Self {
        let loan = if let Input::Host(bytes, Some(pinned)) = input {
            pinned.lend(bytes, device)
        } else {
            None
        };
        // SAFETY: as above.
        Self { input, loan, borrower: unsafe { Borrower::new(device) } }
    }

    pub fn host_bytes(&self) -> Option<usize> {
        matches!(self.input, Input::Host(..)).then(|| self.bytes())
    }

    pub fn bytes(&self) -> usize {
        match &self.input {
            Input::Host(bytes, _) => bytes.len(),
            Input::Device(array) => array.bytes(),
        }
    }

    pub fn take(&mut self, bytes: usize, device: &Device) -> Result<DeviceArray> {
        match &mut self.input {
            Input::Device(array) => Ok(array.split_to(bytes)),
            Input::Host(rest, _) => {
                let part = &rest[..bytes.min(rest.len())];
                let chunk = match &mut self.loan {
                    _ if part.is_empty() => None,
                    Some(loan) if !device.is_native() => Some(loan.upload(bytes)?),
                    _ => self.borrower.borrow(part),
                };
                let array = match chunk.map(Piece::Stored) {
                    Some(piece) => DeviceArray { device: device.clone(), pieces: [piece].into() },
                    None => DeviceArray::upload(device, part)?,
                };
                *rest = &rest[array.bytes()..];
                Ok(array)
            }
        }
    }

    pub fn end(mut self) -> Result<()> {
        self.borrower.end().and(self.loan.map_or(Ok(()), Loan::end))
    }
}

pub(super) struct Drain<'a> {
    output: Output<'a>,
    loan: Option<Loan<'a>>,
    outbox: Outbox,
}

impl<'a> Drain<'a> {
    /// Downloads that stay under way while the next batch goes up.
    const UNDER_WAY: usize = 2;

    pub fn new(output: Output<'a>) -> Self {
        Self { output, loan: None, outbox: Outbox::default() }
    }

    pub fn host_bytes(&self) -> Option<usize> {
        if let Output::Host(bytes, _) = &self.output { Some(bytes.len()) } else { None }
    }

    /// The host's memory that is still to be filled.
    pub fn memory(&mut self) -> Option<&mut [u8]> {
        if let Output::Host(bytes, _) = &mut self.output { Some(bytes) } else { None }
    }

    pub fn put(&mut self, mut result: DeviceArray) -> Result<()> {
        let (bytes, pinned) = match &mut self.output {
            Output::Host(bytes, pinned) => (bytes, pinned.take()),
            Output::Device(array) => {
                array.pieces.append(&mut result.pieces);
                array.device = result.device;
                return Ok(());
            }
        };
        if result.device.is_native() {
            result.device.count_download(result.bytes());
            return result.deliver(bytes.split_off_mut(..result.bytes()).ok_or_else(too_small)?);
        }
        if let Some(pinned) = pinned {
            self.loan = pinned.lend_mut(bytes, &result.device);
        }
        let Some(loan) = &mut self.loan else {
            result.download()?.into_iter().for_each(|download| self.outbox.push(download));
            return self.land(Self::UNDER_WAY);
        };
        result.pieces.iter().try_for_each(|piece| match piece {
            Piece::Stored(chunk) => loan.download(chunk),
            Piece::Deferred(_) => unreachable!("no output was asked to be lazy"),
        })
    }

    fn land(&mut self, spare: usize) -> Result<()> {
        let Output::Host(rest, _) = &mut self.output else { return Ok(()) };
        let part = rest.split_off_mut(..self.outbox.bytes_before(spare));
        self.outbox.read(part.ok_or_else(too_small)?)
    }

    pub fn end(mut self) -> Result<()> {
        self.land(0)?;
        self.loan.map_or(Ok(()), Loan::end)
    }
}

fn too_small() -> Error {
    Error::invalid("an output has less room than was planned")
}

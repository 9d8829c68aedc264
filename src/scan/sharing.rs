//! Runs a bank whose first receivers are someone else's, such as a server's clients.

use anyhow::{Context, Result};
use clradio_blocks::receive::{Bank, Clip, Event, Frame};
use clradio_device::Chunk;

use super::Stretch;
use crate::Device;

/// The owner of a bank's first receivers, which have no squelches. `()` has none.
pub(crate) trait Sharer {
    /// How many those are.
    fn receivers(&self) -> usize {
        0
    }

    /// Builds the kernels that its receivers may come to need.
    fn prepare(&self, _: &mut Bank) -> Result<()> {
        Ok(())
    }

    /// Notes that a new bank begins with this stretch.
    fn begin(&mut self, _: Stretch) {}

    /// Notes that the bank's stream ends after so many samples. Its last frames reach further.
    fn end(&mut self, _samples: u64) {}

    /// Brings its receivers in the bank up to date.
    fn tune(&mut self, _: &mut Bank) -> Result<()> {
        Ok(())
    }

    /// Takes its clips of the frame with this index, which may be none.
    fn take(&mut self, _index: u64, _: &[Clip], _audio: &[f32]) {}

    /// Notes that the input has ended, and that it has had all its clips.
    fn close(&mut self) {}
}

impl Sharer for () {}

/// Gives the bank its next samples, or with `None` ends its stream. `rest` gets each frame with its
/// audio, and with only the other receivers, which then count from 0.
pub(crate) fn feed(
    (bank, device): (&mut Bank, &Device),
    samples: Option<&Chunk>,
    sharer: &mut dyn Sharer,
    rest: &mut dyn FnMut(Frame<'_>, &[f32]) -> Result<()>,
) -> Result<()> {
    if samples.is_none() {
        sharer.end(bank.taken());
    }
    sharer.tune(bank)?;
    let first = sharer.receivers();
    let mut each = |mut frame: Frame<'_>| {
        let download = (!frame.clips.is_empty()).then(|| device.download(frame.audio.clone()));
        let download = download.transpose()?;
        let audio: &[f32] = match download.as_ref().map(|it| it.wait()).transpose()? {
            None | Some([]) => &[],
            Some(bytes) => {
                bytemuck::try_cast_slice(bytes).ok().context("the audio is not aligned")?
            }
        };
        let shared = Vec::from_iter(frame.clips.extract_if(.., |clip| clip.receiver < first));
        sharer.take(frame.index, &shared, audio);
        frame.clips.iter_mut().for_each(|clip| clip.receiver -= first);
        for Event::Opened(receiver) | Event::Closed(receiver) in &mut frame.events {
            *receiver -= first;
        }
        rest(frame, audio)
    };
    match samples {
        Some(samples) => bank.write(samples, &mut each),
        None => bank.finish(&mut each),
    }
}

//! Streams a recording through a graph. Reading, computing and writing overlap.

use std::collections::VecDeque;

use anyhow::{Result, anyhow};
use clradio_blocks::{DeviceArray, Download, Exchange, HostBuffer};
use crossbeam_channel::Sender;

use crate::Device;
use crate::recording::Recording;

/// Batches whose results may be on their way at once.
const UNDER_WAY: usize = 3;

pub(super) enum Event<'a> {
    /// So many more samples have gone in.
    Read(u64),
    /// The next bytes of one output.
    Result(usize, &'a [u8]),
}

/// Returns the recording's warnings.
pub(super) fn pump(
    recording: Recording,
    exchange: &mut Exchange,
    mut on: impl FnMut(Event<'_>) -> Result<()>,
) -> Result<Vec<String>> {
    let (size, device) = (recording.sample_type().bytes(), exchange.device().clone());
    let (batch, (sender, batches)) = (exchange.batch_items() * size, crossbeam_channel::bounded(1));
    // It is not joined after an error, since it may be waiting for a pipe.
    let reader =
        std::thread::Builder::new().spawn(move || read(recording, &device, batch, &sender))?;
    let mut pending = VecDeque::<Vec<Vec<Download>>>::new();
    loop {
        // With no input at hand, results don't wait for it.
        let spare = if batches.is_empty() { 0 } else { UNDER_WAY };
        for results in pending.drain(..pending.len().saturating_sub(spare)) {
            for (index, downloads) in results.iter().enumerate() {
                downloads
                    .iter()
                    .try_for_each(|download| on(Event::Result(index, download.wait()?)))?;
            }
        }
        let Ok(array) = batches.recv() else { break };
        let samples = array.bytes() / size;
        let results = exchange.step(vec![array], samples, &[])?;
        pending.push_back(
            results.into_iter().map(DeviceArray::download).collect::<crate::Result<_>>()?,
        );
        on(Event::Read(samples as u64))?;
    }
    reader.join().map_err(|_| anyhow!("the recording could not be read"))?
}

/// Reads straight into the pool's memory.
fn read(
    mut recording: Recording,
    device: &Device,
    batch: usize,
    batches: &Sender<DeviceArray>,
) -> Result<Vec<String>> {
    let (size, live) = (recording.sample_type().bytes(), recording.remaining().is_none());
    let mut ended = false;
    while !ended {
        let (mut buffer, mut bytes) = (HostBuffer::new(device, batch)?, 0);
        // A pipe's samples go on as they come, since the next ones may be long in coming.
        while !ended && batch - bytes >= size && !(live && bytes > 0) {
            let count = recording.read(&mut buffer.bytes_mut()[bytes..])?;
            (bytes, ended) = (bytes + count, count == 0);
        }
        ended |= batches.send(DeviceArray::from_buffer(device, buffer, bytes)?).is_err();
    }
    Ok(recording.take_warnings())
}

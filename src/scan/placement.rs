//! Chooses the faster engine for a scan or a server whose device is `auto`.

use anyhow::Result;
use clradio_blocks::receive::{Bank, Frame, Frames, Receiver};
use clradio_device::{Loops, Run, Workload};

use crate::{Device, Item};

/// In the trial, one of so many receivers is open.
const OPEN: usize = 16;

pub(crate) fn place(device: &Device, frames: Frames, receivers: &[Receiver]) -> Result<Device> {
    if !device.is_auto() || device.is_native() {
        return Ok(device.clone());
    }
    let bytes = frames.hop() * frames.sample_type.bytes();
    let noise = Item::new(frames.sample_type, 1).noise(frames.hop());
    let prepare = |device: &Device| -> crate::Result<Run<'_>> {
        let (mut bank, device, noise) = (Bank::new(frames, true, device)?, device.clone(), &noise);
        for (index, receiver) in receivers.iter().enumerate() {
            let squelch = receiver.squelch.filter(|_| index % OPEN > 0);
            bank.set(index, Some(Receiver { squelch, ..*receiver }))?;
        }
        Ok(Box::new(move |_| {
            let mut listen = |Frame { audio, .. }: Frame<'_>| match audio.bytes() {
                0 => Ok(()),
                _ => device.download(audio)?.wait().map(drop),
            };
            let samples = device.upload(&bytemuck::cast_slice(noise)[..bytes])?;
            bank.write(&samples, &mut listen).map(|()| frames.hop())
        }))
    };
    let rates: f64 = receivers.iter().map(|receiver| receiver.rate).sum();
    let signature = format!("scan {:?} {}", frames.sample_type, rates.log2().round());
    let (items, prepare) = (frames.hop(), &prepare);
    let (is_stream, loops, handover) = (false, Loops::None, 0.0);
    let workload = Workload { signature, items, is_stream, loops, handover, prepare };
    Ok(device.choose(workload)?.device)
}

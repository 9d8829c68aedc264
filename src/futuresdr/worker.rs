//! The threads behind a block, which do all that can wait: one queues work on the device, and one
//! sleeps until it has arrived.

use std::sync::Arc;

use clradio_blocks::{DeviceArray, Download, Event, Exchange, HostTag};
use crossbeam_channel::{Receiver, Sender};
use futuresdr::runtime::dev::{BlockNotifier, ItemTag, Tag};

use super::edge::{Parcel, Samples};
use crate::{Error, Result};

/// Where an output's readers are.
#[derive(Clone, Copy)]
pub(super) struct Wants {
    pub on_device: bool,
    pub on_host: bool,
}

/// The same samples of one output, in the forms that its readers want.
pub(super) struct Delivery {
    pub array: Option<DeviceArray>,
    pub download: Option<Download>,
    pub tags: Vec<ItemTag>,
}

/// An input's index with its samples, or for a graph with no input, `None`.
pub(super) type Job = Option<(usize, Parcel)>;

pub(super) enum Report {
    Output(usize, Delivery),
    /// A job is over, and each input is so many bytes ahead of the others.
    Done(Vec<usize>),
}

/// The bytes of a port's samples as FutureSDR counts them, and of its items.
pub(super) type Sizes = (usize, usize);

struct Carried(Tag);

impl HostTag for Carried {}

struct Worker {
    exchange: Exchange,
    wants: Vec<Wants>,
    sizes: [Vec<Sizes>; 2],
    /// The bytes that have passed each input, and each output.
    passed: [Vec<u64>; 2],
    reports: Sender<Result<Report>>,
}

/// Both threads end once the sender or the receiver is dropped.
pub(super) fn start(
    mut exchange: Exchange,
    wants: Vec<Wants>,
    sizes: [Vec<Sizes>; 2],
    notifier: BlockNotifier,
) -> std::io::Result<(Sender<Job>, Receiver<Result<Report>>)> {
    let (jobs, inbox) = crossbeam_channel::unbounded();
    let ((reports, under_way), (arrived, results)) =
        (crossbeam_channel::bounded(2), crossbeam_channel::bounded(2));
    let passed = sizes.each_ref().map(|ports| vec![0; ports.len()]);
    exchange.keep_tags();
    let mut worker = Worker { exchange, wants, sizes, passed, reports };
    std::thread::Builder::new().spawn(move || {
        if let Err(error) = inbox.iter().try_for_each(|job| worker.run(job)) {
            let _ = worker.reports.send(Err(error));
        }
    })?;
    std::thread::Builder::new().spawn(move || {
        let arrive = |report: Report| match &report {
            Report::Output(_, Delivery { download: Some(download), .. }) => {
                download.wait().map(drop).map(|()| report)
            }
            _ => Ok(report),
        };
        let _ = under_way.iter().try_for_each(|report: Result<Report>| {
            arrived.send(report.and_then(arrive)).map(|()| notifier.notify()).ok()
        });
    })?;
    Ok((jobs, results))
}

impl Worker {
    fn run(&mut self, job: Job) -> Result<()> {
        // This also follows the setters.
        let (batch, device) = (self.exchange.batch_items(), self.exchange.device().clone());
        let Some((input, Parcel { samples, tags })) = job else {
            self.step(Vec::new(), batch)?;
            return self.report(Report::Done(Vec::new()));
        };
        let ((sample, item), before) = (self.sizes[0][input], self.passed[0][input]);
        for ItemTag { index, tag } in tags {
            let offset = (before + (index * sample) as u64) / item as u64;
            let tag = clradio_blocks::Tag::Host(Arc::new(Carried(tag)));
            self.exchange.tag(Event { port: input, offset, tag });
        }
        let mut array = match samples {
            Samples::Filled(buffer, bytes) => DeviceArray::from_buffer(&device, buffer, bytes)?,
            Samples::Device(array) => array,
            on_host => DeviceArray::upload(&device, on_host.on_host())?,
        };
        while array.bytes() > 0 {
            let (mut inputs, start) =
                (vec![DeviceArray::new(&device); self.sizes[0].len()], self.passed[0][input]);
            inputs[input] = array.split_to(batch * item);
            self.passed[0][input] += inputs[input].bytes() as u64;
            // Source blocks keep in step with the first input.
            let items =
                if input == 0 { self.passed[0][0] / item as u64 - start / item as u64 } else { 0 };
            self.step(inputs, items as usize)?;
        }
        self.report(Report::Done(self.exchange.surplus()))
    }

    fn step(&mut self, inputs: Vec<DeviceArray>, generated: usize) -> Result<()> {
        let lazy: Vec<_> = self.wants.iter().map(|wants| !wants.on_host).collect();
        for (output, mut array) in
            self.exchange.step(inputs, generated, &lazy)?.into_iter().enumerate()
        {
            let Wants { on_device, on_host } = self.wants[output];
            let (kept, bytes) = (on_device.then(|| array.clone()), array.bytes());
            if bytes == 0 {
                continue;
            }
            array =
                if on_host { array.joined()? } else { DeviceArray::new(self.exchange.device()) };
            let (start, (sample, item)) = (self.passed[1][output], self.sizes[1][output]);
            self.passed[1][output] += bytes as u64;
            let due = self.exchange.take_tags(output, self.passed[1][output].div_ceil(item as u64));
            let place =
                |offset: u64| (offset * item as u64).saturating_sub(start) as usize / sample;
            let tags = due
                .into_iter()
                .filter_map(|(offset, tag)| {
                    Some(ItemTag { index: place(offset), tag: own_form(&tag)? })
                })
                .collect();
            self.report(Report::Output(
                output,
                Delivery { array: kept, download: array.download()?.pop(), tags },
            ))?;
        }
        Ok(())
    }

    fn report(&self, report: Report) -> Result<()> {
        self.reports.send(Ok(report)).map_err(|_| Error::invalid("the block has ended"))
    }
}

/// A tag that a block made, such as a squelch's, is its key.
fn own_form(tag: &clradio_blocks::Tag) -> Option<Tag> {
    match tag {
        clradio_blocks::Tag::Own { key, .. } => Some(Tag::String((*key).into())),
        carried => carried.host().map(|Carried(tag)| tag.clone()),
    }
}

//! The threads behind a block, which do all that can wait: one queues work on the device, and one
//! sleeps until it has arrived.

use clradio_blocks::{DeviceArray, Download, Event, Exchange};
use crossbeam_channel::{Receiver, Sender};
use futuresdr::runtime::dev::{BlockNotifier, ItemTag};

use super::backlog::{Backlog, Stretch};
use super::edge::{Parcel, Samples};
use super::tags::{carried, own_form};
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

pub(super) enum Job {
    /// An input's index, and its samples.
    Feed(usize, Box<Parcel>),
    /// A batch of a graph with no input.
    Generate,
    /// No more input will come.
    End,
}

/// Which of the outputs' samples are to leave.
#[derive(Clone, Copy, PartialEq)]
enum Release {
    /// The batches that have all their tags. While further input waits, none needs to be cut.
    Batches,
    /// The items that have.
    Settled,
    All,
}

pub(super) enum Report {
    Output(usize, Delivery),
    /// A job is over, and each input is so many bytes ahead of the others.
    Done(Vec<usize>),
}

/// The bytes of a port's samples as FutureSDR counts them, and of its items.
pub(super) type Sizes = (usize, usize);

struct Worker {
    exchange: Exchange,
    wants: Vec<Wants>,
    sizes: [Vec<Sizes>; 2],
    /// The bytes that have passed each input.
    fed: Vec<u64>,
    backlogs: Vec<Backlog>,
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
    let (fed, backlogs) =
        (vec![0; sizes[0].len()], wants.iter().map(|_| Backlog::default()).collect());
    exchange.keep_tags();
    let mut worker = Worker { exchange, wants, sizes, fed, backlogs, reports };
    std::thread::Builder::new().spawn(move || {
        if let Err(error) = worker.serve(&inbox) {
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
    fn serve(&mut self, inbox: &Receiver<Job>) -> Result<()> {
        loop {
            if inbox.is_empty() {
                self.pass_on(Release::Settled)?;
            }
            let Ok(job) = inbox.recv() else { return Ok(()) };
            self.run(job)?;
        }
    }

    fn run(&mut self, job: Job) -> Result<()> {
        // This also follows the setters.
        let batch = self.exchange.batch_items();
        match job {
            Job::Feed(input, parcel) => self.feed(input, *parcel, batch)?,
            Job::Generate => self.step(Vec::new(), batch)?,
            Job::End => self.exchange.end().and_then(|()| self.pass_on(Release::All))?,
        }
        self.report(Report::Done(self.exchange.surplus()))
    }

    fn feed(&mut self, input: usize, Parcel { samples, tags }: Parcel, batch: usize) -> Result<()> {
        let device = self.exchange.device().clone();
        let ((sample, item), before) = (self.sizes[0][input], self.fed[input]);
        for ItemTag { index, tag } in tags {
            let offset = (before + (index * sample) as u64) / item as u64;
            self.exchange.tag(Event { port: input, offset, tag: carried(tag) });
        }
        let mut array = match samples {
            Samples::Filled(buffer, bytes) => DeviceArray::from_buffer(&device, buffer, bytes)?,
            Samples::Device(array) => array,
            on_host => DeviceArray::upload(&device, on_host.on_host())?,
        };
        while array.bytes() > 0 {
            let (mut inputs, start) =
                (vec![DeviceArray::new(&device); self.sizes[0].len()], self.fed[input]);
            inputs[input] = array.split_to(batch * item);
            self.fed[input] += inputs[input].bytes() as u64;
            // Source blocks keep in step with the first input.
            let items =
                if input == 0 { self.fed[0] / item as u64 - start / item as u64 } else { 0 };
            self.step(inputs, items as usize)?;
        }
        Ok(())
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
            let download = array.download()?.pop();
            self.backlogs[output].push(Stretch { array: kept, download, bytes });
        }
        self.pass_on(Release::Batches)
    }

    fn pass_on(&mut self, release: Release) -> Result<()> {
        for output in 0..self.backlogs.len() {
            let (sample, item) = self.sizes[1][output];
            let end = match release {
                Release::All => u64::MAX,
                _ => self.exchange.settled(output).saturating_mul(item as u64),
            };
            while let Some(Stretch { array, download, bytes }) =
                self.backlogs[output].pop(end, release == Release::Settled)
            {
                let passed = self.backlogs[output].passed;
                let start = passed - bytes as u64;
                let place =
                    |offset: u64| (offset * item as u64).saturating_sub(start) as usize / sample;
                let due = self.exchange.take_tags(output, passed.div_ceil(item as u64));
                let tags = due
                    .into_iter()
                    .filter_map(|(offset, tag)| {
                        Some(ItemTag { index: place(offset), tag: own_form(&tag)? })
                    })
                    .collect();
                self.report(Report::Output(output, Delivery { array, download, tags }))?;
            }
        }
        Ok(())
    }

    fn report(&self, report: Report) -> Result<()> {
        self.reports.send(Ok(report)).map_err(|_| Error::invalid("the block has ended"))
    }
}

//! Choices that follow from a [trial](super::trial): where `auto` runs a workload, and the transfer
//! path of a GPU that shares the host's memory.

use super::native::{self, level, threads};
use super::trial::{Loops, Run, Workload, rates};
use super::{Device, FEWEST_CHANNELS, MIB, Transfer};
use crate::Result;

/// A GPU must be so many times as fast as the native engine, which has less delay and takes less of
/// the processor on a slow stream. The same holds for the staged path against the mapped one.
const MARGIN: f64 = 1.1;
/// The margin where a stream's few loops run on the CPU. Each batch then waits for round trips, which at
/// a live rate take more of the processor than the filters that they save.
const MARGIN_WITH_ROUND_TRIPS: f64 = 2.0;

/// Where a workload is to run.
pub struct Choice {
    /// The device for its blocks.
    pub device: Device,
    /// A clause that gives the reason, for a report.
    pub reason: String,
}

#[doc(hidden)]
impl Device {
    /// The fastest place for a workload: the native engine, this GPU, or this GPU with the feedback
    /// loops on the CPU. If it fails everywhere, that is this GPU, where the user then gets the error.
    pub fn choose(&self, mut workload: Workload<'_>) -> Result<Choice> {
        let mut candidates = vec![Self::open("native")?];
        match workload.loops {
            Loops::Many => candidates
                .extend([FEWEST_CHANNELS, usize::MAX].map(|it| self.named().with_loops_from(it))),
            _ => candidates.push(self.named()),
        }
        let host = (native::processor(), level::name(), threads::count(), cfg!(debug_assertions));
        workload.signature += &format!("{host:?} {:?} {:?}", self.tuning, self.transfer);
        let rates = rates(self, &workload, &candidates)?;
        let margin = |index: usize| match (index, workload.loops) {
            (0, _) => 1.0,
            (1, Loops::Few) if workload.is_stream => MARGIN_WITH_ROUND_TRIPS,
            _ => MARGIN,
        };
        // The threads that hand the output on compete with the native engine for the cores, but
        // mostly work while a GPU does.
        let time = |index: usize| match (index, rates[index].recip(), workload.handover) {
            (0, own, handover) => own + handover,
            (_, own, handover) => own.max(handover) + handover / 4.0,
        };
        let score = |index: &usize| (time(*index) * margin(*index)).recip();
        let working = (0..rates.len()).filter(|index| rates[*index] > 0.0);
        let best = working.max_by(|a, b| score(a).total_cmp(&score(b))).unwrap_or(1);
        let names =
            ["on native", &format!("on {}", self.name()), "there with its loops on the CPU"];
        let clause = |(rate, name): (&f64, &str)| match *rate > 0.0 {
            true => format!("{:.3} M items/s {name}", rate / 1e6),
            false => format!("a failure {name}"),
        };
        let clauses = Vec::from_iter(rates.iter().zip(names).map(clause));
        let reason = format!("a trial gave {}", clauses.join(", and "));
        Ok(Choice { device: candidates.swap_remove(best), reason })
    }

    /// Finds out whether staging beats maps on a GPU with unified memory. A map copies through a
    /// shadow buffer under rusticl and on Intel's GPUs from Meteor Lake on, and no query tells that.
    pub(super) fn learn_transfer(&self) -> Result<()> {
        let info = &self.context.opencl()?.info;
        if !info.unified || info.kind != "gpu" {
            return Ok(());
        }
        let samples = vec![0; self.batch_bytes().min(2 * MIB)];
        let prepare = |device: &Self| -> Result<Run<'_>> {
            let (device, samples) = (device.clone(), &samples);
            Ok(Box::new(move |bytes| {
                let (input, mut output) = (device.upload(&samples[..bytes])?, device.lease(bytes)?);
                device.copy(&input, output.whole())?;
                device.download(output.freeze())?.wait().map(|bytes| bytes.to_vec().len())
            }))
        };
        let (signature, items) = ("transfers".into(), samples.len());
        let (is_stream, loops, handover) = (false, Loops::None, 0.0);
        let workload = Workload { signature, items, is_stream, loops, handover, prepare: &prepare };
        let paths = [Transfer::Mapped, Transfer::Staged].map(|it| self.clone().with_transfer(it));
        let rates = rates(self, &workload, &paths)?;
        info.maps_are_slow.get_or_init(|| rates[1] > MARGIN * rates[0]);
        Ok(())
    }
}

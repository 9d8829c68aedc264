//! The receivers on OpenCL.

use clradio_device::{Arg, Chunk, Device, Kernel, Source, Target};

use super::engine::Reception;
use super::plan::Plan;
use crate::Result;
use crate::fft::transform::Transform;
use crate::filter::overlap_save::{Mender, Run};
use crate::modulation::oscillator::{self, Rotation};

/// Up to so many folds are summed as the inverse transform loads them.
const NARROW: usize = 2;
/// With more, a work item takes so many frames, for one evaluation of the response.
const RUN: usize = 8;
const POINT_BYTES: usize = 8;

pub(super) struct OpenCl {
    device: Device,
    forward: Transform,
    /// For each plan.
    inverses: Vec<Inverse>,
}

/// What turns the spectra into the outputs of one plan's receivers.
struct Inverse {
    device: Device,
    /// For responses that are not narrow: the kernel, its team, and the steps for that.
    fold: Option<(Kernel, usize, usize)>,
    inverse: Transform,
    mender: Mender,
    responses: Chunk,
}

impl OpenCl {
    /// `stride` is the least of the plans'.
    pub fn new(plans: &[Plan], stride: Option<usize>, device: &Device) -> Result<Self> {
        let (ends, size) = (Mender::frames(&plans[0].filter, 1), plans[0].size());
        let ends = ends.code(include_str!("spectra.cl")).define("FRAME", size);
        let forward = Transform::forward(device, size, &ends)?;
        let inverses = plans.iter().map(|plan| Inverse::new(plan, stride, &forward, device));
        Ok(Self { device: device.clone(), inverses: inverses.collect::<Result<_>>()?, forward })
    }

    pub fn run(&mut self, frames: usize, parts: &[Reception<'_, '_>]) -> Result<()> {
        let Reception { plan, window, .. } = &parts[0];
        let (mender, scale) = (&mut self.inverses[0].mender, plan.scale().recip());
        let mut alarm = mender.alarm(frames)?;
        let (alarm, mut spectra) =
            (alarm.whole(), self.device.lease(frames * plan.size() * POINT_BYTES)?);
        let (target, sizes) = (spectra.whole(), [plan.framing.hop, plan.size()].map(Arg::Count));
        let ends = [Arg::Real(scale), Arg::Output(&target)];
        let args = [&mender.window(window.each_ref(), &alarm)[..], &sizes, &ends].concat();
        self.forward.run(frames, 0, &args)?;
        mender.find_faint(window.each_ref(), &alarm, frames, scale)?;
        let (spectra, stamp) = (spectra.freeze(), mender.stamp);
        for part in parts {
            let inverse = &mut self.inverses[part.rows.plan];
            inverse.mender.stamp = stamp;
            inverse.receive(part, &spectra)?;
            inverse.mend(part, &alarm)?;
        }
        Ok(())
    }
}

impl Inverse {
    fn new(
        plan: &Plan,
        stride: Option<usize>,
        forward: &Transform,
        device: &Device,
    ) -> Result<Self> {
        let folds = plan.responses.iter().map(|response| response.folds).max().unwrap_or(1);
        let common = (Source::default().define("FRAME", format!("{}u", plan.size())))
            .define("BINS", plan.bins)
            .define("TERMS", plan.terms)
            .flag("DELAYS", plan.delays)
            .code(oscillator::SOURCE)
            .code(include_str!("row.cl"));
        let steps = folds * (4 * RUN + 2 * plan.terms);
        let fold = |limits: clradio_device::Limits| {
            let source = common.clone().define("RUN", RUN).define("TEAM", limits.team(steps));
            let kernel = device.kernel(&source.code(include_str!("fold.cl")), limits.group)?;
            Ok((kernel, limits.team(steps), steps))
        };
        let fold = (folds > NARROW).then(|| device.fit(fold)).transpose()?;
        let inverse = (common.define("FOLDS", if fold.is_some() { 0 } else { folds }))
            .code(include_str!("receivers.cl"));
        let (frames, filters) =
            ((forward, plan.size(), plan.framing.hop), (&plan.filters[..], stride));
        Ok(Self {
            device: device.clone(),
            mender: Mender::new((&plan.filter, 1, true), filters, frames, device)?,
            fold,
            inverse: Transform::forward(device, plan.bins, &inverse)?,
            responses: device.table(&plan.table)?,
        })
    }

    fn mend(&mut self, part: &Reception<'_, '_>, alarm: &Target<'_>) -> Result<()> {
        let (&Reception { plan, rows, count, .. }, [before, x]) = (part, &part.window);
        let mend = |index: usize| {
            let (columns, unused, length) = &rows.tuning.lengths[index];
            let unused = unused * plan.filter.input.bytes();
            let before_seam = unused.min(before.bytes());
            let window = [(before, before_seam), (x, unused - before_seam)]
                .map(|(part, unused)| part.suffix(part.bytes() - unused));
            let run = Run {
                count,
                length: *length,
                columns: columns.clone(),
                pitch: rows.tuning.rows.len(),
                mixers: plan.stride().map(|_| &rows.columns),
                rotation: Rotation::new(rows.done, 0),
            };
            self.mender.mend(window.each_ref(), alarm, &part.outputs[0], run)
        };
        self.device.together(rows.tuning.lengths.len(), mend).map(drop)
    }

    fn receive(&mut self, part: &Reception<'_, '_>, spectra: &Chunk) -> Result<()> {
        let (&Reception { plan, rows, count, turn, .. }, y) = (part, &part.outputs[0]);
        let (frames, all) = (part.frames(), rows.tuning.rows.len());
        let for_each = frames * plan.bins * POINT_BYTES;
        let band = (2 * self.device.launch_bytes() / for_each).max(1);
        for first in (0..all).step_by(band) {
            let (receivers, mut points) = (band.min(all - first), spectra.clone());
            let tables = [
                Arg::Input(&rows.table),
                Arg::Input(&self.responses),
                Arg::Count(first),
                Arg::Count(receivers),
                Arg::Long(turn),
            ];
            if let Some((kernel, team, steps)) = &mut self.fold {
                let mut folded = self.device.lease(receivers * for_each)?;
                let own = [Arg::Input(spectra), Arg::Output(&folded.whole()), Arg::Count(frames)];
                let teams = frames.div_ceil(RUN) * receivers * plan.bins;
                kernel.launch_teams(teams, *team, *steps, &[&tables[..], &own].concat())?;
                points = folded.freeze();
            }
            let sizes = [all, count, plan.hop()].map(Arg::Count);
            let own = [Arg::Input(&points), Arg::Output(y), Arg::Long(rows.done)];
            let steps = 64 + NARROW * 2 * plan.terms;
            self.inverse.run(frames * receivers, steps, &[&tables[..], &own, &sizes].concat())?;
        }
        Ok(())
    }
}

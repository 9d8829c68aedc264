//! The receivers on OpenCL.

use clradio_device::{Arg, Chunk, Device, Kernel, Source, Target};

use super::engine::Rows;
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
    /// For responses that are not narrow: the kernel, its team, and the steps for that.
    fold: Option<(Kernel, usize, usize)>,
    inverse: Transform,
    mender: Mender,
    responses: Chunk,
}

impl OpenCl {
    pub fn new(plan: &Plan, device: &Device) -> Result<Self> {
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
        let forward = Mender::frames(&plan.filter, 1).code(include_str!("spectra.cl"));
        let inverse = (common.define("FOLDS", if fold.is_some() { 0 } else { folds }))
            .code(include_str!("receivers.cl"));
        let forward =
            Transform::forward(device, plan.size(), &forward.define("FRAME", plan.size()))?;
        let frames = (&forward, plan.size(), plan.hop() * plan.filter.decimation);
        let filters = (&plan.filters[..], plan.stride());
        Ok(Self {
            device: device.clone(),
            mender: Mender::new((&plan.filter, 1, true), filters, frames, device)?,
            forward,
            fold,
            inverse: Transform::forward(device, plan.bins, &inverse)?,
            responses: device.table(&plan.table)?,
        })
    }

    pub fn run(
        &mut self,
        plan: &Plan,
        rows: &Rows,
        [before, x]: [&Chunk; 2],
        y: &Target<'_>,
        count: usize,
    ) -> Result<()> {
        let frames = count.div_ceil(plan.hop());
        let mut alarm = self.mender.alarm(frames)?;
        let (alarm, mut spectra) =
            (alarm.whole(), self.device.lease(frames * plan.size() * POINT_BYTES)?);
        let (hop, target) = (plan.hop() * plan.filter.decimation, spectra.whole());
        let ends = [
            Arg::Count(hop),
            Arg::Count(plan.size()),
            Arg::Real(plan.scale().recip()),
            Arg::Output(&target),
        ];
        self.forward.run(
            frames,
            0,
            &[&self.mender.window([before, x], &alarm)[..], &ends].concat(),
        )?;
        self.receive(plan, rows, &spectra.freeze(), y, count)?;
        self.mender.find_faint([before, x], &alarm, frames, plan.scale().recip())?;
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
            self.mender.mend(window.each_ref(), &alarm, y, run)
        };
        self.device.together(rows.tuning.lengths.len(), mend).map(drop)
    }

    fn receive(
        &mut self,
        plan: &Plan,
        rows: &Rows,
        spectra: &Chunk,
        y: &Target<'_>,
        count: usize,
    ) -> Result<()> {
        let (frames, all) = (count.div_ceil(plan.hop()), rows.tuning.rows.len());
        let for_each = frames * plan.bins * POINT_BYTES;
        let band = (2 * self.device.launch_bytes() / for_each).max(1);
        for first in (0..all).step_by(band) {
            let (receivers, mut points) = (band.min(all - first), spectra.clone());
            let tables = [
                Arg::Input(&rows.table),
                Arg::Input(&self.responses),
                Arg::Count(first),
                Arg::Count(receivers),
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

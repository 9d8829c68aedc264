//! Which filters on one stream gain by a bank. Costs are in multiply-adds.

use clradio_device::Device;
use clradio_runtime::stream::{Bank, Candidate};

use super::framing::Framing;
use super::phases;
use crate::fft::plan::is_smooth;
use crate::filter::forms::break_even;

/// What a command costs, in the multiply-adds that a small GPU does meanwhile, and a bank's commands.
const COMMAND: f64 = 5e6;
const COMMANDS: f64 = 4.0;
/// What it costs to arrange a bin of a joint spectrum for one decimation.
const ARRANGING: f64 = 8.0;

/// The filters of one decimation that gain by a bank.
#[derive(Default)]
pub(super) struct Gaining {
    pub filters: Vec<Candidate>,
    saving: f64,
    pub by_phases: bool,
}

/// The filters of each bank that gain, in the form in which they gain most, or nothing if they don't pay
/// for the shared transform. `costs` gives a filter's cost for an output alone, and its response's folds.
pub(super) fn gaining(
    banks: &[Bank],
    costs: impl Fn(usize) -> Option<(f64, usize)>,
    Framing { size, hop, is_joint, .. }: Framing,
    device: &Device,
) -> Vec<Gaining> {
    // A transform costs half of what overlap-save does.
    let transform = break_even(device) / 2.0;
    let command = if device.is_native() { 0.0 } else { COMMAND };
    let frames = |bank: &Bank| (bank.outputs * bank.decimation).div_ceil(hop);
    let best = |bank @ Bank { members, decimation, outputs, .. }: &Bank| {
        let (bins, frames) = (size / decimation, frames(bank) as f64);
        let in_form = |by_phases: bool| {
            let saving = |candidate: &Candidate| {
                let (for_an_output, folds) = costs(candidate.index)?;
                let for_a_bin = if by_phases { 2 * decimation } else { 6 * folds };
                let for_a_frame = bins as f64 * (for_a_bin as f64 + transform);
                let saving = command + *outputs as f64 * for_an_output - frames * for_a_frame;
                (saving > 0.0).then_some((*candidate, saving))
            };
            let (filters, savings): (_, Vec<_>) = members.iter().filter_map(saving).unzip();
            let for_a_point = match (is_joint, by_phases) {
                (true, true) => ARRANGING,
                (false, false) if !is_smooth(size) => 5.0 * transform,
                _ => 0.0,
            };
            let own = frames * size as f64 * for_a_point + COMMANDS * command;
            Gaining { filters, saving: savings.iter().sum::<f64>() - own, by_phases }
        };
        let by_phases =
            phases::fits(bins, *decimation, members.len(), device).then(|| in_form(true));
        let forms = [in_form(false)].into_iter().chain(by_phases).filter(|it| it.saving > 0.0);
        forms.max_by(|a, b| a.saving.total_cmp(&b.saving)).unwrap_or_default()
    };
    let all = Vec::from_iter(banks.iter().map(best));
    let shared = (banks.iter().map(frames).max().unwrap_or(0) * size) as f64 * transform;
    if all.iter().map(|it| it.saving).sum::<f64>() > shared { all } else { Vec::new() }
}

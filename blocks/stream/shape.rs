//! A block's ports, rate and history.

use crate::Item;

#[derive(Clone, Debug)]
pub(crate) struct Shape {
    pub inputs: Vec<Item>,
    pub outputs: Vec<Item>,
    pub rate: Rate,
    /// The earlier items that the block sees before each new stretch. They start as zeros.
    pub history: usize,
    /// The earlier items to keep, at least `history`, in case a setter asks for more history.
    pub recall: usize,
}

impl Shape {
    /// One input and one output, at one rate, with no history.
    pub fn new(input: Item, output: Item) -> Self {
        Self {
            inputs: vec![input],
            outputs: vec![output],
            rate: Rate::leading(1, 1),
            history: 0,
            recall: 0,
        }
    }

    pub fn at(self, rate: Rate) -> Self {
        Self { rate, ..self }
    }

    pub fn with_history(self, history: usize, recall: usize) -> Self {
        Self { history, recall: recall.max(history), ..self }
    }

    /// The most input items, at least one, for which every port moves at most `bytes`.
    pub fn items_within(&self, bytes: usize) -> usize {
        let fit = |items: &[Item]| bytes / items.iter().map(|item| item.bytes()).max().unwrap_or(1);
        let by_outputs = self.rate.most_inputs(fit(&self.outputs) as u64);
        by_outputs.min(fit(&self.inputs) as u64).max(1) as usize
    }
}

/// `interpolation` outputs for every `decimation` inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rate {
    pub interpolation: usize,
    pub decimation: usize,
    leading: bool,
}

impl Rate {
    /// Output `m` exists as soon as input `m * decimation / interpolation` does, as in a filter.
    pub fn leading(interpolation: usize, decimation: usize) -> Self {
        Self { interpolation, decimation, leading: true }
    }

    /// Outputs exist once their whole group of inputs does, as in a sum.
    pub fn trailing(interpolation: usize, decimation: usize) -> Self {
        Self { interpolation, decimation, leading: false }
    }

    fn terms(self) -> (u128, u128) {
        (self.interpolation as u128, self.decimation as u128)
    }

    /// The outputs that the first `inputs` items determine.
    pub fn outputs(self, inputs: u64) -> u64 {
        let ((up, down), inputs) = (self.terms(), u128::from(inputs));
        saturate(if self.leading { (inputs * up).div_ceil(down) } else { inputs / down * up })
    }

    /// The most inputs that determine no more than `outputs` items.
    pub fn most_inputs(self, outputs: u64) -> u64 {
        let ((up, down), outputs) = (self.terms(), u128::from(outputs));
        saturate(if self.leading { outputs * down / up } else { (outputs / up + 1) * down - 1 })
    }

    /// The output nearest in time to an input, which is where that input's tags belong.
    pub fn nearest_output(self, input: u64) -> u64 {
        let (up, down) = self.terms();
        saturate((2 * u128::from(input) * up + down) / (2 * down))
    }
}

fn saturate(count: u128) -> u64 {
    u64::try_from(count).unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::Rate;

    #[test]
    fn most_inputs_inverts_outputs_past_32_bits() {
        for (up, down) in [(1, 1), (1, 8), (5, 1), (147, 160), (160, 147)] {
            for rate in [Rate::leading(up, down), Rate::trailing(up, down)] {
                for outputs in (0..400).chain(1 << 40..(1 << 40) + 400) {
                    let inputs = rate.most_inputs(outputs);
                    assert!(rate.outputs(inputs) <= outputs && rate.outputs(inputs + 1) > outputs);
                }
            }
        }
    }

    #[test]
    fn a_filter_leads_and_a_sum_trails() {
        assert_eq!(Rate::leading(1, 8).outputs(17), 3);
        assert_eq!(Rate::trailing(1, 8).outputs(17), 2);
        assert_eq!(
            [3, 4, 11, 12].map(|input| Rate::leading(1, 8).nearest_output(input)),
            [0, 1, 1, 2]
        );
    }
}

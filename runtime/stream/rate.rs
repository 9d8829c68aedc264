//! When a block's outputs are due.
//!
//! Time is counted in ticks. An input item lasts `interpolation` ticks, and an output item
//! `decimation` ticks. An output is due as soon as the input item in which its time falls has
//! arrived.

/// An item count that stands for no limit. It is small enough that adding to it can't overflow.
pub const UNLIMITED: i64 = 1_i64 << 60;

/// What a setter does to the time of the next output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retime {
    /// The time stays the same, as in a filter or a resampler.
    Keep,
    /// The time moves by the change in the first output's time, as a delay needs.
    Shift,
    /// The time is reset to that of a new stream's first output.
    Restart,
}

/// A block's ratio of output to input rate, the time of its first output, and where its tags go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    /// The ticks in an input item.
    pub interpolation: u64,
    /// The ticks in an output item.
    pub decimation: u64,
    /// The time of the first output.
    first: i128,
    /// Whether a tag goes to the first output at or after its item. Otherwise its offset is scaled
    /// and rounded, as GNU Radio does.
    tags_follow: bool,
    retime: Retime,
    /// Outputs become due in groups of this many.
    burst: u64,
    /// Whether an output is due only after all its inputs have arrived, as for a vector or a sum.
    framed: bool,
    /// No output is due until this many inputs have arrived.
    opening: u64,
    /// A tag's offset is rounded to a multiple of this many inputs before it is scaled.
    tag_grid: u64,
    /// Ticks added to `decimation` when a tag's offset is scaled.
    tag_skew: i64,
}

impl Rate {
    /// Output `m` exists as soon as input `m * decimation / interpolation` does, as in a filter.
    pub fn leading(interpolation: usize, decimation: usize) -> Self {
        Self::in_ticks(interpolation as u64, decimation as u64)
    }

    /// Outputs exist once their whole group of inputs does, as in a sum.
    pub fn trailing(interpolation: usize, decimation: usize) -> Self {
        Self::leading(interpolation, decimation)
            .first_at((decimation - 1) as i64 * interpolation as i64)
            .framed()
    }

    /// Marks each output as complete when it is due, as an FFT frame is.
    pub fn framed(self) -> Self {
        Self { framed: true, ..self }
    }

    /// Whether tags that fall after a stream's last output move back onto that output. They do for
    /// a filter or a resampler, but never move to a frame that lacks their samples.
    pub fn keeps_last_tags(self) -> bool {
        !self.framed && !self.tags_follow
    }

    /// Each group of `inputs` items gives `outputs` items, all due with the group's last input.
    pub fn grouped(outputs: usize, inputs: usize) -> Self {
        Self { burst: outputs as u64, retime: Retime::Restart, ..Self::trailing(outputs, inputs) }
    }

    /// For a valve, which drops all items and their tags unless it is open.
    pub fn valve(open: bool) -> Self {
        Self::leading(1, 1).first_at(if open { 0 } else { UNLIMITED }).moving_items(Retime::Restart)
    }

    /// The output rate divided by the input rate.
    pub fn ratio(self) -> f64 {
        self.interpolation as f64 / self.decimation as f64
    }

    /// The first output's fractional position between two inputs, from 0 to 1.
    pub fn phase(self) -> f64 {
        Clock::new(self).phase()
    }

    /// The overall rate when each `count` consecutive outputs are summed into one.
    pub fn summed(self, count: usize) -> Self {
        let first = self.time_of(count as u64 - 1);
        Self { decimation: self.decimation * count as u64, first, ..self }.framed()
    }

    /// Like [`leading`](Self::leading), with 64-bit terms for a finely resolved ratio.
    pub fn in_ticks(interpolation: u64, decimation: u64) -> Self {
        Self {
            interpolation,
            decimation,
            first: 0,
            tags_follow: false,
            retime: Retime::Keep,
            burst: 1,
            framed: false,
            opening: 0,
            tag_grid: 1,
            tag_skew: 0,
        }
    }

    /// For a stock block that first deinterleaves its input into `inputs` streams, which rounds
    /// each tag's offset once more.
    pub fn tags_on_grid(self, inputs: usize) -> Self {
        Self { tag_grid: inputs as u64, ..self }
    }

    /// For a stock block that scales tag offsets by a `ratio` slightly different from its ratio of
    /// sample rates. The difference decides where a tag between two outputs goes. Its effect is
    /// limited to a quarter of an output, so that tags never drift away from their samples.
    pub fn tags_scaled_by(self, ratio: f64) -> Self {
        let ticks = (self.interpolation as f64 / ratio).floor() as i64;
        Self { tag_skew: ticks - self.decimation as i64, ..self }
    }

    /// Sets the time of the first output. Outputs before time 0 come with the first input.
    pub fn first_at(self, tick: i64) -> Self {
        Self { first: tick.into(), ..self }
    }

    /// For a block that must see the first `inputs` items of a stream before it gives any output.
    pub fn with_preview(self, inputs: usize) -> Self {
        Self { opening: inputs as u64, ..self }
    }

    /// For a block that only moves or drops items, whose tags stay with them.
    pub fn moving_items(self, retime: Retime) -> Self {
        Self { tags_follow: true, retime, ..self }
    }

    /// Whether the block drops this input item and its tags, before its first output.
    pub fn skips(self, input: u64) -> bool {
        let is_skipped = self.retime == Retime::Keep && i128::from(input) < self.first;
        self.tags_follow && (is_skipped || self == Self::valve(false))
    }

    /// The outputs that the first `inputs` items determine.
    pub fn outputs(self, inputs: u64) -> u64 {
        Clock::new(self).due(inputs)
    }

    /// The time of an output item, in ticks.
    pub fn time_of(self, output: u64) -> i128 {
        self.first + i128::from(output) * i128::from(self.decimation)
    }

    /// The inputs that `outputs` items consume in the steady state, ignoring the first output's
    /// time.
    pub fn inputs_for(self, outputs: u64) -> u64 {
        Clock::new(Self { burst: 1, ..self.first_at(0) }).most_inputs(outputs)
    }

    /// The longest distance, in input items, between two inputs that make outputs due.
    pub fn group(self) -> u64 {
        (self.decimation * self.burst).div_ceil(self.interpolation)
    }

    fn terms(self) -> (i128, i128) {
        (self.interpolation.into(), self.decimation.into())
    }
}

/// A block's position in its stream, from which its [`Rate`] tells the outputs that are due.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    rate: Rate,
    /// Items taken from each input.
    pub inputs: u64,
    /// Items made for each output.
    pub outputs: u64,
    /// Ticks from the next input to the next output.
    pub lead: i128,
}

impl Clock {
    /// A clock at the start of a stream.
    pub fn new(rate: Rate) -> Self {
        Self { rate, inputs: 0, outputs: 0, lead: rate.first }
    }

    /// The outputs that `inputs` more items would make due.
    pub fn due(&self, inputs: u64) -> u64 {
        let (up, down) = self.rate.terms();
        let due = count((i128::from(inputs) * up - self.lead + down - 1) / down);
        if inputs == 0 || self.inputs.saturating_add(inputs) < self.rate.opening {
            0
        } else {
            due.checked_next_multiple_of(self.rate.burst).unwrap_or(due)
        }
    }

    /// The span of the next `inputs` items.
    pub(super) fn span(&self, inputs: usize) -> super::Span {
        let (outputs, lead) = (self.due(inputs as u64) as usize, self.lead as u64);
        super::Span { first_input: self.inputs, inputs, first_output: self.outputs, outputs, lead }
    }

    /// The most further inputs that make no more than `outputs` due.
    pub fn most_inputs(&self, outputs: u64) -> u64 {
        let (up, down) = self.rate.terms();
        count((self.lead + i128::from(outputs - outputs % self.rate.burst) * down) / up)
    }

    /// The inputs to take, given `room` for further outputs. Both can be negative. Outputs before
    /// time 0, such as a delay's zeros, take no room, and any positive room allows at least one
    /// input.
    pub fn inputs_within(&self, room: i64) -> i64 {
        let (up, down) = self.rate.terms();
        let lead = if self.inputs < self.rate.opening { 0 } else { self.lead };
        let ticks = lead - self.rate.first.min(0) + i128::from(room) * down;
        let inputs = (ticks + if room > 0 { up - 1 } else { 0 }).div_euclid(up);
        inputs.clamp((-UNLIMITED).into(), UNLIMITED.into()) as i64
    }

    /// Counts `inputs` more items as taken, and the outputs that they make due as made.
    pub fn advance(&mut self, inputs: u64) {
        let ((up, down), outputs) = (self.rate.terms(), self.due(inputs));
        self.lead += i128::from(outputs) * down - i128::from(inputs) * up;
        self.inputs += inputs;
        self.outputs += outputs;
    }

    /// The next output's fractional position between two inputs, from 0 to 1.
    pub fn phase(&self) -> f64 {
        let up = self.rate.terms().0;
        self.lead.rem_euclid(up) as f64 / up as f64
    }

    /// Moves the next output to this [`phase`](Self::phase) within its input item.
    pub fn set_phase(&mut self, phase: f64) {
        let up = self.rate.terms().0;
        self.lead += (phase * up as f64).round() as i128 - self.lead.rem_euclid(up);
    }

    /// Starts a new decimation group, as at the start of a stream. A block that only moves or drops
    /// items keeps its count.
    pub fn realign(&mut self) {
        if !self.rate.tags_follow {
            self.lead = self.rate.first;
        }
    }

    /// Switches to the rate that a setter has made.
    pub fn retime(&mut self, mut rate: Rate) {
        match rate.retime {
            _ if rate == self.rate => {}
            _ if self.inputs == 0 => self.lead = rate.first,
            Retime::Keep => {
                // The ticks themselves may have another length.
                let (old, new) = (self.rate.terms().0, rate.terms().0);
                (self.lead, rate.first) = (self.lead * new / old, self.rate.first * new / old);
            }
            Retime::Shift => self.lead += rate.first - self.rate.first,
            Retime::Restart => self.lead = rate.first,
        }
        self.rate = rate;
    }

    /// The output on which the tags of an input belong. Both count from the stream's start.
    pub fn tag_output(&self, input: u64) -> u64 {
        let (up, down) = self.rate.terms();
        let time_of = |input: i128| (input - i128::from(self.inputs)) * up - self.lead;
        let time = if self.rate.tags_follow {
            time_of(input.into()) + down - 1
        } else {
            let grid = i128::from(self.rate.tag_grid);
            let input = (i128::from(input) + grid / 2) / grid * grid;
            let skew = i128::from(self.rate.tag_skew);
            let skew = (input * up).saturating_mul(skew).div_euclid(down + skew);
            time_of(input) + self.rate.first + down / 2 - skew.clamp(-down / 4, down / 4)
        };
        // An input item affects all outputs of its group.
        let group = if self.rate.tags_follow { i128::from(self.rate.burst) } else { 1 };
        let ahead = (time.div_euclid(down) + group - 1).div_euclid(group) * group;
        // A dropped item passes its tags to the next item that is kept.
        let left_out = self.rate.tags_follow && input >= self.inputs;
        count(i128::from(self.outputs) + if left_out { ahead.max(0) } else { ahead })
    }

    /// The first output whose time is at or after the start of input item `input`.
    pub fn first_output_from(&self, input: u64) -> u64 {
        Self { rate: self.rate.moving_items(Retime::Keep), ..*self }.tag_output(input)
    }
}

fn count(value: i128) -> u64 {
    value.clamp(0, u64::MAX.into()) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_cutting_gives_the_same_count_past_32_bits() {
        let mut rng = fastrand::Rng::with_seed(0);
        for (up, down) in [(1, 1), (1, 8), (5, 1), (147, 160), (160, 147)] {
            for rate in [Rate::leading(up, down), Rate::trailing(up, down), Rate::grouped(up, down)]
            {
                let mut clock = Clock::new(rate);
                for round in 0..400 {
                    let outputs = rng.u64(..500) + if round == 200 { 1_u64 << 40 } else { 0 };
                    let inputs = clock.most_inputs(outputs);
                    assert!(clock.due(inputs) <= outputs && clock.due(inputs + 1) > outputs);
                    clock.advance(inputs);
                    assert_eq!(clock.outputs, rate.outputs(clock.inputs));
                }
            }
        }
    }

    #[test]
    fn a_filter_leads_and_a_sum_trails() {
        assert_eq!(Rate::leading(1, 8).outputs(17), 3);
        assert_eq!(Rate::trailing(1, 8).outputs(17), 2);
        let clock = Clock::new(Rate::leading(1, 8));
        assert_eq!([3, 4, 11, 12].map(|input| clock.tag_output(input)), [0, 1, 1, 2]);
    }

    #[test]
    fn a_skewed_ratio_decides_ties_and_never_drifts() {
        let clock =
            |ratio| Clock::new(Rate::in_ticks(1_u64 << 37, 1_u64 << 38).tags_scaled_by(ratio));
        assert_eq!([0.4999999, 0.5, 0.5000001].map(|ratio| clock(ratio).tag_output(5)), [2, 3, 3]);
        assert_eq!(clock(0.4999999).tag_output(1_u64 << 50), 1_u64 << 49);
    }
}

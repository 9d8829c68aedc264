//! A setter with a really different value, in the middle of a stream.

use clradio_runtime::spec::Form;
use fastrand::Rng;
use num_complex::Complex64;

use super::{Trial, Verdict, reference, within_tolerance};
use crate::{Block, Param, Value};

/// A parameter's new value, and the input item from which it holds.
pub(super) struct Change {
    pub param: &'static Param,
    pub value: Value,
    pub item: usize,
}

impl Trial<'_> {
    pub(super) fn follows_a_setter(&mut self) -> Verdict<()> {
        // A new frequency turns the signal and not the noise, so no one rotation would fit both.
        if self.block.get("noise_voltage").is_ok_and(|voltage| *voltage != 0.into()) {
            let quiet = self.block.with(vec![("noise_voltage", 0.into())])?;
            return Trial::new(&quiet, self.device, self.rng.fork(), self.items)?
                .follows_a_setter();
        }
        let Some((param, value, new)) = other_setting(self.block, &mut self.rng)? else {
            return Ok(());
        };
        let change = Change { param, value, item: self.rng.usize(self.items / 4..=self.items / 2) };
        self.follows(&change, &new).map_err(|problem| {
            format!("with {} = {} from item {}, {problem}", param.name, change.value, change.item)
                .into()
        })
    }

    fn follows(&mut self, change: &Change, new: &Block) -> Verdict<()> {
        let outputs = self.run(true, Some(change))?;
        self.check_change(&outputs, change, new)?;
        let is_resampler = resamples(new) && new.shape.rate != self.block.shape.rate;
        // A channel model's resampler is checked as a block of its own.
        if is_resampler && !["taps", "epsilon"].contains(&change.param.name) {
            self.check_resampler(change, new)?;
        }
        if is_resampler || new.shape.recursive {
            self.check_from_the_start(change, new)
                .map_err(|it| format!("set before the first item, {it}"))?;
        }
        Ok(())
    }

    /// The same input through another block.
    fn of<'b>(&'b mut self, block: &'b Block) -> Trial<'b> {
        Trial {
            block,
            rng: self.rng.fork(),
            inputs: self.inputs.clone(),
            expected: Vec::new(),
            ..*self
        }
    }

    /// Set before the first item, a parameter gives the new block's whole output, however long the block
    /// remembers. The new block itself is the reference here, since a random value can make a loop chaotic.
    fn check_from_the_start(&mut self, change: &Change, new: &Block) -> Verdict<()> {
        let (name, action) = (change.param.name, self.block.recipe.action(self.device)?);
        let is_state =
            action.processor().is_some_and(|it| it.readings().iter().any(|it| it.0 == name));
        // A state, such as a gain, is set only for a vector's first channel. `timing`, `period`
        // and `rotation` correct a loop that is running.
        if (is_state && new.outputs()[0].vlen > 1)
            || ["timing", "period", "rotation"].contains(&name)
        {
            return Ok(());
        }
        let change = Change { param: change.param, value: change.value.clone(), item: 0 };
        let (outputs, expected) = (self.run(false, Some(&change))?, self.of(new).run(false, None)?);
        outputs.iter().zip(&expected).try_for_each(|(got, expected)| are_equal(got, expected, 0))
    }

    /// A resampler keeps its time between two inputs, for which no definition has a parameter. So it is
    /// first run at a rate of 1, where every output has the same time after its input as the first.
    fn check_resampler(&mut self, change: &Change, new: &Block) -> Verdict<()> {
        let (old, new) = match change.param.name {
            "phase" => (self.block.clone(), new.clone()),
            name => {
                let new = new.with(vec![("phase", 0.25.into())])?;
                (new.with(vec![(name, 1.into())])?, new)
            }
        };
        let (got, vlen) = (self.of(&old).run(true, Some(change))?.remove(0), new.outputs()[0].vlen);
        let made = old.shape.rate.outputs(change.item as u64);
        let tail = got.get(made as usize * vlen..).ok_or("it lost earlier outputs")?;
        // It goes on like a new block that starts at a later input, once that has its history.
        let [next, first] = [(&old, made), (&new, 0)].map(|(block, output)| {
            (block.shape.rate.time_of(output) / i128::from(block.shape.rate.interpolation)) as usize
        });
        let afresh = reference(&new, &self.exact((next - first).min(self.items)))?.remove(0);
        are_equal(
            tail,
            &afresh,
            new.shape.rate.outputs(new.shape.history as u64 + 1) as usize * vlen,
        )
    }

    fn check_change(
        &self,
        outputs: &[Vec<Complex64>],
        change: &Change,
        new: &Block,
    ) -> Verdict<()> {
        let (rate, new_rate) = (self.block.shape.rate, new.shape.rate);
        let throughout = reference(new, &self.exact(0))?;
        for (port, (got, item)) in outputs.iter().zip(new.outputs()).enumerate() {
            let (old, after) = (&self.expected[port], &throughout[port]);
            let samples = |outputs: u64| outputs as usize * item.vlen;
            let due = |block: &Block| samples(block.shape.rate.outputs(self.items as u64));
            if old.len() != due(self.block) || after.len() != due(new) {
                // The samples decide the count, and no definition covers a mix of two blocks.
                continue;
            }
            let cut = samples(rate.outputs(change.item as u64));
            let (head, tail) = got.split_at_checked(cut).ok_or("it lost earlier outputs")?;
            let follows = |expected: &[Complex64], skip: usize| -> Verdict<f64> {
                if tail.len() != expected.len() {
                    let (got, due) = (tail.len(), expected.len());
                    return Err(format!("it then gave {got} samples, not {due}").into());
                }
                let turn = |channel| match change.param.drives_phase {
                    true => turn(tail.iter().zip(expected).skip(channel).step_by(item.vlen)),
                    false => 1.0.into(),
                };
                let turns: Vec<_> = (0..item.vlen).map(turn).collect();
                let expected: Vec<_> =
                    expected.iter().zip(turns.iter().cycle()).map(|(y, turn)| y * turn).collect();
                let later = tail.iter().zip(&expected).skip(skip);
                Ok(within_tolerance(head.iter().zip(old).chain(later))?)
            };
            if rate == new_rate {
                // A waveform goes on from its phase, and a recursion from its state until it forgets that.
                let own_course = match new.shape.recursive {
                    _ if change.param.drives_phase && new.inputs().is_empty() => tail.len(),
                    true => memory(&after[cut..], &reference(new, &self.exact(change.item))?[port]),
                    false => 0,
                };
                // One sum may hold frames from both sides of the change.
                let mixed = usize::from(rate.decimation > rate.interpolation) * item.vlen;
                // A longer filter meets zeros before the items that were kept for it.
                let mut unknown = new.shape.history.saturating_sub(self.block.shape.kept_history);
                // What a synthesizer's filters hold stays in its old channel.
                if (new.kind(), change.param.name) == ("synthesizer", "channel_map") {
                    unknown = new.shape.history;
                }
                let short = samples(rate.outputs((change.item + unknown) as u64)) - cut;
                follows(&after[cut..], own_course.max(mixed).max(short))?;
            } else if resamples(new) {
                // `check_resampler` has the values from here on.
                follows(tail, tail.len())?;
                let ratio = new_rate.interpolation as f64 / new_rate.decimation as f64;
                let next =
                    rate.time_of((cut / item.vlen) as u64) as f64 / rate.interpolation as f64;
                let (made, due) = (tail.len() / item.vlen, (self.items as f64 - next) * ratio);
                // A new phase moves the next output by up to an input.
                let leeway = if change.param.name == "phase" { ratio } else { 0.0 };
                if (made as f64 - due).abs() > 1.001 + leeway {
                    return Err(format!("it then gave {made} items, not {due:.1}").into());
                }
            } else {
                // A delay goes on as if it had always been so, but for its further zeros. Any other
                // block that moves items starts afresh.
                let zeros = samples(new_rate.outputs(change.item as u64)).saturating_sub(cut);
                let afresh = || follows(&reference(new, &self.exact(change.item))?[port], 0);
                follows(after.get(cut..).unwrap_or_default(), zeros).or_else(|_| afresh())?;
            }
        }
        Ok(())
    }
}

fn resamples(block: &Block) -> bool {
    block.kind().ends_with("resampler") || block.kind() == "channel_model"
}

/// Compares the counts, and the values from `skip` on.
fn are_equal(got: &[Complex64], expected: &[Complex64], skip: usize) -> Verdict<()> {
    if got.len() != expected.len() {
        return Err(format!("it then gave {} samples, not {}", got.len(), expected.len()).into());
    }
    Ok(within_tolerance(got.iter().zip(expected).skip(skip)).map(drop)?)
}

/// For how many samples a recursion remembers its state: twice as many as its outputs from two states
/// differ in.
fn memory(first: &[Complex64], second: &[Complex64]) -> usize {
    let differ = |(a, b): (&Complex64, &Complex64)| (a - b).norm() > 1e-7 * a.norm();
    let last = first.iter().zip(second).rposition(differ);
    // Only a difference that has decayed shows that. A gate's output jumps, and hides its state.
    let has_decayed = |n: &usize| (first[*n] - second[*n]).norm() < 1e-5 * first[*n].norm();
    last.filter(|_| first.len() == second.len())
        .filter(has_decayed)
        .map_or(first.len(), |last| 2 * (last + 1))
}

/// The rotation that brings the second of each pair nearest to the first.
fn turn<'a>(pairs: impl Iterator<Item = (&'a Complex64, &'a Complex64)>) -> Complex64 {
    Complex64::cis(pairs.map(|(a, b)| a * b.conj()).sum::<Complex64>().arg())
}

/// A settable parameter with another value that the running block takes, and the block with it.
fn other_setting(block: &Block, rng: &mut Rng) -> Verdict<Option<(&'static Param, Value, Block)>> {
    let mut settings = Vec::new();
    for param in block.spec().params.iter().filter(|param| param.settable) {
        let now = block.get(param.name)?;
        let mut values = others(block, param, now, rng);
        rng.shuffle(&mut values);
        settings.extend(values.into_iter().filter(|value| value != now).find_map(|value| {
            let new = block.retuned(vec![(param.name, value.clone())]).ok()?;
            Some((param, value, new))
        }));
    }
    Ok(rng.choice(settings))
}

fn others(block: &Block, param: &Param, now: &Value, rng: &mut Rng) -> Vec<Value> {
    match now {
        Value::Flag(flag) => vec![(!flag).into()],
        Value::Text(_) => param.choices().iter().map(|choice| (*choice).into()).collect(),
        Value::Number(x) if param.form() == Form::Int => vec![(x + 3.0).into(), (x - 1.0).into()],
        Value::Number(x) => vec![(x * 0.75 + 0.125).into()],
        // Such as a window, where there was none.
        Value::List(list) if list.is_empty() => {
            let weights = |length| (0..length).map(|_| 0.5 + rng.f64()).collect::<Vec<_>>().into();
            [2, block.outputs()[0].vlen].map(weights).into()
        }
        Value::List(list) => {
            // Reversed, the feedback of a stable filter would be unstable.
            if block.shape.recursive && ["sections", "denominator"].contains(&param.name) {
                let period = if param.name == "sections" { 3 } else { list.len() };
                let damped =
                    list.iter().enumerate().map(|(n, x)| x * 0.9_f64.powi((n % period) as i32));
                return vec![Vec::from_iter(damped).into()];
            }
            let reversed: Vec<_> = list.iter().rev().copied().collect();
            let scaled: Vec<_> = reversed.iter().map(|x| x * -0.75).collect();
            let more = if param.name == "taps" { list.len().min(5) } else { 0 };
            let longer = [&scaled[..], &list[..more]].concat();
            vec![reversed.into(), scaled.into(), longer.into()]
        }
        _ => Vec::new(),
    }
}

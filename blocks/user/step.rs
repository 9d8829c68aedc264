//! A function with state, which runs as a feedback loop.

use std::sync::Arc;

use clradio_expression::Recurrence;
use clradio_runtime::feedback::{Ports, Real, State, Step};
use clradio_runtime::stream::Shape;
use num_complex::Complex64;

use crate::SampleType;

pub(super) struct Steps {
    pub shape: Shape,
    pub recurrence: Arc<Recurrence>,
    pub constants: Vec<f64>,
    pub states: Vec<State>,
}

/// What a loop's ports and states allow.
pub(super) fn check(shape: &Shape, states: usize) -> Result<(), &'static str> {
    let is_float = |kind| matches!(kind, SampleType::Real | SampleType::Complex);
    if shape.inputs.len() > 2 || shape.outputs.len() > 5 {
        Err("a block with state has at most two inputs and five outputs")
    } else if !shape.inputs.iter().all(|item| is_float(item.sample_type)) {
        Err("a block with state takes real or complex samples. Convert integers with a block of \
             x.astype(np.float32) before it, and back with astype inside it")
    } else if !(1..=64).contains(&states) {
        Err("the state holds 1 to 64 numbers, where a complex number counts as two")
    } else {
        Ok(())
    }
}

impl Step for Steps {
    fn shape(&self) -> Shape {
        self.shape.clone()
    }

    fn states(&self) -> Vec<State> {
        self.states.clone()
    }

    fn step<R: Real>(&self, states: &mut [R], ports: &mut impl Ports<R>) {
        let second = self.shape.inputs.get(1).map(|item| ports.second(item.sample_type));
        let samples = [Some(ports.sample()), second].map(|it| it.map(|x| [x.re, x.im]));
        let input = |port: usize, part: usize| samples[port].map_or_else(R::zero, |it| it[part]);
        let parts = self.recurrence.step(&self.constants, states, input, R::apply);
        let mut rest = &parts[..];
        for (port, item) in self.shape.outputs.iter().enumerate() {
            match item.sample_type {
                SampleType::Byte => ports.give_byte(rest[0]),
                SampleType::Complex => ports.give(port, [rest[0], rest[1]]),
                _ => ports.give(port, [rest[0]]),
            }
            rest = &rest[item.sample_type.floats().max(1)..];
        }
    }

    fn definition(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let states = self.states.iter().map(|state| state.first()).collect();
        self.recurrence.exact(&self.constants, states, inputs)
    }

    fn recurrence(&self) -> Option<(&Recurrence, &[f64])> {
        Some((&self.recurrence, &self.constants))
    }
}

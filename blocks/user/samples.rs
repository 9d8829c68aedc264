//! A function of one sample of each input, which fuses with its neighbours.

use std::sync::Arc;

use clradio_expression::{Function, Lowered};
use clradio_runtime::fusion::{Formula, MOST_CONSTANTS};
use clradio_runtime::spec::Recipe;
use clradio_runtime::stream::{Action, Shape};

use super::sample_type;
use crate::{Device, Item, Result};

/// A function for each output.
pub(super) fn functions(lowered: &Lowered) -> Vec<Arc<Function>> {
    (0..lowered.outputs().len()).map(|output| Function::new(lowered, output)).collect()
}

pub(super) fn shape(lowered: &Lowered, vlen: usize) -> Shape {
    let items = |types: &[_]| types.iter().map(|of| Item::new(sample_type(*of), vlen)).collect();
    Shape::of(items(&lowered.inputs), items(&lowered.outputs()))
}

pub(super) struct Samples {
    shape: Shape,
    formulas: Vec<Formula>,
}

impl Samples {
    pub fn new(
        shape: Shape,
        functions: &[Arc<Function>],
        constants: &[f64],
    ) -> std::result::Result<Self, String> {
        let inputs = Vec::from_iter(shape.inputs.iter().map(|item| item.sample_type));
        let mut formulas = Vec::new();
        for (function, item) in functions.iter().zip(&shape.outputs) {
            let call = function.with(constants);
            if call.words.len() > MOST_CONSTANTS {
                return Err(format!(
                    "an output may depend on {MOST_CONSTANTS} numbers from parameters, not on {}",
                    call.words.len()
                ));
            }
            formulas.push(Formula::Call(call, inputs.clone(), item.sample_type));
        }
        let work: usize = functions.iter().map(|function| function.work()).sum();
        Ok(Self { shape: shape.with_work(work as f64), formulas })
    }
}

impl Recipe for Samples {
    fn shape(&self) -> Shape {
        self.shape.clone()
    }

    fn action(&self, _: &Device) -> Result<Action> {
        Ok(Action::Elementwise(self.formulas.clone()))
    }
}

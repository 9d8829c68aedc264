//! The recipe that all element-wise blocks share.

use std::sync::Arc;

use clradio_runtime::fusion::Formula;
use clradio_runtime::spec::Recipe;
use clradio_runtime::stream::{Action, Shape};
use num_complex::Complex64;

use crate::{Device, Item, Result, SampleType};

/// One element of an output in float64, from that element of each input and its index.
type Definition = Box<dyn Fn(&[Complex64], usize) -> Complex64 + Send + Sync>;

/// A block whose outputs are formulas of one sample of each input.
pub struct Elementwise {
    pub(crate) shape: Shape,
    outputs: Vec<(Formula, Definition)>,
}

impl Elementwise {
    /// Starts a block with these inputs, and no output yet.
    pub fn new(inputs: Vec<Item>) -> Self {
        let shape = Shape::of(inputs, Vec::new());
        Self { shape, outputs: Vec::new() }
    }

    /// Adds an output with as many samples in an item as the first input has. `definition` gives an
    /// output sample in float64, from that sample of each input and its index.
    pub fn output(
        mut self,
        sample_type: SampleType,
        formula: Formula,
        definition: impl Fn(&[Complex64], usize) -> Complex64 + Send + Sync + 'static,
    ) -> Self {
        self.shape.outputs.push(Item::new(sample_type, self.shape.inputs[0].vlen));
        self.outputs.push((formula, Box::new(definition)));
        self
    }

    /// Gives the block's recipe.
    pub fn done(self) -> Result<Arc<dyn Recipe>> {
        Ok(Arc::new(self))
    }
}

impl Recipe for Elementwise {
    fn shape(&self) -> Shape {
        self.shape.clone()
    }

    fn action(&self, _: &Device) -> Result<Action> {
        Ok(Action::Elementwise(self.outputs.iter().map(|(formula, _)| formula.clone()).collect()))
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let across = |n: usize| inputs.iter().map(|input| input[n]).collect::<Vec<_>>();
        let all = |definition: &Definition| {
            (0..inputs[0].len()).map(|n| definition(&across(n), n)).collect()
        };
        self.outputs.iter().map(|(_, definition)| all(definition)).collect()
    }
}

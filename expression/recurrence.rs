//! The step of an expression with state.

use std::sync::OnceLock;

use num_complex::Complex64;

use crate::Operation::{self, ToWhole};
use crate::graph::Value;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use crate::jit::Compiled;
use crate::precision::precise;
use crate::program::Program;
use crate::{Kind, Lowered, Result, Type};

/// A step: the parts of each output, and then the next states.
pub struct Recurrence {
    pub(crate) program: Program,
    pub(crate) inputs: Vec<Type>,
    pub(crate) outputs: Vec<Type>,
    pub(crate) states: usize,
    is_precise: Vec<bool>,
    compiled: OnceLock<Result<Compiled>>,
}

/// An operation in a step.
#[derive(Clone, Copy)]
pub struct Applied {
    /// What is computed.
    pub operation: Operation,
    /// The kind of the result.
    pub kind: Kind,
    /// Whether a float32 would not do, since its rounding errors would build up in a state, or
    /// since a comparison is of such values.
    pub is_precise: bool,
}

/// One block's part in [`Recurrence::run`].
pub struct Streams<'a> {
    /// The samples of each input.
    pub inputs: Vec<&'a [u8]>,
    /// Room for as many items on each output.
    pub outputs: Vec<&'a mut [u8]>,
    /// The states of each channel in turn.
    pub states: &'a mut [f64],
    /// The items to take.
    pub steps: usize,
}

impl Recurrence {
    /// The step of an expression whose inputs are real or complex.
    pub fn new(lowered: &Lowered) -> Self {
        let outputs = lowered.outputs.iter().flat_map(|output| output.parts());
        let results = Vec::from_iter(outputs.chain(lowered.next.iter().copied()));
        let (program, states) = (Program::of(&lowered.graph, &results), lowered.next.len());
        let (is_precise, compiled) = (precise(&program, states), OnceLock::new());
        let (inputs, outputs) = (lowered.inputs.clone(), lowered.outputs());
        Self { program, inputs, outputs, states, is_precise, compiled }
    }

    /// The step's own constants, from [all of them](Lowered::constants).
    pub fn constants(&self, all: &[f64]) -> Vec<f64> {
        self.program.constants(all)
    }

    /// Takes one step with numbers of any type, and returns the parts of each output in turn.
    /// `input` gets a port, and 0 for the real part or 1 for the imaginary part.
    pub fn step<R: Copy + From<f64>>(
        &self,
        constants: &[f64],
        states: &mut [R],
        input: impl Fn(usize, usize) -> R,
        apply: impl Fn(Applied, [R; 3]) -> R,
    ) -> Vec<R> {
        let mut values = Vec::with_capacity(self.program.nodes.len());
        for (node, &is_precise) in self.program.nodes.iter().zip(&self.is_precise) {
            let applied = |operation| Applied { operation, kind: node.kind, is_precise };
            let constant = |value: f64| match node.kind {
                Kind::Real => value.into(),
                _ => apply(applied(ToWhole), [value.into(); 3]),
            };
            values.push(match node.value {
                Value::Input { port, part, .. } => input(port, part),
                Value::State(index) => states[index],
                Value::Parameter(index) => constant(constants[index]),
                Value::Literal(bits) => constant(f64::from_bits(bits)),
                Value::Apply(operation, ids) => apply(applied(operation), ids.map(|id| values[id])),
            });
        }
        let mut results = Vec::from_iter(self.program.results.iter().map(|id| values[*id]));
        let next = results.split_off(results.len() - self.states);
        states[..self.states].copy_from_slice(&next);
        results
    }

    /// All outputs of one channel in float64.
    pub fn exact(
        &self,
        constants: &[f64],
        mut states: Vec<f64>,
        inputs: &[Vec<Complex64>],
    ) -> Vec<Vec<Complex64>> {
        let mut outputs = vec![Vec::new(); self.outputs.len()];
        for (n, _) in inputs[0].iter().enumerate() {
            let input = |port: usize, part: usize| [inputs[port][n].re, inputs[port][n].im][part];
            let mut parts =
                self.step(constants, &mut states, input, |it, x| it.operation.exact(x)).into_iter();
            for (output, of) in outputs.iter_mut().zip(&self.outputs) {
                let own = parts.by_ref().take(of.parts()).zip([Complex64::ONE, Complex64::I]);
                output.push(own.map(|(part, unit)| part * unit).sum());
            }
        }
        outputs
    }

    /// Compiles the step to machine code, unless that has been tried before.
    pub fn compile(&self) -> Result<()> {
        self.compiled.get_or_init(|| Compiled::new(self)).as_ref().map(drop).map_err(String::clone)
    }

    /// Runs blocks with equal constants and `vlen` channels each. Returns false, with nothing done,
    /// unless the step has been [compiled](Self::compile).
    pub fn run(&self, constants: &[f64], vlen: usize, blocks: &mut [Streams<'_>]) -> bool {
        let Some(Ok(compiled)) = self.compiled.get() else { return false };
        compiled.run(self, constants, vlen, blocks);
        true
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
enum Compiled {}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
impl Compiled {
    fn new(_: &Recurrence) -> Result<Self> {
        Err("Cranelift makes no code for this processor".into())
    }

    fn run(&self, _: &Recurrence, _: &[f64], _: usize, _: &mut [Streams<'_>]) {}
}

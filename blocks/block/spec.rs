//! A block's one declaration.

use std::sync::Arc;

use fastrand::Rng;
use num_complex::Complex64;

use super::{Param, Params, Value, example};
use crate::Result;
use crate::device::Device;
use crate::stream::{Action, Shape};

/// Parameter names with their values.
pub(crate) type Settings = Vec<(&'static str, Value)>;

/// Everything that is known about one kind of block.
pub struct Spec {
    /// Its name in Rust and in flowgraph files.
    pub name: &'static str,
    /// What it computes.
    pub doc: &'static str,
    /// Its parameters.
    pub params: Vec<Param>,
    /// Its constructors in GNU Radio: the stock ones that it stands in for, or our own.
    pub stock: Vec<Stock>,
    /// Checks the parameters against each other, and works out what the block does.
    pub(crate) design: fn(&Params) -> Result<Arc<dyn Design>>,
    /// Random parameters for the conformance test.
    pub(crate) example: fn(&mut Rng) -> Settings,
}

impl Spec {
    /// A block whose only parameter is `vlen`.
    pub(crate) fn of_vlen(
        name: &'static str,
        doc: &'static str,
        stock: &str,
        design: fn(&Params) -> Result<Arc<dyn Design>>,
    ) -> Self {
        let (params, stock) = (vec![Param::vlen()], vec![Stock::new(stock, "vlen: int = 1")]);
        Self { name, doc, params, stock, design, example: |rng| vec![example::vlen(rng)] }
    }
}

/// A block with its parameters fixed, on no device yet.
pub(crate) trait Design: Send + Sync {
    fn shape(&self) -> Shape;

    fn action(&self, device: &Device) -> Result<Action>;

    /// Where the block runs when it is put on `device`.
    fn device(&self, device: &Device) -> Result<Device> {
        Ok(device.clone())
    }

    /// A value that follows from the parameters, such as designed taps.
    fn derived(&self, _name: &str) -> Option<Value> {
        None
    }

    /// The block's definition in float64: the samples of each output, from all those of each input.
    /// A source gets one input, with a zero for each item that it is to make.
    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>>;
}

/// A stock constructor, as a view of one of our blocks.
#[derive(Clone, Debug)]
pub struct Stock {
    /// The constructor's name.
    pub name: String,
    /// Its arguments, such as `k: complex, vlen: int = 1`. One that is no parameter of the block,
    /// such as `nthreads`, is accepted and has no effect. Those after a `*` are ours alone.
    pub signature: String,
    /// The parameters that the constructor's name implies.
    pub fixed: Settings,
    /// The arguments whose parameter has another name, with that name.
    pub renamed: Vec<(&'static str, &'static str)>,
    /// The arguments with a getter and a `set_` method.
    pub accessors: Vec<&'static str>,
    /// The accessors whose `set_` method returns whether it took the value, and raises nothing.
    pub reporting: Vec<&'static str>,
    /// If the number of inputs follows what is connected, the fewest and the most.
    pub inputs: Option<(usize, usize)>,
    /// If the number of outputs follows what is connected, the fewest. The most are the block's.
    pub min_outputs: Option<usize>,
}

impl Stock {
    pub(crate) fn new(name: impl Into<String>, signature: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            signature: signature.into(),
            fixed: Vec::new(),
            renamed: Vec::new(),
            accessors: Vec::new(),
            reporting: Vec::new(),
            inputs: None,
            min_outputs: None,
        }
    }

    /// A constructor for items of any type, whose first argument is their size.
    pub(crate) fn of_bytes(name: &str, rest: &str) -> Self {
        Self::new(name, format!("itemsize: int, {rest}"))
            .fix("type", "byte")
            .rename("itemsize", "vlen")
    }

    pub(crate) fn fix(mut self, param: &'static str, value: impl Into<Value>) -> Self {
        self.fixed.push((param, value.into()));
        self
    }

    pub(crate) fn rename(mut self, argument: &'static str, param: &'static str) -> Self {
        self.renamed.push((argument, param));
        self
    }

    pub(crate) fn accessors(mut self, arguments: &[&'static str]) -> Self {
        self.accessors.extend(arguments);
        self
    }

    pub(crate) fn reporting(mut self, argument: &'static str) -> Self {
        self.reporting.push(argument);
        self
    }

    pub(crate) fn inputs(self, fewest: usize, most: usize) -> Self {
        Self { inputs: Some((fewest, most)), ..self }
    }

    pub(crate) fn outputs_from(self, fewest: usize) -> Self {
        Self { min_outputs: Some(fewest), ..self }
    }
}

/// What a letter at the end of a stock name stands for.
#[derive(Clone, Copy)]
pub(crate) struct Letter {
    pub letter: char,
    /// Our name for the type.
    pub name: &'static str,
    /// The type in a signature.
    pub number: &'static str,
}

impl Letter {
    pub const C: Self = Self { letter: 'c', name: "complex", number: "complex" };
    pub const F: Self = Self { letter: 'f', name: "real", number: "float" };
    pub const BOTH: [Self; 2] = [Self::C, Self::F];

    /// `stem` with this letter twice, for a block whose input and output have this type.
    pub fn stock(self, stem: &str, signature: impl Into<String>) -> Stock {
        Stock::new(format!("{stem}{0}{0}", self.letter), signature).fix("type", self.name)
    }
}

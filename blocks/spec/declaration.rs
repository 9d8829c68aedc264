//! A block's one declaration.

use std::sync::Arc;

use fastrand::Rng;
use num_complex::Complex64;

use super::{Param, Params, Stock, arg, example};
use crate::device::Device;
use crate::stream::{Action, Shape};
use crate::{Result, Value};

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
    pub(crate) engines: Engines,
    /// Checks the parameters against each other, and works out what the block does.
    pub(crate) recipe: fn(&Params) -> Result<Arc<dyn Recipe>>,
    /// Random parameters for the conformance test.
    pub(crate) example: fn(&mut Rng) -> Settings,
}

impl Spec {
    /// Where it can run.
    pub fn engines(&self) -> Engines {
        self.engines
    }

    /// Where it runs when it is put on `device`.
    pub(crate) fn placed(&self, device: &Device) -> Result<Device> {
        match self.engines() {
            Engines::Native => Device::open("native"),
            Engines::OpenCl if device.is_native() => Err(crate::Error::invalid(format!(
                "{} needs an OpenCL device, such as \"gpu\" or \"cpu\", not the native engine",
                self.name
            ))),
            _ => Ok(device.clone()),
        }
    }

    /// A block whose only parameter is `vlen`.
    pub(crate) fn of_vlen(
        name: &'static str,
        doc: &'static str,
        stock: &str,
        recipe: fn(&Params) -> Result<Arc<dyn Recipe>>,
    ) -> Self {
        let (params, stock) = (vec![Param::vlen()], vec![Stock::new(stock, [arg::vlen()])]);
        Self {
            name,
            doc,
            params,
            stock,
            engines: Engines::Both,
            recipe,
            example: |rng| vec![example::vlen(rng)],
        }
    }
}

/// Where a kind of block can run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engines {
    /// On OpenCL devices and on the native engine.
    Both,
    /// On the native engine, whatever the device: each sample depends on the one before.
    Native,
    /// Only on OpenCL devices.
    OpenCl,
}

/// A block with its parameters fixed, on no device yet.
pub(crate) trait Recipe: Send + Sync {
    fn shape(&self) -> Shape;

    fn action(&self, device: &Device) -> Result<Action>;

    /// A value that follows from the parameters, such as designed taps.
    fn derived(&self, _name: &str) -> Option<Value> {
        None
    }

    /// The block's definition in float64: the samples of each output, from all those of each input.
    /// A source gets one input, with a zero for each item that it is to make.
    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>>;
}

//! The single declaration of a block, from which its front ends, documentation and tests derive.

use std::sync::Arc;

use clradio_device::Device;
use fastrand::Rng;
use num_complex::Complex64;

use super::{Effect, Fields, Param, Stock, arg, example, params};
use crate::stream::{Action, Shape};
use crate::{Result, Value};

/// Parameter names with their values.
pub type Settings = Vec<(&'static str, Value)>;

/// Everything that is known about one kind of block.
pub struct Spec {
    /// Its name in Rust and in flowgraph files.
    pub name: &'static str,
    /// What it computes.
    pub doc: &'static str,
    /// Its parameters.
    pub params: Vec<Param>,
    /// Its constructors in GNU Radio: the stock constructors that it replaces, or clradio's own.
    pub stock: Vec<Stock>,
    /// Whether it sends each burst that it finds as a message.
    pub finds_bursts: bool,
    /// For a block whose outputs are measurements, a message key for each output. Each output item
    /// is also sent as a message with that key.
    pub measurements: &'static [&'static str],
    engines: Engines,
    pub(super) recipe: Box<MakeRecipe>,
    pub(super) effect: Box<FindEffect>,
    pub(super) warning: Option<Box<FindWarning>>,
    /// Gives random parameters for the conformance test.
    pub example: fn(&mut Rng) -> Settings,
}

/// Takes a checked value for each parameter.
type MakeRecipe = dyn Fn(&Spec, &[Value]) -> Result<Arc<dyn Recipe>> + Send + Sync;
type FindEffect = dyn Fn(&Spec, &[Value]) -> Effect + Send + Sync;
/// Returns a warning if the parameters are probably a mistake.
type FindWarning = dyn Fn(&Spec, &[Value]) -> Option<String> + Send + Sync;

/// A [`Spec`] as a block's file writes it, with the struct of its parameters.
pub struct Declaration<P> {
    /// See [`Spec::name`].
    pub name: &'static str,
    /// See [`Spec::doc`].
    pub doc: &'static str,
    /// See [`Spec::stock`].
    pub stock: Vec<Stock>,
    /// Checks the parameters against each other, and works out what the block does.
    pub recipe: fn(&P) -> Result<Arc<dyn Recipe>>,
    /// Random parameters for the conformance test.
    pub example: fn(&mut Rng) -> Settings,
}

impl<P: Fields> Declaration<P> {
    /// Makes the spec, for a block that runs on these engines.
    pub fn on(self, engines: Engines) -> Spec {
        Spec { engines, ..self.into() }
    }

    /// Makes the spec, with a fixed [`Effect`].
    pub fn effect(self, effect: Effect) -> Spec {
        Spec::from(self).effect(effect)
    }

    /// Makes the spec, with an [`Effect`] that depends on the parameters.
    pub fn effect_by(self, effect: fn(&P) -> Effect) -> Spec {
        Spec::from(self).effect_by(effect)
    }

    /// See [`Spec::measurements`].
    pub fn measuring(self, measurements: &'static [&'static str]) -> Spec {
        Spec { measurements, ..self.into() }
    }

    /// Makes the spec, with a function that warns of parameters that are probably a mistake.
    pub fn with_warning(self, warning: fn(&P) -> Option<String>) -> Spec {
        let warning: Box<FindWarning> =
            Box::new(move |spec, values| warning(&P::read(spec, values)));
        Spec { warning: Some(warning), ..self.into() }
    }
}

impl<P: Fields> From<Declaration<P>> for Spec {
    fn from(Declaration { name, doc, stock, recipe, example }: Declaration<P>) -> Self {
        let recipe = move |spec: &Spec, values: &[Value]| recipe(&P::read(spec, values));
        Self { doc, stock, example, ..Self::with_params(name, P::declare(), Engines::Both, recipe) }
    }
}

impl std::fmt::Debug for Spec {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

params! {
    struct OnlyVlen {
        vlen: usize = vlen(),
    }
}

impl Spec {
    /// Where the block can run.
    pub fn engines(&self) -> Engines {
        self.engines
    }

    /// Returns `device`, or an error if the block can't run there.
    pub(crate) fn placed(&self, device: &Device) -> Result<Device> {
        match self.engines() {
            Engines::OpenCl if device.is_native() => Err(crate::Error::invalid(format!(
                "{} needs an OpenCL device, such as \"gpu\" or \"cpu\", not the native engine",
                self.name
            ))),
            _ => Ok(device.clone()),
        }
    }

    /// Declares a fixed [`Effect`].
    pub fn effect(self, effect: Effect) -> Self {
        Self { effect: Box::new(move |_, _| effect.clone()), ..self }
    }

    /// For an effect that depends on the parameters, which `P` has declared.
    pub fn effect_by<P: Fields>(self, effect: fn(&P) -> Effect) -> Self {
        Self { effect: Box::new(move |spec, values| effect(&P::read(spec, values))), ..self }
    }

    /// For a burst detector.
    pub fn finding_bursts(self) -> Self {
        Self { finds_bursts: true, ..self }
    }

    /// A kind of block whose parameters are known only at run time. `recipe` gets their values.
    pub fn with_params(
        name: &'static str,
        params: Vec<Param>,
        engines: Engines,
        recipe: impl Fn(&Spec, &[Value]) -> Result<Arc<dyn Recipe>> + Send + Sync + 'static,
    ) -> Self {
        Self {
            name,
            doc: "",
            params,
            stock: Vec::new(),
            finds_bursts: false,
            measurements: &[],
            engines,
            recipe: Box::new(recipe),
            effect: Box::new(|_, _| Effect::Unknown),
            warning: None,
            example: |_| Vec::new(),
        }
    }

    /// An element-wise block whose only parameter is `vlen`.
    pub fn of_vlen(
        name: &'static str,
        doc: &'static str,
        stock: &str,
        recipe: fn(usize) -> Result<Arc<dyn Recipe>>,
    ) -> Self {
        let recipe = move |spec: &Spec, values: &[Value]| recipe(OnlyVlen::read(spec, values).vlen);
        let spec = Self::with_params(name, OnlyVlen::declare(), Engines::Both, recipe);
        let stock = vec![Stock::new(stock, [arg::vlen()])];
        Self { doc, stock, example: |rng| vec![example::vlen(rng)], ..spec }
            .effect(Effect::Measures)
    }
}

/// Where a kind of block can run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engines {
    /// On OpenCL devices and on the native engine.
    Both,
    /// A feedback loop: on the native engine, unless it and its siblings have many channels.
    Loop,
    /// Only on OpenCL devices.
    OpenCl,
}

/// Data that a running block keeps between setters. See [`Recipe::next_action`].
pub type ActionCache = Option<Box<dyn std::any::Any + Send>>;

/// A block with its parameters fixed, on no device yet.
pub trait Recipe: Send + Sync {
    /// The block's ports, rate and history.
    fn shape(&self) -> Shape;

    /// Makes the block's action on `device`, building any kernels that it needs.
    fn action(&self, device: &Device) -> Result<Action>;

    /// Like [`action`](Self::action), for a running block, which keeps `cache` from call to call.
    /// Data that is slow to make can stay there for the setters that don't change it.
    fn next_action(&self, device: &Device, _cache: &mut ActionCache) -> Result<Action> {
        self.action(device)
    }

    /// A value that follows from the parameters, such as designed taps.
    fn derived(&self, _name: &str) -> Option<Value> {
        None
    }

    /// Turns noise into a test signal for the first input. On noise alone some loops are chaotic,
    /// so rounding errors would decide their output.
    fn stimulate(&self, _noise: &mut Vec<Complex64>, _rng: &mut Rng) {}

    /// The block's definition in float64: all samples of each output, from all samples of each
    /// input. A source gets one input, with a zero for each item to make. The default gives no
    /// outputs. It serves a block whose code the user supplies, and a part of a composite that has
    /// its own definition.
    fn reference(&self, _inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        Vec::new()
    }
}

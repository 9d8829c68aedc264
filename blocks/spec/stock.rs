//! GNU Radio's constructors, as views of our blocks.

use super::{Block, Settings, Spec};
use crate::{Datum, Result, Value};

/// The type of an argument or a result, which each language spells in its own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// [`Datum::Flag`]
    Flag,
    /// [`Datum::Integer`]
    Int,
    /// A real [`Datum::Number`].
    Real,
    /// [`Datum::Number`]
    Complex,
    /// [`Datum::Text`]
    Text,
    /// Text, or the path of a file that holds it. The front end reads the file.
    Source,
    /// Names, parted by commas or as a [`Datum::List`].
    Names,
    /// Whole [`Datum::Numbers`].
    Ints,
    /// Real [`Datum::Numbers`].
    Reals,
    /// [`Datum::Numbers`]
    Complexes,
    /// A [`Datum::List`] of `Reals`.
    RealRows,
    /// A [`Datum::List`] of `Complexes`.
    ComplexRows,
    /// The integer of one of GNU Radio's waveforms.
    Waveform,
    /// The integer of one of GNU Radio's windows.
    Window,
    /// The integer of one of GNU Radio's tag policies, which the front end gives its block.
    TagPolicy,
}

/// What a front end gets from GNU Radio itself, so that the values are the stock block's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Supplied {
    /// In place of no taps: what the stock Python class's `create_taps` gives for these arguments.
    Taps(&'static [&'static str]),
    /// In place of a window's integer: its weights, for the arguments that hold the length, which
    /// is made odd, and the window's parameter.
    Weights(&'static str, &'static str),
}

/// One argument of a constructor or a method.
#[derive(Clone, Debug)]
pub struct Argument {
    /// The stock name.
    pub name: &'static str,
    /// Its type.
    pub form: Form,
    /// Without one, it is required.
    pub default: Option<Datum>,
    /// The block's parameter that it stands for, if there is one of that name.
    pub param: &'static str,
    /// Whether the stock block lacks it. Such arguments come last.
    pub ours: bool,
    /// What it means, where its parameter doesn't say.
    pub doc: Option<&'static str>,
    /// What the front end puts in its place.
    pub supplied: Option<Supplied>,
}

/// A getter or a setter.
#[derive(Clone)]
pub struct Method {
    /// The stock name.
    pub name: String,
    /// What it does.
    pub doc: String,
    /// Its arguments, all required.
    pub arguments: Vec<Argument>,
    /// The type of its result, if it has one.
    pub result: Option<Form>,
}

/// What a method or a message can do to a running block.
pub trait Steer {
    /// The latest value of a parameter, a derived value or a reading.
    fn get(&self, name: &str) -> Result<Value>;

    /// Changes several parameters at one and the same sample.
    fn set_all(&self, values: Vec<(&str, Value)>) -> Result<()>;

    /// Changes a parameter at an input item, or else at the next. With a key, the first output
    /// from then on is tagged with the value.
    fn set_at(
        &self,
        item: Option<u64>,
        name: &'static str,
        value: Value,
        key: Option<&'static str>,
    );

    /// The value of an argument that is no parameter.
    fn spare(&self, name: &str) -> Datum;

    /// Changes such an argument.
    fn set_spare(&self, name: &str, value: Datum);
}

/// A stock constructor, as a view of one of our blocks.
#[derive(Clone)]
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
    /// Its arguments, in order.
    pub arguments: Vec<Argument>,
    /// Its getters and setters.
    pub methods: Vec<Method>,
    /// The name of its message port, which [`Stock::obey`] serves.
    pub message_port: Option<&'static str>,
    /// Tag keys, each with the method that takes such a tag's value at its very item.
    pub tag_setters: Vec<(&'static str, &'static str)>,
    /// A parameter, and the key with which it tags the first output after any setter.
    pub announces: Option<(&'static str, &'static str)>,
    /// The parameter that gives the input items in one of `declare_sample_delay`.
    pub delay_unit: Option<&'static str>,
    /// Under the custom tag policy, whether an input's tags go to an output.
    pub routes_tags: Option<fn(&crate::Block, usize, usize) -> bool>,
}

impl Stock {
    /// The block for a value of each argument, and the arguments that are none of its parameters.
    pub fn block(&self, _: &Spec, _: &[Datum]) -> Result<(Block, Vec<(&'static str, Datum)>)> {
        todo!()
    }

    /// Calls the named method with a value for each of its arguments.
    pub fn call(&self, _: &dyn Steer, _: &str, _: &[Datum]) -> Result<Datum> {
        todo!()
    }

    /// Follows a message on its port.
    pub fn obey(&self, _: &dyn Steer, _: &Datum) -> Result<()> {
        todo!()
    }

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
            arguments: Vec::new(),
            methods: Vec::new(),
            message_port: None,
            tag_setters: Vec::new(),
            announces: None,
            delay_unit: None,
            routes_tags: None,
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

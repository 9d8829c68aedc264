//! GNU Radio's constructors and methods, mapped onto clradio's blocks.

pub mod arg;
mod companion;
mod form;
mod method;

pub use arg::{Argument, Supplied};
pub use companion::GrcPorts;
pub use form::Form;
pub use method::{Method, RunningBlock};

use super::{Block, BlockBuilder, Settings, Spec, suggest};
use crate::{Datum, Error, Result, Value};

type Listener = fn(&Stock, &dyn RunningBlock, &Datum) -> Result<()>;

/// One GNU Radio constructor, such as `fir_filter_ccf`, mapped onto a clradio block's parameters.
#[derive(Clone)]
pub struct Stock {
    /// The constructor's name.
    pub name: String,
    /// The parameters that the constructor's name implies.
    pub fixed: Settings,
    /// If the number of inputs follows what is connected, the fewest and the most.
    pub inputs: Option<(usize, usize)>,
    /// If the number of outputs follows what is connected, the fewest.
    pub min_outputs: Option<usize>,
    /// The most outputs, if that differs from the block's own number.
    pub max_outputs: Option<usize>,
    /// Its arguments, in order.
    pub arguments: Vec<Argument>,
    /// Its getters and setters.
    pub methods: Vec<Method>,
    /// Tag keys, each with the setter that is called with such a tag's value, at the tagged item.
    pub tag_setters: Vec<(&'static str, &'static str)>,
    /// A parameter and a tag key. After any setter, the first output is tagged with the parameter.
    pub announces: Option<(&'static str, &'static str)>,
    /// The parameter that gives the input items in one unit of `declare_sample_delay`.
    pub delay_unit: Option<&'static str>,
    /// Whether the block keeps its history and its item count when a flowgraph is run again.
    pub resumes: bool,
    /// Under the custom tag policy, whether an input's tags go to an output.
    pub routes_tags: Option<fn(&Block, usize, usize) -> bool>,
    /// The [extra](Argument::extra) flag that makes the block drop all tags.
    pub drops_tags: Option<&'static str>,
    /// The inputs and outputs that GNU Radio Companion draws. The default is one for each of the
    /// block's ports, with `vlen` samples.
    pub sockets: Option<[Vec<GrcPorts>; 2]>,
    /// Edits the parameters after each argument has been translated. It gets the constructor's
    /// name.
    adjust: fn(&str, &mut Settings) -> Result<()>,
    /// Its message ports, each with the function that handles its messages.
    listeners: Vec<(&'static str, Listener)>,
}

impl Stock {
    /// Makes the block from a value for each argument. Also returns the [extra](Argument::extra)
    /// arguments, which are not parameters.
    pub fn block(
        &self,
        spec: &'static Spec,
        values: &[Datum],
    ) -> Result<(Block, Vec<(&'static str, Datum)>)> {
        check_count(&self.name, &self.arguments, values)?;
        let (mut settings, mut extras) = (self.fixed.clone(), Vec::new());
        for (argument, value) in self.arguments.iter().zip(values) {
            if argument.extra {
                extras.push((argument.name, argument.conform(&self.name, value)?));
            } else {
                settings.extend(argument.settings(&self.name, value)?);
            }
        }
        (self.adjust)(&self.name, &mut settings)?;
        let mut builder = BlockBuilder::new(Ok(spec));
        builder.of_stock = true;
        let builder = settings.into_iter().fold(builder, |all, (name, value)| all.set(name, value));
        Ok((builder.build()?, extras))
    }

    /// With the defaults of GNU Radio 3.10.`release`.
    pub fn in_release(&self, release: u32) -> Self {
        let arguments = self.arguments.iter().map(|each| each.in_release(release)).collect();
        Self { arguments, ..self.clone() }
    }

    /// Calls the named method with a value for each of its arguments.
    pub fn call(&self, block: &dyn RunningBlock, name: &str, values: &[Datum]) -> Result<Datum> {
        let method = self.methods.iter().find(|method| method.name == name).ok_or_else(|| {
            let hint = suggest(name, self.methods.iter().map(|method| &*method.name));
            Error::invalid(format!("{} has no method {name:?}{hint}", self.name))
        })?;
        method.call(block, &self.name, values)
    }

    /// The names of its message inputs.
    pub fn message_ports(&self) -> impl Iterator<Item = &'static str> {
        self.listeners.iter().map(|(port, _)| *port)
    }

    /// Handles a message on one of the block's message ports.
    pub fn handle_message(
        &self,
        block: &dyn RunningBlock,
        port: &str,
        message: &Datum,
    ) -> Result<()> {
        match self.listeners.iter().find(|(known, _)| *known == port) {
            Some((_, listen)) => listen(self, block, message),
            None => Err(Error::invalid(format!("{} has no message port {port:?}", self.name))),
        }
    }

    /// A constructor with these arguments, and no methods or message port.
    pub fn new(name: impl Into<String>, arguments: impl Into<Vec<Argument>>) -> Self {
        Self {
            name: name.into(),
            fixed: Vec::new(),
            inputs: None,
            min_outputs: None,
            max_outputs: None,
            arguments: arguments.into(),
            methods: Vec::new(),
            tag_setters: Vec::new(),
            announces: None,
            delay_unit: None,
            resumes: false,
            routes_tags: None,
            drops_tags: None,
            sockets: None,
            adjust: |_, _| Ok(()),
            listeners: Vec::new(),
        }
    }

    /// A constructor for items of any type. Its first argument is their size, which sets `vlen`.
    pub fn of_bytes(name: &str, vlen: &'static str, second: Argument) -> Self {
        Self::new(name, [arg::itemsize(vlen), second]).fix("type", "byte")
    }

    /// Gives a parameter the value that the constructor's name implies.
    pub fn fix(mut self, param: &'static str, value: impl Into<Value>) -> Self {
        self.fixed.push((param, value.into()));
        self
    }

    /// A getter and a `set_` method for each of these arguments, or for their parameters.
    pub fn accessors(self, names: &[&'static str]) -> Self {
        let both = |name: &&'static str| {
            let named = |argument: &&Argument| [argument.name, argument.param].contains(name);
            Method::accessors(name, self.arguments.iter().find(named).expect("it is an argument"))
        };
        let methods: Vec<_> = names.iter().flat_map(both).collect();
        self.methods(methods)
    }

    /// Adds methods. Each replaces any earlier method of the same name.
    pub fn methods(mut self, methods: impl IntoIterator<Item = Method>) -> Self {
        for method in methods {
            match self.methods.iter_mut().find(|known| known.name == method.name) {
                Some(known) => *known = method,
                None => self.methods.push(method),
            }
        }
        self
    }

    /// Renames a setter's single argument, where its stock name differs from the getter's name.
    pub fn keyword(mut self, setter: &str, name: &'static str) -> Self {
        let method = self.methods.iter_mut().find(|method| method.name == setter);
        method.expect("it is a method").arguments[0].name = name;
        self
    }

    /// Sets a function that edits the parameters after each argument has been translated.
    pub fn adjusted(self, adjust: fn(&str, &mut Settings) -> Result<()>) -> Self {
        Self { adjust, ..self }
    }

    /// Adds a message port, with the function that handles its messages.
    pub fn listens(mut self, port: &'static str, listen: Listener) -> Self {
        self.listeners.push((port, listen));
        self
    }

    /// Calls the setter `method` with the value of each input tag that has this key.
    pub fn follows_tag(mut self, key: &'static str, method: &'static str) -> Self {
        self.tag_setters.push((key, method));
        self
    }

    /// After any setter, tags the first output with `key` and the value of `param`.
    pub fn announces(self, param: &'static str, key: &'static str) -> Self {
        Self { announces: Some((param, key)), ..self }
    }

    /// Names the parameter that gives the input items in one unit of `declare_sample_delay`.
    pub fn delay_unit(self, param: &'static str) -> Self {
        Self { delay_unit: Some(param), ..self }
    }

    /// Keeps the block's history and item count when a flowgraph is run again.
    pub fn resuming(self) -> Self {
        Self { resumes: true, ..self }
    }

    /// Sets the custom tag policy, which tells whether tags pass from an input to an output.
    pub fn routes_tags(self, route: fn(&Block, usize, usize) -> bool) -> Self {
        Self { routes_tags: Some(route), ..self }
    }

    /// Names the extra flag that makes the block drop all tags.
    pub fn drops_tags_with(self, flag: &'static str) -> Self {
        Self { drops_tags: Some(flag), ..self }
    }

    /// Lets the number of inputs follow what is connected, within these limits.
    pub fn inputs(self, fewest: usize, most: usize) -> Self {
        Self { inputs: Some((fewest, most)), ..self }
    }

    /// Lets the number of outputs follow what is connected, within these limits.
    pub fn outputs(self, fewest: usize, most: usize) -> Self {
        Self { max_outputs: Some(most), ..self.outputs_from(fewest) }
    }

    /// Adds getters of real values, each given as its name and the value that it reads.
    pub fn reads(self, getters: &[(&str, &'static str)]) -> Self {
        self.methods(getters.iter().map(|(name, source)| Method::getter(name, Form::Real, source)))
    }

    /// Adds setters of real values, each given as its name, its argument and the parameter to set.
    pub fn sets(self, setters: &[(&str, &'static str, &'static str)]) -> Self {
        let one = |&(name, keyword, param)| Method::setter(name, arg::real(keyword).sets(param));
        self.methods(setters.iter().map(one))
    }

    /// Lets the number of outputs follow what is connected, from `fewest` to the block's own
    /// number.
    pub fn outputs_from(self, fewest: usize) -> Self {
        Self { min_outputs: Some(fewest), ..self }
    }
}

fn check_count(callee: &str, arguments: &[Argument], values: &[Datum]) -> Result<()> {
    let (wanted, given) = (arguments.len(), values.len());
    if wanted != given {
        return Err(Error::invalid(format!("{callee} takes {wanted} arguments, not {given}")));
    }
    Ok(())
}

/// What a type letter at the end of a stock name, such as the `c` of `add_cc`, stands for.
#[derive(Clone, Copy, PartialEq)]
pub struct Letter {
    /// The letter itself.
    pub letter: char,
    /// The matching value of the `type` parameter.
    pub name: &'static str,
    /// The form of one number of this type.
    pub number: Form,
    /// The form of a list of such numbers.
    pub list: Form,
    /// The form of a matrix of such numbers.
    pub rows: Form,
}

impl Letter {
    /// Complex samples.
    pub const C: Self = Self {
        letter: 'c',
        name: "complex",
        number: Form::Complex,
        list: Form::Complexes,
        rows: Form::ComplexRows,
    };
    /// Real samples.
    pub const F: Self = Self {
        letter: 'f',
        name: "real",
        number: Form::Real,
        list: Form::Reals,
        rows: Form::RealRows,
    };
    /// Both letters, to declare a constructor for each.
    pub const BOTH: [Self; 2] = [Self::C, Self::F];

    /// The constructor named `stem` with this letter twice, whose input and output have this type.
    pub fn stock(self, stem: &str, arguments: impl Into<Vec<Argument>>) -> Stock {
        Stock::new(format!("{stem}{0}{0}", self.letter), arguments).fix("type", self.name)
    }
}

//! A kind of block with its parameters.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::{Form, Param, Recipe, Settings, Spec, check_size, refusal};
use crate::stream::{Rate, Shape};
use crate::{Error, Item, Result, SampleType, Value};

/// A kind of block with checked parameters. It holds no state, so any number of graphs can use it.
#[derive(Clone)]
pub struct Block {
    pub(super) spec: &'static Spec,
    /// The value of each of the spec's parameters.
    pub(super) values: Arc<[Value]>,
    /// What the block computes, from which its action on any device is made.
    #[doc(hidden)]
    pub recipe: Arc<dyn Recipe>,
    /// The block's ports, rate and history.
    #[doc(hidden)]
    pub shape: Shape,
    of_stock: bool,
}

/// Collects a block's parameters.
#[derive(Clone, Debug)]
#[must_use]
pub struct BlockBuilder {
    /// An error if no kind of block has the name that was asked for.
    spec: Result<&'static Spec>,
    values: BTreeMap<String, Value>,
    upstream: Vec<Item>,
    /// Whether a stock constructor is making the block, which then accepts what GNU Radio accepts.
    pub(super) of_stock: bool,
}

impl Block {
    /// The declaration of its kind.
    #[doc(hidden)]
    pub fn spec(&self) -> &'static Spec {
        self.spec
    }

    /// The name of its kind.
    pub fn kind(&self) -> &'static str {
        self.spec.name
    }

    /// The item type of each input.
    pub fn inputs(&self) -> &[Item] {
        &self.shape.inputs
    }

    /// The item type of each output.
    pub fn outputs(&self) -> &[Item] {
        &self.shape.outputs
    }

    /// The rate as a ratio: a number of output items, and the input items that they come from.
    pub fn rate(&self) -> (usize, usize) {
        let Rate { interpolation: up, decimation: down, .. } = self.shape.rate;
        // Where `usize` has 32 bits, the terms may fit only as an approximate ratio.
        let excess = (up.max(down).ilog2() + 1).saturating_sub(usize::BITS);
        ((up >> excess).max(1) as usize, (down >> excess).max(1) as usize)
    }

    /// The value of a parameter.
    pub fn get(&self, name: &str) -> Result<&Value> {
        Ok(&self.values[self.spec.index(name)?])
    }

    /// A warning about parameters that are allowed but probably a mistake.
    #[doc(hidden)]
    pub fn warning(&self) -> Option<String> {
        let warning = self.spec.warning.as_ref()?(self.spec, &self.values)?;
        Some(format!("{}: {warning}", self.kind()))
    }

    /// The value of a parameter, or one that follows from the parameters, such as designed taps.
    #[doc(hidden)]
    pub fn read(&self, name: &str) -> Result<Value> {
        self.recipe.derived(name).map_or_else(|| self.get(name).cloned(), Ok)
    }

    fn settings(&self) -> impl Iterator<Item = (&'static str, &Value)> {
        self.spec.params.iter().map(|param| param.name).zip(&*self.values)
    }

    /// This block with parameters changed, whether or not they are settable.
    #[doc(hidden)]
    pub fn with(&self, changes: Vec<(&str, Value)>) -> Result<Self> {
        let values = self.settings().map(|(name, value)| (name, value.clone()));
        let set = |builder: BlockBuilder, (name, value)| builder.set(name, value);
        let builder = BlockBuilder { of_stock: self.of_stock, ..BlockBuilder::new(Ok(self.spec)) };
        values.chain(changes).fold(builder, set).build()
    }

    /// This block with as many ports as a scheduler has connected.
    #[doc(hidden)]
    pub fn with_ports(&self, inputs: usize, outputs: usize) -> Result<Self> {
        let mut block = self.clone();
        if block.inputs().len() != inputs {
            block = block.with(vec![("inputs", inputs.into())])?;
        }
        if block.outputs().len() != outputs {
            let problem =
                format!("{} needs {} outputs connected", self.kind(), block.outputs().len());
            self.spec.param("outputs").map_err(|_| Error::invalid(problem))?;
            block = block.with(vec![("outputs", outputs.into())])?;
        }
        Ok(block)
    }

    /// Resolves the names that setters give to parameters, each with its new value. A name such as
    /// `frequencies[3]` stands for one number of a list.
    #[doc(hidden)]
    pub fn settings_for(&self, changes: Vec<(&str, Value)>) -> Result<Settings> {
        let mut settings = Settings::new();
        for (name, value) in changes {
            let Some((whole, index)) = name.strip_suffix(']').and_then(|n| n.split_once('['))
            else {
                settings.push((self.spec.param(name)?.name, value));
                continue;
            };
            let whole = self.spec.param(whole)?.name;
            let earlier = settings.extract_if(.., |(known, _)| *known == whole).last();
            let list = earlier.map_or_else(|| self.get(whole).cloned(), |(_, list)| Ok(list))?;
            let list = with_element(list, index, value);
            settings.push((whole, list.map_err(|problem| refusal(self.kind(), name, &problem))?));
        }
        Ok(settings)
    }

    /// This block with parameters changed. Fails unless a running block could make the change.
    #[doc(hidden)]
    pub fn retuned(&self, changes: Vec<(&str, Value)>) -> Result<Self> {
        let mut name = "";
        for change in &changes {
            name = change.0;
            if !self.spec.param(name)?.settable {
                return Err(refusal(self.kind(), name, "cannot change once the block is made"));
            }
        }
        let block = self.with(changes)?;
        if block.outputs().len() != self.outputs().len() {
            return Err(refusal(self.kind(), name, "would change the number of outputs"));
        }
        let ports = |block: &Self| [block.inputs(), block.outputs()].concat();
        match ports(self).into_iter().zip(ports(&block)).find(|(old, new)| old != new) {
            Some((old, new)) => {
                Err(refusal(self.kind(), name, &format!("would change a port from {old} to {new}")))
            }
            None => Ok(block),
        }
    }
}

fn with_element(list: Value, index: &str, element: Value) -> std::result::Result<Value, String> {
    let Value::List(mut list) = list else { return Err("is in no list".into()) };
    let Value::Number(number) = element else {
        return Err(format!("must be a number, not {element}"));
    };
    let index = index.parse().ok().filter(|index: &usize| *index < list.len());
    let index =
        index.ok_or_else(|| format!("is not among the {}, which count from 0", list.len()))?;
    list[index] = number;
    Ok(Value::List(list))
}

impl fmt::Debug for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let values = BTreeMap::from_iter(self.settings())
            .into_iter()
            .map(|(name, value)| format!("{name} = {value}"));
        write!(f, "{}({})", self.kind(), values.collect::<Vec<_>>().join(", "))
    }
}

impl BlockBuilder {
    /// Starts a block of a kind. If `spec` is an error, [`build`](Self::build) returns that error.
    pub fn new(spec: Result<&'static Spec>) -> Self {
        Self { spec, values: BTreeMap::new(), upstream: Vec::new(), of_stock: false }
    }

    /// Gives a parameter its value.
    pub fn set(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.values.insert(name.into(), value.into());
        self
    }

    /// Takes the `type` and `vlen` parameters, unless they are set, from the input's item type.
    pub fn fed_with(self, item: Item) -> Self {
        self.fed_with_all(vec![item])
    }

    /// The same with each input's item type. Only a user's block looks beyond the first.
    pub fn fed_with_all(self, upstream: Vec<Item>) -> Self {
        Self { upstream, ..self }
    }

    /// Checks the parameters and makes the block.
    pub fn build(mut self) -> Result<Block> {
        let spec = self.spec?;
        for name in self.values.keys() {
            spec.param(name)?;
        }
        let mut values = Vec::new();
        for param in &spec.params {
            let inferred = self.upstream.first().and_then(|item| match param.name {
                "type" if param.form() == Form::Text && param.choices().is_empty() => {
                    let names = self.upstream.iter().map(|item| item.sample_type.name());
                    Some(Vec::from_iter(names).join(",").into())
                }
                "type" => Some(item.sample_type.name().into()),
                "vlen" => Some(item.vlen.into()),
                _ => None,
            });
            let value =
                match self.values.remove(param.name).or(inferred).or_else(|| param.default.clone())
                {
                    Some(value) if self.of_stock => param.check_for_stock(value),
                    Some(value) => param.check(value),
                    None => Err(format!("is required, and must be {}", param.allowed())),
                };
            values.push(value.map_err(|problem| refusal(spec.name, param.name, &problem))?);
        }
        spec.check_together(&values)?;
        let recipe = (spec.recipe)(spec, &values)?;
        let shape = recipe.shape();
        shape
            .inputs
            .iter()
            .chain(&shape.outputs)
            .try_for_each(|item| check_size(spec.name, *item))?;
        Ok(Block { spec, values: values.into(), recipe, shape, of_stock: self.of_stock })
    }
}

impl Spec {
    /// Finds one of its parameters.
    pub fn param(&self, name: &str) -> Result<&Param> {
        Ok(&self.params[self.index(name)?])
    }

    fn index(&self, name: &str) -> Result<usize> {
        self.params.iter().position(|param| param.name == name).ok_or_else(|| {
            let hint = suggest(name, self.params.iter().map(|param| param.name));
            Error::invalid(format!("{} has no parameter {name:?}{hint}", self.name))
        })
    }

    /// The checks across parameters that many blocks share.
    fn check_together(&self, values: &[Value]) -> Result<()> {
        let named = |name| self.params.iter().position(|p| p.name == name).map(|i| &values[i]);
        // Check the item size now, since making the recipe may take much time and memory.
        if let Some(Value::Number(vlen)) = named("vlen") {
            let kind = if let Some(Value::Text(kind)) = named("type") { kind } else { "real" };
            let kind = SampleType::named(kind).unwrap_or(SampleType::Real);
            check_size(self.name, Item::new(kind, vlen.re as usize))?;
        }
        for (param, value) in self.params.iter().zip(values) {
            if let (Some(choice), Value::List(list)) = (param.real_with, value)
                && named(choice) == Some(&"real".into())
                && let Some(x) = list.iter().find(|x| x.im != 0.0)
            {
                let problem = format!("must be real when {choice} is, not {x}");
                return Err(refusal(self.name, param.name, &problem));
            }
        }
        Ok(())
    }
}

/// A suffix for an error about a wrong name, with the most similar of `names`. It is empty if none
/// is similar.
pub fn suggest<'a>(wrong: &str, names: impl Iterator<Item = &'a str>) -> String {
    let wrong = wrong.to_lowercase();
    let is_like = |name: &&str| {
        let name = name.to_lowercase();
        let (short, long) =
            if name.len() < wrong.len() { (&name, &wrong) } else { (&wrong, &name) };
        (short.len() > 2 && long.contains(short))
            || strsim::damerau_levenshtein(short, long) < 2
            || strsim::normalized_damerau_levenshtein(short, long) > 0.55
    };
    let likeness = |name: &str| strsim::jaro_winkler(&wrong, &name.to_lowercase());
    let nearest = names.filter(is_like).max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    nearest.map(|name| format!("; the nearest is {name:?}")).unwrap_or_default()
}

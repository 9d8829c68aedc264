//! Makes a kind of block from the trace of a Python function.

use std::collections::HashMap;
use std::sync::Arc;

use clradio_expression::{Expression, Function, Lowered, Recurrence, Type};
use clradio_runtime::feedback::{self, State};
use clradio_runtime::spec::{Engines, Param, Recipe, field};
use num_complex::Complex64;
use parking_lot::Mutex;

use super::samples::{self, Samples};
use super::step::{self, Steps};
use super::window::Windows;
use crate::{Datum, Error, Spec, Value};

/// A parameter of the function, or the first value of a state.
#[derive(Debug)]
pub struct Parameter {
    /// Its name.
    pub name: String,
    /// The type of its numbers.
    pub of: Type,
    /// Its length, if it is an array.
    pub length: Option<usize>,
}

/// A Python function, as its trace shows it.
#[derive(Debug)]
pub struct Traced {
    /// The function's name.
    pub name: String,
    /// What it computes. Its parameters count the numbers in `parameters`.
    pub expression: Expression,
    /// For each input, the type that an annotation fixes.
    pub inputs: Vec<Option<Type>>,
    /// The settable parameters.
    pub parameters: Vec<Parameter>,
    /// The states, whose numbers are those of the expression in turn.
    pub states: Vec<Parameter>,
    /// The length of a window, and the decimation.
    pub window: Option<[usize; 2]>,
}

/// What the blocks of one kind share if they have the same `type`.
struct Code {
    lowered: Lowered,
    functions: Vec<Arc<Function>>,
    recurrence: Option<Arc<Recurrence>>,
}

impl Parameter {
    fn declare(&'static self, is_settable: bool) -> Param {
        let (name, length) = (self.name.as_str(), self.length.unwrap_or(1));
        let mut param = match (self.of, self.length) {
            (Type::Complex, _) => field::numbers(length, length).param(name, ""),
            (_, Some(_)) => field::reals(length, length).param(name, ""),
            (Type::Flag, None) => field::flag().param(name, ""),
            (_, None) => field::real().param(name, ""),
        };
        param.settable = is_settable;
        param
    }
}

impl Traced {
    /// Its kind of block, which stays in memory for good.
    pub fn spec(self) -> &'static Spec {
        let traced: &'static Self = Box::leak(Box::new(self));
        let own = traced.parameters.iter().map(|it| it.declare(true));
        let states = traced.states.iter().map(|it| it.declare(false));
        let ports =
            [field::text().or("").param("type", super::TYPE), field::vlen().param("vlen", "")];
        let engines = if traced.states.is_empty() { Engines::Both } else { Engines::Loop };
        let known = Mutex::new(HashMap::new());
        let recipe = move |_: &Spec, values: &[Value]| {
            traced
                .recipe(values, &known)
                .map_err(|it| Error::invalid(format!("{}: {it}", traced.name)))
        };
        let params = ports.into_iter().chain(own).chain(states).collect();
        Box::leak(Box::new(Spec::with_params(&traced.name, params, engines, recipe)))
    }

    fn code(&self, types: &str) -> Result<Code, String> {
        let lowered = super::lowered(&self.expression, types, &self.inputs)?;
        if self.states.is_empty() {
            return Ok(Code { functions: samples::functions(&lowered), lowered, recurrence: None });
        }
        step::check(
            &samples::shape(&lowered, 1),
            lowered.states.iter().map(|of| of.parts()).sum(),
        )?;
        let recurrence = Recurrence::new(&lowered);
        if let Err(problem) = recurrence.compile() {
            log::warn!("{} is interpreted, which is slow: {problem}", self.name);
        }
        Ok(Code { lowered, functions: Vec::new(), recurrence: Some(Arc::new(recurrence)) })
    }

    fn recipe(
        &'static self,
        values: &[Value],
        known: &Mutex<HashMap<String, Arc<Code>>>,
    ) -> Result<Arc<dyn Recipe>, String> {
        let [Value::Text(types), Value::Number(vlen), own @ ..] = values else {
            return Err("its parameters are out of order".into());
        };
        let earlier = known.lock().get(types).cloned();
        let code = earlier.map_or_else(|| self.code(types).map(Arc::new), Ok)?;
        let code = known.lock().entry(types.clone()).or_insert(code).clone();
        let numbers =
            Vec::from_iter(own.iter().flat_map(|it| Datum::from(it.clone()).numbers()).flatten());
        let (constants, shape) =
            (code.lowered.constants(&numbers)?, samples::shape(&code.lowered, vlen.re as usize));
        match (&code.recurrence, self.window) {
            (Some(recurrence), _) => {
                let states = self.first_states(&code.lowered.states, &numbers);
                let (recurrence, constants) =
                    (recurrence.clone(), recurrence.constants(&constants));
                feedback::recipe(Steps { shape, recurrence, constants, states })
                    .map_err(|it| it.to_string())
            }
            (None, Some(window)) => {
                Ok(Arc::new(Windows::new(shape, window, &code.functions, &constants)))
            }
            (None, None) => Ok(Arc::new(Samples::new(shape, &code.functions, &constants)?)),
        }
    }

    /// A state that is one real number can be read by its name.
    fn first_states(&'static self, types: &[Type], numbers: &[Complex64]) -> Vec<State> {
        let names = self.states.iter().flat_map(|state| {
            std::iter::repeat_n(
                state.length.is_none().then_some(&*state.name),
                state.length.unwrap_or(1),
            )
        });
        let each = names.zip(types).zip(&numbers[numbers.len() - types.len()..]);
        let parts = each.flat_map(|((name, of), first)| match (of, name) {
            (Type::Complex, _) => vec![State::of(first.re), State::of(first.im)],
            (_, Some(name)) => vec![State::named(name, first.re)],
            (_, None) => vec![State::of(first.re)],
        });
        parts.collect()
    }
}

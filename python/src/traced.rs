//! Kinds of block that Python functions declare.

use std::collections::HashMap;
use std::sync::LazyLock;

use clradio_blocks::user::{Parameter, Traced};
use clradio_expression::{Expression, Term, Type};
use clradio_runtime::Spec;
use num_complex::Complex64;
use parking_lot::Mutex;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// Each trace's key and kind. Equal traces share a kind, so a function's blocks take no more memory.
static DECLARED: LazyLock<Mutex<HashMap<String, (String, &Spec)>>> = LazyLock::new(Mutex::default);

/// Finds a kind of block by its name, or a traced function's kind by its key.
pub(crate) fn find(key: &str) -> clradio::Result<&'static Spec> {
    let declared = DECLARED.lock().values().find(|it| it.0 == key).map(|it| it.1);
    declared.map_or_else(|| clradio_blocks::spec_named(key), Ok)
}

/// A role, a function's or a type's name, indices, a literal's value, and the user's line.
type PlainTerm = (String, String, Vec<usize>, Complex64, String);
/// A name, a type, and an array's length.
type PlainParameter = (String, String, Option<usize>);

/// `Trace` of _own/record.py.
#[derive(FromPyObject)]
pub(crate) struct Trace {
    name: String,
    terms: Vec<PlainTerm>,
    outputs: Vec<usize>,
    next_states: Vec<usize>,
    inputs: Vec<Option<String>>,
    parameters: Vec<PlainParameter>,
    states: Vec<PlainParameter>,
    window: Option<[usize; 2]>,
}

fn type_named(name: &str) -> PyResult<Type> {
    Type::named(name).ok_or_else(|| PyValueError::new_err(format!("there is no type {name}")))
}

fn parameters(all: Vec<PlainParameter>) -> PyResult<Vec<Parameter>> {
    all.into_iter()
        .map(|(name, of, length)| Ok(Parameter { name, of: type_named(&of)?, length }))
        .collect()
}

/// Makes the kind of block for a trace, and returns its key.
pub(crate) fn declare(trace: Trace) -> PyResult<String> {
    let term = |(role, name, indices, value, line): PlainTerm| {
        let term = match (&*role, &indices[..]) {
            ("input", &[port, offset]) => Term::Input(port, offset),
            ("state", &[index]) => Term::State(index),
            ("parameter", &[index]) => Term::Parameter(index, type_named(&name)?),
            ("literal", _) => Term::Literal(value, type_named(&name)?),
            _ => Term::Call(name, indices),
        };
        Ok((term, line.into()))
    };
    let states = parameters(trace.states)?;
    let types = states.iter().flat_map(|it| std::iter::repeat_n(it.of, it.length.unwrap_or(1)));
    let expression = Expression {
        terms: trace.terms.into_iter().map(term).collect::<PyResult<_>>()?,
        outputs: trace.outputs,
        states: types.zip(trace.next_states).collect(),
    };
    // The front ends treat some of our own blocks specially, by their names.
    let prefix = if clradio_blocks::spec_named(&trace.name).is_ok() { "own_" } else { "" };
    let inputs = trace.inputs.iter().map(|of| of.as_deref().map(type_named).transpose());
    let traced = Traced {
        name: format!("{prefix}{}", trace.name),
        expression,
        inputs: inputs.collect::<PyResult<_>>()?,
        parameters: parameters(trace.parameters)?,
        states,
        window: trace.window,
    };
    let mut declared = DECLARED.lock();
    let key = format!("{}#{}", traced.name, declared.len());
    Ok(declared.entry(format!("{traced:?}")).or_insert_with(|| (key, traced.spec())).0.clone())
}

//! A function of samples that is given as text.

use std::sync::Arc;

use clradio_expression::{Recurrence, Term, Type, parse};
use clradio_runtime::fusion::MOST_CONSTANTS;
use clradio_runtime::spec::{Declaration, Effect, Recipe, Spec, example, params, refuse};
use clradio_runtime::stream::{Action, Shape};
use num_complex::Complex64;

use super::samples::{self, Samples};
use super::{MOST_PORTS, TYPE};
use crate::{Device, Result};

params! {
    struct Params {
        /// In Python's syntax, with commas between several outputs.
        expression: String = text(),
        /// The values of `p0`, `p1` and so on. In a flowgraph file, a table also gives their names.
        parameters: Vec<f64> = reals(0, MOST_CONSTANTS).or_none().settable(),
        /// Other names for those values, with commas between them.
        names: String = text().or(""),
        /// The number of inputs, which are `x0`, `x1` and so on. The first is also `x`.
        inputs: usize = count(1, MOST_PORTS).or(1),
        kind: String = text().doc(TYPE).or("").named("type"),
        vlen: usize = vlen(),
    }
}

pub(crate) fn spec() -> Spec {
    Declaration::<Params> {
        name: "formula",
        doc: "An expression of one sample of each input, such as `x / max(abs(x) / p0, 1)`, with \
              NumPy's operators and usual functions. It has at most 4096 characters, and is nested \
              at most 64 deep.",
        stock: Vec::new(),
        recipe,
        example: |rng| {
            let all = ["x / max(abs(x1) / p0, 1)", "exp(j * p0 * abs(x)) * x1, abs(x + x1) ** 2"];
            vec![
                ("expression", example::pick(rng, &all).into()),
                ("parameters", [0.1 + rng.f64()].into()),
                ("inputs", 2.into()),
                ("type", example::sample_type(rng).into()),
                example::vlen(rng),
            ]
        },
    }
    .effect(Effect::Measures)
}

struct Parsed {
    samples: Samples,
    /// The same expression with its constants, for the definition in float64.
    exact: (Recurrence, Vec<f64>),
}

fn recipe(params: &Params) -> Result<Arc<dyn Recipe>> {
    let values = Vec::from_iter(params.parameters.iter().map(Complex64::from));
    let own = Vec::from_iter(params.names.split([',', ';', ' ']).filter(|name| !name.is_empty()));
    if !own.is_empty() && own.len() != values.len() {
        return Err(refuse!(
            params.names,
            "must be {}, as parameters has, not {}",
            values.len(),
            own.len()
        ));
    }
    let inputs = (0..params.inputs).map(|port| (format!("x{port}"), Term::Input(port, 0)));
    let mut names = Vec::from_iter([("x".into(), Term::Input(0, 0))].into_iter().chain(inputs));
    for index in 0..values.len() {
        let name = own.get(index).map_or(format!("p{index}"), |name| name.to_string());
        if names.iter().any(|(known, _)| *known == name) {
            return Err(refuse!(
                params.names,
                "must differ from each other and from the inputs, but have {name}"
            ));
        }
        names.push((name, Term::Parameter(index, Type::Real)));
    }
    let made = parse(&params.expression, &names).and_then(|expression| {
        let lowered = super::lowered(&expression, &params.kind, &vec![None; params.inputs])?;
        let (constants, exact) = (lowered.constants(&values)?, Recurrence::new(&lowered));
        // That is what a decimal comma gives.
        if let Some(output) = (1..expression.outputs.len()).find(|it| lowered.is_constant(*it)) {
            return Err(format!(
                "output {output} depends on no input. A fraction has a point, as in 0.5"
            ));
        }
        let shape = samples::shape(&lowered, params.vlen);
        let samples = Samples::new(shape, &samples::functions(&lowered), &constants)?;
        let constants = exact.constants(&constants);
        Ok(Parsed { samples, exact: (exact, constants) })
    });
    Ok(Arc::new(made.map_err(|problem| refuse!(params.expression, "cannot be used: {problem}"))?))
}

impl Recipe for Parsed {
    fn shape(&self) -> Shape {
        self.samples.shape()
    }

    fn action(&self, device: &Device) -> Result<Action> {
        self.samples.action(device)
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        self.exact.0.exact(&self.exact.1, Vec::new(), inputs)
    }
}

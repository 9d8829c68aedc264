//! Mixing streams through a matrix.

use std::sync::Arc;

use super::arithmetic::{ADD, MULTIPLY};
use super::elementwise::Elementwise;
use crate::Result;
use crate::fusion::Formula;
use crate::spec::{Letter, MAX_PORTS, Param, Params, Recipe, Spec, example};

pub(crate) fn spec() -> Spec {
    let stock = |letter: Letter| {
        let signature =
            format!("A: list[list[{}]], tag_propagation_policy: int = 1", letter.number);
        letter.stock("multiply_matrix_", signature).rename("A", "matrix")
    };
    Spec {
        name: "multiply_matrix",
        doc: "yᵢ = Σ A[i][k] · xₖ, with an output for each row of A and an input for each column.",
        params: vec![
            Param::numbers("matrix", 1, 1 << 20, "A, row by row.").settable(),
            Param::count("inputs", 1, MAX_PORTS, "The columns of A."),
            Param::sample_type(),
            Param::vlen(),
        ],
        stock: Letter::BOTH.map(stock).into(),
        recipe,
        example: |rng| {
            let (kind, rows, columns) =
                (example::sample_type(rng), rng.usize(1..4), rng.usize(1..5));
            vec![
                ("matrix", example::noise(rng, kind, rows * columns).into()),
                ("inputs", columns.into()),
                ("type", kind.into()),
                example::vlen(rng),
            ]
        },
    }
}

fn recipe(params: &Params) -> Result<Arc<dyn Recipe>> {
    let (kind, inputs) = (params.sample_type(), params.count("inputs"));
    let matrix = params.list_of_type("matrix", "type")?;
    if !matrix.len().is_multiple_of(inputs) || matrix.len() / inputs > MAX_PORTS {
        let problem =
            format!("must have up to {MAX_PORTS} rows of {inputs}, not {} values", matrix.len());
        return Err(params.refuse("matrix", &problem));
    }
    let mut block = Elementwise::new(vec![params.item(); inputs]);
    for row in matrix.chunks(inputs).map(<[_]>::to_vec) {
        let term = |port: usize| {
            Formula::Input(port, kind).zip(MULTIPLY.on(kind), Formula::constant(&[row[port]], kind))
        };
        let formula = term(0).fold(ADD.on(kind), (1..inputs).map(term));
        block =
            block.output(kind, formula, move |x, _| x.iter().zip(&row).map(|(x, a)| x * a).sum());
    }
    block.done()
}

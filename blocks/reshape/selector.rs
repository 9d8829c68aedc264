//! Passes one of several streams to one of several outputs. No sample is moved.

use std::sync::Arc;

use clradio_runtime::feedback;
use clradio_runtime::spec::{
    Declaration, Effect, GrcPorts, MAX_PORTS, Recipe, RunningBlock, Settings, Spec, Stock, arg,
    example, params, refuse,
};
use clradio_runtime::stream::{Action, Selection, Shape};
use num_complex::Complex64;

use crate::{Datum, Device, Item, Result, SampleType};

params! {
    struct Params {
        /// The number of inputs.
        inputs: usize = count(1, MAX_PORTS).or(1),
        /// The number of outputs.
        outputs: usize = count(1, MAX_PORTS).or(1),
        /// The input whose items and tags pass.
        input_index: usize = count(0, MAX_PORTS - 1).or(0).settable(),
        /// The output that gets them.
        output_index: usize = count(0, MAX_PORTS - 1).or(0).settable(),
        /// Whether any items pass.
        enabled: bool = flag().or(true).settable(),
        kind: SampleType = any_type(),
        vlen: usize = vlen(),
        like_gnuradio: bool = feedback::like_gnuradio(
            "Whether it goes on while an unselected input has no items, as in GNU Radio. Where \
             such an input starts once it is selected then depends on timing.",
        ),
    }
}

pub(crate) fn spec() -> Spec {
    Declaration::<Params> {
        name: "selector",
        doc: "Passes one input to one output. Each other input loses as many items, and the other \
              outputs get none.",
        stock: vec![stock()],
        recipe,
        example: |rng| {
            let (inputs, outputs) = (rng.usize(1..4), rng.usize(1..4));
            vec![
                ("inputs", inputs.into()),
                ("outputs", outputs.into()),
                ("input_index", rng.usize(..inputs).into()),
                ("output_index", rng.usize(..outputs).into()),
                ("enabled", (rng.usize(..4) > 0).into()),
                ("type", example::pick(rng, SampleType::NAMES).into()),
                example::vlen(rng),
            ]
        },
    }
    .effect(Effect::Keeps)
}

fn stock() -> Stock {
    let streams = |number| [GrcPorts::of("vlen").times(number)];
    let arguments = [
        arg::itemsize("vlen"),
        arg::int("input_index").starts("0"),
        arg::int("output_index").starts("0"),
        arg::flag("enabled").or(true).ours(),
    ];
    Stock::new("selector", arguments)
        .fix("type", "byte")
        .fix("like_gnuradio", true)
        .adjusted(with_enough_ports)
        .accessors(&["enabled", "input_index", "output_index"])
        .keyword("set_enabled", "enable")
        .inputs(1, MAX_PORTS)
        .outputs(1, MAX_PORTS)
        .grc_ports(streams("num_inputs"), streams("num_outputs"))
        .listens("en", |stock, block, flag| call(stock, block, "set_enabled", flag))
        .listens("iindex", |stock, block, index| call(stock, block, "set_input_index", index))
        .listens("oindex", |stock, block, index| call(stock, block, "set_output_index", index))
}

/// Until the block is connected, it has just the ports that its indices need.
fn with_enough_ports(_: &str, settings: &mut Settings) -> Result<()> {
    for (ports, wanted) in [("inputs", "input_index"), ("outputs", "output_index")] {
        let value = settings.iter().find(|(param, _)| *param == wanted);
        let index = value.and_then(|(_, value)| Datum::from(value.clone()).integer());
        let index = index.unwrap_or(0).clamp(0, MAX_PORTS as i128 - 1) as usize;
        settings.push((ports, (index + 1).into()));
    }
    Ok(())
}

/// Calls a setter with a message's value, which may be the second half of a pair.
fn call(stock: &Stock, block: &dyn RunningBlock, setter: &str, message: &Datum) -> Result<()> {
    let value = if let Datum::Pair(pair) = message { &pair[1] } else { message };
    stock.call(block, setter, std::slice::from_ref(value)).map(drop)
}

fn recipe(params: &Params) -> Result<Arc<dyn Recipe>> {
    let Params { inputs, outputs, input_index: input, output_index: output, .. } = *params;
    if input >= inputs {
        return Err(refuse!(params.input_index, "must be below the {inputs} inputs, not {input}"));
    }
    if output >= outputs {
        return Err(refuse!(
            params.output_index,
            "must be below the {outputs} outputs, not {output}"
        ));
    }
    let (output, waits_for_all) = (params.enabled.then_some(output), !params.like_gnuradio);
    let item = Item::new(params.kind, params.vlen);
    Ok(Arc::new(Selector {
        item,
        inputs,
        outputs,
        selection: Selection { input, output, waits_for_all },
    }))
}

struct Selector {
    item: Item,
    inputs: usize,
    outputs: usize,
    selection: Selection,
}

impl Recipe for Selector {
    fn shape(&self) -> Shape {
        Shape::of(vec![self.item; self.inputs], vec![self.item; self.outputs])
            .selecting(self.selection)
    }

    fn action(&self, _: &Device) -> Result<Action> {
        Ok(Action::Select(self.selection))
    }

    fn reference(&self, inputs: &[Vec<Complex64>]) -> Vec<Vec<Complex64>> {
        let Selection { input, output, .. } = self.selection;
        let samples = |port| if Some(port) == output { inputs[input].clone() } else { Vec::new() };
        (0..self.outputs).map(samples).collect()
    }
}

//! Writes the loops around a step, and its loads and stores.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32, F32X4, F64, F64X2, I32, I64};
use cranelift_codegen::ir::{AbiParam, Function, InstBuilder, MemFlagsData, Value};
use cranelift_codegen::isa::TargetFrontendConfig;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};

use super::operations::Writer;
use crate::Operation::{IsFinite, Select};
use crate::graph::{self, Node};
use crate::{Kind, Recurrence, Type};

/// The bytes for a port or a state in a row.
const CELL: i32 = 16;

/// Makes `function` a [`Routine`](super::Routine).
pub(super) fn write(
    step: &Recurrence,
    is_alone: bool,
    target: TargetFrontendConfig,
    function: &mut Function,
) {
    function.signature.params = vec![AbiParam::new(I64); 5];
    let mut context = FunctionBuilderContext::new();
    let mut w = Writer::new(FunctionBuilder::new(function, &mut context), target.default_call_conv);
    let [start, each_item, each_pair, next_item, end] = [(); 5].map(|()| w.code.create_block());
    w.code.append_block_params_for_function_params(start);
    w.code.switch_to_block(start);
    let [first_row, rows_end, constants, samples, vlen] =
        std::array::from_fn(|n| w.code.block_params(start)[n]);
    let (memory, ports) =
        (MemFlagsData::new().with_notrap(), (step.inputs.len() + step.outputs.len()) as i32);
    let cell = |state: usize| (ports + state as i32) * CELL;
    let (sample, row) = (w.code.declare_var(I64), w.code.declare_var(I64));
    let states = Vec::from_iter((0..step.states).map(|_| w.code.declare_var(F64X2)));
    let load_states = |w: &mut Writer<'_>, row: Value| {
        for (n, state) in states.iter().enumerate() {
            let value = w.code.ins().load(F64X2, memory, row, cell(n));
            w.code.def_var(*state, value);
        }
    };
    let store_states = |w: &mut Writer<'_>, row: Value| {
        for (n, state) in states.iter().enumerate() {
            let value = w.code.use_var(*state);
            w.code.ins().store(memory, value, row, cell(n));
        }
    };

    let zero = w.code.ins().iconst(I64, 0);
    w.code.def_var(sample, zero);
    if is_alone {
        load_states(&mut w, first_row);
    }
    w.code.ins().jump(each_item, &[]);

    w.code.switch_to_block(each_item);
    w.code.def_var(row, first_row);
    w.code.ins().jump(each_pair, &[]);

    w.code.switch_to_block(each_pair);
    let at = Position { row: w.code.use_var(row), sample: w.code.use_var(sample) };
    if !is_alone {
        load_states(&mut w, at.row);
    }
    let mut values = Vec::<Value>::new();
    for Node { value, kind, .. } in &step.program.nodes {
        let result = match *value {
            graph::Value::Input { port, part, .. } => {
                at.load(&mut w, port, step.inputs[port], part)
            }
            graph::Value::State(index) => w.code.use_var(states[index]),
            graph::Value::Literal(bits) => w.constant(f64::from_bits(bits)),
            graph::Value::Parameter(index) => {
                let value = w.code.ins().load(F64, memory, constants, 8 * index as i32);
                w.code.ins().splat(F64X2, value)
            }
            graph::Value::Apply(Select, [flag, next, earlier])
                if matches!(step.program.nodes[flag].value, graph::Value::Apply(IsFinite, _)) =>
            {
                values.push(w.usually(values[flag], values[next], |_| values[earlier]));
                continue;
            }
            graph::Value::Apply(operation, ids) => {
                let is_literal = matches!(step.program.nodes[ids[1]].value, graph::Value::Literal(it) if !f64::from_bits(it).is_nan());
                values.push(w.apply(operation, ids.map(|id| values[id]), is_literal));
                continue;
            }
        };
        values.push(if *kind == Kind::Flag { w.flag(result) } else { result });
    }
    let mut results = step.program.results.iter().map(|id| values[*id]);
    for (port, of) in (step.inputs.len()..).zip(&step.outputs) {
        for (part, value) in results.by_ref().take(of.parts()).enumerate() {
            at.store(&mut w, port, *of, part, value);
        }
    }
    states.iter().zip(results).for_each(|(state, value)| w.code.def_var(*state, value));
    if is_alone {
        w.code.ins().jump(next_item, &[]);
    } else {
        store_states(&mut w, at.row);
        let next = w.code.ins().iadd_imm_s(at.row, i64::from(cell(step.states)));
        w.code.def_var(row, next);
        let has_more = w.code.ins().icmp(IntCC::UnsignedLessThan, next, rows_end);
        w.code.ins().brif(has_more, each_pair, &[], next_item, &[]);
    }

    w.code.switch_to_block(next_item);
    let next = w.code.ins().iadd(at.sample, vlen);
    w.code.def_var(sample, next);
    let has_more = w.code.ins().icmp(IntCC::UnsignedLessThan, next, samples);
    w.code.ins().brif(has_more, each_item, &[], end, &[]);

    w.code.switch_to_block(end);
    if is_alone {
        store_states(&mut w, first_row);
    }
    w.code.ins().return_(&[]);
    w.code.seal_all_blocks();
    w.code.finalize(target);
}

/// A pair's row, and the index of its present sample.
struct Position {
    row: Value,
    sample: Value,
}

impl Position {
    fn address(&self, w: &mut Writer<'_>, port: usize, of: Type, lane: u8) -> Value {
        let cell = port as i32 * CELL + 8 * i32::from(lane);
        let start = w.code.ins().load(I64, MemFlagsData::new().with_notrap(), self.row, cell);
        let offset = w.code.ins().imul_imm_s(self.sample, of.bytes() as i64);
        w.code.ins().iadd(start, offset)
    }

    fn load(&self, w: &mut Writer<'_>, port: usize, of: Type, part: usize) -> Value {
        let [first, second] = [0, 1].map(|lane| {
            let address = self.address(w, port, of, lane);
            w.code.ins().load(F32, MemFlagsData::new().with_notrap(), address, 4 * part as i32)
        });
        let floats = w.code.ins().scalar_to_vector(F32X4, first);
        let floats = w.code.ins().insertlane(floats, second, 1);
        w.code.ins().fvpromote_low(floats)
    }

    fn store(&self, w: &mut Writer<'_>, port: usize, of: Type, part: usize, value: Value) {
        let (memory, floats) = (MemFlagsData::new().with_notrap(), w.code.ins().fvdemote(value));
        for lane in [0, 1] {
            let (address, float) =
                (self.address(w, port, of, lane), w.code.ins().extractlane(floats, lane));
            if of == Type::U8 {
                let byte = w.code.ins().fcvt_to_sint_sat(I32, float);
                w.code.ins().istore8(memory, byte, address, 0);
            } else {
                w.code.ins().store(memory, float, address, 4 * part as i32);
            }
        }
    }
}

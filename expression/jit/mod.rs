//! Compiles a step to machine code with Cranelift, and runs it.
//!
//! Each step waits for the one before, so no tile can spread the cost of interpreting it. The code
//! computes two channels at once, in vectors of two float64. A lone channel fills both lanes.

mod operations;
mod routine;

use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};

use crate::{Recurrence, Result, Streams};

/// Gets the pairs' rows, the end of those rows, the constants, and `vlen` times the steps and
/// `vlen`. A row has 16 bytes for each port, with two addresses, and then for each state.
type Routine = unsafe extern "C" fn(*mut [u64; 2], *mut [u64; 2], *const f64, usize, usize);

/// Its code stays in memory until the process ends.
pub(crate) struct Compiled {
    /// Keeps the states of one pair in registers.
    alone: Routine,
    /// Steps all pairs in turn, which the processor overlaps.
    together: Routine,
}

impl Compiled {
    pub fn new(step: &Recurrence) -> Result<Self> {
        // Cranelift panics where the system refuses executable memory.
        let compiled = std::panic::catch_unwind(|| Self::compile(step));
        compiled.map_err(|_| "Cranelift failed")?.map_err(|error| error.to_string())
    }

    fn compile(step: &Recurrence) -> std::result::Result<Self, Box<dyn std::error::Error>> {
        let flags = [("opt_level", "speed")];
        let mut module = JITModule::new(JITBuilder::with_flags(&flags, default_libcall_names())?);
        let mut define = |is_alone| {
            let mut context = module.make_context();
            routine::write(step, is_alone, module.target_config(), &mut context.func);
            let id = module.declare_anonymous_function(&context.func.signature)?;
            module.define_function(id, &mut context)?;
            Ok::<_, Box<dyn std::error::Error>>(id)
        };
        let ids = [define(true)?, define(false)?];
        module.finalize_definitions()?;
        // SAFETY: `routine::write` gave the functions this signature. Dropping a module frees no code.
        let [alone, together] = ids.map(|id| unsafe {
            std::mem::transmute::<*const u8, Routine>(module.get_finalized_function(id))
        });
        Ok(Self { alone, together })
    }

    pub fn run(
        &self,
        step: &Recurrence,
        constants: &[f64],
        vlen: usize,
        blocks: &mut [Streams<'_>],
    ) {
        let sizes = Vec::from_iter(step.inputs.iter().chain(&step.outputs).map(|of| of.bytes()));
        assert_eq!(constants.len(), step.program.constants.len());
        let mut done = 0;
        // All blocks go on together until the shortest has ended.
        while let Some(end) = blocks.iter().map(|it| it.steps).filter(|it| *it > done).min() {
            let mut channels = Vec::new();
            for Streams { inputs, outputs, states, .. } in
                blocks.iter_mut().filter(|it| it.steps > done)
            {
                let inputs = inputs.iter().map(|x| (x.as_ptr().expose_provenance(), x.len()));
                let outputs =
                    outputs.iter_mut().map(|y| (y.as_mut_ptr().expose_provenance(), y.len()));
                let ports = Vec::from_iter(inputs.chain(outputs));
                assert!(ports.len() == sizes.len() && states.len() == vlen * step.states);
                assert!(ports.iter().zip(&sizes).all(|(port, size)| port.1 / size / vlen >= end));
                let ports = std::rc::Rc::<[_]>::from(ports);
                let each = states.chunks_mut(step.states).zip(done * vlen..);
                channels.extend(each.map(|(states, first)| (ports.clone(), first, states)));
            }
            let (width, mut rows) = (sizes.len() + step.states, Vec::new());
            for pair in channels.chunks(2) {
                let pair = [&pair[0], &pair[pair.len() - 1]];
                let address =
                    |(port, size): (usize, _)| pair.map(|it| (it.0[port].0 + it.1 * size) as u64);
                rows.extend(sizes.iter().enumerate().map(address));
                rows.extend((0..step.states).map(|n| pair.map(|it| it.2[n].to_bits())));
            }
            let routine = if channels.len() > 2 { self.together } else { self.alone };
            let all = rows.as_mut_ptr_range();
            // SAFETY: the rows have the routine's layout. It makes at least one step on at least one
            // row, and the assertions show that every port has room for all the steps.
            unsafe { routine(all.start, all.end, constants.as_ptr(), (end - done) * vlen, vlen) };
            for (channel, (_, _, states)) in channels.iter_mut().enumerate() {
                let own = &rows[channel / 2 * width + sizes.len()..];
                states
                    .iter_mut()
                    .zip(own)
                    .for_each(|(state, it)| *state = f64::from_bits(it[channel % 2]));
            }
            done = end;
        }
    }
}

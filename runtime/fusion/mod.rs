//! Fusion of element-wise blocks.
//!
//! An element-wise block computes nothing. It passes on a [`Deferred`] piece, which the next such
//! block extends. The first reader that needs the samples in memory evaluates the whole chain in
//! one pass. This needs no view of the graph, so it works under any scheduler. A chain can also
//! begin with an FFT, a [`Framer`].

mod deferred;
mod folds;
mod formula;
mod framer;
mod native;
mod opencl;
mod piece;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use clradio_device::native::threads;
use clradio_device::{Chunk, Device, Engine, Kernel, Target};
pub use deferred::Deferred;
use deferred::Term;
pub use folds::Folds;
pub use formula::{Formula, Op};
pub use framer::{Framer, Framing};
use num_complex::Complex32;
pub use opencl::FusedFormula;
pub use piece::Piece;

use crate::{Result, SampleType};

/// The most terms in an operand. It keeps a kernel's arguments within the 1024 bytes that every
/// device takes.
const LONGEST_OPERAND: usize = 32;
/// The most constants of a user's function that fuses. They take the room of a second operand.
pub const MOST_CONSTANTS: usize = 2 * LONGEST_OPERAND;

/// Builds and evaluates deferred pieces for one block.
pub struct Fuser {
    /// The device on which pieces are evaluated.
    pub device: Device,
    kernels: HashMap<String, Kernel>,
    /// The vector constants in use, on the device.
    tables: Vec<(Arc<[Complex32]>, Chunk)>,
}

impl Fuser {
    /// A fuser with no kernels built yet.
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), kernels: HashMap::new(), tables: Vec::new() }
    }

    /// Applies a formula to inputs of equal length. `position` is the first element's stream
    /// position.
    fn bind(&mut self, formula: &Formula, inputs: &[Deferred], position: u64) -> Result<Deferred> {
        let elements = inputs[0].elements;
        Ok(match formula {
            Formula::Input(port, _) => inputs[*port].clone(),
            Formula::Constant(values, kind) => {
                let term = match **values {
                    [value] => Term::Scalar(value),
                    _ => Term::Table(
                        self.table(values, *kind)?,
                        (position % values.len() as u64) as usize,
                    ),
                };
                Deferred::leaf(term, *kind, elements)
            }
            Formula::Apply(op, operands) => {
                let mut result = self.bind(&operands[0], inputs, position)?;
                if operands.len() == 1 {
                    result = Deferred::apply(op, vec![self.shortened(result)?], elements);
                }
                for operand in &operands[1..] {
                    let operand = self.bind(operand, inputs, position)?;
                    result = Deferred::apply(
                        op,
                        vec![self.shortened(result)?, self.shortened(operand)?],
                        elements,
                    );
                }
                result
            }
            Formula::Call(call, _, output) => {
                let most = LONGEST_OPERAND / inputs.len();
                let operands = inputs.iter().map(|input| self.within(most, input.clone()));
                Deferred::call(call, operands.collect::<Result<_>>()?, *output)
            }
        })
    }

    /// Computes an operand now if it is too long to extend.
    fn shortened(&mut self, operand: Deferred) -> Result<Deferred> {
        self.within(LONGEST_OPERAND, operand)
    }

    fn within(&mut self, terms: usize, operand: Deferred) -> Result<Deferred> {
        if operand.size() <= terms {
            return Ok(operand);
        }
        let kind = operand.output;
        Ok(Deferred::load(self.store(Piece::Deferred(operand))?, kind))
    }

    /// Applies a formula to inputs of equal length, but leaves the computation to a later reader.
    /// `position` is the first element's stream position, which aligns vector constants.
    pub fn defer(
        &mut self,
        formula: &Formula,
        inputs: &[Deferred],
        position: u64,
    ) -> Result<Piece> {
        let deferred = self.bind(formula, inputs, position)?;
        Ok(deferred.as_chunk().cloned().map_or(Piece::Deferred(deferred), Piece::Stored))
    }

    /// Evaluates a formula of stored inputs at once, for a processor whose work is element-wise.
    pub fn compute(
        &mut self,
        formula: &Formula,
        inputs: &[(Chunk, SampleType)],
        target: &mut Target<'_>,
    ) -> Result<()> {
        let inputs: Vec<_> =
            inputs.iter().map(|(chunk, kind)| Deferred::load(chunk.clone(), *kind)).collect();
        let deferred = self.bind(formula, &inputs, 0)?;
        self.evaluate(&deferred, target)
    }

    /// Builds the kernel with which [`compute`](Self::compute) will evaluate a formula.
    pub fn prepare(&mut self, formula: &Formula, inputs: &[SampleType]) -> Result<()> {
        let (empty, mut nothing) = (self.device.zeros(0)?, self.device.lease(0)?);
        let inputs: Vec<_> = inputs.iter().map(|kind| (empty.clone(), *kind)).collect();
        self.compute(formula, &inputs, &mut nothing.whole())
    }

    fn table(&mut self, values: &Arc<[Complex32]>, kind: SampleType) -> Result<Chunk> {
        if let Some((_, table)) = self.tables.iter().find(|(known, _)| Arc::ptr_eq(known, values)) {
            return Ok(table.clone());
        }
        let floats: Vec<f32> = values
            .iter()
            .flat_map(|value| [value.re, value.im].into_iter().take(kind.floats()))
            .collect();
        let table = self.device.table(&floats)?;
        self.tables.retain(|(known, _)| Arc::strong_count(known) > 1);
        self.tables.push((values.clone(), table.clone()));
        Ok(table)
    }

    /// Prepares an output for its readers. With several readers, deferred pieces are computed here,
    /// once.
    pub fn share(&mut self, pieces: Vec<Piece>, readers: usize) -> Result<Vec<Piece>> {
        if readers < 2 || pieces.iter().all(|piece| matches!(piece, Piece::Stored(_))) {
            return Ok(pieces);
        }
        Ok(vec![Piece::Stored(self.join(pieces, 1)?)])
    }

    /// Returns the piece as a chunk in memory, computing it if it is deferred.
    pub fn store(&mut self, piece: Piece) -> Result<Chunk> {
        self.join(vec![piece], 1)
    }

    /// Concatenates the pieces into one chunk that starts at a multiple of `alignment`.
    pub fn join(&mut self, pieces: Vec<Piece>, alignment: usize) -> Result<Chunk> {
        if let [Piece::Stored(chunk)] = pieces.as_slice()
            && chunk.is_aligned(alignment)
        {
            return Ok(chunk.clone());
        }
        let mut buffer = self.device.lease(pieces.iter().map(Piece::bytes).sum())?;
        let (mut offset, device) = (0, self.device.clone());
        device.together(pieces.len(), |index| {
            let mut target = buffer.part(offset, pieces[index].bytes());
            offset += pieces[index].bytes();
            match &pieces[index] {
                Piece::Deferred(deferred) if target.is_aligned(deferred.output.bytes()) => {
                    self.evaluate(deferred, &mut target)
                }
                piece => device.copy(&self.store(piece.clone())?, target),
            }
        })?;
        Ok(buffer.freeze())
    }

    /// Copies the piece to another device, by way of the host.
    pub fn copy_to(&mut self, piece: Piece, device: &Device) -> Result<Chunk> {
        let chunk = self.store(piece)?;
        device.upload(self.device.download(chunk)?.wait()?)
    }

    /// Writes a piece to a reader's memory, unless it is already there. Waits for an OpenCL device.
    pub fn deliver(&mut self, piece: Piece, memory: &mut [u8]) -> Result<()> {
        match piece {
            _ if piece.bytes() == 0 => {}
            _ if !self.device.is_native() => {
                let chunk = self.store(piece)?;
                threads::copy(self.device.download(chunk)?.wait()?, memory)
            }
            Piece::Stored(chunk) if chunk.is_in_output_memory() => {}
            Piece::Deferred(deferred) if memory.as_ptr().cast::<f32>().is_aligned() => {
                native::evaluate(&deferred, memory)?
            }
            piece => threads::copy(self.store(piece)?.host()?, memory),
        }
        Ok(())
    }

    /// Removes the first `bytes` of some pieces. An element that the cut would split is computed first.
    pub fn split_to(
        &mut self,
        pieces: &mut VecDeque<Piece>,
        mut bytes: usize,
    ) -> Result<Vec<Piece>> {
        let mut taken = Vec::new();
        while bytes > 0
            && let Some(piece) = pieces.pop_front()
        {
            if piece.bytes() <= bytes {
                bytes -= piece.bytes();
                taken.push(piece);
            } else if let Some((front, back)) = piece.split(bytes) {
                pieces.push_front(back);
                pieces.push_front(front);
            } else {
                pieces.push_front(Piece::Stored(self.store(piece)?));
            }
        }
        Ok(taken)
    }

    fn evaluate(&mut self, deferred: &Deferred, target: &mut Target<'_>) -> Result<()> {
        match self.device.engine() {
            Engine::Native => native::evaluate(deferred, target.host()?),
            Engine::OpenCl => opencl::evaluate(&self.device, &mut self.kernels, deferred, target),
        }
    }
}

//! Holds any block to what every block promises, against its float64 definition.

mod levels;
mod setter;
mod siblings;

use clradio_runtime::spec::example;
use fastrand::Rng;
pub use levels::check_levels;
use num_complex::Complex64;
pub use siblings::{check_lanes, check_siblings};

use self::setter::Change;
use crate::math::custom;
use crate::{Block, Device, Graph, Item, SampleType, Spec, Value};

/// The relative RMS error that a block may have.
pub const TOLERANCE: f64 = 1e-5;

/// A broken promise, or an error on the way.
pub type Verdict<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Checks a block with random parameters, data and cuts, and returns its error, unless it is
/// one that the native engine cannot run.
pub fn check(spec: &Spec, device: &Device, seed: u64) -> Verdict<Option<f64>> {
    let block = example(spec, seed)?;
    refuses_nonsense(spec, &block)?;
    if spec.engines() == clradio_runtime::spec::Engines::OpenCl && device.is_native() {
        return Ok(None);
    }
    check_block(&block, device, !seed).map(Some)
}

/// A block with random parameters.
pub fn example(spec: &Spec, seed: u64) -> crate::Result<Block> {
    let settings = (spec.example)(&mut Rng::with_seed(seed)).into_iter();
    settings
        .fold(crate::builder(spec.name), |builder, (name, value)| builder.set(name, value))
        .build()
}

/// Checks the accuracy of a few outputs, for a driver that is too slow for more.
pub fn check_briefly(block: &Block, device: &Device) -> Verdict<f64> {
    let samples = 1500 / block.inputs().first().map_or(1, |item| item.vlen);
    let items =
        samples.min(block.shape.items_within(1 << 16)).max(block.shape.rate.inputs_for(2) as usize);
    Trial::new(block, device, Rng::with_seed(0), items)?.accuracy(&[false])
}

/// Checks one block with random data and cuts, and returns its error.
pub fn check_block(block: &Block, device: &Device, seed: u64) -> Verdict<f64> {
    let mut rng = Rng::with_seed(seed);
    let samples = 40_000 / block.inputs().first().map_or(1, |item| item.vlen);
    let items = 3 * reach(block) + rng.usize(..=samples.min(block.shape.items_within(1 << 20)));
    let mut trial = Trial::new(block, device, rng, items)?;
    let mut all = || -> Verdict<f64> {
        let error = trial.accuracy(&[false, true])?;
        trial.follows_a_setter()?;
        trial.nan_is_contained().map(|()| error)
    };
    all()
        .map_err(|problem| format!("{block:?} on {}, seed {seed}: {problem}", device.name()).into())
}

fn refuses_nonsense(spec: &Spec, block: &Block) -> Verdict<()> {
    for param in &spec.params {
        let nonsense =
            if param.allowed() == "text" { true.into() } else { Value::from("nonsense") };
        for value in [nonsense, f64::NAN.into(), f64::INFINITY.into(), 1e300.into()] {
            let message = block
                .with(vec![(param.name, value.clone())])
                .err()
                .map(|error| error.to_string())
                .unwrap_or_default();
            if ![spec.name, param.name, &param.allowed()].iter().all(|part| message.contains(part))
            {
                return Err(format!(
                    "{} with {} = {value} gave the error {message:?}",
                    spec.name, param.name
                )
                .into());
            }
        }
    }
    Ok(())
}

fn reference(block: &Block, inputs: &[Vec<Complex64>]) -> Verdict<Vec<Vec<Complex64>>> {
    let defined = Some(block.recipe.reference(inputs)).filter(|outputs| !outputs.is_empty());
    let known = defined.or_else(|| custom::example_result(block, inputs));
    Ok(known.ok_or_else(|| format!("this {} has no definition to check", block.kind()))?)
}

/// How far, in input items, a NaN may spread.
fn reach(block: &Block) -> usize {
    // Overlap-save frames are at most ten filters long, and tiles pad a few outputs' worth.
    let (history, decimation) = (block.shape.history, block.shape.rate.group() as usize);
    if block.shape.kept_history > 0 { 10 * (history + decimation) } else { decimation }
}

struct Trial<'a> {
    block: &'a Block,
    device: &'a Device,
    rng: Rng,
    items: usize,
    inputs: Vec<Vec<u8>>,
    expected: Vec<Vec<Complex64>>,
}

impl<'a> Trial<'a> {
    fn new(block: &'a Block, device: &'a Device, mut rng: Rng, items: usize) -> Verdict<Self> {
        // A logarithm is tested only by positive input.
        let positive = rng.bool();
        let mut inputs: Vec<_> =
            block.inputs().iter().map(|item| noise(&mut rng, *item, items, positive)).collect();
        if let ("correlator" | "envelope_correlator", [first, second]) =
            (block.kind(), &mut inputs[..])
        {
            add_echo(first, &mut second[rng.usize(1..=items.min(8)) * block.inputs()[0].bytes()..]);
        }
        if let Some(Item { sample_type: kind @ (SampleType::Real | SampleType::Complex), .. }) =
            block.inputs().first()
        {
            let mut samples = kind.decode(&inputs[0]);
            block.recipe.stimulate(&mut samples, &mut rng);
            let parts = samples
                .iter()
                .flat_map(|x| [x.re as f32, x.im as f32].into_iter().take(kind.floats()));
            inputs[0] = parts.flat_map(f32::to_ne_bytes).collect();
        }
        let trial = Self { block, device, rng, items, inputs, expected: Vec::new() };
        Ok(Self { expected: reference(block, &trial.exact(0))?, ..trial })
    }

    /// The inputs from an item on, as a reference takes them.
    fn exact(&self, first: usize) -> Vec<Vec<Complex64>> {
        let ports = self.inputs.iter().zip(self.block.inputs());
        let mut exact: Vec<_> = ports
            .map(|(bytes, item)| item.sample_type.decode(&bytes[first * item.bytes()..]))
            .collect();
        exact.resize(exact.len().max(1), vec![Complex64::ZERO; self.items - first]);
        exact
    }

    fn accuracy(&mut self, cuts: &[bool]) -> Verdict<f64> {
        let mut worst = 0.0_f64;
        for &cut in cuts {
            let how = if cut { "in random pieces" } else { "in one piece" };
            for (output, expected) in self.run(cut, None)?.iter().zip(&self.expected) {
                if output.len() != expected.len() {
                    return Err(format!(
                        "{how}, it gave {} samples, not {}",
                        output.len(),
                        expected.len()
                    )
                    .into());
                }
                worst = worst.max(
                    within_tolerance(output.iter().zip(expected))
                        .map_err(|error| format!("{how}, {error}"))?,
                );
            }
        }
        Ok(worst)
    }

    fn nan_is_contained(&mut self) -> Verdict<()> {
        let Some(&input) = self.block.inputs().first() else { return Ok(()) };
        let floats = matches!(input.sample_type, SampleType::Real | SampleType::Complex);
        // Where the samples decide the count, a NaN moves all later outputs.
        if !floats || self.block.shape.recursive || self.block.shape.has_variable_rate() {
            return Ok(());
        }
        let place = self.rng.usize(..self.items / 2);
        self.inputs[0][place * input.bytes()..][..4].copy_from_slice(&f32::NAN.to_ne_bytes());
        let (rate, reach) = (self.block.shape.rate, reach(self.block));
        let spoilt =
            rate.outputs(place.saturating_sub(reach) as u64)..rate.outputs((place + reach) as u64);
        for ((output, expected), item) in
            self.run(true, None)?.iter().zip(&self.expected).zip(self.block.outputs())
        {
            let pairs = output.iter().zip(expected).enumerate();
            let clean = pairs
                .filter(|(n, _)| !spoilt.contains(&((n / item.vlen) as u64)))
                .map(|(_, pair)| pair);
            within_tolerance(clean).map_err(|error| format!("away from a NaN, {error}"))?;
        }
        Ok(())
    }

    /// With `cut`, each input comes in its own pieces, down to none and to part of an item, and
    /// between pieces a parameter may be set to the value that it has, which must change nothing.
    fn run(&mut self, cut: bool, change: Option<&Change>) -> Verdict<Vec<Vec<Complex64>>> {
        let (block, rng) = (self.block, &mut self.rng);
        let mut graph = Graph::new(self.device);
        let ports =
            block.inputs().iter().map(|item| graph.input(*item)).collect::<Result<Vec<_>, _>>()?;
        let node = graph.add(block, &ports)?;
        let outputs = (0..block.outputs().len())
            .map(|index| graph.output(node.output(index)))
            .collect::<Result<Vec<_>, _>>()?;
        let control = graph.control(node)?;
        let settable: Vec<_> = block.spec().params.iter().filter(|param| param.settable).collect();

        let mut results = vec![Vec::<u8>::new(); outputs.len()];
        let first = change.map_or(0, |change| change.item);
        for (items, change) in [(0..first, change), (first..self.items, None)] {
            let mut rests: Vec<&[u8]> = self
                .inputs
                .iter()
                .zip(block.inputs())
                .map(|(bytes, item)| &bytes[items.start * item.bytes()..items.end * item.bytes()])
                .collect();
            let mut to_generate = if ports.is_empty() { items.len() } else { 0 };
            while to_generate > 0 || rests.iter().any(|rest| !rest.is_empty()) {
                if to_generate > 0 {
                    let items = if cut { example::size(rng, to_generate) } else { to_generate };
                    graph.generate(node, items)?;
                    to_generate -= items;
                }
                for ((port, rest), item) in ports.iter().zip(&mut rests).zip(block.inputs()) {
                    let bytes = match rng.usize(..6) {
                        _ if !cut => rest.len(),
                        0 => 0,
                        1 => item.bytes(),
                        2 => example::size(rng, 3 * item.bytes()),
                        _ => item.bytes() * example::size(rng, self.items.div_ceil(3)),
                    };
                    let (piece, later) = rest.split_at(bytes.min(rest.len()));
                    graph.write(*port, piece)?;
                    *rest = later;
                }
                if cut
                    && rng.usize(..8) == 0
                    && let Some(param) = rng.choice(&settable)
                {
                    control.set(param.name, control.get(param.name)?)?;
                }
                graph.read_ready(outputs[0], &mut results[0])?;
            }
            for (port, result) in outputs.iter().zip(&mut results) {
                graph.read(*port, result)?;
            }
            if let Some(Change { param, value, .. }) = change {
                control.set(param.name, value.clone())?;
            }
        }
        Ok(results
            .iter()
            .zip(block.outputs())
            .map(|(bytes, item)| item.sample_type.decode(bytes))
            .collect())
    }
}

fn within_tolerance<'a>(
    pairs: impl Iterator<Item = (&'a Complex64, &'a Complex64)>,
) -> Result<f64, String> {
    let powers = pairs.map(|(got, expected)| ((got - expected).norm_sqr(), expected.norm_sqr()));
    let (error, signal) = powers.fold((0.0, 0.0), |sum, next| (sum.0 + next.0, sum.1 + next.1));
    let relative = if error == 0.0 { 0.0 } else { (error / signal).sqrt() };
    if relative <= TOLERANCE {
        Ok(relative)
    } else {
        Err(format!("the relative RMS error is {relative:.1e}"))
    }
}

fn noise(rng: &mut Rng, item: Item, items: usize, positive: bool) -> Vec<u8> {
    let mut bytes = vec![0; items * item.bytes()];
    if !matches!(item.sample_type, SampleType::Real | SampleType::Complex) {
        rng.fill(&mut bytes);
        return bytes;
    }
    for float in bytes.chunks_exact_mut(4) {
        // Never zero, by which a block may divide.
        let value = 1.0 - rng.f32();
        float.copy_from_slice(&(if positive || rng.bool() { value } else { -value }).to_ne_bytes());
    }
    bytes
}

/// Gives a correlation one clear peak. Among those of noise alone, rounding would choose.
fn add_echo(source: &[u8], target: &mut [u8]) {
    for (y, x) in target.as_chunks_mut().0.iter_mut().zip(source.as_chunks().0) {
        *y = (f32::from_ne_bytes(*y) + f32::from_ne_bytes(*x)).to_ne_bytes();
    }
}

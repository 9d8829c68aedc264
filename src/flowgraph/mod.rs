//! Flowgraph files: blocks and their connections in TOML. docs/command.md describes the format.

mod axis;
mod channels;
mod file;
mod setting;
mod shortage;
mod stream;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clradio_blocks::{Spec, suggest};

pub use channels::Channels;
pub(crate) use file::Description;
use file::Entry;
pub(crate) use stream::{Frequencies, Stream};

use crate::{Block, BlockBuilder, Graph, Port, SampleType};

const OWN_KEYS: [&str; 3] = ["kind", "name", "from"];

/// A step, and one of its outputs.
pub(crate) type Source = (usize, usize);

struct Step {
    name: String,
    /// In the file, if it is there.
    line: Option<usize>,
    /// `None` for the recording, which is the first step.
    block: Option<Block>,
    inputs: Vec<Source>,
    outputs: Vec<Stream>,
}

/// Checked blocks, on no device yet.
pub(crate) struct Flowgraph {
    steps: Vec<Step>,
    /// The file's last block.
    last: Source,
    pub warnings: Vec<String>,
}

impl Flowgraph {
    /// Makes a file's blocks for a recording.
    pub fn new(file: &Description, input: Stream) -> Result<Self> {
        let sample_type = input.item.sample_type;
        let (name, outputs) = ("input".into(), vec![input]);
        let recording = Step { name, line: None, block: None, inputs: Vec::new(), outputs };
        let mut flowgraph = Self { steps: vec![recording], last: (0, 0), warnings: Vec::new() };
        // Integer samples become complex ones on the device, unless the file sees to that.
        let integers = ![SampleType::Real, SampleType::Complex].contains(&sample_type);
        if integers && file.entries[0].text("kind") != Some("to_complex") {
            flowgraph.last = flowgraph.append(Block::builder("to_complex"), (0, 0))?;
            flowgraph.steps[1].name = "input".into();
        }
        for entry in &file.entries {
            let mut line = entry.line;
            flowgraph
                .add_entry(entry, file, &mut line)
                .with_context(|| format!("{}, line {line}", file.path.display()))?;
        }
        Ok(flowgraph)
    }

    pub fn last(&self) -> Source {
        self.last
    }

    pub fn stream(&self, (step, output): Source) -> &Stream {
        &self.steps[step].outputs[output]
    }

    /// The latest stream called `name`, or `name.1` for a block's second output.
    pub fn find(&self, text: &str) -> Result<Source> {
        let numbered =
            text.rsplit_once('.').and_then(|(name, port)| Some((name, port.parse().ok()?)));
        let (name, output) = numbered.unwrap_or((text, 0));
        let names =
            || self.steps.iter().map(|step| step.name.as_str()).filter(|name| !name.is_empty());
        let step = self.steps.iter().rposition(|step| step.name == name && !name.is_empty());
        let step = step.with_context(|| {
            format!("no earlier block is called {name:?}{}", suggest(name, names()))
        })?;
        ensure!(output < self.steps[step].outputs.len(), "{name} has no output {output}");
        Ok((step, output))
    }

    /// Adds a block after a stream, and returns its first output.
    pub fn append(&mut self, builder: BlockBuilder, source: Source) -> Result<Source> {
        self.push(None, builder.fed_with(self.stream(source).item).build()?, vec![source])
    }

    fn push(&mut self, entry: Option<&Entry>, block: Block, inputs: Vec<Source>) -> Result<Source> {
        let (kind, wanted) = (block.kind(), block.inputs());
        ensure!(
            wanted.len() == inputs.len(),
            "{kind} takes {} input(s), but gets {}: list them in `from`",
            wanted.len(),
            inputs.len()
        );
        for (wanted, given) in
            wanted.iter().zip(inputs.iter().map(|source| self.stream(*source).item))
        {
            ensure!(*wanted == given, "{kind} takes {wanted}, but gets {given}");
        }
        let streams: Vec<_> = inputs.iter().map(|source| self.stream(*source)).collect();
        let outputs = Stream::through(&block, &streams, self.stream((0, 0))).context(kind)?;
        let (name, line) = (entry.map_or("", Entry::name).into(), entry.map(|entry| entry.line));
        self.steps.push(Step { name, line, block: Some(block), inputs, outputs });
        Ok((self.steps.len() - 1, 0))
    }

    /// After an error, `line` is that of the setting at fault.
    fn add_entry(&mut self, entry: &Entry, file: &Description, line: &mut usize) -> Result<()> {
        let mut at =
            |key: &str| *line = entry.values.get(key).map_or(entry.line, |(line, _)| *line);
        at("kind");
        let kind = entry.text("kind").context("a block needs a `kind`, such as \"magnitude\"")?;
        let spec = Spec::named(kind)?;
        at("from");
        let inputs = self.sources(entry)?;
        let stream = &self.stream(inputs.first().copied().unwrap_or((0, 0))).clone();
        let mut builder = Block::builder(kind);
        if !inputs.is_empty() {
            builder = builder.fed_with(stream.item);
        }
        if spec.param("inputs").is_ok() {
            builder = builder.set("inputs", inputs.len());
        }
        let resolved = |key: &str| {
            entry
                .values
                .get(key)
                .map(|(_, value)| setting::resolve(value, &file.variables))
                .transpose()
        };
        let count = |key| Some(setting::number(&resolved(key).ok()??).ok()?.re as usize);
        let size = count("size").or(count("length").map(|taps| taps | 1));
        for key in entry.values.keys().filter(|key| !OWN_KEYS.contains(&key.as_str())) {
            at(key);
            let value = resolved(key)?.unwrap_or(false.into());
            if key == "output_rate" {
                let rivals = ["decimation", "interpolation", "rate"];
                if let Some(rival) = rivals.iter().find(|key| entry.values.contains_key(**key)) {
                    bail!("give either output_rate or {rival}");
                }
                builder = setting::output_rate(builder, kind, setting::number(&value)?.re, stream)?;
                continue;
            }
            if key == "channels" && kind == "tuner_bank" {
                ensure!(
                    !entry.values.contains_key("frequencies"),
                    "give either channels or frequencies"
                );
                let (offsets, warning) = setting::channels(&value, stream).context("channels")?;
                builder = builder.set("frequencies", offsets);
                self.warnings.extend(warning);
                continue;
            }
            let param = spec.param(key).map_err(|_| {
                let names = spec.params.iter().map(|param| param.name).chain(OWN_KEYS);
                anyhow!(
                    "{kind} has no parameter {key:?}{}",
                    suggest(key, names.chain(["output_rate"]))
                )
            });
            let value = setting::value(param?, &value, stream, size.unwrap_or(stream.item.vlen));
            builder = builder.set(key, value.with_context(|| format!("{kind}: {key}"))?);
        }
        at("");
        if spec.param("sample_rate").is_ok() && !entry.values.contains_key("sample_rate") {
            builder = builder.set("sample_rate", stream.rate_for(kind)?);
        }
        let block = builder
            .build()
            .inspect_err(|error| at(error.to_string().split(' ').nth(1).unwrap_or_default()))?;
        setting::check_tuning(&block).inspect_err(|_| at("center_freq"))?;
        let inputs = if block.inputs().is_empty() { Vec::new() } else { inputs };
        self.last = self.push(Some(entry), block, inputs)?;
        Ok(())
    }

    fn sources(&self, entry: &Entry) -> Result<Vec<Source>> {
        let find = |name: &toml::Value| {
            self.find(name.as_str().ok_or_else(|| anyhow!("`from` takes names, not {name}"))?)
        };
        match entry.values.get("from") {
            _ if entry.text("kind") == Some("signal_source") => Ok(Vec::new()),
            None => Ok(vec![self.last]),
            Some((_, toml::Value::Array(names))) if names.is_empty() => bail!("`from` is empty"),
            Some((_, toml::Value::Array(names))) => names.iter().map(find).collect(),
            Some((_, name)) => Ok(vec![find(name)?]),
        }
    }

    /// Puts the blocks into a graph, and returns its input and the ports of some streams.
    pub fn build(&self, graph: &mut Graph, wanted: &[Source]) -> Result<(Port, Vec<Port>)> {
        let input = graph.input(self.stream((0, 0)).item)?;
        let mut ports = vec![vec![input]];
        for Step { block, inputs, outputs, .. } in &self.steps {
            let Some(block) = block else { continue };
            let node = graph.add(
                block,
                &inputs.iter().map(|&(step, port)| ports[step][port]).collect::<Vec<_>>(),
            )?;
            ports.push((0..outputs.len()).map(|index| node.output(index)).collect());
        }
        Ok((input, wanted.iter().map(|&(step, port)| ports[step][port]).collect()))
    }
}

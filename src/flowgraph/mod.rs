//! Flowgraph files: blocks and their connections in TOML. docs/command.md describes the format.

mod axis;
pub(crate) mod channels;
mod file;
mod gate;
mod last_row;
mod marks;
mod resolutions;
mod setting;
mod shortage;
mod stream;
mod table;
mod tuning;

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
pub use channels::Channels;
use clradio_runtime::{Block, BlockBuilder, Pipeline, suggest};
pub(crate) use file::Description;
use file::Entry;
pub(crate) use marks::{Detectors, Mark};
pub(crate) use stream::{Frequencies, Map, Stream};

use crate::{Device, Graph, NodeId, Port, SampleType};

const OWN_KEYS: [&str; 3] = ["kind", "name", "from"];

/// A step, and one of its outputs.
pub(crate) type Source = (usize, usize);

type Nodes = Vec<Option<NodeId>>;

struct Step {
    name: String,
    /// In the file, if it is there.
    line: Option<usize>,
    /// `None` for a recording. Those are the first steps.
    block: Option<Block>,
    inputs: Vec<Source>,
    outputs: Vec<Stream>,
}

/// One block by itself, for complex samples at 1 MS/s unless its `--set` assignments say otherwise.
pub(crate) fn lone_block(kind: &str, assignments: &[String]) -> Result<Block> {
    let (mut file, stream) = (
        Description::of_one(kind, assignments)?,
        Stream::new(SampleType::Complex, Some(1e6), None, 0),
    );
    let entry = file.entries.remove(0);
    Ok(Flowgraph::new(&file, vec![("input".into(), stream)])?.block(&entry, &file, &mut 0)?.0)
}

/// Checked blocks, on no device yet.
pub(crate) struct Flowgraph {
    steps: Vec<Step>,
    /// What `input` stands for: the first recording's samples.
    first: Source,
    /// The file's last block.
    last: Source,
    pub warnings: Vec<String>,
    /// Its own, and those that its settings may name.
    pub files: Vec<PathBuf>,
}

impl Flowgraph {
    /// Makes a file's blocks for some recordings, at least one, each with its name.
    pub fn new(file: &Description, recordings: Vec<(String, Stream)>) -> Result<Self> {
        let step = |(name, stream)| Step {
            name,
            line: None,
            block: None,
            inputs: Vec::new(),
            outputs: vec![stream],
        };
        let (count, steps) = (recordings.len(), recordings.into_iter().map(step).collect());
        let (warnings, files) = (Vec::new(), vec![file.path.clone()]);
        let mut flowgraph = Self { steps, first: (0, 0), last: (0, 0), warnings, files };
        let first_kind = file.entries.first().and_then(|entry| entry.text("kind"));
        // Integer samples become complex ones on the device, unless the file sees to that.
        for index in (0..count).filter(|_| first_kind != Some("to_complex")) {
            let sample_type = flowgraph.stream((index, 0)).item.sample_type;
            if ![SampleType::Real, SampleType::Complex].contains(&sample_type) {
                let (converted, _) =
                    flowgraph.append(clradio_blocks::builder("to_complex"), (index, 0))?;
                flowgraph.steps[converted].name = flowgraph.steps[index].name.clone();
            }
        }
        flowgraph.first = flowgraph.find(&flowgraph.steps[0].name)?;
        flowgraph.last = flowgraph.first;
        let own = flowgraph.steps.len();
        for entry in &file.entries {
            let mut line = entry.line;
            flowgraph.last = flowgraph
                .block(entry, file, &mut line)
                .and_then(|(block, inputs)| flowgraph.push(Some(entry), block, inputs))
                .with_context(|| format!("{}, line {line}", file.path.display()))?;
        }
        let read = flowgraph.steps[own..].iter().flat_map(|step| &step.inputs);
        let is_read =
            |name: &String| read.clone().any(|(at, _)| flowgraph.steps[*at].name == *name);
        if let Some(Step { name, .. }) =
            flowgraph.steps[1..count].iter().find(|it| !is_read(&it.name))
        {
            bail!("no block of {} has {name:?} in its `from`", file.path.display());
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
        let step = step.or((name == "input").then_some(self.first.0)).with_context(|| {
            let hint = Some(suggest(name, names())).filter(|hint| !hint.is_empty());
            let hint = hint.unwrap_or(format!("; if it is a recording, give that as {name}=FILE"));
            format!("no earlier block is called {name:?}{hint}")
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
            let hint = match (wanted.vlen, given.vlen) {
                (length @ 2.., 1) => {
                    format!(": put a stream_to_vector of length {length} before it")
                }
                _ => String::new(),
            };
            ensure!(*wanted == given, "{kind} takes {wanted}, but gets {given}{hint}");
        }
        let streams: Vec<_> = inputs.iter().map(|source| self.stream(*source)).collect();
        let outputs = Stream::through(&block, &streams, self.stream((0, 0))).context(kind)?;
        let (name, line) = (entry.map_or("", Entry::name).into(), entry.map(|entry| entry.line));
        self.steps.push(Step { name, line, block: Some(block), inputs, outputs });
        Ok((self.steps.len() - 1, 0))
    }

    /// An entry's block, and what it reads. After an error, `line` is that of the setting at fault.
    fn block(
        &mut self,
        entry: &Entry,
        file: &Description,
        line: &mut usize,
    ) -> Result<(Block, Vec<Source>)> {
        let mut at =
            |key: &str| *line = entry.values.get(key).map_or(entry.line, |(line, _)| *line);
        at("kind");
        let kind = entry.text("kind").context("a block needs a `kind`, such as \"magnitude\"")?;
        let spec = clradio_blocks::spec_named(kind)?;
        at("from");
        let inputs = self.sources(entry)?;
        let stream = &self.stream(inputs.first().copied().unwrap_or((0, 0))).clone();
        let mut builder = clradio_blocks::builder(kind)
            .fed_with_all(inputs.iter().map(|it| self.stream(*it).item).collect());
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
        let size = match kind {
            "short_time_fft" => count("length"),
            _ => count("size").or(count("length").map(|taps| taps | 1)),
        };
        let mut bins = None;
        for key in entry.values.keys().filter(|key| !OWN_KEYS.contains(&key.as_str())) {
            at(key);
            let value = resolved(key)?.unwrap_or(false.into());
            self.files.extend(value.as_str().map(|name| file.locate(name)));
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
                // Which channels fit the band depends on the filter, so they are read below.
                builder = builder.set("frequencies", vec![0.0]);
                continue;
            }
            if kind == "formula"
                && let Some(all) =
                    setting::of_formula(key, &value).with_context(|| format!("formula: {key}"))?
            {
                builder = all
                    .into_iter()
                    .fold(builder, |builder, (name, value)| builder.set(name, value));
                continue;
            }
            if key == "bin_width" && kind == "burst_detector" {
                bins = setting::bins(setting::number(&value)?.re, stream)?;
                continue;
            }
            let param = spec.param(key).map_err(|_| {
                let names = spec.params.iter().map(|param| param.name).chain(OWN_KEYS);
                anyhow!(
                    "{kind} has no parameter {key:?}{}",
                    suggest(key, names.chain(["output_rate"]))
                )
            });
            let (param, size) = (param?, size.unwrap_or(stream.item.vlen));
            let (value, shape) = setting::value(param, &value, (stream, size), file)
                .with_context(|| format!("{kind}: {key}"))?;
            ensure!(shape.len() <= param.axes.len().max(1), "{kind}: {key} has too many axes");
            let axes = param.axes.iter().rev().zip(shape.iter().rev());
            for (name, &length) in axes.filter(|(name, _)| shape.len() > 1 && !name.is_empty()) {
                let given = count(name).unwrap_or(length);
                ensure!(
                    given == length,
                    "{kind}: {key} has the shape {shape:?}, but {name} is {given}"
                );
                builder = builder.set(name, length);
            }
            builder = builder.set(key, value);
        }
        at("");
        if let Some(size) = bins {
            builder = builder.set("size", size);
        }
        let can_do_without =
            stream.rate.is_none() && ["burst_detector", "ambiguity"].contains(&kind);
        if spec.param("sample_rate").is_ok()
            && !can_do_without
            && !entry.values.contains_key("sample_rate")
        {
            builder = builder.set("sample_rate", stream.rate_for(kind)?);
        }
        let mut block = (builder.clone().build())
            .inspect_err(|error| at(error.to_string().split(' ').nth(1).unwrap_or_default()))?;
        if let Some(list) = resolved("channels")?.filter(|_| kind == "tuner_bank") {
            at("channels");
            let width = tuning::width(&block).unwrap_or(0.0);
            let (offsets, warning) = tuning::channels(&list, width, stream).context("channels")?;
            block = builder.set("frequencies", offsets).build()?;
            self.warnings.extend(warning);
        }
        self.warnings.extend(tuning::check(&block).inspect_err(|_| at("center_freq"))?);
        let inputs = if block.inputs().is_empty() { Vec::new() } else { inputs };
        Ok((block, inputs))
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

    /// Puts the blocks into a graph, with some streams as its outputs. Also gives each step's node.
    pub fn build(&self, device: &Device, wanted: &[Source]) -> Result<(Pipeline, Nodes)> {
        let (mut graph, mut nodes) = (Graph::new(device), Nodes::new());
        let mut ports: Vec<Vec<Port>> = Vec::new();
        for Step { block, inputs, outputs, .. } in &self.steps {
            let inputs: Vec<_> = inputs.iter().map(|&(step, port)| ports[step][port]).collect();
            let node = block.as_ref().map(|block| graph.add(block, &inputs)).transpose()?;
            ports.push(match node {
                Some(node) => (0..outputs.len()).map(|index| node.output(index)).collect(),
                None => vec![graph.input(outputs[0].item)?],
            });
            nodes.push(node);
        }
        let inputs = ports[..nodes.iter().take_while(|node| node.is_none()).count()].concat();
        let outputs: Vec<_> = wanted.iter().map(|&(step, port)| ports[step][port]).collect();
        Ok((Pipeline::new(graph, &inputs, &outputs)?, nodes))
    }
}

//! Flowgraph files: a chain of blocks in TOML. docs/command.md describes the format.

mod setting;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clradio_blocks::Spec;
use serde::Deserialize;
use toml::Spanned;

use crate::{Block, Item, SampleType};

const VERSION: u32 = 1;
/// Far above any flowgraph. It stops a recording that was given in its place from being loaded.
const MAX_BYTES: u64 = 64 << 20;

#[derive(Deserialize)]
struct Header {
    version: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Contents {
    #[serde(rename = "version")]
    _version: u32,
    #[serde(default)]
    block: Vec<Spanned<Entry>>,
}

/// A block's kind and parameters.
type Entry = BTreeMap<String, toml::Value>;

pub(crate) struct Flowgraph {
    path: PathBuf,
    /// Each with its line.
    entries: Vec<(usize, Entry)>,
}

/// What is known of the stream that enters a block.
#[derive(Clone, Copy)]
struct Stream {
    item: Item,
    /// Items per second.
    rate: Option<f64>,
}

impl Stream {
    fn rate_for(self, what: &str) -> Result<f64> {
        self.rate.with_context(|| format!("{what} needs the recording's sample rate: give --rate"))
    }
}

impl Flowgraph {
    pub fn load(path: &Path) -> Result<Self> {
        let entries = read(path).and_then(|text| parse(&text));
        Ok(Self {
            path: path.into(),
            entries: entries
                .with_context(|| format!("cannot load the flowgraph {}", path.display()))?,
        })
    }

    /// The chain for a recording. Integer samples first become complex ones, on the device.
    pub fn blocks(&self, item: Item, rate: Option<f64>) -> Result<Vec<Block>> {
        let (mut stream, mut blocks) = (Stream { item, rate }, Vec::new());
        let converts = |(_, entry): &(usize, Entry)| {
            entry.get("kind").and_then(toml::Value::as_str) == Some("to_complex")
        };
        if item.sample_type != SampleType::Complex && !self.entries.first().is_some_and(converts) {
            blocks.push(Block::builder("to_complex").fed_with(item).build()?);
            stream.item = Item::COMPLEX;
        }
        for (line, entry) in &self.entries {
            let block = make(entry, stream)
                .with_context(|| format!("{}, line {line}", self.path.display()))?;
            let (up, down) = block.rate();
            stream = Stream {
                item: block.outputs()[0],
                rate: stream.rate.map(|rate| rate * up as f64 / down as f64),
            };
            blocks.push(block);
        }
        Ok(blocks)
    }
}

fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "it is larger than {MAX_BYTES} bytes");
    String::from_utf8(bytes).ok().context("it is not UTF-8 text")
}

fn parse(text: &str) -> Result<Vec<(usize, Entry)>> {
    match toml::from_str::<Header>(text)?.version {
        Some(VERSION) => {}
        Some(other) => {
            bail!("it has format version {other}, and this clradio reads version {VERSION}")
        }
        None => bail!("it must start with `version = {VERSION}`"),
    }
    let contents: Contents = toml::from_str(text)?;
    ensure!(!contents.block.is_empty(), "it has no [[block]]");
    let line = |offset: usize| 1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
    Ok(contents
        .block
        .into_iter()
        .map(|entry| (line(entry.span().start), entry.into_inner()))
        .collect())
}

fn make(entry: &Entry, stream: Stream) -> Result<Block> {
    let kind = entry
        .get("kind")
        .and_then(toml::Value::as_str)
        .context("a block needs a `kind`, such as \"magnitude\"")?;
    let spec = Spec::named(kind)?;
    let mut builder = Block::builder(kind).fed_with(stream.item);
    for (name, value) in entry.iter().filter(|(name, _)| *name != "kind") {
        spec.param(name)?;
        builder = builder.set(
            name,
            setting::value(name, value, stream).with_context(|| format!("{kind}: {name}"))?,
        );
    }
    if spec.param("sample_rate").is_ok() && !entry.contains_key("sample_rate") {
        builder = builder.set("sample_rate", stream.rate_for(kind)?);
    }
    let block = builder.build()?;
    let ([input], [_]) = (block.inputs(), block.outputs()) else {
        bail!(
            "{kind} has {} inputs and {} outputs, but a chain needs one of each",
            block.inputs().len(),
            block.outputs().len()
        );
    };
    ensure!(*input == stream.item, "{kind} takes {input}, but gets {}", stream.item);
    Ok(block)
}

//! SigMF pairs and archives.

use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

use super::archive::{self, Member};
use super::stored::{Bytes, Packing, Stored};
use super::{Contents, Facts, MAX_FRAME, Options, extension};

const MAX_METADATA: u64 = 256 << 20;

#[derive(Deserialize)]
struct Metadata {
    global: Global,
    #[serde(default)]
    captures: Vec<Capture>,
}

#[derive(Deserialize)]
struct Global {
    #[serde(rename = "core:datatype")]
    datatype: String,
    #[serde(rename = "core:sample_rate")]
    sample_rate: Option<f64>,
    #[serde(rename = "core:num_channels")]
    channels: Option<u32>,
    #[serde(rename = "core:dataset")]
    dataset: Option<String>,
    #[serde(rename = "core:offset", default, deserialize_with = "whole")]
    offset: u64,
    #[serde(rename = "core:trailing_bytes", default, deserialize_with = "whole")]
    trailing_bytes: u64,
    #[serde(rename = "core:extensions", default)]
    extensions: Value,
    /// A rate that the schema doesn't allow.
    #[serde(rename = "clradio:sample_rate")]
    our_rate: Option<f64>,
    #[serde(rename = "clradio:frequencies", default)]
    frequencies: Vec<Run>,
}

/// The frequencies of some consecutive channels.
#[derive(Deserialize)]
struct Run {
    first: f64,
    step: f64,
    count: usize,
}

impl Global {
    /// The extensions without which it can't be read right, other than our own.
    fn required_extensions(&self) -> Vec<&str> {
        let listed = self.extensions.as_array().into_iter().flatten();
        let listed =
            listed.filter(|it| it["optional"] != true).filter_map(|it| it["name"].as_str());
        // Before version 1, each name had its version, or "optional".
        let mapped = self.extensions.as_object().into_iter().flatten();
        let mapped = mapped.filter(|(_, it)| *it != "optional").map(|(name, _)| name.as_str());
        listed.chain(mapped).filter(|name| *name != "clradio").collect()
    }

    fn frequency_of(&self, mut channel: usize) -> Option<f64> {
        for run in &self.frequencies {
            if channel < run.count {
                return Some(run.first + channel as f64 * run.step);
            }
            channel -= run.count;
        }
        None
    }
}

#[derive(Deserialize)]
struct Capture {
    #[serde(rename = "core:sample_start", default, deserialize_with = "whole")]
    sample_start: u64,
    #[serde(rename = "core:frequency")]
    frequency: Option<f64>,
    #[serde(rename = "core:header_bytes", default, deserialize_with = "whole")]
    header_bytes: u64,
}

/// Some writers give every number a fraction.
fn whole<'de, D: Deserializer<'de>>(source: D) -> Result<u64, D::Error> {
    let number = serde_json::Number::deserialize(source)?;
    let float = number.as_f64().filter(|x| x.fract() == 0.0 && *x >= 0.0);
    let problem = || de::Error::custom(format!("{number} is no count"));
    number.as_u64().or(float.map(|x| x as u64)).ok_or_else(problem)
}

/// The file with this stem and another extension, in the same letter case as this one's.
pub(super) fn sibling(path: &Path, extension: &str) -> PathBuf {
    let shouts = path
        .extension()
        .is_some_and(|own| own.as_encoded_bytes().iter().all(|c| !c.is_ascii_lowercase()));
    path.with_extension(if shouts { extension.to_uppercase() } else { extension.into() })
}

pub(super) fn open_pair(meta: &Path, options: &Options) -> Result<Contents> {
    let find = |name: &Path| {
        let size =
            name.metadata().with_context(|| format!("cannot open {}", name.display()))?.len();
        Ok(Member { name: name.into(), file: name.into(), packing: Packing::None, range: 0..size })
    };
    open(&find(meta)?, options, find)
}

pub(super) fn open_archive(path: &Path, options: &Options) -> Result<Contents> {
    let wanted = options.recording.as_deref();
    let members = archive::members(path).context("it is not a readable archive")?;
    let stem = |member: &Member| {
        member.name.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    };
    // macOS adds a hidden twin of each file.
    let all = members.iter().filter(|member| {
        extension(&member.name) == "sigmf-meta" && !stem(member).starts_with("._")
    });
    let fits =
        |member: &&Member| wanted.is_none_or(|name| member.name.with_extension("").ends_with(name));
    let [meta] = all.clone().filter(fits).collect::<Vec<_>>()[..] else {
        let names: Vec<_> =
            all.map(|member| member.name.with_extension("").display().to_string()).collect();
        ensure!(!names.is_empty(), "it holds no .sigmf-meta file");
        bail!("name one of its recordings with --recording: {}", names.join(", "));
    };
    let find = |name: &Path| {
        members
            .iter()
            .find(|member| member.name == name)
            .cloned()
            .with_context(|| format!("it lacks {}", name.display()))
    };
    open(meta, options, find)
}

fn open(
    meta: &Member,
    options: &Options,
    find: impl Fn(&Path) -> Result<Member>,
) -> Result<Contents> {
    ensure!(
        meta.range.end - meta.range.start <= MAX_METADATA,
        "its metadata is larger than {MAX_METADATA} bytes"
    );
    let mut text = Vec::new();
    Stored::new(Bytes::open(&meta.file, meta.packing)?, Some(meta.range.clone()))
        .read_to_end(&mut text)?;
    let text = crate::text::decode(text)?;
    let Metadata { global, captures } = parse(&text).context("its metadata is wrong")?;
    let format: super::Format = global.datatype.parse().context("core:datatype")?;
    let data = find(&match &global.dataset {
        Some(name) => meta
            .name
            .with_file_name(Path::new(name).file_name().context("core:dataset is no file name")?),
        None => sibling(&meta.name, "sigmf-data"),
    })?;
    let channels = global.channels.unwrap_or(1) as usize;
    let most = MAX_FRAME / format.bytes();
    ensure!(
        (1..=most).contains(&channels),
        "core:num_channels is {channels}, not from 1 to {most}"
    );
    let stretches = stretches(&global, &captures, (format.bytes() * channels) as u64, data.range)?;
    let center_frequency = captures.first().and_then(|capture| capture.frequency);
    let retunes = captures
        .iter()
        .any(|capture| capture.frequency.is_some() && capture.frequency != center_frequency);
    let unknown = |name| {
        format!(
            "it requires the SigMF extension {name:?}, which clradio doesn't know, so its samples may be misread"
        )
    };
    let mut warnings = Vec::from_iter(global.required_extensions().into_iter().map(unknown));
    warnings
        .extend(retunes.then(|| "its frequency changes, and the first capture's is given".into()));
    Ok(Contents {
        facts: Facts {
            format: Some(format),
            sample_rate: global.sample_rate.or(global.our_rate).filter(|rate| *rate > 0.0),
            center_frequency: global
                .frequency_of(options.channel.unwrap_or(0))
                .or(center_frequency),
        },
        stored: Stored::new(Bytes::open(&data.file, data.packing)?, stretches),
        channels,
        warnings,
        files: vec![meta.file.clone(), data.file],
        sigmf: Some(text),
    })
}

/// An error names its key.
fn parse(text: &str) -> Result<Metadata> {
    let mut source = serde_json::Deserializer::from_str(text);
    let metadata = serde_path_to_error::deserialize(&mut source)?;
    source.end()?;
    Ok(metadata)
}

/// What is left of the data without the captures' headers and the trailing bytes.
fn stretches(
    global: &Global,
    captures: &[Capture],
    frame: u64,
    data: Range<u64>,
) -> Result<Vec<Range<u64>>> {
    let end = data.end.saturating_sub(global.trailing_bytes);
    // Some writers count from the file's start although they give an offset.
    let first = global.offset.min(captures.first().map_or(0, |capture| capture.sample_start));
    let (mut stretches, mut position, mut sample) = (Vec::new(), data.start, first);
    for capture in captures.iter().filter(|capture| capture.header_bytes > 0) {
        let samples =
            capture.sample_start.checked_sub(sample).context("its captures are out of order")?;
        let header = position.saturating_add(samples.saturating_mul(frame)).min(end);
        stretches.push(position..header);
        (position, sample) = (header.saturating_add(capture.header_bytes), capture.sample_start);
    }
    stretches.push(position..end);
    Ok(stretches)
}

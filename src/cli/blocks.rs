//! `clradio blocks`

use std::io::{self, Write};

use anyhow::Result;
use clradio_blocks::with_registered;
use clradio_runtime::{Param, Spec};
use serde_json::json;

use crate::Value;

#[derive(clap::Args)]
pub(super) struct Options {
    /// The blocks to describe [default: all]
    kinds: Vec<String>,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

pub(super) fn list(options: &Options) -> Result<()> {
    let named = options
        .kinds
        .iter()
        .map(|kind| clradio_blocks::spec_named(kind))
        .collect::<crate::Result<Vec<_>>>()?;
    let (specs, mut out) =
        (if named.is_empty() { with_registered().collect() } else { named }, io::stdout().lock());
    if options.json {
        let spec = |spec: &Spec| json!({"kind": spec.name, "doc": spec.doc, "parameters": spec.params.iter().map(describe).collect::<Vec<_>>()});
        return Ok(writeln!(
            out,
            "{:#}",
            serde_json::Value::from_iter(specs.into_iter().map(spec))
        )?);
    }
    for spec in specs {
        writeln!(out, "{}: {}", spec.name, spec.doc)?;
        for param in &spec.params {
            let default =
                default(param).map_or("required".into(), |default| format!("default {default}"));
            writeln!(out, "    {:16}{} ({}; {default})", param.name, param.doc, param.allowed())?;
        }
    }
    Ok(())
}

fn describe(param: &Param) -> serde_json::Value {
    json!({"name": param.name, "doc": param.doc, "values": param.allowed(), "default": default(param), "settable": param.settable})
}

fn default(param: &Param) -> Option<serde_json::Value> {
    Some(match param.default.as_ref()? {
        Value::Flag(flag) => json!(flag),
        Value::Number(number) if number.re.fract() == 0.0 => json!(number.re as i64),
        Value::Number(number) => json!(number.re),
        Value::Text(text) => json!(text),
        _ => json!([]),
    })
}

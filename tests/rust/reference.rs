//! docs/blocks.md comes from the blocks' declarations. `CLRADIO_TEST_UPDATE=1` rewrites it.

use clradio::Value;
use clradio_blocks::registry;
use clradio_runtime::spec::{Argument, Engines};
use clradio_runtime::{Datum, Param, Spec, Stock};

const HEAD: &str = "# Blocks

Rust and flowgraph files name each parameter. Python also takes them in the order shown, which is
often not GNU Radio's. Each constructor in `clradio.gr` takes `device=` too. A parameter marked * can
change while the block runs. This page is generated from the blocks' declarations.
";

fn row(param: &Param) -> String {
    let default = match &param.default {
        None => "required".into(),
        Some(Value::List(list)) if list.is_empty() => "none".into(),
        Some(Value::List(list)) => listed(list),
        Some(value) => value.to_string(),
    };
    let mark = if param.settable { "*" } else { "" };
    let doc = param.doc.replace('|', "\\|");
    format!("| `{}`{mark} | {default} | {} | {doc} |\n", param.name, param.allowed())
}

fn listed(numbers: &[num_complex::Complex64]) -> String {
    format!("[{}]", Vec::from_iter(numbers.iter().map(|x| Value::from(*x).to_string())).join(", "))
}

/// In Python it follows the samples that come in, unless it is given by name.
fn is_inferred(param: &Param) -> bool {
    param.default.is_some() && ["type", "vlen"].contains(&param.name)
}

/// An argument, with its default as Python writes it.
fn argument(name: &str, default: Option<Datum>) -> String {
    match default {
        None => name.into(),
        Some(Datum::Nothing) => format!("{name}=None"),
        Some(Datum::Flag(flag)) => format!("{name}={}", if flag { "True" } else { "False" }),
        Some(Datum::Numbers(list)) => format!("{name}={}", listed(&list)),
        Some(Datum::Text(text)) => format!("{name}={text:?}"),
        Some(value) => format!("{name}={value}"),
    }
}

/// Each argument comes with whether it must be given by name.
fn call(name: &str, arguments: Vec<(String, bool)>) -> String {
    let star = arguments.iter().position(|(_, by_name)| *by_name);
    let mut words: Vec<_> = arguments.into_iter().map(|(text, _)| text).collect();
    star.into_iter().for_each(|place| words.insert(place, "*".into()));
    format!("clradio.{name}({})\n", words.join(", "))
}

fn class(spec: &Spec, params: &[&Param]) -> String {
    let name = spec.name.split('_').map(|word| word[..1].to_uppercase() + &word[1..]);
    let one = |param: &&Param| {
        let default = param.default.clone().map(Datum::from);
        let is_shaped = params.iter().any(|table| table.axes.contains(&param.name));
        let default = default.or(is_shaped.then_some(Datum::Nothing));
        let default = if is_inferred(param) { Some(Datum::Nothing) } else { default };
        (argument(param.name, default), is_inferred(param) || param.by_name)
    };
    call(&name.collect::<String>(), params.iter().map(one).collect())
}

fn constructor(stock: &Stock) -> String {
    let one = |each: &Argument| (argument(each.name, each.default.clone()), each.ours);
    call(&format!("gr.{}", stock.name), stock.arguments.iter().map(one).collect())
}

fn section(spec: &Spec) -> String {
    let mut params: Vec<_> = spec.params.iter().collect();
    params.sort_by_key(|param| (is_inferred(param) || param.by_name, param.default.is_some()));
    let rows: String = params.iter().copied().map(row).collect();
    let calls = class(spec, &params) + &spec.stock.iter().map(constructor).collect::<String>();
    let engines = match spec.engines() {
        Engines::Both => "OpenCL and native",
        Engines::Loop => "native, and OpenCL for vectors of 8 or more, or for many siblings",
        Engines::OpenCl => "OpenCL only",
    };
    let table = "| Parameter | Default | Values | Meaning |\n|---|---|---|---|\n";
    format!(
        "\n## {}\n\n{}\n\nEngines: {engines}.\n\n{table}{rows}\n```text\n{calls}```\n",
        spec.name, spec.doc
    )
}

#[test]
fn the_block_reference_is_current() {
    let page = HEAD.to_owned() + &registry().iter().map(section).collect::<String>();
    if std::env::var_os("CLRADIO_TEST_UPDATE").is_some() {
        std::fs::write("docs/blocks.md", &page).unwrap();
    }
    let current = std::fs::read_to_string("docs/blocks.md").unwrap() == page;
    assert!(current, "docs/blocks.md is stale: run this test with CLRADIO_TEST_UPDATE=1");
}

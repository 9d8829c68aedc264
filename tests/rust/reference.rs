//! docs/blocks.md comes from the blocks' declarations. `CLRADIO_TEST_UPDATE=1` rewrites it.

use clradio::Value;
use clradio_blocks::spec::Engines;
use clradio_blocks::{Param, Spec, registry};

const HEAD: &str = "# Blocks

A parameter marked * can change while the block runs. This page is generated from the blocks'
declarations.
";

fn row(param: &Param) -> String {
    let default = match &param.default {
        None => "required".into(),
        Some(Value::List(list)) if list.is_empty() => "none".into(),
        Some(value) => value.to_string(),
    };
    let mark = if param.settable { "*" } else { "" };
    let doc = param.doc.replace('|', "\\|");
    format!("| `{}`{mark} | {default} | {} | {doc} |\n", param.name, param.allowed())
}

fn section(spec: &Spec) -> String {
    let rows: String = spec.params.iter().map(row).collect();
    let stock: Vec<_> = spec.stock.iter().map(|stock| format!("`{}`", stock.name)).collect();
    let stock = if stock.is_empty() {
        "".into()
    } else {
        format!("\nIn `clradio.gr`: {}.\n", stock.join(", "))
    };
    let engines = match spec.engines() {
        Engines::Both => "OpenCL and native",
        Engines::Native => "native, whatever the device",
        Engines::OpenCl => "OpenCL only",
    };
    let table = "| Parameter | Default | Values | Meaning |\n|---|---|---|---|\n";
    format!("\n## {}\n\n{}\n\nEngines: {engines}.\n\n{table}{rows}{stock}", spec.name, spec.doc)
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

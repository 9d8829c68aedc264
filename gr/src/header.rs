//! Writes gnuradio/clradio/clradio.h, with a class for each constructor that the blocks declare.

use std::fmt::Write;

use clradio_blocks::registry;
use clradio_runtime::spec::{Argument, Form, Method, Supplied};
use clradio_runtime::{Datum, Spec, Stock};

const START: &str = "\
// clradio's blocks, under their stock names. This file is generated from their declarations.
//
// Each make() takes the stock arguments, then any further ones, and then a device's name. Arguments
// with defaults can be left out before the name, unless the name could be mistaken for one of them.
#pragma once

#include <gnuradio/clradio/block.h>
#include <gnuradio/clradio/forms.h>
";

fn main() -> std::io::Result<()> {
    let usage = || std::io::Error::other("give the header's path, and the 5 of GNU Radio 3.10.5");
    let mut given = std::env::args_os().skip(1);
    let path = given.next().ok_or_else(usage)?;
    let release = given.next().and_then(|text| text.to_str()?.parse().ok()).ok_or_else(usage)?;
    let mut text = String::from(START);
    for spec in registry() {
        spec.stock.iter().for_each(|stock| text += &class(spec, &stock.in_release(release)));
    }
    std::fs::write(path, text)
}

fn class(spec: &Spec, stock: &Stock) -> String {
    let (space, name) = match stock.name.split_once('.') {
        Some((module, name)) => (format!("gr::clradio::{module}"), name),
        None => ("gr::clradio".into(), &*stock.name),
    };
    let mut text = format!("\nnamespace {space} {{\n//! {}\n", spec.doc);
    for argument in &stock.arguments {
        let doc = argument.doc.or(spec.param(argument.param).ok().map(|param| param.doc));
        let _ = writeln!(text, "//! - {}: {}", argument.name, doc.unwrap_or_default());
    }
    let makers = makers(stock);
    let methods: String = stock.methods.iter().map(method).collect();
    format!(
        "{text}class {name} : public block\n{{\npublic:\n    using sptr = std::shared_ptr<{name}>;\n    \
         using block::block;\n{makers}{methods}}};\n}}\n"
    )
}

fn makers(Stock { name, arguments, .. }: &Stock) -> String {
    let value = |argument: &Argument| match argument.supplied {
        Some(Supplied::Weights(length, param)) => {
            format!("forms::weights({}, {length}, {param})", argument.name)
        }
        _ => format!("forms::to_pmt({})", argument.name),
    };
    let with_default = |argument: &Argument| match default(argument) {
        Some(default) => format!("{} = {default}", declaration(argument)),
        None => declaration(argument),
    };
    let all =
        arguments.iter().map(with_default).chain(["const std::string& device = \"auto\"".into()]);
    let mut text = format!(
        "\n    static sptr make({})\n    {{\n        return gnuradio::make_block_sptr<sptr::element_type>(\n            \
         \"{name}\", std::vector<pmt::pmt_t>{{{}}}, device);\n    }}\n",
        listed(all),
        listed(arguments.iter().map(value))
    );
    // A template, since C++ would convert a string literal to `bool` rather than `std::string`.
    for (given, next) in arguments.iter().enumerate().filter(|(_, next)| next.default.is_some()) {
        if cpp_type(next.form) != "std::string" {
            let (first, rest) = arguments.split_at(given);
            let taken = first.iter().map(declaration).chain(["const Name& device".into()]);
            let passed = first.iter().map(|argument| argument.name.into());
            let passed =
                passed.chain(rest.iter().filter_map(default)).chain(["std::string(device)".into()]);
            let _ = write!(
                text,
                "\n    template <class Name, forms::if_text<Name> = 0>\n    static sptr make({})\n    {{\n        \
                 return make({});\n    }}\n",
                listed(taken),
                listed(passed)
            );
        }
    }
    text
}

fn method(Method { name, doc, arguments, result, .. }: &Method) -> String {
    let values =
        listed(arguments.iter().map(|argument| format!("forms::to_pmt({})", argument.name)));
    let call = format!("this->call(\"{name}\", {{{values}}})");
    let (returns, body) = match result.map(cpp_type) {
        Some(returns) => (returns, format!("return forms::from_pmt<{returns}>({call})")),
        None => ("void", call),
    };
    let constant = if result.is_some() && arguments.is_empty() { " const" } else { "" };
    let arguments = listed(arguments.iter().map(declaration));
    format!("\n    //! {doc}\n    {returns} {name}({arguments}){constant} {{ {body}; }}\n")
}

fn cpp_type(form: Form) -> &'static str {
    match form {
        Form::Flag => "bool",
        Form::Int => "int64_t",
        Form::Real => "double",
        Form::Complex => "gr_complex",
        Form::Text | Form::Source | Form::Names => "std::string",
        Form::Ints => "std::vector<int>",
        Form::Reals => "std::vector<float>",
        Form::Doubles => "std::vector<double>",
        Form::Constellation | Form::Decisions => "forms::constellation",
        Form::Detector => "gr::digital::ted_type",
        Form::Interpolator => "gr::digital::ir_type",
        Form::Coding => "gr::digital::diff_coding_type",
        Form::Complexes => "std::vector<gr_complex>",
        Form::RealRows => "std::vector<std::vector<float>>",
        Form::ComplexRows => "std::vector<std::vector<gr_complex>>",
        Form::Waveform => "gr::analog::gr_waveform_t",
        Form::Window => "gr::fft::window::win_type",
        Form::TagPolicy => "gr::block::tag_propagation_policy_t",
    }
}

fn declaration(Argument { name, form, .. }: &Argument) -> String {
    match cpp_type(*form) {
        large if large.starts_with("std::") => format!("const {large}& {name}"),
        small => format!("{small} {name}"),
    }
}

fn default(argument: &Argument) -> Option<String> {
    let kind = cpp_type(argument.form);
    Some(match argument.default.as_ref()? {
        Datum::Flag(flag) => flag.to_string(),
        Datum::Integer(whole) => format!("{kind}({whole})"),
        Datum::Number(number) => format!("{kind}({:?})", number.re),
        Datum::Text(text) => format!("{kind}({text:?})"),
        Datum::Numbers(list) if !list.is_empty() => {
            format!("{kind}{{{}}}", listed(list.iter().map(|x| format!("{:?}f", x.re))))
        }
        _ => format!("{kind}()"),
    })
}

fn listed(parts: impl Iterator<Item = String>) -> String {
    Vec::from_iter(parts).join(", ")
}

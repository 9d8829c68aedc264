"""`clradio convert`, from stock blocks to ours and back."""

import pytest
import yaml
from support import ALL_CASES, AWKWARD, command, python
from test_grc import compile_flowgraph, home

__all__ = ["home"]
FIR = {
    "type": "fff",
    "decim": "2 * two",
    "taps": "[0.5] * two",
    "samp_delay": "1",
    "comment": AWKWARD,
}


def drawing(*stages):
    """Some blocks between a source and a sink, each as its id and its parameters."""
    ends = [
        ("blocks_vector_source_x", {"type": "float", "vector": "range(400)", "repeat": "False"}),
        ("blocks_vector_sink_x", {"type": "float"}),
    ]
    chain = [ends[0], *stages, ends[1], ("variable", {"value": "2"})]
    names = [f"b{n}" for n in range(len(stages) + 1)] + ["end", "two"]
    states = {"coordinate": [8, 96], "rotation": 180, "state": "enabled"}
    options = {"id": "drawn", "generate_options": "no_gui", "run_options": "run"}
    return {
        "options": {"parameters": options, "states": dict(states)},
        "blocks": [
            {"name": name, "id": key, "parameters": dict(values), "states": dict(states)}
            for name, (key, values) in zip(names, chain)
        ],
        "connections": [[a, "0", b, "0"] for a, b in zip(names, names[1:-1])],
        "metadata": {"file_format": 1},
    }


def convert(folder, source, *options):
    (folder / "in.grc").write_text(yaml.safe_dump(source))
    result = command("convert", folder / "in.grc", "-o", folder / "out.grc", *options)
    assert result.returncode == 0, result.stderr
    return yaml.safe_load((folder / "out.grc").read_text()), result.stdout


def output(path, home, before="pass"):
    name = compile_flowgraph(path, path.parent, home).stem
    code = f"import {name}; top = {name}.{name}(); {before}; top.run(); print(top.end.data()[:90])"
    return eval(python("-c", code, env=home, cwd=path.parent).stdout.splitlines()[-1])


def test_gnu_radios_examples_convert_compile_and_come_back(home, tmp_path):
    every = 1 if ALL_CASES else 5
    result = python("-m", "stock_examples", tmp_path, every, env=home)
    assert "PROBLEM" not in result.stdout and not result.returncode, (
        result.stdout + result.stderr[-999:]
    )
    flowgraphs, blocks = map(int, result.stdout.split()[-2:])
    assert flowgraphs > 60 / every and blocks > 300 / every


def test_it_gives_the_same_samples_and_lists_what_it_left(home, tmp_path):
    low_pass = {"type": "interp_fir_filter_fff", "interp": "3", "samp_rate": "100"}
    source = drawing(
        ("fir_filter_xxx", FIR),
        ("low_pass_filter", low_pass | {"cutoff_freq": "10", "width": "10"}),
        ("blocks_multiply_const_vxx", {"type": "float", "const": "two + 1"}),
        ("blocks_max_xx", {"type": "float"}),
        ("rational_resampler_xxx", {"type": "fff", "interp": "3", "decim": "two"}),
    )
    ours, said = convert(tmp_path, source, "--device", "native")
    assert "Converted 4 of 5" in said and "Left b4 (blocks_max_xx): clradio has no such" in said
    assert output(tmp_path / "out.grc", home) == pytest.approx(
        output(tmp_path / "in.grc", home), 1e-4, 1e-4
    )
    assert ours["blocks"][1]["parameters"]["decimation"] == "2 * two"
    for was, back in zip(source["blocks"], convert(tmp_path, ours, "--to-stock")[0]["blocks"]):
        assert (
            back | {"parameters": {key: back["parameters"][key] for key in was["parameters"]}}
            == was
        )


def test_setters_follow_a_variable_as_on_stock_and_nothing_dormant_wakes(home, tmp_path):
    source = drawing(
        ("iir_filter_xxx", {"type": "ffd", "fftaps": "[two]", "fbtaps": "[1, 0.5]"}),
        ("blocks_delay", {"type": "float", "delay": "two"}),
        ("pfb_arb_resampler_xxx", {"type": "fff", "rrate": "2", "taps": "", "atten": "50"}),
    )
    assert "Converted 3 of 3" in convert(tmp_path, source, "--device", "native")[1]
    ours, stock = (
        output(tmp_path / name, home, "top.set_two(2.5)") for name in ("out.grc", "in.grc")
    )
    assert ours == pytest.approx(stock, 1e-4, 1e-3)


def test_a_value_that_the_other_block_lacks_keeps_a_block_as_it_is(tmp_path):
    for stage, options, cause in [
        (("blocks_add_xx", {"type": "short"}), [], "none with type short"),
        (("clradio_fir_filter", {"type": "fff", "vlen": "4"}), ["--to-stock"], "has no vlen"),
    ]:
        result, said = convert(tmp_path, drawing(stage), *options)
        assert result == drawing(stage) and cause in said


def test_a_stock_id_on_our_block_is_refused(home, tmp_path):
    (tmp_path / "swapped.grc").write_text(yaml.safe_dump(drawing(("clradio_fir_filter", FIR))))
    with pytest.raises(AssertionError, match="move the value of decim to decimation"):
        compile_flowgraph(tmp_path / "swapped.grc", tmp_path, home)


@pytest.mark.parametrize("text", ["", "a: [", "<flow_graph>", "- 1", "blocks: [3]", "\0\xff"])
def test_what_is_no_flowgraph_is_refused_and_nothing_is_lost(tmp_path, text):
    (tmp_path / "in.grc").write_text(text)
    (tmp_path / "out.grc").write_text("mine")
    result = command("convert", tmp_path / "in.grc", "-o", tmp_path / "out.grc")
    assert result.returncode == 1 and "in.grc is no Companion flowgraph" in result.stderr
    assert (tmp_path / "out.grc").read_text() == "mine"


def test_every_block_keeps_what_companion_could_work_out(home):
    result = python("-m", "every_conversion", env=home)
    assert result.stdout.endswith("untried: []\n") and "PROBLEM" not in result.stdout, (
        result.stdout + result.stderr[-999:]
    )


def test_an_expression_keeps_the_import_of_a_converted_block(home, tmp_path):
    source = drawing(
        ("blocks_float_to_complex", {}),
        ("fir_filter_xxx", {"type": "ccc", "taps": "filter.firdes.low_pass(1, 8, 1, 2)"}),
        ("blocks_rotator_cc", {"phase_inc": "math.pi / 4"}),
        ("analog_quadrature_demod_cf", {"gain": "1/math.pi"}),
    )
    said = convert(tmp_path, source, "--device", "native")[1]
    assert "Converted 4 of 4" in said and "import_math: added" in said
    assert output(tmp_path / "out.grc", home)[-1] == pytest.approx(0.25, 1e-4)


def test_a_disabled_block_keeps_its_import_for_when_it_is_enabled(tmp_path):
    source = drawing(("analog_quadrature_demod_cf", {"gain": "1/math.pi"}))
    source["blocks"][1]["states"]["state"] = "disabled"
    ours = convert(tmp_path, source)[0]
    assert ours["blocks"][-1]["parameters"]["imports"] == "import math"
    assert len(convert(tmp_path, ours, "--to-stock")[0]["blocks"]) == len(source["blocks"])


def test_a_block_stays_if_companion_would_refuse_the_other_one(tmp_path):
    clashing = drawing(("blocks_abs_xx", {"type": "float"}))
    clashing["blocks"][-1]["name"] = "digital"
    for source, cause in [
        (clashing, "imports digital: rename"),
        (drawing(("single_pole_iir_filter_xx", {"alpha": "two"})), "needs 0 <= alpha <= 1"),
    ]:
        result, said = convert(tmp_path, source)
        assert result == source and cause in said


@pytest.mark.parametrize(
    "win", ["firdes.WIN_HANN", "window.WIN_HANN", "[window.WIN_HANN][two - 2]"]
)
def test_a_clenabled_filter_takes_any_expression_for_its_window(home, tmp_path, win):
    values = {"win": win, "samp_rate": "32000", "openCLPlatform": "4"}
    stages = ("blocks_float_to_complex", {}), ("clenabled_clHighPassFilter", values)
    (tmp_path / "in.grc").write_text(
        yaml.safe_dump(drawing(*stages, ("blocks_complex_to_real", {})))
    )
    # A Hann window starts with 0, and the default does not.
    assert output(tmp_path / "in.grc", home, "assert not top.b2.taps()[0]")[1] == 0

"""GNU Radio Companion's definitions and examples, through its own compiler."""

import ast
import os
import re
import shutil
import subprocess
import sys

import pytest
import yaml
from support import ALL_CASES, AWKWARD, OPENCL, ROOT, build_with_cmake, command, python

# The scanner has no display, and test_scanner.py runs it.
EXAMPLES = sorted(path for path in (ROOT / "flowgraphs").glob("*.grc") if path.stem != "scanner")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """The environment of a new user who has installed the definitions."""
    folder = tmp_path_factory.mktemp("home")
    env = {"HOME": str(folder), "CLRADIO_DEVICE": OPENCL, "QT_QPA_PLATFORM": "offscreen"}
    env |= {"XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", os.path.expanduser("~/.cache"))}
    result = command("install-grc", "--clenabled", env=env)
    assert result.returncode == 0, result.stderr
    return env


def compile_flowgraph(path, folder, home):
    grcc = shutil.which("grcc", path=f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}")
    result = subprocess.run(
        [grcc, "-o", folder, path], env={**os.environ, **home}, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return folder / f"{yaml.safe_load(path.read_text())['options']['parameters']['id']}.py"


@pytest.mark.parametrize("prefix", ["clradio_", "clenabled_"] if ALL_CASES else ["clradio_"])
def test_every_definition_compiles_and_runs(home, tmp_path, prefix):
    path = tmp_path / "all.grc"
    drawn = python(ROOT / "tests" / "python" / "draw_all.py", prefix, path, env=home)
    assert drawn.returncode == 0, drawn.stderr
    assert int(drawn.stdout.split()[-1]) >= {"clradio_": 100, "clenabled_": 35}[prefix]
    code = f"""
from {compile_flowgraph(path, tmp_path, home).stem} import everything
top = everything()
top.set_samp_rate(48_000)
top.run()
ends = [block for name, block in vars(top).items() if name.startswith("end_")]
print(len(ends) > 0, [end.alias() for end in ends if end.nitems_read(0) == 0])
"""
    result = python("-c", code, env=home, cwd=tmp_path)
    assert result.stdout.endswith("True []\n") and "ends the flowgraph" not in result.stderr, (
        result.stderr
    )


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_runs(home, tmp_path, path):
    code = f"""
import os
import re
from PyQt5 import Qt
from support import wait_until
from {compile_flowgraph(path, tmp_path, home).stem} import {path.stem} as example
application = Qt.QApplication([])
top = example()
top.start()
wait_until(lambda: top.display.nitems_read(0) > 0)
top.stop()
top.wait()
# With no event loop, Qt's sinks sometimes crash at exit, in a flowgraph of stock blocks too.
os._exit(0)
"""
    result = python("-c", code, env=home, cwd=tmp_path)
    assert result.returncode == 0 and "ends the flowgraph" not in result.stderr, result.stderr


def test_a_check_stops_a_wrong_value_in_an_example(home, tmp_path):
    text = (ROOT / "flowgraphs" / "spectrum_monitor.grc").read_text()
    (tmp_path / "wrong.grc").write_text(text.replace("overlap: '0.5'", "overlap: '1.5'"))
    with pytest.raises(AssertionError, match="0 <= overlap <= 0.99"):
        compile_flowgraph(tmp_path / "wrong.grc", tmp_path, home)


def test_a_stored_drawing_with_max_buffer_opens_and_message_ports_connect(home, tmp_path):
    drawing = yaml.safe_load((ROOT / "flowgraphs" / "spectrum_monitor.grc").read_text())
    ours = next(block for block in drawing["blocks"] if block["id"].startswith("clradio_"))
    ours["parameters"] |= {"max_buffer": "4096", "message_ports": "True"}
    debug = {"name": "debug", "id": "blocks_message_debug", "parameters": {}}
    drawing["blocks"].append(debug | {"states": ours["states"]})
    drawing["connections"].append([ours["name"], "messages", "debug", "store"])
    (tmp_path / "a.grc").write_text(yaml.safe_dump(drawing))
    code = compile_flowgraph(tmp_path / "a.grc", tmp_path, home).read_text()
    assert "max_buffer" not in code and f"(self.{ours['name']}, 'messages')" in code


def test_text_stays_text_in_the_code_of_an_example(home, tmp_path):
    drawing = yaml.safe_load((ROOT / "flowgraphs" / "spectrum_monitor.grc").read_text())
    ours = [block for block in drawing["blocks"] if block["id"].startswith("clradio_")]
    for block in ours:
        block["parameters"]["device"] = AWKWARD
    (tmp_path / "a.grc").write_text(yaml.safe_dump(drawing))
    code = ast.parse(compile_flowgraph(tmp_path / "a.grc", tmp_path, home).read_text())
    texts = [node.value for node in ast.walk(code) if isinstance(node, ast.Constant)]
    assert texts.count(AWKWARD) == len(ours) > 0


def test_text_stays_text_and_arithmetic_stays_live_in_cpp(home, tmp_path):
    path, text = tmp_path / "all.grc", f"{AWKWARD} True False gr.sizeof_int"
    python(ROOT / "tests" / "python" / "draw_all.py", "clradio_sig_source", path, env=home)
    drawing = yaml.safe_load(path.read_text())
    drawing["options"]["parameters"]["output_language"] = "cpp"
    for block in drawing["blocks"]:
        if block["id"] == "clradio_sig_source":
            block["parameters"] |= {"device": text, "wave_freq": "samp_rate/3"}
    path.write_text(yaml.safe_dump(drawing))
    code = (compile_flowgraph(path, tmp_path, home).with_suffix("") / "everything.cpp").read_text()
    literal = re.search(r'sig_source_c::make\(samp_rate, gr::analog::GR_COS_WAVE.*(".*")', code)[1]
    assert ast.literal_eval(f"b{literal}").decode() == text
    assert "->set_frequency(this->samp_rate * 1.0 / 3);" in code


def test_every_definition_builds_and_runs_as_cpp(home, tmp_path):
    path = tmp_path / "all.grc"
    python(ROOT / "tests" / "python" / "draw_all.py", "clradio_", path, env=home)
    drawing = yaml.safe_load(path.read_text())
    drawing["options"]["parameters"] |= {"output_language": "cpp", "gen_cmake": "On"}
    path.write_text(yaml.safe_dump(drawing))
    # Companion's own code has warnings.
    program = (
        build_with_cmake(compile_flowgraph(path, tmp_path, home).with_suffix(""), "") / "everything"
    )
    result = subprocess.run(
        [program], env=os.environ | home, capture_output=True, text=True, input=""
    )
    said = result.stdout + result.stderr
    assert result.returncode == 0 and '"auto" is' in said and "ends the flowgraph" not in said, said

"""The manual's Python, flowgraph and clradio command samples run. rustdoc runs the Rust ones."""

import os
import re
import subprocess
import sys

import pytest
from support import ROOT, command, noise, script

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def samples(language):
    found = (
        (page, re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)) for page in PAGES
    )
    return [pytest.param(blocks, id=page.stem) for page, blocks in found if blocks]


@pytest.fixture
def folder(tmp_path):
    """With the files that the samples name."""
    (tmp_path / "flowgraphs").symlink_to(ROOT / "flowgraphs")
    noise(2 * 300_000, "u1").tofile(tmp_path / "capture.cu8")
    (tmp_path / "copy.toml").write_text('version = 1\n[[block]]\nkind = "delay"\ndelay = 0')
    assert (
        command(
            "run",
            "copy.toml",
            "capture.cu8",
            "--rate",
            "2.4M",
            "-o",
            "capture.sigmf-meta",
            cwd=tmp_path,
        ).returncode
        == 0
    )
    return tmp_path


@pytest.mark.parametrize("blocks", samples("python"))
def test_python(folder, blocks):
    script("\n".join(blocks), cwd=folder)


@pytest.mark.parametrize("blocks", samples("toml"))
def test_flowgraphs(folder, blocks):
    for text in blocks:
        (folder / "sample.toml").write_text(text)
        result = command("run", "sample.toml", "capture.sigmf-meta", cwd=folder)
        assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("blocks", samples("sh"))
def test_commands(folder, blocks):
    stand_ins = (
        f'clradio() {{ "{sys.executable}" -m clradio "$@"; }}; rtl_sdr() {{ cat capture.cu8; }}'
    )
    for line in (
        line for text in blocks for line in text.splitlines() if re.match(r"(.*\| )?clradio ", line)
    ):
        result = subprocess.run(
            ["bash", "-c", f"{stand_ins}; {line}"], cwd=folder, capture_output=True, env=os.environ
        )
        assert result.returncode == 0, (line, result.stderr)

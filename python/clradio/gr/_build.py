"""Builds the C++ block and the preloaded library against the GNU Radio that this Python has."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from gnuradio import gr

from .. import _core, _locations
from .._accelerate.compiled import source
from .._gnuradio import release

_BLOCK_TRIAL = """
import sys
from clradio import _core
from clradio.gr import _compiled
member = _core.Member("magnitude", {}, "native")
_compiled.load(sys.argv[1]).block("trial", member.handle()).to_basic_block()
"""
_LIBRARY_TRIAL = "import ctypes, sys; ctypes.CDLL(sys.argv[1])"


class BuildError(Exception):
    """The C++ code could not be built. The message names the cause."""


def build() -> Path:
    """Build the C++ block unless a working one is in place, and return its path."""
    hint = (
        "\nIts pybind11 must fit the one that GNU Radio was built with, "
        f"which gives {_locations.pybind11_abi()}"
    )
    return _build(_locations.block(), "the C++ block", "python", _BLOCK_TRIAL, hint)


def build_preloaded_library() -> Path:
    """The same for the library with which `clradio accelerate` reaches compiled code."""
    target = _locations.preloaded_library()
    return _build(target, "the library for compiled programs", "preload", _LIBRARY_TRIAL)


def headers() -> Path | None:
    """The folder that holds GNU Radio's headers."""
    return _folder_with("gnuradio/block.h")


def _build(target: Path, title: str, project: str, trial: str, hint: str = "") -> Path:
    if target.exists() and not _problem_with(target, trial):
        return target
    # A conda environment's own tools match its GNU Radio, so use them even if it is not activated.
    path = os.pathsep.join([str(Path(sys.prefix, "bin")), os.environ.get("PATH", os.defpath)])
    if missing := _missing(path):
        what, debian, conda = (" ".join(dict.fromkeys(names)) for names in zip(*missing))
        raise BuildError(
            f"building it needs {what.rstrip(',')}. Install them with\n"
            f"  sudo apt install {debian}\n"
            f"or, in conda, with\n  conda install -c conda-forge {conda}"
        )
    print(f"Building {title} for GNU Radio {gr.version()}", flush=True)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        built = _compile(Path(folder), project, path) / target.name
        if problem := _problem_with(built, trial):
            raise BuildError(f"it does not load: {problem}{hint}")
        built.replace(target)
    return target


def _folder_with(header: str) -> Path | None:
    folders = [Path(prefix, "include") for prefix in (gr.prefix(), sys.prefix, "/usr")]
    folders += [Path("/usr/local/include"), Path(sysconfig.get_path("include"))]
    return next((folder for folder in folders if (folder / header).exists()), None)


def _missing(path: str) -> list[tuple[str, str, str]]:
    """What is missing, with its Debian package and its conda package."""

    def has_header(name: str) -> bool:
        return _folder_with(name) is not None

    def has_program(*names: str) -> bool:
        return any(shutil.which(name, path=path) for name in names)

    compiler = os.environ.get("CXX", "").split()[:1] or ["c++", "g++", "clang++"]
    needs = [
        (has_program(*compiler), "a C++ compiler,", "g++", "cxx-compiler"),
        (has_program("cmake"), "CMake,", "cmake", "cmake"),
        (has_program("make"), "make,", "make", "make"),
        (has_header("gnuradio/block.h"), "GNU Radio's headers,", "gnuradio-dev", "gnuradio-core"),
        (has_header("boost/thread.hpp"), "Boost's headers,", "libboost-dev", "libboost-devel"),
        (has_header("pybind11/pybind11.h"), "pybind11,", "pybind11-dev", "pybind11"),
        (has_header("Python.h"), "Python's headers,", "python3-dev", "python"),
    ]
    return [(what, debian, conda) for found, what, debian, conda in needs if not found]


def _compile(folder: Path, project: str, path: str) -> Path:
    for name, text in _core.gr_sources():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    if project == "preload" and (found := headers()):
        (folder / project / "classes.cc").write_text(source.classes(found, release()), "utf-8")
    settings = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_PREFIX_PATH": f"{gr.prefix()};{sys.prefix}",
        "GNURADIO_WANTED": f"{gr.major_version()}.{gr.api_version()}.{gr.minor_version()}",
        "GNURADIO_PYBIND11_ID": _locations.pybind11_abi(),
        "Python3_EXECUTABLE": sys.executable,
        "PYTHON_EXECUTABLE": sys.executable,
    }
    options = [f"-D{name}={value}" for name, value in settings.items()]
    for step in (["-S", project, "-B", "build", *options], ["--build", "build"]):
        result = _run(["cmake", *step], cwd=folder, env={**os.environ, "PATH": path})
        if result.returncode:
            raise BuildError(f"CMake failed:\n{result.stdout[-4000:]}")
    return folder / "build"


def _problem_with(module: Path, trial: str) -> str:
    """Why a module doesn't load, or "". A child process tries it, since a mismatch can crash."""
    result = _run([sys.executable, "-c", trial, str(module)])
    last_line = result.stdout.strip().rpartition("\n")[2]
    return (last_line or f"the exit status is {result.returncode}") if result.returncode else ""


def _run(
    command: list[str], cwd: Path | None = None, env: dict[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        cwd=cwd,
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )

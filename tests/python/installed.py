"""Runs the README's NumPy and command examples on an installed package. It needs only NumPy."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

README = (Path(__file__).resolve().parents[2] / "README.md").read_text("utf-8")
COPY = 'version = 1\n[[block]]\nkind = "delay"\ndelay = 0'
# SoapySDR is kept from the system's modules, since some search the network for radios.
os.environ["SOAPY_SDR_ROOT"] = str(Path(__file__).resolve().parent / "soapy")


def clradio(line, **options):
    subprocess.run([sys.executable, "-m", *shlex.split(line)], check=True, **options)


def main():
    # A carrier 10 kHz above the centre, in 8-bit samples.
    tone = np.exp(2j * np.pi * 10e3 / 2.4e6 * np.arange(2_400_000))
    noise = np.random.default_rng(0).standard_normal(2 * len(tone))
    (127.5 + 50 * tone.view(float) + 3 * noise).round().astype("u1").tofile("capture.cu8")
    Path("copy.toml").write_text(COPY)
    clradio("clradio run copy.toml capture.cu8 --rate 2.4M -o capture.sigmf-meta")

    code = "".join(it for it in re.findall(r"```python\n(.*?)```", README, re.S) if "Chain" in it)
    names = {"taps": np.ones(8) / 8}
    exec(code, names)
    assert abs(names["audio"].mean() / (2 * np.pi * 10e3 / 300e3) - 1) < 0.01
    assert abs(names["limited"]).max() < 0.501

    shell = "".join(re.findall(r"```sh\n(.*?)```", README, re.S))
    for line in re.findall(r"clradio (?:devices|run|scan).*", shell):
        with open("capture.cu8", "rb") as radio:
            clradio(line, stdin=radio)
    assert all(Path(name).stat().st_size for name in ("spectrum.png", "found.sigmf-meta"))
    assert len(list(Path("heard").glob("*.wav"))) == 1
    print("The README's examples work.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
        os.chdir(Path.home())

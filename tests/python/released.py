"""Lists what programs and .grc files can depend on, a class or a definition on each line.

released.txt is this script's output on the last release. Every fact in it must stay.
"""

import inspect
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import clradio
import clradio.clenabled
import clradio.gr
from gnuradio import gr


def arguments(name, thing):
    for place, each in enumerate(inspect.signature(thing).parameters.values()):
        where = "keyword" if each.kind in (each.KEYWORD_ONLY, each.VAR_KEYWORD) else place
        yield f"{name} {where} {each.name}" + (
            "" if each.default is each.empty else f"={each.default!r}"
        )


def names():
    # What GNU Radio gives every block varies with its version.
    inherited = {*dir(gr.basic_block), *dir(gr.block), *dir(gr.hier_block2)}
    for module in (clradio, clradio.gr, clradio.gr.pfb, clradio.clenabled):
        for name in module.__all__:
            thing, full = getattr(module, name), f"{module.__name__}.{name}"
            yield full
            if inspect.isclass(thing) and not issubclass(thing, Exception):
                yield from arguments(full, thing)
                yield from (f"{full}.{m}" for m in dir(thing) if m[0] != "_" and m not in inherited)


def definitions():
    with tempfile.TemporaryDirectory() as folder:
        install = ["-m", "clradio", "install-grc", "--clenabled", "--into", folder]
        subprocess.run([sys.executable, *install], check=True, capture_output=True)
        for block in (json.loads(path.read_text()) for path in sorted(Path(folder).iterdir())):
            for each in block["parameters"]:
                yield f"{block['id']} {each['id']}={each['default']}"
                yield from (
                    f"{block['id']} {each['id']}:{option}" for option in each.get("options", [])
                )
            for side in ("inputs", "outputs"):
                for place, port in enumerate(block.get(side, [])):
                    yield f"{block['id']} {side} {place} {port.get('id', 'stream')}"


def facts():
    """Each subject, with all that is known of it."""
    subjects = {}
    for line in [*names(), *definitions()]:
        subject, _, fact = line.partition(" ")
        if not fact and subject.rpartition(".")[0] in subjects:
            subject, _, fact = subject.rpartition(".")
            fact = f".{fact}"
        subjects.setdefault(subject, []).extend(filter(None, [fact]))
    return subjects


if __name__ == "__main__":
    for subject, known in facts().items():
        print(subject, *known, sep="\t")

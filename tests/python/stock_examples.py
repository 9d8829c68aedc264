"""Converts GNU Radio's example flowgraphs there and back, and prints what goes wrong.

It runs in a process of its own, since GNU Radio Companion finds its folders on import.
"""

import contextlib
import io
import sys
from pathlib import Path

from clradio._grc.command import main
from companion import platform
from gnuradio import gr

folder, moved, count = Path(sys.argv[1]), 0, 0


def compiled(path):
    """The flowgraph as Companion has read it, or why that writes no Python for it."""
    try:
        graph = platform.make_flow_graph(str(path))
        graph.rewrite()
        graph.validate()
        if not graph.is_valid():
            return "; ".join(graph.get_error_messages())
        generator = platform.Generator(graph, str(folder))
        generator.write()
        if generator.file_path.endswith(".py"):
            compile(Path(generator.file_path).read_text(), path.name, "exec")
    except Exception as error:
        return repr(error)
    return graph


def facts(graph):
    data = graph.export_data()
    return (
        sorted(data["blocks"], key=lambda block: block["name"]),
        data["connections"],
        data["options"],
    )


examples = sorted(Path(gr.prefix(), "share", "gnuradio", "examples").rglob("*.grc"))
for path in examples[:: int(sys.argv[2])]:
    ours, back = folder / "ours.grc", folder / "back.grc"
    with contextlib.redirect_stdout(io.StringIO()) as said:
        failed = main([str(path), "-o", str(ours)])
        if "Converted 0 " in said.getvalue() or isinstance(before := compiled(path), str):
            continue
        failed = failed or main([str(ours), "-o", str(back), "--to-stock"])
        converted, after = compiled(ours), compiled(back)
    if failed or isinstance(converted, str) or isinstance(after, str):
        print("PROBLEM", path.name, converted, after)
    elif facts(after) != facts(before):
        print(
            "PROBLEM",
            path.name,
            "came back as",
            [b for b in facts(after)[0] if b not in facts(before)[0]],
        )
    elif len(converted.connections) != len(before.connections):
        print("PROBLEM", path.name, "lost connections")
    else:
        count += 1
        moved += sum(block.key.startswith("clradio_") for block in converted.blocks)
print(count, moved)

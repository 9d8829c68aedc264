"""Draws a flowgraph with every definition whose id has a prefix, in every type or in one.

It runs in a process of its own, since GNU Radio Companion finds its folders on import.
"""

import sys
from pathlib import Path

from companion import platform
from support import ALL_CASES

prefix, path = sys.argv[1], Path(sys.argv[2])
graph = platform.make_flow_graph()
kernels = path.with_suffix(".cl")
kernels.write_text("""
    __kernel void clKernel1To1(__global int *a, __global int *y) { y[get_global_id(0)] = 1; }
    __kernel void clKernel2To1(__global int *a, __global int *b, __global int *y) { y[0] = 2; }
""")


def set_values(block, **values):
    for name, value in values.items():
        if name in block.params:
            block.params[name].set_value(str(value))
    return block


def add(key, name="block", **values):
    return set_values(graph.new_block(key), id=f"{name}_{len(graph.blocks)}", **values)


def size(port):
    kind = {"sc8": "short", "sc16": "int"}.get(port.dtype, port.dtype)
    return {"type": kind, "vlen": port.vlen}


set_values(graph.options_block, id="everything", generate_options="no_gui", run_options="run")
set_values(graph.new_block("variable"), id="samp_rate", value=32000)
blocks = []
for key in sorted(key for key in platform.block_classes if key.startswith(prefix)):
    types = [p["options"] for p in platform.block_classes[key].parameters_data if p["id"] == "type"]
    types = types[0] if types else [""]
    for kind in types if ALL_CASES else [types[len(blocks) % len(types)]]:
        # These three parameters have no usable default, or a slow one.
        blocks.append(
            add(key, type=kind, file=kernels, fnname=key.partition("_")[2], integration=16)
        )
graph.rewrite()

wires = []
for block in blocks:
    for port in block.sinks:
        if port.domain == "stream":
            head = add("blocks_head", num_items=max(32, 40_000 // port.vlen), **size(port))
            wires += [(add("blocks_null_source", **size(port)), head), (head, port)]
    for port in block.active_sources:
        if port.domain == "stream":
            # A detector finds nothing in silence, and a selector feeds only one output.
            is_quiet = "cfar" in block.key or ("selector" in block.key and port.key != "0")
            end = add("blocks_null_sink", "quiet" if is_quiet else "end", **size(port))
            if any(sink.domain == "stream" for sink in block.sinks):
                wires.append((port, end))
            else:
                head = add("blocks_head", **size(port))
                wires += [(port, head), (head, end)]
graph.rewrite()
for start, end in wires:
    graph.connect(getattr(start, "sources", [start])[0], getattr(end, "sinks", [end])[0])
graph.rewrite()
graph.validate()
assert graph.is_valid(), "\n".join(graph.get_error_messages())
platform.save_flow_graph(str(path), graph)
print(len(blocks))

"""Converts each block that `clradio convert` knows, both ways, and prints what Companion refuses.

Each is drawn alone, with a variable for every name that its imports give. It runs in a process of
its own, since GNU Radio Companion finds its folders on import.
"""

import copy

from clradio._grc.command import _installed
from clradio._grc.convert import Converter
from clradio._grc.stock_ids import ROWS
from companion import platform

entries = _installed({row.stock for row in ROWS} | {"options"})
forth, back = (Converter(entries, to_stock, None) for to_stock in (False, True))
# Where the stock definitions have no default that works alone.
NEEDED = {"taps": "[1, 2]", "fftaps": "[1]", "fbtaps": "[1]", "symbol_table": "[1, -1]"}
NEEDED |= {"gain": "1", "order": "2", "sps": "4", "omega": "4", "in_type": "byte"}
NEEDED |= {"input_size": "64", "cp_len": "16"}


def block(name, key, state="enabled", **values):
    states = {"coordinate": [8, 8], "rotation": 0, "state": state}
    return {"name": name, "id": key, "parameters": values, "states": states}


def drawing(*blocks):
    options = {"parameters": {"id": "drawn", "generate_options": "no_gui"}, "states": {}}
    blocks = [*blocks, block("samp_rate", "variable", value="32000")]
    return {"options": options, "blocks": blocks, "connections": [], "metadata": {"file_format": 1}}


def loaded(drawn):
    graph = platform.make_flow_graph()
    graph.import_data(copy.deepcopy(drawn))
    graph.rewrite()
    graph.validate()
    return graph


def errors(drawn):
    return [text for _, text in loaded(drawn).iter_error_messages() if "not connected" not in text]


def converted(drawn, converter):
    drawn = copy.deepcopy(drawn)
    return drawn, sum(bool(outcome.becomes) for outcome in converter.convert(drawn))


def variants(params):
    """Its defaults with each type, and then with every real number as a float."""
    empty = {"real": "0.5", "float": "0.5", "int": "8"}
    base = {n: empty[p.dtype] for n, p in params.items() if p.dtype in empty and not p.value}
    base |= {name: value for name, value in NEEDED.items() if name in params}
    for kind in params["type"].options if "type" in params else []:
        yield base | {"type": kind}
    reals = [name for name, param in params.items() if param.dtype in ("real", "float")]
    yield base | {name: f"1.0 * ({base.get(name, params[name].value)})" for name in reals}


moved, always = set(), loaded(drawing()).namespace.keys()
for key, (there, home) in [
    *((key, (forth, back)) for key in sorted({row.stock for row in ROWS})),
    *((key, (back, forth)) for key in sorted({row.ours for row in ROWS})),
]:
    alone = loaded(drawing(block("b", key)))
    names = sorted(alone.namespace.keys() - always)
    users = [block(f"v_{name}", "variable", value=f"{name}.__name__") for name in names]
    for values in variants(alone.get_block("b").params):
        source = drawing(block("b", key, **values), *users)
        result, count = converted(source, there)
        if not count:
            continue
        if not (problems := errors(result)):
            moved.add(key)
        elif not errors(source):
            print("PROBLEM", key, values, problems)
        if len(again := converted(result, home)[0]["blocks"]) != len(source["blocks"]):
            print("PROBLEM", key, "came back as", again)
print("untried:", sorted({row.stock for row in ROWS} - moved))

"""Changes the blocks of a Companion flowgraph from stock ones to ours, or back."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from . import filters, imports, ours
from .parts import Entry
from .stock_ids import ROWS, Row

# Every block has these.
_COMMON = {"affinity", "alias", "comment", "id", "maxoutbuf", "minoutbuf"}
# What a stock block has that ours has no place for is kept in the file under this key, which
# Companion ignores, for the way back.
_KEPT = "stock"
# Stored files may have this parameter of ours, which never had an effect.
_RETIRED = "max_buffer"
# Some versions of GNU Radio show these, and ignore them.
_DORMANT = {"atten"}


class UnfitError(Exception):
    """Why a block stays as it is."""


class Outcome(NamedTuple):
    name: str
    was: str
    # Its new id, or else why it has none.
    becomes: str = ""
    why: str = ""
    notes: tuple[str, ...] = ()


class _Definition:
    def __init__(self, entry: Entry) -> None:
        self.params = {each["id"]: each for each in entry.get("parameters") or []}
        ports = [*(entry.get("inputs") or []), *(entry.get("outputs") or [])]
        self.messages = [p.get("id", p.get("label")) for p in ports if p.get("domain") == "message"]
        self.asserts: list[str] = entry.get("asserts") or []
        uses = str([ports, (entry.get("templates") or {}).get("make")])
        self.unused = {name for name in self.params if not re.search(rf"\b{name}\b", uses)}
        self.is_between = all(
            any(port.get("domain", "stream") == "stream" for port in entry.get(side) or [])
            for side in ("inputs", "outputs")
        )

    def options(self, name: str) -> list[str]:
        param = self.params.get(name, {})
        return list(map(str, param["options"])) if param.get("dtype") == "enum" else []

    def dtype(self, name: str) -> str:
        return str(self.params.get(name, {}).get("dtype"))

    def default(self, name: str) -> str:
        """As Companion takes it."""
        param = self.params[name]
        return str(param.get("default", param.get("options", [""])[0]))


class Converter:
    def __init__(self, stock: dict[str, Entry], to_stock: bool, device: str | None) -> None:
        """`stock` has the installed definitions, by their ids."""
        entries = stock | {each["id"]: each for each in ours.definitions() + filters.definitions()}
        self._entries, self._to_stock, self._device = entries, to_stock, device

    def convert(self, drawing: Entry) -> Iterator[Outcome]:
        """Tells of each block that has moved, and of each that might have."""
        before = imports.provided(drawing["blocks"], self._entries)
        yield from self._convert_blocks(drawing)
        for name, statement in imports.keep(before, drawing, self._entries):
            yield Outcome(name, "", notes=(f"added, for expressions that need `{statement}`",))

    def _convert_blocks(self, drawing: Entry) -> Iterator[Outcome]:
        for block in drawing["blocks"]:
            was, why = block["id"], "there is no such stock block" if self._to_stock else ""
            rows = [r for r in ROWS if was == (r.ours if self._to_stock else r.stock)]
            # A block goes back to the one that it came from.
            rows.sort(key=lambda row: row.stock != block.get(_KEPT, {}).get("id"))
            for row in (row for row in rows if row.stock in self._entries):
                try:
                    yield self._move(block, row, drawing)
                    break
                except UnfitError as error:
                    why = str(error)
            else:
                is_ours = was.startswith("clradio_")
                is_between = was in self._entries and _Definition(self._entries[was]).is_between
                if is_ours == self._to_stock and (why or is_between):
                    yield Outcome(block["name"], was, why=why or "clradio has no such block")

    def _move(self, block: Entry, row: Row, drawing: Entry) -> Outcome:
        stock, own = (_Definition(self._entries[key]) for key in (row.stock, row.ours))
        # What the stock block never passes on must not begin to act.
        row = row._replace(only_stock=dict.fromkeys(stock.unused & _DORMANT, "*") | row.only_stock)
        given = {name: str(value) for name, value in (block.get("parameters") or {}).items()}
        target = stock if self._to_stock else own
        for link in drawing.get("connections") or []:
            for name, port in _ends(link):
                if name == block["name"] and not port.isdigit() and port not in target.messages:
                    raise UnfitError(f"the other block has no port {port}")
        new_id = row.stock if self._to_stock else row.ours
        if taken := imports.clash(drawing, self._entries[new_id], self._entries[block["id"]]):
            raise UnfitError(f"the other block imports {taken}: rename the block of that name")
        if self._to_stock:
            kept = block.get(_KEPT, {})
            values, notes = _to_stock(row, stock, own, given, kept.get("parameters"))
            _check(stock, values, drawing)
            block.pop(_KEPT, None)
        else:
            values, left, notes = _to_ours(row, stock, own, given)
            _check(own, values, drawing)
            values |= {"device": self._device} if self._device else {}
            block[_KEPT] = {"id": row.stock, "parameters": left}
        was, block["id"] = block["id"], new_id
        block["parameters"] = dict(sorted(values.items()))
        return Outcome(block["name"], was, block["id"], notes=tuple(notes))


def _ends(link: Any) -> list[tuple[str, str]]:
    if isinstance(link, dict):
        link = [link[f"{end}_{part}_id"] for end in ("src", "snk") for part in ("blk", "port")]
    return [(link[0], str(link[1])), (link[2], str(link[3]))]


def _check(target: _Definition, values: dict[str, str], drawing: Entry) -> None:
    """Applies the other block's assertions, as far as its values are numbers or name numbers."""
    variables = {b["name"]: b["parameters"].get("value") for b in drawing["blocks"]}
    numbers: dict[str, float] = {}
    for name, value in values.items():
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            number = ast.literal_eval(str(variables.get(value.strip(), value)).strip())
            numbers |= {name: number} if isinstance(number, (int, float)) else {}
    for assertion in target.asserts:
        condition = assertion.strip().removeprefix("${").removesuffix("}").strip()
        # The condition is from an installed definition. Nothing of the flowgraph is executed.
        with suppress(ArithmeticError, AttributeError, NameError, SyntaxError, TypeError):
            if not eval(condition, {"__builtins__": {}}, numbers):
                raise UnfitError(f"the other block needs {condition}")


def _as_whole(value: str) -> str:
    """For a field that takes only whole numbers, from one that takes `48e3` too."""
    return value if re.fullmatch(r"\s*(-?\d+|int\([^()]*\))\s*", value) else f"int({value})"


def _types(stock: _Definition, own: _Definition, name: str) -> dict[str, str]:
    """Our option for each stock one. Where that is a word, ours has its letter."""
    choices, pairs = own.options("type"), {}
    for option in stock.options(name):
        letter = {"complex": "c", "float": "f", "int": "i", "short": "s"}.get(option)
        alike = [each for each in choices if letter and each.lstrip("b").startswith(letter)]
        if option in choices or alike:
            pairs[option] = option if option in choices else alike[0]
    return pairs


def _to_ours(
    row: Row, stock: _Definition, own: _Definition, given: dict[str, str]
) -> tuple[dict[str, str], dict[str, str], list[str]]:
    """Our values, the stock ones that those don't tell, and what to say of them."""
    values, left, notes = dict(row.only_ours), {}, []
    for name, value in ({name: stock.default(name) for name in stock.params} | given).items():
        target = row.renamed.get(name, name)
        # Companion would take the default too.
        acts = value if value in (stock.options(name) or [value]) else stock.default(name)
        if name in row.only_stock:
            if row.only_stock[name] not in ("*", acts.strip()):
                raise UnfitError(f"clradio has none with {name} {value}")
        elif name in _COMMON:
            values[name] = value
        elif name not in stock.params:
            notes += [f"{name}: {value} has no effect, as on the stock block"] if value else []
        elif target not in own.params:
            raise UnfitError(f"clradio's has no {name}")
        elif target == "type":
            values[target] = _types(stock, own, name).get(acts, "")
            if not values[target]:
                raise UnfitError(f"clradio has none with {name} {value}")
            value = acts if acts == value else value
        else:
            # An empty field stands for no taps, or for the usual bandwidth.
            is_none = not acts.strip() and target in ("taps", "fractional_bw", "channel_map")
            values[target] = own.default(target) if is_none else acts
            if values[target] not in (own.options(target) or [values[target]]):
                raise UnfitError(f"clradio has none with {name} {value}")
            if stock.dtype(name) in ("real", "float") and own.dtype(target) == "int":
                values[target] = _as_whole(values[target])
            acts = values[target]
        if name not in _COMMON and (
            target not in values or name in row.only_stock or acts != value
        ):
            left[name] = value
    return values, left, notes


def _to_stock(
    row: Row,
    stock: _Definition,
    own: _Definition,
    given: dict[str, str],
    kept: dict[str, str] | None,
) -> tuple[dict[str, str], list[str]]:
    """`kept` is None unless the block is as `convert` made it from a stock one."""
    was_stock, kept = kept is not None, kept or {}
    names = {ours: name for name, ours in row.renamed.items()}
    values = {name: value for name, value in row.only_stock.items() if value != "*"}
    values, notes = values | {n: v for n, v in kept.items() if n in row.only_stock}, []
    for name, value in ({name: own.default(name) for name in own.params} | given).items():
        target = names.get(name, name)
        if name in _COMMON:
            values[name] = value
        elif name in row.only_ours:
            if value != row.only_ours[name]:
                raise UnfitError(f"the stock block has none with {name} {value}")
        elif name not in own.params:
            if value != "None" and name != _RETIRED:
                raise UnfitError(f"it has a value for {name}, which is none of its parameters")
        elif name == "device":
            notes += [f"{name}: {value} is left out"] if value != own.default(name) else []
        elif target not in stock.params or target in row.only_stock:
            if value.strip() != own.default(name):
                raise UnfitError(f"the stock block has no {name}")
        else:
            types = {mine: theirs for theirs, mine in _types(stock, own, target).items()}
            values[target] = types.get(value, value) if name == "type" else value
            if values[target] not in (stock.options(target) or [values[target]]):
                raise UnfitError(f"the stock block has none with {name} {value}")
            if own.dtype(name) == "real" and stock.dtype(target) == "int" and not was_stock:
                values[target] = _as_whole(value)
    if row.only_stock.get("vlen") == "*":
        values.setdefault("vlen", f"len({values['const']})")
    # What had to be written another way goes back as it was, unless it has been changed since.
    if _to_ours(row, stock, own, values | kept)[0] == _to_ours(row, stock, own, values)[0]:
        values |= kept
    return values, notes

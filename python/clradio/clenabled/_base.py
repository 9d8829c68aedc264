"""gr-clenabled's codes, and the forms that its classes take here."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from os import environ
from typing import Any, TypeVar

from gnuradio import gr

from .. import _core
from ..gr import _lifetime
from ..gr._block import Block
from ..gr._fallback import WORK_DONE
from ..gr._log import log

T = TypeVar("T")
TYPES = {1: "complex", 2: "real", 3: "int"}
FLOAT_TYPES = {1: "complex", 2: "real"}


def decode(name: str, code: int, meanings: Mapping[int, T]) -> T:
    if code not in meanings:
        raise ValueError(f"{name} must be one of {', '.join(map(str, meanings))}, not {code!r}")
    return meanings[code]


def device(platform_type: int, selector: int, platform: int, index: int) -> str:
    """The name of the device that gr-clenabled's four numbers choose."""
    kind = decode("the platform type", platform_type, {1: "gpu", 2: "accelerator", 3: "cpu", 4: ""})
    specific = decode("devSelector", selector, {1: False, 2: True})
    if not specific and (not kind or environ.get("CLRADIO_DEVICE", "").strip()):
        return "auto"
    if not specific and kind != "accelerator":
        return kind
    prefix = f"{platform}:" if specific else ""
    fitting = [
        d["id"] for d in _core.devices() if d["id"].startswith(prefix) and kind in ("", d["kind"])
    ]
    if not 0 <= index * specific < len(fitting):
        where = f" number {index} on platform {platform}" if specific else ""
        raise _core.DeviceError(
            f"there is no {kind or 'device'}{where}; `clradio devices` lists them"
        )
    return str(fitting[index * specific])


class Mapped(Block):
    """One of our blocks, under the name of the subclass."""

    def _map(self, kind: str, on: str, **params: Any) -> None:
        Block.__init__(self, type(self).__name__, _core.Member(kind, params, on))


def part(kind: str, on: str, **params: Any) -> Block:
    return Block(f"clradio_{kind}", _core.Member(kind, params, on))


def item_sizes(block: Block) -> list[list[int]]:
    """Those of its inputs, and those of its outputs."""
    return [sizes for _, _, sizes in block._member.ports()]


class Assembly(gr.hier_block2):
    """Several blocks, under the name of the subclass."""

    def _ports(self, inputs: Sequence[int], outputs: Sequence[int]) -> None:
        """All ports on one side have the same item size."""
        signatures = (
            gr.io_signature(len(sizes), len(sizes), max(sizes, default=0))
            for sizes in (inputs, outputs)
        )
        gr.hier_block2.__init__(self, type(self).__name__, *signatures)
        self._parts: list[Block | Reporter] = []

    def _join(self, *points: Any) -> None:
        """Connect blocks, and remember them."""
        blocks = (point[0] if isinstance(point, tuple) else point for point in points)
        self._parts += [block for block in blocks if block is not self]
        self.connect(*points)

    def failure(self) -> BaseException | None:
        """Return the error with which one of its blocks ended the latest run, if any did."""
        return next(filter(None, (block.failure() for block in self._parts)), None)


class Reporter(gr.sync_block):
    """A sink that calls `report` with one item of each input."""

    def __init__(self, in_sig: list[Any], report: Callable[..., None]) -> None:
        super().__init__("clradio_reporter", in_sig, None)
        self._report = report
        self._error: BaseException | None = None

    def to_basic_block(self) -> Any:
        _lifetime.hold(self)
        return super().to_basic_block()

    def failure(self) -> BaseException | None:
        return self._error

    def start(self) -> bool:
        self._error = None
        return True

    def work(self, inputs: list[Any], _: Any) -> int:
        try:
            for items in zip(*inputs):
                self._report(*items)
        except Exception as error:
            self._error = error.with_traceback(None)
            log.error("%s ends the flowgraph: %s", self.alias(), error)
            return WORK_DONE
        return len(inputs[0])

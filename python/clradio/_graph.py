"""Blocks joined into something that can be called with arrays."""

from __future__ import annotations

from collections.abc import Iterable
from operator import index
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from . import _arrays, _core
from ._arrays import DeviceArray
from ._block import Block
from ._messages import Messaging
from ._wiring import Node, Wire, Wiring

_BURST = [
    ("start", "i8"),
    ("length", "i8"),
    ("frequency", "f8"),
    ("bandwidth", "f8"),
    ("snr", "f8"),
]
# The blocks that make a vector of each channel.
_BY_CHANNEL = ("power_spectrum", "short_time_fft")


class Port(NDArrayOperatorsMixin):
    """A stream in a `Graph`. For a block with several outputs, `port[1]` is the second."""

    def __init__(self, graph: Graph, node: int, output: int = 0) -> None:
        self._graph, self._node, self._output = graph, node, output
        self._wires = graph._added[node]

    __eq__, __ne__, __hash__ = object.__eq__, object.__ne__, object.__hash__

    def __getitem__(self, output: int) -> Port:
        if not 0 <= index(output) < len(self._wires):
            raise IndexError(f"there is no output {output}")
        return Port(self._graph, self._node, output)

    def _all(self) -> list[Port]:
        return [self[output] for output in range(len(self._wires))]

    def __array_ufunc__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(
            "a stream only goes into blocks: put the arithmetic into a function with "
            "@clradio.block, and call its block on the stream"
        )


class Graph(Messaging, Wiring):
    """Blocks with any connections, which keep their state from call to call.

    Describe it with `input`, `add` and `output`, and then call it with an array for each input.

    Args:
        axis: The arrays' axis of time, with all others as channels. By default, rows are items.
    """

    def __init__(self, device: _core.Device | str = "auto", *, axis: int | None = None) -> None:
        Messaging.__init__(self)
        Wiring.__init__(self, _arrays.open_device(device))
        self._axis = None if axis is None else index(axis)
        # The outputs of each input and block that was added. A composed block is several nodes.
        self._added: list[list[Wire]] = []

    def input(self) -> Port:
        """Add an input. Its type follows from the first samples that it gets."""
        self._check_unstarted()
        self._inputs += 1
        return self._port([(-self._inputs, 0)])

    def add(self, block: Block, *inputs: Port) -> Port:
        """Add a block that reads some streams, and return its output."""
        self._check_unstarted()
        if not isinstance(block, Block):
            raise TypeError(f"{block!r} is not a block, such as clradio.Magnitude()")
        wires = [self._wire(port) for port in inputs]
        return self._port(
            self._add_parts(block, wires) if block._parts else self._add(block, wires)
        )

    def _port(self, wires: list[Wire]) -> Port:
        self._added.append(wires)
        return Port(self, len(self._added) - 1)

    def _add_parts(self, block: Block, inputs: list[Wire]) -> list[Wire]:
        parts, first = block._parts, len(self._nodes)
        if not parts or parts._inputs != len(inputs):
            raise ValueError(f"{block!r} takes {block._input_count()} input(s), not {len(inputs)}")

        def moved(wires: list[Wire]) -> list[Wire]:
            return [inputs[-1 - node] if node < 0 else (first + node, port) for node, port in wires]

        for node in parts._nodes:
            self._add(node.block, moved(node.inputs))
        return moved(parts._outputs)

    def _add(self, block: Block, inputs: list[Wire]) -> list[Wire]:
        if self._axis is not None and block._spec.name == "fft":
            raise ValueError("with axis, Fft would mix the channels: use ShortTimeFft")
        node = Node(block, inputs)
        wanted, outputs = map(len, _core.describe(block._spec.key, node.params())[:2])
        if wanted != len(inputs):
            raise ValueError(f"{block!r} takes {wanted} input(s), not {len(inputs)}")
        self._nodes.append(node)
        block._graphs.add(self)
        return [(len(self._nodes) - 1, output) for output in range(outputs)]

    def output(self, *ports: Port) -> None:
        """Add streams to what a call returns."""
        self._check_unstarted()
        self._outputs += [self._wire(port) for port in ports]

    def reset(self) -> None:
        """Forget all samples so far, and start a new stream with the latest parameters."""
        with self._lock:
            self._pipeline, self._early = None, []

    def __call__(self, *inputs: Any, count: int | None = None, out: Any = None) -> Any:
        """Take the next samples of each input, and return all outputs that they determine.

        One output is returned as an array, and several as a tuple. Vectors are rows.

        Args:
            count: The items that each source block makes. By default, the first input's.
            out: An array for each output to be written into. The part that is used is returned.
        """
        if len(inputs) != self._inputs or (count is None and not inputs):
            raise TypeError(
                f"the graph takes {self._inputs or 'count= and 0'} input(s), not {len(inputs)}"
            )
        arrays = [x if isinstance(x, DeviceArray) else _arrays.numbers(x) for x in inputs]
        if self._axis is None or not arrays:
            outputs = self._run(arrays, count, out)
        elif out is not None:
            raise ValueError("out cannot be used with axis")
        else:
            columns = [_arrays.Columns(x, self._axis) for x in arrays]
            outputs = self._run([x.rows for x in columns], count, None)
            by_channel = any(node.block._spec.name in _BY_CHANNEL for node in self._nodes)
            outputs = [columns[0].like(y, by_channel) for y in outputs]
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def bursts(self, detector: Port | None = None, *, ongoing: bool = False) -> Any:
        """Take the bursts that a `BurstDetector` has seen end, as an array of records.

        Args:
            detector: Its output, if there are several.
            ongoing: Whether to add those that have not ended, as is right after the last samples.
        """
        nodes = [n for n, it in enumerate(self._nodes) if it.block._spec.name == "burst_detector"]
        nodes = [node for node in nodes if detector is None or node == self._wire(detector)[0]]
        if len(nodes) != 1:
            raise ValueError(f"bursts are those of one BurstDetector, and {len(nodes)} fit")
        with self._lock:
            found = self._pipeline.bursts(nodes[0], ongoing) if self._pipeline else []
        return np.array(sorted(found), _BURST)

    def _run(self, arrays: list[Any], count: int | None, out: Any) -> list[Any]:
        with self._lock:
            pipeline = self._pipeline or self._prepare(self._build(arrays))
            ports, results = pipeline.items()
            arrays = self._fitted(arrays, ports)
            given = [x._data if isinstance(x, DeviceArray) else _arrays.memory(x) for x in arrays]
            sizes = [x[1] if isinstance(x, tuple) else x.bytes() for x in given]
            count = _arrays.shape_of(ports[0], sizes[0])[0][0] if count is None else index(count)
            if not 0 <= count < 1 << 48:
                raise ValueError(f"count must be from 0 to 2**48, not {count}")
            planned = pipeline.plan(sizes, count)
            shapes = list(map(_arrays.shape_of, results, planned))
            resident = out is None and any(isinstance(x, DeviceArray) for x in arrays)
            outputs = [] if resident else _targets(out, shapes, arrays)
            # An empty list has no type that should count for the rest of the stream.
            if any(sizes) or count:
                self._pipeline = pipeline
            made, kept = pipeline.run(
                given, count, None if resident else list(map(_arrays.memory, outputs))
            )
            # A gate may give less than was planned.
            if made != planned:
                shapes = list(map(_arrays.shape_of, results, made))
                outputs = [y[: shape[0]] for y, (shape, _) in zip(outputs, shapes)]
            if resident:
                outputs = [DeviceArray(y, *shape, self.device) for y, shape in zip(kept, shapes)]
            # A timed setter may have raised a rate. With `out`, the rest comes in the next call.
            if out is None and pipeline.has_rest():
                rest = self._run([x[:0] for x in arrays], 0, None)
                outputs = [np.concatenate(parts) for parts in zip(outputs, rest)]
        return outputs

    def _retune(self, block: Block, params: dict[str, Any]) -> None:
        if pipeline := self._pipeline:
            for position, node in enumerate(self._nodes):
                if node.block is block:
                    pipeline.set(position, params)

    def _positions(self, block: Block) -> list[int]:
        positions = [position for position, node in enumerate(self._nodes) if node.block is block]
        if block._parts:
            raise ValueError(f"{block!r} is composed, so it has no timed setters or messages")
        if not positions:
            raise ValueError(f"{block!r} is not a block of this graph")
        return positions

    def _wire(self, port: Port) -> Wire:
        if not isinstance(port, Port) or port._graph is not self:
            raise ValueError(f"{port!r} is not a stream of this graph")
        return port._wires[port._output]

    def _check_unstarted(self) -> None:
        if self._pipeline:
            raise ValueError("a graph cannot change in mid-stream: reset it first")


def _targets(out: Any, shapes: list[tuple[tuple[int, ...], Any]], inputs: list[Any]) -> list[Any]:
    if out is None:
        return [np.empty(*shape) for shape in shapes]
    given = list(out) if isinstance(out, (tuple, list)) else [out]
    targets: list[Any] = []
    if len(given) != len(shapes):
        raise ValueError(f"out must have an array for each of the {len(shapes)} output(s)")
    for array, (shape, dtype) in zip(given, shapes):
        usable = (
            isinstance(array, np.ndarray) and array.flags.c_contiguous and array.flags.writeable
        )
        if not usable or array.dtype != dtype or array.size < np.prod(shape):
            raise ValueError(
                f"out must be a writable, contiguous array of {np.dtype(dtype)}, "
                f"with room for the shape {shape}"
            )
        if any(
            isinstance(other, np.ndarray) and np.may_share_memory(array, other)
            for other in inputs + targets
        ):
            raise ValueError("out must not overlap an input or another output")
        targets.append(array.reshape(-1)[: np.prod(shape)].reshape(shape))
    return targets


class Chain(Graph):
    """Blocks in a row, with the inputs of the first and the outputs of the last."""

    def __init__(
        self,
        blocks: Iterable[Block],
        device: _core.Device | str = "auto",
        *,
        axis: int | None = None,
    ) -> None:
        super().__init__(device, axis=axis)
        self.blocks = tuple(blocks)
        if not self.blocks or not all(isinstance(block, Block) for block in self.blocks):
            raise TypeError("a chain needs a list of blocks, such as [clradio.Magnitude()]")
        ports = [self.input() for _ in range(self.blocks[0]._input_count())]
        for block in self.blocks:
            ports = self.add(block, *ports)._all()
        self.output(*ports)

    @property
    def delay(self) -> float:
        """How much later something shows in the output than in the input, in the input's items.

        A filter delays by the middle of its taps. Feedback counts as none.
        """
        with self._lock:
            return (self._pipeline or self._build([np.empty(0)] * self._inputs)).delay()

    def __getitem__(self, position: int) -> Block:
        return self.blocks[position]

    def __repr__(self) -> str:
        return f"Chain({list(self.blocks)}, device={self.device.name!r})"

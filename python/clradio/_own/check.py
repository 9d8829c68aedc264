"""Holds a block to the promises that clradio's own blocks keep."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from contextlib import suppress
from inspect import signature
from typing import Any

import numpy as np

from .. import _arrays, _core
from .._block import Block
from .._graph import Chain, Graph
from .base import OwnBlock
from .traced import TracedBlock

_TOLERANCE = 1e-5
_SAMPLES = 20_000
_SIBLINGS = 9


def check(
    block: Block,
    reference: Callable[..., Any],
    samples: Any = None,
    *,
    device: _core.Device | str | None = None,
) -> float:
    """Test a block against its definition, and return its largest relative RMS error.

    It raises `AssertionError` if the error is above 1e-5 or a count differs: in one call, in random
    pieces, among siblings, on vectors, or after a setter. It also does so if a NaN spoils the
    output for good.

    Args:
        reference: Gets each whole input in float64, and any of the block's parameters that it
            names. It returns the whole output, or a tuple of outputs.
        samples: The input, or a tuple of inputs. By default it is noise, on which a loop that
            needs a signal to lock to is chaotic.
        device: By default the native engine, and an OpenCL device if there is one.
    """
    if not isinstance(block, Block):
        raise TypeError(
            f"check takes a block that has been made, as in soft_limit(), not {block!r}"
        )
    devices = [_arrays.open_device(each) for each in ([device] if device else _engines())]
    return max(_Trial(block, reference, samples, each).run() for each in devices)


def _engines() -> list[Any]:
    for name in ("gpu", "cpu"):
        try:
            return ["native", _core.Device(name)]
        except _core.DeviceError:
            continue
    return ["native"]


class _Trial:
    def __init__(
        self, block: Block, reference: Callable[..., Any], samples: Any, device: _core.Device
    ) -> None:
        self._block, self._reference, self._device = block, reference, device
        self._rng, self._worst = np.random.default_rng(0), 0.0
        chain = self._chain(block)
        if samples is None:
            pipeline = chain._typed(
                lambda inputs, nodes: _core.Pipeline(device, inputs, nodes, chain._wires()),
                block._definition.streams() if isinstance(block, OwnBlock) else None,
            )
            self._inputs = [self._noise(port) for port in pipeline.items()[0]]
        else:
            given = list(map(_arrays.numbers, samples if isinstance(samples, tuple) else [samples]))
            pipeline = chain._build(given)
            self._inputs = chain._fitted(given, pipeline.items()[0])
        # The input items on which an output depends. With feedback there is no such number.
        self._reach: int | None = None
        with suppress(ValueError):
            self._reach = pipeline.reach()
        self._count = len(self._inputs[0])

    def run(self) -> float:
        expected = self._expected(self._block)
        self._compare(
            "in one call", self._outputs(self._chain(self._block), self._inputs), expected
        )
        self._compare(
            "in random pieces", self._in_pieces(self._chain(self._block), 0, self._count), expected
        )
        self._among_siblings(expected)
        if self._reach is None and self._inputs[0].ndim == 1:
            self._on_vectors(expected)
        for name, value in self._block._shown().items():
            if hasattr(self._block, f"set_{name}") and np.asarray(value).dtype.kind in "bifc":
                self._follows_a_setter(name, value, expected)
        if self._inputs[0].dtype.kind in "fc":
            self._recovers_from_a_nan(expected)
        return self._worst

    def _chain(self, block: Block) -> Chain:
        return Chain([copy.copy(block)], self._device)

    def _noise(self, port: tuple[str, int]) -> Any:
        (_, *rest), dtype = _arrays.shape_of(port, 0)
        shape = (max(_SAMPLES // port[1], 64), *rest)
        if np.dtype(dtype).kind in "iu":
            return self._rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, True)
        re, im = self._rng.uniform(-1, 1, (2, *shape))
        return (re + 1j * im if port[0] == "complex" else re).astype(dtype)

    def _expected(self, block: Block) -> list[Any]:
        wide = [
            x.astype(np.result_type(x, float) if x.dtype.kind in "fc" else x.dtype)
            for x in self._inputs
        ]
        names = (
            list(signature(self._reference).parameters)[len(wide) :]
            if not isinstance(self._reference, np.ufunc)
            else []
        )
        return _listed(
            self._reference(*wide, **{it: getattr(block, it) for it in names if hasattr(block, it)})
        )

    def _outputs(self, graph: Graph, inputs: Sequence[Any]) -> list[Any]:
        return _listed(graph(*inputs))

    def _in_pieces(self, chain: Chain, start: int, stop: int) -> list[Any]:
        sizes = np.exp(self._rng.uniform(0, np.log(2 + (stop - start) / 8), 40)).astype(int) - 1
        cuts = [start, *np.minimum(start + np.cumsum(sizes), stop), stop]
        parts = [
            self._outputs(chain, [x[a:b] for x in self._inputs]) for a, b in zip(cuts, cuts[1:])
        ]
        return [np.concatenate(each) for each in zip(*parts)]

    def _among_siblings(self, expected: list[Any]) -> None:
        graph = Graph(self._device)
        for _ in range(_SIBLINGS):
            port = graph.add(copy.copy(self._block), *(graph.input() for _ in self._inputs))
            graph.output(*port._all())
        self._compare(
            "among siblings", self._outputs(graph, self._inputs * _SIBLINGS), expected * _SIBLINGS
        )

    def _on_vectors(self, expected: list[Any]) -> None:
        """Only with several channels does a loop run on the device."""
        rows = [np.repeat(x[:, None], _SIBLINGS, 1) for x in self._inputs]
        try:
            outputs = self._outputs(self._chain(self._block), rows)
        except ValueError:
            # Some of our blocks take no vectors.
            if isinstance(self._block, TracedBlock) and not self._block._params.get("vlen"):
                raise
            return
        self._compare("on vectors", [y[:, -1] for y in outputs], expected)

    def _follows_a_setter(self, name: str, value: Any, expected: list[Any]) -> None:
        kind = np.asarray(value).dtype.kind
        other = (
            np.logical_not(value)
            if kind == "b"
            else np.add(value, 1)
            if kind == "i"
            else np.multiply(value, 0.75)
        )
        changed, chain = copy.copy(self._block), self._chain(self._block)
        # After a change a loop's output depends on its state, so a loop changes at the start.
        cut = 0 if self._reach is None else self._count // 3
        head = self._in_pieces(chain, 0, cut)
        try:
            for block in (changed, chain[0]):
                block.set(**{name: other})
        except (ValueError, AttributeError):
            return
        tail = self._in_pieces(chain, cut, self._count)
        after = self._outputs(self._chain(changed), self._inputs)
        if name in signature(self._reference).parameters:
            self._compare(f"with {name} = {other}", after, self._expected(changed))
        # A later part of a composed block still has older samples in its history.
        settled = [
            min(len(y), (self._reach or 0) * len(z) // self._count + 1) * bool(self._block._parts)
            for y, z in zip(tail, after)
        ]
        got = [np.concatenate([x, y[skip:]]) for x, y, skip in zip(head, tail, settled)]
        wanted = [
            np.concatenate([a[: len(x)], b[len(x) + skip :]])
            for x, a, b, skip in zip(head, expected, after, settled)
        ]
        self._compare(f"with {name} set to {other} at item {cut}", got, wanted)

    def _recovers_from_a_nan(self, expected: list[Any]) -> None:
        spoilt = [x.copy() for x in self._inputs]
        spoilt[0][self._count // 8] = np.nan
        for got, clean in zip(self._outputs(self._chain(self._block), spoilt), expected):
            end = slice(-(len(got) // 4) or None, None)
            if np.isfinite(clean[end]).all() and not np.isfinite(got[end]).all():
                self._fail("after one NaN", "its output stays NaN")

    def _compare(self, how: str, outputs: list[Any], expected: list[Any]) -> None:
        if len(outputs) != len(expected):
            self._fail(how, f"it has {len(outputs)} output(s), and the reference {len(expected)}")
        for port, (got, wanted) in enumerate(zip(outputs, expected)):
            if got.shape != wanted.shape:
                self._fail(how, f"output {port} has the shape {got.shape}, not {wanted.shape}")
            if not wanted.size or not np.isfinite(wanted).any():
                self._fail(how, f"output {port} has no finite value to compare")
            got, wanted = got.astype(complex), wanted.astype(complex)
            is_same = (got == wanted) | (np.isnan(got) & np.isnan(wanted))
            errors = abs(np.where(is_same, 0, got) - np.where(is_same, 0, wanted))
            size = np.linalg.norm(wanted[np.isfinite(wanted)])
            error = float(np.linalg.norm(errors) / max(size, np.finfo(float).tiny ** 0.5))
            if not error <= _TOLERANCE:
                at = int(np.argmax(errors))
                worst = f"sample {at} is {got.flat[at]:.7g}, and should be {wanted.flat[at]:.7g}"
                self._fail(how, f"output {port} has a relative RMS error of {error:.1e}: {worst}")
            self._worst = max(self._worst, error)

    def _fail(self, how: str, problem: str) -> None:
        raise AssertionError(f"{self._block!r} on {self._device.name}, {how}: {problem}")


def _listed(outputs: Any) -> list[Any]:
    return list(map(np.asarray, outputs if isinstance(outputs, tuple) else [outputs]))

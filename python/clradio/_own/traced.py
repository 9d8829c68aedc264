"""A block whose function computes with samples."""

from __future__ import annotations

import weakref
from inspect import Parameter
from operator import index
from typing import Any

import numpy as np

from .. import _core
from .._block import own_copy
from . import functions  # noqa: F401
from .base import USAGE, OwnBlock
from .definition import STREAMS, Definition, annotated_type, annotation_of
from .record import TYPES, Trace, TraceError, type_of
from .symbol import State, Symbol

_MOST = {"window": 1024, "decimation": 1 << 20}


class TracedBlock(OwnBlock):
    def _prepare(self) -> None:
        trace, again = (_traced(self._definition, self._values) for _ in range(2))
        # As text, a NaN equals itself.
        if trace != again and repr(trace) != repr(again):
            raise TraceError(
                f"{trace.name} computes something else each time that it is called. Python doesn't "
                "run for each sample, so give it noise as an input, and keep values in state=..."
            )
        self._adopt(trace)

    def _adopt(self, trace: Trace) -> None:
        self._trace, self._spec = trace, _core.declare(trace)
        given = {param.name: self._values[param.name] for param in self._spec.params}
        self._params = {name: _finite(value) for name, value in given.items() if value is not None}
        self._check(self._params)

    # A copy keeps the trace, and with it the parameters' types and any global's value.
    def __getstate__(self) -> Any:
        return self._values, self._trace

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, tuple):
            self._values, self._graphs = dict(state[0]), weakref.WeakSet()
            self._adopt(state[1])
        else:
            super().__setstate__(state)

    def set(self, **params: Any) -> None:
        super().set(**params)
        self._values.update({name: own_copy(value) for name, value in params.items()})

    def _checked(self, params: dict[str, Any]) -> dict[str, Any]:
        self._check_names(params)
        for name in params.keys() - {param.name for param in self._spec.params}:
            raise AttributeError(
                f"{type(self).__name__}: {name} cannot change once the block is made"
            )
        return super()._checked({name: _finite(value) for name, value in params.items()})


def _traced(definition: Definition, values: dict[str, Any]) -> Trace:
    sizes = [_size(definition.name, name, values[name]) for name in definition.window]
    ports = [of and STREAMS[of][0] for of in definition.inputs]
    trace = Trace(definition.name, ports, (sizes[0], sizes[1]) if sizes else None)
    offsets = np.arange(sizes[0]) if sizes else np.array(0)
    streams: list[Any] = [
        _leaves(trace, "input", "", offsets, port) for port in range(len(definition.inputs))
    ]
    streams = [x.call(of, x) if of else x for x, of in zip(streams, definition.inputs)]
    arguments, count = dict(values), 0
    for parameter in definition.parameters:
        name, value = parameter.name, values[parameter.name]
        if not is_fixed(parameter, value):
            of, places = (
                _parameter_type(trace, parameter, value),
                _places(trace, name, value, count),
            )
            trace.parameters.append((name, of, len(places) if places.ndim else None))
            arguments[name], count = _leaves(trace, "parameter", of, places), count + places.size
            arguments[name].ids.flags.writeable = False
    states, count = {}, 0
    for name in definition.state:
        of = _widest(trace, name, definition.state[name], values[name])
        places = _places(trace, name, values[name], count)
        trace.states.append(
            (name, "float32" if of == "int" else of, len(places) if places.ndim else None)
        )
        states[name], count = _leaves(trace, "state", "", places), count + places.size
    state, first = State(states), streams[0]
    try:
        outputs = definition.call([*streams, *[state] * bool(states)], arguments)
    except ValueError as error:
        # NumPy wraps the error of a value that it can't store.
        raise error.__cause__ if isinstance(error.__cause__, TraceError) else error from None
    for output in map(first.of, outputs):
        if output.ndim:
            trace.refuse(
                f"an output must be one value, and not {output.size}: reduce them, as with np.sum. "
                f"If those are samples: {USAGE}"
            )
        trace.outputs.append(int(output.ids))
    trace.next_states = [int(term) for value in vars(state).values() for term in value.ids.flat]
    return trace


def _finite(value: Any) -> Any:
    """An infinity, as for a running minimum, becomes the largest float."""
    if np.asarray(value).dtype.kind != "f" or not np.isinf(value).any():
        return value
    return np.where(np.isinf(value), np.copysign(np.finfo(np.float32).max, value), value)[()]


def _size(block: str, name: str, value: Any) -> int:
    if not hasattr(value, "__index__") or not 1 <= index(value) <= _MOST[name]:
        raise ValueError(
            f"{block}: {name} must be a whole number from 1 to {_MOST[name]}, not {value!r}"
        )
    return index(value)


def _leaves(trace: Trace, role: str, of: str, places: Any, *before: int) -> Symbol:
    ids = [trace.add(role, of, *before, int(place)) for place in places.flat]
    return Symbol(trace, np.reshape(ids, places.shape))


def _places(trace: Trace, name: str, value: Any, first: int) -> Any:
    shape = np.shape(value)
    if len(shape) > 1 or shape > (_MOST["window"],) or shape == (0,):
        problem = f"must be a number or a list of 1 to {_MOST['window']}, not of the shape {shape}"
        raise ValueError(f"{trace.name}: {name} {problem}. {USAGE}")
    return np.asarray(first + np.arange(np.size(value)).reshape(shape))


def is_fixed(parameter: Parameter, value: Any) -> bool:
    """Whether the function gets the value itself, which then has no setter."""
    is_number = np.asarray(value).dtype.kind in "biufc"
    default = parameter.default
    wants_number = default is not None and np.asarray(default).dtype.kind in "iufc"
    return annotation_of(parameter) == "Final" or not (is_number or wants_number)


def _parameter_type(trace: Trace, parameter: Parameter, value: Any) -> str:
    default = parameter.default
    is_number = np.asarray(default).dtype.kind in "biufc"
    of = _widest(trace, parameter.name, default if is_number else value, value)
    of = max(of, annotated_type(parameter) or of, key=TYPES.index)
    return "int" if "int" in of else of


def _widest(trace: Trace, name: str, default: Any, value: Any) -> str:
    types = [type_of(np.asarray(each).dtype) for each in (default, value)]
    if None in types:
        given = np.asarray(value).dtype
        raise TypeError(f"{trace.name}: {name} must hold floats or int32s, not {given}")
    return max(filter(None, types), key=TYPES.index)

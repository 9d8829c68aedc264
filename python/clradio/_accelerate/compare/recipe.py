"""How to make a block again, ours or the stock one, with the settings that it has now."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
import pmt

# A stock block drops or repeats samples when its history changes, and misplaces tags when its rate
# does, even before it has started. So the twin also gets these values as constructor arguments.
_AS_ARGUMENTS = {
    "set_taps": ("taps",),
    "update_taps": ("taps",),
    "set_length": ("length",),
    "set_length_and_scale": ("length", "scale"),
    "set_dly": ("delay",),
    "set_n": ("n",),
    "set_rate": ("rate",),
    "set_interpolation": ("repeat",),
    "set_resamp_ratio": ("resamp_ratio",),
    "set_timing_offset": ("epsilon",),
}
# The same for messages, by their ports.
_MESSAGES_AS_ARGUMENTS = {"dly": "delay", "interpolation": "repeat", "msg_in": "resamp_ratio"}
# A selector refuses these until it is connected, so both blocks get them as arguments instead.
_ONLY_AS_ARGUMENTS = {"set_input_index": "input_index", "set_output_index": "output_index"}
_MOST_MESSAGES = 32


class Recipe:
    def __init__(
        self, name: str, kind: Any, device: Any, stock: Any, args: Any, kwargs: Any
    ) -> None:
        self.name, self.kind = name, kind
        self._stock, self._device = stock, device
        self._args = [_unshared(value) for value in args]
        self._kwargs = {key: _unshared(value) for key, value in kwargs.items()}
        # The latest call of each setter and the latest message of each form, oldest first.
        self._calls: dict[str, list[Any]] = {}
        self._messages: dict[str, tuple[Any, Any]] = {}

    def snapshot(self) -> Recipe:
        other = copy.copy(self)
        other._calls, other._messages = dict(self._calls), dict(self._messages)
        return other

    def add_call(self, setter: str, values: list[Any]) -> None:
        if name := _ONLY_AS_ARGUMENTS.get(setter):
            self._args, self._kwargs = self._with({name: values[0]})
            return
        self._calls.pop(setter, None)
        self._calls[setter] = list(map(_unshared, values))

    def add_message(self, port: Any, message: Any) -> None:
        form = f"{port} {_keys(message)}"
        self._messages.pop(form, None)
        self._messages[form] = port, message
        if len(self._messages) > _MOST_MESSAGES:
            del self._messages[next(iter(self._messages))]

    def arguments(self) -> dict[str, Any]:
        """The twin's constructor arguments by name, with the defaults."""
        args, kwargs = self._for_stock()
        bound = self.kind.__signature__.bind(*args, **kwargs)
        bound.apply_defaults()
        return dict(bound.arguments)

    def ours(self) -> Any:
        return self._set(self.kind(*self._args, **self._kwargs, device=self._device), {})

    def stock(self) -> Any:
        args, kwargs = self._for_stock()
        return self._set(self._stock(*args, **kwargs), self._latest_arguments())

    def _latest_arguments(self) -> dict[str, Any]:
        """The constructor arguments that setters and messages have replaced."""
        given: dict[str, Any] = {}
        for setter, values in self._calls.items():
            given.update(zip(_AS_ARGUMENTS.get(setter, ()), values))
        for port, message in self._messages.values():
            name = _MESSAGES_AS_ARGUMENTS.get(str(port))
            if name and (value := _number_in(message, name)) is not None:
                given[name] = value
        return {name: given[name] for name in given.keys() & self.kind.__signature__.parameters}

    def _for_stock(self) -> tuple[list[Any], dict[str, Any]]:
        return self._with(self._latest_arguments())

    def _with(self, changed: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        args, kwargs = list(self._args), dict(self._kwargs)
        names = list(self.kind.__signature__.parameters)
        for name, value in changed.items():
            if names.index(name) < len(args):
                args[names.index(name)] = value
            else:
                kwargs[name] = value
        return args, kwargs

    def _set(self, block: Any, latest: dict[str, Any]) -> Any:
        """No setter moves the block away from the `latest` arguments, with which it was made."""
        for setter, values in self._calls.items():
            newer = [latest[name] for name in _AS_ARGUMENTS.get(setter, ()) if name in latest]
            getattr(block, setter)(*newer, *values[len(newer) :])
        for port, message in self._messages.values():
            block.to_basic_block()._post(port, message)
        return block


def _unshared(value: Any) -> Any:
    """The program may change its list afterwards."""
    return copy.copy(value) if isinstance(value, (list, np.ndarray)) else value


def _number_in(message: Any, key: str) -> Any:
    """The number that a message is, or that it has in a pair or under a dictionary's key."""
    if pmt.is_dict(message):
        message = pmt.dict_ref(message, pmt.intern(key), pmt.PMT_NIL)
    elif pmt.is_pair(message):
        message = pmt.cdr(message)
    return pmt.to_python(message) if pmt.is_number(message) else None


def _keys(message: Any) -> list[str]:
    """The names that a pair or a dictionary sets."""
    keys = []
    while pmt.is_pair(message):
        first, message = pmt.car(message), pmt.cdr(message)
        keys.append(str(pmt.car(first) if pmt.is_pair(first) else first))
    return keys

"""What the delay, the matrix and the custom kernel have beyond their declarations."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pmt
from gnuradio import gr

from .. import _core
from ._stock import StockBlock


class Delay(StockBlock, kind="delay"):
    _message_port = "dly"

    def dly(self) -> int:
        return int(self._stage.get("delay"))

    def set_dly(self, d: int) -> None:
        """Change the delay, by adding zeros or leaving items out."""
        self._stage.set(delay=d)

    def _handle(self, message: Any) -> None:
        self.set_dly(pmt.to_python(pmt.cdr(message) if pmt.is_pair(message) else message))


def _flatten(matrix: Any) -> tuple[list[complex], int]:
    rows = [list(row) for row in matrix]
    if not rows or any(len(row) != len(rows[0]) for row in rows):
        raise ValueError("multiply_matrix: A must have rows, all of one length")
    return [value for row in rows for value in row], len(rows[0])


class Matrix(StockBlock, kind="multiply_matrix"):
    _message_port = MSG_PORT_NAME_SET_A = "set_A"

    @classmethod
    def _translate(cls, values: dict[str, Any]) -> None:
        values["matrix"], values["inputs"] = _flatten(values["matrix"])

    def _prepare(self) -> None:
        policy = min(int(self._inert["tag_propagation_policy"]), int(gr.TPP_CUSTOM))
        self.gateway.set_tag_propagation_policy(gr.tag_propagation_policy_t(policy))
        self._always_places_tags = policy == int(gr.TPP_CUSTOM)

    def get_A(self) -> list[list[complex]]:
        number = complex if self._stage.get("type") == "complex" else float
        values, columns = (
            list(map(number, self._stage.get("matrix"))),
            int(self._stage.get("inputs")),
        )
        return [values[start : start + columns] for start in range(0, len(values), columns)]

    def set_A(self, new_A: Any) -> bool:
        """Change the matrix to one of the same shape, and tell whether that worked."""

        def change() -> None:
            values, columns = _flatten(new_A)
            if columns != self._stage.get("inputs"):
                raise ValueError("multiply_matrix: A would change the number of inputs")
            self._stage.set(matrix=values)

        return self._try(change)

    def _handle(self, message: Any) -> None:
        self.set_A(pmt.to_python(message))

    def _tag_outputs(self, policy: Any, port: int, outputs: int) -> Iterable[int]:
        if policy != gr.TPP_CUSTOM:
            return super()._tag_outputs(policy, port, outputs)
        return [output for output, row in enumerate(self.get_A()) if row[port]]


def _source_text(source: Any) -> Any:
    """Any kernel has a brace, and hardly any file's name does."""
    if isinstance(source, os.PathLike) or (isinstance(source, str) and "{" not in source):
        return Path(source).read_text("utf-8-sig", "replace")
    return source


class CustomKernel(StockBlock, kind="custom_kernel"):
    @staticmethod
    def _open(device: Any) -> _core.Device:
        """With no GPU, `auto` takes a CPU driver, since the native engine can't run a kernel."""
        opened = StockBlock._open(device)
        return (
            _core.Device("cpu") if device in ("auto", None) and opened.name == "native" else opened
        )

    @classmethod
    def _translate(cls, values: dict[str, Any]) -> None:
        values["source"] = _source_text(values["source"])
        for name in ("input_types", "output_types"):
            if not isinstance(values[name], str):
                values[name] = ",".join(values[name])

    def set_source(self, source: Any) -> None:
        """Change to another text or file, with the same kernel name and arguments."""
        self._stage.set(source=_source_text(source))

"""What the stock oscillators and loops have beyond their declarations."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Callable
from typing import Any

import pmt
from gnuradio import analog

from ._stock import StockBlock, commands

_WAVEFORMS = {
    "constant": analog.GR_CONST_WAVE,
    "sine": analog.GR_SIN_WAVE,
    "cosine": analog.GR_COS_WAVE,
    "square": analog.GR_SQR_WAVE,
    "triangle": analog.GR_TRI_WAVE,
    "sawtooth": analog.GR_SAW_WAVE,
}


def _waveform_name(waveform: Any) -> str:
    for name, stock in _WAVEFORMS.items():
        if int(stock) == int(waveform):
            return name
    raise ValueError(f"sig_source: waveform must be one such as analog.GR_SIN_WAVE, not {waveform}")


class SignalSource(StockBlock, kind="signal_source"):
    _message_port = "cmd"

    @classmethod
    def _translate(cls, values: dict[str, Any]) -> None:
        values["waveform"] = _waveform_name(values["waveform"])

    def waveform(self) -> Any:
        return _WAVEFORMS[self._stage.get("waveform")]

    def set_waveform(self, waveform: Any) -> None:
        self._stage.set(waveform=_waveform_name(waveform))

    def phase(self) -> float:
        """Return the phase of the next sample to be made, from -pi to pi."""
        return math.remainder(self._stage.get("phase"), math.tau)

    def _handle(self, message: Any) -> None:
        names = {"freq": "frequency", "ampl": "amplitude", "phase": "phase", "offset": "offset"}
        values = commands(message)
        self._stage.set(**{names[key]: value for key, value in values.items() if key in names})
        if unknown := values.keys() - names.keys():
            raise ValueError(f"it knows {', '.join(names)}, but not {', '.join(map(str, unknown))}")


class Rotator(StockBlock, kind="rotator"):
    _message_port = "cmd"

    def _prepare(self) -> None:
        # Each is an offset, a count that keeps their order, and an increment.
        self._updates: list[tuple[int, int, float]] = []
        self._arrivals = itertools.count()

    def _handle(self, message: Any) -> None:
        values = commands(message)
        if "inc" not in values:
            raise ValueError("it has no inc")
        offset = int(values.get("offset", self.gateway.nitems_read(0)))
        heapq.heappush(self._updates, (offset, next(self._arrivals), float(values["inc"])))

    def _most_to_take(self, available: int) -> int:
        most = super()._most_to_take(available)
        while self._updates:
            offset, _, increment = self._updates[0]
            ahead = offset - self.gateway.nitems_read(0)
            if ahead > 0:
                return int(min(most, ahead))
            heapq.heappop(self._updates)
            self._obey("a message on cmd", self._update, (offset, increment))
        return most

    def _update(self, update: tuple[int, float]) -> None:
        offset, increment = update
        if offset < self.gateway.nitems_read(0):
            raise ValueError(f"its offset, {offset}, has passed")
        self._stage.set(phase_inc=increment)
        if self._inert["tag_inc_updates"]:
            self.gateway.add_item_tag(
                0, offset, pmt.intern("rot_phase_inc"), pmt.from_double(increment), pmt.PMT_F
            )


def _reader(name: str) -> Callable[[StockBlock], float]:
    return lambda self: float(self._stage.get(name))


class CostasLoop(StockBlock, kind="costas_loop"):
    _message_port = "noise"

    error = _reader("error")
    get_alpha = _reader("alpha")
    get_beta = _reader("beta")
    get_damping_factor = _reader("damping")
    get_frequency = _reader("frequency")
    get_loop_bandwidth = _reader("loop_bw")
    get_max_freq = _reader("max_freq")
    get_min_freq = _reader("min_freq")
    get_phase = _reader("phase")

    @staticmethod
    def _open(device: Any) -> Any:
        return StockBlock._open("native")

    def _prepare(self) -> None:
        self.set_from_tags("phase", "phase_est")

    def _handle(self, message: Any) -> None:
        self._stage.set(noise=10 ** (pmt.to_python(message) / 10))

    def set_loop_bandwidth(self, bw: float) -> None:
        self._stage.set(loop_bw=bw, gains=[])

    def set_damping_factor(self, df: float) -> None:
        self._stage.set(damping=df, gains=[])

    def update_gains(self) -> None:
        self._stage.set(gains=[])

    def set_alpha(self, alpha: float) -> None:
        self._stage.set(gains=[alpha, self.get_beta()])

    def set_beta(self, beta: float) -> None:
        self._stage.set(gains=[self.get_alpha(), beta])

    def set_frequency(self, freq: float) -> None:
        """As in the stock block, a frequency past one limit becomes the other limit."""
        low, high = self.get_min_freq(), self.get_max_freq()
        self._stage.set(frequency=low if freq > high else high if freq < low else freq)

    def set_phase(self, phase: float) -> None:
        self._stage.set(phase=math.fmod(phase, math.tau))

    def set_max_freq(self, freq: float) -> None:
        self._stage.set(max_freq=freq)

    def set_min_freq(self, freq: float) -> None:
        self._stage.set(min_freq=freq)

    def advance_loop(self, error: float) -> None:
        frequency = self.get_frequency() + self.get_beta() * error
        self._stage.set(
            frequency=frequency, phase=self.get_phase() + frequency + self.get_alpha() * error
        )

    def phase_wrap(self) -> None:
        self.set_phase(self.get_phase())

    def frequency_limit(self) -> None:
        self._stage.set(
            frequency=min(max(self.get_frequency(), self.get_min_freq()), self.get_max_freq())
        )

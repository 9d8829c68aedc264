"""What the stock filters and resamplers have beyond their declarations."""

from __future__ import annotations

from typing import Any

import pmt
from gnuradio import fft
from gnuradio.filter import pfb

from ._stock import StockBlock, commands


class Translating(StockBlock, kind="translating_fir_filter"):
    _message_port = "freq"

    def _prepare(self) -> None:
        self._announced = True

    def _set(self, argument: str, value: Any) -> None:
        super()._set(argument, value)
        self._announced = False

    def _handle(self, message: Any) -> None:
        values = commands(message)
        if "freq" in values:
            self._set("center_freq", values["freq"])

    def _most_to_take(self, available: int) -> int:
        most = super()._most_to_take(available)
        if not self._announced:
            # The first output after a change is tagged with the frequency.
            self._announced, gateway = True, self.gateway
            offset = -(-gateway.nitems_read(0) // self._stage.rate()[1])
            value = pmt.from_double(self._stage.get("center_freq"))
            gateway.add_item_tag(0, offset, pmt.intern("freq"), value, pmt.intern(gateway.alias()))
        return most


class Resampler(StockBlock, kind="resampler"):
    def taps(self) -> Any:
        """Return the taps in use, with zeros up to a multiple of the interpolation."""
        return self._get("taps", "taps_in_use")

    @classmethod
    def _translate(cls, values: dict[str, Any]) -> None:
        if not _lacks(values["taps"]):
            values.pop("fractional_bw", None)
        elif "fractional_bw" not in values:
            raise ValueError(f"{cls._declared.name}: taps must not be empty")


def _lacks(taps: Any) -> bool:
    return taps is None or (hasattr(taps, "__len__") and len(taps) == 0)


def _bank(taps: list[float], phases: int) -> list[list[float]]:
    padded = taps + [0.0] * (-len(taps) % phases)
    return [padded[phase::phases] for phase in range(phases)]


class ArbitraryResampler(StockBlock, kind="arbitrary_resampler"):
    @classmethod
    def create_taps(cls, rate: float, flt_size: int = 32, atten: float = 100) -> Any:
        """Design the default taps, as the stock block does."""
        return getattr(pfb, cls._declared.name.partition(".")[2]).create_taps(rate, flt_size, atten)

    @classmethod
    def _translate(cls, values: dict[str, Any]) -> None:
        if _lacks(values["taps"]):
            # The Rust block names a wrong argument better than the design would.
            valid = values["rate"] > 0 and values["phases"] > 0
            values["taps"] = (
                cls.create_taps(values["rate"], values["phases"], values["atten"]) if valid else []
            )

    def taps(self) -> list[list[float]]:
        """Return the taps of each phase."""
        return _bank(self._get("taps"), int(self._stage.get("phases")))


class Channelizer(StockBlock, kind="channelizer"):
    @staticmethod
    def create_taps(numchans: int, atten: float = 100) -> Any:
        """Design the default taps, as the stock block does."""
        return pfb.channelizer_ccf.create_taps(numchans, atten)

    @classmethod
    def _translate(cls, values: dict[str, Any]) -> None:
        if _lacks(values["taps"]):
            valid = values["channels"] > 1
            values["taps"] = cls.create_taps(values["channels"], values["atten"]) if valid else []

    def taps(self) -> list[list[float]]:
        """Return the taps of each phase."""
        return _bank(self._get("taps"), int(self._stage.get("channels")))

    def declare_sample_delay(self, delay: int) -> None:
        """Delay the tags by so many items of a channel, as the stock block does."""
        self.gateway.declare_sample_delay(delay * int(self._stage.get("channels")))

    def set_channel_map(self, newmap: Any) -> None:
        """Choose the channel for each output. An empty map changes nothing."""
        if not _lacks(newmap):
            self._stage.set(channel_map=newmap)


class Hilbert(StockBlock, kind="hilbert"):
    @classmethod
    def _translate(cls, values: dict[str, Any]) -> None:
        kind, length = fft.window.win_type(int(values["window"])), values["length"]
        values["window"] = (
            fft.window.build(kind, length | 1, values["param"]) if 1 < length <= 1 << 20 else []
        )


class DcBlocker(StockBlock, kind="dc_blocker"):
    def group_delay(self) -> int:
        """Return the delay in items."""
        return int(self._get("D") - 1) * (2 if self._get("long_form") else 1)


class MovingAverage(StockBlock, kind="moving_average"):
    def set_length_and_scale(self, length: int, scale: complex) -> None:
        """Change both at one sample."""
        self._stage.set(length=length, scale=scale)


class OnePole(StockBlock, kind="one_pole"):
    def set_taps(self, alpha: float) -> None:
        """Change `alpha`, from the next sample on."""
        self._stage.set(alpha=alpha)

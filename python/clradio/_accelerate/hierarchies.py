"""Stock hierarchical blocks whose work one block of ours does faster than their parts would.

The program gets the stock object, with its attributes and methods, and our block is connected
inside it. The stock parts stay, unconnected. A setter that is called on a part also reaches our
block, and a program that connects or disconnects a part gets the stock wiring back.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..gr._classes import all_classes
from .private import private

_CHANNELIZER = "pfb.channelizer_ccf"


def with_taps(name: str, args: Any, kwargs: Any) -> tuple[Any, Any]:
    """A channelizer's arguments with its default taps, whose design by stock can crash."""
    if name != _CHANNELIZER:
        return args, kwargs
    kind = all_classes()[name]
    bound = kind.__signature__.bind(*args, **kwargs)
    given = bound.arguments
    if (given.get("taps") is None or not len(given["taps"])) and given["numchans"] > 1:
        given["taps"] = vars(kind)["create_taps"].__func__(
            given["numchans"], given.get("atten", 100)
        )
    return bound.args, bound.kwargs


def around(block: Any, name: str, stock: Any, args: Any, kwargs: Any) -> Any:
    """Our block as the program gets it: inside the stock hierarchy, if stock makes one."""
    if name not in _KINDS:
        return block
    with private():
        hierarchy = stock(*args, **kwargs)
    _KINDS[name](hierarchy, block)
    return hierarchy


class _Part:
    """A stock part that is not connected."""

    def __init__(
        self, stock: Any, owner: _Replaced, setters: dict[str, Callable[..., Any]]
    ) -> None:
        self._stock, self._owner, self._setters = stock, owner, setters

    def __getattr__(self, name: str) -> Any:
        if name not in self._setters:
            return getattr(self._stock, name)

        def both(*args: Any, **kwargs: Any) -> None:
            getattr(self._stock, name)(*args, **kwargs)
            self._setters[name](*args, *kwargs.values())

        return both

    def to_basic_block(self) -> Any:
        self._owner.restore()
        return self._stock.to_basic_block()


class _Replaced:
    """A hierarchy with our block inside. This base is for those that name no parts."""

    def __init__(self, hierarchy: Any, block: Any) -> None:
        self.hierarchy, self.block = hierarchy, block
        self.parts: dict[str, Any] = {}
        hierarchy.disconnect_all()
        hierarchy.connect(hierarchy, block)
        for port in range(hierarchy.output_signature().max_streams()):
            hierarchy.connect((block, port), (hierarchy, port))

    def stand_in_for(self, part: str, **setters: Callable[..., Any]) -> None:
        self.parts[part] = getattr(self.hierarchy, part)
        setattr(self.hierarchy, part, _Part(self.parts[part], self, setters))

    def restore(self) -> None:
        if self.parts:
            vars(self.hierarchy).update(self.parts)
            self.parts = {}
            self.hierarchy.disconnect_all()
            self.connect_parts(self.hierarchy)

    def connect_parts(self, hierarchy: Any) -> None:
        raise NotImplementedError


class _Channelizer(_Replaced):
    def __init__(self, hierarchy: Any, block: Any) -> None:
        super().__init__(hierarchy, block)
        names = "set_taps", "set_channel_map", "declare_sample_delay", "set_tag_propagation_policy"
        self.stand_in_for("pfb", **{name: getattr(block, name) for name in names})
        self.stand_in_for("s2ss")

    def connect_parts(self, hierarchy: Any) -> None:
        hierarchy.connect(hierarchy, hierarchy.s2ss)
        for port in range(hierarchy.output_signature().max_streams()):
            hierarchy.connect((hierarchy.s2ss, port), (hierarchy.pfb, port), (hierarchy, port))


class _TranslatingFilter(_Replaced):
    """Stock's is a band-pass filter and a rotator. Ours takes low-pass taps and a frequency."""

    def __init__(self, hierarchy: Any, block: Any) -> None:
        super().__init__(hierarchy, block)
        self._rate, self._decimation = hierarchy.samp_rate, hierarchy.decim
        self._taps = np.array(hierarchy.taps)
        self._is_refreshing = False
        self._note(hierarchy.center_freq / hierarchy.samp_rate)
        self.stand_in_for(
            "_filter",
            set_taps=partial(self._follow, "_band_pass"),
            declare_sample_delay=block.declare_sample_delay,
            set_tag_propagation_policy=block.set_tag_propagation_policy,
        )
        self.stand_in_for("_rotator", set_phase_inc=partial(self._follow, "_phase_inc"))
        hierarchy._refresh = self._refresh

    def _note(self, cycles: float) -> None:
        """Works out the parts' settings for a centre in cycles per input sample."""
        self._band_pass = self._taps * np.exp(2j * np.pi * cycles * np.arange(len(self._taps)))
        self._phase_inc = -2 * math.pi * cycles * self._decimation

    def _refresh(self) -> None:
        """Passes the taps on as the program gave them, so that like filters still merge."""
        hierarchy = self.hierarchy
        self._is_refreshing = True
        try:
            type(hierarchy)._refresh(hierarchy)
        finally:
            self._is_refreshing = False
        cycles = hierarchy.center_freq / hierarchy.samp_rate
        self._set(np.array(hierarchy.taps), cycles)
        self._note(cycles)

    def _follow(self, setting: str, value: Any) -> None:
        """The program has set one part by itself."""
        if not self._is_refreshing:
            setattr(self, setting, value)
            cycles = -self._phase_inc / (2 * math.pi * self._decimation)
            turns = np.exp(-2j * np.pi * cycles * np.arange(len(self._band_pass)))
            self._set(self._band_pass * turns, cycles)

    def _set(self, taps: Any, cycles: float) -> None:
        if not np.array_equal(taps, self._taps):
            self._taps = taps
            self.block.set_taps(taps)
        self.block.set_center_freq(cycles * self._rate)

    def connect_parts(self, hierarchy: Any) -> None:
        del hierarchy._refresh
        hierarchy.connect(hierarchy, hierarchy._filter, hierarchy._rotator, hierarchy)


_KINDS = {
    _CHANNELIZER: _Channelizer,
    "freq_xlating_fft_filter_ccc": _TranslatingFilter,
    "fm_deemph": _Replaced,
    "fm_preemph": _Replaced,
}

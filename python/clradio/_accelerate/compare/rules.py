"""How far each kind of block may differ from stock without being wrong."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from gnuradio import analog, gr

from ... import _core
from ..._arrays import DTYPES
from .recipe import Recipe

# A float32 frequency or rate, after a few roundings, is off by this share of itself at most.
_DRIFT = 2.0**-22
# The items over which one phase offset is taken out.
_STRETCH = 64


@dataclass(frozen=True)
class Loop:
    # Marks the differing items in a window of ours and of stock's.
    wrong: Callable[[Any, Any], Any]
    # Judges from a window of the stock output.
    is_locked: Callable[[Any], bool] = lambda _: True
    # Whether its outputs are symbols, which must stay in step once they are.
    decides: bool = False
    # Whether rounding can change its count.
    slips: bool = False


@dataclass(frozen=True)
class Rule:
    """A value's tolerance is the sum of its terms."""

    dtype: Any
    # Shares of the stock value, of the largest stock value nearby, and of the largest input so far.
    relative: float = 1e-5
    of_peak: float = 0.0
    of_input: float = 0.0
    # Below this, squares underflow.
    absolute: float = 1e-18
    # For angles, the difference that is none.
    period: float = 0.0
    # The radians by which the stock phase may drift for each output.
    phase_drift: float = 0.0
    # Whether stock's timing drifts, and whether the waveform has steps, which that moves.
    drifts: bool = False
    has_steps: bool = False
    # How many more items ours may give at the end, and how many fewer.
    tail: int = 0
    shortfall: int = 0
    # So many of the last stock items may come from past the end of its input.
    unsound_end: int = 0
    # The twin's calls must be multiples of this, or its output would depend on their sizes.
    stock_multiple: int = 1
    # By how many items a tag may be off. Below 0, tags are not compared.
    tag_slack: int = 0
    # Whether stock adds some tags to items that its readers may already have taken.
    stock_drops_tags: bool = False
    # Whether stock gives a tag again at the start of its next call.
    stock_repeats_tags: bool = False
    # The input level above which the stock block may crash or hang, as it then does on a NaN too.
    loudest: float | None = None
    # The outputs after which the drift would hide too much.
    longest: float = math.inf
    loop: Loop | None = None

    def wrong(self, ours: Any, stock: Any, end: int, input_peak: float) -> Any:
        """Marks the values that differ, in rows of items up to the offset `end`."""
        if ours.dtype.kind in "iu":
            return abs(ours.astype(np.int64) - stock) > self.absolute + 1e-7 * abs(1.0 * stock)
        # Where a NaN spreads or stays in a stock block, it need not in ours.
        is_sound = np.isfinite(stock)
        stock = np.where(is_sound, stock, 0)
        error, level = abs(ours - stock), abs(stock)
        if self.phase_drift:
            error = np.minimum(error, abs(_turned(ours, stock, self.phase_drift * end) - stock))
        if self.period:
            error = np.minimum(error, abs(error - self.period))
        share = self.of_peak + self.phase_drift * _STRETCH
        allowed = self.relative * level + share * level.max() + self.of_input * input_peak
        if self.drifts and len(stock) > 1:
            steps = abs(np.diff(stock, axis=0, prepend=stock[:1], append=stock[-1:]))
            slopes = np.maximum(steps[1:], steps[:-1])
            if self.has_steps:
                # A step may also lie just outside these items.
                allowed[[0, -1]] = np.inf
                allowed += slopes * np.where(slopes > 0.4 * np.ptp(stock.real), 2, _DRIFT * end)
            else:
                allowed += 2 * _DRIFT * end * slopes.max()
        return is_sound & ~(error <= allowed + self.absolute)


def rules_for(recipe: Recipe, twin: Any, inputs: int, outputs: int) -> list[Rule]:
    """A rule for each connected output."""
    kinds = [kind for kind, _ in recipe.kind._declared.typical_ports()[1]]
    rules = [Rule(DTYPES[kinds[min(port, len(kinds) - 1)]][0]) for port in range(outputs)]
    kind, given = _kinds()[recipe.name], recipe.arguments()
    rules = [_adjusted(rule, kind, recipe.name, given, twin) for rule in rules]
    if inputs > 1 and isinstance(twin, gr.gr_python.block):
        # With inputs of unequal lengths, stock may end at a multiple of its vector width.
        rules = [replace(rule, tail=rule.tail + twin.alignment() - 1) for rule in rules]
    if kind == "magnitude_and_argument":
        rules[1:] = [_angle(rule, 1) for rule in rules[1:]]
    # A loop's further outputs are its inner state, which is compared through the first.
    anything = Loop(
        lambda ours, _: np.zeros(ours.shape, bool), slips=True, is_locked=lambda _: False
    )
    return [
        replace(rule, loop=anything, tag_slack=-1) if port and rule.loop else rule
        for port, rule in enumerate(rules)
    ]


@cache
def _kinds() -> dict[str, str]:
    return {each.name: spec.name for spec in _core.catalogue() for each in spec.constructors}


def _adjusted(rule: Rule, kind: str, name: str, given: dict[str, Any], twin: Any) -> Rule:
    change = partial(replace, rule)
    if kind in ("add", "subtract", "add_const", "multiply_matrix"):
        return change(of_input=1e-5 * _gain(twin.get_A() if "A" in given else [1]))
    if kind == "integrate":
        return change(of_input=1e-5 * given["decim"])
    if kind == "moving_average":
        return change(of_input=1e-4 * given["length"] * abs(given["scale"]))
    if kind == "keep_one_in_n":
        # Stock scales a tag's offset in float32.
        return change(tag_slack=1, longest=16 * _LONGEST)
    if kind == "deinterleave":
        return change(stock_drops_tags=True)
    if kind == "rail":
        # Stock clips by sums and differences with the limits.
        return change(of_input=1e-6, absolute=1e-6 * (abs(twin.lo()) + abs(twin.hi())))
    if kind == "fft":
        return change(of_peak=1e-5)
    if kind == "log10":
        return change(absolute=1e-4 * abs(given["n"]) + 1e-6 * abs(given["k"]))
    if kind == "argument":
        return _angle(rule, 1)
    if kind == "quadrature_demod":
        return _angle(rule, abs(twin.gain()))
    if kind == "from_real":
        return change(absolute=1)
    if kind == "from_complex":
        return change(dtype=np.int16 if name.endswith("short") else np.int8, absolute=1)
    if kind in _FILTERS:
        return _filter(rule, kind, name, given, twin)
    if kind in ("dc_blocker", "one_pole", "fm_deemphasis", "fm_preemphasis", "iir_filter"):
        # Stock keeps the state of these recursions in float32, whose errors add up.
        return change(of_peak=1e-3, of_input=1e-3 if kind in ("dc_blocker", "one_pole") else 1e-6)
    if kind == "signal_source":
        smooth = analog.GR_CONST_WAVE, analog.GR_SIN_WAVE, analog.GR_COS_WAVE
        has_steps = twin.waveform() not in smooth
        absolute = abs(twin.amplitude()) * _TABLE_DRIFT
        return change(
            of_peak=1e-4, absolute=absolute, drifts=True, has_steps=has_steps, longest=_LONGEST
        )
    if kind in ("rotator", "frequency_modulator", "vco"):
        if rule.dtype is np.float32:
            return change(absolute=1e-2 * abs(given["amplitude"]), longest=_LONGEST / 8)
        return change(relative=1e-4, phase_drift=math.pi * _DRIFT)
    if kind == "cyclic_prefixer":
        # Stock gives each tag twice outside packets, and misplaces tags among several prefixes.
        slack = -1 if np.size(given["output_size"]) > 1 else 0
        # It drops a last packet that is not complete.
        tail = _LONGEST if given["len_tag_key"] else 0
        return change(of_input=1e-6, stock_repeats_tags=True, tag_slack=slack, tail=tail)
    if kind == "channel_model":
        # Stock's interpolator has 128 steps between two samples, and its oscillator drifts.
        tail = math.ceil(32 / given["epsilon"])
        rule = change(of_input=4e-2 * _gain(given["taps"]), of_peak=1e-5, longest=_LONGEST / 8)
        return replace(rule, drifts=True, tail=tail, shortfall=2, unsound_end=2, tag_slack=1)
    if kind == "from_magnitude_and_argument":
        return change(relative=1e-4)
    return _loop(rule, kind, name, given, twin)


_FILTERS = (
    "fir_filter",
    "translating_fir_filter",
    "resampler",
    "arbitrary_resampler",
    "mmse_resampler",
    "channelizer",
    "synthesizer",
    "hilbert",
)
# Stock's timing has then drifted by a sixteenth of an item at most.
_LONGEST = 1 << 18
# A stock oscillator's phase step is a whole number of 2⁻³² turns.
_TABLE_DRIFT = 4 * math.pi * _LONGEST / 2**32


def _filter(rule: Rule, kind: str, name: str, given: dict[str, Any], twin: Any) -> Rule:
    taps = twin.taps() if kind in ("resampler", "arbitrary_resampler") else given.get("taps", [1])
    count, gain = np.size(taps), _gain(taps)
    rule = replace(rule, of_input=1e-5 * gain)
    decimation = given.get("decimation", given.get("decim", 1))
    if kind == "translating_fir_filter":
        # Stock turns each tap by a float32 angle.
        of_input = gain * (1e-5 + count * _DRIFT)
        rule = replace(rule, of_input=of_input, phase_drift=math.pi * _DRIFT * decimation)
    if "fft_filter" in name:
        # Stock drops up to one frame, which is under four times as long as the taps.
        return replace(rule, tail=4 * count + 1)
    if kind in ("fir_filter", "translating_fir_filter"):
        return replace(rule, tail=int(decimation > 1))
    if kind == "hilbert" or name.startswith("interp_"):
        return rule
    if kind == "channelizer":
        return replace(rule, tail=count + 2 * given["numchans"])
    if kind == "synthesizer":
        return replace(
            rule, of_input=1e-5 * gain * given["numchans"], tail=count + 2 * given["numchans"]
        )
    rate = twin.relative_rate()
    tail = math.ceil(rate * (twin.history() + count + 16)) + twin.output_multiple()
    past = 2 * math.ceil(rate) + 1
    rule = replace(rule, tail=tail, shortfall=past, unsound_end=past, stock_drops_tags=True)
    if kind == "resampler":
        return rule
    # Stock's interpolator has 128 steps between two samples.
    of_input = 2e-2 if kind == "mmse_resampler" else 1e-3 * gain / given["filter_size"]
    return replace(rule, of_input=of_input, drifts=True, longest=_LONGEST, tag_slack=1)


def _loop(rule: Rule, kind: str, name: str, given: dict[str, Any], twin: Any) -> Rule:
    change = partial(replace, rule)
    if kind in ("agc", "rms"):
        return change(loop=Loop(partial(_beyond, 0.02)))
    if kind == "fast_agc":
        step = 4 * given["iir_update_decim"]
        return change(loop=Loop(partial(_beyond, 0.02)), stock_multiple=step, tail=step + 64)
    if kind in ("power_squelch", "tone_squelch"):
        # Rounding can move the item on which the level passes the threshold.
        gates = name != "simple_squelch_cc" and twin.gate()
        loop = Loop(partial(_beyond, 0.02), slips=gates)
        return change(loop=loop, tag_slack=2, tail=2 * gates, shortfall=2 * gates)
    if kind == "costas_loop":
        order = given["order"]
        is_locked = partial(_has_carrier, order)
        return change(loop=Loop(partial(_decided_otherwise, order), is_locked, decides=True))
    if kind == "constellation_receiver":
        # Its bytes don't show whether it is in lock.
        return change(loop=Loop(np.not_equal, is_locked=lambda _: False))
    if kind == "band_edge_fll":
        # It sets the frequency, and leaves the phase free.
        loop = Loop(
            lambda ours, stock: _beyond(0.2, _turned(ours, stock, math.pi), stock), _is_steady
        )
        return change(loop=loop, loudest=1e3)
    if kind == "pll":
        return change(
            loop=Loop(
                partial(_beyond, 0.1),
                partial(_pll_is_locked, name, twin.get_alpha(), twin.get_beta()),
            )
        )
    if kind in ("symbol_sync", "clock_recovery", "polyphase_clock_sync"):
        per_symbol = given.get("osps", 1)
        is_locked = partial(_has_open_eye, per_symbol)
        loop = Loop(partial(_decided_otherwise, 1), is_locked, decides=True, slips=True)
        # Stock's Mueller and Müller loop places tags by the rate of its latest call.
        slack = -1 if kind == "clock_recovery" else per_symbol
        ends = 64 * per_symbol + np.size(given.get("taps", []))
        rule = change(loop=loop, tag_slack=slack, tail=ends, shortfall=ends)
        repeats = kind == "symbol_sync"
        return replace(rule, stock_repeats_tags=repeats, loudest=_loudest(kind, given, twin))
    return rule


def _loudest(kind: str, given: dict[str, Any], twin: Any) -> float:
    """A stock clock loop moves through its input by its error times its gain, with no bounds."""
    if kind == "clock_recovery":
        return float(8 * twin.omega() / max(abs(twin.gain_mu()), 1e-30))
    filters = given["n_filters" if kind == "symbol_sync" else "filter_size"]
    gain = max(1.0, _gain(given["taps"]) / filters / 4)
    return math.sqrt(1e3 / max(abs(twin.alpha()), 1e-30)) / gain


def _angle(rule: Rule, gain: float) -> Rule:
    """Stock's arctangent is an approximation."""
    return replace(rule, absolute=1e-4 * gain, period=2 * math.pi * gain)


def _gain(taps: Any) -> float:
    return float(np.abs(taps).sum())


def _turned(ours: Any, stock: Any, most: float) -> Any:
    """Our items, with each stretch turned towards stock's by so many radians at most."""
    products = np.nan_to_num(stock.astype(complex) * ours.conj()).sum(1)
    sums = np.add.reduceat(products, np.arange(0, len(ours), _STRETCH))
    turns = np.exp(1j * np.clip(np.angle(sums), -most, most))
    return ours * turns.repeat(_STRETCH)[: len(ours), None]


def _beyond(share: float, ours: Any, stock: Any) -> Any:
    return ~(abs(ours - stock) <= share * abs(stock).max())


def _decided_otherwise(order: int, ours: Any, stock: Any) -> Any:
    """Symbols that are about half way to another one. A carrier loop can lock at `order` phases."""
    step = 2 * math.pi / order
    turn = np.exp(1j * step * np.round(np.angle(np.vdot(ours, stock)) / step))
    limit = (0.5 if order < 8 else 0.3) * abs(stock).mean()
    return ~(abs(ours * turn - stock) <= limit)


def _quarters(values: Any) -> list[Any]:
    """Lock must hold in each part of a window, which may have the end of a burst in it."""
    return list(np.array_split(values, 4))


def _has_open_eye(per_symbol: int, stock: Any) -> bool:
    """The magnitudes of noise spread by 0.52 of their mean if it is complex, and else by 0.76."""
    if len(stock) < 128:
        return False
    spread = 0.3 if stock.dtype.kind == "c" else 0.4
    return any(
        all(part.std() < spread * part.mean() for part in _quarters(abs(stock[first::per_symbol])))
        for first in range(per_symbol)
    )


def _has_carrier(order: int, stock: Any) -> bool:
    """Whether the symbols' phases cluster, more than a wide loop can make those of noise."""
    folded = np.exp(1j * order * np.angle(stock)) * (stock != 0)
    return len(stock) >= 128 and all(abs(part.mean()) > 0.6 for part in _quarters(folded))


def _is_steady(stock: Any) -> bool:
    """Whether there is a signal, whose magnitude spreads less than that of noise."""
    return bool(abs(stock).std() < 0.4 * abs(stock).mean())


def _pll_is_locked(name: str, alpha: float, beta: float, stock: Any) -> bool:
    """By the phase error, as each kind of output shows it. On noise its RMS is 1.8 radians."""
    if "carriertracking" in name:
        return _has_carrier(1, stock)
    if "freqdet" in name:
        errors = np.diff(stock) / beta
    else:
        steps = stock[1:] * stock[:-1].conj()
        errors = np.angle(steps * steps.mean().conj()) / alpha
    return len(errors) > 0 and bool(0 < np.sqrt(np.mean(errors**2)) < 0.7)

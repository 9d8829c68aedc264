"""Some of clradio's own blocks again, as a user would write them."""

from __future__ import annotations

from typing import Any

import clradio
import numpy as np


@clradio.block
def math_chain(x: Any, k: complex = 0.6 + 0.8j, offset: float = 0.1) -> Any:
    """Five blocks in one: a product, a sum, a conjugate, a power and decibels."""
    return 10 * np.log10(abs(np.conj(x * k + offset)) ** 2)


@clradio.block(state={"gain": 1.0})
def agc2(
    x: Any, state: Any, attack: float = 0.1, decay: float = 0.01, reference: float = 1.0
) -> Any:
    """GNU Radio's agc2_cc."""
    y = x * state.gain
    excess = abs(x) * state.gain - reference
    gain = state.gain - excess * np.where(excess > state.gain, attack, decay)
    state.gain = np.where(gain < 0, 1e-4, np.minimum(gain, 65536))
    return y


@clradio.block(state={"phase": 0.0, "frequency": 0.0})
def costas(x: Any, state: Any, bandwidth: float = 0.02, damping: float = 0.5**0.5) -> Any:
    """GNU Radio's costas_loop_cc for QPSK."""
    scale = 4 * bandwidth / (1 + 2 * damping * bandwidth + bandwidth**2)
    y = x * np.exp(-1j * state.phase)
    error = np.where(y.real > 0, y.imag, -y.imag) - np.where(y.imag > 0, y.real, -y.real)
    error = np.clip(error, -1, 1)
    frequency = state.frequency + scale * bandwidth * error
    state.phase = (state.phase + frequency + scale * damping * error) % (2 * np.pi)
    state.frequency = np.clip(frequency, -1, 1)
    return y

"""A stable recursive filter's impulse response, which a device can apply to all samples at once."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from .._block import Block
from .._graph import Chain

# Of the response's absolute sum, what may be left out. It is below a float's rounding.
_TAIL = 1e-8
# Below this sum, a float32 can't tell that tail from zero.
_FAINTEST = 1e-28


def response(kind: Any, coefficients: tuple[Any, ...], longest: int) -> Any:
    """None unless it dies out within so many taps."""
    return _response(kind, tuple(tuple(values.tolist()) for values in coefficients), longest)


@lru_cache(16)
def _response(kind: type[Block], coefficients: tuple[Any, ...], longest: int) -> Any:
    chain = Chain([kind(*coefficients)], "native")
    taps = chain(np.eye(1, max(256, 4 * sum(map(len, coefficients))))[0])
    while np.isfinite(taps).all():
        tails = np.cumsum(abs(taps[::-1]), dtype=float)
        count = int((tails > _TAIL * tails[-1]).sum())
        # A narrow filter of high order starts so slowly that its first taps underflow.
        if tails[-1] > _FAINTEST and count <= min(len(taps) // 2, longest):
            return taps[:count].astype(float)
        if len(taps) >= 2 * longest:
            break
        taps = np.r_[taps, chain(np.zeros(len(taps)))]
    return None

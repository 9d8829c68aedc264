"""gr-clenabled's classes, with their arguments, on clradio's blocks.

Change `import clenabled` to `from clradio import clenabled`.
"""

from .. import gr as _gr  # noqa: F401 (it checks GNU Radio's version)
from . import _windows
from ._correlators import clXCorrelate, clxcorrelate_fft_vcf
from ._math import (
    clComplexToArg,
    clComplexToMag,
    clComplexToMagPhase,
    clKernel1To1,
    clKernel2To1,
    clLog,
    clMagPhaseToComplex,
    clMathConst,
    clMathOp,
    clSNR,
)
from ._signal import (
    clComplexFilter,
    clCostasLoop,
    clFFT,
    clFilter,
    clPolyphaseChannelizer,
    clQuadratureDemod,
    clSignalSource,
)
from ._x_engine import clXEngine

__all__ = [
    "clComplexFilter",
    "clComplexToArg",
    "clComplexToMag",
    "clComplexToMagPhase",
    "clCostasLoop",
    "clFFT",
    "clFilter",
    "clKernel1To1",
    "clKernel2To1",
    "clLog",
    "clMagPhaseToComplex",
    "clMathConst",
    "clMathOp",
    "clPolyphaseChannelizer",
    "clQuadratureDemod",
    "clSNR",
    "clSignalSource",
    "clXCorrelate",
    "clXEngine",
    "clxcorrelate_fft_vcf",
]

_windows.add_old_names()

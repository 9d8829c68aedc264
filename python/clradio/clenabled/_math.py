"""gr-clenabled's element-wise blocks."""

from __future__ import annotations

from pathlib import Path
from typing import ClassVar

from ._base import TYPES, Mapped, decode, device

# Each operator's block, and its sign.
_OPERATORS = {1: ("multiply", "*"), 2: ("add", "+"), 3: ("subtract", "-")}
# Unsigned arithmetic wraps around, with the same bits as for signed values.
_INT_KERNEL = """
__kernel void run(__global const uint *a, {arguments}) {{
    const size_t i = get_global_id(0);
    y[i] = a[i] {sign} {operand};
}}
"""


class clMathOp(Mapped):
    """Multiplies (1), adds (2), subtracts (3) or multiplies by the conjugate (5)."""

    def __init__(
        self,
        idataType: int,
        openCLPlatformType: int,
        devSelector: int,
        platformId: int,
        devId: int,
        operatorType: int,
        setDebug: int = 0,
    ) -> None:
        on = device(openCLPlatformType, devSelector, platformId, devId)
        kind = decode("idataType", idataType, TYPES)
        if (kind, operatorType) == ("complex", 5):
            self._map("multiply_conjugate", on)
            return
        name, sign = decode("operatorType", operatorType, _OPERATORS)
        if kind == "int":
            source = _INT_KERNEL.format(
                arguments="__global const uint *b, __global uint *y", sign=sign, operand="b[i]"
            )
            self._map("custom_kernel", on, source=source, input_types="int,int", output_types="int")
        else:
            self._map(name, on, type=kind)


class clMathConst(Mapped):
    """Multiplies by (1), adds (2) or subtracts (3) a constant, or conjugates (4)."""

    def __init__(
        self,
        idataType: int,
        openCLPlatformType: int,
        devSelector: int,
        platformId: int,
        devId: int,
        fValue: float,
        operatorType: int,
        setDebug: int = 0,
    ) -> None:
        on = device(openCLPlatformType, devSelector, platformId, devId)
        kind, self._k = decode("idataType", idataType, TYPES), float(fValue)
        self._param = None
        if (kind, operatorType) == ("complex", 4):
            self._map("conjugate", on)
            return
        name, sign = decode("operatorType", operatorType, _OPERATORS)
        if kind == "int":
            self._param = "parameters"
            source = _INT_KERNEL.format(
                arguments="__global uint *y, float k",
                sign=sign,
                operand="as_uint(convert_int_sat(k))",
            )
            self._map(
                "custom_kernel",
                on,
                source=source,
                input_types="int",
                output_types="int",
                parameters=self._k,
            )
        else:
            self._param = "k"
            self._map(f"{name}_const", on, type=kind, k=self._k)

    def k(self) -> float:
        return self._k

    def set_k(self, newValue: float) -> None:
        if self._param:
            self._member.set(**{self._param: float(newValue)})
        self._k = float(newValue)


class _Plain(Mapped):
    _kind: ClassVar[str]

    def __init__(
        self,
        openCLPlatformType: int,
        devSelector: int,
        platformId: int,
        devId: int,
        setDebug: int = 0,
    ) -> None:
        self._map(self._kind, device(openCLPlatformType, devSelector, platformId, devId))


class clComplexToMag(_Plain):
    """The magnitude."""

    _kind = "magnitude"


class clComplexToArg(_Plain):
    """The argument, in radians."""

    _kind = "argument"


class clComplexToMagPhase(_Plain):
    """The magnitude and the argument."""

    _kind = "magnitude_and_argument"


class clMagPhaseToComplex(_Plain):
    """A complex sample from its magnitude and argument."""

    _kind = "from_magnitude_and_argument"


class _Logarithm(Mapped):
    _kind: ClassVar[str]

    def __init__(
        self,
        openCLPlatformType: int,
        devSelector: int,
        platformId: int,
        devId: int,
        nValue: float,
        kValue: float,
        setDebug: int = 0,
    ) -> None:
        on = device(openCLPlatformType, devSelector, platformId, devId)
        absolute = {"absolute": True} if self._kind == "snr" else {}
        self._map(self._kind, on, n=nValue, k=kValue, floor=False, **absolute)


class clLog(_Logarithm):
    """n * log10(x) + k"""

    _kind = "log10"


class clSNR(_Logarithm):
    """abs(n * log10(signal / noise) + k)"""

    _kind = "snr"


class _Kernel(Mapped):
    _inputs: ClassVar[int]

    def __init__(
        self,
        idataType: int,
        openCLPlatformType: int,
        devSelector: int,
        platformId: int,
        devId: int,
        kernelFnName: str,
        filename: str,
        setDebug: int = 0,
    ) -> None:
        on = device(openCLPlatformType, devSelector, platformId, devId)
        kind, source = (
            decode("idataType", idataType, TYPES),
            Path(filename).read_text("utf-8-sig", "replace"),
        )
        inputs = ",".join([kind] * self._inputs)
        self._map(
            "custom_kernel",
            on,
            source=source,
            kernel=kernelFnName,
            input_types=inputs,
            output_types=kind,
        )


class clKernel1To1(_Kernel):
    """A kernel from a file, with one input."""

    _inputs = 1


class clKernel2To1(_Kernel):
    """A kernel from a file, with two inputs."""

    _inputs = 2

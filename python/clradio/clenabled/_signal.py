"""gr-clenabled's source, demodulators, transform and filters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..gr import custom_kernel
from ._base import FLOAT_TYPES, TYPES, Assembly, Mapped, decode, device, item_sizes, part

_TRUNCATE = """
__kernel void run(__global const float *x, __global int *y) {
    y[get_global_id(0)] = convert_int_sat(x[get_global_id(0)]);
}
"""


class clSignalSource(Assembly):
    """A cosine (1) or a sine (2). A complex one is exp(j * phase) either way."""

    def __init__(
        self,
        idataType: int,
        openCLPlatformType: int,
        devSelector: int,
        platformId: int,
        devId: int,
        samp_rate: float,
        waveform: int,
        freq: float,
        amplitude: float,
        setDebug: int = 0,
    ) -> None:
        on = device(openCLPlatformType, devSelector, platformId, devId)
        kind, wave = (
            decode("idataType", idataType, TYPES),
            decode("waveform", waveform, {1: "cosine", 2: "sine"}),
        )
        made = "complex" if kind == "complex" else "real"
        source = part(
            "signal_source",
            on,
            type=made,
            waveform=wave,
            frequency=freq,
            sample_rate=samp_rate,
            amplitude=amplitude,
        )
        convert = (
            [custom_kernel(_TRUNCATE, "run", "real", "int", device=on)] if kind == "int" else []
        )
        self._ports([], item_sizes(source)[1])
        self._join(source, *convert, self)


class clQuadratureDemod(Mapped):
    """gain * arg(x[n] * conj(x[n - 1]))"""

    def __init__(
        self,
        gain: float,
        openCLPlatformType: int,
        devSelector: int,
        platformId: int,
        devId: int,
        setDebug: int = 0,
    ) -> None:
        on = device(openCLPlatformType, devSelector, platformId, devId)
        self._map("quadrature_demod", on, gain=gain)


class clCostasLoop(Mapped):
    """A Costas loop of order 2 or 4. It runs on the native engine, whatever the device."""

    def __init__(
        self,
        openCLPlatformType: int,
        devSelector: int,
        platformId: int,
        devId: int,
        loop_bw: float,
        order: int,
        setDebug: int = 0,
    ) -> None:
        self._map(
            "costas_loop", "native", loop_bw=loop_bw, order=decode("order", order, {2: 2, 4: 4})
        )


class clFFT(Assembly):
    """An unscaled FFT, forward for the direction -1, of each of `num_streams` streams."""

    def __init__(
        self,
        fftSize: int,
        clFFTDir: int,
        window: Sequence[float],
        idataType: int,
        openCLPlatformType: int,
        devSelector: int,
        platformId: int,
        devId: int = 0,
        setDebug: int = 0,
        num_streams: int = 1,
        shift: bool = False,
    ) -> None:
        on = device(openCLPlatformType, devSelector, platformId, devId)
        kind, forward, weights = (
            decode("idataType", idataType, FLOAT_TYPES),
            clFFTDir == -1,
            list(window),
        )
        if len(weights) not in (0, fftSize):
            raise RuntimeError(f"clFFT: window must have 0 or {fftSize} values, not {len(weights)}")
        if num_streams < 1:
            raise ValueError(f"clFFT: num_streams must be 1 or more, not {num_streams}")
        if shift and not forward:
            # Its window applies after the halves are swapped, and ours before.
            weights = weights[-(fftSize // 2) :] + weights[: -(fftSize // 2)]
        streams = [
            part(
                "fft",
                on,
                size=fftSize,
                forward=forward,
                window=weights,
                shift=bool(shift),
                type=kind,
            )
            for _ in range(num_streams)
        ]
        self._ports(*(sizes * num_streams for sizes in item_sizes(streams[0])))
        for port, stream in enumerate(streams):
            self._join((self, port), stream, (self, port))


class clComplexFilter(Mapped):
    """A decimating FIR filter on complex samples."""

    def __init__(
        self,
        openclPlatform: int,
        devSelector: int,
        platformId: int,
        devId: int,
        decimation: int,
        taps: Sequence[complex],
        nthreads: int = 1,
        setDebug: int = 0,
    ) -> None:
        on = device(openclPlatform, devSelector, platformId, devId)
        self._map("fir_filter", on, taps=taps, decimation=decimation)

    def taps(self) -> Any:
        return self._member.get("taps")

    def set_taps2(self, taps: Sequence[complex]) -> None:
        self._member.set(taps=taps)


class clFilter(clComplexFilter):
    """A decimating FIR filter on complex samples. It chooses its form, whatever `use_time` says."""

    def __init__(
        self,
        openclPlatform: int,
        devSelector: int,
        platformId: int,
        devId: int,
        decimation: int,
        taps: Sequence[complex],
        nthreads: int = 1,
        setDebug: int = 0,
        use_time: bool = False,
    ) -> None:
        super().__init__(openclPlatform, devSelector, platformId, devId, decimation, taps)

    def set_nthreads(self, n: int) -> None:
        """Has no effect."""


class clPolyphaseChannelizer(Assembly):
    """A channelizer whose one output has the channels of `ch_map` interleaved."""

    def __init__(
        self,
        openCLPlatformType: int,
        devSelector: int,
        platformId: int,
        devId: int,
        taps: Sequence[float],
        buf_items: int,
        num_channels: int,
        ninputs_per_iter: int,
        ch_map: Sequence[int],
        setDebug: int = 0,
    ) -> None:
        on = device(openCLPlatformType, devSelector, platformId, devId)
        if (
            not 1 <= ninputs_per_iter <= num_channels
            or buf_items % num_channels
            or len(ch_map) == 0
        ):
            raise ValueError(
                "clPolyphaseChannelizer: ninputs_per_iter must be from 1 to num_channels, "
                "buf_items a multiple of num_channels, and ch_map not empty"
            )
        bank = part(
            "channelizer",
            on,
            channels=num_channels,
            taps=taps,
            oversample_rate=num_channels / ninputs_per_iter,
            channel_map=ch_map,
            align_first=True,
        )
        self._ports([8], [8])
        self._join(self, bank, part("vector_to_stream", on, length=len(ch_map)), self)

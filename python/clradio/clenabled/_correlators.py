"""gr-clenabled's two cross-correlators."""

from __future__ import annotations

from typing import Any

import numpy as np
import pmt

from ._base import FLOAT_TYPES, Assembly, Mapped, Reporter, decode, device, item_sizes, part


class clxcorrelate_fft_vcf(Mapped):
    """Correlates each further input with the first, from spectra (1) or time-series vectors (2)."""

    def __init__(
        self,
        fftSize: int,
        num_inputs: int,
        openCLPlatformType: int,
        devSelector: int,
        platformId: int,
        devId: int,
        input_type: int = 1,
    ) -> None:
        on = device(openCLPlatformType, devSelector, platformId, devId)
        spectra = decode("input_type", input_type, {1: True, 2: False})
        self._map("spectral_correlator", on, size=fftSize, inputs=num_inputs, spectra=spectra)


class clXCorrelate(Assembly):
    """Sends each further input's best match with the first, and its lag, on the port `corr`.

    The last argument, `async`, has no effect: no frame is ever dropped.
    """

    def __init__(
        self,
        openCLPlatformType: int,
        devSelector: int,
        platformId: int,
        devId: int,
        setDebug: int,
        num_inputs: int,
        signal_length: int,
        data_type: int,
        data_size: int,
        max_search_index: int,
        decim_frames: int,
        *asynchronous: bool,
        **named: bool,
    ) -> None:
        on = device(openCLPlatformType, devSelector, platformId, devId)
        if len(asynchronous) > 1 or named.keys() - {"async"}:
            raise TypeError("clXCorrelate takes only `async` after decim_frames")
        if num_inputs < 2 or max_search_index < 0:
            raise ValueError(
                "clXCorrelate: num_inputs must be 2 or more, and max_search_index 0 or more"
            )
        kind = decode("data_type", data_type, FLOAT_TYPES)
        reach = 1 << max((max_search_index or int(0.7 * signal_length)) - 1, 0).bit_length()
        pairs = [
            part(
                "envelope_correlator",
                on,
                type=kind,
                length=signal_length,
                max_lag=reach,
                decimation=decim_frames,
            )
            for _ in range(num_inputs - 1)
        ]
        port = pmt.intern("corr")

        def report(*results: Any) -> None:
            peaks, lags = (
                [float(peak) for peak in results[::2]],
                [int(lag) for lag in results[1::2]],
            )
            values = pmt.dict_add(
                pmt.make_dict(), pmt.intern("corrvect"), pmt.init_f32vector(len(peaks), peaks)
            )
            values = pmt.dict_add(
                values, pmt.intern("corrective_lags"), pmt.init_s32vector(len(lags), lags)
            )
            reporter.message_port_pub(port, pmt.cons(values, pmt.PMT_NIL))

        reporter = Reporter([np.float32] * 2 * len(pairs), report)
        reporter.message_port_register_out(port)
        self._ports(item_sizes(pairs[0])[0][:1] * num_inputs, [])
        self.message_port_register_hier_out("corr")
        self.msg_connect(reporter, "corr", self, "corr")
        for index, pair in enumerate(pairs):
            self._join((self, 0), (pair, 0), (reporter, 2 * index))
            self._join((self, index + 1), (pair, 1), (reporter, 2 * index + 1))

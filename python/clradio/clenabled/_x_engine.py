"""gr-clenabled's X-engine: its synchroniser, messages and files."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pmt

from .. import _core
from ..gr._block import Block
from ._base import Assembly, Reporter, decode, device, item_sizes

_FORMATS = {1: "complex", 5: "cs8", 6: "packed"}


class clXEngine(Assembly):
    """Sends visibilities on the port `xcorr`, or writes them to files. None is ever dropped."""

    def __init__(
        self,
        openCLPlatformType: int,
        devSelector: int,
        platformId: int,
        devId: int,
        setDebug: int,
        data_type: int,
        polarization: int,
        num_inputs: int,
        output_format: int,
        first_channel: int,
        num_channels: int,
        integration: int,
        antenna_list: Sequence[str],
        output_file: bool = False,
        file_base: str = "",
        rollover_size_mb: int = 0,
        internal_synchronizer: bool = False,
        sync_timestamp: int = 0,
        object_name: str = "",
        starting_chan_center_freq: float = 0.0,
        channel_width: float = 0.0,
        disable_output: bool = False,
        pipeline_integration: int = 0,
    ) -> None:
        on = device(openCLPlatformType, devSelector, platformId, devId)
        form = decode("data_type", data_type, _FORMATS)
        decode("output_format", output_format, {1: "triangular"})
        if num_inputs < 2:
            raise ValueError(f"clXEngine: num_inputs must be 2 or more, not {num_inputs}")
        polarizations = 2 if form == "packed" else polarization
        spectra = integration * max(1, pipeline_integration)
        params = {
            "antennas": num_inputs,
            "channels": num_channels,
            "integration": spectra,
            "polarizations": polarizations,
            "format": form,
        }
        member = _core.Member("x_engine", params, on)
        member.align(bool(internal_synchronizer), num_inputs)
        engine = Block("clradio_x_engine", member)
        inputs, (result_bytes,) = item_sizes(engine)
        header = {
            "sync_timestamp": int(sync_timestamp),
            "first_seq_num": -1,
            "object_name": object_name,
            "num_baselines": int(num_inputs * (num_inputs + 1) // 2),
            "first_channel": int(first_channel),
            "first_channel_center_freq": round(float(starting_chan_center_freq), 6),
            "channels": int(num_channels),
            "channel_width": round(float(channel_width), 6),
            "polarizations": int(polarizations),
            "antennas": int(num_inputs),
            "antenna_names": list(antenna_list) if len(antenna_list) >= 2 else [],
            "ntime": int(spectra),
            "samples_per_block": result_bytes // 8,
            "bytes_per_block": result_bytes,
            "data_type": "cf32_le",
            "data_format": "triangular order",
        }
        files = (
            _Files(file_base, int(rollover_size_mb * 10**6), header)
            if output_file and not disable_output
            else None
        )

        def report(result: Any) -> None:
            if files:
                first_number = member.first_number()
                files.write(result, -1 if first_number is None else first_number)
            elif not disable_output:
                values = pmt.init_c32vector(result.size, result.ravel().tolist())
                reporter.message_port_pub(
                    pmt.intern("xcorr"), pmt.cons(pmt.intern("triang_matrix"), values)
                )

        reporter = Reporter([(np.complex64, (result_bytes // 8,))], report)
        reporter.message_port_register_out(pmt.intern("xcorr"))
        self._ports(inputs, [])
        for port in range(len(inputs)):
            self._join((self, port), (engine, port))
        self._join(engine, reporter)
        for name, sender in (("xcorr", reporter), ("sync", engine)):
            self.message_port_register_hier_out(name)
            self.msg_connect(sender, name, self, name)


class _Files:
    """Raw results, in files of at most `limit` bytes unless that is 0, each with a header."""

    def __init__(self, base: str, limit: int, header: dict[str, Any]) -> None:
        self._base, self._header = base, header
        self._per_file = max(1, limit // header["bytes_per_block"]) if limit > 0 else 0
        self._written = 0
        try:
            self._begin_file(-1)
        except OSError as error:
            raise RuntimeError(f"clXEngine cannot write its file: {error}") from error

    def _begin_file(self, first_number: int) -> None:
        suffix = f"_{self._written // self._per_file + 1:03}" if self._per_file else ""
        self._path = Path(f"{self._base}{suffix}")
        self._path.write_bytes(b"")
        if first_number >= 0:
            self._header["first_seq_num"] = first_number + self._written * self._header["ntime"]
        Path(f"{self._path}.json").write_text(json.dumps(self._header, indent=2) + "\n")

    def write(self, result: Any, first_number: int) -> None:
        if (self._written % self._per_file if self._per_file else self._written) == 0:
            self._begin_file(first_number)
        with self._path.open("ab") as file:
            file.write(result.astype("<c8", copy=False).data)
        self._written += 1

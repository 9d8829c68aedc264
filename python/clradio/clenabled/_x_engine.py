"""gr-clenabled's X-engine: its synchroniser, messages and files."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pmt
from gnuradio import gr

from ..gr._block import WORK_DONE, Block
from ._base import Assembly, Reporter, decode, device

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
        engine = _Engine(params, on, internal_synchronizer)
        inputs, (result_bytes,) = engine._stage.item_bytes()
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
                files.write(result, engine.first_number)
            elif not disable_output:
                values = pmt.init_c32vector(result.size, result.ravel().tolist())
                reporter.message_port_pub(
                    pmt.intern("xcorr"), pmt.cons(pmt.intern("triang_matrix"), values)
                )

        reporter = Reporter(engine, [(np.complex64, (result_bytes // 8,))], report)
        reporter.message_port_register_out(pmt.intern("xcorr"))
        self._ports(inputs, [])
        for port in range(len(inputs)):
            self.connect((self, port), (engine, port))
        self.connect(engine, reporter)
        for name, sender in (("xcorr", reporter), ("sync", engine)):
            self.message_port_register_hier_out(name)
            self.msg_connect(sender, name, self, name)


class _Engine(Block):
    """Reads the sequence numbers with which the inputs start, and may align them."""

    def __init__(self, params: dict[str, Any], on: str, synchronizes: bool) -> None:
        super().__init__("clradio_x_engine", "x_engine", params, on)
        self._antennas, self._synchronizes = params["antennas"], synchronizes
        # Items can be left out of a ring, but not of a link.
        self._takes_links = not synchronizes
        self.first_number = -1
        # For each input, the items still to leave out. None until the first call.
        self._behind: list[int] | None = None
        self.gateway.set_tag_propagation_policy(gr.TPP_DONT)
        self.message_port_register_out(pmt.intern("sync"))

    def _begin(self) -> None:
        if self.gateway.detail() is not self._detail or self._synchronizes:
            self._behind = None
        super()._begin()

    def handle_general_work(self, space: int, available: list[int], *rings: list[Any]) -> int:
        try:
            if self._behind is None and min(available) > 0:
                self._behind = self._read_numbers(available)
            if self._behind and any(self._behind):
                for port, items in enumerate(map(min, self._behind, available)):
                    self.gateway.consume(port, items)
                    self._behind[port] -= items
                return 0
        except BaseException as error:
            self._fail(error)
            return WORK_DONE
        return super().handle_general_work(space, available, *rings)

    def _read_numbers(self, available: list[int]) -> list[int]:
        numbers = [
            self._number(port, 1 if self._synchronizes else items)
            for port, items in enumerate(available)
        ]
        if not self._synchronizes:
            self.first_number = min((n for n in numbers if n is not None), default=-1)
            return []
        starts = []
        for port, number in enumerate(numbers):
            # A second polarization without a tag goes with its first.
            start = numbers[port % self._antennas] if number is None else number
            if start is None:
                raise ValueError(f"input {port} does not start with a sequence number's tag")
            starts.append(start)
        self.first_number = max(starts)
        message = pmt.cons(pmt.intern("synctimestamp"), pmt.from_uint64(self.first_number))
        self.message_port_pub(pmt.intern("sync"), message)
        return [self.first_number - start for start in starts]

    def _number(self, port: int, items: int) -> int | None:
        tags = sorted(self.gateway.get_tags_in_window(port, 0, items), key=lambda tag: tag.offset)
        values = (
            pmt.to_python(tag.value)
            for tag in tags
            if pmt.is_uint64(tag.value) or pmt.is_integer(tag.value)
        )
        return next((int(value) for value in values if value >= 0), None)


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

"""gnss-sdr, as installed, on a generated recording of GPS L1."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from running import SIDES, Options, Run, assert_no_more_cpu, running

RATE, INTERMEDIATE, SECONDS = 8_000_000, 1_200_000, 20
CHIP_RATE, CARRIER = 1.023e6, 1575.42e6
# For each satellite's PRN: the delay of its G2 sequence in chips, and its Doppler shift in Hz.
SATELLITES = {1: (5, 1250), 3: (7, -2900), 6: (18, 400), 7: (139, 3300), 9: (141, -1700)}
SETTINGS = f"""[GNSS-SDR]
GNSS-SDR.internal_fs_sps={RATE // 4}
SignalSource.implementation=File_Signal_Source
SignalSource.filename={{file}}
SignalSource.item_type=ibyte
SignalSource.sampling_frequency={RATE}
SignalConditioner.implementation=Signal_Conditioner
DataTypeAdapter.implementation=Ibyte_To_Complex
InputFilter.implementation=Freq_Xlating_Fir_Filter
InputFilter.input_item_type=gr_complex
InputFilter.output_item_type=gr_complex
InputFilter.taps_item_type=float
InputFilter.filter_type=lowpass
InputFilter.sampling_frequency={RATE}
InputFilter.IF={INTERMEDIATE}
InputFilter.decimation_factor=4
Resampler.implementation=Pass_Through
Channels_1C.count={len(SATELLITES)}
Channels.in_acquisition=1
Channel.signal=1C
Acquisition_1C.implementation=GPS_L1_CA_PCPS_Acquisition
Acquisition_1C.pfa=0.00001
Acquisition_1C.doppler_max=5000
Acquisition_1C.doppler_step=125
Acquisition_1C.blocking=true
Tracking_1C.implementation=GPS_L1_CA_DLL_PLL_Tracking
Tracking_1C.pll_bw_hz=40
Tracking_1C.dll_bw_hz=2
Tracking_1C.dump=true
Tracking_1C.dump_filename=./tracking
Tracking_1C.dump_mat=false
TelemetryDecoder_1C.implementation=GPS_L1_CA_Telemetry_Decoder
Observables.implementation=Hybrid_Observables
PVT.implementation=RTKLIB_PVT
PVT.output_enabled=false
PVT.flag_rtcm_server=false
"""
# What a tracking channel writes for each millisecond.
EPOCH = np.dtype(
    [
        ("correlators", "f4", 7),
        ("sample", "u8"),
        ("phase", "f4"),
        ("doppler", "f4"),
        ("loops", "f4", 7),
        ("cn0", "f4"),
        ("others", "V16"),
        ("prn", "u4"),
    ]
)


def code(delay: int) -> Any:
    """A C/A code of IS-GPS-200, as 1023 chips of ±1."""

    def sequence(*taps: int) -> Any:
        bits = [1] * 10
        while len(bits) < 1023:
            bits.append(sum(bits[-tap] for tap in taps) % 2)
        return np.array(bits)

    return 1 - 2 * (sequence(3, 10) ^ np.roll(sequence(2, 3, 6, 8, 9, 10), delay))


@pytest.fixture(scope="module")
def recording() -> Iterator[Path]:
    """Each satellite is at 48 dB-Hz, and sends random bits."""
    rng, piece = np.random.default_rng(0), RATE // 10
    codes = {prn: code(delay) for prn, (delay, _) in SATELLITES.items()}
    bits = {prn: rng.choice([-1, 1], 50 * SECONDS + 2) for prn in SATELLITES}
    amplitude = np.sqrt(2 * 10**4.8 / RATE)
    times = np.arange(piece) / RATE
    # Each makes whole turns in one piece.
    carriers = {
        prn: (amplitude * np.exp(2j * np.pi * (INTERMEDIATE + doppler) * times)).astype("F")
        for prn, (_, doppler) in SATELLITES.items()
    }
    with tempfile.NamedTemporaryFile() as file:
        for start in np.arange(10 * SECONDS) / 10:
            samples = rng.standard_normal(2 * piece, "f").view("F")
            for prn, (_, doppler) in SATELLITES.items():
                chips = ((start + times) * CHIP_RATE * (1 + doppler / CARRIER) + 97 * prn).astype(
                    int
                )
                each = np.arange(chips[0], chips[-1] + 1)
                signs = (codes[prn][each % 1023] * bits[prn][each // 20460]).astype("f")
                samples += signs[chips - chips[0]] * carriers[prn]
            file.write(np.rint(16 * samples.view("f")).astype("i1").tobytes())
        file.flush()
        yield Path(file.name)


def receive(recording: Path, options: Options) -> tuple[Run, dict[int, tuple[float, float]]]:
    """Also the Doppler shift and the C/N0 of each satellite that is tracked in the last second."""
    with tempfile.TemporaryDirectory() as name:
        Path(name, "settings").write_text(SETTINGS.format(file=recording))
        command = ["gnss-sdr", "--config_file=settings", f"--log_dir={name}"]
        with running(command, options, Path(name)) as run:
            pass
        dumps = [np.fromfile(path, EPOCH) for path in Path(name).glob("tracking*.dat")]
    ends = [each[each["sample"] > (SECONDS - 1) * RATE // 4] for each in dumps]
    return run, {
        int(end["prn"][-1]): (end["doppler"].mean(), end["cn0"].mean()) for end in ends if len(end)
    }


def test_it_tracks_the_same_satellites(recording: Path) -> None:
    stock, ours = (receive(recording, options)[1] for options in SIDES)
    print(f"Doppler shifts and C/N0: {ours}\nand on stock: {stock}")
    assert ours.keys() == stock.keys() == SATELLITES.keys()
    for prn, (doppler, cn0) in stock.items():
        assert ours[prn][0] == pytest.approx(doppler, abs=1)
        assert ours[prn][1] == pytest.approx(cn0, abs=0.5)


def test_no_block_differs_from_its_twin(recording: Path, tmp_path: Path) -> None:
    with recording.open("rb") as file:
        (tmp_path / "start").write_bytes(file.read(4 * RATE))
    run = receive(tmp_path / "start", ["--compare"])[0]
    assert re.search("compared 3 blocks .*: none differed", run.output)


def test_it_takes_no_more_cpu(recording: Path) -> None:
    title = f"gnss-sdr, {SECONDS} s at {RATE / 1e6:g} MS/s"
    assert_no_more_cpu(title, lambda options: receive(recording, options)[0].cpu_seconds)

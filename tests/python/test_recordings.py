"""Real signals, whose right answers come from other programs."""

import binascii
import itertools
import json
import subprocess

import clradio
import clradio.gr as cl
import numpy as np
from decoders import adsb_frames, bursts_after
from flow import chain
from support import OPENCL, ROOT, command, low_pass


def check_adsb(magnitude):
    frames = adsb_frames(magnitude)
    assert frames[0] == (794, "8f4d2023587f345e35837e2218b2")
    assert frames[-1] == (353_609, "8d4d202399108cab287014abb53c")
    assert (len(frames), len({frame for _, frame in frames})) == (148, 106)


def test_adsb_in_gnu_radio(recordings, device):
    signed = (np.fromfile(recordings / "modes1.bin", np.uint8) ^ 0x80).view(np.int8)
    stages = [
        cl.interleaved_char_to_complex(device=device),
        cl.add_const_cc(0.5 + 0.5j, device=device),
        cl.complex_to_mag(device=device),
    ]
    check_adsb(chain(signed, *stages, dtype=np.float32))


def test_adsb_through_the_command(recordings, device, tmp_path):
    name, output = "native" if device.name == "native" else OPENCL, tmp_path / "m.f32"
    files = [ROOT / "flowgraphs" / "magnitude.toml", recordings / "modes1.bin", "-o", output]
    assert command("run", *files, "--format", "cu8", "--device", name).returncode == 0
    check_adsb(np.fromfile(output, np.float32))


def test_a_satellite_beacon_in_gnu_radio(recordings, device):
    samples = np.frombuffer((recordings / "is7spino.wav").read_bytes()[-8 * 39_355 :], np.complex64)
    stages = [
        cl.freq_xlating_fir_filter_ccf(1, low_pass(101, 0.1), 24e3, 100e3, device=device),
        cl.quadrature_demod_cf(1, device=device),
        cl.fir_filter_fff(1, [1 / 7] * 7, device=device),
    ]
    levels = chain(samples, *stages, dtype=np.float32)
    bursts = bursts_after(bytes.fromhex("2EFC9827"), levels, 100e3 / 9600, 92)
    good = [
        (start, data)
        for start, data in bursts
        if binascii.crc_hqx(data[:90], 0).to_bytes(2, "little") == data[90:] == b"\xb2\x76"
    ]
    assert good
    for start, data in good:
        assert abs(start - 9556) < 65
        assert data.hex().startswith("a6a0929c9e8800a6a0929c9ea60000ff4c0000004000aaaa13c702")


def test_dmr_syncs_in_gnu_radio(recordings, device):
    stages = [
        cl.fir_filter_ccf(1, low_pass(101, 6250 / 48e3), device=device),
        cl.quadrature_demod_cf(1, device=device),
        cl.moving_average_ff(7, 1 / 7, device=device),
    ]
    samples = np.fromfile(recordings / "dmr_call_48k.sigmf-data", np.complex64)
    levels = chain(samples, *stages, dtype=np.float32)[50 + 1 + 3 :]
    windows = np.lib.stride_tricks.sliding_window_view(levels, 231)[:, ::10]
    windows = windows - windows.mean(axis=1, keepdims=True)
    syncs = {
        0xD5D7F77FD757: [8646, 11_526, 14_406],
        0x7F7D5DD57DFD: [17_286, 34_566, 51_846, 69_126],
    }
    for word, starts in syncs.items():
        symbols = np.array([1 - (word >> shift & 2) for shift in range(46, -1, -2)], float)
        symbols -= symbols.mean()
        match = windows @ symbols / np.linalg.norm(windows, axis=1) / np.linalg.norm(symbols)
        good = np.flatnonzero(match.round(3) >= 0.998)
        assert [n for n in good if match[n] == match[n - 5 : n + 6].max()] == starts


def test_on_off_keyed_messages_in_gnu_radio(recordings, device):
    stages = [
        cl.interleaved_char_to_complex(False, 128, device=device),
        cl.complex_to_mag(device=device),
        cl.moving_average_ff(100, 0.01, device=device),
    ]
    levels = chain(np.fromfile(recordings / "pwm.complex16s", np.int8), *stages, dtype=np.float32)[
        49:
    ]
    messages, position, quiet = {}, 0, True
    for on, run in itertools.groupby(levels > levels.max() / 2):
        length = len(list(run))
        if on and quiet:
            bits = messages[position] = []
        quiet = not on and length > 10 * 2900
        if not quiet:
            bits += str(int(on)) * round(length / 2900)
        position += length
    assert list(messages) == [43_696, 381_353, 718_977]
    assert {"".join(bits) for bits in messages.values()} == {
        "100010001000111010001110100011101000100010001110"
        "1000111010001110100011101000111010001110111011101"
    }


def test_the_doorbell_after_a_filter(recordings, tmp_path):
    taps = '{ design = "low_pass", cutoff_hz = 90k, transition_hz = 20k }'
    (tmp_path / "f.toml").write_text(f'version = 1\n[[block]]\nkind = "fir_filter"\ntaps = {taps}')
    output = tmp_path / "clean_868.3M_250k.cu8"
    assert (
        command(
            "run", tmp_path / "f.toml", recordings / "g001_868.3M_250k.cu8", "-o", output
        ).returncode
        == 0
    )
    decoded = subprocess.run(
        ["rtl_433", "-F", "json", "-r", output], capture_output=True, check=True
    )
    assert [json.loads(line)["id"] for line in decoded.stdout.splitlines()] == [903_989]


def test_what_the_files_say(recordings):
    files = {
        "is7spino.wav": (39_355, 100e3, None),
        "dmr_call_48k.sigmf-meta": (81_600, 48e3, 446_006_250),
        "pwm.complex16s": (1_037_684, None, None),
    }
    for name, expected in files.items():
        recording = clradio.read(recordings / name)
        assert (
            len(recording.samples),
            recording.sample_rate,
            recording.center_frequency,
        ) == expected

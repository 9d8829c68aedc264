"""Real signals, whose right answers come from other programs."""

import binascii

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

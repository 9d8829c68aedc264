"""The blocks that GNU Radio lacks, against NumPy."""

import clradio
import clradio.gr as cl
import numpy as np
import pytest
from flow import chain, run
from gnuradio import analog, filter
from support import AWKWARD, assert_close, fir, low_pass, noise

C, F = np.complex64, np.float32


@pytest.mark.parametrize("mode", ["mean", "max"])
def test_power_spectrum(device, mode):
    x, window = noise(3000), np.hanning(100)
    frames = np.lib.stride_tricks.sliding_window_view(x, 100)[::25][:115]
    power = abs(np.fft.fftshift(np.fft.fft(frames * window), axes=1) / window.sum()) ** 2
    (end,) = run(cl.power_spectrum_cf(100, window, 0.75, 5, mode, device=device), [x], [F])
    assert_close(
        end.data(), 10 * np.log10(getattr(power.reshape(-1, 5, 100), mode)(axis=1)).ravel()
    )


def test_a_full_scale_tone_reads_0_db(device):
    tone = np.exp(2j * np.pi * 5 / 64 * np.arange(64)).astype(C)
    levels = run(cl.power_spectrum_cf(64, device=device), [tone], [F])[0].data()
    assert np.argmax(levels) == 32 + 5 and max(levels) == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("lag", [0, 0.25, -3.4, 17.5])
def test_the_correlator_finds_a_fractional_lag_and_the_phase(device, lag):
    x = noise(4096 * 16)
    late = np.fft.ifft(np.fft.fft(x) * np.exp(-2j * np.pi * np.fft.fftfreq(len(x)) * lag))
    y = (0.5 * np.exp(0.7j) * late + 0.1 * noise(len(x), seed=1)).astype(C)
    lags, peaks, vectors = run(cl.correlator_cc(4096, 8, device=device), [x, y], [F, C, C])
    assert lags.data() == pytest.approx([lag] * 2, abs=0.005)
    assert peaks.data() == pytest.approx([np.exp(0.7j)] * 2, abs=0.03)
    a, b = (np.fft.fft(z.reshape(2, 8, 4096)) for z in (x, y))
    assert_close(
        vectors.data(),
        np.fft.fftshift(np.fft.ifft((b * a.conj()).mean(axis=1)), axes=1).ravel() / 4096,
    )


def test_the_correlator_in_silence(device):
    lags, peaks = run(cl.correlator_cc(64, device=device), [np.zeros(64, C)] * 2, [F, C])
    assert np.isfinite(lags.data()).all() and peaks.data() == [0]


def test_snr(device):
    a, b = (abs(noise(1000, F, seed)) for seed in range(2))
    assert_close(
        run(cl.snr_ff(device=device), [a, b], [F])[0].data(), 10 * np.log10(a / b.astype(float))
    )


def test_a_64_channel_fm_receiver_in_four_blocks(device):
    n = np.arange(64 * 600)
    stations = (
        np.exp(1j * (2 * np.pi * c / 64 * n + 3 * np.sin(2e-5 * (c + 5) * n))) for c in range(64)
    )
    x, bank, audio = (
        sum(stations).astype(C),
        low_pass(1024, 0.4 / 64).tolist(),
        low_pass(31, 0.1).tolist(),
    )
    together = chain(
        x,
        cl.pfb.channelizer_ccf(64, bank, vector_output=True, device=device),
        cl.quadrature_demod_cf(1, vlen=64, device=device),
        cl.fm_deemph(48e3, vlen=64, device=device),
        cl.fir_filter_fff(4, audio, vlen=64, device=device),
        dtype=F,
        vlen=64,
    ).reshape(-1, 64)
    channels = run(filter.pfb.channelizer_ccf(64, bank), [x], [C] * 64)
    for c in (0, 1, 37, 63):
        z = np.array(channels[c].data())
        steps = np.append(0, np.angle(z[1:] * z[:-1].conj())).astype(F)
        alone = fir(chain(steps, analog.fm_deemph(48e3), dtype=F), audio, 4)
        # While the filters fill, the samples are too faint for their angles to mean anything.
        assert_close(together[30:140, c], alone[30:140])


def test_two_rows_are_resampled_as_each_is_alone(device):
    rows = noise(2 * 131_072, F).reshape(-1, 2)
    taps = low_pass(65, 0.06)
    both = np.array(
        run(cl.interp_fir_filter_fff(8, taps, vlen=2, device=device), [rows.ravel()], [F])[0].data()
    )
    for row in range(2):
        assert_close(both[row::2], fir(np.kron(rows[:, row], np.eye(8)[0]), taps))


KERNEL = """
__kernel void weigh(__global const float2 *a, __global const float *pairs,
                  __global float2 *scaled, __global int *signs, float gain, float level) {
    const size_t i = get_global_id(0);
    scaled[i] = gain * a[i] * pairs[2 * i];
    signs[i] = pairs[2 * i + 1] > level ? 1 : -1;
}
"""


def test_a_custom_kernel_from_text_or_a_file(opencl, tmp_path):
    (tmp_path / "weigh.cl").write_text(KERNEL, "utf-8-sig")
    a, pairs = noise(1001), noise(2002, F)
    for source in (KERNEL, tmp_path / "weigh.cl", str(tmp_path / "weigh.cl")):
        block = cl.custom_kernel(
            source, "weigh", ["complex", "real*2"], "complex, int", [1, 0], device=opencl
        )
        block.set_parameters([3, 0.5])
        scaled, signs = run(block, [a, pairs], [C, np.int32])
        assert_close(scaled.data(), 3 * a * pairs[::2])
        assert signs.data() == list(np.where(pairs[1::2] > 0.5, 1, -1))


def test_a_wrong_custom_kernel_is_explained(opencl):
    with pytest.raises(clradio.DeviceError, match="(?s)build log.*undeclared_name"):
        cl.custom_kernel("__kernel void run(__global float *x) { undeclared_name; }", device=opencl)
    with pytest.raises(ValueError, match='no kernel "run"'):
        cl.custom_kernel(KERNEL, device=opencl)
    with pytest.raises(ValueError, match="no kernel"):
        cl.custom_kernel(KERNEL, AWKWARD, device=opencl)
    with pytest.raises(ValueError, match="has 6 arguments"):
        cl.custom_kernel(KERNEL, "weigh", device=opencl)
    with pytest.raises(ValueError, match="input_types must list"):
        cl.custom_kernel(KERNEL, "weigh", "double", device=opencl)
    with pytest.raises(ValueError, match="needs an OpenCL device"):
        cl.custom_kernel(KERNEL, device="native")
    with pytest.raises(FileNotFoundError):
        cl.custom_kernel("missing.cl", device=opencl)

"""The beamformer, the ambiguity function and the detectors on maps, against NumPy in float64."""

import clradio
import clradio.gr as cl
import numpy as np
import pytest
from flow import Traffic, chain, run
from support import assert_close, noise

# The two stages of the second register that make each satellite's code, from IS-GPS-200.
STAGES = (
    "2,6 3,7 4,8 5,9 1,9 2,10 1,8 2,9 3,10 2,3 3,4 5,6 6,7 7,8 8,9 9,10 "
    "1,4 2,5 3,6 4,7 5,8 6,9 1,3 4,6 5,7 6,8 7,9 8,10 1,6 2,7 3,8 4,9"
)


def gps_code(stages):
    first, second, chips = [1] * 10, [1] * 10, []
    for _ in range(1023):
        chips.append(first[9] ^ sum(second[int(n) - 1] for n in stages.split(",")) % 2)
        first = [first[2] ^ first[9], *first[:9]]
        second = [sum(second[n - 1] for n in (2, 3, 6, 8, 9, 10)) % 2, *second[:9]]
    return np.array(chips)


@pytest.mark.parametrize(("antennas", "beams"), [(8, 16), (64, 64), (5, 1)])
def test_beams_follow_weights_that_change(device, antennas, beams):
    x, before, after = noise((300, antennas)), *noise((2, beams, antennas), seed=1)
    block = clradio.Beamformer(before)
    beamformer = clradio.Chain([block], device)
    first = beamformer(x[:101])
    block.weights = after
    assert_close(first.reshape(101, beams), x[:101] @ before.T.astype(complex))
    assert_close(beamformer(x[101:]).reshape(199, beams), x[101:] @ after.T.astype(complex))
    with pytest.raises(ValueError, match="weights"):
        block.weights = noise((beams + 1, antennas))


def test_each_channel_has_its_own_beams(device):
    x, weights = noise((50, 4, 32)), noise((32, 3, 4), seed=1)
    y = clradio.Chain([clradio.Beamformer(weights)], device)(x.reshape(50, -1))
    assert_close(y.reshape(50, 3, 32), np.einsum("fba,naf->nbf", weights.astype(complex), x))


def test_the_beamformer_in_gnu_radio(device):
    x, weights = noise((1000, 3)), noise((2, 3), seed=1)
    (sink,) = run(cl.beamformer_vcc(weights.ravel(), 3, 2, device=device), [x.ravel()], ["F"])
    assert_close(sink.data(), (x @ weights.T.astype(complex)).ravel())


def test_a_matrix_is_a_two_dimensional_array(device):
    x, matrix = noise((3, 500)), noise((2, 3), seed=1)
    y = clradio.Chain([clradio.MultiplyMatrix(matrix)], device)(*x)
    assert_close(y, matrix.astype(complex) @ x)


def test_one_block_finds_satellites_20_db_under_the_noise(device):
    chips = np.array([gps_code(stages) for stages in STAGES.split()])
    assert int("".join(map(str, chips[0, :10])), 2) == 0o1440
    codes, time = np.repeat(1.0 - 2 * chips, 4, axis=1), np.arange(40_920) / 4.092e6
    satellites = {2: (-4480, 17), 10: (30, 2000), 18: (9950, 4091), 31: (2540, 1234)}
    x = noise(len(time)) / np.sqrt(2)
    for code, (hertz, delay) in satellites.items():
        x += 0.1 * np.tile(np.roll(codes[code], delay), 10) * np.exp(2j * np.pi * hertz * time)
    search = clradio.Ambiguity(
        codes=codes, dopplers=41, spacing=500, sample_rate=4.092e6, averages=10
    )
    traffic = Traffic(device)
    rows, delays, best, mean = clradio.Chain([search, clradio.Peak(4092, 41)], device)(x).T
    assert traffic()[1] <= 32 * 16
    found = {n: (500 * (rows[n] - 20), delays[n]) for n in np.flatnonzero(best > 10 * mean)}
    assert found == {n: (500 * round(f / 500), delay) for n, (f, delay) in satellites.items()}


@pytest.mark.parametrize(("length", "count"), [(4092, 17), (2046, 4), (1000, 5), (1023, 1)])
@pytest.mark.parametrize(("frames", "averages"), [(1, 3), (3, 1)])
def test_maps_of_codes(device, length, count, frames, averages):
    x, codes = noise(3 * length), noise((count, length), seed=1)
    block = clradio.Ambiguity(codes=codes, dopplers=3, frames=frames, averages=averages)
    samples = frames * length
    turns = np.exp(-2j * np.pi * np.outer([-1, 0, 1], np.arange(samples)) / samples)
    sums = (x.reshape(averages, 1, 1, samples) * turns).reshape(averages, 1, 3, frames, -1).sum(3)
    lags = np.fft.ifft(np.fft.fft(sums) * np.fft.fft(codes.astype(complex)).conj()[:, None])
    assert_close(
        clradio.Chain([block], device)(x).ravel(), (abs(lags / samples) ** 2).mean(0).ravel()
    )


def test_passive_radar_brings_down_only_its_echoes(device):
    length, echoes = 1 << 15, [(12, 40), (25, 7)]
    reference, n = noise(2 * length), np.arange(2 * length)
    x = noise(2 * length, seed=1)
    for row, delay in echoes:
        x += 0.1 * np.roll(reference, delay) * np.exp(2j * np.pi * (row - 16) * n / length)
    search = clradio.Ambiguity(length, dopplers=33, delays=64)
    maps = clradio.Chain([search], device)(x, reference).reshape(2, 33, 64)
    delayed = np.array([np.roll(reference, delay)[length:] for delay in range(64)], complex)
    spectra = np.fft.fft(x[length:] * delayed.conj())[:, np.arange(-16, 17)]
    assert_close(maps[1], abs(spectra.T / length) ** 2)

    traffic = Traffic(device)
    found = clradio.Chain([search, clradio.Cfar(14, columns=64, rows=33)], device)(x, reference)
    assert found[:, :3].tolist() == [[number, *echo] for number in (0, 1) for echo in echoes]
    assert traffic()[1] < maps.nbytes / 10


def test_false_alarms_come_at_the_stated_rate(device):
    powers = np.random.default_rng(0).exponential(7, (100, 4096))
    found = clradio.Chain([clradio.Cfar(10 * np.log10(8), training=16)], device)(powers)
    assert 0.8 < len(found) / powers.size / (1 + 8 / 32) ** -32 < 1.2


def test_a_nan_is_no_peak_and_hides_only_its_neighbours(device):
    powers = np.ones((2, 300), "f")
    powers[:, [10, 200]] = [[np.nan, 50], [50, 50]]
    assert clradio.Chain([clradio.Peak()], device)(powers)[:, 1:3].tolist() == [[200, 50], [10, 50]]
    found = clradio.Chain([clradio.Cfar(10)], device)(powers)
    assert found[:, [0, 2]].tolist() == [[0, 200], [1, 10], [1, 200]]


def test_detections_in_gnu_radio(device):
    code = np.sign(noise(124, "f"))
    x = np.concatenate([np.roll(code, delay) for delay in (5, 77, 123)]).astype("F")
    search = cl.ambiguity_cf(124, codes=code, device=device)
    found = chain(x, search, cl.cfar_vff(13, vlen=124, device=device), dtype="f", vlen=5)
    assert_close(found.reshape(-1, 5)[:, :4], [[0, 0, 5, 1], [1, 0, 77, 1], [2, 0, 123, 1]])

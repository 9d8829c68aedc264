"""Our blocks among each other and among stock ones."""

import gc

import clradio
import clradio.gr as cl
import numpy as np
import pytest
from flow import Feed, Traffic, chain, cutter, sink, source, tag, tags_in
from gnuradio import blocks, filter, gr
from support import ROOT, assert_close, command, fir, low_pass, noise, wait_until

TAPS = noise(101, np.float32, seed=1) / 10


@pytest.mark.regions
def test_a_five_block_chain_uploads_once_and_downloads_once(device):
    x, traffic = noise(1_000_000), Traffic(device)
    y = chain(
        x,
        cl.multiply_const_cc(2j, device=device),
        cl.fir_filter_ccf(1, TAPS, device=device),
        cl.add_const_cc(1, device=device),
        cl.fir_filter_ccf(4, TAPS, device=device),
        cl.complex_to_mag(device=device),
        dtype=np.float32,
    )
    assert_close(y, abs(fir(fir(2j * x, TAPS) + 1, TAPS, 4)))
    assert traffic() == (x.nbytes, y.nbytes)


def wrapped(block):
    ports = gr.io_signature(1, 1, 8)
    outer = gr.hier_block2("wrapper", ports, ports)
    outer.connect(outer, block, outer)
    return outer


@pytest.mark.regions
def test_neighbours_are_found_through_hierarchical_blocks(device):
    x, traffic = noise(50_000), Traffic(device)
    first = wrapped(wrapped(cl.conjugate_cc(device=device)))
    y = chain(x, first, wrapped(cl.multiply_const_cc(3, device=device)))
    assert_close(y, 3 * x.conj())
    assert traffic() == (x.nbytes, x.nbytes)


@pytest.mark.regions
def test_one_output_feeds_ours_and_stock_at_once(device):
    x, traffic, top = noise(300_000), Traffic(device), gr.top_block()
    first, ends = cl.multiply_const_cc(2, device=device), [sink() for _ in range(3)]
    top.connect(source(x), first, cl.conjugate_cc(device=device), ends[0])
    top.connect(first, blocks.multiply_const_cc(5), ends[1])
    top.connect(first, cl.fir_filter_ccf(1, TAPS, device=device), ends[2])
    top.run()
    for end, expected in zip(ends, [2 * x.conj(), 10 * x, fir(2 * x, TAPS)]):
        assert_close(end.data(), expected)
    assert traffic() == (x.nbytes, 3 * x.nbytes)


def test_branches_of_ours_and_stock_join(device):
    x, top, end = noise(300_000), gr.top_block(), sink()
    first, total = cl.conjugate_cc(device=device), cl.add_cc(device=device)
    top.connect(source(x), first, (total, 0))
    top.connect(first, blocks.multiply_const_cc(2), (total, 1))
    top.connect(first, cl.fir_filter_ccf(1, TAPS, device=device), (total, 2))
    top.connect(total, end)
    top.run()
    assert_close(end.data(), 3 * x.conj() + fir(x.conj(), TAPS))


def test_eight_blocks_read_one_ring(device):
    x, top, ends = noise(200_000), gr.top_block(), [sink() for _ in range(8)]
    first = source(x)
    for k, end in enumerate(ends):
        top.connect(first, cl.multiply_const_cc(k + 1, device=device), end)
    top.run()
    for k, end in enumerate(ends):
        assert_close(end.data(), (k + 1) * x)


def test_blocks_on_different_devices_connect(opencl):
    x = noise(100_000)
    stages = [cl.fir_filter_ccf(2, TAPS, device=device) for device in (opencl, "native", opencl)]
    assert_close(chain(x, *stages), fir(fir(fir(x, TAPS, 2), TAPS, 2), TAPS, 2))


@pytest.mark.parametrize("count", [0, 1, 100, 10_007])
def test_the_end_of_a_stream_loses_nothing(device, count):
    x = noise(count)
    y = chain(x, cl.fft_filter_ccf(1, TAPS, device=device), cl.conjugate_cc(device=device))
    assert_close(y, fir(x, TAPS).conj() if count else [])


def test_history_stalls_neither_us_nor_a_stock_neighbour(device):
    ones, taps = np.ones(1_000_000, np.complex64), [0.01] * 100
    y = chain(
        ones,
        cl.multiply_const_cc(2, device=device),
        cl.fir_filter_ccf(1, taps, device=device),
        cl.conjugate_cc(device=device),
        filter.fir_filter_ccf(1, TAPS),
    )
    assert_close(y, fir(fir(2 * ones, taps), TAPS))


def test_a_head_downstream_ends_an_endless_source(device):
    x, top, end = noise(1000), gr.top_block(), sink()
    stages = [cl.conjugate_cc(device=device), cl.conjugate_cc(device=device)]
    top.connect(source(x, repeat=True), *stages, blocks.head(8, 5000), end)
    top.run()
    assert_close(end.data(), np.tile(x, 5))


@pytest.mark.parametrize("most_per_call", [7, 1000, 10**7])
def test_tags_land_where_stock_blocks_put_them(device, most_per_call):
    def tags_after(*stages):
        top, end = gr.top_block(), sink(np.float32, 4)
        start = source(noise(6000), tags=[tag(offset) for offset in range(0, 5900, 37)])
        top.connect(start, cutter(8, most_per_call), *stages, end)
        top.run()
        return tags_in(end)

    ours = tags_after(
        cl.fir_filter_ccf(5, TAPS, device=device),
        cl.complex_to_mag(device=device),
        cl.stream_to_vector(4, 4, device=device),
    )
    stock = [filter.fir_filter_ccf(5, TAPS), blocks.complex_to_mag(), blocks.stream_to_vector(4, 4)]
    assert len(ours) == 160
    assert ours == tags_after(*stock)


def test_a_setter_takes_effect_between_two_samples(device):
    x, top, feed, end = noise(20_000), gr.top_block(), Feed(), sink()
    gain, smooth = cl.multiply_const_cc(1, device=device), cl.fir_filter_ccf(1, [1], device=device)
    top.connect(feed, gain, smooth, end)
    top.start()
    feed.put(x[:12_345])
    wait_until(lambda: len(end.data()) == 12_345)
    gain.set_k(3j)
    smooth.set_taps(TAPS)
    feed.put(x[12_345:], last=True)
    top.wait()
    scaled = np.concatenate([x[:12_345], 3j * x[12_345:]])
    assert_close(end.data(), np.concatenate([x[:12_345], fir(scaled, TAPS)[12_345:]]))


@pytest.mark.regions
def test_an_edge_gains_and_loses_a_host_reader_under_lock(device):
    x, top, feed, end, spy = noise(30_000), gr.top_block(), Feed(), sink(), sink()
    first, second = (cl.fir_filter_ccf(1, TAPS, device=device) for _ in range(2))
    top.connect(feed, first, second, end)
    top.start()
    downloads = []
    for part, rewire in enumerate([top.connect, top.disconnect, None]):
        traffic = Traffic(device)
        feed.put(x[part * 10_000 :][:10_000], last=rewire is None)
        wait_until(lambda: len(end.data()) == (part + 1) * 10_000)  # noqa: B023
        downloads.append(traffic()[1])
        if rewire:
            wait_until(lambda: len(spy.data()) == part * 10_000)  # noqa: B023
            top.lock()
            rewire(first, spy)
            top.unlock()
    top.wait()
    assert_close(end.data(), fir(fir(x, TAPS), TAPS))
    assert_close(spy.data(), fir(x, TAPS)[10_000:20_000])
    assert downloads == [80_000, 160_000, 80_000]


def test_locking_at_full_speed_gives_no_wrong_sample(device):
    top, probe = gr.top_block(), blocks.probe_signal_c()
    stages = [cl.multiply_const_cc(k, device=device) for k in (2, 3)]
    lows, highs = blocks.min_ff(4096), blocks.max_ff(4096)
    vectors, ends = blocks.stream_to_vector(4, 4096), [sink(np.float32), sink(np.float32)]
    top.connect(
        source(np.ones(999, np.complex64), repeat=True), *stages, blocks.complex_to_real(), vectors
    )
    top.connect(vectors, lows, ends[0])
    top.connect(vectors, highs, ends[1])
    top.start()
    for rewire in [top.connect, top.disconnect] * 5:
        seen = len(ends[0].data())
        wait_until(lambda: len(ends[0].data()) > seen)  # noqa: B023
        top.lock()
        rewire(stages[0], probe)
        top.unlock()
    top.stop()
    top.wait()
    assert set(ends[0].data()) == set(ends[1].data()) == {6}


@pytest.mark.regions
def test_a_restart_begins_a_new_stream(device):
    x, top, end = noise(10_001), gr.top_block(), sink()
    start, stages = source(x), [cl.fir_filter_ccf(d, TAPS, device=device) for d in (3, 1)]
    top.connect(start, *stages, end)
    for _ in range(3):
        traffic = Traffic(device)
        top.run()
        assert_close(end.data(), fir(fir(x, TAPS, 3), TAPS))
        assert traffic() == (x.nbytes, 8 * 3334)
        start.rewind()
        end.reset()


def test_temporaries_live_as_long_as_their_flowgraph(device):
    gc.collect()
    x, top, end, leased = noise(1000), gr.top_block(), sink(), device.statistics()["leased_bytes"]
    top.connect(source(x), cl.fir_filter_ccf(1, TAPS, device=device), end)
    gc.collect()
    top.run()
    assert_close(end.data(), fir(x, TAPS))
    del top
    gc.collect()
    assert device.statistics()["leased_bytes"] == leased


def test_a_wrong_argument_is_named():
    with pytest.raises(ValueError, match="decimation must be a whole number from 1"):
        cl.fir_filter_ccf(0, TAPS, device="native")
    with pytest.raises(ValueError, match="taps must be real"):
        cl.fir_filter_ccf(1, [1j], device="native")
    with pytest.raises(TypeError, match="multiply_const_cc.*'k'"):
        cl.multiply_const_cc(device="native")
    with pytest.raises(TypeError, match="k must be one complex"):
        cl.multiply_const_cc([1, 2], device="native")


def test_a_hierarchy_of_temporaries_can_be_run_again():
    outer = wrapped(wrapped(cl.multiply_const_cc(2, device="native")))
    for _ in range(3):
        assert list(chain(np.ones(3, np.complex64), outer)) == [2, 2, 2]
        gc.collect()


def test_a_second_run_goes_on_as_on_stock_blocks(device):
    def twice(block):
        top, head, end = gr.top_block(), blocks.head(8, 6), sink()
        top.connect(source(np.ones(9, np.complex64), repeat=True), head, block, end)
        top.run()
        head.reset()
        top.run()
        return end.data()

    assert_close(
        twice(cl.single_pole_iir_filter_cc(0.1, device=device)),
        twice(filter.single_pole_iir_filter_cc(0.1)),
    )
    assert_close(twice(cl.rotator_cc(0.1, device=device)), twice(blocks.rotator_cc(0.1)))


def test_arguments_as_stock_blocks_get_them():
    assert cl.sig_source_f(0, 100, 0, 0, 1.5, device="native").offset() == 1.5
    assert cl.multiply_const_ff(True, device="native").k() == 1
    assert cl.rational_resampler_fff(3, 2, [1, 2], 0.7, device="native").decimation() == 2
    with pytest.raises(IndexError, match="taps"):
        cl.interp_fir_filter_fff(3, [], device="native")


def test_the_tag_policy_is_the_users_after_a_run():
    block = cl.delay(8, 2, device="native")
    chain(noise(10), block)
    assert block.tag_propagation_policy() == gr.TPP_ALL_TO_ALL


def test_the_command_numpy_and_gnu_radio_agree(device, tmp_path):
    """tests/rust/futuresdr.rs holds FutureSDR to the command's output for the same file."""
    x, taps = (
        np.exp(1j * np.cumsum(noise(100_000, np.float32) / 9)).astype(np.complex64),
        (low_pass(257, 0.05), low_pass(127, 0.08)),
    )
    x.tofile(tmp_path / "x.cf32")
    assert (
        command(
            "run", ROOT / "flowgraphs" / "fm.toml", tmp_path / "x.cf32", "-o", tmp_path / "y.f32"
        ).returncode
        == 0
    )
    blocks = [
        clradio.TranslatingFirFilter(taps[0], 0, 1, 8),
        clradio.QuadratureDemod(),
        clradio.FirFilter(taps[1], 5),
    ]
    stages = [
        cl.freq_xlating_fir_filter_ccf(8, taps[0], 0, 1, device=device),
        cl.quadrature_demod_cf(1, device=device),
        cl.fir_filter_fff(5, taps[1], device=device),
    ]
    # While the filters fill, the samples are too faint for their angles to mean anything.
    for y in (clradio.Chain(blocks, device)(x), chain(x, *stages, dtype=np.float32)):
        assert_close(y[40:], np.fromfile(tmp_path / "y.f32", np.float32)[40:])
